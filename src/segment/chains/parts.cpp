#include "segment/chains/parts.h"

#include <algorithm>
#include <map>
#include <numbers>
#include <optional>
#include <set>
#include <utility>

#include "graph/matmul.h"
#include "schedule/ir/epilogue.h"
#include "segment/reductions/row_blocks.h"
#include "support/transformed.h"
#include "symbolic/polynomial.h"
#include "symbolic/rewrite.h"

namespace frit::segment {
namespace {

/// A shorter part would not outweigh the kernels that merge them.
constexpr int64_t kShortestPart = 512;
/// The counts are 2, 8, 32 and so on, so that a growing length seldom compiles again.
constexpr int64_t kStepBetweenCounts = 4;
/// A part may take this many times a core's own cache, since the shared cache backs that.
constexpr int64_t kCachesForEachPart = 2;

/// A part that a large finite mask covers has weights of 1 where the whole has 0. Its sums are
/// this many times too small until they are rescaled, so that they cannot overflow.
constexpr double kHeadroom = 1 << 16;

/// How the nodes of a frame depend on its columns and on its consumers.
class Dependences {
 public:
  explicit Dependences(const Graph& frame) : frame_(frame) {
    const std::vector<bool> is_needed = graph::needed_nodes(frame);
    for (const Value value : frame.values()) {
      if (!is_needed[value.id] && !frame[value].is_input()) continue;
      nodes_.push_back(value);
      can_merge_ = can_merge_ && visit(value);
    }
  }

  bool can_merge() const { return can_merge_; }
  /// The inputs, and all that the outputs need.
  const std::vector<Value>& nodes() const { return nodes_; }
  const std::vector<Value>& consumers() const { return consumers_; }
  /// Whether it is a consumer, or is computed from those without any score.
  bool follows_rows(Value value) const { return after_rows_.contains(value); }
  bool is_score(Value value) const { return members_.contains(value) && !follows_rows(value); }
  /// For `x - shift`, and for the scores that are proportional to its exponential.
  const BelowMaximum* shift_in(Value value) const {
    const auto found = shifted_.find(value);
    return found != shifted_.end() ? &found->second : nullptr;
  }
  /// Weights in float16 would underflow, and their sums are far from overflowing.
  bool has_headroom() const {
    return std::ranges::none_of(
        shifted_, [&](const auto& entry) { return frame_[entry.first].dtype == DType::Float16; });
  }

 private:
  /// Says whether a part can compute it.
  bool visit(Value value) {
    const Node& node = frame_[value];
    if (!node.is<graph::TensorInput, graph::Constant, graph::Elementwise, graph::Broadcast, Reduce,
                 graph::Matmul>() ||
        graph::sums_rows(node)) {
      return false;
    }
    const auto count = [&](auto test) { return std::ranges::count_if(node.operands, test); };
    if (count([&](Value operand) { return follows_rows(operand); }) != 0) {
      if (count([&](Value operand) { return is_score(operand); }) != 0) return visit_shift(value);
      after_rows_.insert(value);
      return true;
    }
    if (members_.is_consumer(node)) {
      consumers_.push_back(value);
      after_rows_.insert(value);
    }
    const auto is_shifted = [&](Value operand) { return shift_in(operand) != nullptr; };
    if (count(is_shifted) == 0) return true;
    const Value operand = *std::ranges::find_if(node.operands, is_shifted);
    shifted_[value] = shifted_.at(operand);
    return count(is_shifted) == 1 &&
           (frame_[operand].applies(Op::Sub) ? node.applies(Op::Exp) : is_linear(value));
  }

  bool visit_shift(Value value) {
    const auto below = find_below_maximum(frame_, value, {frame_[value].rank() - 1});
    if (below) shifted_[value] = *below;
    return below && shift_in(below->x) == nullptr;
  }

  /// Weights on their way to tensor cores. Below a part's own maximum they still lie in [0, 1].
  bool is_exponential_for_product(Value value) const {
    return frame_[frame_[value].operands[0]].applies(Op::Exp) &&
           std::ranges::all_of(frame_.nodes(), [&](const Node& user) {
             return user.is<graph::Matmul>() || std::ranges::count(user.operands, value) == 0;
           });
  }

  bool is_linear(Value value) const {
    const Node& node = frame_[value];
    if (const auto* reduce = node.as<Reduce>()) return reduce->combiner == Op::Add;
    return node.is<graph::Matmul>() || node.applies(Op::Mul) ||
           (node.applies(Op::Cast) && is_floating(node.dtype) &&
            (!is_half(node.dtype) || is_exponential_for_product(value)));
  }

