#pragma once

#include "distributed/job/group.h"
#include "runtime/communicator.h"

namespace frit::distributed {

/// The process's communicator for tensors on a GPU, over NCCL. The ranks find one another, and
/// agree, over the job's transport.
///
/// NCCL has no int16, and its maximum and minimum drop a NaN. Those reductions go pairwise, and end
/// in a kernel of Frit's own.
runtime::Communicator& gpu_communicator(runtime::Device& device, Combiner combiner);

}  // namespace frit::distributed
