#include "kernel/checks/validate.h"

#include <algorithm>
#include <vector>

#include "kernel/checks/checks.h"
#include "kernel/ir/queries.h"
#include "support/fail.h"

namespace frit::kernel {
namespace {

using graph::Op;

/// Checks that operands are in scope, and have the types that their users take.
class OperandChecker {
 public:
  explicit OperandChecker(const Kernel& kernel)
      : kernel_(kernel), is_in_scope_(kernel.instructions.size()) {}

  void check_block(const Block& block) {
    for (const Id id : block) {
      user_ = id;
      require(exists(id) && !is_in_scope_[id], "is defined twice, or not at all");
      const Operation& operation = kernel_.instructions[id].operation;
      for (const Id operand : operands_of(operation)) {
        require(exists(operand) && is_in_scope_[operand], "uses v{}, which is out of scope",
                operand);
      }
      std::visit([&](const auto& op) { check(type(id), op); }, operation);
      is_in_scope_[id] = true;
      if (const Block* body = body_of(operation)) {
        check_block(*body);
        is_in_scope_[id] = false;
      }
    }
    for (const Id id : block) is_in_scope_[id] = false;
  }

 private:
  bool exists(Id id) const { return id >= 0 && id < std::ssize(kernel_.instructions); }
  Type type(Id id) const { return kernel_.type(id); }

  template <typename... Operations>
  bool is(Id id) const {
    return is_one_of<Operations...>(kernel_.instructions[id].operation);
  }

  template <typename... Args>
  void require(bool holds, fmt::format_string<Args...> otherwise, Args&&... arguments) const {
    if (!holds) refuse(user_, strformat(otherwise, std::forward<Args>(arguments)...));
  }

  void expect(Id operand, Type wanted) const {
    require(!is<BufferParameter, Scratch, BufferOrZeros, Variable, Barrier, Store, Combine, Copy,
                CommitCopies, AwaitCopies, MultiplyMatrices, Prefetch, FailIf, Assign>(operand),
            "uses v{}, which is not a value", operand);
    require(type(operand) == wanted, "needs v{} to be {}, not {}", operand, wanted, type(operand));
  }

  void expect_index(Id operand, int lanes = 1) const {
    expect(operand, {type(operand).dtype == DType::Int32 ? DType::Int32 : DType::Int64, lanes});
  }

  void expect_result(Type result, Type wanted) const {
    require(result == wanted, "gives {}, not {}", wanted, result);
  }

  void check_access(const Address& address, const Mask& mask, Type moved) const {
    require(is<BufferParameter, Scratch, BufferOrZeros>(address.buffer),
            "accesses something that is no buffer");
    const DType held = type(address.buffer).dtype;
    require(moved.dtype == held, "moves {} in a buffer of {}", moved.dtype, held);
    expect_index(address.offset);
    if (address.lane_offsets) expect_index(*address.lane_offsets, moved.lanes);
    if (mask) expect(*mask, {DType::Bool, type(*mask).lanes == 1 ? 1 : moved.lanes});
  }

  void check_write(const Address& address, const Mask& mask, Id value) const {
    require(!is<BufferOrZeros>(address.buffer), "writes to what may be zeros");
    expect(value, type(value));
    check_access(address, mask, type(value));
    const auto* parameter = kernel_.as<BufferParameter>(address.buffer);
    require(parameter == nullptr || parameter->slot >= kernel_.input_slots, "writes to an input");
  }

  void check_combiner(Op combiner, DType dtype) const {
    const bool is_bitwise = combiner == Op::And || combiner == Op::Or;
    require(graph::is_combiner(combiner) && (!is_bitwise || !is_floating(dtype)),
            "cannot combine {} with {}", dtype, combiner);
  }

  void check_variable(Id variable, Type held) const {
    require(is<Variable>(variable), "names something that is no variable");
    expect_result(held, type(variable));
  }

  /// The instructions that have nothing to check.
  static void check(Type /*result*/, const auto& /*op*/) {}

  void check(Type result, const Constant& op) const {
    expect_result(result, {op.value.dtype, result.lanes});
  }

  void check(Type result, const Parameter& op) const {
    const int slots = kernel_.integer_slot(static_cast<int>(kernel_.integers.size()));
    require(op.slot >= 0 && op.slot < slots && result.lanes == 1, "is no scalar of the launch");
  }

  void check(Type /*result*/, const BufferParameter& op) const {
    require(op.slot >= 0 && op.slot < kernel_.tensor_slots, "is no tensor of the launch");
  }

  void check(Type /*result*/, const Scratch& op) const { expect_index(op.offset); }

  void check(Type result, const BufferOrZeros& op) const {
    check_access({op.buffer, op.offset}, op.condition, result);
  }

  void check(Type result, const Apply& op) const {
    require(std::ssize(op.operands) == graph::info(op.op).arity,
            "has the wrong number of operands");
    const DType dtype = type(op.operands.back()).dtype;
    require(graph::accepts(op.op, dtype), "applies {} to {}", op.op, dtype);
    for (size_t k = 0; k < op.operands.size(); ++k) {
      expect(op.operands[k], {op.op == Op::Where && k == 0 ? DType::Bool : dtype, result.lanes});
    }
    if (op.op == Op::Bitcast) {
      require(graph::accepts(op.op, result.dtype) && size_of(result.dtype) == size_of(dtype),
              "bitcasts to another size, or to bool");
    } else if (op.op != Op::Cast) {
      expect_result(result, {graph::is_comparison(op.op) ? DType::Bool : dtype, result.lanes});
    }
  }

