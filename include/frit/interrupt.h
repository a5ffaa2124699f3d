#pragma once

namespace frit {

/// Lets Ctrl-C stop long work. The process's main thread calls `check` up to ten times a second:
/// between the iterations of a loop, and between the passes and kernels of a compilation. What
/// `check` throws ends the call, and leaves the fusion usable. Null removes it.
void set_interrupt_check(void (*check)());

}  // namespace frit
