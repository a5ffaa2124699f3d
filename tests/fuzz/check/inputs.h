#pragma once

#include <string>
#include <vector>

#include "case.h"
#include "check/guarded_buffer.h"
#include "frit/array.h"

namespace frit::fuzz {

/// A tensor argument against a guard page. Its memory is read-only, so it cannot come back changed.
class InputTensor {
 public:
  explicit InputTensor(const TensorRecipe& recipe);

  /// Valid while this object lives.
  ArrayView view() const;

  friend std::string to_string(const InputTensor& input);

 private:
  /// Where the elements lie in the buffer, and the buffer in its pages.
  struct Placement {
    std::vector<int64_t> strides;
    /// In elements: the place of index zero, the buffer's length, and its distance from the guard.
    int64_t origin = 0;
    int64_t length = 1;
    int64_t gap = 0;
    GuardedBuffer::Side side = GuardedBuffer::Side::End;
  };

  static Placement draw_placement(const TensorRecipe& recipe);
  void fill() const;

  TensorRecipe recipe_;
  Placement placement_;
  GuardedBuffer buffer_;
};

}  // namespace frit::fuzz
