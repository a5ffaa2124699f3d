#pragma once

#include "kernel/lower/context.h"

namespace frit::kernel {

/// How often some code runs in the example call, for the report.
struct Frequency {
  /// Entries into the loop.
  double entries = 1;
  /// Trips for each entry.
  double trips = 1;
};

/// Emits the body of `stage` for the innermost loop of `scope`, which makes at least one trip:
/// whole vectors of `lanes`, and then the edges.
void lower_vector_loop(Context& context, int stage, int lanes, const sym::Scope& scope,
                       Frequency frequency);

/// Emits the body of `stage` once, with no vectors.
void lower_scalar_body(Context& context, int stage, const sym::Scope& scope, double entries);

}  // namespace frit::kernel