  const Graph& frame_;
  const graph::Chains members_{frame_};
  bool can_merge_ = true;
  std::vector<Value> nodes_;
  std::vector<Value> consumers_;
  std::set<Value> after_rows_;
  std::map<Value, BelowMaximum> shifted_;
};

/// `count` runs of `length` columns, from `first` on.
struct Runs {
  Expr first;
  int64_t count = 1;
  Expr length;
};

/// Copies a chain, with a batch axis for the runs.
class PartWriter {
 public:
  PartWriter(const Chain& whole, Runs runs) : whole_(whole), runs_(std::move(runs)) {}

  Chain run() && {
    const Dependences dependences(source_);
    part_.shape = divided(whole_.shape, rank_ - 1, true);
    copy_.images.resize(source_.size());
    for (const Value value : dependences.nodes()) {
      const bool consumes = std::ranges::count(dependences.consumers(), value) != 0;
      if (dependences.follows_rows(value) && !consumes) continue;
      const BelowMaximum* below = dependences.shift_in(value);
      const Node& node = source_[value];
      Value& image = copy_.images[value.id];
      image = below != nullptr && node.applies(Op::Sub) ? add_own_shift(*below) : add_copy(node);
      if (below != nullptr && node.applies(Op::Exp) && dependences.has_headroom())
        image = frame_.apply(Op::Mul, {image, frame_.constant(1 / kHeadroom, node.dtype)});
      frame_.credit(whole_.frame.origins[value.id]);
      if (consumes) frame_.graph.add_output({copy_.images[value.id]});
    }
    return std::move(part_);
  }

 private:
  Shape divided(Shape shape, std::optional<int> column_axis, bool has_parts) const {
    if (shape.empty()) return shape;
    if (column_axis) shape[*column_axis] = runs_.length;
    shape.insert(shape.end() - 2, has_parts ? runs_.count : 1);
    return shape;
  }

  /// A mask often leaves only the first columns. Steps of the golden ratio spread those among the
  /// threads, each of which takes consecutive parts.
  Expr first_column() const {
    const int64_t step =
        static_cast<int64_t>(static_cast<double>(runs_.count) / std::numbers::phi) | 1;
    return runs_.first +
           sym::mod(schedule::product_variable(rank_ - 2) * Expr(step), runs_.count) * runs_.length;
  }

  Value add_input(const graph::TensorInput& original) {
    Chain::Input input = whole_.inputs[original.position];
    sym::Substitution moved;
    for (const int axis : {rank_ - 2, rank_ - 1}) {
      moved.set(
          schedule::product_variable(axis),
          schedule::product_variable(axis + 1) + (axis == input.column_axis ? first_column() : 0));
    }
    for (Expr& position : input.index) position = moved(position);
    const Shape shape =
        divided(original.shape, input.column_axis, input.column_axis || input.is_operand);
    part_.inputs.push_back(std::move(input));
    return frame_.add(graph::TensorInput{original.position, original.dtype, shape});
  }

  Value add_copy(const Node& node) {
    const std::vector<Value> operands = copy_.images_of(node.operands);
    if (const auto* input = node.as<graph::TensorInput>()) return add_input(*input);
    if (const auto* elementwise = node.as<graph::Elementwise>())
      return frame_.apply(*elementwise, operands);
    if (const auto* reduce = node.as<Reduce>())
      return frame_.add(Reduce{reduce->combiner, {rank_}}, operands);
    return node.is<graph::Broadcast>() ? operands[0] : frame_.add(node.operation, operands);
  }

  Value add_own_shift(const BelowMaximum& below) {
    const Value shift = add_finite_shift(frame_.graph, copy_.images[below.maximum.id]);
    return frame_.apply(Op::Sub, {copy_.images[below.x.id], shift});
  }

