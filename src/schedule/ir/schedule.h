#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "schedule/ir/segment.h"
#include "schedule/ir/stage.h"
#include "symbolic/scope.h"
#include "target/target.h"

namespace frit::schedule {

/// How one kernel runs a segment: a tree of stages, and the primitives that reshape it. No
/// primitive changes what is computed; one that would is refused, with the reason. Stages and their
/// axes are named by position. A copy is an independent schedule of the same segment.
class Schedule {
 public:
  /// One stage for each group of outputs that have one shape and share their work, with a serial
  /// loop for each axis whose extent is not 1. The outputs of products are all in one stage, whose
  /// loops are over the axes of the products. A chain starts as `ChainStages` lays it out.
  Schedule(const Segment& segment, sym::Assumptions& assumptions);

  /// Makes a loop into one over tiles of `factor` iterations and one inside a tile. The last tile
  /// may be short, unless `factor` is known to divide the extent.
  void split(int stage, int axis, const sym::Expr& factor);
  /// Makes one loop of `axis` and the one inside it.
  void merge(int stage, int axis);
  /// Loop `k` becomes what loop `order[k]` was.
  void reorder(int stage, const std::vector<int>& order);

  void vectorize(int stage, int axis, int lanes);
  void unroll(int stage, int axis);
  /// Gives the first `count` loops of a stage that has no anchor to threads.
  void parallelize(int stage, int count);
  void alternate_ends(int stage, int axis);
  void partition(int stage, int axis);
  void stream(int stage, int result);
  /// Only the first iteration of an unrolled loop asks.
  void prefetch(int stage, Prefetch element);

  /// Sets the order in memory of the axes of an output for which the graph has none.
  void lay_out(int stage, int result, const std::vector<int>& axis_order);

  /// Ends a loop of a separate nest at `point`, and adds a stage for the rest of it, which it
  /// returns.
  int cut(int stage, int axis, const sym::Expr& point);

  /// Has `stage` give up its first `anchor.depth` loops and run inside those of another stage,
  /// which have the same extents. What both read is then read while it is in cache.
  void share_loops(int stage, Anchor anchor);
  /// The most loops that the two can share.
  int common_depth(int stage, int other) const;

  /// The part of `value` that the stages at `anchor` use in one iteration of the loops around it;
  /// nothing if it is unused there, or is not one box inside the tensor.
  std::optional<Window> window(graph::Value value, Anchor anchor) const;
  /// Adds a stage at `anchor` that computes that window into scratch memory, and returns it. It
  /// runs before the stages that are there already, so readers come before what they read.
  int compute_at(graph::Value value, Anchor anchor);
  /// Likewise computes a broadcast for each iteration of the two innermost loops of the anchor's
  /// stage, if that reads it, and the other loops inside `anchor` only repeat it.
  void spread_at(graph::Value broadcast, Anchor anchor);
  /// Has the stage of a reduction compute `value` too, in the same pass, if it fits those loops: it
  /// is a reduction of the same kind, or a tensor of the shape that is reduced. Says whether it
  /// did.
  bool compute_with(graph::Value value, int stage);
  /// Reduces in two stages. A new one, which is returned, takes over the loops of `stage` and all
  /// that runs in them, but reduces only along `axes`. `stage` then combines those partial results.
  ///
  ///   sum[r] += x[r, 16*i + j]      with axes {i}:   part[r, j] += x[r, 16*i + j]
  ///                                                  sum[r] += part[r, j]
  int rfactor(int stage, const std::vector<int>& axes);
  /// Splits the loop that reads a scan, and computes the scan a tile at a time inside it, if
  /// nothing else reads it. Says whether it did.
  bool scan_in_tiles(int stage, int64_t tile);
  /// Rounds the extent of a loop of a copy into scratch memory, or of a GEMM's M or N, up to a
  /// multiple, by repeating its last iteration into spare room.
  void round_up(int stage, int axis, int64_t multiple);

  /// Guards on the extent of a loop being a multiple, so that splitting it leaves no short tile.
  /// Says whether it is one.
  bool assume_multiple(int stage, int axis, int64_t multiple);

