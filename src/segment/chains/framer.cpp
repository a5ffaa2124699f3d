#include "segment/chains/framer.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <ranges>
#include <utility>

#include "graph/effects.h"
#include "graph/matmul.h"
#include "schedule/ir/views.h"
#include "symbolic/rewrite.h"
#include "symbolic/simplify.h"

namespace frit::segment {
namespace {

using schedule::product_element;
using schedule::product_variable;

template <typename T>
std::vector<T> transposed(std::vector<T> axes) {
  std::swap(axes.rbegin()[0], axes.rbegin()[1]);
  return axes;
}

bool mentions(const Index& index, sym::Symbol variable) {
  return std::ranges::any_of(index,
                             [&](const Expr& position) { return position.contains(variable); });
}

/// Whether it is a few cheap operators on positions and scalars, with no tensor to read.
bool is_index_arithmetic(const Graph& graph, Value value) {
  constexpr size_t kMostNodes = 32;
  constexpr int kMostCost = 2;
  std::set<Value, std::greater<>> nodes = {value};
  for (const Value next : nodes) {  // Operands come later in this order, so it reaches them.
    const Node& node = graph[next];
    const auto* elementwise = node.as<graph::Elementwise>();
    const bool is_cheap =
        elementwise != nullptr
            ? (node.rank() == 0 || info(elementwise->op).cost <= kMostCost) &&
                  !can_fail(graph, node)
            : node.is_view() || (node.operands.empty() && !node.is<graph::TensorInput>());
    if (!is_cheap || nodes.size() > kMostNodes) return false;
    nodes.insert(node.operands.begin(), node.operands.end());
  }
  return true;
}

}  // namespace

Framer::Framer(const Example& example, const schedule::Epilogues& images, const Scores& scores,
               bool is_transposed, graph::Matmul::Tile tile)
    : example_(&example),
      images_(&images),
      scores_(&scores),
      is_transposed_(is_transposed),
      scope_(schedule::product_scope(scores.shape, example.assumptions)),
      row_(product_variable(static_cast<int>(scores.shape.size()) - (is_transposed ? 1 : 2))),
      column_(product_variable(static_cast<int>(scores.shape.size()) - (is_transposed ? 2 : 1))),
      chain_{.shape = is_transposed ? transposed(scores.shape) : scores.shape, .tile = tile} {}

void Framer::add(Consumer consumer) {
  const Node& node = example_->graph[consumer.node];
  follow_rows_up_to(consumer.node);
  const Value operand = node.operands[consumer.operand];
  const Value scores = add_scores(operand);
  Index row = (*images_)[operand].index;
  row[consumer.axis] = 0;

  Value result;
  if (const auto* reduce = node.as<Reduce>()) {
    result = add_reduction(reduce->combiner, scores);
    if (reduce->axes.size() == 1) known_[{consumer.node, row}] = result;
  } else if (node.is<graph::Gather>()) {
    result = known_[{consumer.node, row}] = add_gather({node.operands[1], row}, scores);
  } else {
    result = add_second_product(consumer, scores);
  }
  if (known_.contains({consumer.node, row})) after_rows_.insert(consumer.node);
  chain_.frame.credit(consumer.node);
  chain_.frame.graph.add_output({result});
  chain_.consumers.push_back(consumer);
}

void Framer::follow_rows_up_to(Value end) {
  if (after_rows_.empty()) followed_ = end;
  const auto follows = [&](Value operand) { return after_rows_.contains(operand); };
  for (; followed_ < end; ++followed_.id) {
    const Node& node = example_->graph[followed_];
    if ((node.is_view() || node.is<graph::Elementwise>()) &&
        std::ranges::any_of(node.operands, follows)) {
      after_rows_.insert(followed_);
    }
  }
}

Value Framer::add_scores(Value root) {
  const Graph& graph = example_->graph;
  const Element first = behind_views({root, (*images_)[root].index});
  // With their operands, which come later in this order, so that the loop reaches them.
  std::map<Element, std::vector<Element>, std::greater<>> needed = {{first, {}}};
  for (auto& [element, operands] : needed) {
    if (known_.contains(element) || !is_computed_inside(element)) continue;
    for (const Value operand : graph[element.first].operands) {
      operands.push_back(
          behind_views({operand, graph[operand].rank() == 0 ? Index() : element.second}));
      needed.try_emplace(operands.back());
    }
  }
  for (const auto& [element, operands] : needed | std::views::reverse) {
    if (known_.contains(element)) continue;
    known_[element] = add_element(element, operands);
    chain_.frame.credit(element.first);
  }
  return known_.at(first);
}

Framer::Element Framer::behind_views(Element element) const {
  auto& [value, index] = element;
  const Graph& graph = example_->graph;
  for (; graph[value].is_view(); value = graph[value].operands[0]) {
    const Value operand = graph[value].operands[0];
    index = scores_->nodes.contains(operand)
                ? (*images_)[operand].index
                : schedule::index_in_operand(graph, graph[value], index, scope_);
  }
  return element;
}

bool Framer::is_computed_inside(const Element& element) const {
  const auto& [value, index] = element;
  const Graph& graph = example_->graph;
  if (!graph[value].is<graph::Elementwise>() || can_fail(graph, graph[value])) return false;
  return scores_->nodes.contains(value) || after_rows_.contains(value) ||
         (mentions(index, row_) && mentions(index, column_)) || is_index_arithmetic(graph, value);
}

Value Framer::add_element(const Element& element, const std::vector<Element>& operands) {
  const Node& node = example_->graph[element.first];
  Frame& frame = chain_.frame;
  if (node.is<graph::Constant>()) return frame.add(node.operation);
  if (operands.empty()) {
    return scores_->nodes.contains(element.first) ? add_first_product(element.first)
                                                  : add_input(element);
  }
  std::vector<Value> values;
  for (const Element& operand : operands) values.push_back(known_.at(operand));
  return node.applies(Op::Cast) ? frame.cast(values[0], node.dtype)
                                : frame.apply(*node.as<graph::Elementwise>(), values);
}

Value Framer::add_input(const Element& element, Chain::Input::Kind kind) {
  auto [source, index] = element;
  const int rank = static_cast<int>(chain_.shape.size());
  sym::Substitution to_frame(row_, product_variable(rank - 2));
  to_frame.set(column_, product_variable(rank - 1));
  for (Expr& position : index) position = to_frame(position);
  Shape shape;
  for (int axis = 0; axis < rank && !index.empty(); ++axis) {
    shape.push_back(mentions(index, product_variable(axis)) ? chain_.shape[axis] : 1);
  }
  const int position = static_cast<int>(chain_.inputs.size());
  const bool has_columns = mentions(index, product_variable(rank - 1));
  chain_.inputs.push_back({.source = source,
                           .index = index,
                           .kind = kind,
                           .column_axis = has_columns ? std::optional(rank - 1) : std::nullopt});
  const DType dtype =
      kind == Chain::Input::Kind::Tensor ? example_->graph[source].dtype : DType::Int64;
  return chain_.frame.add(graph::TensorInput{position, dtype, shape});
}

Value Framer::add_operand(Value operand, bool transposes, std::optional<int> column_axis,
                          bool keeps_half) {
  const Graph& graph = example_->graph;
  const Shape shape = transposes ? transposed(graph[operand].shape) : graph[operand].shape;
  Index index = transposes ? transposed(product_element(shape)) : product_element(shape);
  if (keeps_half) {
    const sym::Scope scope = schedule::product_scope(shape, example_->assumptions);
    for (; graph[operand].is_view(); operand = graph[operand].operands[0])
      index = schedule::index_in_operand(graph, graph[operand], index, scope);
    const Node& node = graph[operand];
    if (node.applies(Op::Cast) && is_half(graph[node.operands[0]].dtype))
      operand = node.operands[0];
  }
  const int position = static_cast<int>(chain_.inputs.size());
  chain_.inputs.push_back(
      {.source = operand, .index = index, .is_operand = true, .column_axis = column_axis});
  return chain_.frame.add(graph::TensorInput{position, graph[operand].dtype, shape});
}

Value Framer::add_first_product(Value product) {
  const Node& node = example_->graph[product];
  const Node& a = example_->graph[node.operands[0]];
  // Without an instruction for them, pairs of halves pay only where vectors run along K.
  const bool stays_narrow =
      chain_.tile.kind != graph::Matmul::Tile::Kind::RowsInLanes ||
      (example_->target.dot_product(a.dtype) != nullptr && sym::is_multiple(a.shape.back(), 2));
  std::vector<Value> operands;
  for (const int k : {0, 1}) {
    const Value operand = add_operand(node.operands[is_transposed_ ? 1 - k : k], is_transposed_,
                                      k == 1 ? std::optional(node.rank() - 1) : std::nullopt);
    operands.push_back(stays_narrow ? operand : chain_.frame.cast(operand, node.dtype));
  }
  return chain_.frame.add(graph::Matmul{.tile = chain_.tile}, operands);
}

Value Framer::add_reduction(Op combiner, Value scores) {
  // The sums of a row's blocks are added in order, and this many columns make a few hundred.
  constexpr int64_t kLongestNarrowRow = 32 << 10;
  Frame& frame = chain_.frame;
  const DType dtype = frame.graph[scores].dtype;
  const bool widens = dtype == DType::Float32 && (combiner == Op::Add || combiner == Op::Mul) &&
                      !example_->assumptions.holds(kLongestNarrowRow - chain_.shape.back());
  const Reduce along_columns{combiner, {static_cast<int>(chain_.shape.size()) - 1}};
  return frame.cast(frame.add(along_columns, {frame.cast(scores, widens ? DType::Float64 : dtype)}),
                    dtype);
}

Value Framer::add_second_product(const Consumer& consumer, Value scores) {
  const Node& node = example_->graph[consumer.node];
  Frame& frame = chain_.frame;
  const auto& original = std::get<graph::Matmul>(node.operation);
  // Only tensor cores gain from halves here.
  const bool may_be_narrow = chain_.tile.kind == graph::Matmul::Tile::Kind::Shared;
  const bool sums_rows = consumer.row_groups > 0;
  Value other = add_operand(node.operands[1 - consumer.operand], consumer.operand == 1,
                            sums_rows ? std::nullopt : std::optional(node.rank() - 2),
                            may_be_narrow && original.may_round_first && consumer.operand == 0);
  if (!may_be_narrow) other = frame.cast(other, node.dtype);
  const auto times_other = [&](Value first) {
    const graph::Matmul product{.skips_zeros = original.skips_zeros,
                                .tile = chain_.tile,
                                .row_groups = consumer.row_groups};
    return frame.add(product, {frame.cast(first, frame.graph[other].dtype), other});
  };

  // A scale for each row that waits for a reduction would cost a pass of its own, so it is applied
  // to the result instead.
  const Node last = frame.graph[scores];
  if (!sums_rows && (last.applies(Op::Mul) || last.applies(Op::Div))) {
    const Value scale = frame.narrowest(last.operands[1]);
    if (graph::Chains(frame.graph).contains(scale) && frame.graph[scale].shape.back() == 1) {
      const Value scaled =
          frame.apply(*last.as<graph::Elementwise>(), {times_other(last.operands[0]), scale});
      // A sum is never -0.0.
      return frame.apply(Op::Add, {scaled, frame.constant(0.0, node.dtype)});
    }
  }
  return times_other(scores);
}

/// A maximum over the one column that the index picks.
Value Framer::add_gather(const Element& indices, Value scores) {
  using Kind = Chain::Input::Kind;
  Frame& frame = chain_.frame;
  const int columns = static_cast<int>(chain_.shape.size()) - 1;
  const Value positions = add_input({indices.first, {column_}}, Kind::Columns);
  const Value picked = add_input(behind_views(indices), Kind::Picks);

  // What is subtracted from a whole row may wait for a pass, so it is subtracted after the pick.
  std::vector<Value> subtracted;
  for (; frame.graph[scores].applies(Op::Sub); scores = frame.graph[scores].operands[0]) {
    const Value term = frame.narrowest(frame.graph[scores].operands[1]);
    if (!graph::Chains(frame.graph).contains(term) || frame.graph[term].shape.back() != 1) break;
    subtracted.push_back(term);
  }

  const DType dtype = frame.graph[scores].dtype;
  const DType wide = is_half(dtype) ? DType::Float32 : dtype;
  const Value lowest = frame.constant(-std::numeric_limits<double>::infinity(), wide);
  const Value masked = frame.apply(
      Op::Where, {frame.apply(Op::Eq, {positions, picked}), frame.cast(scores, wide), lowest});
  Value result = frame.cast(frame.add(Reduce{Op::Max, {columns}}, {masked}), dtype);
  for (const Value term : subtracted | std::views::reverse)
    result = frame.apply(Op::Sub, {result, term});
  return result;
}

}  // namespace frit::segment
