#include "cuda/instructions/lines.h"

#include <limits>

#include "support/text.h"

namespace frit::cuda {
namespace {

constexpr size_t kColumns = 100;

/// The best space in the first `room` characters to break at: after a comma or an operator, in as
/// few brackets as possible, and then as late as possible. None is inside a string.
size_t break_point(std::string_view line, size_t room) {
  size_t best = std::string_view::npos;
  int least_depth = std::numeric_limits<int>::max();
  int depth = 0;
  bool is_quoted = false;
  for (size_t k = 0; k < line.size() && (k <= room || best == std::string_view::npos); ++k) {
    const char c = line[k];
    is_quoted ^= c == '"';
    if (is_quoted) continue;
    depth += static_cast<int>(c == '(' || c == '[') - static_cast<int>(c == ')' || c == ']');
    if (c != ' ' || k < room / 4 || depth > least_depth) continue;
    const bool follows_operator = line[k - 2] == ' ' || line[k - 2] == line[k - 1];
    if (line[k - 1] == ',' ||
        (follows_operator &&
         std::string_view("+-*/?:|&=").find(line[k - 1]) != std::string_view::npos)) {
      best = k;
      least_depth = depth;
    }
  }
  return best;
}

}  // namespace

void Lines::add(std::string_view line) {
  for (size_t indent = 2 * depth_;; indent = 2 * depth_ + 4) {
    const size_t room = kColumns - std::min(indent, kColumns / 2);
    const size_t end = line.size() <= room ? std::string_view::npos : break_point(line, room);
    text_.append(indent, ' ').append(line.substr(0, end)) += '\n';
    if (end == std::string_view::npos) return;
    line.remove_prefix(end + 1);
  }
}

void Lines::open(std::string_view head) {
  add(strformat("{} {{", head));
  ++depth_;
}

void Lines::close() {
  --depth_;
  add("}");
}

void Lines::unrolled(int end, int step, const std::vector<std::string>& body) {
  add("#pragma unroll");
  const std::string head =
      strformat("for (int k = 0; k < {}; {})", end, step == 1 ? "++k" : strformat("k += {}", step));
  if (body.size() == 1 && 2 * depth_ + head.size() + body[0].size() < kColumns) {
    add(strformat("{} {}", head, body[0]));
    return;
  }
  open(head);
  for (const std::string& statement : body) add(statement);
  close();
}

}  // namespace frit::cuda
