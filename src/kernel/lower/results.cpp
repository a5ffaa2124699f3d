#include "kernel/lower/results.h"

#include <algorithm>
#include <utility>

#include "support/fail.h"
#include "support/match.h"

namespace frit::kernel {
namespace {

using graph::Op;
using schedule::Axis;
using schedule::Buffer;
using schedule::Result;
using schedule::Role;
using sym::Expr;

/// Where a vector loop is one vector of different results, the reduced loop just outside it, or a
/// GEMM's run of them. Each lane of a register then accumulates one result.
std::optional<int> depth_across_one_vector(const schedule::Stage& stage) {
  const auto loop = std::ranges::find(stage.axes, schedule::Binding::Vector, &Axis::binding);
  if (loop == stage.axes.end() || loop == stage.axes.begin() || loop->role != Role::Parallel ||
      loop->extent != loop->lanes || loop->is_partitioned || loop[-1].role != Role::Reduced) {
    return std::nullopt;
  }
  auto outermost = loop - 1;
  while (stage.multiplies() && outermost != stage.axes.begin() &&
         outermost[-1].role == Role::Reduced)
    --outermost;
  return static_cast<int>(outermost - stage.axes.begin());
}

/// Whether a stage accumulates in its buffer, across a reduced loop outside those of its registers.
bool reduces_in_memory(const schedule::Stage& stage, const Target& target) {
  const auto reduces = [](const Axis& axis) {
    return axis.role == Role::Reduced && axis.binding != schedule::Binding::Unroll;
  };
  // A GPU's threads have registers enough to keep such results across the host's loops.
  return (stage.spans_host && target.vector_registers != 0) ||
         std::ranges::any_of(std::span(stage.axes).first(accumulation_depth(stage, target)),
                             reduces);
}

class ResultWriter : BodyWriter {
 public:
  using BodyWriter::BodyWriter;

  /// `value` is all that this body adds to result `k`.
  void write(size_t k, Id value) {
    const Result& result = body_.results[k];
    match(
        result.kind,
        [&](const Result::Store& plain) {
          store(k, scaled(builder_.cast(value, result.layout.dtype), plain.factors, k));
        },
        [&](const Result::Reduce& reduction) { reduce(k, reduction.combiner, value); },
        [&](const Result::Scan& scan) { store(k, advance(k, scan, value)); },
        [&](const Result::Scatter& update) { scatter(k, update, value); },
        [&](const Result::Contract&) { reduce(k, Op::Add, value); });
  }

  /// `products` are all that this body adds to result `k`, which has no register.
  void add_products(size_t k, std::span<const Id> products) {
    Id sum = builder_.splat(reduced_so_far(k, Op::Add), lanes_.count);
    for (const Id product : products)
      sum = plus_unrounded(builder_, sum, builder_.splat(product, lanes_.count));
    store(k, sum);
  }

  /// What a scan has reached before the element that `place` makes of this one.
  Id scanned_before(size_t k, sym::Substitution place) {
    const Result& result = body_.results[k];
    const auto& scan = std::get<Result::Scan>(result.kind);
    const Expr position = place(result.destination[scan.axis]);
    const Id identity = builder_.identity(scan.combiner, {result.layout.dtype});
    if (position == 0) return identity;
    const schedule::Window& window = result.layout.window.value();
    // A tile's first element follows the buffer's last.
    const Expr is_first = scan.resumes ? 1 - sym::min(position - window.corner[scan.axis], 1) : 0;
    const Expr back = is_first * window.extents[scan.axis] - 1;
    const Id follows = context_.indices.test(position - 1, lanes_, scope_);
    const Expr offset = place(body_.offsets[k]) + back * result.layout.strides[scan.axis];
    const Id last = memory_.load(buffer_of(k), offset, follows, Reuse::Nothing);
    return builder_.apply(Op::Where, result.layout.dtype, {follows, last, identity});
  }

  Stores finish() {
    Stores written;
    for (auto& [buffer, group] : writes_) {
      written[buffer] = memory_.store(context_.address_of(buffer), std::move(group));
    }
    return written;
  }

 private:
  void store(size_t k, Id value) {
    writes_[body_.results[k].layout.buffer].push_back({body_.offsets[k], value});
  }

  /// The copies of one result are consecutive.
  Id scaled(Id value, const std::vector<double>& factors, size_t k) {
    if (factors.empty()) return value;
    return builder_.apply(Op::Mul, value,
                          builder_.constant(builder_.type(value), factors[k % factors.size()]));
  }

  Id buffer_of(size_t k) { return context_.address_of(body_.results[k].layout.buffer); }

  Id current(size_t k) { return memory_.load(buffer_of(k), body_.offsets[k], {}, Reuse::Nothing); }

  void reduce(size_t k, Op combiner, Id value) {
    if (context_.accumulators.contains(body_.stage)) {
      context_.accumulators.at(body_.stage)
          .at(k)
          .update(builder_.splat(value, lanes_.count), lanes_);
      return;
    }
    store(k, builder_.apply(combiner, reduced_so_far(k, combiner), value));
  }

  Id reduced_so_far(size_t k, Op combiner) {
    const bool has_started = reduces_in_memory(stage_, context_.target);
    return has_started ? current(k) : builder_.identity(combiner, {body_.results[k].layout.dtype});
  }

  void scatter(size_t k, const Result::Scatter& update, Id value) {
    if (update.is_atomic) {
      memory_.combine(update.combiner.value(), buffer_of(k), body_.offsets[k], value);
    } else {
      store(k, update.combiner ? builder_.apply(*update.combiner, current(k), value) : value);
    }
  }

