#include "graph/graph.h"
#include "support/match.h"
#include "support/text.h"

namespace frit::graph {
namespace {

std::string indented(std::string_view lines) {
  std::string text;
  for (const char c : lines) {
    if (text.empty() || text.back() == '\n') text += "  ";
    text += c;
  }
  return text;
}

std::string attributes(const Operation& operation) {
  return match(
      operation, [](const TensorInput& input) { return strformat("{}", input.position); },
      [](const ScalarInput& input) { return strformat("{}, {}", input.position, input.symbol); },
      [](const Constant& constant) { return to_string(constant.value); },
      [](const SizeValue& size) { return to_string(size.value); },
      [](const Check& check) { return strformat("\"{}\"", escaped(check.message)); },
      [](const Permute& permute) { return bracketed(permute.axes); },
      [](const Slice& slice) {
        return strformat("axis={}, start={}, step={}", slice.axis, slice.start, slice.step);
      },
      [](const Unfold& unfold) {
        return strformat("axis={}, step={}, dilation={}", unfold.axis, unfold.step,
                         unfold.dilation);
      },
      [](const Reindex& reindex) { return bracketed(reindex.index); },
      [](const DynamicSlice& slice) {
        return strformat("axis={}{}", slice.axis, slice.clamps ? ", clamped" : "");
      },
      [](const UpdateSlice& update) { return std::string(update.clamps ? "clamped" : ""); },
      [](const Collective& collective) {
        return collective.combiner ? to_string(op_for(*collective.combiner)) : std::string();
      },
      [](const Loop& loop) {
        return strformat("count={}, body=\n{}", loop.count, indented(to_string(*loop.body)));
      },
      [](const LoopResult& result) { return strformat("{}", result.position); },
      [](const Pad& pad) {
        return strformat("axis={}, before={}, after={}", pad.axis, pad.before, pad.after);
      },
      [](const Cat& cat) { return strformat("axis={}", cat.axis); },
      [](const Reduce& reduce) {
        const std::string blocks =
            reduce.blocks
                ? strformat(", blocks of {} on axis {}", reduce.blocks->size, reduce.blocks->axis)
                : "";
        return strformat("{}{}, axes={}{}", reduce.combiner,
                         reduce.form == Reduce::Form::Exponentials ? " exponentials" : "",
                         bracketed(reduce.axes), blocks);
      },
      [](const Scan& scan) { return strformat("{}, axis={}", scan.combiner, scan.axis); },
      [](const Sort& sort) { return std::string(sort.is_descending ? "descending" : ""); },
      [](const Gather& gather) { return strformat("axis={}", gather.axis); },
      [](const Scatter& scatter) {
        return strformat("{}, axis={}", scatter.combiner ? to_string(*scatter.combiner) : "set",
                         scatter.axis);
      },
      [](const Matmul& matmul) {
        if (matmul.row_groups > 0) return strformat("row_groups={}", matmul.row_groups);
        if (matmul.tile) return strformat("tile={}x{}", matmul.tile->rows, matmul.tile->columns);
        return std::string(matmul.transposes_second ? "transposed" : "");
      },
      [](const auto& /*told_by_the_type*/) { return std::string(); });
}

}  // namespace

std::string_view name_of(const Operation& operation) {
  using Name = std::string_view;
  return match(
      operation, [](const TensorInput&) -> Name { return "input"; },
      [](const ScalarInput&) -> Name { return "scalar_input"; },
      [](const Constant&) -> Name { return "constant"; },
      [](const SizeValue&) -> Name { return "size"; }, [](const Iota&) -> Name { return "iota"; },
      [](const Elementwise& elementwise) { return info(elementwise.op).name; },
      [](const Check&) -> Name { return "check"; },
      [](const Reshape&) -> Name { return "reshape"; },
      [](const Permute&) -> Name { return "permute"; },
      [](const Broadcast&) -> Name { return "broadcast"; },
      [](const Slice&) -> Name { return "slice"; }, [](const Pad&) -> Name { return "pad"; },
      [](const Unfold&) -> Name { return "unfold"; },
      [](const Reindex&) -> Name { return "reindex"; }, [](const Cat&) -> Name { return "cat"; },
      [](const Reduce&) -> Name { return "reduce"; }, [](const Scan&) -> Name { return "scan"; },
      [](const Sort&) -> Name { return "sort"; }, [](const AsReal&) -> Name { return "as_real"; },
      [](const AsComplex&) -> Name { return "as_complex"; },
      [](const Gather&) -> Name { return "gather"; },
      [](const Scatter&) -> Name { return "scatter"; },
      [](const Matmul&) -> Name { return "matmul"; },
      [](const DynamicSlice&) -> Name { return "dynamic_slice"; },
      [](const UpdateSlice&) -> Name { return "update_slice"; },
      [](const Collective& collective) { return frit::name_of(collective.kind); },
      [](const Loop&) -> Name { return "loop"; },
      [](const LoopResult&) -> Name { return "loop_result"; },
      [](const Boundary&) -> Name { return "boundary"; });
}

std::string to_string(Value value) { return strformat("t{}", value.id); }

std::string to_string(const Graph& graph) {
  std::string text;
  for (const Value value : graph.values()) {
    const Node& node = graph[value];
    const std::string operands = join(node.operands);
    const std::string rest = attributes(node.operation);
    text += strformat("{}: {}{} = {}({}{}{})\n", value, node.dtype, bracketed(node.shape),
                      name_of(node.operation), operands,
                      operands.empty() || rest.empty() ? "" : ", ", rest);
  }
  return text + strformat("return {}\n", join(graph.outputs(), ", ", &Output::value));
}

}  // namespace frit::graph
