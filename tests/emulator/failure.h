#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>

#include "result.h"

namespace frit::emulator {

/// Ends a driver call with an error code, and says why.
class Failure : public std::runtime_error {
 public:
  Failure(Result result, const std::string& message) : runtime_error(message), result(result) {}

  Result result;
};

struct Hex {
  uint64_t value;
};

/// A part of a message. It is formatted only when the message is, which keeps the many checks in
/// the interpreter's loops small.
class Phrase {
 public:
  Phrase(const char* text) : text_(text) {}
  Phrase(std::string_view text) : text_(text) {}
  Phrase(const std::string& text) : text_(text) {}
  Phrase(std::integral auto number) : number_(number), base_(10) {}
  Phrase(Hex number) : number_(static_cast<int64_t>(number.value)), base_(16) {}

  void append_to(std::string& message) const;

 private:
  std::string_view text_;
  int64_t number_ = 0;
  int base_ = 0;
};

using Message = std::initializer_list<Phrase>;

std::string join(Message message);

[[noreturn]] void fail(Result result, Message message);

/// Refuses a module for what stands on a line of its PTX.
[[noreturn]] void fail_at_line(uint32_t line, Message message);

}  // namespace frit::emulator
