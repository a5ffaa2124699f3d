#pragma once

#include <mutex>
#include <vector>

#include "distributed/mpi/pairwise.h"
#include "runtime/memory.h"

namespace frit::distributed {

/// For tensors on the CPU, over MPI.
class HostCommunicator final : public PairwiseCommunicator {
 public:
  HostCommunicator(int size, int rank, Combiner combiner);

 private:
  void move(Topic topic, Blocks<const std::byte> sources, Blocks<std::byte> targets, int64_t bytes,
            const runtime::Queue& queue) override;
  void reduce(Topic topic, Blocks<const std::byte> sources, std::byte* target, int64_t count,
              DType dtype, ops::Combine reduction, const runtime::Queue& queue) override;

  /// A reduction takes this much from each rank at a time, and combines it while it is in cache.
  int64_t piece_bytes_;

  /// Guards the rest.
  std::mutex mutex_;
  runtime::Memory pieces_;
  std::vector<const std::byte*> operands_;
};

}  // namespace frit::distributed
