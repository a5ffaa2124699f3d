#pragma once

#include <span>
#include <string>
#include <vector>

#include "case.h"
#include "check/buffers/guarded_buffer.h"
#include "frit/array.h"

namespace frit::fuzz {

/// A tensor argument against a guard page. Unless it is updated, its memory is read-only.
class InputTensor {
 public:
  explicit InputTensor(const TensorRecipe& recipe);

  /// Valid while this object lives.
  ArrayView view() const;

  /// From its lowest element to its highest.
  std::span<const std::byte> memory() const { return buffer_.bytes(); }

  /// For one that is updated: whether the memory between and around its elements is as it was.
  bool changed_only_its_elements() const;

  friend std::string to_string(const InputTensor& input);

 private:
  /// Where the elements lie in the buffer, and the buffer in its pages.
  struct Placement {
    std::vector<int64_t> strides;
    /// In elements: the place of index zero, and the buffer's length.
    int64_t origin = 0;
    int64_t length = 1;
    /// From the guard, in real numbers, since a complex element is aligned only to its parts.
    int64_t gap = 0;
    GuardedBuffer::Side side = GuardedBuffer::Side::End;
  };

  static Placement draw_placement(const TensorRecipe& recipe);
  void fill() const;

  TensorRecipe recipe_;
  Placement placement_;
  GuardedBuffer buffer_;
  std::vector<std::byte> original_;
};

/// A tensor argument in the memory of another.
class OverlappingTensor {
 public:
  OverlappingTensor(const TensorRecipe& recipe, const ArrayView& base);

  /// Valid while this object and that memory live.
  ArrayView view() const { return {data_, layout_.dtype, layout_.sizes, layout_.strides}; }

  friend std::string to_string(const OverlappingTensor& input);

 private:
  TensorRecipe::Overlap overlap_;
  Layout layout_;
  std::byte* data_;
};

}  // namespace frit::fuzz