  void check(Type result, const MultiplyAdd& op) const {
    const DType dtype = type(op.a).dtype;
    const bool is_grouped = dtype != result.dtype;
    require(is_grouped ? size_of(result.dtype) == 4 && size_of(dtype) < 4 &&
                             is_floating(dtype) == is_floating(result.dtype)
                       : dtype >= DType::Float32,
            "adds products to a sum of the wrong dtype");
    expect(op.sum, result);
    const int group = size_of(result.dtype) / size_of(dtype);
    for (const Id factor : {op.a, op.b})
      expect(factor,
             {dtype, is_grouped && type(factor).lanes == group ? group : group * result.lanes});
  }

  void check(Type result, const Regroup& op) const {
    const Type from = type(op.value);
    require(from.lanes * size_of(from.dtype) == result.lanes * size_of(result.dtype),
            "changes the number of bytes");
  }

  void check(Type result, const Quotient& op) const {
    expect_index(op.dividend, result.lanes);
    expect(op.dividend, result);
    expect(op.divisor, result);
  }

  void check(Type result, const Splat& op) const { expect(op.scalar, {result.dtype}); }

  void check(Type result, const Shuffle& op) const {
    require(!op.sources.empty(), "has no source");
    const int lanes = type(op.sources[0]).lanes;
    for (const Id source : op.sources) expect(source, {result.dtype, lanes});
    expect_result(result, {result.dtype, static_cast<int>(op.picks.size())});
    const auto is_inside = [&](int pick) {
      return pick >= 0 && pick < lanes * std::ssize(op.sources);
    };
    require(std::ranges::all_of(op.picks, is_inside), "picks a lane that its sources lack");
  }

  void check(Type result, const Permute& op) const {
    expect(op.table, result);
    expect(op.indices, {size_of(result.dtype) == 2 ? DType::Int16 : DType::Int32, result.lanes});
  }

  void check(Type result, const CombineLanes& op) const {
    expect(op.vector, {result.dtype, type(op.vector).lanes});
    expect_result(result, {result.dtype});
    check_combiner(op.combiner, result.dtype);
  }

  void check(Type result, const Exchange& op) const { expect(op.value, result); }
  void check(Type result, const Load& op) const { check_access(op.address, op.mask, result); }
  void check(Type /*result*/, const Store& op) const { check_write(op.address, op.mask, op.value); }

  void check(Type /*result*/, const Combine& op) const {
    check_write(op.address, op.mask, op.value);
    check_combiner(op.combiner, type(op.value).dtype);
  }

  bool is_shared(Id buffer) const {
    const auto* scratch = kernel_.as<Scratch>(buffer);
    return scratch != nullptr && scratch->is_shared;
  }

  void check(Type result, const Copy& op) const {
    check_access(op.from, {}, result);
    check_access(op.to, {}, result);
    expect(op.mask, {DType::Bool});
    require(!is_shared(op.from.buffer) && is_shared(op.to.buffer),
            "copies, but not from global to shared memory");
    require(op.from.width == op.to.width && op.to.width * size_of(result.dtype) >= 4,
            "copies under 4 bytes at once, or at two widths");
  }

  void check(Type result, const LoadMatrices& op) const {
    const DType dtype = type(op.address.buffer).dtype;
    check_access(op.address, {}, {dtype, op.address.width});
    require(is_half(dtype) && is_shared(op.address.buffer) && op.address.width == 8,
            "loads matrices whose rows are not 8 halves in shared memory");
    expect_result(result, {DType::Int32, 4});
  }

  void check(Type /*result*/, const MultiplyMatrices& op) const {
    require(is_half(op.dtype), "multiplies something other than halves on tensor cores");
    expect(op.a, {DType::Int32, 4});
    expect(op.b, {DType::Int32, 2});
    check_variable(op.sums, {DType::Float32, 4});
  }

  void check(Type /*result*/, const FailIf& op) const {
    const int lanes = type(op.condition).lanes;
    expect(op.condition, {DType::Bool, lanes});
    require(op.index.has_value() == op.extent.has_value(), "has an index or an extent alone");
    if (!op.index) return;
    expect_index(*op.index, lanes);
    expect_index(*op.extent);
  }

  void check(Type result, const Variable& op) const { expect(op.initial, result); }
  void check(Type result, const Read& op) const { check_variable(op.variable, result); }

  void check(Type /*result*/, const Assign& op) const {
    expect(op.value, type(op.variable));
    check_variable(op.variable, type(op.value));
  }

  void check(Type result, const For& op) const {
    expect_index(op.begin);
    expect(op.begin, result);
    expect(op.end, result);
    require(op.step > 0, "does not step forwards");
  }

  void check(Type /*result*/, const If& op) const { expect(op.condition, {DType::Bool}); }

  const Kernel& kernel_;
  std::vector<bool> is_in_scope_;
  /// The instruction that is being checked.
  Id user_ = 0;
};

}  // namespace

void refuse(Id id, std::string_view reason) {
  fail_internally(strformat("invalid kernel: v{} {}", id, reason));
}

void validate(const Kernel& kernel) {
  for (const Nest& nest : kernel.nests) {
    OperandChecker(kernel).check_block(nest.body);
    check_widths(kernel, nest);
    check_teams(kernel, nest);
  }
}

}  // namespace frit::kernel
