#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

namespace frit {

/// An uninitialised array of a size known at run time, on the stack if it is small. It keeps the
/// heap out of a call that takes under a microsecond.
template <typename T, size_t kInline = 64>
class InlineBuffer {
 public:
  explicit InlineBuffer(size_t size)
      : spilled_(size > kInline ? size : 0),
        elements_(size > kInline ? spilled_.data() : inline_.data(), size) {}
  InlineBuffer(const InlineBuffer&) = delete;
  InlineBuffer& operator=(const InlineBuffer&) = delete;

  std::span<T> span() const { return elements_; }
  T& operator[](size_t position) const { return elements_[position]; }

 private:
  std::array<T, kInline> inline_;
  std::vector<T> spilled_;
  std::span<T> elements_;
};

}  // namespace frit