  const Chain& whole_;
  const Graph& source_ = whole_.frame.graph;
  const int rank_ = static_cast<int>(whole_.shape.size());
  Runs runs_;
  Chain part_{.tile = whole_.tile};
  Frame& frame_ = part_.frame;
  graph::Rewritten copy_;
};

/// What one column of a tile reads and keeps, if the results of a part are a few numbers for each
/// row; else 0.
int64_t cached_bytes_of_column(const Chain& chain, const Example& example) {
  if (chain.tile.kind != graph::Matmul::Tile::Kind::RowsInLanes) return 0;
  const Graph& frame = chain.frame.graph;
  const graph::Chains members(frame);
  int64_t bytes = 0;
  for (const Node& node : frame.nodes()) {
    if (!node.is<graph::Matmul>()) continue;
    if (members.is_consumer(node)) return 0;
    const int64_t k = example.assumptions.example(frame[node.operands[0]].shape.back());
    bytes += (k + chain.tile.rows) * size_of(node.dtype);
  }
  return bytes;
}

}  // namespace

int64_t count_parts(const Chain& chain, const Example& example) {
  const Shape& shape = chain.shape;
  const Expr tiles = sym::product(std::span(shape).first(shape.size() - 2)) *
                     sym::ceil_div(shape.rbegin()[1], chain.tile.rows);
  const int64_t wanted = example.target.tuning.fewest_rows;
  sym::Assumptions& assumptions = example.assumptions;
  const int64_t column_bytes = cached_bytes_of_column(chain, example);
  const auto needs_more = [&](int64_t count) {
    const int64_t room = count * kCachesForEachPart * example.target.core_cache_bytes;
    return assumptions.example(tiles) * count < wanted ||
           !assumptions.decide(room - shape.back() * column_bytes);
  };
  if (!needs_more(1) || !Dependences(chain.frame.graph).can_merge()) return 1;
  int64_t count = 1;
  for (int64_t more = 2;
       needs_more(count) && assumptions.decide(shape.back() - more * kShortestPart);
       more *= kStepBetweenCounts) {
    count = more;
  }
  // With many tiles, the parts of a second product would take memory for nothing.
  return count > 1 && (column_bytes > 0 || assumptions.holds(wanted - tiles)) ? count : 1;
}

std::vector<Chain> divide_columns(const Chain& whole, int64_t count) {
  const Expr& columns = whole.shape.back();
  const Expr length =
      sym::exact_quotient(columns, count).value_or(sym::floor_div(columns - kFewestColumns, count));
  const Expr covered = length * count;
  std::vector<Chain> parts = {PartWriter(whole, {0, count, length}).run()};
  if (covered != columns) parts.push_back(PartWriter(whole, {covered, 1, columns - covered}).run());
  return parts;
}

std::vector<Value> merge_parts(const Chain& whole, const std::vector<std::vector<Value>>& parts,
                               const std::vector<Value>& inputs, graph::Rewritten& result) {
  const Graph& frame = whole.frame.graph;
  const Dependences dependences(frame);
  const int axis = static_cast<int>(whole.shape.size()) - 2;
  Graph& graph = result.graph;
  graph::Rewritten copy{.images = std::vector<Value>(frame.size())};
  std::map<Value, Value> by_part;
  for (size_t k = 0; const Value consumer : dependences.consumers()) {
    const auto pieces = transformed(parts, [&](const std::vector<Value>& part) { return part[k]; });
    by_part[consumer] = pieces.size() == 1 ? pieces[0] : graph.add(graph::Cat{axis}, pieces);
    ++k;
  }
  const auto merged = [&](Value consumer) {
    Value results = by_part.at(consumer);
    if (const BelowMaximum* below = dependences.shift_in(consumer)) {
      Shape shape = frame[below->shift].shape;
      shape.insert(shape.begin() + axis, 1);
      results = add_rescaled(graph, results, by_part.at(below->maximum),
                             graph.reshape(copy.images[below->shift.id], shape));
      if (dependences.has_headroom())
        results = graph.apply(Op::Mul, {results, graph.constant(kHeadroom, graph[results].dtype)});
    }
    const Node& node = frame[consumer];
    const Op combiner = node.is<Reduce>() ? node.as<Reduce>()->combiner : Op::Add;
    return graph.reshape(graph.add(Reduce{combiner, {axis}}, {results}), node.shape);
  };

  for (const Value value : dependences.nodes()) {
    const Node& node = frame[value];
    if (dependences.is_score(value)) continue;
    if (const auto* input = node.as<graph::TensorInput>()) {
      copy.images[value.id] = inputs[input->position];
    } else {
      copy.images[value.id] = by_part.contains(value)
                                  ? merged(value)
                                  : graph.add(node.operation, copy.images_of(node.operands));
    }
    result.credit(whole.frame.origins[value.id]);
  }
  return transformed(frame.outputs(),
                     [&](const graph::Output& output) { return copy.images[output.value.id]; });
}

}  // namespace frit::segment
