#include "distributed/host.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "distributed/job/job.h"
#include "runtime/memory.h"
#include "support/collective.h"
#include "support/text.h"

namespace frit::distributed {
namespace {

/// Half of a second-level cache, for the pieces of all the other ranks.
constexpr uint64_t kPieceBudget = 512 << 10;

class HostGroup final : public Group {
 public:
  HostGroup(Transport& transport, int size, int rank, Combiner combiner)
      : Group(size, rank, combiner),
        transport_(transport),
        piece_bytes_(std::max<int64_t>(transport.shortest_efficient_message(),
                                       std::bit_floor(kPieceBudget / std::max(size - 1, 1)))),
        operands_(size) {}

 private:
  bool try_collective(const Transfer& transfer, const runtime::Queue& /*queue*/) override {
    return transport_.try_collective(transfer);
  }

  void move(Blocks<const std::byte> sources, Blocks<std::byte> targets, int64_t bytes,
            const runtime::Queue& /*queue*/) override {
    for (int64_t offset = 0; offset < bytes; offset += Transport::kLongestMessage) {
      transport_.exchange(sources + offset, targets + offset,
                          std::min(Transport::kLongestMessage, bytes - offset));
    }
    if (targets[rank_] != sources[rank_]) std::memcpy(targets[rank_], sources[rank_], bytes);
  }

  void reduce(Blocks<const std::byte> sources, std::byte* target, int64_t count, DType dtype,
              ops::Combine reduction, const runtime::Queue& queue) override {
    // With one peer, its operand is received straight into the target, unless this rank's is there.
    const bool is_direct = size_ == 2 && target != sources[rank_];
    const int64_t bytes = count * size_of(dtype);
    const int64_t most = is_direct ? Transport::kLongestMessage : piece_bytes_;
    for (int64_t offset = 0; offset < bytes; offset += most) {
      const int64_t piece = std::min(most, bytes - offset);
      const auto received = is_direct ? Blocks<std::byte>{target + offset}
                                      : Blocks<std::byte>{pieces_.get(), piece_bytes_};
      transport_.exchange(sources + offset, received, piece);
      for (int peer = 0; peer < size_; ++peer) operands_[peer] = received[peer];
      operands_[rank_] = sources[rank_] + offset;
      try {
        combiner_(operands_, target + offset, piece / size_of(dtype), dtype, reduction, queue);
      } catch (const std::exception& error) {
        end_job(strformat("raised an error in the middle of a collective: {}", error.what()));
      }
    }
  }

  Transport& transport_;
  /// A reduction takes this much from each rank at a time, and combines it while it is in cache.
  int64_t piece_bytes_;
  runtime::Memory pieces_ = runtime::allocate(size_ * piece_bytes_);
  std::vector<const std::byte*> operands_;
};

class HostCommunicator final : public runtime::Communicator {
 public:
  explicit HostCommunicator(Combiner combiner)
      : Communicator(launcher().ranks.size, launcher().ranks.rank), combiner_(combiner) {}

  void agree(uint64_t hash, const std::function<std::string()>& describe) override {
    roll_call().agree(hash, describe);
  }

  void withdraw(std::string_view reason) noexcept override { distributed::withdraw(reason); }

  void connect(const Groups& groups) override {
    const std::lock_guard lock(mutex_);
    if (groups_.contains(groups)) return;
    Transport* transport = &roll_call().transport();
    if (!groups.empty())
      transport = parts_.emplace_back(transport->split(group_of(groups, rank()))).get();
    groups_.try_emplace(groups, *transport, size_in(groups), place_in(groups, rank()), combiner_);
  }

  void run(const Transfer& transfer, const Groups& groups, const runtime::Queue& queue) override {
    const std::lock_guard lock(mutex_);
    roll_call().meet_for(transfer);
    groups_.at(groups).run(transfer, queue);
  }

 private:
  const Combiner combiner_;

  /// Guards the rest.
  std::mutex mutex_;
  std::vector<std::unique_ptr<Transport>> parts_;
  std::map<Groups, HostGroup> groups_;
};

}  // namespace

runtime::Communicator& host_communicator(Combiner combiner) {
  // Never destroyed: other threads may be using it while the process exits.
  static auto& host = *new HostCommunicator(combiner);
  return host;
}

}  // namespace frit::distributed
