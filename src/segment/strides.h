#pragma once

#include <vector>

#include "segment/example.h"

namespace frit::segment {

/// For each node, about how its axes lie in the memory that it is computed from, or that it is
/// stored in. Kernels lay their results out like their inputs, so this foretells their layouts.
std::vector<Sizes> guess_strides(const Example& example, const std::vector<Shape>& input_strides);

/// Adds the guesses for the nodes that `strides` has none for yet, in a graph that is growing.
void guess_more_strides(const Example& example, const std::vector<Shape>& input_strides,
                        std::vector<Sizes>& strides);

/// Those of a dense tensor whose axes lie in `order`, outermost first.
Sizes example_strides(const Example& example, Value value, const std::vector<int>& order);

}  // namespace frit::segment
