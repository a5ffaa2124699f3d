#pragma once

namespace frit {

/// While one lives, `fork` waits. A child has only the thread that forked, so a lock that another
/// held, such as one of LLVM's, would never be released. They do not nest.
class ForkDelay {
 public:
  ForkDelay();
  ~ForkDelay();
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
};

}  // namespace frit
