#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace frit {

/// A mistake in a definition or in its inputs. The message names the operator and the values.
class Error : public std::runtime_error {
 public:
  /// Lets a front end raise the exception that its users expect.
  enum class Kind : uint8_t { Value, Type, Index };

  explicit Error(const std::string& message, Kind kind = Kind::Value)
      : std::runtime_error(message), kind_(kind) {}

  Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

/// A valid request for something that Frit lacks.
class Unsupported : public Error {
 public:
  using Error::Error;
};

/// A fault in Frit itself.
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

/// Lets Ctrl-C stop long work. The process's main thread calls `check` up to ten times a second:
/// between the iterations of a loop, and between the passes and kernels of a compilation. What
/// `check` throws ends the call, and leaves the fusion usable. Null removes it.
void set_interrupt_check(void (*check)());

}  // namespace frit
