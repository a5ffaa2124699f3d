#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "frit/command_buffer.h"
#include "runtime/command_buffer.h"

namespace frit {

struct CommandBuffer::State {
  Stream stream = nullptr;
  /// A CUDA graph fixes its kernels' arguments, so they read the seed from here.
  std::optional<Array> seed;
  std::vector<Array> outputs;
  std::optional<runtime::CommandBuffer> commands;
  std::atomic<bool> is_in_callers_graph = false;
};

}  // namespace frit
