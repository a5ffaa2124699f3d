#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <unordered_map>
#include <vector>

#include "frit/array.h"
#include "graph/graph.h"
#include "runtime/plan.h"

namespace frit::compiler {

/// The bound plans of recent calls, by all that their arguments say except addresses and the values
/// of scalars that no shape uses. A hit needs no check and no guard.
class SignatureCache {
 public:
  explicit SignatureCache(const graph::Graph& graph);

  std::shared_ptr<const runtime::BoundPlan> find(std::span<const Argument> arguments) const;
  void insert(std::span<const Argument> arguments, std::shared_ptr<const runtime::BoundPlan> plan);

 private:
  struct Entry {
    std::vector<int64_t> signature;
    std::shared_ptr<const runtime::BoundPlan> plan;
  };

  /// Calls `visit` on each word of the signature.
  template <typename Visit>
  void spell(std::span<const Argument> arguments, Visit visit) const;
  uint64_t hash(std::span<const Argument> arguments) const;

  /// For each input.
  std::vector<uint8_t> is_used_in_shapes_;
  mutable std::mutex mutex_;
  std::unordered_map<uint64_t, Entry> entries_;
};

}  // namespace frit::compiler
