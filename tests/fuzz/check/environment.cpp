#include "check/environment.h"

#include <cstdlib>

namespace frit::fuzz {
namespace {

bool can_run(const std::string& cpu) {
  if (cpu.starts_with("like-")) return true;
#ifdef __x86_64__
  return cpu == "x86-64" || (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                             __builtin_cpu_supports("bmi2"));
#else
  return false;
#endif
}

}  // namespace

ScopedEnvironment::ScopedEnvironment(const Case& test) {
  suggest("FRIT_DISABLE", test.disabled);
  suggest("FRIT_TOP_K_BYTES", test.top_k_bytes);
  if (!test.device.is_cpu()) return;
  suggest("FRIT_CPU", can_run(test.cpu) ? test.cpu : "");
  // Outputs that are not aligned to a line still take the plain stores.
  suggest("FRIT_STREAM_BYTES", "0");
}

ScopedEnvironment::~ScopedEnvironment() {
  for (const char* variable : set_here_) unsetenv(variable);
}

void ScopedEnvironment::suggest(const char* variable, const std::string& value) {
  if (std::getenv(variable) == nullptr && !value.empty()) {
    setenv(variable, value.c_str(), /*replace=*/0);
    set_here_.push_back(variable);
  }
  if (const char* in_force = std::getenv(variable)) settings_[variable] = in_force;
}

}  // namespace frit::fuzz
