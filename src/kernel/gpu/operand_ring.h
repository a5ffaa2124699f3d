#pragma once

#include <utility>
#include <vector>

#include "kernel/gpu/team.h"
#include "kernel/lower/body.h"

namespace frit::kernel {

/// A circular buffer in shared memory, through which a block passes one operand of its tile of a
/// product, `Staging::k` values of k at a time. A slot has the operand's own layout, so that copies
/// are whole vectors, and is swizzled, so that reading it along either axis has no bank conflict.
class OperandRing {
 public:
  /// Vectors that were loaded, and where they go.
  using Arrivals = std::vector<std::pair<Address, Id>>;

  /// It starts `offset` bytes into the shared buffer `memory`. `scope` is that around the stage.
  OperandRing(GpuContext& context, int stage, schedule::GemmAxis operand, const sym::Scope& scope,
              Id memory, int64_t offset);

  int64_t bytes() const {
    return staging_.slots * line_count_ * staging_.k * size_of(vector_.dtype);
  }
  bool is_k_major() const { return is_k_major_; }
  /// Whether `fetch` has left copies in flight.
  bool is_async() const { return is_async_; }

  /// Starts to fill the slot for step number `step`. Elements past the end of K are zero. What
  /// cannot be copied asynchronously is loaded, and must be passed to `finish`, the later the
  /// better.
  Arrivals fetch(Id step);
  void finish(const Arrivals& arrivals) {
    for (const auto& [to, value] : arrivals) builder_.append(vector_, Store{to, value, is_writer_});
  }

  /// Where 16 bytes start, in the slot for `step`.
  Address at(Id step, Id line, Id k);

 private:
  /// An operand may also be computed, and even load nothing, as in the padding of a batch.
  bool is_plain_load() const { return trace_.uses.size() == 1 && main_load_.buffer; }
  /// Says whether it could start an asynchronous copy.
  bool copy_vector(const Address& to, const Lanes& lanes, Id is_inside);
  /// It is zero in the lanes that are outside the tile, or beyond K.
  Id compute_vector(Lanes lanes, Id is_inside);

  GpuContext& context_;
  Builder& builder_;
  int stage_;
  const schedule::Staging& staging_;
  const schedule::Axis& lines_;
  const schedule::Axis& k_loop_;
  int64_t line_count_;
  schedule::Trace trace_;
  schedule::Use main_load_;
  Type vector_;
  bool is_k_major_;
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
