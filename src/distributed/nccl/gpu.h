#pragma once

#include "cuda/driver/device.h"
#include "distributed/mpi/pairwise.h"
#include "distributed/nccl/nccl_api.h"

namespace frit::distributed {

/// For tensors on a GPU, over NCCL. The ranks find one another, and agree, over MPI.
///
/// NCCL has no int16, and its maximum and minimum drop a NaN. Those reductions go pairwise, and end
/// in a kernel of Frit's own.
class GpuCommunicator final : public PairwiseCommunicator {
 public:
  GpuCommunicator(int size, int rank, Combiner combiner, cuda::Device& device)
      : PairwiseCommunicator(size, rank, combiner), device_(device) {}

  void agree(uint64_t hash, const std::function<std::string()>& describe) override;
  void abandon(std::string_view reason) noexcept override;
  void resume() override;

  void all_reduce(const void* source, void* target, int64_t count, DType dtype,
                  ops::Combine reduction, const runtime::Queue& queue) override;
  void reduce_scatter(const void* source, void* target, int64_t count, DType dtype,
                      ops::Combine reduction, const runtime::Queue& queue) override;

 private:
  void move(Topic topic, Blocks<const std::byte> sources, Blocks<std::byte> targets, int64_t bytes,
            const runtime::Queue& queue) override;
  void reduce(Topic topic, Blocks<const std::byte> sources, std::byte* target, int64_t count,
              DType dtype, ops::Combine reduction, const runtime::Queue& queue) override;

  /// Raises what would keep this rank from NCCL's next operation.
  void check_readiness() const;
  void join();
  /// Runs `work` in the GPU's context. The job ends if it fails, since other GPUs may be waiting.
  void enqueue(const auto& work);

  cuda::Device& device_;
  nccl::Handle handle_ = nullptr;
};

}  // namespace frit::distributed
