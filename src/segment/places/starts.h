#pragma once

#include <cstdint>

#include "graph/graph.h"

namespace frit::segment {

/// Whether the host can work with a scalar of this dtype, which it widens to int64.
constexpr bool is_host_integer(DType dtype) {
  return dtype == DType::Bool || dtype == DType::Int32 || dtype == DType::Int64;
}

/// Takes up to three such scalars. Its result is yet to be narrowed to its dtype.
using HostOperator = int64_t (*)(int64_t, int64_t, int64_t);

/// What does the work of `node` on the host; null unless it is plain arithmetic on scalars.
HostOperator host_operator(const graph::Graph& graph, const graph::Node& node);

}  // namespace frit::segment