  Id advance(size_t k, const Result::Scan& scan, Id value) {
    if (context_.accumulators.contains(body_.stage)) {
      const Accumulator& accumulator = context_.accumulators.at(body_.stage).at(k);
      const int threads = stage_.axes.back().threads;
      const Id before = accumulator.read();
      const Scanned scanned =
          threads == 1 ? Scanned{value, value}
                       : context_.scan(scan.combiner,
                                       identity_outside(builder_, scan.combiner, value, lanes_),
                                       threads, body_.results[k].layout.buffer.position);
      accumulator.assign(builder_.apply(scan.combiner, before, scanned.total));
      return builder_.apply(scan.combiner, before, scanned.prefix);
    }
    return builder_.apply(scan.combiner, scanned_before(k, {}), value);
  }

  std::map<Buffer, std::vector<Write>> writes_;
};

}  // namespace

int accumulation_depth(const schedule::Stage& stage, const Target& target) {
  if (const std::optional<int> depth = depth_across_one_vector(stage);
      depth && target.vector_registers != 0) {
    return *depth;
  }
  int depth = stage.rank();
  while (depth > 0 && stage.axes[depth - 1].binding == schedule::Binding::Unroll) --depth;
  int first = stage.rank();
  for (int64_t iterations = 1; depth > 0 && stage.fills_scratch(); --depth) {
    const Axis& axis = stage.axes[depth - 1];
    // Each round of a parallel loop that is written out has registers of its own.
    if (axis.role == Role::Parallel && axis.rounds > 0) continue;
    if (axis.role == Role::Parallel) break;
    if (axis.role == Role::Reduced && iterations >= target.tuning.longest_register_sum) break;
    iterations *= axis.full_extent().as_constant().value_or(1);
    first = depth - 1;
  }
  return first;
}

size_t leader_of(const Body& body, size_t k) {
  size_t first = 0;
  while (body.results[first].layout.buffer != body.results[k].layout.buffer ||
         body.offsets[first] != body.offsets[k]) {
    ++first;
  }
  return first;
}

Accumulators start_accumulators(Builder& builder, const Body& body, int lanes, bool joins_lanes) {
  Accumulators started;
  for (size_t k = 0; k < body.results.size(); ++k) {
    if (body.results[k].combiner() && leader_of(body, k) == k)
      started.try_emplace(k, builder, body.results[k], lanes, joins_lanes);
  }
  return started;
}

void start_results(Context& context, int stage, const sym::Scope& scope) {
  Builder& builder = context.builder;
  for (const Result& result : context.schedule[stage].results) {
    const DType dtype = result.layout.dtype;
    const Type line{dtype, context.target.tuning.scratch_alignment / size_of(dtype)};
    const auto fill = [&](const Expr& begin, const Expr& end, Op combiner) {
      const Id first = context.indices.scalar(begin, scope);
      builder.loop(first, context.indices.scalar(end, scope), line.lanes, [&](Id offset) {
        const Address address{context.address_of(result.layout.buffer), offset};
        builder.append(line, Store{address, builder.identity(combiner, line)});
      });
    };
    if (result.layout.cleared)
      fill(result.layout.cleared->first, result.layout.cleared->second, Op::Add);
    const std::optional<Op> combiner = result.combiner();
    if (combiner && reduces_in_memory(context.schedule[stage], context.target)) {
      fill(0, sym::floor_div(result.layout.scratch_bytes(context.target), size_of(dtype)),
           *combiner);
    }
  }
}

void resume_scan(Context& context, const Body& body, const Accumulators& accumulators,
                 sym::Symbol step, const sym::Scope& scope) {
  const Lanes scalar;
  ResultWriter writer(context, body, scalar, scope);
  for (const auto& [k, accumulator] : accumulators)
    accumulator.assign(writer.scanned_before(k, {step, 0}));
}

Stores store_totals(Context& context, const Body& body, const std::map<size_t, Id>& totals,
                    const Lanes& lanes, const sym::Scope& scope) {
  ResultWriter writer(context, body, lanes, scope);
  for (const auto& [k, value] : totals) writer.write(k, value);
  return writer.finish();
}

Stores store_results(Context& context, const Body& body, std::span<const Id> values,
                     const Lanes& lanes, const sym::Scope& scope) {
  ResultWriter writer(context, body, lanes, scope);
  std::map<size_t, Id> combined;
  std::map<size_t, std::vector<Id>> products;
  for (size_t k = 0; k < values.size(); ++k) {
    const graph::Reduce::Form form = body.results[k].form();
    const std::optional<Op> combiner = body.results[k].combiner();
    const size_t leader = combiner ? leader_of(body, k) : k;
    if (form == graph::Reduce::Form::Plain) {
      const auto [entry, is_first] = combined.try_emplace(leader, values[k]);
      if (!is_first)
        entry->second = context.builder.apply(combiner.value(), entry->second, values[k]);
    } else if (context.accumulators.contains(body.stage)) {
      writer.write(leader, values[k]);
    } else {
      ensure(form == graph::Reduce::Form::Products, "a sum of exponentials has registers");
      products[leader].push_back(values[k]);
    }
  }
  for (const auto& [k, addends] : products) writer.add_products(k, addends);
  for (const auto& [k, value] : combined) writer.write(k, value);
  return writer.finish();
}

}  // namespace frit::kernel
