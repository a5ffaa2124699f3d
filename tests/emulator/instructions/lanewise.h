#pragma once

#include <cmath>
#include <type_traits>
#include <utility>

#include "machine/warp.h"

// Turns a function of scalars into the handler of an instruction. The function runs on all 32
// lanes, so that it vectorises, and so must be harmless on the stale values of those that are
// inactive.

namespace frit::emulator {

/// A 64-bit integer as its rows hold it. Addresses are summed so often that it pays not to join
/// them.
struct Halves {
  uint32_t low;
  uint32_t high;
};

template <typename T>
T read_lane(const Row* rows, int lane) {
  if constexpr (std::is_same_v<T, Halves>) {
    return {rows[0][lane], rows[1][lane]};
  } else if constexpr (sizeof(T) == 8) {
    return std::bit_cast<T>(uint64_t{rows[1][lane]} << 32 | rows[0][lane]);
  } else if constexpr (std::is_same_v<T, float>) {
    return std::bit_cast<float>(rows[0][lane]);
  } else {
    return static_cast<T>(rows[0][lane]);
  }
}

/// A GPU's float arithmetic gives this one NaN, whatever its operands were.
constexpr uint32_t kCanonicalNan = 0x7fffffff;

/// Extends a narrow integer by its sign, if it has one.
template <typename T>
void write_lane(Row* rows, int lane, T value) {
  if constexpr (std::is_same_v<T, Halves>) {
    rows[0][lane] = value.low;
    rows[1][lane] = value.high;
  } else if constexpr (sizeof(T) == 8) {
    rows[0][lane] = static_cast<uint32_t>(std::bit_cast<uint64_t>(value));
    rows[1][lane] = static_cast<uint32_t>(std::bit_cast<uint64_t>(value) >> 32);
  } else if constexpr (std::is_same_v<T, float>) {
    rows[0][lane] = std::isnan(value) ? kCanonicalNan : std::bit_cast<uint32_t>(value);
  } else {
    rows[0][lane] = static_cast<uint32_t>(int64_t{value});
  }
}

template <auto kFunction, typename Signature = decltype(kFunction)>
struct Lanewise;

template <auto kFunction, typename Value, typename... Arguments>
struct Lanewise<kFunction, Value (*)(Arguments...)> {
  template <size_t... kIndices>
  static void apply(Warp& warp, const Instruction& instruction, LaneMask lanes,
                    std::index_sequence<kIndices...>) {
    const Row* const sources[] = {&warp.row(instruction.slots[kIndices + 1])...};
    constexpr int kRows = sizeof(Value) == 8 ? 2 : 1;
    Row staged[kRows];
    Row* const results = lanes == kAllLanes ? &warp.writable_row(instruction.slots[0]) : staged;
    // A result may replace a source, but no lane touches another's.
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (int lane = 0; lane < kLanes; ++lane) {
      write_lane(results, lane, kFunction(read_lane<Arguments>(sources[kIndices], lane)...));
    }
    if (lanes != kAllLanes) warp.write(instruction.slots[0], staged, kRows, lanes);
  }

  [[gnu::flatten]] static void run(Warp& warp, const Instruction& instruction, LaneMask lanes) {
    apply(warp, instruction, lanes, std::index_sequence_for<Arguments...>());
  }
};

/// Writes `kFunction` of the other slots to the first.
template <auto kFunction>
constexpr Handler kLanewise = Lanewise<kFunction>::run;

// What many instructions are composed of.

inline uint32_t identity(uint32_t a) { return a; }
inline bool logical_not(bool a) { return !a; }
inline bool logical_and(bool a, bool b) { return a & b; }
inline bool logical_or(bool a, bool b) { return a | b; }
inline bool logical_xor(bool a, bool b) { return a != b; }
inline int32_t sign_word(int32_t a) { return a >> 31; }

inline Halves add_wide(Halves a, Halves b) {
  const uint32_t low = a.low + b.low;
  return {low, a.high + b.high + (low < a.low)};
}

template <typename T>
T add(T a, T b) {
  return a + b;
}

template <typename T>
T subtract(T a, T b) {
  return a - b;
}

template <typename T>
T multiply(T a, T b) {
  return a * b;
}

template <typename To, typename From>
To convert(From a) {
  return static_cast<To>(a);
}

}  // namespace frit::emulator
