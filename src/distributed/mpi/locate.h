#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/os/launcher.h"

namespace frit::distributed::mpi {

/// The MPI library that this process has already loaded, as mpi4py does.
std::optional<std::string> loaded_path();

/// What to try to load, best first. A library works only under its own launcher, so one that is
/// installed beside that comes before whichever the loader would find.
std::vector<std::string> candidate_paths(MpiFamily family);

}  // namespace frit::distributed::mpi
