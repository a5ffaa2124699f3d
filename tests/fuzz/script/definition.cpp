#include "script/definition.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/passes/rebuild.h"
#include "support/fail.h"
#include "support/match.h"
#include "symbolic/rewrite.h"

namespace frit::fuzz {
namespace {

using graph::Node;
using graph::Op;
using graph::Value;
using sym::Atom;
using sym::Expr;
using Text = std::string;

Text spell_dtype(DType dtype) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"Bool", "UInt8", "Int8", "UInt16", "Int16", "UInt32", "Int32", "UInt64", "Int",
       "Float8_e4m3fn", "Float8_e5m2", "Half", "BFloat16", "Float", "Double", "ComplexFloat",
       "ComplexDouble"});
  static_assert(kNames.size() == kAllDTypes.size());
  return strformat("DataType.{}", kNames[static_cast<size_t>(dtype)]);
}

Text method_of(Op op) {
  switch (op) {
    case Op::Rem: return "fmod";
    case Op::Not:
    case Op::And:
    case Op::Or:
    case Op::Xor: return strformat("bitwise_{}", op);
    case Op::ShiftLeft: return "bitwise_left_shift";
    case Op::ShiftRight: return "bitwise_right_shift";
    default: return to_string(op);
  }
}

template <typename... Arguments>
Text call_of(std::string_view method, const Arguments&... arguments) {
  return strformat("fd.ops.{}({})", method, join(std::array{strformat("{}", arguments)...}));
}

/// A list with `item` at `axis`, and `other` elsewhere.
Text at_axis(int rank, int axis, const Text& item, const Text& other) {
  std::vector<Text> items(rank, other);
  items[axis] = item;
  return bracketed(items);
}

/// Writes a line for each node of a graph, or of a loop's body.
class Writer {
 public:
  Writer(const graph::Graph& graph, PythonDefinition& result)
      : graph_(graph), result_(result), next_symbol_(graph.symbol_count()) {}

  void write_nodes() {
    const std::vector<bool> is_needed = graph::needed_nodes(graph_);
    variables_.resize(graph_.size());
    for (Value value{0}; value.id < graph_.size(); ++value.id) {
      const Node& node = graph_[value];
      Variable& variable = variables_[value.id];
      const bool is_input = node.is<graph::TensorInput, graph::ScalarInput>();
      if (!variable.name.empty() || !(is_needed[value.id] || is_input)) continue;
      variable = {strformat("{}{}", prefix_, value.id), gives_scalar(node)};
      current_ = value;
      const Text source = std::visit([&](const auto& x) { return spell(x); }, node.operation);
      line(strformat("{} = {}", variable.name, source));
      note_sizes(node, variable.name);
    }
  }

  void write_outputs() {
    for (const graph::Output& output : graph_.outputs()) {
      const Value x = output.value;
      if (output.updates) {
        line(strformat("fd.add_output({}, alias_input={})", tensor(x),
                       name(graph_.inputs()[*output.updates])));
      } else if (output.axis_order) {
        std::vector<int> order(graph_[x].rank());
        for (int place = graph_[x].rank(); const int axis : *output.axis_order) {
          order[axis] = --place;
        }
        // A layout is a node of its own, which after a boundary would take a second kernel.
        const Value stored = graph_[x].is<graph::Boundary>() ? graph_[x].operands[0] : x;
        line(strformat("fd.add_output({}, {})", tensor(stored), bracketed(order)));
      } else {
        const bool is_plain =
            graph_[x].is<graph::Boundary>() || (output.may_be_view && !may_be_a_target(x));
        line(strformat("fd.add_output({})", is_plain ? name(x) : call_of("set", name(x))));
      }
    }
  }

 private:
  struct Variable {
    Text name;
    bool is_scalar = false;
  };

  /// For the body of the loop that `outer` is at.
  Writer(const graph::Graph& body, const Writer& outer)
      : graph_(body),
        result_(outer.result_),
        prefix_(outer.name(outer.current_) + "_"),
        indent_(outer.indent_ + "    "),
        next_symbol_(outer.next_symbol_),
        symbols_(outer.symbols_),
        extents_(outer.extents_),
        variables_(body.size()) {}

  void line(const Text& text) { result_.source += strformat("{}{}\n", indent_, text); }
  void lack(Text what) { result_.lacks.insert(std::move(what)); }

  const Node& node() const { return graph_[current_]; }
  const Node& operand(int k) const { return graph_[node().operands[k]]; }
  Text name(Value value) const { return variables_[value.id].name; }
  Text name(int k) const { return name(node().operands[k]); }
  Text tensor(int k) const { return tensor(node().operands[k]); }

