#pragma once

#include <string_view>

#include "frit/device.h"

namespace frit {

/// This process's place among the ranks that a launcher started: mpirun, mpiexec, torchrun or
/// Slurm. With no launcher it is the only rank. Collectives run over MPI or the program's own
/// transport (see "frit/ranks/transport.h"), and on a GPU over NCCL.
class Communicator {
 public:
  /// If MPI can join the ranks, the first call waits for them all. From then on, a rank that exits
  /// makes those that wait for it raise an error, and one that exits with a failure ends the job.
  static Communicator& instance();

  int size() const;
  int rank() const;
  /// Among the ranks on this host.
  int local_size() const;
  int local_rank() const;

  /// The GPU at `local_rank`, counting round those that this process can see. Raises an error if
  /// there is none.
  Device gpu() const;

  /// Waits for every rank, but not for its GPU. Raises an error if no transport joins them.
  void barrier() const;

  /// For a rank that cannot make its next call with collectives. The others raise `reason` in
  /// theirs, and all are then in step. Frit does this itself for the errors that it raises.
  static void withdraw(std::string_view reason);

  /// Tells the other ranks why this one is about to exit, and ends the job unless they follow. A
  /// program that leaves MPI to Frit need only exit with a status other than zero.
  static void note_failure(std::string_view reason);

 private:
  Communicator();
};

}  // namespace frit
