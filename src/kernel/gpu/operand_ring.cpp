#include "kernel/gpu/operand_ring.h"

#include <algorithm>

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

OperandRing::OperandRing(GpuContext& context, const Body& body, GemmAxis operand,
                         const sym::Scope& scope, Id memory, int64_t offset)
    : context_(context),
      builder_(context.builder),
      body_(body),
      staging_(context.schedule[body.stage].contract().staging.value()),
      lines_(context.schedule[body.stage].axes[axis_of(operand, 2)]),
      k_loop_(context.schedule[body.stage].axes.back()),
      line_count_(operand == GemmAxis::M ? staging_.m : staging_.n),
      uses_(body.load_and_casts(body.trace.roots[axis_of(operand, 2)])),
      vector_{staging_.dtype, kWidestAccessBytes / size_of(staging_.dtype)},
      is_k_major_(pattern_along(uses_[0]->offset, k_loop_.variable) == Pattern::Dense ||
                  pattern_along(uses_[0]->offset, lines_.variable) != Pattern::Dense),
      step_{sym::Symbol::Role::Loop, context.schedule.variable_count()},
      own_{sym::Symbol::Role::Loop, step_.index + 1},
      scope_(context.schedule.scope_of_body(
          body.stage, scope.with_loop({step_, 0, sym::ceil_div(k_loop_.extent, staging_.k)})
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
    fetch_vector(is_k_major_ ? at(step, row, place) : at(step, place, row), lanes, is_inside,
                 arrivals);
  }
  const schedule::Access access{.buffer = uses_[0]->buffer.value(), .offset = uses_[0]->offset};
  context_.census.count(body_.stage, std::span(&access, 1), lanes.variable, lanes.count, 1);
  return arrivals;
}

void OperandRing::fetch_vector(const Address& to, const Lanes& lanes, Id is_inside,
                               Arrivals& arrivals) {
  const graph::Graph& graph = context_.schedule.graph();
  const schedule::Use& load = *uses_.front();
  const Id source = context_.address_of(load.buffer.value());
  Memory memory(context_, lanes, scope_);
  if (context_.target.gpu.value().has_async_copies() && uses_.size() == 1 &&
      graph[load.value].dtype == vector_.dtype &&
      pattern_along(load.offset, lanes.variable.value()) == Pattern::Dense &&
      builder_.type(is_inside).lanes == 1) {
    const Address from = memory.dense(source, load.offset, lanes.count);
    if (from.width * size_of(vector_.dtype) >= kNarrowestAsyncBytes) {
      const Copy copy{
          from, {.buffer = to.buffer, .offset = to.offset, .width = from.width}, is_inside};
      const auto emit = [&] { builder_.append(vector_, copy); };
      is_writer_ ? builder_.branch(*is_writer_, emit) : emit();
      is_async_ = true;
      context_.census.note_width(*load.buffer, load.offset, from.width);
      return;
    }
  }
  Id value = memory.load_or_zero(source, load.offset, is_inside);
  for (const schedule::Use* use : uses_) value = builder_.cast(value, graph[use->value].dtype);
  arrivals.emplace_back(to, builder_.splat(builder_.cast(value, vector_.dtype), lanes.count));
}

}  // namespace frit::kernel
