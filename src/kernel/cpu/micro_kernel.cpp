#include "kernel/cpu/micro_kernel.h"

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
    const bool is_whole = lanes_.count == loop_.lanes;
    const Id variable = is_whole ? accumulator.vector : accumulator.scalar;
    const Id before = builder_.read(variable);
    const Id after =
        is_whole ? plus_product(before, k, accumulator.skips_zeros)
                 : builder_.apply(Op::Add, before,
                                  builder_.combine_lanes(
                                      Op::Add, plus_product(zero(), k, accumulator.skips_zeros)));
    builder_.assign(variable, after);
  }

  Id zero() {
    return builder_.identity(Op::Add, {stage_.results.front().layout.dtype, lanes_.count});
  }

  Id plus_product(Id sum, size_t k, bool skips_zeros) {
    const Type type = builder_.type(sum);
    const Id a = factor(body_.trace.roots[2 * k], type);
    const Id b = factor(body_.trace.roots[2 * k + 1], type);
    if (k + 1 == body_.results.size() && !stage_.contract().takes_pairs) values_.finish();
    return builder_.multiply_add(a, b, sum, skips_zeros);
  }

 private:
  Id factor(int root, Type sum) {
    if (stage_.contract().takes_pairs) return load_pairs(body_.trace.uses[root]);
    Id value = values_.at(root);
    if (sum.lanes == lanes_.count) value = builder_.cast(value, sum.dtype);
    value = builder_.splat(value, lanes_.count);
    if (!lanes_.active || loop_.role != Role::Reduced) return value;
    const Type type = builder_.type(value);
    return builder_.apply(Op::Where, type.dtype,
                          {*lanes_.active, value, builder_.constant(type, false)});
  }

  Id load_pairs(const Use& use) {
    const sym::Expr stride = sym::factor_out(use.offset, sym::Atom(loop_.variable)).slope;
    ensure(use.buffer && (stride == 0 || stride == 2), "pairs lie side by side in memory");
    const Address address = memory_.dense(context_.address_of(use.buffer.value()), use.offset);
    return builder_.add({DType::BFloat16, stride == 0 ? 2 : 2 * lanes_.count}, Load{address});
  }

  const Axis& loop_ = stage_.vector_loop();
  TraceValues values_{context_, body_.trace, lanes_, scope_};
};

/// Testing each factor for zero would be slow, and it matters only where a sum has become NaN. So
/// only then does the loop run again, with those tests.
void repeat_if_nan(Context& context, int stage, const std::vector<size_t>& leaders, Role role,
                   const std::function<void()>& emit_loop) {
  Builder& builder = context.builder;
  std::vector<Accumulator>& accumulators = context.accumulators.at(stage);
  std::vector<Id> variables;
  for (const size_t k : leaders) {
    variables.push_back(accumulators[k].vector);
    if (role == Role::Reduced) variables.push_back(accumulators[k].scalar);
  }
  std::vector<Id> sums;
  for (const Id variable : variables) sums.push_back(builder.read(variable));
  for (size_t next = 0; next + 1 < sums.size(); next += 2) {
    sums.push_back(builder.apply(Op::Add, sums[next], sums[next + 1]));
  }
  const Id is_nan = builder.apply(Op::Ne, DType::Bool, {sums.back(), sums.back()});
  builder.branch(builder.combine_lanes(Op::Or, is_nan), [&] {
    for (const Id variable : variables)
      builder.assign(variable, builder.identity(Op::Add, builder.type(variable)));
    for (Accumulator& accumulator : accumulators) accumulator.skips_zeros = true;
    emit_loop();
  });
}

}  // namespace

void accumulate_gemm(Context& context, const Body& body, const sym::Scope& scope,
                     const std::function<void()>& emit_loop) {
  Builder& builder = context.builder;
  const Axis& loop = context.schedule[body.stage].vector_loop();
  const schedule::Result& result = body.results.front();
  const bool is_along_k = loop.role == Role::Reduced;
  // With vectors along K, two lanes of bfloat16 go into each lane of an accumulator.
  const bool is_paired =
      is_along_k && context.schedule.graph()[result.element.value].dtype == DType::BFloat16;
  const Type type{result.layout.dtype, is_paired ? loop.lanes / 2 : loop.lanes};
  std::vector<Accumulator> accumulators(body.results.size());
  std::vector<size_t> leaders;
  for (size_t k = 0; k < accumulators.size(); ++k) {
    if (const size_t leader = leader_of(body, k); leader != k) {
      accumulators[k] = accumulators[leader];
      continue;
    }
    leaders.push_back(k);
    accumulators[k].vector = builder.variable(builder.identity(Op::Add, type));
    if (is_along_k)
      accumulators[k].scalar = builder.variable(builder.identity(Op::Add, {type.dtype}));
  }

  context.accumulators[body.stage] = accumulators;
  emit_loop();
  if (context.schedule[body.stage].contract().skips_zeros) {
    repeat_if_nan(context, body.stage, leaders, loop.role, emit_loop);
  }
  context.accumulators.erase(body.stage);

  const Lanes lanes = is_along_k ? Lanes{} : Lanes{loop.variable, 0, loop.lanes};
  for (const size_t k : leaders) {
    Id total = builder.read(accumulators[k].vector);
    if (is_along_k) {
      total = builder.combine_lanes(Op::Add, total);
      total = builder.apply(Op::Add, total, builder.read(accumulators[k].scalar));
    }
    store_totals(context, body, {{k, total}}, lanes, scope);
  }
}

Stores lower_micro_kernel(Context& context, const Body& body, const Lanes& lanes,
                          const sym::Scope& scope) {
  MicroKernel writer(context, body, lanes, scope);
  if (const auto carried = context.accumulators.find(body.stage);
      carried != context.accumulators.end()) {
    for (size_t k = 0; k < body.results.size(); ++k) writer.add_to(carried->second[k], k);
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
