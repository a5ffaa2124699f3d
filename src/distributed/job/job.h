#pragma once

#include <chrono>
#include <future>
#include <string>
#include <string_view>

#include "distributed/job/roll_call.h"
#include "support/os/launcher.h"

// The life of this process as one of several: how it joins the others, and how it leaves them.

namespace frit::distributed {

/// As it was when first asked for.
const Launcher& launcher();

/// Raises an error if this process was taken to be the only rank, and has since joined others.
void require_still_alone();

/// The first call joins the ranks, over MPI if that started them, and waits for them all.
/// `Unsupported` says why no transport joins them.
RollCall& roll_call();

/// For a rank that is about to raise an error: see `runtime::Communicator::withdraw`.
void withdraw(std::string_view reason) noexcept;

/// Says that the process is about to exit because of an error. If the other ranks have not followed
/// within seconds of that, the job is ended.
void note_failure(std::string_view reason);

/// Prints what this rank did, such as "raised an error", and ends every rank's process at once.
[[noreturn]] void end_job(std::string_view reason);

/// Long enough for ranks that meet the same error to print it too.
inline constexpr std::chrono::seconds kGrace{3};

/// Ends the job unless it is destroyed in time.
class Deadline {
 public:
  Deadline(std::chrono::seconds patience, std::string reason);

 private:
  std::promise<void> met_;
};

}  // namespace frit::distributed
