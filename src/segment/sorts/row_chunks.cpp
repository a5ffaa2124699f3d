#include "segment/sorts/row_chunks.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <set>
#include <utility>

#include "graph/effects.h"
#include "graph/sharding/axis_maps.h"
#include "support/rounding.h"
#include "symbolic/polynomial.h"

namespace frit::segment {
namespace {

/// A row must be this many times `k`. In a shorter one, chunks would save little memory or time.
constexpr int64_t kFewestCandidates = 8;
constexpr int64_t kFewestChunks = 4;
/// With so many rows a GEMM runs at its peak, although each chunk reads all of its other operand.
constexpr int64_t kRowsForPeak = 256;

}  // namespace

RowChunks::RowChunks(const Graph& source, std::vector<Value> results, int axis)
    : source_(source), results_(std::move(results)), rows_(source[results_[0]].shape[axis]) {
  for (const Value result : results_) members_[result] = axis;
}

std::optional<RowChunks> RowChunks::find(const Example& example, const std::vector<Value>& results,
                                         const std::vector<int>& uses, int64_t chunk_bytes) {
  const Value operand = example.graph[results[0]].operands[0];
  const Sizes sizes = example.sizes(operand);
  const Expr bytes =
      sym::product(example.graph[operand].shape) * size_of(example.graph[operand].dtype);
  if (example.elements(results[0]) * kFewestCandidates > example.elements(operand) ||
      !example.assumptions.decide(bytes - kFewestChunks * chunk_bytes))
    return std::nullopt;

  std::optional<RowChunks> best;
  int64_t least_bytes = example.bytes(operand);
  for (int axis = 0; axis + 1 < std::ssize(sizes); ++axis) {
    RowChunks chunks(example.graph, results, axis);
    if (!chunks.add_producers(example, uses)) continue;
    const int64_t row_bytes = example.bytes(operand) / sizes[axis];
    const int64_t to_amortise = std::min(chunks.shared_bytes(example) / row_bytes, kRowsForPeak);
    chunks.rows_in_chunk_ =
        power_of_two_below(std::max({chunk_bytes / row_bytes, to_amortise, int64_t{1}}));
    // An outer axis keeps each chunk contiguous, so an inner one must be clearly better.
    if (2 * chunks.rows_in_chunk_ * row_bytes > least_bytes) continue;
    least_bytes = chunks.rows_in_chunk_ * row_bytes;
    best.emplace(std::move(chunks));
  }
  if (best && !example.assumptions.holds(best->rows_ - best->rows_in_chunk_)) return std::nullopt;
  return best;
}

bool RowChunks::add_producers(const Example& example, std::vector<int> uses) {
  // A row's statistic is small, but keeps the tensor that it reduces alive. The rest is computed
  // once, before the loop.
  const int64_t whole = example.elements(source_[results_[0]].operands[0]);
  const int64_t large = whole / kFewestCandidates;
  std::vector<bool> reads_large(source_.size());
  for (const Value value : source_.values()) {
    const Node& node = source_[value];
    reads_large[value.id] =
        !node.is_stored() && !node.is_input() &&
        (example.elements(value) > large ||
         std::ranges::any_of(node.operands, [&](Value x) -> bool { return reads_large[x.id]; }));
  }
  // The axes that its users cut; nothing for one that reads it whole.
  std::map<Value, std::set<std::optional<int>>, std::greater<>> wanted;
  const auto note_operands = [&](Value member) {
    for (size_t k = 0; k < source_[member].operands.size(); ++k) {
      const Value operand = source_[member].operands[k];
      wanted[operand].insert(cut_of_operand(member, k));
      --uses[operand.id];
    }
  };
  std::ranges::for_each(results_, note_operands);
  for (const auto& [value, axes] : wanted) {  // Operands come later in this order.
    const std::optional<int> axis = *axes.begin();
    if (members_.contains(value) || !reads_large[value.id]) continue;
    // Equal broadcasts have been merged, and cost nothing to make twice.
    const bool is_free = uses[value.id] == 0 || source_[value].is<graph::Broadcast>();
    if (is_free && axes.size() == 1 && axis && can_cut(value, *axis)) {
      members_[value] = *axis;
      note_operands(value);
    } else if (example.elements(value) >= whole && graph::is_computed(source_, value)) {
      return false;
    }
  }
  return true;
}

std::optional<int> RowChunks::cut_of_operand(Value member, size_t k) const {
  const std::vector<int> labels = graph::axis_map(source_, source_[member]).operands[k];
  const auto found = std::ranges::find(labels, members_.at(member));
  return found != labels.end() ? std::optional<int>(found - labels.begin()) : std::nullopt;
}

std::optional<Expr> RowChunks::scale_of(Value value, int axis) const {
  return sym::exact_quotient(source_[value].shape[axis], rows_);
}

bool RowChunks::can_cut(Value value, int axis) const {
  const Node& node = source_[value];
  const bool is_plain = node.is<graph::Elementwise, graph::Reshape, graph::Permute,
                                graph::Broadcast, graph::Cat, Reduce, graph::Scan, graph::Matmul>();
  const auto* slice = node.as<graph::Slice>();
  const bool slices_across = slice != nullptr && slice->axis != axis;
  if (!(is_plain || slices_across) || graph::can_fail(source_, node)) return false;
  const graph::AxisMap map = graph::axis_map(source_, node);
  for (size_t k = 0; k < map.operands.size(); ++k) {
    const auto found = std::ranges::find(map.operands[k], axis);
    if (found == map.operands[k].end()) continue;
    if (!scale_of(node.operands[k], static_cast<int>(found - map.operands[k].begin())))
      return false;
  }
  return map.can_cut[axis];
}

int64_t RowChunks::shared_bytes(const Example& example) const {
  int64_t bytes = 0;
  for (const auto& [member, axis] : members_) {
    for (size_t k = 0; k < source_[member].operands.size(); ++k) {
      if (!cut_of_operand(member, k)) bytes += example.bytes(source_[member].operands[k]);
    }
  }
  return bytes;
}

class RowChunks::BodyWriter {
 public:
  explicit BodyWriter(const RowChunks& chunks) : chunks_(chunks), source_(chunks.source_) {}

