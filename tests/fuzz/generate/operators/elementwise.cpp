#include <array>
#include <utility>

#include "generate/generators.h"
#include "generate/operands.h"
#include "generate/ops.h"

namespace frit::fuzz {
namespace {

/// Divides by something that holds no zero, but for a few cases that test the error.
Value divide_integers(Builder& builder, Op op, Value x) {
  Random& random = builder.random();
  const DType dtype = builder.dtype(x);
  const int roll = random.below(100);
  if (roll < 50) {
    // Zeros lie only outside this divisor, where a lane that should be inactive finds them.
    const Value divisor =
        builder.add_tensor_input(dtype, builder.sizes(builder.shape(x)), /*is_divisor=*/true);
    return apply(builder, op, {x, divisor});
  }
  if (roll < 70) {
    const int64_t divisor = random.pick({-7, -1, 1, 2, 3, 16});
    return apply(builder, op, {x, constant(builder, divisor, dtype)});
  }
  const Value any = draw_operand(builder, builder.shape(x), dtype);
  if (roll < 90) {
    const Value odd = apply(builder, Op::Or, {any, constant(builder, int64_t{1}, dtype)});
    return apply(builder, op, {x, odd});
  }
  const Value quotient = apply(builder, op, {x, any});
  builder.allow_division_by_zero(quotient);
  return quotient;
}

Value apply_to_random_operands(Builder& builder, Op op) {
  const Value x = pick_operand(builder, op);
  // CUDA's library bounds no error near the negative zeros of lgamma.
  if (op == Op::Lgamma && builder.is_for_gpu())
    return apply(builder, op, {apply(builder, Op::Abs, {x})});
  if (graph::info(op).arity == 1) return apply(builder, op, {x});
  if (graph::can_fail(op, builder.dtype(x))) return divide_integers(builder, op, x);
  std::vector<Value> operands = {x, draw_operand(builder, builder.shape(x), builder.dtype(x))};
  builder.random().shuffle(operands);
  return apply(builder, op, std::move(operands));
}

/// Draws from the graph's own table, so that a new elementwise operator needs no row here.
Op draw_op(Random& random, bool is_approximate) {
  std::vector<Op> ops;
  for (const graph::OpInfo& row : graph::all_ops()) {
    const bool has_own_generator = row.domain == graph::Domain::Any || row.op == Op::Philox;
    const bool may_be_exact =
        graph::accepts(row.op, DType::Int32) || allowed_ulps(row.op, DType::Float32) == 0;
    const bool may_be_approximate = allowed_ulps(row.op, DType::Float32) != 0;
    if (!has_own_generator && (is_approximate ? may_be_approximate : may_be_exact)) {
      ops.push_back(row.op);
    }
  }
  return random.pick(ops);
}

Value arithmetic(Builder& builder) {
  return apply_to_random_operands(
      builder, builder.random().pick({Op::Add, Op::Add, Op::Sub, Op::Mul, Op::Div}));
}

Value exact_operator(Builder& builder) {
  return apply_to_random_operands(builder, draw_op(builder.random(), /*is_approximate=*/false));
}

Value approximate_operator(Builder& builder) {
  return apply_to_random_operands(builder, draw_op(builder.random(), /*is_approximate=*/true));
}

/// Unlike other arithmetic, it can take an approximate value.
Value change_sign(Builder& builder) {
  const Op op = builder.random().pick({Op::Neg, Op::Abs});
  const Value x = pick_any(builder);
  return apply(builder, op, {graph::accepts(op, builder.dtype(x)) ? x : pick_operand(builder, op)});
}

Value convert(Builder& builder) {
  const graph::Elementwise conversion{Op::Cast, draw_dtype(builder.random(), Op::Cast)};
  const Value x = pick(builder, [&](Value value) {
    return tolerates(conversion, builder.dtype(value), builder.accuracy(value));
  });
  return builder.add(conversion, {computable(builder, x)});
}

Value reinterpret(Builder& builder) {
  Value x = pick(builder, [&](Value value) {
    return tolerates({Op::Bitcast}, builder.dtype(value), builder.accuracy(value));
  });
  if (builder.dtype(x) == DType::Bool) x = cast(builder, x, DType::UInt8);
  if (is_complex(builder.dtype(x))) x = builder.add(graph::AsReal{}, {x});
  DType to = DType::Bool;
  do {
    to = draw_dtype(builder.random(), Op::Bitcast);
  } while (size_of(to) != size_of(builder.dtype(x)));
  return builder.add(graph::Elementwise{Op::Bitcast, to}, {x});
}

Value choose(Builder& builder) {
  Random& random = builder.random();
  const Value x = pick_any(builder);
  const Shape shape = builder.shape(x);
  const auto compare = [&] {
    const DType dtype = draw_dtype(random, Op::Lt);
    return apply(builder, Op::Lt,
                 {draw_operand(builder, shape, dtype), draw_operand(builder, shape, dtype)});
  };
  const Value condition =
      random.percent(30) ? compare() : draw_operand(builder, shape, DType::Bool);
  std::vector<Value> branches = {x, draw_operand(builder, shape, builder.dtype(x))};
  random.shuffle(branches);
  return where(builder, condition, branches[0], branches[1]);
}

/// Counts through the row-major indices, as random operators do, or through any numbers.
Value random_bits(Builder& builder) {
  Value counter = pick_operand(builder, Op::Philox);
  const Shape shape = builder.shape(counter);
  if (builder.random().percent(60)) {
    counter = builder.add(graph::Reshape{shape}, {builder.add(graph::Iota{sym::product(shape)})});
  }
  return apply(builder, Op::Philox,
               {counter, draw_operand(builder, shape, DType::Int64),
                draw_scalar_operand(builder, DType::Int64)});
}

constexpr auto kElementwiseGenerators = std::to_array<Generator>({
    {20, arithmetic},
    {54, exact_operator},
    {15, approximate_operator},
    {3, change_sign},
    {12, convert},
    {5, reinterpret},
    {7, choose},
    {2, random_bits},
});

}  // namespace

std::span<const Generator> elementwise_generators() { return kElementwiseGenerators; }

}  // namespace frit::fuzz
