#include "distributed/world.h"

#include "distributed/host.h"
#include "distributed/job/job.h"
#include "distributed/nccl/gpu.h"

namespace frit::distributed {
namespace {

/// For a job with one rank, on any device. Each collective is a copy.
class LoneCommunicator final : public runtime::Communicator {
 public:
  LoneCommunicator() : Communicator(1, 0) {}

  void agree(uint64_t, const std::function<std::string()>&) override { require_still_alone(); }
  void withdraw(std::string_view) noexcept override {}
  void connect(const Groups&) override {}

  void run(const Transfer& transfer, const Groups&, const runtime::Queue& queue) override {
    if (transfer.source == transfer.target || transfer.count == 0) return;
    queue.device.copy(transfer.target, transfer.source, transfer.block_bytes(), queue.stream);
  }
};

}  // namespace

const Ranks& ranks() {
  require_still_alone();
  return launcher().ranks;
}

runtime::Communicator& communicator_for(runtime::Device& device, Combiner combine) {
  if (launcher().ranks.size == 1) {
    // Never destroyed: other threads may be using it while the process exits.
    static auto& lone = *new LoneCommunicator;
    return lone;
  }
  return device.id().is_cpu() ? host_communicator(combine) : gpu_communicator(device, combine);
}

}  // namespace frit::distributed
