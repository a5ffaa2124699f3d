#include "kernel/ir/ir.h"

#include <array>
#include <initializer_list>

#include "kernel/ir/queries.h"
#include "support/match.h"
#include "support/text.h"

namespace frit::kernel {
namespace {

std::vector<Id> present(std::initializer_list<std::optional<Id>> ids) {
  std::vector<Id> result;
  for (const std::optional<Id>& id : ids) {
    if (id) result.push_back(*id);
  }
  return result;
}

std::vector<Id> access_operands(const Address& at, std::optional<Id> a, std::optional<Id> b = {},
                                std::optional<Id> c = {}) {
  return present({at.buffer, at.offset, at.lane_offsets, a, b, c});
}

std::string name(Id id) { return strformat("v{}", id); }

std::string describe(const Address& address, const Mask& mask) {
  return strformat("{}[{}{}]{}{}", name(address.buffer), name(address.offset),
                   address.lane_offsets ? " + " + name(*address.lane_offsets) : "",
                   address.width > 1 ? strformat(" by {}", address.width) : "",
                   mask ? " where " + name(*mask) : "");
}

std::string describe(Id id, const Instruction& instruction) {
  const auto value = [&](const std::string& text) {
    return strformat("{}: {} = {}", name(id), instruction.type, text);
  };
  const auto call = [&](std::string_view function) {
    return value(
        strformat("{}({})", function, join(operands_of(instruction.operation), ", ", name)));
  };
  return match(
      instruction.operation, [&](const Constant& op) { return value(to_string(op.value)); },
      [&](const Parameter& op) { return value(strformat("slot {}", op.slot)); },
      [&](const BufferParameter& op) { return value(strformat("buffer in slot {}", op.slot)); },
      [&](const Scratch& op) { return call(op.is_shared ? "shared" : "scratch"); },
      [&](const BufferOrZeros&) { return call("buffer_or_zeros"); },
      [&](const ThreadIndex&) { return call("thread_index"); },
      [&](const BlockIndex&) { return call("block_index"); },
      [&](const Exchange& op) {
        constexpr std::array kPartners = {"xor", "below", "fixed"};
        return strformat("{} {} {} in {}", call("exchange"),
                         kPartners[static_cast<size_t>(op.partner)], op.distance, op.team);
      },
      [&](const Barrier& op) { return strformat("barrier of {}", op.team); },
      [&](const Copy& op) {
        return strformat("{} = copy of {}", describe(op.to, {}), describe(op.from, op.mask));
      },
      [&](const CommitCopies&) { return std::string("commit copies"); },
      [&](const AwaitCopies& op) { return strformat("await copies but {}", op.pending); },
      [&](const LoadMatrices& op) {
        return value(strformat("matrices at {}{}", describe(op.address, {}),
                               op.transposes ? ", transposed" : ""));
      },
      [&](const MultiplyMatrices& op) {
        return strformat("{} += {} matrices {} x {}", name(op.sums), op.dtype, name(op.a),
                         name(op.b));
      },
      [&](const Combine& op) {
        return strformat("{} <- {} with {}", describe(op.address, op.mask), op.combiner,
                         name(op.value));
      },
      [&](const ShareBound& op) {
        return value(strformat("{} of share {}", op.is_end ? "end" : "begin", op.loop));
      },
      [&](const Apply& op) { return call(graph::info(op.op).name); },
      [&](const MultiplyAdd&) { return call("multiply_add"); },
      [&](const Quotient&) { return call("quotient"); },
      [&](const LaneIndex&) { return call("lane_index"); },
      [&](const Splat&) { return call("splat"); },
      [&](const Shuffle& op) { return call("shuffle") + bracketed(op.picks); },
      [&](const Regroup&) { return call("regroup"); },
      [&](const Permute&) { return call("permute"); },
      [&](const CombineLanes& op) { return call(strformat("{}_lanes", op.combiner)); },
      [&](const Variable&) { return call("variable"); }, [&](const Read&) { return call("read"); },
      [&](const Assign& op) { return strformat("{} <- {}", name(op.variable), name(op.value)); },
      [&](const Load& op) { return value(describe(op.address, op.mask)); },
      [&](const Store& op) {
        return strformat("{} = {}{}", describe(op.address, op.mask), name(op.value),
                         op.streams_if ? ", streamed if " + name(*op.streams_if) : "");
      },
      [&](const Prefetch& op) { return "prefetch " + describe(op.address, {}); },
      [&](const FailIf& op) { return "fail if " + name(op.condition); },
      [&](const For& op) {
        return strformat("for {} from {} to {} by {}:", name(id), name(op.begin), name(op.end),
                         op.step);
      },
      [&](const If& op) { return strformat("if {}:", name(op.condition)); });
}

void print(const Kernel& kernel, const Block& block, size_t indent, std::string& text) {
  for (const Id id : block) {
    const Instruction& instruction = kernel.instructions[id];
    text += std::string(2 * indent, ' ') + describe(id, instruction) + "\n";
    if (const Block* body = body_of(instruction.operation)) print(kernel, *body, indent + 1, text);
  }
}

}  // namespace

std::vector<Id> operands_of(const Operation& operation) {
  return match(
      operation, [](const Scratch& op) { return present({op.offset}); },
      [](const BufferOrZeros& op) { return present({op.buffer, op.offset, op.condition}); },
      [](const Apply& op) { return op.operands; },
      [](const MultiplyAdd& op) { return present({op.a, op.b, op.sum}); },
      [](const Quotient& op) { return present({op.dividend, op.divisor}); },
      [](const Splat& op) { return present({op.scalar}); },
      [](const Shuffle& op) { return op.sources; },
      [](const Regroup& op) { return present({op.value}); },
      [](const Permute& op) { return present({op.table, op.indices}); },
      [](const CombineLanes& op) { return present({op.vector}); },
      [](const Exchange& op) { return present({op.value}); },
      [](const Combine& op) { return access_operands(op.address, op.value, op.mask); },
      [](const Copy& op) {
        return present({op.from.buffer, op.from.offset, op.to.buffer, op.to.offset, op.mask});
      },
      [](const LoadMatrices& op) { return present({op.address.buffer, op.address.offset}); },
      [](const MultiplyMatrices& op) { return present({op.a, op.b, op.sums}); },
      [](const Load& op) { return access_operands(op.address, op.mask); },
      [](const Store& op) { return access_operands(op.address, op.value, op.mask, op.streams_if); },
      [](const Prefetch& op) { return present({op.address.buffer, op.address.offset}); },
      [](const FailIf& op) { return present({op.condition, op.index, op.extent}); },
      [](const Variable& op) { return present({op.initial}); },
      [](const Read& op) { return present({op.variable}); },
      [](const Assign& op) { return present({op.variable, op.value}); },
      [](const For& op) { return present({op.begin, op.end}); },
      [](const If& op) { return present({op.condition}); },
      [](const auto& /*leaf*/) { return present({}); });
}

std::string to_string(Type type) {
  return strformat("{}{}", type.dtype, type.lanes > 1 ? strformat("x{}", type.lanes) : "");
}

std::string to_string(const Kernel& kernel) {
  std::string text;
  for (int k = 0; k < std::ssize(kernel.integers); ++k) {
    text += strformat("slot {} = {}\n", kernel.integer_slot(k), kernel.integers[k]);
  }
  for (const Nest& nest : kernel.nests) {
    text += strformat("nest over the grid {}{}:\n", bracketed(nest.grid),
                      nest.threads > 1 ? strformat(" of {} threads", nest.threads) : "");
    print(kernel, nest.body, 1, text);
  }
  return text;
}

}  // namespace frit::kernel
