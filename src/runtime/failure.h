#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "support/fail.h"
#include "support/starts.h"

namespace frit::runtime {

/// In bytes. A GPU copies a message to memory of a fixed size.
inline constexpr size_t kLongestMessage = 1000;

/// The first error of a launch. Generated code takes it as four words.
struct Failure {
  // NOLINTNEXTLINE(performance-enum-size): a word.
  enum class Kind : int64_t { None, Message, Index, Start };

  Kind kind = Kind::None;
  int64_t index = 0;
  /// For a start, the last that fits.
  int64_t extent = 0;
  const char* message = nullptr;

  /// Raises the error, if there is one, with `place` at the end of its message.
  void raise(std::string_view place = {}) const {
    if (kind == Kind::Message) fail("{}{}", message, place);
    if (kind == Kind::Start) require_start(kAnyDynamicSlice, index, extent, place);
    if (kind == Kind::Index) {
      fail<Error::Kind::Index>("index {} is out of range for an axis of extent {}{}", index, extent,
                               place);
    }
  }
};

}  // namespace frit::runtime
