#pragma once

#include <string_view>

// What mpirun, torchrun or Slurm has told this process, through its environment.

namespace frit {

/// A process's place among those of its job, and among those on its host.
struct Ranks {
  int size = 1;
  int rank = 0;
  int local_size = 1;
  int local_rank = 0;
};

struct Launcher {
  /// Empty if there is none.
  std::string_view name;
  Ranks ranks;
  /// Whether MPI can join the ranks.
  bool offers_mpi = false;
};

/// Raises an error if the variables are malformed or inconsistent.
Launcher find_launcher();

/// The most threads that a rank can run and leave the others on its host as many cores. There is no
/// limit for a rank that is alone there, or if OMP_NUM_THREADS is set.
int share_of_cores();

}  // namespace frit
