#include "schedule/gpu/binding.h"

#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <vector>

#include "schedule/gpu/inner_loops.h"
#include "schedule/gpu/teams.h"
#include "schedule/ir/access.h"
#include "schedule/ir/named_loops.h"
#include "schedule/steps/partition.h"
#include "support/rounding.h"
#include "symbolic/polynomial.h"

namespace frit::schedule {
namespace {

using sym::Expr;

/// What a thread may keep between passes, in 32-bit registers.
constexpr int64_t kRegistersForRows = 80;
/// In instructions, for all the rounds of a nest. Compile time is in proportion to it.
constexpr int64_t kBudgetForRounds = 4000;
/// Each team may repeat a stage of so many iterations, so that the loops inside it can go to the
/// grid.
constexpr int64_t kMostIterationsRepeatedByTeam = 4096;
/// Loops that do this many times the work of such stages are worth dividing.
constexpr int64_t kWorthRepeating = 4;
constexpr int64_t kMostElementsInLoneThread = 8;
/// How many loads of each tensor a thread that loops keeps in flight.
constexpr int64_t kVectorsInFlight = 4;
/// Each warp of a scan adds the totals of all those before it.
constexpr int kMostScanningThreads = 256;

void put_sequential_loop_last(Schedule& schedule, int stage) {
  NamedLoops(schedule, stage).move_outermost([&](int axis) {
    return schedule[stage].axes[axis].role == Role::Parallel;
  });
}

void bind_lone_stage(Schedule& schedule, int stage, const Policy& policy) {
  schedule.scatter_in_any_order(stage);
  const auto* scatter = schedule[stage].results.front().as<Result::Scatter>();
  // Neighbouring threads share a sector's atomics best with one element each.
  if (scatter == nullptr || !scatter->is_atomic) {
    put_sequential_loop_last(schedule, stage);
    unroll_in_thread(schedule, stage, policy.target);
    if (scatter == nullptr) flatten_odd_rows(schedule, stage, policy);
    bind_lanes(schedule, {stage}, policy);
  }
  partition_at_pieces(schedule, stage);
  const auto goes_to_grid = [](const Axis& axis) {
    return axis.role == Role::Parallel && axis.binding != Binding::Unroll;
  };
  schedule.parallelize(stage,
                       static_cast<int>(std::ranges::count_if(schedule[stage].axes, goes_to_grid)));
}

/// Binds a nest whose stages a team runs together.
class TeamBinder {
 public:
  TeamBinder(Schedule& schedule, int root, const Policy& policy)
      : schedule_(schedule),
        root_(root),
        policy_(policy),
        gpu_(policy.target.gpu.value()),
        stages_(schedule.stages_within({root, 0})) {
    std::erase_if(stages_, [&](int stage) {
      return schedule[stage].results.empty() || schedule[stage].multiplies();
    });
  }

  void run() {
    schedule_.parallelize(root_, grid_depth());
    const int64_t most_elements = most_elements_in_thread();
    for (const int stage : stages_) {
      order_loops(stage);
      unroll_in_thread(schedule_, stage, policy_.target);
    }
    bind_lanes(schedule_, stages_, policy_);
    // A product has its threads already.
    const int taken = team_size(schedule_, root_);
    const int size = taken > 1 ? taken : choose_team_size(most_elements);
    for (const int stage : stages_) {
      distribute(stage, size, most_elements);
      partition_at_pieces(schedule_, stage);
    }
  }

 private:
  /// The first loop that a team's threads can divide. They run those outside it in step.
  int first_free_loop(int stage) const {
    int first = schedule_[stage].rank();
    while (first > 0 && schedule_.stages_at({stage, first}).empty() &&
           !schedule_[stage].axes[first - 1].is_threaded) {
      --first;
    }
    return first;
  }

  /// Whether each iteration of a loop needs a register for its running total.
  bool has_totals(int stage, int axis) const {
    const std::vector<Axis>& axes = schedule_[stage].axes;
    return axes[axis].role == Role::Parallel &&
           (schedule_[stage].spans_host ||
            std::ranges::count(std::span(axes).first(axis), Role::Reduced, &Axis::role) > 0);
  }

