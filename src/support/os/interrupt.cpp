#include "support/os/interrupt.h"

#include <unistd.h>

#include <atomic>

#include "frit/error.h"
#include "support/os/stopwatch.h"
#include "support/os/thread_id.h"

namespace frit {
namespace {

/// A check may wait 5 ms for Python's lock, while another thread is busy.
constexpr double kSecondsBetweenChecks = 0.1;

std::atomic<void (*)()> interrupt_check = nullptr;

}  // namespace

void set_interrupt_check(void (*check)()) { interrupt_check = check; }

bool is_interrupt_check_due() {
  thread_local Stopwatch since_last;
  if (since_last.seconds() < kSecondsBetweenChecks) return false;
  since_last = {};
  return thread_id() == getpid();
}

void check_interrupt() {
  if (const auto check = interrupt_check.load()) check();
}

}  // namespace frit
