#include "kernel/lower/body.h"

#include <algorithm>
#include <span>
#include <utility>

#include "kernel/lower/results.h"
#include "support/fail.h"
#include "support/match.h"

namespace frit::kernel {
namespace {

using graph::Op;
using schedule::Buffer;
using schedule::Use;
using sym::Expr;

class BodyLowering : BodyWriter {
 public:
  using BodyWriter::BodyWriter;

  Stores run() {
    for (const Use& use : body_.trace.uses) {
      if (use.buffer) neighbours_[{*use.buffer, use.condition}].push_back(use.offset);
    }
    for (const Use& use : body_.trace.uses) values_.push_back(lower(use));

    std::vector<Id> results;
    for (size_t k = 0; k < body_.results.size(); ++k)
      results.push_back(values_[body_.trace.roots[k]]);
    if (body_.results.front().is<schedule::Result::Scatter>()) return scatter(results);
    return store_results(context_, body_, results, lanes_, scope_);
  }

 private:
  /// Skips an update whose index is out of range, since the tensor may be the caller's own.
  Stores scatter(std::span<const Id> updates) {
    const int check = body_.trace.roots.at(1);
    const Id index = values_[body_.trace.uses[check].operands[0]];
    const Id is_inside = builder_.apply(Op::Eq, DType::Bool, {index, values_[check]});
    if (builder_.type(is_inside).lanes > 1) {
      Lanes inside = lanes_;
      inside.active = builder_.intersect(lanes_.active, is_inside);
      return store_results(context_, body_, updates, inside, scope_);
    }
    Stores written;
    builder_.branch(is_inside,
                    [&] { written = store_results(context_, body_, updates, lanes_, scope_); });
    return written;
  }

  Id lower(const Use& use) {
    const graph::Node& node = graph_[use.value];
    if (use.buffer) {
      return memory_.load(context_.address_of(*use.buffer), use.offset, load_mask(use),
                          Reuse::Unmasked, neighbours_.at({*use.buffer, use.condition}));
    }
    return match(
        node.operation,
        [&](const graph::Constant& op) { return builder_.add({node.dtype}, Constant{op.value}); },
        [&](const graph::ScalarInput& op) {
          return builder_.add({node.dtype}, Parameter{op.position});
        },
        [&](const graph::SizeValue& op) { return context_.indices.wide(op.value); },
        [&](const graph::Iota&) {
          return builder_.cast(context_.indices.per_lane(use.index[0], lanes_, scope_),
                               DType::Int64);
        },
        [&](const graph::Elementwise& op) { return elementwise(op.op, node.dtype, use); },
        [&](const graph::Check& op) { return checked_condition(op, use); },
        [&](const graph::Cat&) { return choose_piece(node.dtype, use); },
        [&](const graph::Gather&) { return checked_index(use); },
        [&](const graph::Scatter&) { return checked_index(use); },
        [](const auto&) -> Id { unreachable(); });
  }

  Id elementwise(Op op, DType dtype, const Use& use) {
    std::vector<Id> operands;
    for (const int operand : use.operands) operands.push_back(values_[operand]);
    if (graph::can_fail(op, dtype)) operands[1] = checked_divisor(operands[1], use.condition);
    return builder_.apply(op, dtype, std::move(operands));
  }

  Id checked_condition(const graph::Check& check, const Use& use) {
    const Id holds = values_[use.operands[0]];
    const Id is_false = builder_.apply(Op::Not, DType::Bool, {holds});
    builder_.add(
        {}, FailIf{.condition = where_needed(is_false, use.condition), .message = check.message});
    return holds;
  }

  /// Fails where a divisor that is needed is zero, and replaces every zero with one.
  Id checked_divisor(Id divisor, const schedule::Condition& condition) {
    const Type type = builder_.type(divisor);
    const auto* known = context_.kernel.as<Constant>(divisor);
    if (known != nullptr && known->value.bits != 0) return divisor;
    const Id is_zero =
        builder_.apply(Op::Eq, DType::Bool, {divisor, builder_.constant(type, false)});
    builder_.add({}, FailIf{.condition = where_needed(is_zero, condition),
                            .message = std::string(graph::kDivisionByZero)});
    return builder_.apply(Op::Where, type.dtype, {is_zero, builder_.constant(type, true), divisor});
  }

  /// Fails where an index that is needed is out of range, and replaces every such index with zero.
  Id checked_index(const Use& use) {
    const Id index = values_[use.operands[0]];
    const Id zero = builder_.constant({DType::Int64}, int64_t{0});
    const Id extent = context_.indices.wide(schedule::indexed_extent(graph_, use.value));
    const Id is_outside = builder_.apply(Op::Or, builder_.apply(Op::Lt, DType::Bool, {index, zero}),
                                         builder_.apply(Op::Le, DType::Bool, {extent, index}));
    const Id fails = where_needed(is_outside, use.condition);
    builder_.add({}, FailIf{.condition = fails,
                            .index = builder_.splat(index, builder_.type(fails).lanes),
                            .extent = extent});
    const Id safe = builder_.apply(Op::Where, DType::Int64, {is_outside, zero, index});
    context_.indices.bind_lookup(std::ssize(values_), builder_.cast(safe, builder_.index_dtype()));
    return safe;
  }

  /// `flags`, but false in the lanes that compute nothing that is used.
  Id where_needed(Id flags, const schedule::Condition& condition) {
    const Id within = lanes_.guarded(builder_, builder_.intersect(flags, mask(condition))).value();
    if (builder_.type(within).lanes == 1) return within;
    return builder_.intersect(within, lanes_.active).value();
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

  /// A loop-invariant load is safe past the end of that loop, so it needs no guard and can be
  /// shared.
  Mask load_mask(const Use& use) {
    Mask all = mask(use.condition);
    for (const Lanes::Guard& guard : lanes_.guards) {
      const auto changes = [&](const Expr& expr) { return expr.contains(guard.variable); };
      if (changes(use.offset) || std::ranges::any_of(use.condition, changes)) {
        all = builder_.intersect(all, guard.is_inside);
      }
    }
    return all;
  }

  std::map<std::pair<Buffer, schedule::Condition>, std::vector<Expr>> neighbours_;
  /// For each use so far.
  std::vector<Id> values_;
};

}  // namespace

Body::Body(const schedule::Schedule& schedule, int stage, const sym::Scope& scope)
    : stage(stage),
      trace(schedule.trace(stage, scope)),
      results(schedule.unrolled_results(stage, scope)),
      accesses(schedule::accesses(schedule, stage, trace, scope)) {
  for (const schedule::Access& access : accesses) {
    if (access.is_store) offsets.push_back(access.offset);
  }
}

std::vector<const Use*> Body::load_and_casts(int root) const {
  std::vector<const Use*> uses = {&trace.uses[root]};
  while (!uses.front()->buffer) uses.insert(uses.begin(), &trace.uses[uses.front()->operands[0]]);
  return uses;
}

Stores lower_body(Context& context, const Body& body, const Lanes& lanes, const sym::Scope& scope) {
  return BodyLowering(context, body, lanes, scope).run();
}

}  // namespace frit::kernel
