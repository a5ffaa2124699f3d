#pragma once

#include "random.h"
#include "support/literal.h"

namespace frit::fuzz {

/// The mix of values in one tensor. Most are ordinary, so that they differ from one another and
/// survive arithmetic; a share are edge cases or arbitrary bits. No NaN is signalling.
class ValueMix {
 public:
  ValueMix(DType dtype, Random& random);

  Literal draw(Random& random) const;

 private:
  Literal ordinary(Random& random) const;
  Literal edge_case(Random& random) const;
  Literal arbitrary(Random& random) const;

  DType dtype_;
  int edge_percent_;
  int arbitrary_percent_;
  int64_t magnitude_;
};

/// A value for a constant or a scalar argument, where edge cases tempt an optimiser most.
Literal draw_scalar(DType dtype, Random& random);

/// Whether `byte` is one that bool inputs hold.
bool is_drawn_bool(uint64_t byte);

}  // namespace frit::fuzz
