#pragma once

#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "kernel/lower/context.h"
#include "kernel/lower/memory.h"
#include "kernel/lower/nibbles.h"

namespace frit::kernel {

/// Emits the uses of a trace for `lanes`, in order, and no sooner than they are asked for.
class TraceValues {
 public:
  TraceValues(Context& context, const schedule::Trace& trace, const Lanes& lanes,
              const sym::Scope& scope);

  Id at(int use);
  /// Emits the rest, which may check indices that no root depends on.
  void finish();

 private:
  void emit_next();
  /// Where the use is tabulated, it and the functions below work on the lanes of its table.
  Id lower(const schedule::Use& use);
  Id operand(const schedule::Use& use, size_t k);
  /// The operand that the nibble of the current use is taken from, for each of its values.
  Id every_nibble();
  /// Each lane's entry of a table of 2 or 4 bytes, or of int64.
  Id pick_lanes(Id table);
  Id pick_wide_lanes(Id table);

  Id load(const schedule::Use& use);
  Id elementwise(graph::Op op, DType dtype, const schedule::Use& use);
  Id choose_piece(DType dtype, const schedule::Use& use);
  Id checked_condition(const graph::Check& check, const schedule::Use& use);
  Id checked_divisor(Id divisor, const schedule::Condition& condition);
  Id checked_index(const schedule::Use& use);
  Id where_needed(Id flags, const schedule::Condition& condition);
  Mask mask(const schedule::Condition& condition);
  Mask load_mask(const schedule::Use& use);

  const std::optional<Tabulated>& current() const { return tabulated_[values_.size()]; }

  Context& context_;
  const schedule::Trace& trace_;
  const Lanes& lanes_;
  const sym::Scope& scope_;
  const graph::Graph& graph_ = context_.schedule.graph();
  Builder& builder_ = context_.builder;
  std::vector<std::optional<Tabulated>> tabulated_ =
      tabulate(trace_, graph_, lanes_, context_.target);
  std::map<std::pair<schedule::Buffer, schedule::Condition>, std::vector<sym::Expr>> neighbours_;
  /// For each use so far.
  std::vector<Id> values_;
  std::map<int, Id> tables_;
  /// The uses that are zero wherever their condition fails. A pad need not choose zeros again.
  std::set<int> zero_where_unneeded_;
};

}  // namespace frit::kernel
