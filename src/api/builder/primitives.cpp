#include "api/builder/primitives.h"

#include <limits>

namespace frit::api {

using graph::Op;

int64_t largest(DType integer) {
  const int bits = 8 * size_of(integer) - (is_signed_integer(integer) ? 1 : 0);
  return std::numeric_limits<int64_t>::max() >> (63 - bits);
}

Wire cast(Wire x, DType dtype) {
  if (x.dtype() == dtype) return x;
  if (const auto number = x.as_constant()) return x.builder->constant(*number, dtype);
  return x.builder->add(graph::Elementwise{Op::Cast, dtype}, {x});
}

Wire bitcast(Wire x, DType dtype) {
  if (x.dtype() == dtype) return x;
  return x.builder->add(graph::Elementwise{Op::Bitcast, dtype}, {x});
}

Wire where(Wire condition, Wire a, Wire b) {
  return a.builder->add(graph::Elementwise{Op::Where}, {condition, a, b});
}

Wire constant_like(Wire x, Number number) { return x.builder->constant(number, x.dtype()); }

Wire unary(Op op, Wire x) { return x.builder->add(graph::Elementwise{op}, {x}); }

Wire binary(Op op, Wire a, Wire b) { return a.builder->add(graph::Elementwise{op}, {a, b}); }

}  // namespace frit::api
