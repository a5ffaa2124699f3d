#pragma once

#include <utility>
#include <vector>

#include "kernel/gpu/team.h"
#include "kernel/lower/body.h"

namespace frit::kernel {

/// A circular buffer in shared memory, through which a block passes one operand of its tile of a
/// product, a few terms at a time. A slot lies as the operand does, so that copies are whole
/// vectors, and is swizzled, so that reading it either way meets no bank twice.
class OperandRing {
 public:
  /// Vectors that were loaded, and where they go.
  using Arrivals = std::vector<std::pair<Address, Id>>;

  /// It starts `offset` bytes into the shared buffer `memory`. `scope` is that around the stage.
  OperandRing(GpuContext& context, const Body& body, schedule::GemmAxis side,
              const sym::Scope& scope, Id memory, int64_t offset);

  int64_t bytes() const;
  bool lies_along_terms() const { return lies_along_terms_; }
  /// Whether `fetch` has left copies in flight.
  bool is_async() const { return is_async_; }

  /// Starts to fill the slot for step number `step`. Terms past the last are zero. What cannot be
  /// copied asynchronously is loaded, and must be passed to `finish`, the later the better.
  Arrivals fetch(Id step);
  void finish(const Arrivals& arrivals);

  /// Where 16 bytes start, in the slot for `step`.
  Address at(Id step, Id line, Id term);

 private:
  void fetch_vector(const Address& to, const Lanes& lanes, Id is_inside, Arrivals& arrivals);

  GpuContext& context_;
  Builder& builder_;
  const Body& body_;
  const schedule::Stage& stage_;
  const schedule::Axis& lines_;
  const schedule::Axis& terms_;
  int64_t line_count_;
  int64_t term_count_;
  /// The operand's load, and then its casts.
  std::vector<const schedule::Use*> uses_;
  Type vector_;
  bool lies_along_terms_;
  bool is_async_ = false;
  /// Where a slot has fewer vectors than the block has threads.
  Mask is_writer_;
  /// The number of the step, and of this thread's vector in a row of the slot.
  sym::Symbol step_;
  sym::Symbol own_;
  sym::Scope scope_;
  Id buffer_ = 0;
};

}  // namespace frit::kernel
