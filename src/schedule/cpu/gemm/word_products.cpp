#include "schedule/cpu/gemm/word_products.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "schedule/cpu/gemm/bit_fields.h"
#include "schedule/steps/cancel_reshapes.h"
#include "schedule/steps/partition.h"
#include "symbolic/polynomial.h"
#include "symbolic/rewrite.h"

namespace frit::schedule {
namespace {

using sym::Expr;
using Loop = NamedLoops::Loop;

constexpr int64_t kMostFieldsInWord = 16;
constexpr int kFewestWordLanes = 4;

/// The elements of an operand in each iteration of the loops `in_word`, outermost first.
Trace trace_word(const Schedule& schedule, int stage, GemmAxis which,
                 const std::vector<Loop>& in_word) {
  const sym::Scope scope = schedule.scope_of_body(stage);
  std::vector<Element> elements = {schedule[stage].results.front().operand(which)};
  for (const Loop loop : in_word) {
    const int64_t count =
        std::ranges::find(schedule[stage].axes, loop, &Axis::variable)->extent.constant_term();
    std::vector<Element> copies;
    for (const Element& element : elements) {
      for (int64_t iteration = 0; iteration < count; ++iteration) {
        sym::Substitution fix(loop, iteration);
        for (Expr& position : copies.emplace_back(element).index)
          position = sym::simplify(fix(position), scope);
      }
    }
    elements = std::move(copies);
  }
  return trace(schedule.segment(), {}, elements, scope, Reductions::Opaque);
}

/// What multiplies each element of the other operand, if the roots are fields of one word. They
/// must read its last element, or loading the word could pass the end of their tensor.
std::optional<std::vector<double>> factors_for(const Trace& word, const graph::Graph& graph) {
  const std::optional<BitField> first = as_bit_field(word, graph, word.roots.front());
  std::vector<double> factors;
  bool reads_last_element = false;
  for (const int root : word.roots) {
    const std::optional<BitField> field = as_bit_field(word, graph, root);
    const std::optional<int> place =
        first && field ? place_in_word(*field, *first, word, graph) : std::nullopt;
    if (!field || !place) return std::nullopt;
    factors.push_back(std::ldexp(1, -place_to_convert(*field, *place)));
    const int element_bits = 8 * size_of(graph[word.uses[field->load].value].dtype);
    reads_last_element |= *place - field->shift + element_bits == 32;
  }
  return reads_last_element ? std::optional(factors) : std::nullopt;
}

class WordFinder {
 public:
  WordFinder(Schedule& schedule, int stage, GemmAxis many)
      : schedule_(schedule), stage_(stage), many_(many) {}

  std::optional<FactoredK> run(int lanes) {
    const int first = schedule_[stage_].rank() - 1;
    cancel_reshapes(schedule_, {stage_, first});
    for (int axis = schedule_[stage_].rank() - 1; axis >= first; --axis)
      split_at_pieces(loops_.at(axis));
    for (int axis = first; axis < schedule_[stage_].rank(); ++axis)
      k_.serial.push_back(loops_.at(axis));
    if (!find_loops_in_word() || k_.serial.empty()) return std::nullopt;
    loops_.move_innermost(k_.unrolled);
    if (!take_vector(lanes)) return std::nullopt;

    const Trace word = trace_word(schedule_, stage_, many_, k_.unrolled);
    if (!factors_for(word, schedule_.graph())) return std::nullopt;
    const BitField field = as_bit_field(word, schedule_.graph(), word.roots.front()).value();
    const Use& load = word.uses[field.load];
    // A whole byte is widened by its load, so it gains only by what is done once for each word.
    if (field.width == 8 && field.steps.empty()) return std::nullopt;
    const std::optional<sym::Linear> line = sym::as_linear(load.offset, k_.vector);
    return line && line->slope == elements_in_word(load) ? std::optional(k_) : std::nullopt;
  }

