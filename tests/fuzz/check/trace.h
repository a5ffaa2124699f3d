#pragma once

#include <string>
#include <string_view>

// What the fuzzer is doing, kept where a signal handler can reach it.

namespace frit::fuzz::trace {

/// From now on, a crash or an interrupt prints the trace before it ends the process.
void print_on_fatal_signals();

/// Empties the trace for another program. One that never ends is a crash too.
void restart();
void append(std::string_view text);
const std::string& text();

}  // namespace frit::fuzz::trace
