// The layouts that a GEMM needs of its operands.

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "graph/windows.h"
#include "schedule/ir/epilogue.h"
#include "schedule/ir/views.h"
#include "schedule/steps/gemm/operand_layout.h"
#include "segment/layouts/copies.h"

namespace frit::segment {
namespace {

/// Gathering a smaller operand costs less than a kernel does.
constexpr int64_t kFewestCopiedElements = 2048;

class GemmOperand {
 public:
  GemmOperand(Copies& copies, Value value, bool is_second)
      : copies_(copies),
        value_(value),
        k_axis_(graph_[value].rank() - (is_second ? 2 : 1)),
        line_axis_(graph_[value].rank() - (is_second ? 1 : 2)) {}

  /// `uses` is how many lines the other operand has.
  Value laid_out(int64_t uses) {
    const int64_t elements = copies_.example.elements(value_);
    if (elements < kFewestCopiedElements) return value_;
    const std::optional<Value> image = graph::unfolded_tensor(graph_, value_);
    if (image && elements > copies_.example.elements(*image)) return with_channels_last(*image);
    if (uses <= kMostFewLines || !reorders_and_merges() || suits_gemm()) return value_;

    // The copy is quickest if its dense axis is the nearer one. A narrow B is then a panel too.
    const int64_t line_bytes = sizes_[line_axis_] * size_of(graph_[value_].dtype);
    const bool is_panel = line_axis_ > k_axis_ && line_bytes <= schedule::kWidestPanelBytes &&
                          line_bytes % copies_.example.target.vector_bytes == 0;
    const bool has_dense_lines =
        is_panel || std::abs(distance(line_axis_, 1)) < std::abs(distance(k_axis_, 1));
    return copies_.stored_with_last(value_, has_dense_lines ? line_axis_ : k_axis_);
  }

 private:
  /// Windows are read in runs along the image's last axis, which is to be dense. Padding would cut
  /// them there, so if they are short it is stored too.
  Value with_channels_last(Value image) {
    const Sizes extents = copies_.example.sizes(image);
    size_t axis = extents.size() - 1;
    while (axis > 0 && extents[axis] == 1) --axis;
    const int64_t batch = copies_.example.elements(value_) / (sizes_[k_axis_] * sizes_[line_axis_]);
    const bool has_short_runs = extents[axis] < kShortestDenseRun * batch;
    if (!(has_short_runs && copies_.is_padded(image))) {
      if (copies_.strides(image)[axis] == 1) return value_;
      image = copies_.without_own_padding(image);
    }
    return copies_.replacing(value_, image, copies_.stored(image));
  }

  /// Any other view has one stride for each axis.
  bool reorders_and_merges() const {
    bool is_reshaped = false;
    for (const Node* node = &graph_[value_]; schedule::passes_to_product(*node);
         node = &graph_[node->operands[0]]) {
      if (is_reshaped && !node->is<graph::Reshape, graph::Elementwise, graph::Broadcast>())
        return true;
      is_reshaped |= node->is<graph::Reshape>();
    }
    return false;
  }

  /// How far in memory the first element is from that at `position` along `axis`.
  int64_t distance(int axis, int64_t position) const {
    sym::Assumptions unguarded = copies_.example.assumptions;
    const sym::Scope scope(unguarded);
    std::array<schedule::Index, 2> ends;
    ends.fill(schedule::Index(sizes_.size()));
    ends[1][axis] = position;
    Value value = value_;
    for (; schedule::passes_to_product(graph_[value]); value = graph_[value].operands[0]) {
      if (!graph_[value].is_view()) continue;
      for (schedule::Index& index : ends)
        index = schedule::index_in_operand(graph_, graph_[value], std::move(index), scope);
    }
    const Sizes strides = copies_.strides(value);
    int64_t total = 0;
    for (size_t k = 0; k < strides.size(); ++k)
      total += unguarded.example(ends[1][k] - ends[0][k]) * strides[k];
    return total;
  }

  /// Whether that many first elements along `axis`, or all, lie `stride` apart.
  bool has_run(int axis, int64_t length, int64_t stride = 1) const {
    const int64_t last = std::min(length, sizes_[axis]) - 1;
    return distance(axis, last) == last * stride;
  }

  /// Whether it has long runs along K, or is dense across K, or lies in panels.
  bool suits_gemm() const {
    const int64_t panel = kCacheLineBytes / size_of(graph_[value_].dtype);
    return has_run(k_axis_, kShortestDenseRun) || has_run(line_axis_, sizes_[line_axis_]) ||
           (has_run(line_axis_, panel) && has_run(k_axis_, sizes_[k_axis_], panel));
  }

  Copies& copies_;
  const Graph& graph_ = copies_.graph;
  Value value_;
  Sizes sizes_ = copies_.example.sizes(value_);
  int k_axis_;
  int line_axis_;
};

}  // namespace

Value add_gemm(Copies& copies, const Node& product, std::vector<Value> operands) {
  for (int k = 0; k < 2; ++k) {
    const int64_t uses = copies.example.assumptions.example(product.shape.rbegin()[k]);
    operands[k] = GemmOperand(copies, operands[k], k == 1).laid_out(uses);
  }
  return copies.graph.add(product.operation, operands);
}

}  // namespace frit::segment
