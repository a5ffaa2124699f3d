#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>

#include "cpu/codegen/elementwise_kernel.h"
#include "support/text.h"

namespace frit::cpu {
namespace {

using graph::Op;
using Exact = long double;

struct Function {
  Op op;
  Exact (*exact)(Exact);
  /// In ULP, as the definition states them.
  double float32_bound;
  double float64_bound;
  /// Where most of what can go wrong lies.
  double low;
  double high;
};

constexpr auto kFunctions = std::to_array<Function>({
    {Op::Exp, expl, 1, 1, -750, 750},       {Op::Exp2, exp2l, 1, 1, -1100, 1100},
    {Op::Expm1, expm1l, 2, 2, -45, 95},     {Op::Log, logl, 1, 1, 0, 4},
    {Op::Log2, log2l, 1.5, 1.5, 0, 4},      {Op::Log10, log10l, 2, 2, 0, 4},
    {Op::Log1p, log1pl, 1, 1, -1, 3},       {Op::Sin, sinl, 2, 2, -0x1p20, 0x1p20},
    {Op::Cos, cosl, 2, 2, -0x1p20, 0x1p20}, {Op::Tan, tanl, 4, 4, -0x1p20, 0x1p20},
    {Op::Asin, asinl, 2.5, 2.5, -1, 1},     {Op::Acos, acosl, 1.5, 1.5, -1, 1},
    {Op::Atan, atanl, 2, 2, -8, 8},         {Op::Sinh, sinhl, 2.5, 2.5, -712, 712},
    {Op::Cosh, coshl, 2, 2, -712, 712},     {Op::Tanh, tanhl, 2.5, 3, -21, 21},
    {Op::Asinh, asinhl, 2, 2, -8, 8},       {Op::Acosh, acoshl, 2.5, 2.5, 1, 1.1},
    {Op::Atanh, atanhl, 2.5, 2.5, -1, 1},   {Op::Erf, erfl, 2, 2, -6.5, 6.5},
    {Op::Erfc, erfcl, 5, 5, -6, 28},        {Op::Lgamma, lgammal, 8, 8, -12, 10},
});

constexpr int kSamplesOfEachKind = 1 << 14;
constexpr int kMostLanes = 64;

template <typename T>
constexpr DType kDType = sizeof(T) == 4 ? DType::Float32 : DType::Float64;

/// Infinite where a NaN, an infinity or a sign is wrong.
template <typename T>
double error_in_ulp(T result, Exact exact) {
  using Limits = std::numeric_limits<T>;
  const auto nearest = static_cast<T>(exact);
  if (std::isnan(nearest)) return std::isnan(result) ? 0 : HUGE_VAL;
  if (std::isnan(result) || std::signbit(result) != std::signbit(nearest)) return HUGE_VAL;
  if (std::isinf(nearest) || exact == 0) return result == nearest ? 0 : HUGE_VAL;
  const int exponent = std::max(std::ilogb(exact), Limits::min_exponent - 1);
  return static_cast<double>(std::ldexp(std::abs(result - exact), Limits::digits - 1 - exponent));
}

template <typename T>
std::vector<T> special_values() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values;
  for (const T value :
       {T(0), T(0.5), T(1), T(2), T(3), T(0x1p20), T(0x1p40), 1 / Limits::epsilon(), Limits::min(),
        Limits::max(), std::log(Limits::max()), std::log(Limits::denorm_min()),
        T(Limits::max_exponent), Limits::infinity(), Limits::quiet_NaN()}) {
    for (const T near :
         {std::nextafter(value, T(0)), value, std::nextafter(value, Limits::infinity())}) {
      values.insert(values.end(), {near, -near});
    }
  }
  return values;
}

class Sampler {
 public:
  double between(double low, double high) {
    return std::uniform_real_distribution(low, high)(random_);
  }

  template <typename T>
  T any_bits() {
    return std::bit_cast<T>(
        static_cast<std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>(random_()));
  }

