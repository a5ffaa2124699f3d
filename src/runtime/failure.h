#pragma once

#include <cstdint>
#include <string_view>

#include "support/fail.h"

namespace frit::runtime {

/// The first error of a launch. Generated code takes it as three words.
struct Failure {
  enum class Kind : int64_t { None, Division, Index };  // NOLINT(performance-enum-size): a word.

  Kind kind = Kind::None;
  int64_t index = 0;
  int64_t extent = 0;

  /// Raises the error, if there is one, with `place` at the end of its message.
  void raise(std::string_view place = {}) const {
    if (kind == Kind::Division) fail("integer division by zero{}", place);
    if (kind == Kind::Index) {
      fail<Error::Kind::Index>("index {} is out of range for an axis of extent {}{}", index, extent,
                               place);
    }
  }
};

}  // namespace frit::runtime
