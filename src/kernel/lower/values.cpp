#include "kernel/lower/values.h"

#include <algorithm>

#include "support/fail.h"
#include "support/match.h"

namespace frit::kernel {

using graph::Op;
using schedule::Use;
using sym::Expr;

TraceValues::TraceValues(Context& context, const schedule::Trace& trace, const Lanes& lanes,
                         const sym::Scope& scope)
    : context_(context), trace_(trace), lanes_(lanes), scope_(scope) {
  for (const Use& use : trace.uses) {
    if (use.buffer) neighbours_[{*use.buffer, use.condition}].push_back(use.offset);
  }
}

Id TraceValues::at(int use) {
  while (std::ssize(values_) <= use) emit_next();
  return values_[use];
}

void TraceValues::finish() {
  while (values_.size() < trace_.uses.size()) emit_next();
}

void TraceValues::emit_next() {
  Id value = lower(trace_.uses[values_.size()]);
  if (const std::optional<Tabulated>& tabulated = current()) {
    tables_[static_cast<int>(values_.size())] = value;
    if (tabulated->is_picked) value = pick_lanes(value);
  }
  values_.push_back(value);
}

Id TraceValues::lower(const Use& use) {
  const graph::Node& node = graph_[use.value];
  if (use.buffer) return load(use);
  return match(
      node.operation,
      [&](const graph::Constant& op) { return builder_.add({node.dtype}, Constant{op.value}); },
      [&](const graph::ScalarInput& op) {
        return builder_.add({node.dtype}, Parameter{op.position});
      },
      [&](const graph::SizeValue& op) { return context_.indices.wide(op.value); },
      [&](const graph::Iota&) {
        return builder_.cast(context_.indices.per_lane(use.index[0], lanes_, scope_), DType::Int64);
      },
      [&](const graph::Elementwise& op) { return elementwise(op.op, node.dtype, use); },
      [&](const graph::Check& op) { return checked_condition(op, use); },
      [&](const graph::Cat&) { return choose_piece(node.dtype, use); },
      [&](const graph::Gather&) { return checked_index(use); },
      [&](const graph::Scatter&) { return checked_index(use); },
      [](const auto&) -> Id { unreachable(); });
}

Id TraceValues::operand(const Use& use, size_t k) {
  const int read = use.operands[k];
  const std::optional<Tabulated>& ours = current();
  if (!ours) return values_[read];
  if (read == ours->nibble.source) return every_nibble();
  return tabulated_[read] ? tables_.at(read) : values_[read];
}

Id TraceValues::every_nibble() {
  const Nibble nibble = current().value().nibble;
  const DType dtype = graph_[trace_.uses[nibble.source].value].dtype;
  const Id numbers = builder_.cast(builder_.add({DType::Int32, lanes_.count}, LaneIndex{}), dtype);
  return builder_.apply(Op::ShiftLeft, numbers, builder_.constant({dtype}, int64_t{nibble.shift}));
}

Id TraceValues::pick_lanes(Id table) {
  const auto [source, shift] = current().value().nibble;
  const DType dtype = builder_.type(table).dtype;
  const DType index_dtype = size_of(dtype) == 2 ? DType::Int16 : DType::Int32;
  // Widening first serves both nibbles of a byte.
  Id bits = builder_.splat(values_[source], lanes_.count);
  if (size_of(builder_.type(bits).dtype) < size_of(index_dtype))
    bits = builder_.cast(bits, index_dtype);
  if (shift != 0) {
    const Id count = builder_.constant({builder_.type(bits).dtype}, int64_t{shift});
    bits = builder_.apply(Op::ShiftRight, bits, count);
  }
  return builder_.add({dtype, lanes_.count}, Permute{builder_.splat(table, lanes_.count),
                                                     builder_.cast(bits, index_dtype)});
}

Id TraceValues::pick_wide_lanes(Id table) {
  const Id word_bits = builder_.constant({DType::Int64}, int64_t{32});
  const auto pick_word = [&](Id words) {
    return builder_.cast(pick_lanes(builder_.cast(words, DType::Int32)), DType::Int64);
  };
  const Id high = pick_word(builder_.apply(Op::ShiftRight, table, word_bits));
  const Id low = builder_.apply(Op::And, pick_word(table),
                                builder_.constant({DType::Int64}, int64_t{0xffffffff}));
  return builder_.apply(Op::Or, builder_.apply(Op::ShiftLeft, high, word_bits), low);
}

Id TraceValues::load(const Use& use) {
  const Id buffer = context_.address_of(use.buffer.value());
  if (current()) {
    const Lanes all{lanes_.variable, lanes_.first, lanes_.count};
    return Memory(context_, all, scope_).load(buffer, use.offset);
  }
  Memory memory(context_, lanes_, scope_);
  const Mask needed = load_mask(use);
  const std::vector<Expr>& neighbours = neighbours_.at({*use.buffer, use.condition});
  if (use.condition.empty())
    return memory.load(buffer, use.offset, needed, Reuse::Unmasked, neighbours);

  const std::optional<Id> in_run =
      memory.load_from_run(buffer, use.offset, needed.value(), use.condition, neighbours);
  const Id value =
      in_run ? *in_run : memory.load(buffer, use.offset, needed, Reuse::Unmasked, neighbours);
  const auto* plain = context_.kernel.as<Load>(value);
  if (in_run || (plain != nullptr && plain->mask && builder_.type(value).lanes == lanes_.count))
    zero_where_unneeded_.insert(static_cast<int>(values_.size()));
  return value;
}

Id TraceValues::elementwise(Op op, DType dtype, const Use& use) {
  std::vector<Id> operands;
  for (size_t k = 0; k < use.operands.size(); ++k) operands.push_back(operand(use, k));
  if (graph::can_fail(op, dtype)) operands[1] = checked_divisor(operands[1], use.condition);
  return builder_.apply(op, dtype, std::move(operands));
}

Id TraceValues::choose_piece(DType dtype, const Use& use) {
  const std::optional<int> padded = schedule::piece_among_zeros(trace_, graph_, use);
  if (padded && zero_where_unneeded_.contains(*padded) && !current()) {
    zero_where_unneeded_.insert(static_cast<int>(values_.size()));
    return values_[*padded];
  }
  Id chosen = operand(use, 0);
  for (size_t k = 0; k < use.boundaries.size(); ++k) {
    const Id is_reached = context_.indices.test(use.boundaries[k], lanes_, scope_);
    chosen = builder_.apply(Op::Where, dtype, {is_reached, operand(use, k + 1), chosen});
  }
  return chosen;
}

Id TraceValues::checked_condition(const graph::Check& check, const Use& use) {
  const Id holds = operand(use, 0);
  const Id is_false = builder_.apply(Op::Not, DType::Bool, {holds});
  builder_.add(
      {}, FailIf{.condition = where_needed(is_false, use.condition), .message = check.message});
  return holds;
}

/// Fails where a divisor that is needed is zero, and replaces every zero with one.
Id TraceValues::checked_divisor(Id divisor, const schedule::Condition& condition) {
  const Type type = builder_.type(divisor);
  const auto* known = context_.kernel.as<Constant>(divisor);
  if (known != nullptr && known->value.bits != 0) return divisor;
  const Id is_zero = builder_.apply(Op::Eq, DType::Bool, {divisor, builder_.constant(type, false)});
  builder_.add({}, FailIf{.condition = where_needed(is_zero, condition),
                          .message = std::string(graph::kDivisionByZero)});
  return builder_.apply(Op::Where, type.dtype, {is_zero, builder_.constant(type, true), divisor});
}

/// Fails where an index that is needed is out of range, and replaces every such index with zero.
Id TraceValues::checked_index(const Use& use) {
  const Id zero = builder_.constant({DType::Int64}, int64_t{0});
  const Id extent = context_.indices.wide(schedule::indexed_extent(graph_, use.value));
  const Id last = builder_.apply(Op::Sub, extent, builder_.constant({DType::Int64}, int64_t{1}));
  // One comparison: the index or its distance from the end is negative.
  const auto is_outside = [&](Id index) {
    const Id signs = builder_.apply(Op::Or, index, builder_.apply(Op::Sub, last, index));
    return builder_.apply(Op::Lt, DType::Bool, {signs, zero});
  };
  const auto check = [&](Id index) {
    const Id fails = where_needed(is_outside(index), use.condition);
    builder_.add({}, FailIf{.condition = fails,
                            .index = builder_.splat(index, builder_.type(fails).lanes),
                            .extent = extent});
  };
  const Id index = operand(use, 0);
  if (current()) {
    // A bad entry of a table matters only if a lane picks it.
    builder_.branch(builder_.combine_lanes(Op::Or, is_outside(index)),
                    [&] { check(pick_wide_lanes(index)); });
  } else {
    check(index);
  }
  const Id safe = builder_.apply(Op::Where, DType::Int64, {is_outside(index), zero, index});
  context_.indices.bind_lookup(std::ssize(values_), builder_.cast(safe, builder_.index_dtype()));
  return safe;
}

/// `flags`, but false in the lanes that compute nothing that is used.
Id TraceValues::where_needed(Id flags, const schedule::Condition& condition) {
  const Id within = lanes_.guarded(builder_, builder_.intersect(flags, mask(condition))).value();
  if (builder_.type(within).lanes == 1) return within;
  return builder_.intersect(within, lanes_.active).value();
}

Mask TraceValues::mask(const schedule::Condition& condition) {
  Mask all;
  for (const Expr& test : condition) {
    all = builder_.intersect(all, context_.indices.test(test, lanes_, scope_));
  }
  return all;
}

/// A loop-invariant load is safe past the end of that loop, so it needs no guard and can be shared.
Mask TraceValues::load_mask(const Use& use) {
  Mask all = mask(use.condition);
  for (const Lanes::Guard& guard : lanes_.guards) {
    const auto changes = [&](const Expr& expr) { return expr.contains(guard.variable); };
    if (changes(use.offset) || std::ranges::any_of(use.condition, changes)) {
      all = builder_.intersect(all, guard.is_inside);
    }
  }
  return all;
}

}  // namespace frit::kernel
