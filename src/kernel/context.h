#pragma once

#include <map>
#include <utility>
#include <vector>

#include "kernel/builder.h"
#include "kernel/census.h"
#include "kernel/indices.h"
#include "kernel/streaming.h"
#include "schedule/schedule.h"
#include "support/target.h"

namespace frit::kernel {

class Team;

/// The variables that hold a running result: one for whole vectors, and one for anything narrower.
struct Carry {
  Id vector = 0;
  Id scalar = 0;
};

/// What the parts of lowering share.
struct Context {
  Context(const schedule::Schedule& schedule, const Target& target, Kernel& kernel,
          DType index_dtype = DType::Int64)
      : schedule(schedule), target(target), builder(kernel, index_dtype), indices(builder, target) {
    const graph::Graph& graph = schedule.graph();
    kernel.input_slots = static_cast<int>(graph.inputs().size());
    kernel.tensor_slots = kernel.input_slots + static_cast<int>(graph.outputs().size());
    for (const auto& [output, input] : schedule.segment().overwrites) {
      kernel.overwritten_slots.push_back(input);
    }
  }

  const schedule::Schedule& schedule;
  const Target& target;
  Builder builder;
  Indices indices;
  Streaming streaming;
  Census census;
  /// By stage, while its loops that carry values are open: one for each of its unrolled results.
  std::map<int, std::vector<Carry>> carries;
  /// On a GPU: the team of the nest that is being lowered.
  Team* team = nullptr;
  /// On a GPU: how many elements each instruction moved, in the last access at a buffer's offset.
  std::map<std::pair<Id, sym::Expr>, int> widths;

  /// Each buffer, as it was last used.
  std::map<schedule::Buffer, Id> addresses;

  /// Of an input or an output.
  Id address_of(schedule::Buffer buffer) {
    const graph::Graph& graph = schedule.graph();
    const graph::Value tensor = buffer.kind == schedule::Buffer::Kind::Input
                                    ? graph.inputs()[buffer.position]
                                    : graph.outputs()[buffer.position].value;
    return address_of(buffer, graph[tensor].dtype);
  }

  Id address_of(schedule::Buffer buffer, DType dtype) {
    using Kind = schedule::Buffer::Kind;
    if (buffer.kind == Kind::Scratch) return addresses.at(buffer);
    const int skipped = buffer.kind == Kind::Output ? builder.kernel().input_slots : 0;
    return addresses[buffer] = builder.add({dtype}, BufferParameter{skipped + buffer.position});
  }
};

}  // namespace frit::kernel
