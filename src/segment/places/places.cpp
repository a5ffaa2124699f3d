#include "segment/places/places.h"

#include <algorithm>
#include <ranges>

#include "graph/memory.h"
#include "segment/places/view_index.h"

namespace frit::segment {
namespace {

/// Whether the host can work with a scalar of this dtype, which it widens to int64.
constexpr bool is_host_integer(DType dtype) {
  return dtype == DType::Bool || dtype == DType::Int32 || dtype == DType::Int64;
}

/// Unsigned arithmetic wraps, as a kernel's does.
uint64_t bits(int64_t value) { return static_cast<uint64_t>(value); }

/// Only a kernel raises the error of a division by zero.
bool is_positive_constant(const Node& node) {
  const std::optional<Expr> value = graph::fixed_start(node);
  return value && value->as_constant().value_or(0) > 0;
}

}  // namespace

HostOperator host_operator(const Graph& graph, const Node& node) {
  const auto* elementwise = node.as<graph::Elementwise>();
  if (elementwise == nullptr || node.rank() != 0 || !is_host_integer(node.dtype)) return nullptr;
  const bool divides = elementwise->op == Op::Div || elementwise->op == Op::Rem;
  if (divides && !is_positive_constant(graph[node.operands[1]])) return nullptr;
  using I = int64_t;
  switch (elementwise->op) {
    case Op::Cast: return [](I a, I, I) { return a; };
    case Op::Where: return [](I a, I b, I c) { return a != 0 ? b : c; };
    case Op::Neg: return [](I a, I, I) { return static_cast<I>(-bits(a)); };
    case Op::Abs: return [](I a, I, I) { return a < 0 ? static_cast<I>(-bits(a)) : a; };
    case Op::Add: return [](I a, I b, I) { return static_cast<I>(bits(a) + bits(b)); };
    case Op::Sub: return [](I a, I b, I) { return static_cast<I>(bits(a) - bits(b)); };
    case Op::Mul: return [](I a, I b, I) { return static_cast<I>(bits(a) * bits(b)); };
    case Op::Div: return [](I a, I b, I) { return a / b; };
    case Op::Rem: return [](I a, I b, I) { return a % b; };
    case Op::Min: return [](I a, I b, I) { return std::min(a, b); };
    case Op::Max: return [](I a, I b, I) { return std::max(a, b); };
    case Op::Eq: return [](I a, I b, I) { return static_cast<I>(a == b); };
    case Op::Ne: return [](I a, I b, I) { return static_cast<I>(a != b); };
    case Op::Lt: return [](I a, I b, I) { return static_cast<I>(a < b); };
    case Op::Le: return [](I a, I b, I) { return static_cast<I>(a <= b); };
    case Op::And: return [](I a, I b, I) { return a & b; };
    case Op::Or: return [](I a, I b, I) { return a | b; };
    case Op::Xor: return [](I a, I b, I) { return a ^ b; };
    case Op::Not:
      if (node.dtype == DType::Bool) return [](I a, I, I) { return 1 - a; };
      return [](I a, I, I) { return ~a; };
    default: return nullptr;
  }
}

std::optional<Place> Places::find(Value value) const {
  std::vector<Value> views;
  while (graph_[value].is_view() || graph_[value].is<graph::DynamicSlice>()) {
    views.push_back(value);
    value = graph_[value].operands[0];
  }
  std::optional<Shape> strides = strides_of_(value);
  if (!strides) return std::nullopt;
  Place place{value, *std::move(strides)};
  for (const Value view : views | std::views::reverse) {
    if (!follow(graph_[view], place)) return std::nullopt;
  }
  return place;
}

bool Places::follow(const Node& view, Place& place) const {
  if (const auto* slice = view.as<graph::DynamicSlice>()) {
    shift(place, slice->axis, view.operands[1],
          graph_[view.operands[0]].shape[slice->axis] - slice->extent, slice->clamps);
    return true;
  }
  ViewIndex index(view.shape, assumptions_);
  index.step_back(graph_, view);
  std::optional<Strided> strided = index.within({place.strides, place.offset});
  if (!strided) return false;
  place.strides = std::move(strided->strides);
  place.offset = strided->offset;
  return true;
}

void Places::shift(Place& place, int axis, Value start, const Expr& last, bool clamps) const {
  // Specialising has seen to it that a fixed start fits.
  if (const std::optional<Expr> fixed = graph::fixed_start(graph_[start])) {
    place.offset = place.offset + *fixed * place.strides[axis];
  } else {
    place.shifts.push_back({start, last, place.strides[axis], clamps});
  }
}

std::optional<Place> Places::window(Value base, const Shape& shape, std::span<const Value> starts,
                                    bool clamps) const {
  std::optional<Place> place = find(base);
  for (int axis = 0; place && axis < std::ssize(shape); ++axis) {
    shift(*place, axis, starts[axis], graph_[base].shape[axis] - shape[axis], clamps);
  }
  return place;
}

bool Places::is_dense(const Place& place, const Shape& shape) const {
  std::vector<Expr> gaps = row_major_strides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    gaps[axis] = sym::if_negative(shape[axis] - 2, 0, place.strides[axis] - gaps[axis]);
    if (assumptions_.example(gaps[axis]) != 0) return false;
  }
  for (const Expr& gap : gaps) assumptions_.require_zero(gap);
  return true;
}

bool Places::is_on_host(Value value) {
  const auto is_known = [&](Value operand) -> bool { return is_on_host_[operand.id]; };
  for (Value next{static_cast<int>(is_on_host_.size())}; next <= value; ++next.id) {
    const Node& node = graph_[next];
    is_on_host_.push_back(node.is<graph::ScalarInput, graph::Constant, graph::SizeValue>()
                              ? is_host_integer(node.dtype)
                              : std::ranges::all_of(node.operands, is_known) &&
                                    host_operator(graph_, node) != nullptr);
  }
  return is_known(value);
}

bool Places::has_held_start(const Place& place) {
  return !std::ranges::all_of(place.shifts,
                              [&](const Place::Shift& shift) { return is_on_host(shift.start); });
}

}  // namespace frit::segment