  Text tensor(Value value) const {
    if (!variables_[value.id].is_scalar) return name(value);
    return call_of("full", "[]", name(value), spell_dtype(graph_[value].dtype));
  }

  Text names(std::span<const Value> values) const {
    return join(values, ", ", [&](Value value) { return name(value); });
  }

  bool gives_scalar(const Node& node) const {
    const auto is_scalar = [&](Value value) { return variables_[value.id].is_scalar; };
    return node.is<graph::ScalarInput, graph::Constant, graph::SizeValue>() ||
           (node.is<graph::Elementwise>() && std::ranges::all_of(node.operands, is_scalar));
  }

  /// An operator that changes nothing returns its operand, and an output that is an updated input
  /// would show the new elements.
  bool may_be_a_target(Value value) const {
    while (!graph_[value].operands.empty()) value = graph_[value].operands[0];
    const auto* input = graph_[value].as<graph::TensorInput>();
    return input != nullptr &&
           std::ranges::count(graph_.outputs(), input->position, &graph::Output::updates) != 0;
  }

  void note_sizes(const Node& node, const Text& variable) {
    if (const auto* input = node.as<graph::ScalarInput>()) {
      extents_.emplace(Atom(input->symbol), variable);
    }
    for (int axis = 0; axis < node.rank(); ++axis) {
      if (const Atom* atom = node.shape[axis].as_atom()) {
        extents_.emplace(*atom, strformat("{}.size({})", variable, axis));
      }
    }
  }

  /// A polynomial prints as Python once each of its atoms is a symbol that has a variable.
  Text size(const Expr& expr) {
    return to_string(sym::map_atoms(expr, [&](const Atom& atom) -> Expr {
      if (!symbols_.contains(atom)) {
        const Text source = extents_.contains(atom) ? extents_.at(atom) : compute(atom);
        const sym::Symbol own =
            atom.is_symbol() ? atom.symbol() : sym::Symbol{.index = next_symbol_++};
        line(strformat("{} = {}", own, source));
        symbols_.emplace(atom, own);
      }
      return symbols_.at(atom);
    }));
  }

  Text sizes(std::span<const Expr> exprs) {
    return "[" + join(exprs, ", ", [&](const Expr& expr) { return size(expr); }) + "]";
  }

  /// The result of `where` cannot be a size, so choices are arithmetic on a 0 or a 1.
  Text compute(const Atom& atom) {
    const std::span<const Expr> x = atom.operands();
    const auto binary = [&](std::string_view method) {
      const Text first = size(x[0]);
      return call_of(method, first, size(x[1]));
    };
    const auto if_negative = [&](const Expr& condition, const Expr& then, const Expr& otherwise) {
      return size(otherwise + sym::min(sym::max(-condition, 0), 1) * (then - otherwise));
    };
    switch (atom.kind()) {
      case Atom::Kind::Div: return binary("floor_divide");
      case Atom::Kind::Mod: return binary("remainder");
      case Atom::Kind::Min: return binary("minimum");
      case Atom::Kind::Max: return binary("maximum");
      case Atom::Kind::IfNegative: return if_negative(x[0], x[1], x[2]);
      case Atom::Kind::Stretch: return if_negative(sym::min(x[0] - 1, 1 - x[0]), x[0], x[1]);
      case Atom::Kind::Symbol:
      case Atom::Kind::Lookup: break;
    }
    unreachable();
  }

  /// Bools are combined by `min` and `max`, which is all that integers can have here too.
  Op usable(Op combiner) {
    if (combiner != Op::And && combiner != Op::Or) return combiner;
    if (node().dtype != DType::Bool) lack("combining integers bit by bit");
    return combiner == Op::And ? Op::Min : Op::Max;
  }

  static Text word_for(Op combiner) {
    return combiner == Op::Add   ? "sum"
           : combiner == Op::Mul ? "prod"
           : combiner == Op::Min ? "min"
                                 : "max";
  }

  static Text spell(const graph::TensorInput& input) {
    const auto declared = [](const Expr& extent) { return extent.as_constant().value_or(-1); };
    return strformat("fd.define_tensor([{}], dtype={})", join(input.shape, ", ", declared),
                     spell_dtype(input.dtype));
  }

  /// Python's integers must fit int64, so a uint64 is given by its bits.
  static Text scalar(const Text& start, DType dtype) {
    if (dtype == DType::UInt64)
      return call_of("bitcast", scalar(start, DType::Int64), spell_dtype(dtype));
    return strformat("fd.define_scalar({}{})", start, spell_dtype(dtype));
  }

