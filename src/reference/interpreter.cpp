#include "reference/interpreter.h"

#include <algorithm>
#include <complex>
#include <cstring>
#include <numeric>
#include <utility>

#include "graph/passes/arguments.h"
#include "graph/passes/rebuild.h"
#include "reference/along_axes.h"
#include "reference/elementwise.h"
#include "reference/window.h"
#include "support/fail.h"
#include "support/literal.h"
#include "support/os/interrupt.h"
#include "support/starts.h"

namespace frit::reference {
namespace {

Layout layout_of(const graph::Node& node) {
  std::vector<int64_t> sizes;
  for (const sym::Expr& extent : node.shape) sizes.push_back(extent.constant_term());
  return Layout::row_major(node.dtype, std::move(sizes));
}

/// What a collective gives to `rank`, as a graph whose one input is every rank's `operand`,
/// stacked.
graph::Graph share_of(const graph::Collective& collective, const ArrayView& operand, int rank) {
  const DType dtype = operand.dtype;
  std::vector<int64_t> extents = {collective.ranks};
  extents.insert(extents.end(), operand.sizes.begin(), operand.sizes.end());
  graph::Graph graph;
  graph::Value value = graph.add_tensor_input(dtype, extents);
  if (collective.combiner) {
    const graph::Reduce over_ranks{combiner_for(graph::op_for(*collective.combiner), dtype), {0}};
    if (is_complex(dtype)) {
      const graph::Value pairs = graph.add(graph::AsReal{}, {value});
      value = graph.add(graph::AsComplex{}, {graph.add(over_ranks, {pairs})});
    } else {
      const graph::Value wide = graph.cast(value, is_half(dtype) ? DType::Float32 : dtype);
      value = graph.cast(graph.add(over_ranks, {wide}), dtype);
    }
  }
  if (collective.kind == CollectiveKind::ReduceScatter ||
      collective.kind == CollectiveKind::AllToAll) {
    const int64_t rows = extents[1] / collective.ranks;
    value = graph.add(graph::Slice{.axis = 1, .start = rank * rows, .extent = rows}, {value});
  }
  graph.add_output({value});
  return graph;
}

/// Fills the result of one node. Shapes are constant, and operands and result are row-major.
class Evaluation {
 public:
  Evaluation(const graph::Node& node, std::span<const ArrayView> operands,
             std::span<const Argument> arguments, const Peers& peers, const Array& result)
      : node_(node), operands_(operands), arguments_(arguments), peers_(peers), result_(result) {}

  void operator()(const graph::TensorInput& input) const {
    fill_from(Window(std::get<ArrayView>(arguments_[input.position])));
    if (input.dtype == DType::Bool) {
      for (uint8_t& byte : elements<uint8_t>()) byte = byte != 0 ? 1 : 0;
    }
  }

  void operator()(const graph::ScalarInput& input) const {
    const Argument& argument = arguments_[input.position];
    if (!is_complex(input.dtype)) {
      store(Literal::of(std::get<Number>(argument), input.dtype));
      return;
    }
    const auto [real, imag] = graph::as_complex_number(argument);
    if (input.dtype == DType::Complex64) {
      elements<std::complex<float>>()[0] = {static_cast<float>(real), static_cast<float>(imag)};
    } else {
      elements<std::complex<double>>()[0] = {real, imag};
    }
  }

  void operator()(const graph::Constant& constant) const { store(constant.value); }

  void operator()(const graph::SizeValue& size) const {
    store(Literal::of(size.value.constant_term(), DType::Int64));
  }

  void operator()(const graph::Iota& /*iota*/) const {
    const std::span<int64_t> indices = elements<int64_t>();
    std::iota(indices.begin(), indices.end(), int64_t{0});
  }

  void operator()(const graph::Elementwise& elementwise) const {
    compute_elementwise(elementwise.op, operands_, result_, node_.label);
  }

  void operator()(const graph::Check& check) const {
    fill_with_bytes(operands_[0].data);
    if (std::ranges::count(elements<uint8_t>(), 0) != 0) fail("{}", check.message);
  }

