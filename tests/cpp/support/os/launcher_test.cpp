#include "support/os/launcher.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "frit/error.h"

namespace frit {
namespace {

/// Calls `ask` with nothing in the environment but `variables`.
auto given(std::vector<const char*> variables, const auto& ask) {
  variables.push_back(nullptr);
  struct Restore {
    char** saved;
    ~Restore() { environ = saved; }
  } const restore{std::exchange(environ, const_cast<char**>(variables.data()))};
  return ask();
}

/// "torchrun: 5 of 8, 1 of 4", and then whether MPI is on offer.
std::string place(std::vector<const char*> variables) {
  const auto [name, ranks, mpi] = given(std::move(variables), find_launcher);
  return (testing::Message() << name << ": " << ranks.rank << " of " << ranks.size << ", "
                             << ranks.local_rank << " of " << ranks.local_size
                             << (mpi ? ", MPI" : ""))
      .GetString();
}

TEST(Launcher, WithNoneThereIsOneRank) {
  EXPECT_EQ(place({}), ": 0 of 1, 0 of 1");
  EXPECT_EQ(place({"RANK=captain"}), ": 0 of 1, 0 of 1");
}

TEST(Launcher, ReadsEachOnesVariables) {
  EXPECT_EQ(place({"OMPI_COMM_WORLD_SIZE=8", "OMPI_COMM_WORLD_RANK=5", "PMIX_RANK=5",
                   "OMPI_COMM_WORLD_LOCAL_SIZE=4", "OMPI_COMM_WORLD_LOCAL_RANK=2"}),
            "mpirun: 5 of 8, 2 of 4, MPI");
  EXPECT_EQ(place({"WORLD_SIZE=8", "RANK=5", "LOCAL_WORLD_SIZE=4", "LOCAL_RANK=1"}),
            "torchrun: 5 of 8, 1 of 4");
  EXPECT_EQ(place({"WORLD_SIZE=2", "RANK=1"}), "torchrun: 1 of 2, 1 of 2");
  EXPECT_EQ(place({"PMI_SIZE=4", "PMI_RANK=3", "MPI_LOCALNRANKS=2", "MPI_LOCALRANKID=1"}),
            "mpiexec: 3 of 4, 1 of 2, MPI");
  EXPECT_EQ(
      place({"SLURM_NTASKS=8", "SLURM_PROCID=5", "SLURM_NTASKS_PER_NODE=4", "SLURM_LOCALID=1"}),
      "Slurm: 5 of 8, 1 of 4");
}

TEST(Launcher, FindsItsNodeInSlurmsList) {
  EXPECT_EQ(place({"SLURM_JOB_ID=7", "SLURM_STEP_ID=0", "SLURM_NTASKS=64",
                   "SLURM_STEP_NUM_TASKS=11", "SLURM_PROCID=9", "SLURM_STEP_TASKS_PER_NODE=4(x2),3",
                   "SLURM_NODEID=2", "SLURM_LOCALID=1", "PMIX_RANK=9"}),
            "Slurm: 9 of 11, 1 of 3, MPI");
}

TEST(Launcher, ABatchScriptIsOneProcess) {
  EXPECT_EQ(place({"SLURM_JOB_ID=7", "SLURM_NTASKS=64", "SLURM_PROCID=0"}), ": 0 of 1, 0 of 1");
}

TEST(Launcher, TorchrunCountsUnlessItsVariablesAreCopies) {
  std::vector variables = {"OMPI_COMM_WORLD_SIZE=2", "OMPI_COMM_WORLD_RANK=1", "PMIX_RANK=1",
                           "RANK=1", "WORLD_SIZE=2"};
  EXPECT_EQ(place(variables), "mpirun: 1 of 2, 1 of 2, MPI");
  variables.back() = "WORLD_SIZE=4";
  EXPECT_EQ(place(variables), "torchrun: 1 of 4, 1 of 4");
}

TEST(Launcher, RefusesNonsense) {
  using testing::HasSubstr;
  using testing::ThrowsMessage;
  EXPECT_THAT([] { place({"WORLD_SIZE=two", "RANK=0"}); },
              ThrowsMessage<Error>(HasSubstr("WORLD_SIZE is 'two', but must be a whole number")));
  EXPECT_THAT([] { place({"WORLD_SIZE=2", "RANK=2"}); },
              ThrowsMessage<Error>(HasSubstr("torchrun's variables make this rank 2 of 2")));
}

TEST(Launcher, RanksOnAHostShareItsCores) {
  constexpr int kNoLimit = std::numeric_limits<int>::max();
  const int cores = static_cast<int>(std::thread::hardware_concurrency());
  EXPECT_LE(given({"WORLD_SIZE=2", "RANK=0"}, share_of_cores), std::max(1, cores / 2));
  EXPECT_EQ(given({"WORLD_SIZE=9999", "RANK=0"}, share_of_cores), 1);
  EXPECT_EQ(given({"WORLD_SIZE=2", "RANK=0", "LOCAL_WORLD_SIZE=1"}, share_of_cores), kNoLimit);
  EXPECT_EQ(given({"WORLD_SIZE=2", "RANK=0", "OMP_NUM_THREADS=3"}, share_of_cores), kNoLimit);
  EXPECT_EQ(given({"WORLD_SIZE=two", "RANK=0"}, share_of_cores), kNoLimit);
}

}  // namespace
}  // namespace frit
