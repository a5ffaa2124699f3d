#include "frit/communicator.h"

#include "compiler/collectives.h"
#include "cuda/driver/gpus.h"
#include "distributed/job/job.h"
#include "distributed/world.h"
#include "frit/error.h"

namespace frit {

Communicator::Communicator() {
  try {
    // Another transport may be slow to load, and leaves no rank waiting for one that has exited.
    if (size() > 1 && distributed::launcher().mpi) distributed::roll_call();
  } catch (const Unsupported&) {  // NOLINT(bugprone-empty-catch)
    // Sizes and ranks need no transport. The first collective says why there is none.
  }
}

Communicator& Communicator::instance() {
  static Communicator communicator;
  return communicator;
}

// NOLINTBEGIN(readability-convert-member-functions-to-static): they need the constructor's work.
int Communicator::size() const { return distributed::ranks().size; }
int Communicator::rank() const { return distributed::ranks().rank; }
int Communicator::local_size() const { return distributed::ranks().local_size; }
int Communicator::local_rank() const { return distributed::ranks().local_rank; }
// NOLINTEND(readability-convert-member-functions-to-static)

Device Communicator::gpu() const {
  return Device::cuda(local_rank() % cuda::InstalledGpu::count());
}

void Communicator::barrier() const {
  if (size() > 1) distributed::roll_call().meet(distributed::Topic::Barrier);
}

void Communicator::withdraw(std::string_view reason) {
  compiler::communicator_for(runtime::host()).withdraw(reason);
}

void Communicator::note_failure(std::string_view reason) { distributed::note_failure(reason); }

}  // namespace frit
