#include "failure.h"

#include <array>
#include <charconv>

namespace frit::emulator {

void Phrase::append_to(std::string& message) const {
  if (base_ == 16) {
    std::array<char, 16> digits{};
    const auto written =
        std::to_chars(digits.begin(), digits.end(), static_cast<uint64_t>(number_), base_);
    message.append("0x").append(digits.begin(), written.ptr);
  } else if (base_ == 10) {
    message += std::to_string(number_);
  } else {
    message += text_;
  }
}

std::string join(Message message) {
  std::string text;
  for (const Phrase& phrase : message) phrase.append_to(text);
  return text;
}

void fail(Result result, Message message) { throw Failure(result, join(message)); }

void fail_at_line(uint32_t line, Message message) {
  fail(Result::InvalidPtx, {"PTX line ", line, ": ", join(message)});
}

}  // namespace frit::emulator
