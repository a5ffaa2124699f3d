#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "kernel/ir/ir.h"

namespace frit::kernel {

/// Appends instructions to a kernel. It computes each value once, and as far out of the open loops
/// as its operands allow, so that lowering need not think about either.
class Builder {
 public:
  explicit Builder(Kernel& kernel, DType index_dtype = DType::Int64)
      : kernel_(kernel), index_dtype_(index_dtype) {}

  Kernel& kernel() const { return kernel_; }
  /// Of offsets and counters.
  DType index_dtype() const { return index_dtype_; }
  Type type(Id id) const { return kernel_.type(id); }

  /// The instructions that `fill` adds.
  Block nest(const std::function<void()>& fill);
  /// Loads are hoisted out of it, so a loop that may make no iteration belongs in a `branch`.
  void loop(Id begin, Id end, int64_t step, const std::function<void(Id counter)>& fill);
  /// A loop from 0 whose body is `iterations` calls of `fill`. The last of those may be past `end`.
  void unrolled_loop(Id end, int64_t step, int iterations,
                     const std::function<void(Id counter)>& fill);
  /// No load or failure is hoisted out of it.
  void branch(Id condition, const std::function<void()>& fill);
  /// Nothing that `fill` adds is hoisted out of the block that is open now.
  void confine(const std::function<void()>& fill);

  /// A value, a load or a `FailIf`, unless an equal one is in scope.
  Id add(Type type, Operation operation);
  /// An instruction that must run just here: one that writes, or that reads what may be written.
  Id append(Type type, Operation operation);

  /// Store-to-load forwarding: `value` stands for this load until the open block closes.
  void remember(const Load& load, Id value);
  /// The value of an equal instruction that is in scope.
  std::optional<Id> find(Type type, Operation operation) const;

  Id constant(Type type, const Number& value);
  Id integer(int64_t value) { return constant({index_dtype_}, value); }
  Id identity(graph::Op combiner, Type type) {
    return add(type, Constant{graph::identity(combiner, type.dtype)});
  }
  /// Scalar operands beside vectors are splatted.
  Id apply(graph::Op op, DType result, std::vector<Id> operands);
  /// For operators whose result has the dtype of their operands.
  Id apply(graph::Op op, Id a, Id b) { return apply(op, type(a).dtype, {a, b}); }
  /// `Add`, `Sub` or `Mul`, of indices.
  Id index(graph::Op op, Id a, Id b);
  Id plus_constant(Id value, int64_t n) { return index(graph::Op::Add, value, integer(n)); }
  Id times_constant(Id value, int64_t n) { return index(graph::Op::Mul, value, integer(n)); }
  Id cast(Id value, DType dtype);
  /// `sum + a * b`. With `skips_zeros` it is `sum` where `a` is zero, whatever `b` is.
  Id multiply_add(Id a, Id b, Id sum, bool skips_zeros);
  Id splat(Id value, int lanes);
  Id shuffle(std::vector<Id> sources, std::vector<int> picks);
  /// A scalar stays as it is.
  Id combine_lanes(graph::Op combiner, Id value);
  /// Both, either of which may be absent.
  Mask intersect(Mask a, Mask b);

  Id variable(Id initial) { return append(type(initial), Variable{initial}); }
  Id read(Id variable) { return append(type(variable), Read{variable}); }
  void assign(Id variable, Id value) { append({}, Assign{variable, value}); }

 private:
  struct OpenBlock {
    Block block;
    bool is_branch = false;
    /// The values to forget when it closes.
    std::vector<std::map<Instruction, Id>::iterator> known;
  };

  Id create(Instruction instruction, int depth);
  Block fill_block(bool is_branch, const std::function<void()>& fill);
  int innermost() const { return static_cast<int>(open_.size()) - 1; }

  Kernel& kernel_;
  DType index_dtype_;
  std::vector<OpenBlock> open_;
  int least_depth_ = 0;
  /// For each instruction, the depth of the outermost block that can use it.
  std::vector<int> depths_;
  std::map<Instruction, Id> known_;
};

}  // namespace frit::kernel
