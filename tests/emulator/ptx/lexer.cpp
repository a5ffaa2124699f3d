#include "ptx/lexer.h"

#include <algorithm>
#include <utility>

#include "failure.h"

namespace frit::emulator::ptx {
namespace {

bool is_in_word(char c) {
  return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z') || c == '.' ||
         c == '%' || c == '_' || c == '$';
}

}  // namespace

std::string_view Lexer::next() {
  skip_space_and_comments();
  const std::string_view token = rest_.substr(0, token_length());
  rest_.remove_prefix(token.size());
  return std::exchange(token_, token);
}

bool Lexer::accept(std::string_view token) {
  if (token_ != token) return false;
  next();
  return true;
}

void Lexer::expect(std::string_view token) {
  if (!accept(token)) fail_at_line(line_, {"expected '", token, "', not '", token_, "'"});
}

void Lexer::skip_line() {
  rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
  next();
}

void Lexer::skip_space_and_comments() {
  while (!rest_.empty()) {
    size_t length = 1;
    if (rest_.starts_with("//")) {
      length = std::min(rest_.find('\n'), rest_.size());
    } else if (rest_.starts_with("/*")) {
      length = std::min(rest_.find("*/"), rest_.size() - 2) + 2;
    } else if (rest_.front() > ' ') {
      return;
    }
    line_ += std::count(rest_.begin(), rest_.begin() + length, '\n');
    rest_.remove_prefix(length);
  }
}

size_t Lexer::token_length() const {
  if (rest_.starts_with('"')) return std::min(rest_.find('"', 1), rest_.size()) + 1;
  size_t length = 0;
  while (length < rest_.size()) {
    if (is_in_word(rest_[length])) {
      ++length;
    } else if (rest_.substr(length).starts_with("::")) {
      length += 2;
    } else {
      break;
    }
  }
  return std::max<size_t>(length, 1);
}

}  // namespace frit::emulator::ptx
