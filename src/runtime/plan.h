#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "frit/array.h"
#include "runtime/device.h"
#include "runtime/kernel.h"
#include "symbolic/expr.h"
#include "symbolic/guards.h"

namespace frit::runtime {

/// An input, an output or an intermediate.
struct Tensor {
  std::string name;
  DType dtype = DType::Float32;
  std::vector<sym::Expr> sizes;
  std::vector<sym::Expr> strides;

  struct Alias {
    /// An input, or an earlier output.
    int base = 0;
    /// In elements.
    sym::Expr offset;
  };
  /// For an output that is a view.
  std::optional<Alias> alias;
};

/// A `Launch`, in terms of the plan's parameters.
struct SymbolicLaunch {
  struct Grid {
    std::vector<sym::Expr> extents;
    sym::Expr work;
    sym::Expr shared_bytes;
  };

  std::vector<sym::Expr> integers;
  std::vector<Grid> grids;
  sym::Expr scratch_bytes;
  sym::Expr bytes_moved;
  /// How many of them the cache can hold.
  int64_t cache_bytes = 0;
};

struct Step {
  std::shared_ptr<const Kernel> kernel;
  /// Positions among the plan's tensors. An intermediate is allocated by the first step to write
  /// it.
  std::vector<int> inputs;
  std::vector<int> outputs;
  /// The intermediates that no later step reads.
  std::vector<int> frees;
  SymbolicLaunch launch;
  /// What profilers call it.
  std::string label;
};

/// How to run a graph, for every call that the guards admit. Immutable once built.
struct Plan {
  sym::Guards guards;
  /// The inputs, then the outputs that are returned, then the intermediates.
  std::vector<Tensor> tensors;
  int input_count = 0;
  int output_count = 0;
  std::vector<Step> steps;
};

/// A plan, with every size worked out for one set of shapes and strides, and the device to run on.
class BoundPlan {
 public:
  /// `parameters` include those that the guards derive.
  BoundPlan(std::shared_ptr<const Plan> plan, std::span<const int64_t> parameters, Device& device);

  /// The arguments must have the shapes and strides that it was bound to.
  void run(std::span<const Argument> arguments, OutputAllocator& outputs, Stream stream) const;

  const Plan& plan() const { return *plan_; }
  /// Of an output or an intermediate.
  const Layout& layout(int tensor) const { return layouts_[tensor - plan_->input_count]; }
  const Launch& launch(int step) const { return launches_[step]; }

 private:
  void run_steps(std::span<uint64_t> slots, const Queue& queue) const;

  std::shared_ptr<const Plan> plan_;
  Device& device_;
  std::vector<Layout> layouts_;
  /// For each output.
  std::vector<std::optional<OutputView>> views_;
  std::vector<Launch> launches_;
  /// Whether the calling thread has much to do, which it never has for a GPU.
  bool is_long_ = false;
};

/// Tells an `OutputAllocator` of long work for as long as it lives.
class LongWork {
 public:
  explicit LongWork(OutputAllocator& caller) : caller_(caller) { caller_.begin_long_work(); }
  ~LongWork() { caller_.end_long_work(); }
  LongWork(const LongWork&) = delete;
  LongWork& operator=(const LongWork&) = delete;

 private:
  OutputAllocator& caller_;
};

/// How many kernels this process has run.
int64_t launch_count();

}  // namespace frit::runtime
