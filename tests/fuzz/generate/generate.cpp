#include "generate/generate.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "generate/generators.h"
#include "generate/operands.h"
#include "generate/ops.h"
#include "support/fail.h"

namespace frit::fuzz {
namespace {

constexpr int kLargePercent = 4;
constexpr int kHighestRank = 6;
/// Tensors may grow this far, or to a few times the first input if that is more.
constexpr int64_t kModestElements = 30'000;
constexpr int kMostLooseEnds = 3;

Value add_first_input(Builder& builder) {
  Random& random = builder.random();
  const std::vector<int64_t> shape =
      random.percent(kLargePercent) ? draw_large_shape(random) : draw_small_shape(random);
  const int fixed_call = random.below(builder.call_count());
  std::vector<PerCall> sizes;
  sizes.reserve(shape.size());
  for (const int64_t extent : shape) {
    sizes.push_back(builder.is_symbolic() && random.percent(60)
                        ? vary(random, extent, builder.call_count(), fixed_call)
                        : PerCall(builder.call_count(), extent));
  }
  return builder.add_tensor_input(draw_dtype(random), sizes);
}

Generator draw_generator(Builder& builder) {
  const auto tables = {elementwise_generators(), movement_generators(), reduction_generators(),
                       indexing_generators(),    update_generators(),   idiom_generators(),
                       product_generators(),     window_generators(),   error_generators(),
                       chain_generators(),       weight_generators(),   sliding_generators(),
                       complex_generators(),     sort_generators()};
  int total = 0;
  for (const auto table : tables) {
    for (const Generator& row : table) total += row.weight;
  }
  int roll = builder.random().below(total);
  for (const auto table : tables) {
    for (const Generator& row : table) {
      if (roll < row.weight) return row;
      roll -= row.weight;
    }
  }
  unreachable();
}

int operator_count(const graph::Graph& graph) {
  int count = 0;
  for (Value value{0}; value.id < graph.size(); ++value.id) {
    if (!graph[value].operands.empty()) ++count;
  }
  return count;
}

/// A result that is too large stays in the graph, as dead code for the compiler to ignore.
void add_operators(Builder& builder) {
  Random& random = builder.random();
  const auto elements = [&](Value x) { return std::ranges::max(builder.element_counts(x)); };
  const int64_t limit = std::max(kModestElements, 3 * elements(builder.pool().front()));
  const int64_t wanted = random.percent(4) ? random.between(12, 30) : random.between(2, 10);
  while (operator_count(builder.graph()) < wanted) {
    const Value result = draw_generator(builder).extend(builder);
    if (builder.rank(result) <= kHighestRank && elements(result) <= limit) builder.offer(result);
  }
}

/// The newest tensors in the pool that no other one in it is made from.
std::vector<Value> loose_ends(const Builder& builder) {
  std::vector<Value> ends;
  std::vector<bool> is_needed(builder.graph().size());
  for (Value value = builder.pool().back(); value.id >= 0; --value.id) {
    if (!is_needed[value.id]) {
      if (std::ssize(ends) == kMostLooseEnds || std::ranges::count(builder.pool(), value) == 0) {
        continue;
      }
      ends.push_back(value);
    }
    for (const Value operand : builder.graph()[value].operands) is_needed[operand.id] = true;
  }
  return ends;
}

/// An output that could share the memory of `x`, itself an output.
Value draw_view(Builder& builder, Value x) {
  Random& random = builder.random();
  x = with_an_axis(builder, x);
  const int axis = draw_axis(builder, x);
  const Expr whole = builder.extent(x, axis);
  const Value odd = slice(builder, x, axis, 1, sym::floor_div(whole, 2), 2);
  return builder.add(graph::Permute{random.permutation(builder.rank(x))}, {random.pick({x, odd})});
}

void add_outputs(Builder& builder) {
  Random& random = builder.random();
  std::vector<Value> outputs = loose_ends(builder);
  if (random.percent(20)) outputs.push_back(random.pick(builder.pool()));
  if (random.percent(4)) outputs.push_back(random.pick(builder.graph().inputs()));
  if (random.percent(4)) outputs.push_back(random.pick(outputs));
  if (random.percent(8)) outputs.push_back(draw_view(builder, random.pick(outputs)));
  random.shuffle(outputs);
  for (const Value value : outputs) {
    graph::Output output{value};
    if (random.percent(35)) {
      output.axis_order = random.permutation(builder.rank(value));
      if (random.percent(50)) std::ranges::sort(*output.axis_order);
    } else {
      // A view of an input that overlaps an updated one would rightly show the new elements.
      output.may_be_view = random.percent(50) && !builder.has_overlapping_inputs();
    }
    builder.add_output(std::move(output));
  }
}

std::string draw_disabled_features(Random& random) {
  std::vector<std::string_view> words = {"vectorize", "reorder",  "cancel_reshape", "tile",
                                         "stream",    "prefetch", "slice_fusion",   "chain"};
  random.shuffle(words);
  words.resize(random.percent(15) ? random.pick({1, 1, 2, 3}) : 0);
  return join(words, ",");
}

}  // namespace

Case generate_case(uint64_t seed, Device device) {
  Builder builder(seed, device);
  Random& random = builder.random();
  std::string cpu =
      random.percent(25) ? random.pick({"x86-64-v3", "x86-64-v3", "x86-64", "like-znver5"}) : "";
  std::string disabled = draw_disabled_features(random);
  // With chunks of their usual size, few programs would be large enough for the loop over them.
  const char* const top_k_bytes = random.pick({"", "1", "256", "256", "2048"});

  builder.offer(add_first_input(builder));
  add_operators(builder);
  add_outputs(builder);

  Case result = std::move(builder).finish();
  result.cpu = std::move(cpu);
  result.disabled = std::move(disabled);
  result.top_k_bytes = top_k_bytes;
  return result;
}

}  // namespace frit::fuzz
