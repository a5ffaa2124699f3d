#include "graph/passes/arguments.h"

#include "graph/effects.h"
#include "support/fail.h"
#include "support/literal.h"

namespace frit::graph {
namespace {

std::string declared(const Shape& shape) { return bracketed(declared_extents(shape)); }

void bind_tensor(const TensorInput& input, const Argument& argument, std::span<int64_t> values) {
  const auto* array = std::get_if<ArrayView>(&argument);
  if (array == nullptr) {
    fail<Error::Kind::Type>("execute: input {} is a scalar, but was defined as a tensor of {} {}",
                            input.position, input.dtype, declared(input.shape));
  }
  if (array->dtype != input.dtype) {
    fail<Error::Kind::Type>("execute: input {} has dtype {}, but was defined with dtype {}",
                            input.position, array->dtype, input.dtype);
  }
  if (array->sizes.size() != input.shape.size()) {
    fail("execute: input {} has rank {} (shape {}), but was defined with rank {} (shape {})",
         input.position, array->sizes.size(), bracketed(array->sizes), input.shape.size(),
         declared(input.shape));
  }
  if (array->strides.size() != array->sizes.size()) {
    fail("execute: input {} has the shape {} but the strides {}", input.position,
         bracketed(array->sizes), bracketed(array->strides));
  }
  for (size_t axis = 0; axis < input.shape.size(); ++axis) {
    const int64_t size = array->sizes[axis];
    if (const auto symbol = input.shape[axis].as_symbol()) {
      values[symbol->index] = size;
    } else if (input.shape[axis] != size) {
      fail(
          "execute: input {} has shape {}, but was defined with shape {}: axis {} has size {}, "
          "not {}",
          input.position, bracketed(array->sizes), declared(input.shape), axis, size,
          input.shape[axis]);
    }
  }
}

void bind_scalar(const ScalarInput& input, const Argument& argument, std::span<int64_t> values) {
  const bool is_tensor = std::holds_alternative<ArrayView>(argument);
  if (is_complex(input.dtype) && !is_tensor) return;
  const auto* number = std::get_if<Number>(&argument);
  if (number == nullptr) {
    fail<Error::Kind::Type>("execute: input {} is {}, but was defined as a scalar of {}",
                            input.position, is_tensor ? "a tensor" : "complex", input.dtype);
  }
  if (const auto* real = std::get_if<double>(number);
      real != nullptr && !is_floating(input.dtype)) {
    fail<Error::Kind::Type>("execute: input {} is the float {}, but was defined as a scalar of {}",
                            input.position, *real, input.dtype);
  }
  const Number typed = Literal::of(*number, input.dtype).number();
  values[input.symbol.index] = std::get<int64_t>(Literal::of(typed, DType::Int64).number());
}

}  // namespace

std::vector<int64_t> declared_extents(const Shape& shape) {
  std::vector<int64_t> extents;
  for (const sym::Expr& extent : shape) extents.push_back(extent.as_constant().value_or(-1));
  return extents;
}

ComplexNumber as_complex_number(const Argument& argument) {
  const auto* real = std::get_if<Number>(&argument);
  return real != nullptr ? ComplexNumber{as_double(*real)} : std::get<ComplexNumber>(argument);
}

void require_output(std::string_view name, const Graph& graph) {
  if (!graph.outputs().empty() || can_fail(graph)) return;
  fail("{}: the fusion has no output; call add_output", name);
}

void require_input_count(std::string_view name, size_t declared, size_t given) {
  if (given == declared) return;
  fail("{}: the fusion takes {} input{}, but was given {}", name, declared,
       declared == 1 ? "" : "s", given);
}

std::vector<int64_t> bind_symbols(const Graph& graph, std::span<const Argument> arguments) {
  require_output("execute", graph);
  require_input_count("execute", graph.inputs().size(), arguments.size());
  std::vector<int64_t> values(graph.symbol_count());
  for (size_t position = 0; position < arguments.size(); ++position) {
    const Node& node = graph[graph.inputs()[position]];
    if (const auto* tensor = node.as<TensorInput>()) {
      bind_tensor(*tensor, arguments[position], values);
    } else {
      bind_scalar(*node.as<ScalarInput>(), arguments[position], values);
    }
  }
  return values;
}

}  // namespace frit::graph
