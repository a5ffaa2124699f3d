#include "support/os/background.h"

#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <system_error>
#include <thread>
#include <utility>

#include "support/os/fork_delay.h"
#include "support/os/thread_id.h"

namespace frit {
namespace {

/// It gets a tenth of a busy core. With less, a caller that needs its result could starve.
constexpr int kAddedNiceness = 10;

std::atomic<bool> is_exiting = false;

void stop_before_exit() {
  is_exiting = true;
  ForkDelay::wait_for_all();
}

void run_steps(const std::function<bool()>& step) {
  // The program's own threads handle its signals.
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  // On Linux this is the thread's own priority, which its helpers inherit.
  setpriority(PRIO_PROCESS, thread_id(), getpriority(PRIO_PROCESS, thread_id()) + kAddedNiceness);
  for (bool has_more = true; has_more;) {
    const ForkDelay delay;
    try {
      has_more = !is_exiting && step();
    } catch (...) {
      has_more = false;
    }
  }
  // Ending would destroy its thread-local objects, which may refer to static ones.
  while (is_exiting) pause();
}

}  // namespace

void run_in_background(std::function<bool()> step) {
  // It then runs before the destructors of the static objects that earlier work has made.
  [[maybe_unused]] static const int registered = std::atexit(stop_before_exit);
  try {
    std::thread(run_steps, std::move(step)).detach();
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
  }
}

bool is_process_exiting() { return is_exiting; }

}  // namespace frit
