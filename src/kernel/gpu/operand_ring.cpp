#include "kernel/gpu/operand_ring.h"

#include <algorithm>

#include "kernel/lower/values.h"
#include "schedule/steps/gemm/tiles.h"

namespace frit::kernel {
namespace {

using graph::Op;
using schedule::Axis;
using schedule::GemmAxis;
using schedule::Pattern;
using schedule::pattern_along;
using sym::Expr;

constexpr int kNarrowestAsyncBytes = 4;

}  // namespace

OperandRing::OperandRing(GpuContext& context, int stage, GemmAxis operand, const sym::Scope& scope,
                         Id memory, int64_t offset)
    : context_(context),
      builder_(context.builder),
      stage_(stage),
      staging_(context.schedule[stage].contract().staging.value()),
      lines_(context.schedule[stage].axes[axis_of(operand, 2)]),
      k_loop_(context.schedule[stage].axes.back()),
      line_count_(operand == GemmAxis::M ? staging_.m : staging_.n),
      trace_(context.schedule.trace_operand(stage, operand,
                                            context.schedule.scope_of_body(stage, scope))),
      main_load_(main_load(trace_, context.schedule)),
      vector_{staging_.dtype, kWidestAccessBytes / size_of(staging_.dtype)},
      is_k_major_(pattern_along(main_load_.offset, k_loop_.variable) == Pattern::Dense ||
                  pattern_along(main_load_.offset, lines_.variable) != Pattern::Dense),
      step_{sym::Symbol::Role::Loop, context.schedule.variable_count()},
      own_{sym::Symbol::Role::Loop, step_.index + 1},
      scope_(context.schedule.scope_of_body(
          stage, scope.with_loop({step_, 0, sym::ceil_div(k_loop_.extent, staging_.k)})
                     .with_loop({own_, 0, std::max(line_count_, staging_.k)}))) {
  // Tensor cores read eight neighbouring rows at once. Plain threads are a vector of lines apart.
  const bool is_read_apart = k_loop_.binding != schedule::Binding::Matrix && is_k_major_;
  const int64_t row = is_k_major_ ? staging_.k : line_count_;
  const int64_t period =
      std::max(row * (is_read_apart ? vector_.lanes : 1), kThreadsAcrossLine * vector_.lanes);
  const Id start = builder_.plus_constant(context.kernel.as<Scratch>(memory)->offset, offset);
  const Scratch ring{
      .offset = start, .is_shared = true, .swizzle = Swizzle{period}, .slots = staging_.slots};
  buffer_ = builder_.append({vector_.dtype}, ring);
}

Address OperandRing::at(Id step, Id line, Id k) {
  const Id slot = builder_.apply(Op::And, step, builder_.integer(staging_.slots - 1));
  const Id in_slot = is_k_major_
                         ? builder_.index(Op::Add, builder_.times_constant(line, staging_.k), k)
                         : builder_.index(Op::Add, builder_.times_constant(k, line_count_), line);
  const Id offset =
      builder_.index(Op::Add, in_slot, builder_.times_constant(slot, line_count_ * staging_.k));
  return {.buffer = buffer_, .offset = offset, .width = vector_.lanes};
}

OperandRing::Arrivals OperandRing::fetch(Id step) {
  Team& team = *context_.team;
  Indices& indices = context_.indices;
  const auto [rows, row_length] =
      is_k_major_ ? std::pair(line_count_, staging_.k) : std::pair(staging_.k, line_count_);
  const Threads across{1, static_cast<int>(row_length / vector_.lanes)};
  const Threads down{across.count,
                     static_cast<int>(std::min<int64_t>(team.size() / across.count, rows))};
  const int used = across.count * down.count;
  is_writer_ = team.is_first({used, team.size() / used});
  indices.bind(step_, step);
  indices.bind(own_, team.position(across));
  const Expr first_k = step_ * Expr(staging_.k);
  const Expr column = own_ * Expr(vector_.lanes);
  const Axis& inner = is_k_major_ ? k_loop_ : lines_;
  const Axis& outer = is_k_major_ ? lines_ : k_loop_;
  const Lanes lanes{inner.variable, column + (is_k_major_ ? first_k : 0), vector_.lanes};

  Arrivals arrivals;
  for (int64_t done = 0; done < rows; done += down.count) {
    const Id row = builder_.index(Op::Add, team.position(down), builder_.integer(done));
    const Id skipped = indices.scalar(is_k_major_ ? 0 : first_k, scope_);
    indices.bind(outer.variable, builder_.index(Op::Add, row, skipped));
    Id is_inside = indices.test(k_loop_.extent - 1 - k_loop_.variable, lanes, scope_);
    if (lines_.extent != line_count_) {
      is_inside = builder_.apply(Op::And, is_inside,
                                 indices.test(lines_.extent - 1 - lines_.variable, lanes, scope_));
    }
    const Id place = indices.scalar(column, scope_);
    const Address to = is_k_major_ ? at(step, row, place) : at(step, place, row);
    if (!copy_vector(to, lanes, is_inside))
      arrivals.emplace_back(to, compute_vector(lanes, is_inside));
  }
  if (main_load_.buffer) {
    const schedule::Access access{.buffer = *main_load_.buffer, .offset = main_load_.offset};
    context_.census.count(stage_, std::span(&access, 1), lanes.variable, lanes.count, 1);
  }
  return arrivals;
}

bool OperandRing::copy_vector(const Address& to, const Lanes& lanes, Id is_inside) {
  const schedule::Use& load = main_load_;
  if (!context_.target.gpu.value().has_async_copies() || !is_plain_load() ||
      load.buffer.value().kind == schedule::Buffer::Kind::Scratch ||
      context_.schedule.graph()[load.value].dtype != vector_.dtype ||
      pattern_along(load.offset, lanes.variable.value()) != Pattern::Dense ||
      builder_.type(is_inside).lanes != 1) {
    return false;
  }
  const Id source = context_.address_of(load.buffer.value());
  const Address from = Memory(context_, lanes, scope_).dense(source, load.offset, lanes.count);
  if (from.width * size_of(vector_.dtype) < kNarrowestAsyncBytes) return false;
  const Copy copy{from, {.buffer = to.buffer, .offset = to.offset, .width = from.width}, is_inside};
  const auto emit = [&] { builder_.append(vector_, copy); };
  is_writer_ ? builder_.branch(*is_writer_, emit) : emit();
  is_async_ = true;
  context_.census.note_width(*load.buffer, load.offset, from.width);
  return true;
}

Id OperandRing::compute_vector(Lanes lanes, Id is_inside) {
  if (is_plain_load()) {
    const Id source = context_.address_of(main_load_.buffer.value());
    const Id value =
        Memory(context_, lanes, scope_).load_or_zero(source, main_load_.offset, is_inside);
    return builder_.splat(builder_.cast(value, vector_.dtype), lanes.count);
  }
  const Id is_any_inside = builder_.combine_lanes(Op::Or, is_inside);
  lanes.guards = {{lines_.variable, is_any_inside}, {k_loop_.variable, is_any_inside}};
  if (is_inside != is_any_inside) lanes.active = is_inside;
  TraceValues values(context_, trace_, lanes, scope_);
  values.finish();
  const Id value = builder_.cast(values.at(trace_.roots.front()), vector_.dtype);
  return builder_.apply(Op::Where, vector_.dtype,
                        {is_inside, value, builder_.constant(vector_, false)});
}

}  // namespace frit::kernel
