#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "frit/array.h"
#include "graph/graph.h"
#include "runtime/plan.h"

namespace frit::compiler {

/// All that decides which plan a call gets.
struct Call {
  std::span<const Argument> arguments;
  /// If the caller named one.
  std::optional<Device> device;
  bool inputs_overlap = false;
};

/// The bound plans of recent calls, by all that they say except the values of scalars that no shape
/// uses, and addresses, of which a GPU's alignments count. A hit needs no check and no guard.
class SignatureCache {
 public:
  explicit SignatureCache(const graph::Graph& graph);

  std::shared_ptr<const runtime::BoundPlan> find(const Call& call);
  void insert(const Call& call, std::shared_ptr<const runtime::BoundPlan> plan);

 private:
  struct Entry {
    std::vector<int64_t> signature;
    std::shared_ptr<const runtime::BoundPlan> plan;
  };

  /// Of the signature.
  template <typename Visit>
  void for_each_word(const Call& call, Visit visit) const;
  uint64_t hash(const Call& call) const;
  bool matches(const Entry& entry, const Call& call) const;

  /// For each input.
  std::vector<uint8_t> is_used_in_shapes_;
  std::mutex mutex_;
  std::unordered_map<uint64_t, Entry> entries_;
  /// The entry last found, if any. Most calls repeat the one before, and then need no hash.
  const Entry* latest_ = nullptr;
};

}  // namespace frit::compiler