  /// Adds a stage inside the first `depth` loops of stage 0, and returns it. It computes the tile
  /// of `product` that the other loops walk into scratch memory, with `inner` innermost. Its loops
  /// are over M, N and K.
  int compute_product_at(graph::Value product, int depth, GemmAxis inner);
  /// Has each iteration of the loop over K take `count` values of k, if that divides K. Says
  /// whether it did. Each such group must then be contiguous in both operands, and make 32 bits.
  bool group_k(int stage, int axis, int count);
  /// Adds a stage at `anchor`, and returns it. It copies what the product in `stage` reads there of
  /// one operand into panels, and the product reads those instead. Its loops are over the panels
  /// and K and, unless their extent is 1, over the lines of a panel and the members of a group.
  int pack(int stage, GemmAxis which, Anchor anchor, Panels panels);
  /// Likewise, for a product whose vectors run along K, once its loops are bound. The copy has an
  /// axis for each loop over K, and so is dense however those walk it. Beside it are the same
  /// elements times `factors`, one for each unrolled iteration, and their sums over those
  /// iterations.
  int pack_by_loops(int stage, GemmAxis which, Anchor anchor, std::vector<double> factors);

  // The rest of the primitives are for GPUs.

  /// Deals the iterations of a loop, or its vectors, round-robin to `threads` of the team. If
  /// `rounds` is positive, that many cover the loop, and they are written out. No stage may run
  /// inside it.
  void distribute(int stage, int axis, int threads, int rounds);
  /// Writes out several `rounds` in one iteration of such a loop, so that their loads are in
  /// flight together. Those past its end are masked.
  void batch(int stage, int axis, int rounds);
  /// Starts the vectors of a loop where `start` plus its variable is a multiple of their length.
  /// `start` may depend only on the loops around the stage's own, or on threaded ones. A scratch
  /// buffer that the loop fills is shifted to match.
  ///
  ///   x[r, j] at 11*r + j, in vectors of 4:    r = 0    [0 1 2 3] [4 5 6 7] 8 9 10
  ///                                            r = 1    0 [1 2 3 4] [5 6 7 8] 9 10
  void peel(int stage, int axis, const sym::Expr& start);
  /// Lets the updates of a scatter come in any order, if they are combined, which is then atomic,
  /// or if those with one index are sure to be equal. Says whether it did.
  bool scatter_in_any_order(int stage);
  /// Moves each `period` elements of a stage's scratch buffers to other banks of shared memory.
  void swizzle(int stage, int64_t period);
  /// Has a block multiply the tile in `stage`, in `down` parts along M by `across` along N. Each
  /// part goes to a warp's tensor cores, or else to one thread.
  void multiply_in_block(int stage, Staging staging, int down, int across);
  /// Has the first loops of `host`, which runs at the same place, serve as the reduced loops of
  /// `stage`, if they match. Says whether they did.
  ///
  ///   for d, r: sum[d] += x[r, d]          for r:
  ///   for r: for d: y[r, d] = ...    ->      for d: sum[d] += x[r, d]
  ///                                          for d: y[r, d] = ...
  bool reduce_across(int stage, int host);

  const Segment& segment() const { return *segment_; }
  const graph::Graph& graph() const { return segment_->graph; }
  sym::Assumptions& assumptions() const { return *assumptions_; }
  int64_t example(const sym::Expr& expr) const { return assumptions_->example(expr); }
  /// As `Assumptions::holds`, which may record a guard, unless that would exclude a peer.
  bool holds(const sym::Expr& non_negative) const {
    return assumptions_->is_shared(non_negative) && assumptions_->holds(non_negative);
  }
  const std::vector<Stage>& stages() const { return stages_; }
  int stage_count() const { return static_cast<int>(stages_.size()); }
  const Stage& operator[](int stage) const { return stages_[stage]; }

  /// The element of the products that an iteration of stage 0 is for; empty if there is no product.
  const Index& product_index() const { return product_index_; }

