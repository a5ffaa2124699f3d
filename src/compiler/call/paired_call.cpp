#include "compiler/call/paired_call.h"

#include "graph/passes/arguments.h"

namespace frit::compiler {

PairedArguments::PairedArguments(const graph::Graph& graph, std::span<const Argument> arguments)
    : arguments_(arguments.begin(), arguments.end()) {
  // An error in an input then speaks of the dtypes and the shapes that the caller knows.
  graph::bind_symbols(graph, arguments);
  for (size_t position = 0; position < arguments.size(); ++position) {
    if (!is_complex(graph[graph.inputs()[position]].dtype)) continue;
    const auto* array = std::get_if<ArrayView>(&arguments[position]);
    if (array == nullptr) {
      const ComplexNumber z = graph::as_complex_number(arguments[position]);
      arguments_[position] = Number(z.real);
      arguments_.emplace_back(Number(z.imag));
      continue;
    }
    auto& sizes = extents_.emplace_back(array->sizes.begin(), array->sizes.end());
    auto& strides = extents_.emplace_back(array->strides.begin(), array->strides.end());
    // The stride of an axis with one element may be any number.
    for (size_t k = 0; k < sizes.size(); ++k) strides[k] = sizes[k] > 1 ? 2 * strides[k] : 0;
    sizes.push_back(2);
    strides.push_back(1);
    arguments_[position] =
        ArrayView{array->data, part_dtype(array->dtype), sizes, strides, array->device};
  }
}

void* PairedOutputs::allocate(const Layout& layout) {
  while (graph_.outputs()[next_output_].updates) ++next_output_;
  const DType dtype = graph_[graph_.outputs()[next_output_++].value].dtype;
  if (!is_complex(dtype)) return caller_.allocate(layout);
  Layout whole{dtype, layout.sizes, layout.strides};
  whole.sizes.pop_back();
  whole.strides.pop_back();
  for (int64_t& stride : whole.strides) stride /= 2;
  return caller_.allocate(whole);
}

}  // namespace frit::compiler
