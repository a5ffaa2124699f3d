#include "kernel/cpu/micro_kernel.h"

#include <set>

#include "kernel/cpu/word_kernel.h"
#include "kernel/lower/results.h"
#include "kernel/lower/values.h"
#include "support/fail.h"
#include "symbolic/polynomial.h"

namespace frit::kernel {
namespace {

using graph::Op;
using schedule::Axis;
using schedule::Role;
using schedule::Use;

/// Computes each factor just before its first use, so that few registers are live.
class MicroKernel : BodyWriter {
 public:
  using BodyWriter::BodyWriter;

  /// Adds product `k` of the body to an accumulator.
  void add_to(const Accumulator& accumulator, size_t k) {
    const bool skips_zeros = context_.is_careful && stage_.contract().skips_zeros;
    if (lanes_.count == loop_.lanes) {
      accumulator.assign(plus_product(accumulator.read(), k, skips_zeros));
    } else {
      accumulator.update(plus_product(zero(), k, skips_zeros), {});
    }
  }

  Id zero() {
    return builder_.identity(Op::Add, {stage_.results.front().layout.dtype, lanes_.count});
  }

  Id plus_product(Id sum, size_t k, bool skips_zeros) {
    const Type type = builder_.type(sum);
    const Id a = factor(body_.trace.roots[2 * k], type);
    const Id b = factor(body_.trace.roots[2 * k + 1], type);
    if (k + 1 == body_.results.size() && stage_.contract().k_at_once == 1) values_.finish();
    return builder_.multiply_add(a, b, sum, skips_zeros);
  }

 private:
  Id factor(int root, Type sum) {
    if (stage_.contract().k_at_once > 1) return load_groups(body_.trace.uses[root]);
    Id value = values_.at(root);
    const MatrixInstruction* dot = context_.target.dot_product(builder_.type(value).dtype);
    if (sum.lanes == lanes_.count) {
      value = builder_.cast(value, sum.dtype);
    } else if (dot != nullptr) {
      value = builder_.cast(value, dot->factors);
    }
    value = builder_.splat(value, lanes_.count);
    if (!lanes_.active || loop_.role != Role::Reduced) return value;
    const Type type = builder_.type(value);
    return builder_.apply(Op::Where, type.dtype,
                          {*lanes_.active, value, builder_.constant(type, false)});
  }

  Id load_groups(const Use& use) {
    const int count = stage_.contract().k_at_once;
    const sym::Expr stride = sym::factor_out(use.offset, sym::Atom(loop_.variable)).slope;
    ensure(use.buffer && (stride == 0 || stride == count), "groups lie side by side in memory");
    const Id buffer = context_.address_of(use.buffer.value());
    const Type type{builder_.type(buffer).dtype, stride == 0 ? count : count * lanes_.count};
    return builder_.add(type, Load{memory_.dense(buffer, use.offset)});
  }

  const Axis& loop_ = stage_.vector_loop();
  TraceValues values_{context_, body_.trace, lanes_, scope_};
};

}  // namespace

void repeat_unless_finite(Context& context, const Accumulators& accumulators,
                          const std::function<void()>& emit_loop) {
  Builder& builder = context.builder;
  std::vector<Id> sums;
  for (const auto& [k, accumulator] : accumulators) sums.push_back(accumulator.total());
  for (size_t next = 0; next + 1 < sums.size(); next += 2) {
    sums.push_back(builder.apply(Op::Add, sums[next], sums[next + 1]));
  }
  const Id gap = builder.apply(Op::Sub, sums.back(), sums.back());
  const Id is_nan = builder.apply(Op::Ne, DType::Bool, {gap, gap});
  builder.branch(builder.combine_lanes(Op::Or, is_nan), [&] {
    for (const auto& [k, accumulator] : accumulators) accumulator.restart();
    context.is_careful = true;
    emit_loop();
    context.is_careful = false;
  });
}

void unless_all_padding(Context& context, schedule::Anchor place, const sym::Scope& scope,
                        const std::function<void()>& emit_loop) {
  const schedule::Stage& stage = context.schedule[place.stage];
  const bool is_innermost = place.depth + 1 < stage.rank() &&
                            stage.axes[place.depth + 1].binding == schedule::Binding::Vector;
  if (!stage.multiplies() || !is_innermost || !context.accumulators.contains(place.stage)) {
    emit_loop();
    return;
  }
  const graph::Graph& graph = context.schedule.graph();
  const sym::Scope inside = context.schedule.scope_of_body(place.stage, scope);
  const schedule::Trace trace = context.schedule.trace(place.stage, inside);
  std::set<schedule::Condition> lines;
  for (size_t root = 0; root < trace.roots.size(); root += 2) {
    const Use* use = &trace.uses[trace.roots[root]];
    while (const std::optional<int> piece = schedule::piece_among_zeros(trace, graph, *use)) {
      if (!graph[use->value].as<graph::Cat>()->is_implicit) break;
      use = &trace.uses[*piece];
    }
    schedule::Condition tests = use->condition;
    std::erase_if(tests, [&](const sym::Expr& test) {
      return inside.innermost_loop(test) >= std::ssize(scope.loops());
    });
    lines.insert(std::move(tests));
  }
  if (lines.contains({})) {
    emit_loop();
    return;
  }
  Builder& builder = context.builder;
  Mask any;
  for (const schedule::Condition& tests : lines) {
    Mask all;
    for (const sym::Expr& test : tests)
      all = builder.intersect(all, context.indices.test(test, {}, scope));
    any = any ? builder.apply(Op::Or, *any, all.value()) : all;
  }
  builder.branch(any.value(), emit_loop);
}

Stores lower_micro_kernel(Context& context, const Body& body, const Lanes& lanes,
                          const sym::Scope& scope) {
  if (context.schedule[body.stage].contract().word_copies && !context.is_careful) {
    lower_word_kernel(context, body, lanes, scope);
    return {};
  }
  MicroKernel writer(context, body, lanes, scope);
  if (const auto carried = context.accumulators.find(body.stage);
      carried != context.accumulators.end()) {
    for (size_t k = 0; k < body.results.size(); ++k)
      writer.add_to(carried->second.at(leader_of(body, k)), k);
    return {};
  }
  std::map<size_t, Id> totals;
  for (size_t k = 0; k < body.results.size(); ++k) {
    Id& total = totals.try_emplace(leader_of(body, k), writer.zero()).first->second;
    total = writer.plus_product(total, k, context.schedule[body.stage].contract().skips_zeros);
  }
  return store_totals(context, body, totals, lanes, scope);
}

}  // namespace frit::kernel
