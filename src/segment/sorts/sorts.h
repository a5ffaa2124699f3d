#pragma once

#include "graph/passes/rebuild.h"
#include "segment/example.h"

namespace frit::segment {

/// Gives each sort of a computed tensor one copy of it in memory, from which the gather of its
/// values reads too. A top-k of a large one instead becomes a loop over chunks of rows, with all
/// that only it needs: see `RowChunks`.
graph::Rewritten store_sort_operands(const Example& example, int64_t chunk_bytes);

}  // namespace frit::segment