  static Text spell(const graph::ScalarInput& input) { return scalar("dtype=", input.dtype); }

  static Text spell(const graph::Constant& constant) {
    return scalar(spell_number(constant.value.number()) + ", ", constant.value.dtype);
  }

  Text spell(const graph::SizeValue& x) {
    return x.value.is_constant() ? strformat("fd.define_scalar({})", x.value) : size(x.value);
  }

  Text spell(const graph::Iota& iota) { return call_of("iota", size(iota.extent)); }

  Text spell(const graph::Elementwise& x) {
    if (x.op == Op::Cast || x.op == Op::Bitcast) {
      return call_of(method_of(x.op), name(0), spell_dtype(x.to));
    }
    if (x.op == Op::Philox) {
      lack("Philox's own bits");
      return strformat("{} ^ {} ^ {}", name(0), name(1), name(2));
    }
    // The API would turn some constant powers into products and roots.
    if (x.op == Op::Pow && operand(1).rank() == 0) {
      return call_of("pow", name(0), call_of("maximum", name(1), name(1)));
    }
    return call_of(method_of(x.op), names(node().operands));
  }

  Text spell(const graph::Check& x) { return call_of("check", name(0), "'" + x.message + "'"); }
  Text spell(const graph::Reshape& x) { return call_of("reshape", tensor(0), sizes(x.shape)); }
  Text spell(const graph::Permute& x) { return call_of("permute", tensor(0), bracketed(x.axes)); }
  Text spell(const graph::AsReal& /*view*/) { return call_of("view_as_real", tensor(0)); }
  Text spell(const graph::AsComplex& /*view*/) { return call_of("view_as_complex", name(0)); }
  static Text spell(const graph::Reindex& /*only_the_compilers*/) { unreachable(); }
  Text spell(const graph::Broadcast& x) { return call_of("expand", tensor(0), sizes(x.shape)); }
  Text spell(const graph::Boundary& /*boundary*/) { return call_of("segment_set", tensor(0)); }

  Text spell(const graph::Slice& slice) {
    const bool is_reversed = slice.step < 0;
    const int64_t step = std::abs(slice.step);
    const Expr start = is_reversed ? operand(0).shape[slice.axis] - 1 - slice.start : slice.start;
    const Text first = size(start);
    const Text range = strformat("{}:{}:{}", first, size(start + slice.extent * step), step);
    return (is_reversed ? call_of("flip", name(0), bracketed(std::array{slice.axis})) : name(0)) +
           at_axis(slice.axis + 1, slice.axis, range, ":");
  }

  Text spell(const graph::Unfold& unfold) {
    // Padding makes room for one window, which there may not be.
    graph::Shape widths(2 * (operand(0).rank() - unfold.axis), 0);
    widths.back() = unfold.size * unfold.dilation;
    return call_of("unfold", call_of("pad", name(0), sizes(widths)), unfold.axis, size(unfold.size),
                   unfold.step, unfold.dilation) +
           at_axis(unfold.axis + 1, unfold.axis, ":" + size(unfold.count), ":");
  }

  Text spell(const graph::DynamicSlice& slice) {
    std::vector<Text> extents(node().rank());
    for (int axis = 0; axis < node().rank(); ++axis) {
      extents[axis] =
          axis == slice.axis ? size(slice.extent) : strformat("{}.size({})", name(0), axis);
    }
    return call_of("dynamic_slice", name(0), at_axis(node().rank(), slice.axis, name(1), "0"),
                   bracketed(extents), spell_number(slice.clamps));
  }

  Text spell(const graph::UpdateSlice& update) {
    return call_of("dynamic_update_slice", tensor(0), tensor(1),
                   "[" + names(std::span(node().operands).subspan(2)) + "]",
                   spell_number(update.clamps));
  }

  Text spell(const graph::Pad& pad) {
    graph::Shape widths(2 * (node().rank() - 1 - pad.axis), 0);
    widths.insert(widths.end(), {pad.before, pad.after});
    return call_of("pad", name(0), sizes(widths), name(1));
  }

  Text spell(const graph::Cat& cat) {
    return call_of("cat", "[" + names(node().operands) + "]", cat.axis);
  }

  Text spell(const graph::Reduce& reduce) {
    const Op combiner = usable(reduce.combiner);
    const bool would_widen = combiner == Op::Add || combiner == Op::Mul;
    return call_of(word_for(combiner), name(0), bracketed(reduce.axes),
                   "keepdim=True" + (would_widen ? ", dtype=" + spell_dtype(node().dtype) : ""));
  }