  /// How many loops go to the grid. Every team runs the stages outside the last of them for itself.
  int grid_depth() {
    const int deepest = first_free_loop(root_);
    int64_t repeated = 0;
    for (int depth = 0; depth <= deepest; ++depth) {
      for (const int anchored : schedule_.stages_at({root_, depth})) {
        if (!schedule_[anchored].fills_scratch()) return depth;
        for (const int stage : schedule_.stages_within({anchored, 0})) {
          repeated += example_iterations(schedule_, stage);
        }
      }
      if (repeated > kMostIterationsRepeatedByTeam) return depth;
    }
    int64_t room = std::max(usual_block(gpu_) * kUsualElementsInThread,
                            power_of_two_above(kWorthRepeating * repeated));
    if (example_iterations(schedule_, root_, deepest) < kWorthRepeating * room) return deepest;
    for (int axis = schedule_[root_].rank() - 1;; --axis) {
      const int64_t extent = schedule_.example(schedule_[root_].axes[axis].full_extent());
      if (extent > room) {
        schedule_.split(root_, axis, power_of_two_below(room));
        return axis + 1;
      }
      room /= extent;
    }
  }

  /// Puts a stage's parallel loops outside the others, but for a tile of columns, whose running
  /// totals get a register each.
  void order_loops(int stage) {
    const std::vector<Axis> axes = schedule_[stage].axes;
    if (std::ranges::count(axes, Role::Reduced, &Axis::role) == 0) {
      put_sequential_loop_last(schedule_, stage);
      return;
    }
    int tile = schedule_[stage].rank();
    for (int64_t room = usual_block(gpu_) * kUsualElementsInThread;
         axes[tile - 1].role == Role::Parallel; --tile) {
      room /= axes[tile - 1].full_extent().as_constant().value_or(room + 1);
      if (room == 0) break;
    }
    NamedLoops(schedule_, stage).move_outermost([&](int axis) {
      return axis < tile && axes[axis].role == Role::Parallel;
    });
  }

  /// The most elements that leave registers for all that a thread keeps, and keep the code short.
  int64_t most_elements_in_thread() const {
    const graph::Graph& graph = schedule_.graph();
    const auto registers_for = [&](graph::Value value) {
      return divide_up(size_of(graph[value].dtype), 4);
    };
    std::map<graph::Value, int> readers;
    int64_t registers = 0;
    int64_t instructions = 1;
    for (const int stage : stages_) {
      const Stage& found = schedule_[stage];
      if (found.spans_host) {
        for (const Result& result : found.results) registers += registers_for(result.tensor);
      }
      if (found.axes.empty() || (found.fills_scratch() && !found.combines())) continue;
      std::set<graph::Value> read;
      for (const Use& use : schedule_.trace(stage).uses) {
        instructions += cost(use, graph);
        if (use.buffer && use.offset.contains(found.axes.back().variable)) read.insert(use.value);
      }
      for (const graph::Value value : read)
        registers += ++readers[value] == 2 ? registers_for(value) : 0;
    }
    return std::min({kMostElementsInThread, kRegistersForRows / std::max<int64_t>(registers, 1),
                     kBudgetForRounds / instructions});
  }

  int choose_team_size(int64_t most_elements) const {
    const auto iterations = [&](int stage) {
      return example_iterations(schedule_, stage, first_free_loop(stage));
    };
    const int busiest = std::ranges::max(stages_, {}, iterations);
    int64_t elements = iterations(busiest);
    if (elements == 1) return 1;
    const Axis vector_loop = std::ranges::max(schedule_[busiest].axes, {}, &Axis::lanes);
    const int lanes = vector_loop.lanes;
    if (vector_loop.peeled != 0) elements -= elements % lanes;
    const int64_t vectors = power_of_two_above(divide_up(elements, lanes));

    // With few rows, latency is all that counts, and each thread takes one vector.
    const int64_t teams = example_iterations(schedule_, root_) /
                          example_iterations(schedule_, root_, first_free_loop(root_));
    const int64_t in_thread =
        std::max<int64_t>(lanes, std::min({teams * elements / threads_to_fill(gpu_),
                                           kUsualElementsInThread, most_elements}));
    int64_t size = power_of_two_above(divide_up(elements, in_thread));
    // A thread's own loads fill the sectors of so short a row, and it needs no shuffle.
    if (size == 1 && elements <= kMostElementsInLoneThread && !policy_.is_small) return 1;
    // One warp needs no shared memory and no barrier, which is worth twice the elements.
    if (size == int64_t{2} * kWarpThreads && in_thread > lanes &&
        elements <= kWarpThreads * most_elements) {
      size = kWarpThreads;
    }
    const std::vector<Access> all = busy_accesses(schedule_, stages_);
    const int64_t across_line = kThreadsAcrossLine * most_lanes(all, policy_.target) / lanes;
    size = std::max(size, std::min<int64_t>({across_line, vectors, kWarpThreads}));
    // More threads down a tile of columns would only have more to exchange.
    if (has_totals(busiest, schedule_[busiest].rank() - 1) && stages_.size() == 2) {
      const int64_t across =
          divide_up(schedule_.example(schedule_[busiest].axes.back().full_extent()), lanes);
      const int64_t useful = power_of_two_above(std::max(vectors / kShortestColumnRun, across));
      size = std::min<int64_t>({size, useful, usual_block(gpu_)});
    }
    const bool serves_any_length =
        policy_.is_small &&
        !iterations_from(schedule_, busiest, first_free_loop(busiest)).is_constant();
    if (serves_any_length) size = std::max<int64_t>(size, kWarpThreads);
    return static_cast<int>(std::min<int64_t>(size, largest_team(gpu_)));
  }

