#include "distributed/mpi/host.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <mutex>
#include <vector>

#include "distributed/mpi/job.h"
#include "runtime/memory.h"
#include "support/text.h"

namespace frit::distributed {
namespace {

/// Half of a second-level cache, for the pieces of all the other ranks.
constexpr uint64_t kPieceBudget = 512 << 10;
/// A shorter message spends much of its time on latency.
constexpr uint64_t kLeastPieceBytes = 64 << 10;

/// Calls `use(offset, bytes)` at least once, so that even an empty collective is an exchange.
void for_each_piece(int64_t total, int64_t most, const auto& use) {
  int64_t offset = 0;
  do {
    use(offset, std::min(most, total - offset));
  } while ((offset += most) < total);
}

class HostCommunicator final : public PairwiseCommunicator {
 public:
  explicit HostCommunicator(Combiner combiner)
      : PairwiseCommunicator(combiner),
        piece_bytes_(std::max(kLeastPieceBytes, std::bit_floor(kPieceBudget / (size() - 1)))),
        pieces_(runtime::allocate(size() * piece_bytes_)),
        operands_(size()) {}

 private:
  void move(Topic topic, Blocks<const std::byte> sources, Blocks<std::byte> targets, int64_t bytes,
            const runtime::Queue& /*queue*/) override {
    for_each_piece(bytes, Transport::kLongestMessage, [&](int64_t offset, int64_t piece) {
      transport().exchange(topic, sources + offset, targets + offset, piece);
    });
    if (bytes > 0 && targets[rank()] != sources[rank()]) {
      std::memcpy(targets[rank()], sources[rank()], bytes);
    }
  }

  void reduce(Topic topic, Blocks<const std::byte> sources, std::byte* target, int64_t count,
              DType dtype, ops::Combine reduction, const runtime::Queue& queue) override {
    const std::lock_guard lock(mutex_);
    // With one peer, its operand is received straight into the target, unless this rank's is there.
    const bool is_direct = size() == 2 && target != sources[rank()];
    const int64_t most = is_direct ? Transport::kLongestMessage : piece_bytes_;
    for_each_piece(count * size_of(dtype), most, [&](int64_t offset, int64_t piece) {
      const auto received = is_direct ? Blocks<std::byte>{target + offset}
                                      : Blocks<std::byte>{pieces_.get(), piece_bytes_};
      transport().exchange(topic, sources + offset, received, piece);
      for (int peer = 0; peer < size(); ++peer) operands_[peer] = received[peer];
      operands_[rank()] = sources[rank()] + offset;
      try {
        combiner_(operands_, target + offset, piece / size_of(dtype), dtype, reduction, queue);
      } catch (const std::exception& error) {
        end_job(strformat("raised an error in the middle of a collective: {}", error.what()));
      }
    });
  }

  /// A reduction takes this much from each rank at a time, and combines it while it is in cache.
  int64_t piece_bytes_;

  /// Guards the rest.
  std::mutex mutex_;
  runtime::Memory pieces_;
  std::vector<const std::byte*> operands_;
};

}  // namespace

runtime::Communicator& host_communicator(Combiner combiner) {
  // Never destroyed: other threads may be using it while the process exits.
  static auto& host = *new HostCommunicator(combiner);
  return host;
}

}  // namespace frit::distributed
