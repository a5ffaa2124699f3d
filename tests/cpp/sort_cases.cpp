#include "sort_cases.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <random>
#include <vector>

#include "elementwise_cases.h"
#include "reference/tensors.h"
#include "support/fail.h"
#include "support/text.h"

namespace frit {
namespace {

Executable top_k_indices(const SortKind& kind) {
  const auto [dtype, is_descending] = kind;
  Fusion fusion;
  const Tensor keys = fusion.define_tensor({-1, -1}, dtype);
  fusion.add_output(ops::topk(keys, fusion.define_scalar(DType::Int64), -1, is_descending).indices);
  return Executable(fusion);
}

}  // namespace

std::string name_of(const SortKind& kind) {
  return to_string(std::get<DType>(kind)) + (std::get<bool>(kind) ? "_descending" : "_ascending");
}

Array rows_to_sort(DType dtype, std::span<const Keys> rows, int64_t length) {
  const Column extremes = awkward_values(dtype);
  std::mt19937_64 random(length);
  const auto draw = [&](Keys keys, int64_t position) {
    const uint64_t bits = random();
    switch (keys) {
      case Keys::AnyBits: return from_bits(bits, dtype);
      case Keys::Extreme: return extremes[bits % extremes.size()];
      case Keys::Clustered: return from_bits(bits & 0x8000'0100'8001'003f, dtype);
      case Keys::Narrow: return from_bits(bits % 100, dtype);
      case Keys::AllEqual: return Literal::of(bits % 2 == 0 ? 0.0 : -0.0, dtype);
      case Keys::Rising: return Literal::of(position - 10, dtype);
      case Keys::Falling: return Literal::of(10 - position, dtype);
    }
    unreachable();
  };
  const Array array(Layout::row_major(dtype, {std::ssize(rows), length}));
  void* next = array.data();
  for (const Keys keys : rows) {
    for (int64_t position = 0; position < length; ++position) {
      const Literal key = draw(keys, position);
      next = mempcpy(next, &key.bits, size_of(dtype));
    }
  }
  return array;
}

TopK::TopK(const SortKind& kind, Device device)
    : dtype_(std::get<DType>(kind)), device_(device), executable_(top_k_indices(kind)) {}

void TopK::expect_right(int64_t length, int64_t count, std::span<const Keys> rows) const {
  const Array keys = rows_to_sort(dtype_, rows, length);
  const Array placed = Array::copy_of(keys.view(), device_);
  expect_indices(executable_.run(std::vector<Argument>{placed.view(), Number(count)})[0], keys);
}

void TopK::expect_indices(const Array& indices, const Array& keys) const {
  const int64_t count = indices.layout().sizes[1];
  const auto actual = reference::elements_of<int64_t>(Array::copy_of(indices.view(), {}));
  const auto expected = reference::elements_of<int64_t>(
      executable_.interpret(std::vector<Argument>{keys.view(), Number(count)})[0]);
  if (actual == expected) return;
  const auto place = std::ranges::mismatch(actual, expected).in1 - actual.begin();
  FAIL() << strformat("of the first {} in {}, element [{}, {}] is {}, not {}", count,
                      bracketed(keys.layout().sizes), place / count, place % count, actual[place],
                      expected[place]);
}

}  // namespace frit
