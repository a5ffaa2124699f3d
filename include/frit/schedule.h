#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "frit/array.h"
#include "frit/fusion.h"
#include "frit/value.h"

namespace frit {

namespace api {
class HandSchedule;
}  // namespace api

/// nvFuser's names. The grid and block types all mean threads, and those after
/// `Vectorize` are refused.
enum class ParallelType : uint8_t {
  GridX,
  GridY,
  GridZ,
  BlockX,
  BlockY,
  BlockZ,
  Serial,
  Unroll,
  Vectorize,
  Unswitch,
  Mma,
  Tma,
  Stream,
  MeshX,
  MeshY,
  MeshZ,
};

/// nvFuser's names. `Local` and `Shared` both mean scratch memory of which each thread
/// has its own, and the rest are refused.
enum class MemoryType : uint8_t { Local, Shared, Global, Tensor, Symmetric };

/// One loop nest of a schedule by hand, for a fusion that is one kernel.
///
///   frit::Stage rows(fusion, inputs);
///   rows.compute_at(total, 1).vectorize(0);
///   rows.parallelize(0, frit::ParallelType::GridX);
///   frit::Executable(rows).run(inputs);
///
/// Loops are named by position, outermost first, and count from the end if negative. A call that
/// would make the schedule illegal raises an error with the reason, and changes nothing. This is a
/// handle: copies, and the stages that it returns, are of one schedule, which one thread at a time
/// may use.
class Stage {
 public:
  /// Starts a schedule of the fusion as it stands. This is the stage of the first output, with a
  /// serial loop for each axis not known to have extent 1. Calls are checked against the sizes and
  /// strides of `inputs`, and again for any others that the schedule later runs on.
  Stage(const Fusion& fusion, std::span<const Argument> inputs);

  /// Makes a loop into one over tiles of `factor` iterations, and one inside a tile, which may be
  /// short.
  void split(int64_t axis, int64_t factor);
  /// Makes one loop of `axis` and the one inside it.
  void merge(int64_t axis);
  /// Loop `k` becomes what loop `order[k]` was.
  void reorder(const Axes& order);
  /// Splits loops so that the reshapes between `from` and this stage leave no div or mod.
  void cancel_reshapes(const Tensor& from);

  /// Threads take the outermost loops, unrolling the innermost, and vectors the one outside those.
  void parallelize(int64_t axis, ParallelType type);
  /// By default, with as many lanes as a register has for float32.
  void vectorize(int64_t axis, std::optional<int64_t> lanes = std::nullopt);

  /// Adds a stage inside the first `axis` loops (-1 is all of them), which computes into scratch
  /// memory the part of `tensor` that is used there. For a reduction, even one that is reshaped,
  /// cast or scaled as by `mean`, the stage has the reduced loops. Place a tensor before those that
  /// it is computed from.
  Stage compute_at(const Tensor& tensor, int64_t axis);
  /// Gives each reduction or scan in the schedule that has no stage the one that it would get in
  /// the end, and returns those, the last pass first. It reaches the reductions inside `softmax`.
  std::vector<Stage> place_reductions();
  /// Adds a stage with this one's loops, which reduces only along `axes`. This one keeps the other
  /// loops, and combines the partial results.
  Stage rfactor(const Axes& axes);
  /// Says where a stage from `compute_at` or `rfactor` holds its tensor.
  void store_in(MemoryType memory);

  /// Fetches the large inputs of this stage ahead of their use.
  void prefetch();
  /// Lets long runs of vector stores bypass the cache, in calls that move more than it holds.
  void stream();

  /// The number of loops.
  int rank() const;
  /// All the stages of the schedule: those of the outputs, then the others as they were added.
  std::vector<Stage> stages() const;

  /// Names this stage's loops, and shows the whole kernel as it would run.
  friend std::string to_string(const Stage& stage);

 private:
  friend class Executable;

  Stage(std::shared_ptr<api::HandSchedule> schedule, int position);

  int take_axis(const char* method, int64_t axis) const;
  std::vector<int> take_axes(const char* method, const Axes& axes) const;
  std::vector<Stage> stages_from(int first) const;

  std::shared_ptr<api::HandSchedule> schedule_;
  int position_ = 0;
};

std::string to_string(const Stage& stage);

}  // namespace frit
