#pragma once

#include <optional>
#include <vector>

#include "api/builder/builder.h"

// The graph only moves complex numbers. Arithmetic on them is composed here, from their parts, so
// a chain of it never interleaves them.

namespace frit::api {

/// The parts of complex numbers. They have one dtype, and one of them may have rank 0.
struct Complex {
  Wire re;
  Wire im;
};

/// A real `z` has the imaginary part 0.
Complex parts_of(Wire z);
Wire joined(Complex z);

/// What stands for `operation`, if that computes on complex numbers. Nothing if it only moves them,
/// or has no meaning for them, which the graph then says.
std::optional<Wire> compose_complex(const graph::Operation& operation,
                                    const std::vector<Wire>& operands);

/// These have C99's branch cuts, signed zeros and infinities, and overflow only where their result
/// does. Division is Smith's, as in PyTorch, so an infinite divisor may give NaN.
namespace complex {

Complex operator*(Complex a, Complex b);
Complex operator/(Complex a, Complex b);
Wire abs(Complex z);
Complex pow(Complex base, Complex exponent);
Complex sigmoid(Complex z);

/// Nothing if `op` is no elementary function of a complex number.
std::optional<Complex> apply_function(graph::Op op, Complex z);

}  // namespace complex
}  // namespace frit::api