  Graph write() {
    const Value counter = body_.add(graph::ScalarInput{0, DType::Int64});
    first_row_ =
        body_.apply(Op::Mul, {counter, body_.constant(chunks_.rows_in_chunk_, DType::Int64)});
    for (const Value result : chunks_.results_) add_input(source_[result]);
    for (const auto& [member, axis] : chunks_.members_) images_[member] = add_member(member, axis);
    for (int position = 1; const Value result : chunks_.results_) {
      std::vector<Value> operands = {body_.inputs()[position], images_.at(result)};
      for (int axis = 0; axis < source_[result].rank(); ++axis) {
        const bool is_cut = axis == chunks_.members_.at(result);
        operands.push_back(is_cut ? first_row_ : body_.add(graph::SizeValue{0}));
      }
      body_.add_output({.value = body_.add(graph::UpdateSlice{.clamps = true}, operands),
                        .updates = position++});
    }
    return std::move(body_);
  }

  /// What the body takes after the results that it carries.
  const std::vector<Value>& taken() const { return taken_; }

 private:
  Value add_input(const Node& like) {
    const auto position = static_cast<int>(body_.inputs().size());
    if (like.is<graph::ScalarInput>()) return body_.add(graph::ScalarInput{position, like.dtype});
    return body_.add(graph::TensorInput{position, like.dtype, like.shape});
  }

  Value whole(Value value) {
    const auto [place, is_new] = wholes_.try_emplace(value);
    if (!is_new) return place->second;
    const Node& node = source_[value];
    if (node.is<graph::Constant, graph::SizeValue, graph::Iota>())
      return place->second = body_.add(node.operation);
    taken_.push_back(value);
    return place->second = add_input(node);
  }

  Expr extent_in_chunk(Value value, int axis) const {
    return chunks_.scale_of(value, axis).value() * chunks_.rows_in_chunk_;
  }

  Value chunk_of(Value value, int axis) {
    const auto member = chunks_.members_.find(value);
    if (member != chunks_.members_.end()) return images_.at(value);
    const Value scale =
        known_.add(body_, graph::SizeValue{chunks_.scale_of(value, axis).value()}, {});
    const Value start = known_.add(body_, graph::Elementwise{Op::Mul}, {first_row_, scale});
    const graph::DynamicSlice slice{
        .axis = axis, .extent = extent_in_chunk(value, axis), .clamps = true};
    return known_.add(body_, slice, {whole(value), start});
  }

  Value add_member(Value member, int axis) {
    const Node& node = source_[member];
    std::vector<Value> operands;
    for (size_t k = 0; k < node.operands.size(); ++k) {
      const std::optional<int> cut = chunks_.cut_of_operand(member, k);
      operands.push_back(cut ? chunk_of(node.operands[k], *cut) : whole(node.operands[k]));
    }
    Shape shape = node.shape;
    shape[axis] = extent_in_chunk(member, axis);
    if (node.is<graph::Reshape>()) return body_.reshape(operands[0], shape);
    if (node.is<graph::Broadcast>()) return body_.broadcast(operands[0], shape);
    return body_.add(node.operation, operands);
  }

  const RowChunks& chunks_;
  const Graph& source_;
  Graph body_;
  graph::UniqueNodes known_;
  Value first_row_;
  std::map<Value, Value> images_;
  std::map<Value, Value> wholes_;
  std::vector<Value> taken_;
};

std::vector<Value> RowChunks::add_loop(Graph& graph, const std::vector<Value>& images) const {
  BodyWriter writer(*this);
  auto body = std::make_shared<const Graph>(writer.write());
  std::vector<Value> operands;
  for (const Value result : results_) {
    const Node& node = source_[result];
    operands.push_back(graph.broadcast(graph.constant(false, node.dtype), node.shape));
  }
  for (const Value taken : writer.taken()) operands.push_back(images[taken.id]);
  const Value loop =
      graph.add(graph::Loop{sym::ceil_div(rows_, rows_in_chunk_), std::move(body)}, operands);
  std::vector<Value> results;
  results.reserve(results_.size());
  for (int k = 0; k < std::ssize(results_); ++k)
    results.push_back(graph.add(graph::LoopResult{k}, {loop}));
  return results;
}

}  // namespace frit::segment
