#pragma once

#include <map>
#include <vector>

#include "kernel/builder.h"
#include "kernel/census.h"
#include "kernel/indices.h"
#include "kernel/streaming.h"
#include "schedule/schedule.h"
#include "support/target.h"

namespace frit::kernel {

/// The variables that hold a running result: one for whole vectors, and one for anything narrower.
struct Carry {
  Id vector = 0;
  Id scalar = 0;
};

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
  /// Each scratch buffer, as it was last filled.
  std::map<int, Id> scratch;
  /// By stage, while its loops that carry values are open: one for each of its unrolled results.
  std::map<int, std::vector<Carry>> carries;

  Id address_of(schedule::Buffer buffer, DType dtype) {
    using Kind = schedule::Buffer::Kind;
    if (buffer.kind == Kind::Scratch) return scratch.at(buffer.position);
    const size_t skipped = buffer.kind == Kind::Output ? schedule.graph().inputs().size() : 0;
    return builder.add({dtype}, BufferParameter{static_cast<int>(skipped) + buffer.position});
  }
};

}  // namespace frit::kernel