  Text spell(const graph::Scan& scan) {
    const bool accumulates = scan.combiner == Op::Add || scan.combiner == Op::Mul;
    if (accumulates && node().dtype == DType::Float32) lack("a scan that rounds to float32");
    return call_of("cum" + word_for(usable(scan.combiner)), name(0), scan.axis);
  }

  Text spell(const graph::Sort& sort) {
    return call_of("topk", name(0), size(sort.count), -1, spell_number(sort.is_descending)) + "[1]";
  }

  Text spell(const graph::Gather& x) {
    // `gather` gives the shape of its indices, and a schedule has no loop for a constant 1.
    const bool is_same = operand(1).shape == node().shape;
    const Text indices = is_same ? name(1) : call_of("reshape", name(1), sizes(node().shape));
    return call_of("gather", name(0), indices, x.axis);
  }

  Text spell(const graph::Scatter& scatter) {
    Text method = "scatter";
    if (scatter.combiner) method += "_" + to_string(usable(*scatter.combiner)).substr(0, 3);
    return call_of(method, names(node().operands), scatter.axis);
  }

  Text spell(const graph::Matmul& matmul) {
    if (operand(0).dtype == DType::Int8) {
      const Text second = matmul.transposes_second && operand(1).rank() == 2
                              ? call_of("transpose", name(1), "0", "1")
                              : name(1);
      return call_of("matmul", name(0), second, "dtype=" + spell_dtype(node().dtype));
    }
    Text product = call_of(matmul.transposes_second ? "linear" : "matmul", name(0), name(1));
    if (!is_half(operand(0).dtype)) return product;
    lack("a product of halves that is not rounded to a half");
    return call_of("cast", product, spell_dtype(node().dtype));
  }

  Text spell(const graph::Collective& x) {
    constexpr auto kWords = std::to_array<std::string_view>({"sum", "prod", "max", "min"});
    const Text op =
        x.combiner ? strformat(", op='{}'", kWords[static_cast<size_t>(*x.combiner)]) : "";
    const Text result = call_of(name_of(x.kind), tensor(0) + op);
    return x.kind == CollectiveKind::AllToAll ? call_of("unsqueeze", result, 0) : result;
  }

  Text spell(const graph::Loop& loop) {
    const Text count = size(loop.count);
    const graph::Graph& body = *loop.body;
    const std::span<const Value> parameters =
        std::span(body.inputs()).first(1 + loop.carried_count());
    Writer inner(body, *this);
    for (size_t k = 0; k < body.inputs().size(); ++k) {
      const Value input = body.inputs()[k];
      inner.variables_[input.id] = k < parameters.size()
                                       ? Variable{inner.prefix_ + std::to_string(input.id), k == 0}
                                       : variables_[node().operands[k - 1].id];
    }
    line(strformat("def {}body({}):", inner.prefix_, inner.names(parameters)));
    inner.write_nodes();
    inner.line(strformat("return [{}]", join(body.outputs(), ", ", [&](const graph::Output& x) {
                           return inner.name(x.value);
                         })));
    const auto carried = std::span(node().operands).first(loop.carried_count());
    return call_of("for_loop", count, inner.prefix_ + "body", "[" + names(carried) + "]");
  }

  Text spell(const graph::LoopResult& x) { return strformat("{}[{}]", name(0), x.position); }

  const graph::Graph& graph_;
  PythonDefinition& result_;
  Text prefix_ = "t";
  Text indent_ = "    ";
  int next_symbol_;
  /// The atoms that have a variable, and those that a scalar input or some tensor's extent gives.
  std::map<Atom, sym::Symbol> symbols_;
  std::map<Atom, Text> extents_;
  std::vector<Variable> variables_;
  Value current_;
};

}  // namespace

PythonDefinition spell_definition(const graph::Graph& graph) {
  PythonDefinition result{"with frit.FusionDefinition() as fd:\n"};
  Writer writer(graph, result);
  writer.write_nodes();
  writer.write_outputs();
  return result;
}

std::string spell_number(const Number& number) {
  return match(
      number, [](bool x) -> Text { return x ? "True" : "False"; },
      [](int64_t x) { return std::to_string(x); },
      [](double x) {
        if (std::isnan(x)) return strformat("from_bits({:#x})", std::bit_cast<uint64_t>(x));
        const Text digits = strformat("{}", x);
        if (std::isinf(x)) return strformat("float('{}')", digits);
        return digits.find_first_of(".e") == Text::npos ? digits + ".0" : digits;
      });
}

}  // namespace frit::fuzz
