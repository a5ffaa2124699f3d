#include "support/os/launcher.h"

#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <optional>
#include <sstream>
#include <thread>

#include "support/fail.h"
#include "support/os/environment.h"

namespace frit {
namespace {

/// Without local figures, the ranks are taken to be on one host.
std::optional<Launcher> launcher_with(std::string_view name, std::optional<int> size,
                                      std::optional<int> rank, std::optional<int> local_size,
                                      std::optional<int> local_rank) {
  if (!size || !rank) return {};
  Ranks ranks{*size, *rank, std::min(local_size.value_or(*size), *size)};
  ranks.local_rank = local_rank.value_or(*rank % std::max(ranks.local_size, 1));
  if (ranks.rank >= ranks.size || ranks.local_rank >= ranks.local_size) {
    fail("Communicator: {}'s variables make this rank {} of {}, and {} of {} on its host", name,
         ranks.rank, ranks.size, ranks.local_rank, ranks.local_size);
  }
  return Launcher{name, ranks};
}

/// Open MPI finds the other ranks through the launcher's PMIx server, and MPICH through PMI.
std::optional<Launcher> offering_mpi(std::optional<Launcher> found) {
  if (found && is_set("PMIX_RANK")) found->mpi = MpiFamily::OpenMpi;
  if (found && is_set("PMI_RANK") && !is_set("PMIX_RANK")) found->mpi = MpiFamily::Mpich;
  return found;
}

std::optional<Launcher> find_mpirun() {
  return offering_mpi(launcher_with(
      "mpirun", first_number({"OMPI_COMM_WORLD_SIZE"}), first_number({"OMPI_COMM_WORLD_RANK"}),
      first_number({"OMPI_COMM_WORLD_LOCAL_SIZE"}), first_number({"OMPI_COMM_WORLD_LOCAL_RANK"})));
}

/// Hydra, which starts MPICH, Intel MPI and MVAPICH.
std::optional<Launcher> find_mpiexec() {
  if (!is_set("MPI_LOCALNRANKS")) return {};
  std::optional<Launcher> found =
      launcher_with("mpiexec", first_number({"PMI_SIZE"}), first_number({"PMI_RANK"}),
                    first_number({"MPI_LOCALNRANKS"}), first_number({"MPI_LOCALRANKID"}));
  if (found) found->mpi = MpiFamily::Mpich;
  return found;
}

std::optional<Launcher> find_torchrun() {
  if (!is_set("WORLD_SIZE")) return {};
  return launcher_with("torchrun", first_number({"WORLD_SIZE"}), first_number({"RANK"}),
                       first_number({"LOCAL_WORLD_SIZE"}), first_number({"LOCAL_RANK"}));
}

/// From a list such as "4(x2),3": two nodes with four tasks, and then one with three.
std::optional<int> slurm_tasks_on_this_node() {
  const char* name = first_set({"SLURM_STEP_TASKS_PER_NODE", "SLURM_TASKS_PER_NODE"});
  if (name == nullptr) return first_number({"SLURM_NTASKS_PER_NODE"});
  int node = first_number({"SLURM_NODEID"}).value_or(0);
  std::istringstream list(std::getenv(name));
  for (std::string item; std::getline(list, item, ',');) {
    std::istringstream words(item);
    int tasks = 0;
    int nodes = 1;
    if (!(words >> tasks)) break;
    if (words.get() == '(' && words.get() == 'x') words >> nodes;
    if (node < nodes) return tasks;
    node -= nodes;
  }
  fail("Communicator: {} is '{}', which does not list this node", name, std::getenv(name));
}

std::optional<Launcher> find_slurm() {
  // A batch script has its job's variables, but is one process until srun starts a step.
  const bool is_batch_script = is_set("SLURM_JOB_ID") && !is_set("SLURM_STEP_ID");
  if (is_batch_script || !is_set("SLURM_PROCID")) return {};
  return offering_mpi(launcher_with("Slurm", first_number({"SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"}),
                                    first_number({"SLURM_PROCID"}), slurm_tasks_on_this_node(),
                                    first_number({"SLURM_LOCALID"})));
}

/// The launcher may have bound this process to a few. The first process has all of its container's.
int cores_of_host() {
  cpu_set_t cores;
  if (sched_getaffinity(1, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return static_cast<int>(std::thread::hardware_concurrency());
}

}  // namespace

Launcher find_launcher() {
  // Innermost first: each may be started by a later one, and inherit its variables.
  std::optional<Launcher> outer = find_mpirun();
  if (!outer) outer = find_mpiexec();
  if (!outer) outer = find_slurm();
  const std::optional<Launcher> torchrun = find_torchrun();
  if (!torchrun) return outer.value_or(Launcher{});
  // Scripts copy their launcher's figures into these variables, for torch.distributed.
  const bool is_copy = outer && outer->ranks.size == torchrun->ranks.size &&
                       outer->ranks.rank == torchrun->ranks.rank && !is_set("TORCHELASTIC_RUN_ID");
  return is_copy ? *outer : *torchrun;
}

int share_of_cores() {
  constexpr int kNoLimit = std::numeric_limits<int>::max();
  try {
    const int sharers = find_launcher().ranks.local_size;
    if (sharers == 1 || is_set("OMP_NUM_THREADS")) return kNoLimit;
    return std::max(1, cores_of_host() / sharers);
  } catch (const Error&) {
    // Bad variables are an error only for a program that asks for its rank.
    return kNoLimit;
  }
}

}  // namespace frit
