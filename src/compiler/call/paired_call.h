#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <string_view>
#include <vector>

#include "frit/array.h"
#include "graph/graph.h"

namespace frit::compiler {

/// The arguments of a graph with complex values, as `graph::as_pairs` of that graph takes them.
class PairedArguments {
 public:
  /// Raises an error unless they fit `graph`.
  PairedArguments(const graph::Graph& graph, std::span<const Argument> arguments);

  std::span<const Argument> span() const { return arguments_; }

 private:
  std::deque<std::vector<int64_t>> extents_;
  std::vector<Argument> arguments_;
};

/// Where a plan asks for an output of pairs, this asks `caller` for the complex one of `graph`.
class PairedOutputs final : public OutputAllocator {
 public:
  PairedOutputs(const graph::Graph& graph, OutputAllocator& caller)
      : graph_(graph), caller_(caller) {}

  void* allocate(const Layout& layout) override;

  void* allocate_temporary(size_t bytes) override { return caller_.allocate_temporary(bytes); }
  void free_temporary(void* memory) noexcept override { caller_.free_temporary(memory); }
  void begin_long_work() override { caller_.begin_long_work(); }
  void end_long_work() noexcept override { caller_.end_long_work(); }
  void begin_kernel(int number, std::string_view label) override {
    caller_.begin_kernel(number, label);
  }
  void end_kernel() override { caller_.end_kernel(); }

 private:
  const graph::Graph& graph_;
  OutputAllocator& caller_;
  size_t next_output_ = 0;
};

}  // namespace frit::compiler