  /// The stages at `anchor`, in the order that they run.
  std::vector<int> stages_at(Anchor anchor) const;
  /// The stages that run inside the loops of `anchor`: its own stage, and those anchored in it.
  std::vector<int> stages_within(Anchor anchor) const;
  bool hosts_stages(int stage) const { return stages_within({stage, 0}).size() > 1; }
  /// The outermost stage across whose loops the reductions of `stage` run, if it is another.
  std::optional<int> spanned_host(int stage) const;
  /// Whether a result collects values from all the iterations of its stage's host.
  bool outlasts_host_loop(int stage, const Result& result) const;
  /// Raises the error of `primitive` if there is no such loop.
  const Axis& checked_axis(const char* primitive, int stage, int axis) const;

  /// The loops around the body of `stage`, outermost first: those of the stages that it is in too.
  std::vector<Axis> loops_around(int stage) const;
  /// What is known inside the loops of `anchor`.
  sym::Scope scope_at(Anchor anchor) const;
  /// `scope` and, whole, the loops around the body of `stage` that it lacks.
  sym::Scope scope_of_body(int stage, sym::Scope scope) const;
  sym::Scope scope_of_body(int stage) const {
    return scope_of_body(stage, sym::Scope(*assumptions_));
  }

  /// The results of one iteration of the loops that are not unrolled, with indices simplified in
  /// `scope`.
  std::vector<Result> unrolled_results(int stage, const sym::Scope& scope) const;
  /// What goes into them. Root `k` is for result `k`, and a scatter's checks of its indices follow.
  /// A product has two roots for each result: its elements of A and of B.
  Trace trace(int stage, const sym::Scope& scope,
              Reductions reductions = Reductions::Opaque) const {
    return trace(stage, scope, reductions, held_for(stage));
  }
  Trace trace(int stage, Reductions reductions = Reductions::Opaque) const {
    return trace(stage, scope_of_body(stage), reductions);
  }
  /// What goes into one operand of the product in `stage`, in its first unrolled copy.
  Trace trace_operand(int stage, GemmAxis which, const sym::Scope& scope) const;
  /// The elements of `value` that go into the results, even if it is a view or a cat.
  std::vector<Index> indices_read(int stage, graph::Value value) const;

  /// How many loop variables the stages have used.
  int variable_count() const { return variable_count_; }

 private:
  friend class ChainStages;

  sym::Symbol new_variable() { return {sym::Symbol::Role::Loop, variable_count_++}; }
  /// Adds the one stage, if the segment is products and their epilogue.
  bool start_from_products();
  /// Adds all the stages, if the segment is a chain.
  bool start_from_chain();
  /// The result that stores the element of an output at `index`.
  Result output_result(int position, const Index& index) const;
  /// Whether `held` lasts only for one iteration at `anchor`, and `reader` runs outside that loop.
  bool is_gone_for(int reader, Anchor anchor, const Result& held) const;
  std::map<graph::Value, Placement> held_for(int stage) const;
  Trace trace(int stage, const sym::Scope& scope, Reductions reductions,
              const std::map<graph::Value, Placement>& memory) const;
  std::optional<Window> window(graph::Value value, const std::vector<int>& readers,
                               Anchor anchor) const;
  Result& add_scratch_result(Stage& stage, graph::Value tensor, Element element, Index destination,
                             Window window);
  /// Adds a stage's loops over `extents`, and gives the index that they walk. The loop over the
  /// axis `sequential` runs in order.
  Index add_axes(Stage& stage, const graph::Shape& extents, std::optional<int> sequential = {});
  /// The axis, which must be a serial loop with no binding yet.
  Axis& plain_axis(const char* primitive, int stage, int axis);
  /// Refuses unless every stage anchored in `stage` is outside, or inside, all of these loops.
  void require_no_anchor_between(const char* primitive, int stage, int first, int last) const;
  void move_anchors(int stage, int below, int change);
  void substitute(sym::Symbol variable, const sym::Expr& value);

  const Segment* segment_;
  sym::Assumptions* assumptions_;
  std::vector<Stage> stages_;
  Index product_index_;
  int variable_count_ = 0;
  int scratch_count_ = 0;
};

/// The loop nests, indented.
std::string to_string(const Schedule& schedule);

/// "in0", "out1" or "scratch2".
std::string buffer_name(const Schedule& schedule, Buffer buffer);

}  // namespace frit::schedule
