#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "schedule/ir/access.h"
#include "target/target.h"

namespace frit::schedule {

/// Chooses the loops to unroll inside a stage's vector loop, on any target. It works on the loops
/// that no other stage runs in. The last `unrolled_` of them are chosen so far, and the one before
/// those is to be the vector loop.
class InnerLoops {
 public:
  InnerLoops(Schedule& schedule, int stage, const Target& target);
  virtual ~InnerLoops() = default;

  bool is_empty() const { return first_ == rank(); }
  bool may_unroll() const;

  /// Chooses the loops that could not fill a vector, such as the pairs of an interleaving.
  void unroll_tiny_loops();
  /// Chooses up to `most` equal pieces of a cat, where they are made from the same elements.
  ///
  ///   y = cat([-x[64:], x[:64]]) + x      loop [128] becomes [64, 2]: each x is loaded once
  void fold_pieces(int64_t most);
  void unroll_chosen() { unroll_last(schedule_, unrolled_); }

  /// How many copies of a body unrolling may make.
  static constexpr int64_t kMostCopies = kWidestShuffledStride;

 protected:
  /// How many lanes a vector along `axis` would have.
  virtual int lanes(const Trace& trace, const Axis& axis) const = 0;

  const std::vector<Axis>& axes() const { return schedule_[stage_].axes; }
  int rank() const { return schedule_[stage_].rank(); }
  int vector_axis() const { return rank() - 1 - unrolled_; }
  /// How many copies of the body unrolling the last `count` loops would make.
  int64_t copies(int count) const;
  bool counts_tiles(int axis) const { return schedule_[stage_].counts_tiles(axis); }
  /// The iterations of a loop at which its cats change pieces, ignoring the other loops.
  std::vector<sym::Expr> boundaries_along(int axis) const;

  /// Chooses the loop at `axis`, and makes it the innermost.
  void unroll_too(int axis);
  void move_innermost(Schedule& schedule, int axis) const;
  /// Adopts `trial` if the `count` iterations of its last loop, one in each piece, share a value.
  void keep_if_pieces_share_work(const Schedule& trial, int64_t count);

  Schedule& schedule_;
  int stage_;
  const Target& target_;
  int first_;
  int unrolled_ = 0;

 private:
  void unroll_last(Schedule& schedule, int count) const;
  /// In instructions, with the last `count` loops unrolled and the one before them vectorised.
  double cost_per_element(int count) const;
  /// Into how many equal parts the vector loop divides with every cat's boundary between two.
  std::optional<int64_t> equal_pieces(int64_t most) const;
};

}  // namespace frit::schedule
