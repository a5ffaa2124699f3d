#include "compiler/call/overlaps.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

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

/// Adds `stride` bytes, from 0 to `most` times.
struct Progression {
  int64_t stride;
  int64_t most;
};

void add_progressions(const ArrayView& array, std::vector<Progression>& progressions) {
  const int width = size_of(array.dtype);
  progressions.push_back({1, width - 1});
  for (size_t axis = 0; axis < array.sizes.size(); ++axis) {
    if (array.sizes[axis] == 1 || array.strides[axis] == 0) continue;
    progressions.push_back({std::abs(array.strides[axis]) * width, array.sizes[axis] - 1});
  }
}

/// By rising stride. One that fills the gaps of the next absorbs it, as dense axes do.
std::vector<Progression> merged(std::vector<Progression> progressions) {
  std::ranges::sort(progressions, {}, &Progression::stride);
  std::vector<Progression> result = {{1, 0}};
  for (const auto& [stride, most] : progressions) {
    Progression& finer = result.back();
    if (stride % finer.stride == 0 && stride / finer.stride <= finer.most + 1) {
      finer.most += stride / finer.stride * most;
    } else {
      result.push_back({stride, most});
    }
  }
  return result;
}

/// `reach` is the greatest sum of the progressions, and `distance` is between 0 and that.
bool can_sum_to(int64_t distance, std::span<const Progression> progressions, int64_t reach) {
  if (progressions.empty()) return true;
  const auto [stride, most] = progressions.back();
  const int64_t rest = reach - stride * most;
  for (int64_t count = std::min(most, distance / stride); count >= 0; --count) {
    const int64_t left = distance - count * stride;
    if (left > rest) break;
    if (can_sum_to(left, progressions.first(progressions.size() - 1), rest)) return true;
  }
  return false;
}

}  // namespace

// Count the bytes of `a` up from its first, and those of `b` down from its last. The two meet if
// the sum of `stride * index`, over the axes of both and the bytes of their elements, can be the
// distance between those ends. That is a bounded subset sum, which is quick for strides.
bool share_elements(const ArrayView& a, const ArrayView& b) {
  const auto [a_begin, a_end] = runtime::reach_of(a);
  const auto [b_begin, b_end] = runtime::reach_of(b);
  if (a_begin == a_end || b_begin == b_end) return false;
  const int64_t gap = reinterpret_cast<intptr_t>(b.data) - reinterpret_cast<intptr_t>(a.data);
  const int64_t distance = gap + b_end - 1 - a_begin;
  const int64_t reach = (a_end - 1 - a_begin) + (b_end - 1 - b_begin);
  if (distance < 0 || distance > reach) return false;

  std::vector<Progression> progressions;
  add_progressions(a, progressions);
  add_progressions(b, progressions);
  return can_sum_to(distance, merged(std::move(progressions)), reach);
}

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
          "strides are {}; pass a copy",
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
