#include "compiler/report/outline.h"

#include <algorithm>
#include <cctype>
#include <functional>
#include <ranges>
#include <utility>

namespace frit::compiler {
namespace {

constexpr size_t kMostOperatorsInLabel = 3;

/// How much a node says about the kernel that it is in; 0 for nothing.
int prominence(const graph::Node& node) {
  constexpr int kAboveAnyCost = 1000;
  if (node.is<graph::Matmul, graph::Reduce, graph::Scan, graph::Gather, graph::Scatter>()) {
    return kAboveAnyCost;
  }
  if (const auto* elementwise = node.as<graph::Elementwise>()) {
    return elementwise->op == graph::Op::Cast ? 1 : 2 + info(elementwise->op).cost;
  }
  return node.is<graph::Cat, graph::Iota, graph::Check>() ? 4 : 0;
}

struct Word {
  std::string name;
  int prominence = 0;
  size_t position = 0;
};

/// The scheduler and the most prominent of the operators' names, in the order that they run.
std::string label_of(std::string_view scheduler, const std::vector<Word>& operators) {
  std::vector<Word> words;
  for (const Word& op : operators) {
    if (op.prominence == 0 || op.name == scheduler) continue;
    auto word = std::ranges::find(words, op.name, &Word::name);
    if (word == words.end()) word = words.insert(word, {op.name, 0, words.size()});
    word->prominence = std::max(word->prominence, op.prominence);
  }
  std::ranges::stable_sort(words, std::greater(), &Word::prominence);
  words.resize(std::min(words.size(), kMostOperatorsInLabel));
  std::ranges::sort(words, {}, &Word::position);
  std::string text(scheduler);
  for (const Word& word : words) text += "_" + word.name;
  // It is also part of a function's name.
  std::ranges::replace_if(text, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return text;
}

}  // namespace

void Outline::attribute_to(graph::Value loop) {
  for (Operator& op : operators) op.report.node = loop.id;
  std::ranges::fill(result_nodes, loop.id);
}

Outline Outline::of(const segment::Piece& piece, std::string_view scheduler,
                    const graph::Graph& definition, const std::vector<graph::Value>& origins) {
  const graph::Graph& graph = piece.graph;
  std::vector<graph::Value> own(graph.size());
  // A boundary has the image of its operand, which comes first, and so wins.
  for (const auto& [value, image] : piece.images | std::views::reverse) {
    own[image.id] = origins.at(value.id);
  }
  std::vector<bool> is_result(graph.size());
  for (const graph::Output& output : graph.outputs()) is_result[output.value.id] = true;

  Outline outline;
  std::vector<Word> words;
  // A node that is left out has -1.
  std::vector<int> numbers(graph.size(), -1);
  int count = 0;
  for (const graph::Value input : graph.inputs()) numbers[input.id] = count++;
  for (const graph::Value value : graph.values()) {
    const graph::Node& node = graph[value];
    if (numbers[value.id] >= 0) continue;
    std::vector<int> operands;
    for (const graph::Value operand : node.operands) {
      if (numbers[operand.id] >= 0) operands.push_back(numbers[operand.id]);
    }
    const bool is_constant =
        operands.empty() && !node.is<graph::Iota>() && (node.rank() == 0 || node.is_view());
    if (is_constant && !is_result[value.id]) continue;
    numbers[value.id] = count++;
    const std::string& name = definition[own[value.id]].label;
    words.push_back({name, prominence(node)});
    outline.operators.push_back({{.name = name,
                                  .primitive = std::string(name_of(node.operation)),
                                  .node = own[value.id].id,
                                  .operands = std::move(operands),
                                  .dtype = to_string(node.dtype)},
                                 node.shape});
  }
  for (const graph::Output& output : graph.outputs()) {
    outline.results.push_back(numbers[output.value.id]);
  }
  for (const segment::Piece::Result& result : piece.results) {
    outline.result_nodes.push_back(origins.at(result.value.id).id);
  }
  outline.label = label_of(scheduler, words);
  return outline;
}

}  // namespace frit::compiler
