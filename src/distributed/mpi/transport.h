#pragma once

#include <memory>

#include "frit/ranks/transport.h"

namespace frit::distributed::mpi {

/// Over a communicator of its own, which keeps its messages apart from the program's. It waits for
/// every rank. MPI must be running.
std::unique_ptr<Transport> make_transport(const Ranks& ranks);

}  // namespace frit::distributed::mpi
