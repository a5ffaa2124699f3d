#include "distributed/world.h"

#include <map>
#include <mutex>

#include "distributed/lone.h"
#include "distributed/mpi/host.h"
#include "distributed/mpi/job.h"
#include "distributed/nccl/gpu.h"

namespace frit::distributed {

const Ranks& ranks() { return launcher().ranks; }

runtime::Communicator& communicator_for(runtime::Device& device, Combiner combine) {
  // None is ever destroyed: other threads may be using them while the process exits.
  const auto [size, rank, local_size, local_rank] = ranks();
  if (size == 1) {
    static auto& lone = *new LoneCommunicator;
    return lone;
  }
  if (device.id().is_cpu()) {
    static auto& host = *new HostCommunicator(size, rank, combine);
    return host;
  }
  static std::mutex mutex;
  static auto& gpus = *new std::map<int, GpuCommunicator>;
  const std::lock_guard lock(mutex);
  return gpus
      .try_emplace(device.id().index, size, rank, combine, static_cast<cuda::Device&>(device))
      .first->second;
}

}  // namespace frit::distributed
