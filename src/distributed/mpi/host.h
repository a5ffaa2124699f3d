#pragma once

#include "distributed/mpi/pairwise.h"

namespace frit::distributed {

/// The process's communicator for tensors on the CPU, over MPI.
runtime::Communicator& host_communicator(Combiner combiner);

}  // namespace frit::distributed
