#pragma once

#include <set>
#include <vector>

#include "kernel/ir/ir.h"
#include "kernel/lower/context.h"
#include "schedule/ir/buffer.h"

namespace frit::kernel {

/// A store that could bypass the cache.
struct StreamingStore {
  Id store = 0;
  schedule::Buffer buffer;
  /// In bytes, given a buffer on a line boundary.
  int alignment = 0;
  bool is_in_long_run = false;
  Id condition = 0;
};

struct CpuContext final : Context {
  using Context::Context;

  std::vector<StreamingStore> streamable;
  /// The buffers that have a store which cannot stream.
  std::set<schedule::Buffer> ragged;
};

/// Decides, at the end, which stores bypass the cache. A line that gets both kinds of store costs
/// far more than either kind alone, so a store streams only in the middle of a long run, or where
/// every store to its buffer can.
void mark_streaming_stores(CpuContext& context);

/// How often some code runs in the example call, for the report.
struct Frequency {
  /// Entries into the loop.
  double entries = 1;
  /// Iterations for each entry.
  double iterations = 1;
};

/// Emits the body of `stage` for the innermost loop of `scope`, which makes at least one iteration:
/// whole vectors of `lanes`, and then the edges.
void lower_vector_loop(CpuContext& context, int stage, int lanes, const sym::Scope& scope,
                       Frequency frequency);

/// Emits the body of `stage` once, with no vectors.
void lower_scalar_body(Context& context, int stage, const sym::Scope& scope, double entries);

}  // namespace frit::kernel
