#include "compiler/sorts.h"

#include <span>
#include <string>

namespace frit::compiler {

PlannedKernel plan_sort_kernel(const graph::Graph& graph, graph::Value value,
                               const graph::Graph& definition, graph::Value origin,
                               const backend::Backend& backend) {
  // In instructions for each element that is looked at, and for each that is put in order.
  constexpr int kWorkToScan = 4;
  constexpr int kWorkToOrder = 150;

  const graph::Node& node = graph[value];
  const graph::Node& operand = graph[node.operands[0]];
  const sym::Expr rows = sym::product(std::span(node.shape).first(node.shape.size() - 1));
  const sym::Expr& length = operand.shape.back();
  const sym::Expr& count = node.shape.back();
  const Outline::Operator op{{.name = definition[origin].label,
                              .primitive = std::string(name_of(node.operation)),
                              .node = origin.id,
                              .operands = {0},
                              .dtype = to_string(node.dtype)},
                             node.shape};
  return {.launch = {.integers = {rows, length, count},
                     .grids = {{.extents = {rows},
                                .work = rows * (length * kWorkToScan + count * kWorkToOrder)}},
                     .bytes_moved =
                         rows * (length * size_of(operand.dtype) + count * size_of(node.dtype))},
          .description = {.scheduler = "sort",
                          .outline = {.label = "sort",
                                      .operators = {op},
                                      .results = {1},
                                      .result_nodes = {origin.id}}},
          .source = backend.generate(
              backend::Sorter{operand.dtype, node.as<graph::Sort>()->is_descending}),
          .input_slots = 1,
          .tensor_slots = 2};
}

}  // namespace frit::compiler
