#include "kernel/cpu/micro_kernel.h"

#include <algorithm>
#include <utility>

#include "kernel/lower/results.h"
#include "support/fail.h"
#include "symbolic/polynomial.h"

namespace frit::kernel {
namespace {

using graph::Op;
using schedule::Axis;
using schedule::Role;
using schedule::Use;

/// The type of an accumulator. With vectors along K, two lanes of bfloat16 go into each of its
/// lanes.
Type sum_type(const schedule::Schedule& schedule, int stage) {
  const schedule::Result& result = schedule[stage].results.front();
  const Axis& loop = schedule[stage].vector_loop();
  const bool is_paired =
      loop.role == Role::Reduced && schedule.graph()[result.element.value].dtype == DType::BFloat16;
  return {result.layout.dtype, is_paired ? loop.lanes / 2 : loop.lanes};
}

/// Loads each factor just before its first use, so that few registers are live.
class TermWriter {
 public:
  TermWriter(Context& context, const Body& body, const Lanes& lanes, const sym::Scope& scope)
      : context_(context),
        builder_(context.builder),
        body_(body),
        lanes_(lanes),
        memory_(context, lanes, scope),
        loop_(context.schedule[body.stage].vector_loop()),
        sums_(sum_type(context.schedule, body.stage)) {}

  /// Adds product `k` of the body to an accumulator.
  void add_to(const Carry& carry, size_t k) {
    const bool is_whole = lanes_.count == loop_.lanes;
    const Id variable = is_whole ? carry.vector : carry.scalar;
    const Id before = builder_.read(variable);
    const Id after = is_whole
                         ? plus_term(before, k)
                         : builder_.apply(Op::Add, before,
                                          builder_.combine_lanes(Op::Add, plus_term(zero(), k)));
    builder_.assign(variable, after);
  }

  Id zero() { return builder_.identity(Op::Add, {sums_.dtype, lanes_.count}); }

  Id plus_term(Id sum, size_t k) {
    const Type type = builder_.type(sum);
    const Id a = factor(body_.trace.roots[k], type);
    const Id b = factor(body_.trace.roots[body_.results.size() + k], type);
    return builder_.add(type, MultiplyAdd{a, b, sum});
  }

 private:
  Id factor(int root, Type sum) {
    if (context_.schedule[body_.stage].contract().takes_pairs)
      return load_pairs(body_.trace.uses[root]);
    Id value = load_and_cast(root);
    if (sum.lanes == lanes_.count) value = builder_.cast(value, sum.dtype);
    value = builder_.splat(value, lanes_.count);
    if (!lanes_.active || loop_.role != Role::Reduced) return value;
    const Type type = builder_.type(value);
    return builder_.apply(Op::Where, type.dtype,
                          {*lanes_.active, value, builder_.constant(type, false)});
  }

  Id load_and_cast(int root) {
    const graph::Graph& graph = context_.schedule.graph();
    const std::vector<const Use*> uses = body_.load_and_casts(root);
    const Use& load = *uses.front();
    Id value = memory_.load(context_.address_of(*load.buffer), load.offset);
    // Packing may have widened what is loaded, which is then not to be rounded again.
    for (const Use* cast : std::span(uses).subspan(1)) {
      value = builder_.cast(value, graph[cast->value].dtype);
    }
    return value;
  }

  Id load_pairs(const Use& use) {
    const sym::Expr stride = sym::factor_out(use.offset, sym::Atom(loop_.variable)).slope;
    ensure(use.buffer && (stride == 0 || stride == 2), "pairs lie side by side in memory");
    const Address address = memory_.dense(context_.address_of(use.buffer.value()), use.offset);
    return builder_.add({DType::BFloat16, stride == 0 ? 2 : 2 * lanes_.count}, Load{address});
  }

  Context& context_;
  Builder& builder_;
  const Body& body_;
  const Lanes& lanes_;
  Memory memory_;
  const Axis& loop_;
  Type sums_;
};

}  // namespace

void carry_sums(Context& context, const Body& body, const sym::Scope& scope,
                const std::function<void()>& emit_loop) {
  Builder& builder = context.builder;
  const Axis& loop = context.schedule[body.stage].vector_loop();
  const Type type = sum_type(context.schedule, body.stage);
  const bool is_along_terms = loop.role == Role::Reduced;
  std::vector<Carry> carries(body.results.size());
  std::vector<size_t> leaders;
  for (size_t k = 0; k < carries.size(); ++k) {
    if (const size_t leader = leader_of(body, k); leader != k) {
      carries[k] = carries[leader];
      continue;
    }
    leaders.push_back(k);
    carries[k].vector = builder.variable(builder.identity(Op::Add, type));
    if (is_along_terms)
      carries[k].scalar = builder.variable(builder.identity(Op::Add, {type.dtype}));
  }

  context.carries[body.stage] = carries;
  emit_loop();
  context.carries.erase(body.stage);

  const Lanes lanes = is_along_terms ? Lanes{} : Lanes{loop.variable, 0, loop.lanes};
  for (const size_t k : leaders) {
    Id total = builder.read(carries[k].vector);
    if (is_along_terms) {
      total = builder.combine_lanes(Op::Add, total);
      total = builder.apply(Op::Add, total, builder.read(carries[k].scalar));
    }
    store_totals(context, body, {{k, total}}, lanes, scope);
  }
}

Stores add_terms(Context& context, const Body& body, const Lanes& lanes, const sym::Scope& scope) {
  TermWriter writer(context, body, lanes, scope);
  if (const auto carried = context.carries.find(body.stage); carried != context.carries.end()) {
    for (size_t k = 0; k < body.results.size(); ++k) writer.add_to(carried->second[k], k);
    return {};
  }
  std::map<size_t, Id> totals;
  for (size_t k = 0; k < body.results.size(); ++k) {
    Id& total = totals.try_emplace(leader_of(body, k), writer.zero()).first->second;
    total = writer.plus_term(total, k);
  }
  return store_totals(context, body, totals, lanes, scope);
}

}  // namespace frit::kernel
