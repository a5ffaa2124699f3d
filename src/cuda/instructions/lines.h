#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace frit::cuda {

/// Statements, indented and wrapped.
class Lines {
 public:
  explicit Lines(int depth = 0) : depth_(depth) {}

  void add(std::string_view line);
  /// Starts a block: `head {`.
  void open(std::string_view head);
  void close();
  /// A loop of `k` from 0 to `end`. It is unrolled, so that the arrays it indexes are registers.
  void unrolled(int end, int step, const std::vector<std::string>& body);

  const std::string& text() const { return text_; }

 private:
  int depth_;
  std::string text_;
};

}  // namespace frit::cuda
