#include "kernel/gpu/lower.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "kernel/gpu/early_loads.h"
#include "kernel/gpu/team.h"
#include "kernel/gpu/team_loops.h"
#include "schedule/gpu/teams.h"
#include "schedule/ir/access.h"

namespace frit::kernel {
namespace {

using graph::Op;
using schedule::Schedule;
using sym::Expr;

/// Half of what int32 holds, which leaves room for the threads past the end of a loop.
constexpr int64_t kLargestNarrowIndex = int64_t{1} << 30;
/// With more inputs, each nest gets its own launch, which then takes fewer arguments.
constexpr size_t kMostInputsInSharedLaunch = 32;

DType index_dtype(const Schedule& schedule) {
  const graph::Graph& graph = schedule.graph();
  std::vector<Expr> counts;
  const auto add_reach = [&](graph::Value tensor, const graph::Shape& strides) {
    Expr& reach = counts.emplace_back();
    for (size_t axis = 0; axis < strides.size(); ++axis) {
      reach = reach + (graph[tensor].shape[axis] - 1) * sym::max(strides[axis], -strides[axis]);
    }
  };
  for (size_t input = 0; input < graph.inputs().size(); ++input) {
    add_reach(graph.inputs()[input], schedule.segment().input_strides[input]);
  }
  for (const auto& [output, strides] : schedule.segment().output_strides) {
    add_reach(graph.outputs()[output].value, strides);
  }
  for (graph::Value value{0}; value.id < graph.size(); ++value.id) {
    counts.push_back(sym::product(graph[value].shape));
  }
  for (int stage = 0; stage < schedule.stage_count(); ++stage) {
    counts.push_back(iterations_from(schedule, stage, 0));
  }
  const auto fits = [&](const Expr& count) {
    return schedule.assumptions().decide(kLargestNarrowIndex - count);
  };
  return std::ranges::all_of(counts, fits) ? DType::Int32 : DType::Int64;
}

/// How the nest of one root stage is spread over a GPU.
struct Spread {
  int root = 0;
  int team_size = 1;
  int teams_in_block = 1;
  /// For each threaded loop, how many teams divide it.
  std::vector<Expr> grid;
  /// Empty until a trial has shown which buffers need memory.
  ScratchLayout scratch;
  /// Where its teams' buffers start in the launch's scratch memory.
  Expr global_start;

