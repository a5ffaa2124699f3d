#include "frit/random.h"

#include <pthread.h>

#include <cmath>
#include <mutex>
#include <numbers>
#include <random>

#include "api/ops/vocabulary.h"
#include "support/hash.h"

namespace frit {
namespace {

struct Generator {
  std::mutex mutex;
  std::mt19937_64 engine{std::random_device()()};
  /// Since it was seeded.
  uint64_t forks = 0;

  void seed(uint64_t value) {
    engine.seed(value);
    forks = 0;
  }
};

Generator& generator() {
  static Generator instance;
  return instance;
}

void before_fork() {
  generator().mutex.lock();
  ++generator().forks;
}

void in_parent() { generator().mutex.unlock(); }

/// Each child gets a sequence of its own, which the parent's seed still decides.
void in_child() {
  Generator& inherited = generator();
  inherited.seed(hash_combine(inherited.engine(), inherited.forks));
  inherited.mutex.unlock();
}

[[maybe_unused]] const int kGeneratorForkHandlers =
    pthread_atfork(before_fork, in_parent, in_child);

}  // namespace

int64_t draw_seed() {
  const std::lock_guard lock(generator().mutex);
  return static_cast<int64_t>(generator().engine());
}

void manual_seed(int64_t seed) {
  const std::lock_guard lock(generator().mutex);
  generator().seed(seed);
}

}  // namespace frit

namespace frit::ops {
namespace {

using api::significant_bits;

/// The random bits of one operator.
class Source {
 public:
  Source(Builder& builder, const Shape& shape, const std::optional<RandomKey>& key)
      : seed_(key ? take_int64(builder, key->seed, "seed") : call_seed(builder)),
        stream_(key ? take_int64(builder, key->offset, "offset") : own_stream(builder)),
        index_(with_shape(builder.add(graph::Iota{sym::product(shape)}), shape)) {}

  /// 64 bits for each element.
  Wire bits() const { return philox(index_); }
  /// Another 64, from counters that no index reaches.
  Wire more_bits() const { return philox(unary(Op::Not, index_)); }

 private:
  static Wire take_int64(Builder& builder, const Operand& operand, std::string_view role) {
    return api::cast(builder.take_integer(operand, role), DType::Int64);
  }

  static Wire call_seed(Builder& builder) {
    std::optional<graph::Value>& seed = builder.definition().seed;
    if (!seed) seed = builder.constant(0, DType::Int64).value;
    return {&builder, *seed};
  }

  /// Within a loop, each iteration has its own.
  Wire own_stream(Builder& builder) const {
    Wire stream = builder.constant(builder.definition().random_streams++, DType::Int64);
    for (const api::OpenLoop& loop : builder.definition().open_loops) {
      stream =
          builder.add(graph::Elementwise{Op::Philox}, {{&builder, loop.counter}, stream, seed_});
    }
    return stream;
  }

  Wire philox(Wire counter) const {
    return counter.builder->add(graph::Elementwise{Op::Philox}, {counter, stream_, seed_});
  }

  Wire seed_;
  Wire stream_;
  Wire index_;
};

/// The low `count` of `bits`, as a fraction below 1 before it is rounded to `dtype`.
Wire fraction(Wire bits, int count, DType dtype) {
  const Wire whole = binary(Op::And, bits, (int64_t{1} << count) - 1);
  // Few vector units convert int64 to floats.
  return api::cast(count < 32 ? api::cast(whole, DType::Int32) : whole, dtype) *
         std::ldexp(1.0, -count);
}

DType computed_dtype(const Builder& builder, DType dtype) {
  if (!is_floating(dtype)) {
    fail<Error::Kind::Type>("{}: the dtype must be floating, not {}", builder.name(), dtype);
  }
  return api::widened(dtype);
}

/// A parameter of a distribution, which must fit `dtype`, but is not rounded to a half.
Wire take_parameter(Builder& builder, const Operand& operand, std::string_view role, DType dtype) {
  const DType computed = computed_dtype(builder, dtype);
  const Wire parameter = builder.take_scalar(operand, role);
  api::require_fit(parameter, dtype, strformat("the {}", role));
  return api::cast(parameter, computed);
}

/// In [0, 1), and exact in `dtype`, though not yet cast to it.
Wire standard_uniform(Builder& builder, const Shape& shape, DType dtype,
                      const std::optional<RandomKey>& key) {
  const DType computed = computed_dtype(builder, dtype);
  return fraction(Source(builder, shape, key).bits(), significant_bits(dtype), computed);
}

/// By the Box-Muller transform, and not yet cast to `dtype`.
Wire standard_normal(Builder& builder, const Shape& shape, DType dtype,
                     const std::optional<RandomKey>& key) {
  const DType computed = computed_dtype(builder, dtype);
  const bool is_double = computed == DType::Float64;
  const Source source(builder, shape, key);
  const Wire bits = source.bits();
  // The least of these sets how far the tails reach, so it takes all the bits that are cheap.
  const int count = is_double ? significant_bits(computed) : 31;
  const Wire positive = fraction(bits, count, computed) + std::ldexp(1.0, -count);
  const Wire radius = unary(Op::Sqrt, -2 * unary(Op::Log, positive));
  const Wire angle =
      fraction(is_double ? source.more_bits() : bits >> 32, significant_bits(computed), computed);
  return radius * unary(Op::Cos, angle * (2 * std::numbers::pi));
}

}  // namespace

Tensor uniform(const Fusion& fusion, const Operand& low, const Operand& high, const Sizes& shape,
               DType dtype, const std::optional<RandomKey>& key) {
  Builder builder(fusion, "uniform");
  const DType computed = computed_dtype(builder, dtype);
  const Wire from = take_parameter(builder, low, "lower bound", dtype);
  const Wire to = take_parameter(builder, high, "upper bound", dtype);
  const Wire unit = standard_uniform(builder, builder.take_sizes(shape, "extent"), dtype, key);
  if (from.as_real() == 0 && to.as_real() == 1) return builder.tensor(api::cast(unit, dtype));

  const auto rounded = [&](Wire x) { return api::cast(api::cast(x, dtype), computed); };
  const Wire result = rounded(from + unit * (to - from));
  // Rounding can reach the bound that is excluded.
  return builder.tensor(api::cast(api::where(equal(result, rounded(to)), from, result), dtype));
}

Tensor normal(const Fusion& fusion, const Operand& mean, const Operand& stddev, const Sizes& shape,
              DType dtype, const std::optional<RandomKey>& key) {
  Builder builder(fusion, "normal");
  const Wire centre = take_parameter(builder, mean, "mean", dtype);
  const Wire scale = take_parameter(builder, stddev, "standard deviation", dtype);
  const Wire standard = standard_normal(builder, builder.take_sizes(shape, "extent"), dtype, key);
  return builder.tensor(api::cast(standard * scale + centre, dtype));
}

Tensor rand_like(const Tensor& x, const std::optional<RandomKey>& key) {
  Builder builder(x, "rand_like");
  const Wire result = standard_uniform(builder, builder.take(x).shape(), x.dtype(), key);
  return builder.tensor(api::cast(result, x.dtype()));
}

Tensor randn_like(const Tensor& x, const std::optional<RandomKey>& key) {
  Builder builder(x, "randn_like");
  const Wire result = standard_normal(builder, builder.take(x).shape(), x.dtype(), key);
  return builder.tensor(api::cast(result, x.dtype()));
}

}  // namespace frit::ops
