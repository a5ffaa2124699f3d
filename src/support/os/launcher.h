#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "frit/ranks/transport.h"

// What mpirun, torchrun or Slurm has told this process, through its environment.

namespace frit {

enum class MpiFamily : uint8_t { OpenMpi, Mpich };

struct Launcher {
  /// Empty if there is none.
  std::string_view name;
  Ranks ranks;
  /// The kind of MPI that can join the ranks, if any can.
  std::optional<MpiFamily> mpi;
};

/// Raises an error if the variables are malformed or inconsistent.
Launcher find_launcher();

/// The most threads that a rank can run and leave the others on its host as many cores. There is no
/// limit for a rank that is alone there, or if OMP_NUM_THREADS is set.
int share_of_cores();

}  // namespace frit
