#pragma once

#include <cstdint>

#include "frit/error.h"

// Arithmetic on sizes. A wrapped size would make a buffer too small, so overflow is an error.

namespace frit::sym {

[[noreturn]] inline void fail_overflow() { throw Error("a size or an index overflows 64 bits"); }

inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_add_overflow(a, b, &result)) fail_overflow();
  return result;
}

inline int64_t checked_mul(int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result)) fail_overflow();
  return result;
}

/// Has the sign of `b`, which is not zero.
inline int64_t floored_remainder(int64_t a, int64_t b) {
  const int64_t remainder = b == -1 ? 0 : a % b;
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

/// Rounds down; `b` is not zero.
inline int64_t floored_quotient(int64_t a, int64_t b) {
  if (b == -1) return checked_mul(a, b);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

}  // namespace frit::sym
