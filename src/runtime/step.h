#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "runtime/communicator.h"
#include "runtime/device.h"
#include "runtime/kernel.h"
#include "support/collective.h"
#include "symbolic/expr.h"

// One thing that a plan does. Expressions are in terms of the plan's parameters, and offsets and
// strides count bytes.

namespace frit::runtime {

struct Plan;
class BoundPlan;

/// Moves an address by `stride` times a start, which is first clamped between 0 and `last`.
struct Shift {
  /// Where to find the start. That depends on whose shift it is.
  int start = 0;
  sym::Expr last;
  sym::Expr stride;
};

/// Where in one of the plan's tensors a step reads or writes.
struct Operand {
  /// An operand with no elements has no tensor.
  std::optional<int> tensor;
  sym::Expr offset;
  /// Their starts are among the plan's `integers`.
  std::vector<Shift> shifts;
};

/// A start that is in a tensor, and so is known only when its step runs.
struct HeldStart {
  /// This and the start are positions among the step's operands.
  int operand = 0;
  Shift shift;
  DType dtype = DType::Int64;
  /// If not, a start that would need clamping is an error.
  bool clamps = false;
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

/// On a GPU the kernel itself follows the held starts.
struct KernelStep {
  std::shared_ptr<const Kernel> kernel;
  SymbolicLaunch launch;
  /// What reports and profilers call it.
  int number = 0;
  std::string label;
};

/// From the first operand to the last, which are dense.
struct CollectiveStep {
  CollectiveKind kind = CollectiveKind::AllReduce;
  ops::Combine reduction = ops::Combine::Sum;
  DType dtype = DType::Float32;
  /// As a `Transfer` has it.
  sym::Expr count;
  Groups groups;
  /// If there is one, it runs the collective, and later steps may run meanwhile.
  std::shared_ptr<const ForeignCollective> foreign;
};

/// The inputs are those of the body, after its counter. The body updates some in place. For each of
/// its outputs the step has two, the result and a spare, which the iterations write alternately.
struct LoopStep {
  /// Positive.
  sym::Expr count;
  std::shared_ptr<const Plan> body;
  /// For each output of the body, the input that it becomes in the next iteration.
  std::vector<int> next_inputs;
};

struct Step {
  std::variant<KernelStep, CollectiveStep, LoopStep> action;
  /// The inputs, of which the last are the held starts, and then the outputs. An intermediate is
  /// allocated by the first step that has it.
  std::vector<Operand> operands;
  int input_count = 0;
  std::vector<HeldStart> held_starts;
  /// The intermediates that no later step has.
  std::vector<int> frees;
  /// How many of the plan's foreign collectives, from the first on, must end before it starts.
  int awaited = 0;

  template <typename Action>
  const Action* as() const {
    return std::get_if<Action>(&action);
  }

  bool is_foreign() const {
    return as<CollectiveStep>() != nullptr && as<CollectiveStep>()->foreign;
  }
};

/// The foreign collectives that a call has started.
class InFlight {
 public:
  InFlight() = default;
  InFlight(const InFlight&) = delete;
  InFlight& operator=(const InFlight&) = delete;
  /// After an error it waits for the rest, whose memory is about to be freed.
  ~InFlight();

  void add(ForeignCollective::Wait wait) { waits_.push_back(std::move(wait)); }
  /// Waits for the first `count` that were added.
  void await(size_t count);
  void await_all() { await(waits_.size()); }

 private:
  std::vector<ForeignCollective::Wait> waits_;
  size_t ended_ = 0;
};

/// A step, with every size worked out.
class BoundStep {
 public:
  /// `step` must outlive it.
  BoundStep(const Step& step, std::span<const int64_t> parameters, Device& device);

  /// Of an operand, but for its held starts. `slots` has the address of each of the plan's tensors,
  /// and `integers` the value of each of its integers.
  uint64_t address(int operand, std::span<const uint64_t> slots,
                   std::span<const int64_t> integers) const;

  /// Runs a kernel or a collective. Only the latter needs the communicator. `addresses` has one for
  /// each operand, which it may change.
  void run(std::span<uint64_t> addresses, const Queue& queue, Communicator* communicator) const;
  /// Takes the place of `run` for a foreign collective.
  ForeignCollective::Wait start(std::span<uint64_t> addresses, const Queue& queue) const;

  /// Whether `run` reads held starts itself. On a GPU it must then wait for the stream.
  bool reads_starts_on_host() const { return reads_starts_on_host_; }

  const Step& step() const { return *step_; }
  int operand_count() const { return static_cast<int>(operands_.size()); }
  bool is_foreign() const { return step_->is_foreign(); }
  bool is_loop() const { return body_ != nullptr; }
  /// Of a kernel.
  const Launch& launch() const { return launch_; }
  /// Of a collective or a loop.
  int64_t count() const { return count_; }
  /// Of a loop.
  const BoundPlan& body() const { return *body_; }

 private:
  struct BoundShift {
    int start = 0;
    int64_t last = 0;
    int64_t stride = 0;

    int64_t bytes(int64_t value) const;
  };

  struct BoundOperand {
    /// Negative for none.
    int tensor = 0;
    int64_t offset = 0;
    std::vector<BoundShift> shifts;
  };

  Transfer transfer(std::span<const uint64_t> addresses) const;
  void follow_held_starts(std::span<uint64_t> addresses, const Queue& queue) const;

  const Step* step_;
  std::vector<BoundOperand> operands_;
  std::vector<BoundShift> held_starts_;
  bool reads_starts_on_host_;
  Launch launch_;
  int64_t count_ = 0;
  std::shared_ptr<const BoundPlan> body_;
};

/// How many kernels this process has run.
int64_t launch_count();
/// For kernels that run in a recording, and not through `BoundStep::run`.
void count_launches(int64_t count);

}  // namespace frit::runtime
