#include "api/builder/builder.h"

#include <algorithm>
#include <utility>

#include "api/builder/complex/complex.h"
#include "api/builder/limits.h"
#include "support/fail.h"
#include "support/match.h"
#include "support/os/float_environment.h"
#include "support/transformed.h"

namespace frit::api {
namespace {

void check_rank(std::string_view name, size_t rank) {
  if (rank > kMostAxes) fail("{}: a tensor may have {} axes, not {}", name, kMostAxes, rank);
}

void check_depth(std::string_view name, const graph::Shape& shape) {
  for (const sym::Expr& extent : shape) {
    if (extent.depth() <= kDeepestSize) continue;
    fail("{}: an extent may go through {} divisions, clamps and broadcasts; declare static sizes",
         name, kDeepestSize);
  }
}

}  // namespace

const graph::Node& Wire::node() const { return builder->definition().graph[value]; }

bool Wire::is_scalar() const { return builder->definition().is_scalar[value.id]; }

std::optional<Number> Wire::as_constant() const {
  const auto* constant = node().as<graph::Constant>();
  if (constant == nullptr || constant->value.is_beyond_int64()) return std::nullopt;
  const DefaultFloatEnvironment exact;
  return constant->value.number();
}

std::optional<double> Wire::as_real() const {
  const auto& parts = builder->definition().parts;
  if (const auto found = parts.find(value); found != parts.end()) {
    const auto [re, im] = found->second;
    return Wire{builder, im}.as_real() == 0 ? Wire{builder, re}.as_real() : std::nullopt;
  }
  const std::optional<Number> number = as_constant();
  return number ? std::optional(as_double(*number)) : std::nullopt;
}

Builder::~Builder() {
  if (std::uncaught_exceptions() == earlier_exceptions_) return;
  definition_->enclose(first_node_);
  definition_->requirements.resize(earlier_requirements_);
}

Wire Builder::take(const Operand& operand) {
  if (const Number* number = operand.number()) return constant(*number, natural_dtype(*number));
  const Value& value = *operand.value();
  if (value.definition_ != definition_) {
    const graph::Node& node = value.definition_->graph[{value.node_}];
    fail("{}: the {} {} belongs to another fusion", name_, node.dtype,
         value.is_scalar() ? "scalar" : "tensor " + bracketed(node.shape));
  }
  if (definition_->is_enclosed({value.node_})) {
    fail("{}: the result of {} was made in the body of a loop that has ended; carry it out", name_,
         definition_->graph[{value.node_}].label);
  }
  return {this, {value.node_}};
}

Wire Builder::take_scalar(const Operand& operand, std::string_view role) {
  const Wire scalar = take(operand);
  if (scalar.rank() != 0) {
    fail<Error::Kind::Type>("{}: the {} must be a scalar, not a tensor of shape {}", name_, role,
                            bracketed(scalar.shape()));
  }
  return scalar;
}

Wire Builder::take_integer(const Operand& operand, std::string_view role) {
  const Wire integer = take_scalar(operand, role);
  if (!is_integer(integer.dtype())) {
    fail<Error::Kind::Type>("{}: the {} must be an integer, not {}", name_, role, integer.dtype());
  }
  return integer;
}

sym::Expr Builder::take_size(const Operand& operand, std::string_view role) {
  const Wire size = take(operand);
  if (!operand.is_scalar() || !is_integer(size.dtype())) {
    const bool is_real = operand.is_scalar() && is_floating(size.dtype());
    fail<Error::Kind::Type>("{}: the {} must be an integer scalar, not a {} {}{}", name_, role,
                            size.dtype(), operand.is_scalar() ? "scalar" : "tensor",
                            is_real ? "; to divide sizes, use //" : "");
  }
  const std::optional<sym::Expr> expr = definition_->integers.size(size.value);
  if (!expr) {
    throw Unsupported(strformat(
        "{}: the {} comes from {}, but a size must be integer arithmetic on constants, "
        "extents and scalar inputs that neither overflows nor divides by zero, and is not too "
        "long{}",
        name_, role, size.node().label,
        definition_->open_loops.empty() ? ""
                                        : "; a loop's counter can be a start of dynamic_slice"));
  }
  return *expr;
}

graph::Shape Builder::take_sizes(const Sizes& operands, std::string_view role) {
  return transformed(operands, [&](const Operand& operand) { return take_size(operand, role); });
}

int Builder::take_axis(int64_t axis, int rank) const {
  if (axis < -rank || axis >= rank) {
    fail<Error::Kind::Index>("{}: axis {} is out of range for rank {}", name_, axis, rank);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int> Builder::take_axes(const Axes& axes, int rank) const {
  std::vector<int> taken;
  for (const int64_t given : axes) {
    const int axis = take_axis(given, rank);
    if (std::ranges::count(taken, axis) != 0) {
      fail("{}: axis {} appears twice in {}", name_, axis, bracketed(axes));
    }
    taken.push_back(axis);
  }
  return taken;
}

Wire Builder::add(graph::Operation operation, const std::vector<Wire>& operands) {
  if (definition_->graph.size() >= kMostPrimitives) {
    fail("{}: a fusion may have {} primitive operators; use for_loop, or several fusions", name_,
         kMostPrimitives);
  }
  if (const std::optional<Wire> composed = compose_complex(operation, operands)) return *composed;
  std::vector<graph::Value> values = transformed(operands, &Wire::value);
  const Wire result =
      observed(definition_->graph.add(std::move(operation), std::move(values), name_));
  check_rank(name_, result.node().shape.size());
  check_depth(name_, result.node().shape);
  return result;
}

Wire Builder::add_tensor_input(DType dtype, const std::vector<int64_t>& extents) {
  check_rank(name_, extents.size());
  return observed(definition_->graph.add_tensor_input(dtype, extents));
}

Wire Builder::add_scalar_input(DType dtype) {
  return observed(definition_->graph.add_scalar_input(dtype));
}

Wire Builder::constant(Number number, DType dtype) {
  if (is_complex(dtype))
    return joined({constant(number, part_dtype(dtype)), constant(0, part_dtype(dtype))});
  const DefaultFloatEnvironment exact;
  return add(graph::Constant{Literal::of(number, dtype)});
}

Wire Builder::size(const sym::Expr& expr) {
  const std::optional<int64_t> known = expr.as_constant();
  return known ? constant(*known, DType::Int64) : add(graph::SizeValue{expr});
}

void Builder::require(const std::vector<Wire>& scalars, Requirement::Check check) {
  std::vector<graph::Value> values;
  std::vector<Number> constants;
  for (const Wire scalar : scalars) {
    ensure(scalar.is_scalar(), "the host knows what is required");
    values.push_back(scalar.value);
    if (const std::optional<Number> number = scalar.as_constant()) constants.push_back(*number);
  }
  if (constants.size() == values.size()) {
    check(constants);
  } else {
    definition_->requirements.push_back(
        {std::move(values), std::move(check), definition_->open_loops});
  }
}

Wire Builder::observed(graph::Value value) {
  const graph::Node& node = definition_->graph[value];
  std::vector<bool>& is_scalar = definition_->is_scalar;
  const auto is_known = [&](graph::Value operand) -> bool { return is_scalar[operand.id]; };
  const bool is_number = node.is<graph::ScalarInput, graph::Constant, graph::SizeValue>();
  is_scalar.push_back((is_number && !is_complex(node.dtype)) ||
                      (node.is<graph::Elementwise, graph::Reshape>() && node.rank() == 0 &&
                       std::ranges::all_of(node.operands, is_known)));
  definition_->integers.observe(definition_->graph, value);
  return {this, value};
}

DType natural_dtype(const Number& number) {
  return match(
      number, [](bool) { return DType::Bool; }, [](int64_t) { return DType::Int64; },
      [](double) { return DType::Float64; });
}

graph::Output update_of(Wire target, Wire value) {
  const Builder& builder = *target.builder;
  require_no_open_loop(builder.definition(), builder.name());
  const auto* input = target.node().as<graph::TensorInput>();
  if (input == nullptr) {
    fail("{}: only an input can be overwritten, not the result of {}", builder.name(),
         target.node().label);
  }
  builder.definition().graph.check_update(input->position, value.value, builder.name());
  return {.value = value.value, .updates = input->position};
}

}  // namespace frit::api
