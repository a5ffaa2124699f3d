#include "distributed/world.h"

#include "distributed/mpi/host.h"
#include "distributed/mpi/job.h"
#include "distributed/nccl/gpu.h"

namespace frit::distributed {
namespace {

/// For a job with one rank, on any device. Each collective is a copy.
class LoneCommunicator final : public runtime::Communicator {
 public:
  LoneCommunicator() : Communicator(1, 0) {}

  void agree(uint64_t, const std::function<std::string()>&) override {}
  void withdraw(std::string_view) noexcept override {}

  void all_reduce(const void* source, void* target, int64_t count, DType dtype, ops::Combine,
                  const runtime::Queue& queue) override {
    all_gather(source, target, count, dtype, queue);
  }
  void reduce_scatter(const void* source, void* target, int64_t count, DType dtype, ops::Combine,
                      const runtime::Queue& queue) override {
    all_gather(source, target, count, dtype, queue);
  }
  void all_gather(const void* source, void* target, int64_t count, DType dtype,
                  const runtime::Queue& queue) override {
    if (source == target || count == 0) return;
    queue.device.copy(target, source, count * size_of(dtype), queue.stream);
  }
  void all_to_all(const void* source, void* target, int64_t count, DType dtype,
                  const runtime::Queue& queue) override {
    all_gather(source, target, count, dtype, queue);
  }
};

}  // namespace

const Ranks& ranks() { return launcher().ranks; }

runtime::Communicator& communicator_for(runtime::Device& device, Combiner combine) {
  if (ranks().size == 1) {
    // Never destroyed: other threads may be using it while the process exits.
    static auto& lone = *new LoneCommunicator;
    return lone;
  }
  return device.id().is_cpu() ? host_communicator(combine) : gpu_communicator(device, combine);
}

}  // namespace frit::distributed
