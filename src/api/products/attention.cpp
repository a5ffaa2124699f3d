// Attention and its gradient, written out. The compiler finds the chains in them, as it does in any
// attention that a user writes.

#include <algorithm>
#include <array>
#include <numeric>
#include <span>
#include <utility>

#include "api/builder/formulas.h"
#include "api/ops/reduction.h"
#include "api/ops/vocabulary.h"
#include "graph/typing.h"

namespace frit::ops {
namespace {

using api::formulas::kInfinity;

Wire with_matrices_transposed(Wire x) {
  std::vector<int> axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes.rbegin()[0], axes.rbegin()[1]);
  return x.builder->add(graph::Permute{axes}, {x});
}

/// What attention and its gradient share.
class Scores {
 public:
  Scores(Builder& builder, const Tensor& query, const Tensor& key, const Tensor& value,
         const AttentionOptions& options)
      : builder_(builder),
        options_(options),
        query_(builder.take(query)),
        key_(builder.take(key)),
        value_(builder.take(value)) {
    require_operands_fit();
    scale_ = options.scale
                 ? api::checked_cast(builder.take_scalar(*options.scale, "scale"), wide_, "scale")
                 : api::cast(api::formulas::rsqrt(
                                 api::cast(builder.size(query_.shape().back()), DType::Float64)),
                             wide_);
    logits_ = by_heads(query_, with_matrices_transposed(key_), false) * scale_;
    if (options.is_causal) restrict_to(positions(-1) <= positions(-2));
    if (options.mask) {
      const Wire mask = spread(*options.mask, "mask");
      if (mask.dtype() != DType::Bool)
        fail("{}: the mask is {}, but must be bool", builder.name(), mask.dtype());
      restrict_to(mask);
    }
    if (options.bias) {
      const Wire bias = spread(*options.bias, "bias");
      if (!is_floating(bias.dtype()))
        fail("{}: the bias is {}, but must be floating", builder.name(), bias.dtype());
      logits_ = logits_ + api::cast(bias, wide_);
      restrict_to(api::unequal(api::cast(bias, wide_), -kInfinity));
    }
  }

  Wire query() const { return query_; }
  Wire key() const { return key_; }
  Wire value() const { return value_; }
  Wire scale() const { return scale_; }
  /// With the masked positions still in them.
  Wire logits() const { return logits_; }
  Wire widened(Wire x) const { return api::cast(x, wide_); }

  Wire masked(Wire x, double fill) const {
    return is_visible_ ? api::where(*is_visible_, x, api::constant_like(x, fill)) : x;
  }

  /// Zeroes the same positions, whatever `x` is.
  Wire dropped(Wire x) const {
    const Wire probability =
        api::cast(builder_.take_scalar(options_.dropout, "dropout"), DType::Float64);
    if (probability.as_real() == 0) return x;
    builder_.require({probability},
                     [name = std::string(builder_.name())](std::span<const Number> values) {
                       const double given = as_double(values[0]);
                       if (given >= 0 && given <= 1) return;
                       fail("{}: the dropout probability {} is not between 0 and 1", name, given);
                     });
    const Tensor like = builder_.tensor(api::cast(logits_, DType::Float32));
    const Wire is_kept = builder_.take(rand_like(like, options_.dropout_key)) >=
                         api::cast(probability, DType::Float32);
    const Wire gain =
        api::where(probability < 1, 1 / (1 - probability), api::constant_like(probability, 0));
    return x * (widened(is_kept) * widened(gain));
  }

  /// `a[..., heads, L, X] @ b[..., heads, X, Y]`. The heads of a group are the rows of one GEMM, so
  /// that they read `b` once.
  Wire by_heads(Wire a, Wire b, bool takes_weights) const {
    const graph::Matmul product{.skips_zeros = takes_weights && is_visible_,
                                .may_round_first = takes_weights};
    if (!options_.groups_heads) return builder_.add(product, {a, b});
    const Wire grouped = builder_.add(product, {in_groups(a, b), b});
    Shape shape = grouped.shape();
    std::copy(a.node().shape.end() - 3, a.node().shape.end() - 1, shape.end() - 3);
    return api::with_shape(grouped, shape);
  }

