#include "kernel/gpu/block_gemm.h"

#include "schedule/gpu/gemm.h"
#include "support/fail.h"

namespace frit::kernel {

using schedule::GemmAxis;

BlockGemm::BlockGemm(GpuContext& context, int stage) : context_(context), stage_(stage) {
  const schedule::BufferLayout& layout = context.schedule[stage].results.front().layout;
  tile_ = context.team->open({layout.buffer.position}, layout.dtype,
                             staging_bytes(context.schedule, stage));
  ensure(context.kernel.as<Scratch>(tile_)->is_shared, "the tile of a product is in shared memory");
  context.place_scratch(layout.buffer, tile_);
  context.team->await_readers(std::span(&tile_, 1));
  part_ = TilePart::start(context, stage);
}

// One barrier in each step ensures both that this step's slot is full, and that the previous step's
// has been read, so that the fetch for a later step may overwrite it.
void BlockGemm::multiply(const sym::Scope& scope) {
  Builder& builder = context_.builder;
  const schedule::Schedule& schedule = context_.schedule;
  const OperandRing first(context_, stage_, GemmAxis::M, scope, tile_, 0);
  Rings rings = {first, OperandRing(context_, stage_, GemmAxis::N, scope, tile_, first.bytes())};
  const schedule::Staging& staging = schedule[stage_].contract().staging.value();
  const int ahead = staging.slots - 1;
  const auto if_async = [&](const Operation& operation) {
    if (rings[0].is_async() || rings[1].is_async()) builder.append({}, operation);
  };
  const auto fetch = [&](Id step, const auto& meanwhile) {
    const std::array arrivals = {rings[0].fetch(step), rings[1].fetch(step)};
    if_async(CommitCopies{});
    meanwhile();
    for (const int operand : {0, 1}) rings[operand].finish(arrivals[operand]);
  };
  const auto await = [&](int pending) {
    if_async(AwaitCopies{pending});
    builder.append({}, Barrier{context_.team->size()});
  };

  builder.loop(builder.integer(0), builder.integer(ahead), 1, [&](Id step) { fetch(step, [] {}); });
  const sym::Expr steps = sym::ceil_div(schedule[stage_].axes.back().extent, staging.k);
  builder.loop(builder.integer(0), context_.indices.scalar(steps, scope), 1, [&](Id step) {
    await(ahead - 1);
    fetch(builder.plus_constant(step, ahead), [&] { part_->multiply(rings, step); });
  });
  await(0);
}

void BlockGemm::store(const sym::Scope& scope) {
  const schedule::Schedule& schedule = context_.schedule;
  const std::vector<schedule::Axis>& axes = schedule[stage_].axes;
  const Body body(schedule, stage_, schedule.scope_of_body(stage_, scope));
  const std::vector<TilePart::Strip> strips = part_->strips();

  // The tile has room for every strip, even where the product ends inside it.
  const sym::Symbol column{sym::Symbol::Role::Loop, schedule.variable_count()};
  const sym::Scope inside =
      schedule.scope_of_body(stage_, scope.with_loop({column, 0, axes[1].extent}));
  for (const TilePart::Strip& strip : strips) {
    context_.indices.bind(axes[0].variable, strip.row);
    context_.indices.bind(column, strip.column);
    const int count = context_.builder.type(strip.sums).lanes;
    const Lanes lanes{axes[1].variable, column * sym::Expr(count), count};
    Memory(context_, lanes, inside).store(tile_, {{body.offsets.front(), strip.sums}});
  }
  context_.census.count(stage_, std::span(body.accesses).last(1), axes[1].variable,
                        context_.builder.type(strips.front().sums).lanes, 1);
  context_.team->await_writers(std::span(&tile_, 1));
}

}  // namespace frit::kernel
