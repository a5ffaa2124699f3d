#include "support/os/fork_delay.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>

namespace frit {
namespace {

/// Held across a fork, so that no new delay starts.
std::mutex gate;
std::atomic<int> delays = 0;

// This polls, since a child would inherit the waiters of a condition variable but not their
// threads.
void wait_for_delays() {
  gate.lock();
  while (delays > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

void open_gate() { gate.unlock(); }

[[maybe_unused]] const int kForkHandlers = pthread_atfork(wait_for_delays, open_gate, open_gate);

}  // namespace

ForkDelay::ForkDelay() {
  const std::lock_guard lock(gate);
  ++delays;
}

ForkDelay::~ForkDelay() { --delays; }

}  // namespace frit
