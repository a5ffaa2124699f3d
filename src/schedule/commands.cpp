#include "schedule/commands.h"

#include <algorithm>
#include <utility>

#include "schedule/cpu/streams.h"
#include "schedule/ir/schedule.h"
#include "schedule/steps/cancel_reshapes.h"
#include "schedule/steps/partition.h"
#include "schedule/steps/rows.h"
#include "support/fail.h"

namespace frit::schedule {
namespace {

using graph::Op;
using graph::Value;

/// Every thread has its own copy of a buffer.
constexpr double kMostScratchBytes = 1 << 30;

/// Whether a node only reshapes, casts or scales its first operand.
bool only_adjusts(const graph::Graph& graph, const graph::Node& node) {
  const auto* elementwise = node.as<graph::Elementwise>();
  if (elementwise == nullptr) return node.is<graph::Reshape>();
  const bool scales = elementwise->op == Op::Mul || elementwise->op == Op::Div;
  return elementwise->op == Op::Cast || (scales && graph[node.operands[1]].rank() == 0);
}

/// The reduction or scan behind the result of `sum`, `mean` and the like; otherwise `value`.
Value reduction_behind(const graph::Graph& graph, Value value) {
  Value source = value;
  while (only_adjusts(graph, graph[source])) source = graph[source].operands[0];
  return graph[source].is<graph::Reduce, graph::Scan>() ? source : value;
}

void place_reductions(Schedule& schedule) {
  while (add_next_pass(schedule, {})) {
  }
}

/// A new stage runs before those that are there, so it cannot read what they hold.
void require_readers_first(const Schedule& schedule, int added) {
  const Trace trace = schedule.trace(added, Reductions::SeenThrough);
  for (const int source : schedule[schedule[added].anchor.value().stage].sources) {
    const std::vector<int> readers = schedule.stages_within(schedule[source].anchor.value());
    if (source == added || std::ranges::count(readers, added) == 0) continue;
    for (const Result& held : schedule[source].results) {
      if (held.is_partial() || std::ranges::count(trace.uses, held.tensor, &Use::value) == 0)
        continue;
      fail(
          "compute_at: the tensor needs {}, which stage {} holds only for the stages before it; "
          "place a tensor before those that it is computed from",
          held.tensor, source);
    }
  }
}

/// A window may reach elements that another iteration or another thread has overwritten.
void require_no_updated_input(const Schedule& schedule, int added) {
  for (const Use& use : schedule.trace(added).uses) {
    for (const auto& [output, input] : schedule.segment().overwrites) {
      if (use.buffer != Buffer{Buffer::Kind::Input, input}) continue;
      fail("compute_at: the tensor reads {}, which the kernel updates in place",
           buffer_name(schedule, *use.buffer));
    }
  }
}

void require_modest_scratch(const Schedule& schedule) {
  for (const Stage& stage : schedule.stages()) {
    for (const Result& result : stage.results) {
      if (!result.layout.window) continue;
      double bytes = size_of(schedule.graph()[result.tensor].dtype);
      for (const sym::Expr& extent : result.layout.window->extents) {
        bytes *= static_cast<double>(schedule.example(extent));
      }
      if (bytes > kMostScratchBytes) {
        fail(
            "schedule: each thread would hold {} elements of {}, more than 1 GiB; use smaller "
            "tiles",
            bracketed(result.layout.window->extents), result.tensor);
      }
    }
  }
}

/// Carries out the commands for one stage.
class StageEditor {
 public:
  StageEditor(Schedule& schedule, int stage, std::span<const Value> images, const Target& target)
      : schedule_(schedule),
        stage_(stage),
        images_(images),
        default_lanes_(target.vector_bytes / size_of(DType::Float32)) {}

