#include "kernel/body.h"

#include <algorithm>
#include <utility>

#include "support/fail.h"
#include "support/match.h"

namespace frit::kernel {
namespace {

using graph::Op;
using schedule::Buffer;
using schedule::Use;
using sym::Expr;

class BodyLowering {
 public:
  BodyLowering(Context& context, const Lanes& lanes, const sym::Scope& scope)
      : context_(context),
        graph_(context.schedule.graph()),
        builder_(context.builder),
        lanes_(lanes),
        scope_(scope),
        memory_(context.builder, context.indices, lanes, scope) {}

  std::map<Buffer, std::vector<Written>> run(const Body& body) {
    for (const Use& use : body.trace.uses) {
      if (use.buffer) neighbours_[{*use.buffer, use.condition}].push_back(use.offset);
    }
    for (const auto& [buffer, offset] : body.prefetches) {
      memory_.prefetch(address_of(buffer, graph_[graph_.inputs()[buffer.position]].dtype), offset);
    }
    for (const Use& use : body.trace.uses) values_.push_back(lower(use));

    std::map<Buffer, std::vector<Write>> writes;
    for (size_t k = 0; k < body.results.size(); ++k) {
      writes[body.results[k].placement.buffer].push_back(
          {body.offsets[k], values_[body.trace.roots[k]]});
    }
    std::map<Buffer, std::vector<Written>> written;
    for (auto& [buffer, group] : writes) {
      const Id target = address_of(buffer, builder_.type(group[0].value).dtype);
      written[buffer] = memory_.store(target, std::move(group));
    }
    return written;
  }

 private:
  Id lower(const Use& use) {
    const graph::Node& node = graph_[use.value];
    if (use.buffer) {
      return memory_.load(address_of(*use.buffer, node.dtype), use.offset,
                          neighbours_.at({*use.buffer, use.condition}), mask(use.condition));
    }
    return match(
        node.operation,
        [&](const graph::Constant& op) { return builder_.add({node.dtype}, Constant{op.value}); },
        [&](const graph::ScalarInput& op) {
          return builder_.add({node.dtype}, Parameter{op.position});
        },
        [&](const graph::SizeValue& op) { return context_.indices.scalar(op.value, scope_); },
        [&](const graph::Iota&) { return context_.indices.per_lane(use.index[0], lanes_, scope_); },
        [&](const graph::Elementwise& op) { return elementwise(op.op, node.dtype, use); },
        [&](const graph::Cat&) { return choose_piece(node.dtype, use); },
        [](const auto&) -> Id { unreachable(); });
  }

  Id elementwise(Op op, DType dtype, const Use& use) {
    std::vector<Id> operands;
    for (const int operand : use.operands) operands.push_back(values_[operand]);
    if (graph::can_fail(op, dtype)) operands[1] = checked_divisor(operands[1], use.condition);
    return builder_.apply(op, dtype, std::move(operands));
  }

  /// Fails where a divisor that is needed is zero, and replaces every zero with one.
  Id checked_divisor(Id divisor, const schedule::Condition& condition) {
    const Type type = builder_.type(divisor);
    const auto* known = std::get_if<Constant>(&builder_.kernel().instructions[divisor].operation);
    if (known != nullptr && known->value.bits != 0) return divisor;
    const Id is_zero =
        builder_.apply(Op::Eq, DType::Bool, {divisor, builder_.constant(type, false)});
    Id fails = builder_.intersect(is_zero, mask(condition)).value();
    if (builder_.type(fails).lanes > 1) {
      fails =
          builder_.add({DType::Bool}, AnyLane{builder_.intersect(fails, lanes_.active).value()});
    }
    builder_.add({}, FailIf{fails});
    return builder_.apply(Op::Where, type.dtype, {is_zero, builder_.constant(type, true), divisor});
  }

  Id choose_piece(DType dtype, const Use& use) {
    Id chosen = values_[use.operands[0]];
    for (size_t k = 0; k < use.boundaries.size(); ++k) {
      const Id is_reached = context_.indices.test(use.boundaries[k], lanes_, scope_);
      chosen = builder_.apply(Op::Where, dtype, {is_reached, values_[use.operands[k + 1]], chosen});
    }
    return chosen;
  }

  Mask mask(const schedule::Condition& condition) {
    Mask all;
    for (const Expr& test : condition) {
      all = builder_.intersect(all, context_.indices.test(test, lanes_, scope_));
    }
    return all;
  }

  Id address_of(Buffer buffer, DType dtype) {
    if (buffer.kind == Buffer::Kind::Scratch) return context_.scratch.at(buffer.position);
    const auto skipped = buffer.kind == Buffer::Kind::Output ? std::ssize(graph_.inputs()) : 0;
    return builder_.add({dtype}, BufferParameter{static_cast<int>(skipped) + buffer.position});
  }

  Context& context_;
  const graph::Graph& graph_;
  Builder& builder_;
  const Lanes& lanes_;
  const sym::Scope& scope_;
  Memory memory_;
  std::map<std::pair<Buffer, schedule::Condition>, std::vector<Expr>> neighbours_;
  /// For each use so far.
  std::vector<Id> values_;
};

}  // namespace

Body::Body(const schedule::Schedule& schedule, int stage, const sym::Scope& scope)
    : trace(schedule.trace(stage, scope)),
      results(schedule.unrolled_results(stage, scope)),
      accesses(schedule::accesses(schedule, stage, trace, scope)) {
  for (const schedule::Access& access : accesses) {
    if (access.is_store) offsets.push_back(access.offset);
  }
  // The inputs of other pieces are theirs to fetch.
  for (const schedule::Prefetch& prefetch : schedule[stage].prefetches) {
    if (std::ranges::count(accesses, prefetch.buffer, &schedule::Access::buffer) != 0) {
      prefetches.push_back(prefetch);
    }
  }
}

std::map<Buffer, std::vector<Written>> lower_body(Context& context, const Body& body,
                                                  const Lanes& lanes, const sym::Scope& scope) {
  return BodyLowering(context, lanes, scope).run(body);
}

}  // namespace frit::kernel
