#include "api/model/inputs.h"

#include <algorithm>
#include <ranges>

#include "compiler/call/overlaps.h"
#include "support/fail.h"

namespace frit::api {
namespace {

/// Null for a scalar, and for a malformed view, which the executable reports.
const ArrayView* array_in(const Argument& argument) {
  const auto* array = std::get_if<ArrayView>(&argument);
  return array != nullptr && array->sizes.size() == array->strides.size() ? array : nullptr;
}

void check_order(const ModelInput& input, const ArrayView& array) {
  if (!input.required_order || input.required_order->size() != array.sizes.size()) return;
  if (std::ranges::count(array.sizes, 0) != 0) return;
  int64_t dense_stride = 1;
  for (const int axis : *input.required_order | std::views::reverse) {
    if (array.sizes[axis] != 1 && array.strides[axis] != dense_stride) {
      fail(
          "execute: the model's results depend on the layout of {}, whose strides are {}; pass it "
          "with no gaps and its axes in the order {}, as in the export",
          input.name, bracketed(array.strides), bracketed(*input.required_order));
    }
    dense_stride *= array.sizes[axis];
  }
}

}  // namespace

void check_memory(std::span<const ModelInput> inputs, std::span<const Argument> arguments) {
  for (size_t own = 0; own < inputs.size(); ++own) {
    const ArrayView* array = array_in(arguments[own]);
    if (array == nullptr) continue;
    check_order(inputs[own], *array);
    if (!inputs[own].is_updated) continue;
    for (size_t other = 0; other < inputs.size(); ++other) {
      const ArrayView* neighbour = other == own ? nullptr : array_in(arguments[other]);
      if (neighbour != nullptr && compiler::share_elements(*array, *neighbour)) {
        fail("execute: the model updates {}, which shares memory with {}; pass a copy of one",
             inputs[own].name, inputs[other].name);
      }
    }
  }
}

}  // namespace frit::api
