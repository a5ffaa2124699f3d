#include "kernel/lower/context.h"

namespace frit::kernel {

using schedule::Buffer;

Context::Context(const schedule::Schedule& schedule, const Target& target, DType index_dtype)
    : schedule(schedule),
      target(target),
      builder(kernel, index_dtype),
      indices(builder, target),
      census(schedule, target) {
  const graph::Graph& graph = schedule.graph();
  kernel.input_slots = static_cast<int>(graph.inputs().size());
  kernel.tensor_slots = kernel.input_slots + static_cast<int>(graph.outputs().size());
  for (const auto& [output, input] : schedule.segment().overwrites) {
    kernel.overwritten_slots.push_back(input);
  }
}

Id Context::address_of(Buffer buffer) {
  if (buffer.kind == Buffer::Kind::Scratch) return scratch_.at(buffer);
  const graph::Graph& graph = schedule.graph();
  const bool is_input = buffer.kind == Buffer::Kind::Input;
  const graph::Value tensor =
      is_input ? graph.inputs()[buffer.position] : graph.outputs()[buffer.position].value;
  const int slot = buffer.position + (is_input ? 0 : kernel.input_slots);
  const Id address = builder.add({graph[tensor].dtype}, BufferParameter{slot});
  buffers_[address] = buffer;
  return address;
}

void Context::place_scratch(Buffer buffer, Id address) {
  scratch_[buffer] = address;
  buffers_[address] = buffer;
}

}  // namespace frit::kernel
