#pragma once

#include <map>
#include <optional>
#include <vector>

#include "kernel/ir/builder.h"
#include "kernel/ir/streaming.h"
#include "kernel/lower/census.h"
#include "kernel/lower/indices.h"
#include "schedule/ir/schedule.h"
#include "support/target.h"

namespace frit::kernel {

class Team;

/// The variables that hold a running result: one for whole vectors, and one for anything narrower.
struct Carry {
  Id vector = 0;
  Id scalar = 0;
  /// For a sum of exponentials: see `kernel/exponentials.h`.
  std::optional<Id> peak;
};

/// What the parts of lowering share.
class Context {
 public:
  Context(const schedule::Schedule& schedule, const Target& target, Kernel& kernel,
          DType index_dtype = DType::Int64);

  /// For a scratch buffer, it is the one that was last placed.
  Id address_of(schedule::Buffer buffer);
  void place_scratch(schedule::Buffer buffer, Id address);
  /// The inverse of `address_of`.
  schedule::Buffer buffer_at(Id address) const { return buffers_.at(address); }

  const schedule::Schedule& schedule;
  const Target& target;
  Builder builder;
  Indices indices;
  Streaming streaming;
  Census census;
  /// By stage, while its loops that carry values are open: one for each of its unrolled results.
  std::map<int, std::vector<Carry>> carries;
  /// On a GPU: the team of the nest that is being lowered.
  Team* team = nullptr;

 private:
  std::map<schedule::Buffer, Id> scratch_;
  std::map<Id, schedule::Buffer> buffers_;
};

}  // namespace frit::kernel
