#pragma once

#include "distributed/job/group.h"
#include "runtime/communicator.h"
#include "runtime/device.h"
#include "support/os/launcher.h"

namespace frit::distributed {

/// Where this process stands in its job, which never changes. It waits for no other rank, so one
/// rank alone may compile or explain a plan.
const Ranks& ranks();

/// The process's communicator for the tensors of `device`. Its first `agree` joins the ranks.
runtime::Communicator& communicator_for(runtime::Device& device, Combiner combine);

}  // namespace frit::distributed
