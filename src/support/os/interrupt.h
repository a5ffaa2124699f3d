#pragma once

// See "frit/error.h". The check may run any code of the user's, and wait for an interpreter's
// lock. So its caller may hold no `ForkDelay`, nor a lock that such code or its holder could need.

namespace frit {

/// Cheap enough to ask in each iteration of a loop.
bool is_interrupt_check_due();
void check_interrupt();

inline void poll_interrupt() {
  if (is_interrupt_check_due()) check_interrupt();
}

}  // namespace frit
