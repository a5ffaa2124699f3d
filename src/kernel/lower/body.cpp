#include "kernel/lower/body.h"

#include <span>

#include "kernel/lower/results.h"
#include "kernel/lower/values.h"

namespace frit::kernel {
namespace {

using graph::Op;

class BodyLowering : BodyWriter {
 public:
  using BodyWriter::BodyWriter;

  Stores run() {
    values_.finish();
    std::vector<Id> results;
    for (size_t k = 0; k < body_.results.size(); ++k)
      results.push_back(values_.at(body_.trace.roots[k]));
    if (body_.results.front().is<schedule::Result::Scatter>()) return scatter(results);
    return store_results(context_, body_, results, lanes_, scope_);
  }

 private:
  /// Skips an update whose index is out of range, since the tensor may be the caller's own.
  Stores scatter(std::span<const Id> updates) {
    const int check = body_.trace.roots.at(1);
    const Id index = values_.at(body_.trace.uses[check].operands[0]);
    const Id is_inside = builder_.apply(Op::Eq, DType::Bool, {index, values_.at(check)});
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

  TraceValues values_{context_, body_.trace, lanes_, scope_};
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

void where_stage_runs(Context& context, schedule::Anchor place, const sym::Scope& scope,
                      const std::function<void()>& emit) {
  const schedule::Stage& stage = context.schedule[place.stage];
  if (!stage.runs_if || place.depth < stage.rank()) {
    emit();
    return;
  }
  const Lanes one;
  const auto& [buffer, offset] = *stage.runs_if;
  context.builder.branch(Memory(context, one, scope).load(context.address_of(buffer), offset),
                         emit);
}

Stores lower_body(Context& context, const Body& body, const Lanes& lanes, const sym::Scope& scope) {
  return BodyLowering(context, body, lanes, scope).run();
}

}  // namespace frit::kernel
