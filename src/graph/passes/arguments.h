#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "frit/array.h"
#include "graph/graph.h"

namespace frit::graph {

/// An input's shape as the user wrote it, with -1 for a symbol.
std::vector<int64_t> declared_extents(const Shape& shape);

/// The errors of these two start with `name`. A graph that checks something needs no output.
void require_output(std::string_view name, const Graph& graph);
void require_input_count(std::string_view name, size_t declared, size_t given);

/// The values that `arguments` give to the graph's symbols. Raises an error if the graph has no
/// output, or if their number, kinds, ranks, dtypes or fixed extents are not those declared.
std::vector<int64_t> bind_symbols(const Graph& graph, std::span<const Argument> arguments);

/// What a complex scalar input takes from an argument that `bind_symbols` has accepted.
ComplexNumber as_complex_number(const Argument& argument);

}  // namespace frit::graph
