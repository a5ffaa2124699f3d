#include "support/os/background.h"

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <memory>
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
std::atomic<int> background_threads = 0;
[[maybe_unused]] const int kNoneInChild =
    pthread_atfork(nullptr, nullptr, [] { background_threads = 0; });

struct Departure {
  ~Departure() { --background_threads; }
};

void run_steps(const std::function<bool()>& step) {
  // Made first, so that it outlasts the thread's other objects, which may refer to static ones.
  thread_local const Departure departure;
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
}

struct ExitHandler {
  void (*function)(void*);
  void* argument;
};

void run_after_background(void* handler) {
  is_exiting = true;
  while (background_threads > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  const std::unique_ptr<ExitHandler> own(static_cast<ExitHandler*>(handler));
  own->function(own->argument);
}

}  // namespace

void run_in_background(std::function<bool()> step) {
  ++background_threads;
  try {
    std::thread(run_steps, std::move(step)).detach();
  } catch (const std::system_error&) {
    --background_threads;
  }
}

bool is_process_exiting() { return is_exiting; }

}  // namespace frit

// The linker sends each of this library's static destructors here, to make it wait for the
// background. One handler from `atexit` could not: LLVM makes static objects as it first needs
// them, and the latest are destroyed first.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" int __real___cxa_atexit(void (*function)(void*), void* argument, void* library);
extern "C" int __wrap___cxa_atexit(void (*function)(void*), void* argument, void* library) {
  return __real___cxa_atexit(frit::run_after_background, new frit::ExitHandler{function, argument},
                             library);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
