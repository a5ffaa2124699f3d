// Products whose results go, through masks and row reductions, into further products. Every number
// is small and whole, infinite or NaN, so that no order of the terms changes a sum.

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>
#include <utility>

#include "generate/generators.h"
#include "generate/operands.h"
#include "generate/operators/combining.h"
#include "generate/operators/products/factors.h"
#include "generate/ops.h"

namespace frit::fuzz {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

class ChainDrawer {
 public:
  explicit ChainDrawer(Builder& builder) : builder_(builder), random_(builder.random()) {}

  Value run() {
    Value x = draw_scores();
    for (int count = random_.between(0, 3); count > 0; --count) x = modified(x);
    x = clamped(x);
    if (random_.percent(65)) x = masked(x);
    for (int count = random_.pick({0, 0, 1, 2}); count > 0; --count)
      builder_.add_output({consumed(x)});
    return consumed(x);
  }

 private:
  Value number(double value, Value like) { return constant(builder_, value, builder_.dtype(like)); }
  Value spread(Value x, Value like) {
    return builder_.add(graph::Broadcast{builder_.shape(like)}, {x});
  }
  int last(Value x) const { return builder_.rank(x) - 1; }

  Value transposed(Value x) {
    std::vector<int> axes(builder_.rank(x));
    std::iota(axes.begin(), axes.end(), 0);
    std::swap(axes.rbegin()[0], axes.rbegin()[1]);
    return builder_.add(graph::Permute{axes}, {x});
  }

  Value clamped(Value x) {
    return apply(builder_, Op::Max, {apply(builder_, Op::Min, {x, number(5, x)}), number(-5, x)});
  }

  Value draw_scores() {
    using Limits = std::array<int64_t, 2>;
    const auto [m, n] =
        random_.pick<Limits>({{8, 40}, {8, 900}, {40, 40}, {40, 500}, {230, 230}, {12, 6000}});
    Shape shape = {draw_size(builder_, m), draw_size(builder_, random_.pick({8, 40}))};
    for (int count = random_.pick({0, 1, 1, 2}); count > 0; --count)
      shape.insert(shape.begin(), draw_size(builder_, 3));
    const Expr columns = draw_size(builder_, n);
    const DType dtype = draw_float(random_);
    const auto product = [&] {
      return times_new_operand(builder_, draw_factor(builder_, shape, dtype), columns);
    };
    const Value first = product();
    return random_.percent(20) ? apply(builder_, Op::Sub, {first, product()}) : first;
  }

  /// Whole numbers for `x`, which repeat along some of its axes.
  Value draw_narrow(Value x, DType dtype) {
    Shape shape = builder_.shape(x);
    for (Expr& extent : shape) {
      if (random_.percent(45)) extent = 1;
    }
    return draw_factor(builder_, shape, dtype);
  }

  /// Sometimes with a few of its elements infinite or NaN.
  Value perhaps_not_finite(Value x) {
    if (random_.percent(70)) return x;
    const Value lots =
        builder_.add_index_input(DType::Int32, builder_.sizes(builder_.shape(x)), 0, 300);
    const Value is_drawn =
        apply(builder_, Op::Eq, {lots, constant(builder_, int64_t{0}, DType::Int32)});
    const double special =
        random_.pick({kInfinity, -kInfinity, std::numeric_limits<double>::quiet_NaN()});
    return apply(builder_, Op::Where, {is_drawn, number(special, x), x});
  }

  Value modified(Value x) {
    const DType dtype = builder_.dtype(x);
    const int axis = last(x) - random_.pick({0, 0, 0, 1});
    switch (random_.below(5)) {
      case 0: return apply(builder_, Op::Add, {x, spread(draw_narrow(x, dtype), x)});
      case 1: return cast(builder_, cast(builder_, clamped(x), draw_float(random_)), dtype);
      case 2: return transposed(x);
      case 3:
        return apply(builder_, Op::Sub,
                     {x, spread(builder_.add(graph::Reduce{Op::Add, {axis}}, {clamped(x)}), x)});
      default: {
        const Value visible =
            apply(builder_, Op::Where, {draw_condition(x), x, number(-kInfinity, x)});
        return apply(builder_, Op::Sub,
                     {visible, spread(reduce_exactly(builder_, visible, Op::Max, {axis}), x)});
      }
    }
  }

