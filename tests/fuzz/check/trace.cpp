#include "check/trace.h"

#include <sys/time.h>
#include <unistd.h>

#include <array>
#include <csignal>

namespace frit::fuzz::trace {
namespace {

/// Far more than any program takes, even on the emulator under a sanitizer.
constexpr int kMostProcessorSeconds = 600;

std::string current;

void print(std::string_view text) {
  [[maybe_unused]] const auto written = write(STDOUT_FILENO, text.data(), text.size());
}

void print_and_die(int signal) {
  print(current);
  switch (signal) {
    case SIGSEGV: print("FAILED: a bad address, a guard page or a write to an input\n"); break;
    case SIGPROF: print("FAILED: it does not end\n"); break;
    default: print("FAILED: ended by a signal\n");
  }
  std::raise(signal);
}

}  // namespace

void print_on_fatal_signals() {
  // The handler has a stack of its own, since the crash may be an overflow.
  static std::array<char, size_t{1} << 16> memory;
  stack_t stack{};
  stack.ss_sp = memory.data();
  stack.ss_size = memory.size();
  sigaltstack(&stack, nullptr);

  struct sigaction action{};
  action.sa_handler = print_and_die;
  action.sa_flags = SA_ONSTACK | SA_RESETHAND;
  for (const int signal :
       {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT, SIGINT, SIGTERM, SIGPROF}) {
    sigaction(signal, &action, nullptr);
  }
}

void restart() {
  current.clear();
  const itimerval limit{.it_value = {.tv_sec = kMostProcessorSeconds}};
  setitimer(ITIMER_PROF, &limit, nullptr);
}

void append(std::string_view text) { current += text; }
const std::string& text() { return current; }

}  // namespace frit::fuzz::trace
