#include "generate/builder.h"

#include <algorithm>
#include <utility>

#include "values.h"

namespace frit::fuzz {
namespace {

bool is_uniform(const PerCall& values) {
  return std::ranges::count(values, values[0]) == std::ssize(values);
}

}  // namespace

Builder::Builder(uint64_t seed, Device device) : random_(seed), is_symbolic_(random_.percent(35)) {
  const int calls = is_symbolic_ ? random_.pick({2, 2, 3}) : random_.pick({1, 1, 1, 1, 2});
  case_.seed = seed;
  case_.device = device;
  case_.calls.resize(calls);
  bindings_.resize(calls);
}

Value Builder::record(Value value) {
  case_.accuracies.push_back(infer_accuracy(graph(), case_.accuracies, case_.device));
  return value;
}

Value Builder::add(graph::Operation operation, std::vector<Value> operands) {
  return record(case_.graph.add(std::move(operation), std::move(operands)));
}

Value Builder::add_tensor_input(DType dtype, const std::vector<PerCall>& sizes, bool is_divisor) {
  std::vector<int64_t> declared;
  for (const PerCall& size : sizes) {
    const bool is_fixed = is_uniform(size) && !(is_symbolic_ && random_.percent(40));
    declared.push_back(is_fixed ? size[0] : -1);
  }
  const Value input = record(case_.graph.add_tensor_input(dtype, declared));

  uint64_t layout_seed = random_.bits();
  for (int call = 0; call < call_count(); ++call) {
    // Keeping the kind of layout lets a plan be reused; changing it tries the plan's guards.
    if (random_.percent(is_symbolic_ ? 25 : 70)) layout_seed = random_.bits();
    TensorRecipe own{dtype, {}, layout_seed, random_.bits(), is_divisor};
    for (int axis = 0; axis < rank(input); ++axis) {
      own.sizes.push_back(sizes[axis][call]);
      if (const auto symbol = extent(input, axis).as_symbol()) {
        bindings_[call].set(*symbol, sizes[axis][call]);
      }
    }
    case_.calls[call].emplace_back(std::move(own));
  }
  return input;
}

int Builder::position(Value input) const {
  return std::get<graph::TensorInput>(graph()[input].operation).position;
}

TensorRecipe& Builder::recipe(Value input, int call) {
  return std::get<TensorRecipe>(case_.calls[call][position(input)]);
}

Value Builder::add_index_input(DType dtype, const std::vector<PerCall>& sizes, int64_t low,
                               const Expr& end) {
  const Value input = add_tensor_input(dtype, sizes);
  const PerCall ends = values(end);
  for (int call = 0; call < call_count(); ++call) recipe(input, call).range = {low, ends[call] - 1};
  return input;
}

Value Builder::add_overlapping_input(Value base, int axis, const Expr& extent, int64_t step) {
  Shape own = shape(base);
  own[axis] = extent;
  const Value input = add_tensor_input(dtype(base), sizes(own));
  for (int call = 0; call < call_count(); ++call) {
    // Leaving one call apart tries whether a plan made for either case is used for the other.
    if (call_count() > 1 && random_.percent(25)) continue;
    recipe(input, call).overlap = {position(base), axis, step};
  }
  has_overlapping_inputs_ = true;
  return input;
}

Value Builder::add_scalar_input(DType dtype, const std::vector<Number>& numbers) {
  for (int call = 0; call < call_count(); ++call) case_.calls[call].emplace_back(numbers[call]);
  return record(case_.graph.add_scalar_input(dtype));
}

Value Builder::add_scalar_input(DType dtype) {
  if (is_complex(dtype)) {
    const auto draw_part = [&] {
      return as_double(draw_scalar(part_dtype(dtype), random_).number());
    };
    for (Call& call : case_.calls) {
      const ComplexNumber z{draw_part(), draw_part()};
      call.push_back(random_.percent(80) ? Call::value_type(z) : Number(z.real));
    }
    return record(case_.graph.add_scalar_input(dtype));
  }
  // A caller's number need not fit the dtype that it is declared with.
  const DType widest = is_floating(dtype) ? DType::Float64 : DType::Int64;
  std::vector<Number> numbers(call_count());
  for (Number& number : numbers) {
    number = draw_scalar(random_.percent(70) ? dtype : widest, random_).number();
  }
  return add_scalar_input(dtype, numbers);
}

void Builder::add_output(graph::Output output) { case_.graph.add_output(std::move(output)); }

void Builder::add_update(Value input, Value value) {
  for (int call = 0; call < call_count(); ++call) recipe(input, call).is_updated = true;
  add_output({.value = value, .updates = position(input)});
}

bool Builder::is_updated(Value input) const {
  return std::ranges::count(graph().outputs(), position(input), &graph::Output::updates) != 0;
}

void Builder::loosen(Value sum, int ulps) {
  case_.accuracies[sum.id].ulps = ulps;
  case_.accuracies[sum.id].may_overflow = true;
}

void Builder::allow_bad_index(Value indexed) {
  case_.may_index_out_of_range = true;
  if (random_.percent(40)) add_output({indexed});
}

void Builder::allow_division_by_zero(Value quotient) {
  case_.may_divide_by_zero = true;
  if (random_.percent(40)) add_output({quotient});
}

Expr Builder::parameter(const PerCall& values) {
  if (is_uniform(values) && !(is_symbolic_ && random_.percent(15))) return values[0];
  const Value input =
      add_scalar_input(DType::Int64, std::vector<Number>(values.begin(), values.end()));
  const sym::Symbol symbol = graph()[input].as<graph::ScalarInput>()->symbol;
  for (int call = 0; call < call_count(); ++call) bindings_[call].set(symbol, values[call]);
  return symbol;
}

PerCall Builder::values(const Expr& expr) {
  PerCall result;
  for (sym::Substitution& bind : bindings_) result.push_back(bind(expr).as_constant().value());
  return result;
}

int64_t Builder::least(const Expr& expr) { return std::ranges::min(values(expr)); }
int64_t Builder::greatest(const Expr& expr) { return std::ranges::max(values(expr)); }

std::vector<PerCall> Builder::sizes(const Shape& shape) {
  std::vector<PerCall> result;
  for (const Expr& extent : shape) result.push_back(values(extent));
  return result;
}

PerCall Builder::element_counts(Value value) { return values(sym::product(shape(value))); }

}  // namespace frit::fuzz
