#include "compiler/collectives.h"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <tuple>
#include <vector>

#include "compiler/program.h"
#include "distributed/world.h"
#include "support/fail.h"

namespace frit::compiler {
namespace {

/// Overwrites the input at `target`, which is one of the operands or follows them.
graph::Graph combining_graph(int operand_count, int target, DType dtype, ops::Combine reduction) {
  const graph::Op op = combiner_for(graph::op_for(reduction), dtype);
  graph::Graph graph;
  for (int k = 0; k < std::max(operand_count, target + 1); ++k) {
    graph.add_tensor_input(dtype, std::array<int64_t, 1>{-1});
  }
  const DType wide = is_half(dtype) ? DType::Float32 : dtype;
  graph::Value total = graph.cast(graph.inputs()[0], wide);
  for (int k = 1; k < operand_count; ++k) {
    total = graph.apply(op, {total, graph.cast(graph.inputs()[k], wide)});
  }
  graph.add_output({.value = graph.cast(total, dtype), .updates = target});
  return graph;
}

const Program& combining_program(int operand_count, int target, DType dtype,
                                 ops::Combine reduction) {
  static std::mutex mutex;
  // Never destroyed: a CUDA graph may refer to their kernels.
  static auto& programs = *new std::map<std::tuple<int, int, DType, ops::Combine>, Program>;
  const std::lock_guard lock(mutex);
  const std::tuple key(operand_count, target, dtype, reduction);
  if (const auto found = programs.find(key); found != programs.end()) return found->second;
  return programs.try_emplace(key, std::apply(combining_graph, key)).first->second;
}

class NoOutputs final : public OutputAllocator {
  void* allocate(const Layout& /*layout*/) override { unreachable(); }
};

/// A `distributed::Combiner`.
void combine(std::span<const std::byte* const> operands, std::byte* target, int64_t count,
             DType dtype, ops::Combine reduction, const runtime::Queue& queue) {
  if (count == 0) return;
  const int64_t stride = 1;
  const auto view = [&](const std::byte* data) {
    return ArrayView{
        const_cast<std::byte*>(data), dtype, {&count, 1}, {&stride, 1}, queue.device.id()};
  };
  std::vector<Argument> arguments(operands.size());
  std::ranges::transform(operands, arguments.begin(), view);
  const auto position = std::ranges::find(operands, target) - operands.begin();
  if (position == std::ssize(operands)) arguments.emplace_back(view(target));
  NoOutputs outputs;
  combining_program(static_cast<int>(operands.size()), static_cast<int>(position), dtype, reduction)
      .run(arguments, outputs, std::nullopt, queue.stream);
}

}  // namespace

runtime::Communicator& communicator_for(runtime::Device& device) {
  return distributed::communicator_for(device, combine);
}

}  // namespace frit::compiler
