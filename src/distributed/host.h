#pragma once

#include "distributed/job/group.h"
#include "runtime/communicator.h"

namespace frit::distributed {

/// The process's communicator for tensors on the CPU, over the job's transport.
runtime::Communicator& host_communicator(Combiner combiner);

}  // namespace frit::distributed
