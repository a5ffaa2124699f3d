#include <utility>

#include "api/definition.h"
#include "compiler/program.h"
#include "frit/fusion.h"
#include "reference/interpreter.h"
#include "support/fail.h"

namespace frit {
namespace {

struct ArrayAllocator final : OutputAllocator {
  void* allocate(const Layout& layout) override { return arrays.emplace_back(layout).data(); }

  std::vector<Array> arrays;
};

}  // namespace

struct Executable::State {
  explicit State(graph::Graph live) : graph(std::move(live)), program(graph) {}

  graph::Graph graph;
  compiler::Program program;
};

Executable::Executable(const Fusion& fusion) {
  const graph::Graph& graph = fusion.definition_->graph;
  if (graph.outputs().empty()) fail("execute: the fusion has no output; call add_output");
  state_ = std::make_shared<const State>(api::live_part(graph));
}

std::vector<Array> Executable::run(std::span<const Argument> inputs) const {
  ArrayAllocator outputs;
  run(inputs, outputs);
  return std::move(outputs.arrays);
}

void Executable::run(std::span<const Argument> inputs, OutputAllocator& outputs) const {
  state_->program.run(inputs, outputs);
}

Report Executable::explain(std::span<const Argument> inputs, std::string_view target) const {
  return state_->program.explain(inputs, target);
}

std::vector<Array> Executable::interpret(std::span<const Argument> inputs) const {
  return reference::interpret(state_->graph, inputs);
}

bool Executable::takes_scalar(size_t position) const {
  const graph::Graph& graph = state_->graph;
  return position < graph.inputs().size() &&
         graph[graph.inputs()[position]].is<graph::ScalarInput>();
}

}  // namespace frit
