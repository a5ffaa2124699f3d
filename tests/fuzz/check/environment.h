#pragma once

#include <map>
#include <string>
#include <vector>

#include "case.h"

namespace frit::fuzz {

/// Sets the FRIT_ variables as a case asks, for as long as it lives. A variable that is set
/// already is left alone, which lets a failure be bisected; so is a CPU that this one cannot mimic.
class ScopedEnvironment {
 public:
  explicit ScopedEnvironment(const Case& test);
  ~ScopedEnvironment();

  ScopedEnvironment(const ScopedEnvironment&) = delete;
  ScopedEnvironment& operator=(const ScopedEnvironment&) = delete;

  /// The value of each variable that is in force.
  const std::map<std::string, std::string>& settings() const { return settings_; }

 private:
  void suggest(const char* variable, const std::string& value);

  std::vector<const char*> set_here_;
  std::map<std::string, std::string> settings_;
};

}  // namespace frit::fuzz
