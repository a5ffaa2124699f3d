#pragma once

#include <cstdint>
#include <vector>

#include "kernel/ir/ir.h"

// Where each value of a nest is computed, and whether it gets a name.
//
// Vector arithmetic waits for the first statement that needs it, and joins one loop over lanes just
// before that statement. A statement that itself works lane by lane ends the same loop.
//
//   a = load, b = cast(a), c = load,           load(a); load(c);
//   d = mul(b, c), e = add(d, d),       ->     for k: { d = (float)a[k] * c[k]; e[k] = d + d; }
//   store(e)                                   store(e);

namespace frit::cuda {

struct Placement {
  enum class Form : uint8_t {
    /// Nothing needs it.
    Dead,
    /// Its expression may stand where it is used. For a `Read`, that is the variable itself.
    Inline,
    /// A named scalar, or in a loop over lanes, one lane.
    Scalar,
    Array,
  };

  Form form = Form::Dead;
  /// Whether it is vector arithmetic, and so computed for a later statement.
  bool is_deferred = false;
  /// The deferred instructions that are computed just before it, in order.
  std::vector<kernel::Id> deferred;
};

class Placements {
 public:
  /// With `rounds_pairs`, a vector is rounded to halves two lanes at a time.
  Placements(const kernel::Kernel& kernel, const kernel::Block& body, bool rounds_pairs);

  const Placement& operator[](kernel::Id id) const { return placements_[id]; }

  /// The instructions that are needed, in order, with those of a loop or a branch after it.
  const std::vector<kernel::Id>& live() const { return live_; }

  /// The lanes of its value, or of the value that it stores, assigns or tests.
  int lanes(kernel::Id id) const;
  /// Whether it does the same thing to each lane, by itself.
  bool is_by_lane(kernel::Id id) const;

 private:
  class Analysis;

  const kernel::Kernel& kernel_;
  bool rounds_pairs_;
  std::vector<Placement> placements_;
  std::vector<kernel::Id> live_;
};

}  // namespace frit::cuda