 private:
  std::mt19937_64 random_{1};
};

template <typename T>
std::vector<T> arguments_for(const Function& function) {
  Sampler sampler;
  std::vector<T> values = special_values<T>();
  values.push_back(4.08500343e36F);  // The first at which lgamma overflows in float32.
  for (int i = 0; i < kSamplesOfEachKind; ++i) {
    const double any_scale = std::exp2(sampler.between(-42, 42));
    values.push_back(sampler.between(function.low, function.high));
    values.push_back(sampler.between(-2, 2));
    values.push_back(i % 2 == 0 ? any_scale : -any_scale);
    // Reducing the argument of sin and cos cancels most of the digits of a multiple of pi / 2.
    values.push_back(i % 2 == 0 ? sampler.any_bits<T>()
                                : std::round(any_scale) * std::numbers::pi_v<Exact> / 2);
  }
  return values;
}

template <typename T>
std::vector<T> evaluate(Op op, std::vector<std::vector<T>> columns, const Machine& machine,
                        int lanes) {
  const size_t count = columns.front().size();
  std::vector<T> results((count + kMostLanes - 1) / kMostLanes * kMostLanes);
  std::vector<const void*> operands;
  for (std::vector<T>& column : columns) {
    column.resize(results.size());
    operands.push_back(column.data());
  }
  ElementwiseKernel({op, kDType<T>, std::vector(columns.size(), kDType<T>), lanes}, machine)
      .run(results.data(), operands, std::ssize(results));
  results.resize(count);
  return results;
}

template <typename T>
void expect_within(double bound, Op op, const std::vector<std::vector<T>>& columns,
                   const std::vector<Exact>& exact) {
  for (const std::string& name : runnable_machines()) {
    const Machine& machine = find_machine(name);
    const std::vector<T> results = evaluate(op, columns, machine, machine.target.vector_bytes / 2);
    for (size_t row = 0; row < results.size(); ++row) {
      const double error = error_in_ulp(results[row], exact[row]);
      if (error <= bound) continue;
      FAIL() << strformat("{}: {}({}) in {} is {}, off by {} ULP", machine.target.name, op,
                          join(columns, ", ", [&](const auto& column) { return column[row]; }),
                          kDType<T>, results[row], error);
    }
  }
}

template <typename T>
class Math : public testing::Test {};

using Floats = testing::Types<float, double>;
TYPED_TEST_SUITE(Math, Floats);

TYPED_TEST(Math, FunctionsStayWithinTheirBounds) {
  for (const Function& function : kFunctions) {
    const std::vector<TypeParam> arguments = arguments_for<TypeParam>(function);
    std::vector<Exact> exact(arguments.size());
    std::ranges::transform(arguments, exact.begin(), function.exact);
    const double bound = sizeof(TypeParam) == 4 ? function.float32_bound : function.float64_bound;
    expect_within<TypeParam>(bound, function.op, {arguments}, exact);
  }
}

TYPED_TEST(Math, ZerosAndInfinitiesGiveExactResults) {
  const std::vector<TypeParam> arguments{0.0, -0.0, INFINITY, -INFINITY};
  for (const Function& function : kFunctions) {
    std::vector<Exact> exact(arguments.size());
    // Some of the limits are pi / 2, which is then the nearest float.
    std::ranges::transform(arguments, exact.begin(),
                           [&](Exact x) { return static_cast<TypeParam>(function.exact(x)); });
    expect_within<TypeParam>(0, function.op, {arguments}, exact);
  }
}

TYPED_TEST(Math, PowStaysWithinItsBound) {
  using T = TypeParam;
  std::vector<std::vector<T>> columns(2);
  std::vector<Exact> exact;
  const auto add = [&](T x, T y) {
    columns[0].push_back(x);
    columns[1].push_back(y);
    exact.push_back(powl(x, y));
  };
  for (const T x : special_values<T>()) {
    for (const T y : special_values<T>()) add(x, y);
  }
  Sampler sampler;
  const double widest = -std::log(std::numeric_limits<T>::denorm_min());
  for (int i = 0; i < kSamplesOfEachKind; ++i) {
    // Results all over the dtype's range, where the logarithm's error counts the most.
    for (const T x : {T(sampler.between(0.5, 2)), std::abs(sampler.any_bits<T>())}) {
      add(x, sampler.between(-widest, widest) / std::log(x));
    }
    add(sampler.between(-10, 10), std::round(sampler.between(-60, 60)) / 2);
  }
  expect_within(sizeof(T) == 4 ? 1 : 1.5, Op::Pow, columns, exact);
}

/// On every pair of special values, and on pairs whose ratio is of any size, or nearly whole.
template <typename T>
void expect_pairs_within(double bound, Op op, Exact (*function)(Exact, Exact)) {
  std::vector<std::vector<T>> columns(2);
  std::vector<Exact> exact;
  const auto add = [&](T x, T y) {
    columns[0].push_back(x);
    columns[1].push_back(y);
    exact.push_back(function(x, y));
  };
  for (const T x : special_values<T>()) {
    for (const T y : special_values<T>()) add(x, y);
  }
  Sampler sampler;
  for (int i = 0; i < kSamplesOfEachKind; ++i) {
    const T y = sampler.between(-4, 4);
    add(sampler.between(-4, 4), y);
    add(y * std::round(std::exp2(sampler.between(0, 56))), y);
    add(sampler.any_bits<T>(), sampler.any_bits<T>());
  }
  expect_within(bound, op, columns, exact);
}

TYPED_TEST(Math, Atan2StaysWithinItsBound) {
  expect_pairs_within<TypeParam>(2.5, Op::Atan2, atan2l);
}

TYPED_TEST(Math, RemaindersAreExact) { expect_pairs_within<TypeParam>(0, Op::Rem, fmodl); }

TYPED_TEST(Math, WholePowersAreExact) {
  using T = TypeParam;
  std::vector<T> bases;
  std::vector<T> exponents;
  std::vector<Exact> powers;
  for (int base = 2; base <= 1000; ++base) {
    int exponent = 1;
    // NOLINTNEXTLINE(bugprone-float-loop-counter): every power is exact.
    for (Exact power = base; power * std::numeric_limits<T>::epsilon() < 2; power *= base) {
      bases.push_back(base);
      exponents.push_back(exponent++);
      powers.push_back(power);
    }
  }
  expect_within<T>(0, Op::Pow, {bases, exponents}, powers);

  using Limits = std::numeric_limits<T>;
  std::vector<T> wholes;
  std::vector<T> powers_of_two;
  for (int n = Limits::min_exponent - Limits::digits; n < Limits::max_exponent; ++n) {
    wholes.push_back(n);
    powers_of_two.push_back(std::ldexp(T(1), n));
  }
  expect_within<T>(0, Op::Exp2, {wholes}, {powers_of_two.begin(), powers_of_two.end()});
  expect_within<T>(0, Op::Log2, {powers_of_two}, {wholes.begin(), wholes.end()});
}

TYPED_TEST(Math, BoundedFunctionsNeverPassOne) {
  for (const Function& function : kFunctions) {
    const Op op = function.op;
    if (op != Op::Sin && op != Op::Cos && op != Op::Tanh && op != Op::Erf) continue;
    const auto results =
        evaluate<TypeParam>(op, {arguments_for<TypeParam>(function)}, find_machine(""), 16);
    EXPECT_TRUE(std::ranges::none_of(results, [](auto result) { return std::abs(result) > 1; }))
        << to_string(op);
  }
}

TYPED_TEST(Math, ResultsDoNotDependOnTheLanes) {
  for (const Function& function : kFunctions) {
    const std::vector<TypeParam> arguments = arguments_for<TypeParam>(function);
    const auto on_lanes = [&](int lanes) {
      return evaluate<TypeParam>(function.op, {arguments}, find_machine(""), lanes);
    };
    const auto are_same = [](auto a, auto b) { return a == b || (std::isnan(a) && std::isnan(b)); };
    const std::vector<TypeParam> scalars = on_lanes(1);
    for (const int lanes : {4, kMostLanes}) {
      EXPECT_TRUE(std::ranges::equal(on_lanes(lanes), scalars, are_same))
          << to_string(function.op) << " on " << lanes;
    }
  }
}

}  // namespace
}  // namespace frit::cpu
