#pragma once

#include <functional>

namespace frit {

/// Calls `step` on a thread of low priority until that returns false or throws, or the process
/// starts to exit. `fork` and `exit` wait for the step that is running. If the system has no thread
/// to spare, this does nothing.
void run_in_background(std::function<bool()> step);

/// A step should poll this, and end soon once it is true.
bool is_process_exiting();

}  // namespace frit
