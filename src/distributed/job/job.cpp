#include "distributed/job/job.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "distributed/mpi/mpi_library.h"
#include "distributed/mpi/transport.h"
#include "support/fail.h"
#include "support/os/environment.h"

namespace frit::distributed {
namespace {

/// Ranks may have very different work to do before their first collective.
constexpr int kJoinSeconds = 600;

struct Job {
  TransportSource source;
  std::atomic<RollCall*> roll_call = nullptr;
  std::atomic<bool> is_forked = false;
  std::atomic<bool> has_joined = false;
  /// A forked child inherits all this, and is no rank.
  pid_t process = getpid();

  /// Guards joining.
  std::mutex mutex;
  bool watches_finalize = false;
  std::string failure;
  /// Never destroyed, so it ends the job unless the process exits first.
  std::optional<Deadline> last_deadline;
};

/// Never destroyed, since it has work to do at exit.
Job& job() {
  static Job& instance = *new Job;
  return instance;
}

/// Open MPI never notices a rank that exits with status 0 before any has started MPI.
Deadline deadline_for_joining() {
  const int seconds = first_number({"FRIT_JOIN_SECONDS"}).value_or(kJoinSeconds);
  return {std::chrono::seconds(seconds),
          strformat("has waited {} s for the others to join it; one may have exited, or else "
                    "FRIT_JOIN_SECONDS needs to be higher",
                    seconds)};
}

/// MPI deletes the attributes of MPI_COMM_SELF first of all, whoever it is that finalises it.
int on_finalize(mpi::Handle /*communicator*/, int /*key*/, void* /*value*/, void* /*state*/) {
  if (!job().failure.empty()) job().last_deadline.emplace(kGrace, job().failure);
  RollCall* joined = launcher().mpi ? job().roll_call.exchange(nullptr) : nullptr;
  try {
    const std::string farewell = job().failure.empty() ? "has exited" : job().failure;
    if (joined != nullptr && !joined->leave(farewell)) end_job("exited during a collective");
  } catch (const std::exception& error) {
    end_job(strformat("could not leave the others: {}", error.what()));
  }
  return 0;
}

void watch_finalize() {
  if (std::exchange(job().watches_finalize, true)) return;
  const mpi::Library& mpi = mpi::library();
  const auto never_copy = [](mpi::Handle, int, void*, void*, void*, int* is_copied) {
    return *is_copied = 0;
  };
  int key = 0;
  mpi.create_key(never_copy, on_finalize, &key, nullptr);
  mpi.set_attribute(mpi.self, key, nullptr);
}

void finalize_at_exit(int status, void* /*state*/) {
  if (getpid() != job().process || !mpi::is_running()) return;
  if (status != 0 && job().failure.empty()) {
    job().failure = strformat("exited with status {}", status);
  }
  mpi::library().finalize.unchecked();
}

void start_mpi() {
  const mpi::Library& mpi = mpi::library();
  if (mpi.has_started()) throw Unsupported("MPI has been finalised");
  // As mpi4py would, which may be imported later.
  int provided = 0;
  mpi.init(nullptr, nullptr, mpi::kThreadMultiple, &provided);
  on_exit(finalize_at_exit, nullptr);
}

std::unique_ptr<Transport> join_by_mpi(const Ranks& ranks) {
  if (!mpi::is_running()) start_mpi();
  const mpi::Library& mpi = mpi::library();
  Ranks found;
  mpi.size(mpi.world, &found.size);
  mpi.rank(mpi.world, &found.rank);
  if (found.size != ranks.size || found.rank != ranks.rank) {
    throw Unsupported(strformat(
        "to MPI it is rank {} of {}, so the library that is loaded is not that launcher's",
        found.rank, found.size));
  }
  watch_finalize();
  return mpi::make_transport(ranks);
}

RollCall* join_ranks() {
  if (job().is_forked) throw Unsupported("this process was forked from a rank, and is none itself");
  const auto join = launcher().mpi ? join_by_mpi : job().source.join;
  if (!join) throw Unsupported("start them with mpirun or mpiexec");
  const Deadline deadline = deadline_for_joining();
  return new RollCall(join(launcher().ranks), launcher().ranks);
}

/// From now on, a forked child cannot take this rank's place, even before the ranks have joined.
Launcher claim_rank(const Launcher& found) {
  pthread_atfork(nullptr, nullptr, [] {
    job().is_forked = true;
    job().roll_call = nullptr;
  });
  return found;
}

Launcher launcher_or_source() {
  const Launcher found = find_launcher();
  if (!found.name.empty() || !job().source.find_ranks) return found;
  const std::optional<Ranks> ranks = job().source.find_ranks();
  return ranks ? Launcher{"the program", *ranks} : found;
}

}  // namespace

Deadline::Deadline(std::chrono::seconds patience, std::string reason) {
  std::thread([patience, reason = std::move(reason), met = met_.get_future()] {
    if (met.wait_for(patience) == std::future_status::timeout) end_job(reason);
  }).detach();
}

const Launcher& launcher() {
  // Found outside the static's own lock, since the source may wait for an interpreter's.
  static std::atomic<const Launcher*> kept = nullptr;
  if (kept == nullptr) {
    const Launcher found = launcher_or_source();
    static const Launcher first = claim_rank(found);
    kept = &first;
  }
  return *kept;
}

void require_still_alone() {
  if (!launcher().name.empty() || !job().source.find_ranks) return;
  if (const std::optional<Ranks> now = job().source.find_ranks(); now && now->size > 1) {
    fail(
        "Communicator: Frit took this process to be the only rank, but it is now one of {}; call "
        "init_process_group before you define a collective or ask for the rank",
        now->size);
  }
}

RollCall& roll_call() {
  if (RollCall* joined = job().roll_call) return *joined;
  const std::lock_guard lock(job().mutex);
  try {
    if (job().roll_call == nullptr) job().roll_call = join_ranks();
    job().has_joined = true;
  } catch (const Unsupported& reason) {
    throw Unsupported(strformat(
        "Communicator: {} started this process as rank {} of {}, but no transport joins the ranks: "
        "{}",
        launcher().name, launcher().ranks.rank, launcher().ranks.size, reason.what()));
  }
  return *job().roll_call;
}

void withdraw(std::string_view reason) noexcept {
  try {
    roll_call().withdraw(reason);
  } catch (const Unsupported&) {  // NOLINT(bugprone-empty-catch)
    // With no transport, nobody is waiting.
  } catch (const std::exception& error) {
    end_job(strformat("raised an error: {}; and then: {}", reason, error.what()));
  }
}

void note_failure(std::string_view reason) {
  if (getpid() != job().process || !mpi::is_running()) return;
  job().failure = strformat("exited with an error: {}", reason);
  watch_finalize();
}

void end_job(std::string_view reason) {
  std::fputs(strformat("frit: ending the job, because rank {} {}\n", launcher().ranks.rank, reason)
                 .c_str(),
             stderr);
  std::fflush(stdout);
  // A launcher ends the others when it sees this status. Slurm has to be asked.
  if (job().has_joined && mpi::is_running())
    mpi::library().abort.unchecked(mpi::library().world, EXIT_FAILURE);
  std::_Exit(EXIT_FAILURE);
}

}  // namespace frit::distributed

void frit::set_transport_source(TransportSource source) {
  distributed::job().source = std::move(source);
}