 private:
  int64_t length(Loop loop) const { return loops_.extent(loop).as_constant().value_or(0); }
  int64_t elements_in_word(const Use& load) const {
    return size_of(DType::Int32) / size_of(schedule_.graph()[load.value].dtype);
  }

  void split_at_pieces(Loop loop) {
    int64_t run = length(loop);
    for (const Expr& point :
         change_points(schedule_.trace(stage_), loop, schedule_.scope_of_body(stage_)))
      run = std::gcd(run, point.as_constant().value_or(0));
    if (run > 1 && run < length(loop)) loops_.split(loop, run);
  }

  /// Those that do not move the main load, and the part of one that walks the elements of a word.
  bool find_loops_in_word() {
    const Trace operand = schedule_.trace_operand(stage_, many_, schedule_.scope_of_body(stage_));
    const Use load = main_load(operand, schedule_);
    const int64_t elements = elements_in_word(load);
    if (!is_integer(schedule_.graph()[load.value].dtype)) return false;
    int64_t fields = 1;
    for (const Loop loop : std::exchange(k_.serial, {})) {
      const std::optional<sym::Linear> line = sym::as_linear(load.offset, loop);
      const bool picks_piece =
          !change_points(operand, loop, schedule_.scope_of_body(stage_)).empty();
      if (length(loop) == 1) continue;
      if (picks_piece || (line && line->slope == 0)) {
        k_.unrolled.push_back(loop);
      } else if (elements > 1 && line && line->slope == 1 && length(loop) % elements == 0 &&
                 length(loop) > 0) {
        const auto [words, in_word] = loops_.split(loop, elements);
        k_.serial.push_back(words);
        k_.unrolled.push_back(in_word);
      } else {
        k_.serial.push_back(loop);
        continue;
      }
      fields *= std::min(length(k_.unrolled.back()), kMostFieldsInWord + 1);
      if (fields == 0 || fields > kMostFieldsInWord) return false;
    }
    return fields > 1;
  }

  /// A vector takes several groups if each has too few words.
  bool take_vector(int lanes) {
    const auto take = [&](int64_t most) {
      while (!sym::exact_quotient(loops_.extent(k_.serial.back()), most)) most /= 2;
      const auto [outer, inner] = loops_.split(k_.serial.back(), most);
      k_.serial.back() = outer;
      return inner;
    };
    const int64_t words = length(k_.serial.back());
    if (k_.serial.size() > 1 && words > 0 && words < lanes && lanes % words == 0) {
      const Loop in_group = k_.serial.back();
      k_.serial.pop_back();
      const Loop groups = take(lanes / words);
      loops_.move_innermost({groups, in_group});
      schedule_.merge(stage_, loops_.position(groups));
      k_.vector = loops_.at(schedule_[stage_].rank() - 1);
    } else {
      k_.vector = take(lanes);
    }
    k_.lanes = static_cast<int>(length(k_.vector));
    return k_.lanes >= kFewestWordLanes;
  }

  Schedule& schedule_;
  int stage_;
  GemmAxis many_;
  NamedLoops loops_{schedule_, stage_};
  FactoredK k_;
};

}  // namespace

std::optional<FactoredK> factor_k_by_words(Schedule& schedule, int stage, GemmAxis many,
                                           int lanes) {
  Schedule trial = schedule;
  std::optional<FactoredK> k = WordFinder(trial, stage, many).run(lanes);
  if (k) schedule = std::move(trial);
  return k;
}

void pack_for_words(Schedule& schedule, int stage, GemmAxis many, Anchor anchor) {
  std::vector<Loop> in_word;
  for (const Axis& axis : schedule[stage].axes) {
    if (axis.role == Role::Reduced && axis.binding == Binding::Unroll)
      in_word.push_back(axis.variable);
  }
  const Trace word = trace_word(schedule, stage, many, in_word);
  schedule.pack_by_loops(stage, other(many), anchor, factors_for(word, schedule.graph()).value());
}

}  // namespace frit::schedule
