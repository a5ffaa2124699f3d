#pragma once

#include <functional>
#include <vector>

#include "kernel/lower/context.h"
#include "kernel/lower/memory.h"
#include "schedule/ir/schedule.h"

namespace frit::kernel {

/// A stage's work in one piece of its loops.
struct Body {
  int stage = 0;
  schedule::Trace trace;
  /// Result `k` goes to `offsets[k]` in its buffer.
  std::vector<schedule::Result> results;
  std::vector<sym::Expr> offsets;
  std::vector<schedule::Access> accesses;

  Body(const schedule::Schedule& schedule, int stage, const sym::Scope& scope);
};

/// The state of each class that emits part of a body, once, for `lanes`.
class BodyWriter {
 public:
  BodyWriter(Context& context, const Body& body, const Lanes& lanes, const sym::Scope& scope)
      : context_(context), body_(body), lanes_(lanes), scope_(scope) {}

 protected:
  Context& context_;
  const Body& body_;
  const Lanes& lanes_;
  const sym::Scope& scope_;
  const graph::Graph& graph_ = context_.schedule.graph();
  const schedule::Stage& stage_ = context_.schedule[body_.stage];
  Builder& builder_ = context_.builder;
  Memory memory_{context_, lanes_, scope_};
};

/// Runs `emit`, for what is inside the loops of `place`, under the flag of its stage if that
/// applies.
void where_stage_runs(Context& context, schedule::Anchor place, const sym::Scope& scope,
                      const std::function<void()>& emit);

/// Emits `body` once, for `lanes`.
Stores lower_body(Context& context, const Body& body, const Lanes& lanes, const sym::Scope& scope);

}  // namespace frit::kernel
