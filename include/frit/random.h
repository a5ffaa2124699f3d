#pragma once

#include <cstdint>
#include <optional>

#include "frit/fusion.h"
#include "frit/value.h"

namespace frit {

/// A seed from the process's generator, which starts unpredictably. Each call of a fusion with
/// random numbers draws one, unless it is given one. A forked child has a sequence of its own.
int64_t draw_seed();

/// Restarts that generator, so that the calls which follow can be repeated.
void manual_seed(int64_t seed);

}  // namespace frit

/// A random number depends only on the call's seed, its operator and its row-major index, so no
/// schedule, layout or thread count changes it. The dtypes are floating.
namespace frit::ops {

/// Two integer scalars that take the place of the call's seed and of the operator's identity.
/// Operators with equal keys draw the same bits, in any fusion.
struct RandomKey {
  Operand seed;
  Operand offset;
};

/// From `low` up to, but not including, `high`.
Tensor uniform(const Fusion& fusion, const Operand& low, const Operand& high, const Sizes& shape,
               DType dtype = DType::Float32, const std::optional<RandomKey>& key = std::nullopt);

Tensor normal(const Fusion& fusion, const Operand& mean, const Operand& stddev, const Sizes& shape,
              DType dtype = DType::Float32, const std::optional<RandomKey>& key = std::nullopt);

/// Uniform in [0, 1), and standard normal, with the shape and dtype of `x`.
Tensor rand_like(const Tensor& x, const std::optional<RandomKey>& key = std::nullopt);
Tensor randn_like(const Tensor& x, const std::optional<RandomKey>& key = std::nullopt);

}  // namespace frit::ops
