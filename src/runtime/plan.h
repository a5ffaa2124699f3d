#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "frit/array.h"
#include "runtime/arena.h"
#include "runtime/communicator.h"
#include "runtime/device.h"
#include "runtime/step.h"
#include "symbolic/assumptions.h"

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

/// A start of a slice or a checked condition, or a step towards one. Unlike a parameter it may
/// change from call to call, or from one iteration to the next, with no new binding.
struct HostInteger {
  /// The bits of a scalar input.
  struct Input {
    int position = 0;
  };
  /// In terms of the plan's parameters.
  struct Size {
    sym::Expr value;
  };
  /// Of earlier integers.
  struct Formula {
    int64_t (*apply)(int64_t, int64_t, int64_t) = nullptr;
    std::array<int, 3> operands = {};
  };

  std::variant<Input, Size, Formula> source;
  /// Bool, int32 or int64, to which the value is narrowed.
  DType dtype = DType::Int64;
};

/// Raises `message` before the first step, unless that one of the plan's integers is true.
struct HostCheck {
  int condition = 0;
  std::string message;
};

/// Likewise requires a slice's start to be between 0 and `last`. Both are among those integers.
struct StartCheck {
  int start = 0;
  int last = 0;
};

/// How to run a graph, for every call that the guards admit. Immutable once built.
struct Plan {
  /// A loop's body has none of its own.
  sym::Guards guards;
  /// The inputs, then the outputs that are returned, then the intermediates.
  std::vector<Tensor> tensors;
  int input_count = 0;
  int output_count = 0;
  std::vector<HostInteger> integers;
  std::vector<HostCheck> checks;
  std::vector<StartCheck> start_checks;
  std::vector<Step> steps;
};

/// What the ranks compare before each call, so that none goes into a collective alone.
struct Agreement {
  Agreement(Communicator& ranks, std::string text, std::vector<Groups> partitions);

  /// Waits for every rank, and connects the groups. A capture adds a number and words of its own.
  void reach(uint64_t variant = 0, const std::function<std::string()>& describe = {}) const;

  Communicator* communicator;
  /// Their kinds, dtypes and shapes, and the iteration counts of the loops around them.
  std::string collectives;
  /// The distinct ways in which they group the ranks, in the order of the graph.
  std::vector<Groups> partitions;
  uint64_t hash = 0;
};

/// A plan, with every size worked out for one set of shapes and strides, and the device to run on.
class BoundPlan {
 public:
  /// Is given a kernel or a collective, and the addresses for `BoundStep::run`.
  using Act = std::function<void(const BoundStep&, std::span<uint64_t>)>;

  /// `parameters` include those that the guards derive. Running collectives takes an `agreement`.
  BoundPlan(std::shared_ptr<const Plan> plan, std::span<const int64_t> parameters, Device& device,
            std::optional<Agreement> agreement = std::nullopt);

  /// The arguments must have the shapes and strides that it was bound to.
  void run(std::span<const Argument> arguments, OutputAllocator& outputs, Stream stream) const;

  /// The first half of `run`. There is a slot for each of the plan's tensors, and it gives those of
  /// the inputs and the outputs their addresses, or a scalar's bits.
  void fill_slots(std::span<const Argument> arguments, std::span<uint64_t> slots,
                  const Queue& queue) const;
  /// The second half, if `act` runs what it is given. It goes through every iteration of every
  /// loop, and gets and frees the intermediates on the way. It touches no tensor itself, but it
  /// starts and awaits any foreign collectives.
  void walk(std::span<uint64_t> slots, const Queue& queue, const Act& act) const;

  const Plan& plan() const { return *plan_; }
  Device& device() const { return device_; }
  bool is_long() const { return is_long_; }
  const std::vector<BoundStep>& steps() const { return steps_; }
  const std::optional<Agreement>& agreement() const { return agreement_; }
  /// Of an output or an intermediate.
  const Layout& layout(int tensor) const { return layouts_[tensor - plan_->input_count]; }

 private:
  void run_with_others(const Agreement& agreement, std::span<const Argument> arguments,
                       std::span<uint64_t> slots, const Queue& queue) const;
  void place_intermediates();
  void work_out_integers(std::span<const uint64_t> slots, std::span<int64_t> integers) const;
  static void walk_loop(const BoundStep& loop, std::span<const uint64_t> addresses,
                        const Queue& queue, const Act& act);

  /// The first or the last step of an intermediate that is outside the arena.
  struct Milestone {
    int tensor = 0;
    size_t step = 0;
  };

  std::shared_ptr<const Plan> plan_;
  Device& device_;
  std::optional<Agreement> agreement_;
  std::vector<Layout> layouts_;
  /// For each output.
  std::vector<std::optional<OutputView>> views_;
  /// For each of the plan's integers, its value if it is a size.
  std::vector<int64_t> sizes_;
  std::vector<BoundStep> steps_;
  Arena arena_;
  /// In the order of the steps.
  std::vector<Milestone> allocations_;
  std::vector<Milestone> releases_;
  /// Summed over the iterations of loops.
  int64_t collective_count_ = 0;
  /// Whether the calling thread has much to do, which it never has for a GPU.
  bool is_long_ = false;
  /// If many of its kernels wake threads, one of those.
  const Kernel* threaded_ = nullptr;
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

}  // namespace frit::runtime
