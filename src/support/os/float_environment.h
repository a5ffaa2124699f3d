#pragma once

#include <cfenv>

namespace frit {

/// While it lives, this thread keeps subnormals and rounds to nearest. Constants and code outlast
/// the call that makes them, so they must not depend on a caller's `torch.set_flush_denormal`.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() {
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatEnvironment() { std::fesetenv(&callers_); }
  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;

 private:
  std::fenv_t callers_{};
};

}  // namespace frit