  void operator()(const Command::Split& split) {
    schedule_.split(stage_, split.axis, split.factor);
  }
  void operator()(const Command::Merge& merge) { schedule_.merge(stage_, merge.axis); }
  void operator()(const Command::Reorder& reorder) { schedule_.reorder(stage_, reorder.order); }
  void operator()(const Command::Unroll& unroll) { schedule_.unroll(stage_, unroll.axis); }
  void operator()(const Command::Rfactor& rfactor) { schedule_.rfactor(stage_, rfactor.axes); }
  void operator()(const Command::PlaceReductions&) { place_reductions(schedule_); }

  void operator()(const Command::CancelReshapes& cancel) {
    const Value from = image_of("cancel_reshapes", cancel.from);
    if (schedule_.indices_read(stage_, from).empty()) {
      fail("cancel_reshapes: stage {} does not read the tensor", stage_);
    }
    cancel_reshapes(schedule_, stage_, from);
  }

  void operator()(const Command::KeepSerial& keep) {
    const Axis& axis = loop(keep.axis);
    if (axis.binding != Binding::Serial || axis.is_threaded) {
      fail("parallelize: loop {} is already bound to {}", keep.axis, binding_name(axis));
    }
  }

  void operator()(const Command::BindThreads& bind) {
    if (!schedule_[stage_].anchor && bind.axis > 0 && !loop(bind.axis - 1).is_threaded) {
      fail("parallelize: threads take the outermost loops, and loop {} is not theirs",
           bind.axis - 1);
    }
    schedule_.parallelize(stage_, bind.axis + 1);
  }

  void operator()(const Command::Vectorize& bind) {
    const int64_t lanes = bind.lanes.value_or(default_lanes_);
    if (!std::in_range<int>(lanes)) fail("vectorize: no vector has {} lanes", lanes);
    schedule_.vectorize(stage_, bind.axis, static_cast<int>(lanes));
  }

  void operator()(const Command::ComputeAt& place) {
    const Value value = reduction_behind(schedule_.graph(), image_of("compute_at", place.tensor));
    const int added = schedule_.compute_at(value, {stage_, place.depth});
    require_readers_first(schedule_, added);
    require_no_updated_input(schedule_, added);
  }

  void operator()(const Command::StoreInScratch&) {
    if (!schedule_[stage_].fills_scratch()) {
      fail("store_in: stage {} writes outputs; compute_at gives a stage that holds a tensor",
           stage_);
    }
  }

  // These two depend on the final loops, so `replay` comes back to them.
  void operator()(const Command::PrefetchInputs&) {}
  void operator()(const Command::StreamOutputs&) {
    if (schedule_[stage_].fills_scratch()) fail("stream: scratch memory is meant to stay in cache");
  }

 private:
  const Axis& loop(int axis) const { return schedule_.checked_axis("parallelize", stage_, axis); }

  Value image_of(const char* method, Value tensor) const {
    if (images_[tensor.id].id < 0) fail("{}: the kernel does not need the tensor", method);
    return images_[tensor.id];
  }

  Schedule& schedule_;
  int stage_;
  std::span<const Value> images_;
  int default_lanes_;
};

}  // namespace

int replay(const Commands& commands, std::span<const Value> images, const Target& target,
           Schedule& schedule) {
  for (const auto& [stage, action] : commands) {
    if (stage >= schedule.stage_count()) fail("schedule: these inputs give no stage {}", stage);
    std::visit(StageEditor(schedule, stage, images, target), action);
  }
  const int commanded = schedule.stage_count();
  place_reductions(schedule);
  require_modest_scratch(schedule);
  for (int stage = 0; stage < schedule.stage_count(); ++stage) partition_at_pieces(schedule, stage);

  for (const auto& [stage, action] : commands) {
    if (std::holds_alternative<Command::PrefetchInputs>(action) && target.has_prefetches) {
      prefetch_large_inputs(schedule, stage);
    } else if (std::holds_alternative<Command::StreamOutputs>(action) &&
               target.has_streaming_stores) {
      stream_long_runs(schedule, stage);
    }
  }
  return commanded;
}

}  // namespace frit::schedule