  void operator()(const graph::Reshape& /*reshape*/) const { fill_with_bytes(operands_[0].data); }
  void operator()(const graph::AsReal& /*view*/) const { fill_with_bytes(operands_[0].data); }
  void operator()(const graph::AsComplex& /*view*/) const { fill_with_bytes(operands_[0].data); }
  void operator()(const graph::Boundary& /*boundary*/) const { fill_with_bytes(operands_[0].data); }

  void operator()(const graph::Permute& permute) const {
    fill_from(Window(operands_[0]).permuted(permute.axes));
  }

  void operator()(const graph::Broadcast& /*broadcast*/) const {
    fill_from(Window(operands_[0]).broadcast(sizes()));
  }

  void operator()(const graph::Slice& slice) const {
    fill_from(
        Window(operands_[0])
            .sliced(slice.axis, slice.start.constant_term(), sizes()[slice.axis], slice.step));
  }

  void operator()(const graph::Unfold& unfold) const {
    fill_from(Window(operands_[0])
                  .unfolded(unfold.axis, sizes()[unfold.axis], sizes().back(), unfold.step,
                            unfold.dilation));
  }

  void operator()(const graph::DynamicSlice& slice) const {
    fill_from(slice_at(Window(operands_[0]), slice.axis, operands_[1], sizes(), slice.clamps));
  }

  void operator()(const graph::UpdateSlice& update) const {
    fill_with_bytes(operands_[0].data);
    Window target(result_.view());
    for (int axis = 0; axis < node_.rank(); ++axis) {
      target = slice_at(target, axis, operands_[2 + axis], operands_[1].sizes, update.clamps);
    }
    Window(operands_[1]).copy_to(target);
  }

  void operator()(const graph::Collective& collective) const {
    if (collective.foreign) throw Unsupported("interpret: it cannot run a foreign collective");
    const int place = place_in(collective.groups, peers_.rank);
    const graph::Graph share = share_of(collective, operands_[0], place);
    const Array stack(layout_of(share[share.inputs()[0]]));
    peers_.gather(collective.groups, operands_[0], stack);
    const Argument argument = stack.view();
    fill_with_bytes(evaluate(share, {&argument, 1})[0].data());
  }

  // These two have no one result to fill: see `evaluate`.
  void operator()(const graph::Loop& /*loop*/) const { unreachable(); }
  void operator()(const graph::LoopResult& /*result*/) const { unreachable(); }

  // No definition has one.
  void operator()(const graph::Reindex& /*reindex*/) const { unreachable(); }

  void operator()(const graph::Pad& pad) const {
    fill_from(Window(operands_[1]).broadcast(sizes()));
    const int64_t before = pad.before.constant_term();
    const int64_t first = std::max<int64_t>(before, 0);
    const int64_t end = std::min(before + operands_[0].sizes[pad.axis], sizes()[pad.axis]);
    if (first >= end) return;
    Window(operands_[0])
        .sliced(pad.axis, first - before, end - first)
        .copy_to(Window(result_.view()).sliced(pad.axis, first, end - first));
  }

  void operator()(const graph::Cat& cat) const {
    int64_t start = 0;
    for (const ArrayView& piece : operands_) {
      Window(piece).copy_to(Window(result_.view()).sliced(cat.axis, start, piece.sizes[cat.axis]));
      start += piece.sizes[cat.axis];
    }
  }

  void operator()(const graph::Reduce& reduce) const {
    compute_reduce(reduce, operands_[0], result_);
  }

  void operator()(const graph::Scan& scan) const { compute_scan(scan, operands_[0], result_); }

  void operator()(const graph::Sort& sort) const { compute_sort(sort, operands_[0], result_); }

  void operator()(const graph::Gather& gather) const {
    compute_gather(gather, operands_, result_, node_.label);
  }

  void operator()(const graph::Scatter& scatter) const {
    compute_scatter(scatter, operands_, result_, node_.label);
  }

  void operator()(const graph::Matmul& matmul) const { compute_matmul(matmul, operands_, result_); }

