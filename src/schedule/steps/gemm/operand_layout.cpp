#include "schedule/steps/gemm/operand_layout.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <functional>
#include <map>
#include <numeric>

#include "schedule/ir/access.h"
#include "schedule/ir/epilogue.h"
#include "support/rounding.h"
#include "symbolic/polynomial.h"
#include "symbolic/rewrite.h"
#include "symbolic/simplify.h"

namespace frit::schedule {
namespace {

using sym::Expr;

/// A short divisor of `extent` that the divisors of `variable` in the offsets of `steps` divide.
int64_t period_along(const Trace& steps, sym::Symbol variable, const Expr& extent) {
  constexpr int64_t kLongestPeriod = 256;
  int64_t period = 1;
  for (const Use& use : steps.uses) {
    sym::for_each_atom(use.offset, [&](const sym::Atom& atom) {
      if (!atom.is_division() || !atom.contains(variable)) return;
      const int64_t divisor = atom.operands()[1].as_constant().value_or(1);
      const int64_t longer = std::lcm(period, std::min(divisor, kLongestPeriod + 1));
      if (longer <= kLongestPeriod && sym::exact_quotient(extent, longer)) period = longer;
    });
  }
  return period;
}

/// If `offset` rises steadily, by a short stride, with `variable` only within runs, which divide
/// its `extent`: their length.
std::optional<Expr> contiguous_run(const Expr& offset, sym::Symbol variable, const Expr& extent,
                                   const sym::Scope& scope) {
  std::map<int64_t, Expr, std::greater<>> lengths;
  sym::for_each_atom(offset, [&](const sym::Atom& atom) {
    if (!atom.is_division() || !atom.contains(variable)) return;
    const Expr& length = atom.operands()[1];
    if (sym::exact_quotient(extent, length))
      lengths.emplace(scope.assumptions().example(length), length);
  });
  const sym::Symbol within{sym::Symbol::Role::Loop, static_cast<int>(scope.loops().size())};
  for (const auto& [size, length] : lengths) {
    const Expr split = sym::Substitution(variable, variable * length + within)(offset);
    const Expr simple = sym::simplify(split, sym::Scope(scope).with_loop({within, 0, length}));
    const Pattern pattern = pattern_along(simple, within);
    if (pattern == Pattern::Dense || pattern == Pattern::Strided) return length;
  }
  return std::nullopt;
}

/// Whether the trace's root is a load, with zeros around it.
bool is_padded_load(const Trace& steps, const graph::Graph& graph) {
  int use = steps.roots.front();
  while (const std::optional<int> piece = piece_among_zeros(steps, graph, steps.uses[use]))
    use = *piece;
  return steps.uses[use].buffer && !sym::has_lookup(steps.uses[use].offset);
}

/// Traces an operand's element at `[..., i, j]`.
class OperandReader {
 public:
  OperandReader(const Schedule& schedule, graph::Value product, GemmAxis which)
      : schedule_(schedule),
        value_(graph_[product].operands[which == GemmAxis::M ? 0 : 1]),
        line_axis_(axis_of(which, static_cast<int>(shape_.size()))),
        k_axis_(axis_of(other(which), static_cast<int>(shape_.size()))) {}

  OperandLayout layout() const {
    const std::optional<Expr> run = k_run();
    const bool reads_zeros =
        is_padded_ && run && run->is_constant() && run->constant_term() <= kLongestRunOfZeros;
    const int64_t bits = int64_t{8} * size_of(graph_[load_.value].dtype);
    const int64_t k = schedule_.example(shape_[k_axis_]);
    return {.is_dense_along_k = run || is_dense(k_axis_),
            .is_dense_across_k = is_dense(line_axis_),
            .is_computed = steps_.uses.size() > 1 && !reads_zeros,
            .has_table = has_table(),
            .element_bits = is_dense(k_axis_) ? divide_up(bits * (span(k_axis_) + 1), k) : bits,
            .k_period = run ? 1 : period_along(steps_, product_variable(k_axis_), shape_[k_axis_]),
            .k_run = run,
            .line_run = run_of(load_.offset, line_axis_),
            .panel_width = panel_width(),
            .interleaves_batch = shape_.size() == 3 && distance(0, 1) != 0 &&
                                 std::abs(distance(0, 1)) < std::abs(distance(line_axis_, 1))};
  }

