#include "schedule/cpu/gemm/bit_fields.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <utility>

namespace frit::schedule {
namespace {

using graph::Op;

constexpr int kWidestField = 8;

int bits_in(DType dtype) { return 8 * size_of(dtype); }

/// Whole numbers.
struct Range {
  int64_t low = 0;
  int64_t high = 0;

  /// What a dtype holds exactly, up to float32's limit.
  static Range of(DType dtype) {
    if (is_unsigned_integer(dtype)) return {0, (int64_t{1} << std::min(bits_in(dtype), 24)) - 1};
    const int bits = is_half(dtype) ? 8 : std::min(bits_in(dtype) - 1, 24);
    return {-(int64_t{1} << bits), (int64_t{1} << bits) - 1};
  }
  bool fits(DType dtype) const { return low >= of(dtype).low && high <= of(dtype).high; }
};

class FieldFinder {
 public:
  FieldFinder(const Trace& trace, const graph::Graph& graph) : trace_(trace), graph_(graph) {}

  struct Found {
    BitField field;
    /// Absent while other bits lie above the field, and once it may be a fraction.
    std::optional<Range> range;

    bool is_isolated() const { return range || !field.steps.empty(); }
  };

  /// It recurses only as deep as an operand that a GEMM computes, which is a few dozen nodes.
  std::optional<Found> find(int position) {
    if (!found_.contains(position)) found_.emplace(position, derive(position));
    return found_.at(position);
  }

 private:
  std::optional<Found> derive(int position) {
    const Use& use = trace_.uses[position];
    const graph::Node& node = graph_[use.value];
    if (!use.condition.empty()) return std::nullopt;
    if (use.buffer) {
      if (!is_integer(node.dtype) || bits_in(node.dtype) > 32) return std::nullopt;
      Found loaded{{.load = position,
                    .width = bits_in(node.dtype),
                    .is_signed = is_signed_integer(node.dtype)}};
      if (bits_in(node.dtype) == kWidestField) loaded.range = Range::of(node.dtype);
      return loaded;
    }
    if (!node.is<graph::Elementwise>() || node.dtype == DType::Bool) return std::nullopt;
    const Op op = node.as<graph::Elementwise>()->op;
    for (const int own : {0, 1}) {
      if (own == 1 && op != Op::Add && op != Op::Mul) break;
      std::optional<Found> found = find(use.operands[own]);
      const int other = own == 0 ? use.operands.back() : use.operands.front();
      if (found && apply(op, node.dtype, other, *found)) return found;
    }
    return std::nullopt;
  }

  /// Says whether it is still of that form.
  bool apply(Op op, DType dtype, int other, Found& found) {
    BitField& field = found.field;
    if (op == Op::Cast) {
      if (found.range) return found.range->fits(dtype);
      return field.steps.empty() ? is_integer(dtype) && bits_in(dtype) >= field.width
                                 : dtype == DType::Float32;
    }
    if (op == Op::And || op == Op::ShiftRight)
      return field.steps.empty() && take_bits(op, other, found);
    if (!found.is_isolated() || (op != Op::Add && op != Op::Sub && op != Op::Mul)) return false;
    field.steps.push_back({op, other});
    const std::optional<Range> ours = std::exchange(found.range, std::nullopt);
    const std::optional<Range> theirs = range_of(other);
    if (ours && theirs && op == Op::Add)
      found.range = {ours->low + theirs->low, ours->high + theirs->high};
    if (ours && theirs && op == Op::Sub)
      found.range = {ours->low - theirs->high, ours->high - theirs->low};
    return dtype == DType::Float32 || (found.range && found.range->fits(dtype));
  }

  bool take_bits(Op op, int other, Found& found) const {
    BitField& field = found.field;
    const int64_t number = constant_in(other).value_or(-1);
    if (number < 0) return false;
    if (op == Op::ShiftRight) {
      if (number >= field.width) return false;
      field.shift += static_cast<int>(number);
      field.width -= static_cast<int>(number);
    } else {
      const int width = std::countr_one(static_cast<uint64_t>(number));
      if (number >> width != 0 || width == 0 || width > field.width) return false;
      field.width = width;
      field.is_signed = false;
    }
    const int64_t count = int64_t{1} << field.width;
    if (found.range || op == Op::And)
      found.range = field.is_signed ? Range{-count / 2, count / 2 - 1} : Range{0, count - 1};
    return true;
  }

  std::optional<Range> range_of(int position) {
    if (const std::optional<int64_t> known = constant_in(position)) return Range{*known, *known};
    if (const std::optional<Found> found = find(position); found && found->range)
      return found->range;
    const Use& use = trace_.uses[position];
    const graph::Node& node = graph_[use.value];
    if (is_integer(node.dtype) && bits_in(node.dtype) <= 16) return Range::of(node.dtype);
    if (use.buffer || !node.applies(Op::Cast)) return std::nullopt;
    const std::optional<Range> before = range_of(use.operands[0]);
    return before && before->fits(node.dtype) ? before : std::nullopt;
  }

  /// A small whole number, such as an entry of `arange(0, 32, 4)` in an unrolled loop.
  std::optional<int64_t> constant_in(int position) const {
    const Use& use = trace_.uses[position];
    const graph::Node& node = graph_[use.value];
    if (use.buffer || node.dtype == DType::Bool) return std::nullopt;
    std::optional<int64_t> number;
    if (const auto* constant = node.as<graph::Constant>()) {
      const double real = as_double(constant->value.cast(DType::Float64).number());
      if (std::abs(real) <= 1 << 24 && real == std::trunc(real))
        number = static_cast<int64_t>(real);
    } else if (node.is<graph::Iota>()) {
      number = use.index[0].as_constant();
    } else if (node.applies(Op::Cast)) {
      number = constant_in(use.operands[0]);
    } else if (node.applies(Op::Add) || node.applies(Op::Mul)) {
      const std::optional<int64_t> a = constant_in(use.operands[0]);
      const std::optional<int64_t> b = a ? constant_in(use.operands[1]) : std::nullopt;
      if (a && b) number = node.applies(Op::Add) ? *a + *b : *a * *b;
    }
    return number && Range{*number, *number}.fits(node.dtype) ? number : std::nullopt;
  }

  const Trace& trace_;
  const graph::Graph& graph_;
  std::map<int, std::optional<Found>> found_;
};

}  // namespace

std::optional<BitField> as_bit_field(const Trace& trace, const graph::Graph& graph, int use) {
  const auto found = FieldFinder(trace, graph).find(use);
  if (!found || !found->is_isolated() || found->field.width > kWidestField) return std::nullopt;
  return found->field;
}

std::optional<int> place_in_word(const BitField& field, const BitField& first, const Trace& trace,
                                 const graph::Graph& graph) {
  const Use& ours = trace.uses[field.load];
  const Use& theirs = trace.uses[first.load];
  const int bits = bits_in(graph[ours.value].dtype);
  const int64_t distance = (ours.offset - theirs.offset).as_constant().value_or(-1);
  if (ours.buffer != theirs.buffer || field.steps != first.steps || distance < 0 ||
      distance >= 32 / bits)
    return std::nullopt;
  return static_cast<int>(distance) * bits + field.shift;
}

}  // namespace frit::schedule