  /// Positions along an axis of `x`, or numbers that rise along it as those of documents do.
  Value draw_positions(Value x, int axis) {
    Shape along(builder_.rank(x), 1);
    along[axis] = builder_.extent(x, axis);
    Value positions = builder_.add(graph::Iota{along[axis]});
    if (random_.percent(25))
      positions = apply(builder_, Op::Div,
                        {positions, constant(builder_, random_.between(2, 90), DType::Int64)});
    if (random_.percent(15))
      positions =
          apply(builder_, Op::Add, {positions, draw_scalar_operand(builder_, DType::Int64)});
    return spread(replace_axes(builder_, positions, 0, 1, along), x);
  }

  Value draw_condition(Value x) {
    const Value rows = draw_positions(x, last(x) - 1);
    const Value columns = draw_positions(x, last(x));
    const Value reach = constant(builder_, random_.between(0, 150), DType::Int64);
    const Value distance = apply(builder_, Op::Sub, {rows, columns});
    switch (random_.below(6)) {
      case 0:
        return apply(builder_, random_.pick({Op::Le, Op::Lt, Op::Eq, Op::Ne}), {columns, rows});
      case 1: return apply(builder_, Op::Lt, {apply(builder_, Op::Abs, {distance}), reach});
      case 2: return apply(builder_, Op::Lt, {columns, reach});
      case 3:
        return apply(
            builder_, random_.pick({Op::And, Op::Or}),
            {apply(builder_, Op::Le, {columns, rows}), apply(builder_, Op::Lt, {distance, reach})});
      case 4: return builder_.add(graph::Boundary{}, {apply(builder_, Op::Le, {columns, rows})});
      default: return spread(cast(builder_, draw_narrow(x, DType::Float32), DType::Bool), x);
    }
  }

  Value masked(Value x) {
    const Value condition = draw_condition(x);
    const Value zero = number(0, x);
    x = random_.percent(70)
            ? apply(builder_, Op::Where, {condition, x, zero})
            : apply(builder_, Op::Where, {apply(builder_, Op::Not, {condition}), zero, x});
    if (random_.percent(40)) {
      x = apply(builder_, Op::Mul,
                {x, spread(perhaps_not_finite(draw_narrow(x, builder_.dtype(x))), x)});
    }
    if (random_.percent(70)) return x;
    // A scale that waits for its row, as that of a softmax does. It is -1 or 1.
    const Value total = builder_.add(graph::Reduce{Op::Add, {last(x)}}, {x});
    return apply(builder_, Op::Mul,
                 {x, spread(small_and_whole(builder_, total, Op::Mul, builder_.dtype(x)), x)});
  }

  Value consumed(Value x) {
    const int roll = random_.below(100);
    if (random_.percent(25)) x = transposed(x);
    if (roll < 20)
      return builder_.add(graph::Reduce{Op::Add, random_.percent(80) ? std::vector{last(x)}
                                                                     : draw_axes(builder_, x)},
                          {x});
    if (roll < 30) return reduce_exactly(builder_, x, random_.pick({Op::Max, Op::Min}), {last(x)});
    if (roll < 38 && builder_.least(builder_.extent(x, last(x))) > 0) {
      Shape rows = builder_.shape(x);
      rows.back() = 1;
      return builder_.add(graph::Gather{last(x)},
                          {x, draw_indices(builder_, rows, builder_.extent(x, last(x)))});
    }
    if (random_.percent(25)) x = cast(builder_, x, draw_float(random_));
    const Expr width = random_.percent(40) ? random_.pick({16, 32, 64}) : draw_size(builder_, 40);
    if (roll < 55) return times_new_operand(builder_, x, width);
    Shape shape = builder_.shape(x);
    shape.rbegin()[1] = shape.back();
    shape.back() = width;
    const Value other = perhaps_not_finite(draw_factor(builder_, shape, builder_.dtype(x)));
    return roll < 90 ? builder_.add(graph::Matmul{}, {x, other})
                     : builder_.add(graph::Matmul{}, {transposed(other), transposed(x)});
  }

  Builder& builder_;
  Random& random_;
};

Value chain(Builder& builder) { return ChainDrawer(builder).run(); }

constexpr auto kChainGenerators = std::to_array<Generator>({{12, chain}});

}  // namespace

std::span<const Generator> chain_generators() { return kChainGenerators; }

}  // namespace frit::fuzz
