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
    if (lanes_.count == loop_.lanes) {
      accumulator.assign(plus_product(accumulator.read(), k, context_.tests_factors));
    } else {
      accumulator.update(plus_product(zero(), k, context_.tests_factors), {});
    }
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

}  // namespace

void repeat_if_nan(Context& context, const Accumulators& accumulators,
                   const std::function<void()>& emit_loop) {
  Builder& builder = context.builder;
  std::vector<Id> sums;
  for (const auto& [k, accumulator] : accumulators) sums.push_back(accumulator.total());
  for (size_t next = 0; next + 1 < sums.size(); next += 2) {
    sums.push_back(builder.apply(Op::Add, sums[next], sums[next + 1]));
  }
  const Id is_nan = builder.apply(Op::Ne, DType::Bool, {sums.back(), sums.back()});
  builder.branch(builder.combine_lanes(Op::Or, is_nan), [&] {
    for (const auto& [k, accumulator] : accumulators) accumulator.restart();
    context.tests_factors = true;
    emit_loop();
    context.tests_factors = false;
  });
}

Stores lower_micro_kernel(Context& context, const Body& body, const Lanes& lanes,
                          const sym::Scope& scope) {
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