  /// The most threads that the last loop of a stage has a use for.
  int64_t most_threads_in_last_loop(int stage) {
    const Axis last = schedule_[stage].axes.back();
    const std::vector<Access> all = accesses(schedule_, stage);
    if (last.role == Role::Sequential) {
      const Pattern pattern = pattern_along(large_ones(all).front().offset, last.variable);
      const int64_t rows =
          example_iterations(schedule_, stage) / schedule_.example(last.full_extent());
      return pattern == Pattern::Gathered && rows >= kWarpThreads ? 1 : kMostScanningThreads;
    }
    // A copy that transposes a tile would store every lane to one bank. With the tile's rows
    // swizzled, the threads across one line of the source reach different banks.
    const Access& store = all.back();
    const int64_t stride =
        sym::factor_out(store.offset, sym::Atom(last.variable)).slope.as_constant().value_or(0);
    if (!schedule_[stage].fills_scratch() || schedule_[stage].results.size() > 1 ||
        !std::has_single_bit<uint64_t>(stride) ||
        stride * store.element_bytes < kThreadsAcrossLine * policy_.target.vector_bytes) {
      return largest_team(gpu_);
    }
    schedule_.swizzle(stage, stride * last.lanes);
    return kThreadsAcrossLine;
  }

  /// Gives out the team's threads from the innermost loop outwards, and writes out their rounds
  /// while those are few.
  void distribute(int stage, int64_t threads_left, int64_t most_elements) {
    const int first = first_free_loop(stage);
    const std::vector<Axis> axes = schedule_[stage].axes;
    const int lanes = axes.empty() ? 1 : std::ranges::max(axes, {}, &Axis::lanes).lanes;
    int64_t elements = 1;
    for (int axis = schedule_[stage].rank() - 1; axis >= first; --axis) {
      const Axis& loop = axes[axis];
      const Expr extent = loop.full_extent();
      if (loop.binding == Binding::Unroll) {
        elements *= extent.constant_term();
        continue;
      }
      const bool serves_any_length =
          policy_.is_small && !extent.is_constant() && !has_totals(stage, axis);
      const int64_t vectors = schedule_.example(loop.most_vectors());
      const bool is_last = axis + 1 == std::ssize(axes);
      int64_t threads = std::min(threads_left, power_of_two_above(vectors));
      if (serves_any_length && is_last) threads = threads_left;
      if (is_last) threads = std::min(threads, most_threads_in_last_loop(stage));
      threads_left /= threads;

      // Lengths that vary share a kernel within a factor of two.
      int64_t rounds = divide_up(vectors, threads);
      if (!extent.is_constant()) rounds = power_of_two_above(rounds);
      const int64_t in_round = elements * loop.lanes;
      elements = in_round * rounds;
      const bool is_written_out =
          has_totals(stage, axis) ||
          (!serves_any_length && (rounds == 1 || elements <= most_elements));
      schedule_.distribute(stage, axis, static_cast<int>(threads),
                           is_written_out ? static_cast<int>(rounds) : 0);
      if (!is_written_out && loop.role != Role::Sequential && !policy_.is_small) {
        const int64_t in_flight =
            std::min(most_elements, std::max(kUsualElementsInThread, kVectorsInFlight * lanes));
        const int64_t batches = divide_up(rounds, std::max<int64_t>(in_flight / in_round, 1));
        schedule_.batch(stage, axis, static_cast<int>(divide_up(rounds, batches)));
      }
      if (!policy_.is_small) {
        const int64_t capacity = threads * (is_written_out ? rounds * loop.lanes : most_elements);
        schedule_.holds(2 * extent - capacity - 1);
      }
    }
  }

  Schedule& schedule_;
  int root_;
  const Policy& policy_;
  const Gpu& gpu_;
  std::vector<int> stages_;
};

}  // namespace

void bind_copy_to_shared(Schedule& schedule, TileCopy copy) {
  NamedLoops(schedule, copy.stage).move_outermost([&](int axis) { return axis != copy.read; });
}

void bind_to_gpu(Schedule& schedule, int root, const Policy& policy) {
  if (schedule.hosts_stages(root)) {
    TeamBinder(schedule, root, policy).run();
  } else {
    bind_lone_stage(schedule, root, policy);
  }
}

}  // namespace frit::schedule
