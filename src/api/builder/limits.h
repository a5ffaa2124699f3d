#pragma once

#include <cstddef>

// What a definition may hold. Real programs stay far below each, so passing one is a mistake, which
// is better refused than left to exhaust the memory or the stack.

namespace frit::api {

/// Twice what NumPy and PyTorch allow, since some operators add axes of their own.
inline constexpr size_t kMostAxes = 128;
/// A composite operator, or one with a constant, counts as several primitives.
inline constexpr int kMostPrimitives = 2'000'000;
/// Compiling and running recurse on this depth.
inline constexpr size_t kMostNestedLoops = 32;
/// How many divisions, clamps and broadcasts one size may go through. That is a recursion too.
inline constexpr int kDeepestSize = 2'000;

}  // namespace frit::api
