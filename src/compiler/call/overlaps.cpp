#include "compiler/call/overlaps.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "compiler/call/shared_elements.h"
#include "runtime/placement.h"
#include "support/fail.h"
#include "support/inline_buffer.h"

namespace frit::compiler {
namespace {

/// Addresses from `begin` up to `end`.
struct Span {
  intptr_t begin;
  intptr_t end;
  bool is_target;
};

Span span_of(const Argument& argument) {
  const auto* array = std::get_if<ArrayView>(&argument);
  if (array == nullptr || array->sizes.size() != array->strides.size()) return {0, 0};
  const auto first = reinterpret_cast<intptr_t>(array->data);
  const auto [begin, end] = runtime::reach_of(*array);
  return begin == end ? Span{0, 0} : Span{first + begin, first + end};
}

/// Whether each axis steps clear of all those with smaller strides.
bool has_distinct_elements(const ArrayView& array) {
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (size_t axis = 0; axis < array.sizes.size(); ++axis) {
    if (array.sizes[axis] == 0) return true;
    if (array.sizes[axis] > 1) axes.emplace_back(std::abs(array.strides[axis]), array.sizes[axis]);
  }
  std::ranges::sort(axes);
  int64_t reach = 0;
  for (const auto& [stride, size] : axes) {
    if (stride <= reach) return false;
    reach += stride * (size - 1);
  }
  return true;
}

}  // namespace

Overlaps::Overlaps(const graph::Graph& graph) {
  for (const graph::Output& output : graph.outputs()) {
    if (output.updates) targets_.push_back(*output.updates);
  }
}

bool Overlaps::search(std::span<const Argument> arguments) const {
  const InlineBuffer<Span> spans(arguments.size());
  std::ranges::transform(arguments, spans.span().begin(), span_of);
  for (const size_t target : targets_) {
    if (target < arguments.size()) spans[target].is_target = true;
  }
  std::ranges::sort(spans.span(), {}, &Span::begin);
  intptr_t end_of_any = 0;
  intptr_t end_of_targets = 0;
  for (const Span& span : spans.span()) {
    if (span.begin < (span.is_target ? end_of_any : end_of_targets)) return true;
    end_of_any = std::max(end_of_any, span.end);
    if (span.is_target) end_of_targets = std::max(end_of_targets, span.end);
  }
  return false;
}

void Overlaps::check_targets(std::span<const Argument> arguments) const {
  for (const int target : targets_) {
    const auto& array = std::get<ArrayView>(arguments[target]);
    if (!has_distinct_elements(array)) {
      fail(
          "execute: input {} is updated in place, but overlaps itself: its shape is {} and its "
          "strides are {}; "
          "pass a copy",
          target, bracketed(array.sizes), bracketed(array.strides));
    }
  }
}

void Overlaps::check_targets_apart(std::span<const Argument> arguments) const {
  std::vector<std::pair<Span, int>> spans;
  spans.reserve(targets_.size());
  for (const int target : targets_) spans.emplace_back(span_of(arguments[target]), target);
  std::ranges::sort(spans, {}, [](const auto& entry) { return entry.first.begin; });
  for (auto a = spans.begin(); a != spans.end(); ++a) {
    for (auto b = a + 1; b != spans.end() && b->first.begin < a->first.end; ++b) {
      const auto [first, second] = std::minmax(a->second, b->second);
      if (share_elements(std::get<ArrayView>(arguments[first]),
                         std::get<ArrayView>(arguments[second]))) {
        fail(
            "execute: inputs {} and {} are both updated in place, but share an element, so one "
            "update would be lost; pass a copy of one of them",
            first, second);
      }
    }
  }
}

}  // namespace frit::compiler
