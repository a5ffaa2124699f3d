#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "frit/array.h"

namespace frit::reference {

/// Some elements of borrowed memory, seen as a tensor. All data movement is a copy between two.
class Window {
 public:
  explicit Window(const ArrayView& view);

  /// These four mean what the nodes of the same names do.
  Window permuted(std::span<const int> axes) const;
  Window broadcast(std::span<const int64_t> sizes) const;
  Window sliced(int axis, int64_t start, int64_t extent, int64_t step = 1) const;
  Window unfolded(int axis, int64_t count, int64_t size, int64_t step, int64_t dilation) const;

  /// `target` has the same sizes and dtype, and does not overlap this window.
  void copy_to(const Window& target) const;

 private:
  struct Axis {
    int64_t size = 1;
    int64_t stride = 0;
  };

  template <size_t kElementBytes>
  void copy_elements_to(const Window& target) const;

  std::byte* data_;
  int element_bytes_;
  /// In elements. Kept apart from `data_`, because an empty window's may point anywhere.
  int64_t offset_ = 0;
  std::vector<Axis> axes_;
};

}  // namespace frit::reference