 private:
  int64_t distance(int axis, const Expr& steps) const {
    const Expr there = sym::Substitution(product_variable(axis), steps)(load_.offset);
    return scope_.example_at_start(there - load_.offset);
  }

  int64_t span(int axis) const { return distance(axis, shape_[axis] - 1); }

  bool is_dense(int axis) const {
    return pattern_along(load_.offset, product_variable(axis)) == Pattern::Dense ||
           (steps_.uses.size() > 1 && span(axis) > 0 &&
            span(axis) < schedule_.example(shape_[axis]));
  }

  std::optional<Expr> run_of(const Expr& position, int axis) const {
    return contiguous_run(position, product_variable(axis), shape_[axis], scope_);
  }

  std::optional<Expr> k_run() const {
    std::optional<Expr> run = is_dense(k_axis_) ? std::nullopt : run_of(load_.offset, k_axis_);
    if (!is_padded_ || !(run || is_dense(k_axis_))) return run;
    // Padding may begin after any run along the tensor's own dense axis.
    const graph::Shape& strides = schedule_.segment().input_strides[load_.buffer.value().position];
    for (size_t axis = 0; axis < strides.size(); ++axis) {
      if (strides[axis] != 1) continue;
      if (const std::optional<Expr> own = run_of(load_.index[axis], k_axis_)) run = own;
    }
    return run;
  }

  std::optional<int64_t> panel_width() const {
    if (steps_.uses.size() > 1 || !load_.buffer) return std::nullopt;
    const std::optional<Expr> run =
        is_dense(line_axis_) ? shape_[line_axis_] : run_of(load_.offset, line_axis_);
    const std::optional<sym::Linear> along_k =
        sym::as_linear(load_.offset, product_variable(k_axis_));
    const std::optional<int64_t> width = run ? run->as_constant() : std::nullopt;
    const int bytes = size_of(graph_[value_].dtype);
    if (!width || !along_k || along_k->slope != *width || distance(line_axis_, 1) != 1)
      return std::nullopt;
    const bool suits = *run == shape_[line_axis_] ? *width * bytes <= kWidestPanelBytes
                                                  : *width * bytes == kCacheLineBytes;
    return suits ? width : std::nullopt;
  }

  bool has_table() const {
    const std::vector<bool> changes = changes_with(steps_, graph_, product_variable(k_axis_));
    return std::ranges::any_of(steps_.uses, [&](const Use& use) {
      return graph_[use.value].is<graph::Gather>() && changes[&use - steps_.uses.data()];
    });
  }

  const Schedule& schedule_;
  const graph::Graph& graph_ = schedule_.graph();
  graph::Value value_;
  const graph::Shape& shape_ = graph_[value_].shape;
  int line_axis_;
  int k_axis_;
  sym::Scope scope_ = product_scope(shape_, schedule_.assumptions());
  Trace steps_ =
      trace(schedule_.segment(), {}, std::array{Element{value_, product_element(shape_)}}, scope_,
            Reductions::Opaque);
  const Use& load_ = main_load(steps_, schedule_);
  bool is_padded_ = steps_.uses.size() > 1 && is_padded_load(steps_, graph_);
};

}  // namespace

const Use& main_load(const Trace& operand, const Schedule& schedule) {
  const auto bytes = [&](const Use& use) {
    const graph::Node& node = schedule.graph()[use.value];
    return use.buffer ? schedule.example(sym::product(node.shape)) * size_of(node.dtype) : -1;
  };
  return *std::ranges::max_element(operand.uses, {}, bytes);
}

OperandLayout layout_of(const Schedule& schedule, graph::Value product, GemmAxis which) {
  return OperandReader(schedule, product, which).layout();
}

}  // namespace frit::schedule