  int threads() const { return team_size * teams_in_block; }
  Expr teams() const { return sym::product(grid); }
  Expr blocks() const { return sym::ceil_div(teams(), teams_in_block); }
};

/// Emits one nest, for block number `block` of its own. Gives the buffers that it loads from.
std::map<ScratchName, Expr> lower_spread(GpuContext& context, const Spread& spread, Id block) {
  Builder& builder = context.builder;
  const sym::Scope scope(context.schedule.assumptions());
  const auto value = [&](const Expr& expr) { return context.indices.scalar(expr, scope); };
  const auto divide = [&](Id number, const Expr& divisor) {
    if (divisor == 1) return std::pair(number, value(0));
    const Id quotient = builder.add(builder.type(number), Quotient{number, value(divisor)});
    const Id whole = builder.index(Op::Mul, quotient, value(divisor));
    return std::pair(quotient, builder.index(Op::Sub, number, whole));
  };

  const Id thread = builder.add({builder.index_dtype()}, ThreadIndex{});
  const bool is_block = spread.teams_in_block == 1;
  const auto [in_block, in_team] =
      is_block ? std::pair(value(0), thread) : divide(thread, spread.team_size);
  const Id number =
      builder.index(Op::Add, builder.index(Op::Mul, block, value(spread.teams_in_block)), in_block);
  const ScratchLayout& layout = spread.scratch;
  const Id global_offset = builder.index(Op::Mul, builder.cast(number, DType::Int64),
                                         context.indices.wide(layout.global_bytes));
  const Team::Seat seat{
      in_team, is_block ? value(0) : builder.index(Op::Mul, in_block, value(layout.shared_bytes)),
      builder.index(Op::Add, global_offset, context.indices.wide(spread.global_start))};
  Team team(builder, context.indices, scope, spread.team_size, seat, layout);

  const auto emit = [&] {
    std::vector<Id> iterations(spread.grid.size());
    Id rest = number;
    for (size_t loop = iterations.size(); loop-- > 1;)
      std::tie(rest, iterations[loop]) = divide(rest, spread.grid[loop]);
    if (!iterations.empty()) iterations[0] = rest;
    context.team = &team;
    lower_team(context, spread.root, iterations);
    context.team = nullptr;
  };
  // A grid too long for one dimension is rounded up, so it may have spare blocks.
  const bool is_exact = spread.blocks() * spread.teams_in_block == spread.teams() &&
                        builder.index_dtype() == DType::Int32;
  if (is_exact) {
    emit();
  } else {
    builder.branch(builder.apply(Op::Lt, DType::Bool, {number, value(spread.teams())}),
                   [&] { builder.confine(emit); });
  }
  return team.sizes_read();
}

Id block_index(Builder& builder) { return builder.add({builder.index_dtype()}, BlockIndex{}); }

/// Lowers a nest on trial. A buffer needs no memory if each thread only reads back its own part.
std::map<ScratchName, Expr> buffers_read(const GpuContext& context, const Spread& spread) {
  if (!context.schedule.hosts_stages(spread.root)) return {};
  GpuContext trial(context.schedule, context.target, context.builder.index_dtype());
  std::map<ScratchName, Expr> sizes;
  trial.builder.nest([&] { sizes = lower_spread(trial, spread, block_index(trial.builder)); });
  return sizes;
}

/// Also reserves the nest's part of the launch's scratch memory.
Spread spread_of(GpuContext& context, int root) {
  const Gpu& gpu = context.target.gpu.value();
  const int size = schedule::team_size(context.schedule, root);
  Spread spread{root, size, schedule::teams_in_block(size, gpu)};
  for (const schedule::Axis& axis : context.schedule[root].axes) {
    if (axis.is_threaded) spread.grid.push_back(sym::ceil_div(axis.full_extent(), axis.lanes));
  }
  spread.scratch = lay_out_scratch(buffers_read(context, spread),
                                   gpu.shared_bytes / spread.teams_in_block, context.schedule);
  spread.global_start = context.kernel.scratch_bytes;
  context.kernel.scratch_bytes = spread.global_start + spread.teams() * spread.scratch.global_bytes;
  return spread;
}

Nest lower_launch(GpuContext& context, const std::vector<Spread>& launch) {
  Builder& builder = context.builder;
  const sym::Scope scope(context.schedule.assumptions());
  Nest nest{.threads = launch.front().threads()};
  Expr blocks;
  nest.body = builder.nest([&] {
    const Id block = block_index(builder);
    for (const Spread& spread : launch) {
      const Id first = context.indices.scalar(blocks, scope);
      blocks = blocks + spread.blocks();
      nest.shared_bytes =
          sym::max(nest.shared_bytes, spread.scratch.shared_bytes * spread.teams_in_block);
      const auto emit = [&] {
        lower_spread(context, spread, builder.index(Op::Sub, block, first));
      };
      if (launch.size() == 1) {
        emit();
        continue;
      }
      const Id is_ours = builder.apply(
          Op::And, builder.apply(Op::Le, DType::Bool, {first, block}),
          builder.apply(Op::Lt, DType::Bool, {block, context.indices.scalar(blocks, scope)}));
      builder.branch(is_ours, [&] { builder.confine(emit); });
    }
  });
  nest.grid = {blocks};
  return nest;
}

}  // namespace

Lowered lower_for_gpu(const Schedule& schedule, const Target& target) {
  GpuContext context(schedule, target, index_dtype(schedule));
  std::vector<std::vector<Spread>> launches;
  const bool may_share = schedule.graph().inputs().size() <= kMostInputsInSharedLaunch;
  for (int root = 0; root < schedule.stage_count(); ++root) {
    if (schedule[root].anchor) continue;
    Spread spread = spread_of(context, root);
    const auto alike = std::ranges::find(
        launches, spread.threads(), [](const auto& launch) { return launch.front().threads(); });
    (may_share && alike != launches.end() ? *alike : launches.emplace_back())
        .push_back(std::move(spread));
  }
  for (const auto& launch : launches) context.kernel.nests.push_back(lower_launch(context, launch));
  issue_loads_early(context.kernel);
  return {std::move(context.kernel), context.census.accesses()};
}

}  // namespace frit::kernel
