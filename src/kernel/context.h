#pragma once

#include <map>

#include "kernel/builder.h"
#include "kernel/census.h"
#include "kernel/indices.h"
#include "kernel/streaming.h"
#include "schedule/schedule.h"
#include "support/target.h"

namespace frit::kernel {

/// What the parts of lowering share.
struct Context {
  Context(const schedule::Schedule& schedule, const Target& target, Kernel& kernel)
      : schedule(schedule), target(target), builder(kernel), indices(builder) {}

  const schedule::Schedule& schedule;
  const Target& target;
  Builder builder;
  Indices indices;
  Streaming streaming;
  Census census;
  /// The scratch buffer that each stage filled last.
  std::map<int, Id> scratch;
};

}  // namespace frit::kernel
