#pragma once

#include <cstdint>
#include <string_view>

namespace frit::emulator::ptx {

/// Cuts PTX into tokens: strings, single marks, and words. A word keeps its dots, so
/// `ld.global.L2::128B.f32`, `%tid.x` and `.reg` are one each.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : rest_(text) { next(); }

  /// Empty at the end of the text.
  std::string_view peek() const { return token_; }
  uint32_t line() const { return line_; }

  std::string_view next();
  bool accept(std::string_view token);
  void expect(std::string_view token);
  void skip_line();

 private:
  void skip_space_and_comments();
  size_t token_length() const;

  std::string_view rest_;
  std::string_view token_;
  uint32_t line_ = 1;
};

}  // namespace frit::emulator::ptx