  /// `a^T @ b`, summed over the heads of each group, as the gradient of `target`.
  Wire gradient_of(Wire target, Wire a, Wire b) const {
    if (options_.groups_heads) {
      a = in_groups(a, target);
      b = in_groups(b, target);
    }
    const Wire sums =
        builder_.add(graph::Matmul{.skips_zeros = is_visible_.has_value(), .may_round_first = true},
                     {with_matrices_transposed(a), widened(b)});
    return api::requiring_shape(api::cast(sums, target.dtype()), target.shape(), "gradient");
  }

 private:
  void require_operands_fit() const {
    const int least = options_.groups_heads ? 3 : 2;
    const auto describe = [](Wire x) { return strformat("{}{}", x.dtype(), bracketed(x.shape())); };
    const auto refuse = [&](std::string_view reason) {
      fail("{}: the query {}, the key {} and the value {} do not fit: {}", builder_.name(),
           describe(query_), describe(key_), describe(value_), reason);
    };
    if (!is_floating(query_.dtype()) || key_.dtype() != query_.dtype() ||
        value_.dtype() != query_.dtype()) {
      refuse("they need one floating dtype");
    }
    if (std::min({query_.rank(), key_.rank(), value_.rank()}) < least)
      refuse(strformat("each needs {} axes", least));

    std::vector<Wire> extents;
    for (const Wire x : {query_, key_, value_}) {
      for (const Expr& extent : x.shape()) extents.push_back(builder_.size(extent));
    }
    builder_.require(
        extents, [name = std::string(builder_.name()), groups = options_.groups_heads,
                  ranks = std::array{query_.rank(), key_.rank()}](std::span<const Number> values) {
          const auto sizes =
              transformed(values, [](const Number& x) { return std::get<int64_t>(x); });
          require_sizes_fit(name, groups, std::span(sizes).first(ranks[0]),
                            std::span(sizes).subspan(ranks[0], ranks[1]),
                            std::span(sizes).subspan(ranks[0] + ranks[1]));
        });
  }

  using Extents = std::span<const int64_t>;

  static void require_sizes_fit(std::string_view name, bool groups_heads, Extents query,
                                Extents key, Extents value) {
    const auto refuse = [&](std::string_view reason) {
      fail("{}: the query {}, the key {} and the value {} do not fit: {}", name, bracketed(query),
           bracketed(key), bracketed(value), reason);
    };
    if (query.back() != key.back()) refuse("the query and the key differ in their last extent");
    if (key.rbegin()[1] != value.rbegin()[1]) refuse("there is not one value for each key");
    const auto divides_heads = [&](Extents x) {
      return x.rbegin()[2] > 0 && query.rbegin()[2] % x.rbegin()[2] == 0;
    };
    if (groups_heads && !(divides_heads(key) && divides_heads(value))) {
      refuse("the query's heads are not a multiple of the others'");
    }
  }

  /// [..., heads, L, X] as [..., groups, heads / groups * L, X]
  static Wire in_groups(Wire x, Wire groups) {
    Shape shape = x.shape();
    const Expr count = groups.shape().rbegin()[2];
    shape.rbegin()[1] = sym::floor_div(shape.rbegin()[2], count) * shape.rbegin()[1];
    shape.rbegin()[2] = count;
    return api::with_shape(x, shape);
  }

  /// The position along axis -1 or -2 of the scores.
  Wire positions(int axis) const {
    const Expr extent = logits_.shape().end()[axis];
    const Wire steps = builder_.add(graph::Iota{extent});
    return api::broadcast_to(axis == -1 ? steps : api::with_shape(steps, {extent, 1}),
                             logits_.shape());
  }

