#include "distributed/mpi/transport.h"

#include <algorithm>
#include <chrono>
#include <climits>
#include <cstring>
#include <thread>
#include <vector>

#include "distributed/mpi/mpi_library.h"
#include "runtime/memory.h"

namespace frit::distributed::mpi {
namespace {

/// Up to this many ranks, messages between every pair beat MPI's collectives: see the manual's
/// figures. Beyond it the library's algorithms send fewer, and know the network.
constexpr int kMostPairwiseRanks = 4;
/// A rank that has waited this long may be sharing a core with the one that it waits for.
constexpr int kPollsBeforeYielding = 256;

class MpiTransport final : public Transport {
 public:
  MpiTransport(Handle parent, int colour, int place) {
    mpi_.split(parent, colour, place, &communicator_);
    mpi_.set_error_handler(communicator_, mpi_.errors_return);
    mpi_.size(communicator_, &size_);
    mpi_.rank(communicator_, &rank_);
  }

  int64_t shortest_efficient_message() const override { return 64 << 10; }

  void gather(std::byte* all, int64_t bytes, bool may_sleep) override {
    if (size_ <= kMostPairwiseRanks) {
      post({all + rank_ * bytes}, {all, bytes}, bytes);
    } else {
      mpi_.start_all_gather(mpi_.in_place, 0, mpi_.byte, all, static_cast<int>(bytes), mpi_.byte,
                            communicator_, &requests_.emplace_back());
    }
    finish(may_sleep);
  }

  void exchange(Blocks<const std::byte> sources, Blocks<std::byte> targets,
                int64_t bytes) override {
    post(sources, targets, bytes);
    finish(false);
  }

  bool try_collective(const Transfer& transfer) override {
    // MPI counts in 32 bits.
    if (size_ <= kMostPairwiseRanks || transfer.block_bytes() * size_ > INT_MAX) return false;
    const auto bytes = static_cast<int>(transfer.block_bytes());
    const auto& [kind, reduction, dtype, count, source, target] = transfer;
    switch (kind) {
      case CollectiveKind::AllReduce:
      case CollectiveKind::ReduceScatter: return try_sum(transfer);
      case CollectiveKind::AllGather:
        if (std::byte* own = target + int64_t{rank_} * bytes; own != source)
          std::memcpy(own, source, bytes);
        mpi_.all_gather(mpi_.in_place, 0, mpi_.byte, target, bytes, mpi_.byte, communicator_);
        break;
      case CollectiveKind::AllToAll:
        mpi_.all_to_all(source, bytes, mpi_.byte, target, bytes, mpi_.byte, communicator_);
        break;
    }
    return true;
  }

  std::unique_ptr<Transport> split(const std::vector<int>& members) override {
    const auto place = static_cast<int>(std::ranges::find(members, rank_) - members.begin());
    return std::make_unique<MpiTransport>(communicator_, members.front(), place);
  }

 private:
  /// MPI has no halves, and its maximum and minimum may drop a NaN.
  bool try_sum(const Transfer& transfer) {
    const auto& [kind, reduction, dtype, count, source, target] = transfer;
    Handle type = dtype == DType::Float32   ? mpi_.float32
                  : dtype == DType::Float64 ? mpi_.float64
                  : dtype == DType::Int32   ? mpi_.int32
                  : dtype == DType::Int64   ? mpi_.int64
                                            : nullptr;
    if (type == nullptr || reduction != ops::Combine::Sum) return false;
    const auto length = static_cast<int>(count);
    if (kind == CollectiveKind::AllReduce) {
      // MPI wants all the ranks to work in place or none, and their plans may differ.
      if (source != target) std::memcpy(target, source, transfer.block_bytes());
      mpi_.all_reduce(mpi_.in_place, target, length, type, mpi_.sum, communicator_);
    } else if (target != source + rank_ * transfer.block_bytes()) {
      mpi_.reduce_scatter(source, target, length, type, mpi_.sum, communicator_);
    } else {
      const runtime::Memory apart = runtime::allocate(transfer.block_bytes());
      mpi_.reduce_scatter(source, apart.get(), length, type, mpi_.sum, communicator_);
      std::memcpy(target, apart.get(), transfer.block_bytes());
    }
    return true;
  }

  void post(Blocks<const std::byte> sources, Blocks<std::byte> targets, int64_t bytes) {
    const auto length = static_cast<int>(bytes);
    // Sends go first: starting a receive may copy a whole message, while its sender has nothing to
    // do. Each rank starts with its neighbour, so that they do not all start with the same one.
    for (int step = 1; step < size_; ++step) {
      const int to = (rank_ + step) % size_;
      mpi_.start_send(sources[to], length, mpi_.byte, to, 0, communicator_,
                      &requests_.emplace_back());
    }
    for (int step = 1; step < size_; ++step) {
      const int from = (rank_ + size_ - step) % size_;
      mpi_.start_receive(targets[from], length, mpi_.byte, from, 0, communicator_,
                         &requests_.emplace_back());
    }
  }

  void finish(bool may_sleep) {
    for (; !requests_.empty(); requests_.pop_back()) {
      for (int64_t polls = 0; !is_done(requests_.back()); ++polls) {
        if (may_sleep) std::this_thread::sleep_for(std::chrono::microseconds(200));
        if (polls > kPollsBeforeYielding) std::this_thread::yield();
      }
    }
  }

  bool is_done(Handle& request) const {
    int flag = 0;
    Status ignored{};
    mpi_.test(&request, &flag, &ignored);
    return flag != 0;
  }

  const Library& mpi_ = library();
  Handle communicator_ = nullptr;
  int size_ = 0;
  int rank_ = 0;
  std::vector<Handle> requests_;
};

}  // namespace

std::unique_ptr<Transport> make_transport(const Ranks& ranks) {
  return std::make_unique<MpiTransport>(library().world, 0, ranks.rank);
}

}  // namespace frit::distributed::mpi
