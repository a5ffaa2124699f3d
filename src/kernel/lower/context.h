#pragma once

#include <map>
#include <optional>
#include <vector>

#include "kernel/ir/builder.h"
#include "kernel/lower/accumulator.h"
#include "kernel/lower/census.h"
#include "kernel/lower/indices.h"
#include "schedule/ir/schedule.h"
#include "target/target.h"

namespace frit::kernel {

struct Lowered {
  Kernel kernel;
  std::vector<AccessReport> accesses;
};

inline std::string to_string(const Lowered& lowered) { return to_string(lowered.kernel); }

struct Scanned {
  /// Over the threads up to this one, and over them all.
  Id prefix = 0;
  Id total = 0;
};

/// What the parts of lowering share.
class Context {
 public:
  Context(const schedule::Schedule& schedule, const Target& target,
          DType index_dtype = DType::Int64);
  virtual ~Context() = default;

  /// For a scratch buffer, it is the one that was last placed.
  Id address_of(schedule::Buffer buffer);
  void place_scratch(schedule::Buffer buffer, Id address);
  /// The inverse of `address_of`.
  schedule::Buffer buffer_at(Id address) const { return buffers_.at(address); }

  /// Whether every load from a buffer takes its value from the register that was stored.
  virtual bool holds_in_registers(Id /*buffer*/) const { return false; }
  /// Scans a value across the `threads` that divide the loop which fills scratch buffer `buffer`.
  virtual Scanned scan(graph::Op /*combiner*/, Id value, int /*threads*/, int /*buffer*/) {
    return {value, value};
  }

  const schedule::Schedule& schedule;
  const Target& target;
  Kernel kernel;
  Builder builder;
  Indices indices;
  Census census;
  /// By stage, while its accumulating loops are open.
  std::map<int, Accumulators> accumulators;
  /// Whether the GEMM that is being lowered must be right for infinities and NaNs too.
  bool is_careful = false;

 private:
  std::map<schedule::Buffer, Id> scratch_;
  std::map<Id, schedule::Buffer> buffers_;
};

}  // namespace frit::kernel