  Wire spread(const Tensor& given, std::string_view role) const {
    const Wire x = builder_.take(given);
    const Shape own = x.shape();
    const Shape whole = logits_.shape();
    const auto fits = [](const Expr& from, const Expr& to) {
      return from == 1 || graph::may_be_equal({from}, {to});
    };
    if (own.size() > whole.size() || !std::equal(own.rbegin(), own.rend(), whole.rbegin(), fits)) {
      fail("{}: the {} {} does not broadcast to the scores {}", builder_.name(), role,
           bracketed(own), bracketed(whole));
    }
    return api::broadcast_to(x, whole);
  }

  void restrict_to(Wire condition) {
    is_visible_ = is_visible_ ? *is_visible_ & condition : condition;
  }

  Builder& builder_;
  const AttentionOptions& options_;
  Wire query_;
  Wire key_;
  Wire value_;
  DType wide_ = api::widened(query_.dtype());
  Wire scale_{};
  Wire logits_{};
  std::optional<Wire> is_visible_;
};

}  // namespace

Attention attention(const Tensor& query, const Tensor& key, const Tensor& value,
                    const AttentionOptions& options) {
  Builder builder(query, "scaled_dot_product_attention");
  const Scores scores(builder, query, key, value, options);
  const Wire logits = scores.masked(scores.logits(), -kInfinity);
  const api::Reduction rows(logits, {-1});
  const Wire peak = rows.reduce(Op::Max, logits);
  const Wire shift = api::where(api::equal(peak, -kInfinity), api::constant_like(peak, 0), peak);
  const Wire weights = unary(Op::Exp, logits - rows.spread(shift));
  const Wire sum = rows.sum(weights);
  const Wire total = api::where(api::equal(sum, 0), api::constant_like(sum, 1), sum);
  const Wire output = scores.by_heads(scores.dropped(weights) * rows.spread(1 / total),
                                      scores.widened(scores.value()), true);
  return {builder.tensor(api::cast(output, query.dtype())),
          rows.give_reduced(shift + unary(Op::Log, total), total.dtype(), false)};
}

AttentionGradients attention_backward(const Tensor& output_gradient, const Tensor& query,
                                      const Tensor& key, const Tensor& value,
                                      const Attention& forward, const AttentionOptions& options) {
  Builder builder(query, "scaled_dot_product_attention_backward");
  const Scores scores(builder, query, key, value, options);
  if (!options.dropout_key && builder.take(options.dropout).as_real() != 0) {
    fail("{}: dropout needs the seed and the offset of the forward pass; give both passes the same",
         builder.name());
  }
  const api::Reduction rows(scores.logits(), {-1});
  Shape shape = scores.logits().shape();
  shape.pop_back();
  const Wire logsumexp =
      scores.widened(api::requiring_shape(builder.take(forward.logsumexp), shape, "logsumexp"));
  shape.push_back(scores.value().shape().back());
  const Wire upstream =
      api::cast(api::requiring_shape(builder.take(output_gradient), shape, "output's gradient"),
                query.dtype());
  const Wire output = api::requiring_shape(builder.take(forward.output), shape, "output");

  const Wire weights = unary(
      Op::Exp, scores.logits() - rows.spread(api::with_shape(logsumexp, rows.reduced_shape())));
  const Wire weight_gradient =
      scores.dropped(scores.by_heads(upstream, with_matrices_transposed(scores.value()), false));
  // The sum of `weights * weight_gradient` along a row, from tensors that are far smaller.
  const Wire mean_gradient =
      api::Reduction(output, {-1}).sum(scores.widened(upstream) * scores.widened(output));
  const Wire logit_gradient =
      scores.masked(weights * (weight_gradient - rows.spread(mean_gradient)) * scores.scale(), 0);

  const Wire query_gradient =
      api::cast(scores.by_heads(logit_gradient, scores.widened(scores.key()), true), query.dtype());
  return {builder.tensor(api::requiring_shape(query_gradient, scores.query().shape(), "gradient")),
          builder.tensor(scores.gradient_of(scores.key(), logit_gradient, scores.query())),
          builder.tensor(scores.gradient_of(scores.value(),
                                            scores.masked(scores.dropped(weights), 0), upstream))};
}

}  // namespace frit::ops