 private:
  std::span<const int64_t> sizes() const { return result_.layout().sizes; }

  template <typename T>
  std::span<T> elements() const {
    return {static_cast<T*>(result_.data()), static_cast<size_t>(result_.layout().element_count())};
  }

  /// `whole` has the first operand's extent along `axis`, and `part` is the shape of the slice.
  Window slice_at(const Window& whole, int axis, const ArrayView& start,
                  std::span<const int64_t> part, bool clamps) const {
    const int64_t first = std::get<int64_t>(number_in(start));
    const int64_t last = operands_[0].sizes[axis] - part[axis];
    if (!clamps && std::ranges::count(part, 0) == 0) require_start(node_.label, first, last);
    return whole.sliced(axis, std::clamp<int64_t>(first, 0, last), part[axis]);
  }

  void fill_from(const Window& source) const { source.copy_to(Window(result_.view())); }

  void fill_with_bytes(const void* bytes) const {
    std::memcpy(result_.data(), bytes, result_.layout().byte_count());
  }

  /// Every machine that Frit runs on is little-endian.
  void store(const Literal& literal) const { fill_with_bytes(&literal.bits); }

  const graph::Node& node_;
  std::span<const ArrayView> operands_;
  std::span<const Argument> arguments_;
  const Peers& peers_;
  const Array& result_;
};

Array duplicate(const Array& array) {
  Array copy(array.layout());
  std::memcpy(copy.data(), array.data(), array.layout().byte_count());
  return copy;
}

/// The carried tensors after the last iteration. `current` starts as the operands.
std::vector<Array> run_loop(const graph::Loop& loop, std::vector<Array> current,
                            const Peers& peers) {
  const graph::Graph& body = *loop.body;
  for (int64_t iteration = 0; iteration < loop.count.constant_term(); ++iteration) {
    poll_interrupt();
    std::vector<Argument> arguments = {Number(iteration)};
    for (const Array& array : current) {
      const bool is_number = body[body.inputs()[arguments.size()]].is<graph::ScalarInput>();
      arguments.push_back(is_number ? Argument(number_in(array.view())) : array.view());
    }
    std::ranges::move(evaluate(body, arguments, peers), current.begin());
  }
  current.erase(current.begin() + loop.carried_count(), current.end());
  return current;
}

}  // namespace

std::vector<Array> interpret(const graph::Graph& graph, std::span<const Argument> arguments,
                             const Peers& peers) {
  return evaluate(graph::with_constant_shapes(graph, graph::bind_symbols(graph, arguments)),
                  arguments, peers);
}

std::vector<Array> evaluate(const graph::Graph& sized, std::span<const Argument> arguments,
                            const Peers& peers) {
  std::vector<int> uses_left = graph::count_uses(sized);
  // One for each node, but for a loop.
  std::vector<std::vector<Array>> values(sized.size());

  for (const graph::Value value : sized.values()) {
    if (uses_left[value.id] == 0) continue;
    const graph::Node& node = sized[value];
    if (const auto* loop = node.as<graph::Loop>()) {
      std::vector<Array> operands;
      for (const graph::Value operand : node.operands) operands.push_back(values[operand.id][0]);
      values[value.id] = run_loop(*loop, std::move(operands), peers);
    } else if (const auto* carried = node.as<graph::LoopResult>()) {
      values[value.id] = {duplicate(values[node.operands[0].id][carried->position])};
    } else {
      std::vector<ArrayView> operands;
      for (const graph::Value operand : node.operands)
        operands.push_back(values[operand.id][0].view());
      const Array& result = values[value.id].emplace_back(layout_of(node));
      std::visit(Evaluation(node, operands, arguments, peers, result), node.operation);
    }
    for (const graph::Value operand : node.operands) {
      if (--uses_left[operand.id] == 0) values[operand.id].clear();
    }
  }

  std::vector<Array> results;
  for (const graph::Output& output : sized.outputs()) {
    const Array& value = values[output.value.id][0];
    results.push_back(--uses_left[output.value.id] == 0 ? value : duplicate(value));
  }
  return results;
}

}  // namespace frit::reference
