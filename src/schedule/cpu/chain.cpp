#include "schedule/cpu/chain.h"

#include <algorithm>
#include <optional>

#include "graph/matmul.h"
#include "schedule/cpu/gemm/gemm.h"
#include "schedule/cpu/gemm/micro_kernel.h"
#include "schedule/cpu/gemm/operands.h"
#include "schedule/cpu/inner_loops.h"
#include "schedule/ir/access.h"
#include "schedule/ir/chain_passes.h"
#include "schedule/ir/named_loops.h"

namespace frit::schedule {
namespace {

using graph::Value;

class CpuChain {
 public:
  CpuChain(Schedule& schedule, const Policy& policy) : schedule_(schedule), policy_(policy) {}

  void run() {
    // Copies of operands add stages, which are bound as they are added.
    for (int stage = 0, count = schedule_.stage_count(); stage < count; ++stage) {
      if (schedule_[stage].results.empty()) continue;
      if (!schedule_[stage].multiplies()) {
        bind_pointwise(stage);
      } else if (has_few_rows()) {
        bind_product_of_few_rows(stage);
      } else if (schedule_[stage].spans_outer_host) {
        bind_sum_of_rows(stage);
      } else {
        bind_product(stage);
      }
    }
    if (policy_.is_small) return;
    const int depth = schedule_[0].rank();
    if (graph::block_table(graph_[first_]) && depth > 0) schedule_.alternate_ends(0, depth - 1);
    schedule_.parallelize(0, depth);
  }

 private:
  bool has_few_rows() const { return tile_.kind == graph::Matmul::Tile::Kind::ColumnsInLanes; }
  bool is_first_product(int stage) const { return !schedule_[stage].spans_host; }
  Value product_of(int stage) const { return schedule_[stage].results.front().tensor; }
  /// Where the pass of a product runs.
  Anchor tile_of(int stage) const {
    return schedule_[schedule_[stage].anchor.value().stage].anchor.value();
  }
  int lanes_for(Value value) const {
    return policy_.target.vector_bytes / size_of(graph_[value].dtype);
  }

  /// Vectors run along the rows. The other operand is broadcast from where it lies.
  void bind_product(int stage) {
    const Value product = product_of(stage);
    NamedLoops loops(schedule_, stage);
    const bool takes_pairs = is_half(operand_a(graph_, product).dtype);
    const OperandLayout layout = layout_of(schedule_, product, GemmAxis::N);
    if (layout.is_computed || (takes_pairs && !layout.is_dense_along_k)) {
      copy_second_operand(stage, takes_pairs || !layout.is_dense_across_k);
    }
    if (takes_pairs) schedule_.group_k(stage, 2, 2);
    const int64_t height =
        schedule_[stage].axes[1].full_extent().as_constant().value_or(kAnyExtent);
    const Registers registers = choose_registers(policy_.target, lanes_for(product), tile_.rows,
                                                 height, Padding::NotAlongVectors);
    bind_micro_kernel(loops, GemmAxis::M, unroll_k(loops, schedule_, policy_.target), registers);
    if (is_first_product(stage)) {
      pack_operand(schedule_, stage, GemmAxis::M, tile_of(stage), {.width = registers.width()},
                   policy_);
    }
  }

  /// Vectors run along the other operand, which is packed once for each tile.
  void bind_sum_of_rows(int stage) {
    const Value product = product_of(stage);
    NamedLoops loops(schedule_, stage);
    const Registers registers =
        choose_registers(policy_.target, lanes_for(product),
                         graph_[product].shape.back().as_constant().value_or(kAnyExtent),
                         kColumnMultiple, Padding::OnlyAlongVectors);
    bind_micro_kernel(loops, GemmAxis::N, unroll_k(loops, schedule_, policy_.target), registers);
    pack_operand(schedule_, stage, GemmAxis::N, tile_of(stage), {.width = registers.width()},
                 policy_);
  }

  /// The copy is contiguous along whichever of N and K the product's loops walk last.
  void copy_second_operand(int stage, bool is_along_k) {
    if (!is_along_k) schedule_.reorder(stage, {0, 2, 1});
    const int copy = schedule_.compute_at(graph_[product_of(stage)].operands[1], {stage, 0});
    if (!is_along_k) schedule_.reorder(stage, {0, 2, 1});
    schedule_.reorder(copy, is_along_k && schedule_[copy].rank() == 2
                                ? std::vector{1, 0}
                                : natural_order(schedule_[copy].rank()));
    bind_pointwise(copy);
  }

  void bind_product_of_few_rows(int stage) {
    const Value product = product_of(stage);
    const std::optional<int64_t> width = schedule_[stage].axes[1].extent.as_constant();
    if (is_first_product(stage) || !width || *width % lanes_for(product) != 0 ||
        !layout_of(schedule_, product, GemmAxis::N).is_dense_across_k) {
      bind_streamed_product(schedule_, stage, policy_, GemmAxis::M,
                            is_first_product(stage) ? std::optional(tile_of(stage)) : std::nullopt);
      return;
    }
    NamedLoops loops(schedule_, stage);
    const Registers registers = choose_registers(policy_.target, lanes_for(product), *width,
                                                 tile_.rows, Padding::NotAlongVectors);
    bind_micro_kernel(loops, GemmAxis::N, unroll_k(loops, schedule_, policy_.target), registers);
  }

  void bind_pointwise(int stage) {
    if (schedule_[stage].spans_host && !has_few_rows()) {
      bind_whole_tile(stage);
    } else if (transposes(stage)) {
      in_square_blocks(policy_)(schedule_, {.stage = stage, .read = 0, .written = 1});
    } else {
      bind_inner_loops(schedule_, stage, policy_);
    }
  }

  /// Whether it is a copy into scratch memory of what is contiguous along its outer loop.
  bool transposes(int stage) const {
    const Stage& copy = schedule_[stage];
    if (!copy.fills_scratch() || copy.spans_host || copy.rank() != 2) return false;
    return std::ranges::any_of(accesses(schedule_, stage), [&](const Access& load) {
      return pattern_along(load.offset, copy.axes[0].variable) == Pattern::Dense &&
             pattern_along(load.offset, copy.axes[1].variable) == Pattern::Gathered;
    });
  }

  /// One body takes all the rows of a column, so that its reductions stay in registers.
  void bind_whole_tile(int stage) {
    if (!policy_.vectorizes) return;
    NamedLoops loops(schedule_, stage);
    const int lanes = lanes_for(first_);
    const auto [vector, lane] = loops.split(loops.at(1), lanes);
    loops.move_innermost({lane, vector});
    loops.vectorize(lane, lanes);
  }

  Schedule& schedule_;
  const Policy& policy_;
  const graph::Graph& graph_ = schedule_.graph();
  Value first_ = start_of_chain(graph_).value();
  graph::Matmul::Tile tile_ = tile_of_chain(graph_);
};

}  // namespace

void schedule_cpu_chain(Schedule& schedule, const Policy& policy) {
  CpuChain(schedule, policy).run();
}

}  // namespace frit::schedule
