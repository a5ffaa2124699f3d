#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <tuple>

#include "frit/frit.h"

// What each back end's sort is tried on.

namespace frit {

enum class Keys : uint8_t {
  AnyBits,
  /// The ends of the range, infinities, NaNs and zeros of both signs.
  Extreme,
  /// Clusters within clusters, so that keys tie in their top bits more than once.
  Clustered,
  /// From 0 to 99, which one digit tells apart.
  Narrow,
  AllEqual,
  Rising,
  Falling,
};

inline constexpr std::array kAllKeys = {Keys::AnyBits, Keys::Extreme,  Keys::Clustered,
                                        Keys::Narrow,  Keys::AllEqual, Keys::Rising,
                                        Keys::Falling};

/// A dtype, and whether the order is descending.
using SortKind = std::tuple<DType, bool>;

inline constexpr auto kSortKinds = std::to_array<SortKind>({{DType::Float32, false},
                                                            {DType::Float32, true},
                                                            {DType::Float64, false},
                                                            {DType::Float64, true},
                                                            {DType::Int32, false},
                                                            {DType::Int32, true},
                                                            {DType::Int64, false},
                                                            {DType::Int64, true}});

/// "float32_descending"
std::string name_of(const SortKind& kind);

/// A matrix with a row for each of `rows`.
Array rows_to_sort(DType dtype, std::span<const Keys> rows, int64_t length);

/// The indices of a top-k, whose inputs are a matrix and a count.
class TopK {
 public:
  explicit TopK(const SortKind& kind, Device device = {});

  const Executable& executable() const { return executable_; }

  /// Runs it, and compares that with the interpreter.
  void expect_right(int64_t length, int64_t count, std::span<const Keys> rows = kAllKeys) const;
  /// `keys` is on the CPU.
  void expect_indices(const Array& indices, const Array& keys) const;

 private:
  DType dtype_;
  Device device_;
  Executable executable_;
};

}  // namespace frit
