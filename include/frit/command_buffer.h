#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "frit/array.h"
#include "frit/device.h"

namespace frit {

struct ReplayOptions {
  /// Decides the random numbers. By default it comes from `draw_seed`.
  std::optional<int64_t> seed;
  /// By default, that of the capture.
  std::optional<Stream> stream;
};

/// One call of an `Executable`, with its memory fixed, to run any number of times. It keeps its
/// kernels and intermediates alive. Copies share all that, and their replays run one at a time.
class CommandBuffer {
 public:
  /// Reads what the input tensors hold now, and overwrites the outputs. It allocates nothing and
  /// looks nothing up. With collectives, every rank must replay its buffer of the same capture.
  void replay(const ReplayOptions& options = {}) const;

  /// Whether it was replayed on a stream that was being captured, which added its kernels to that
  /// graph. Its own memory then lives until the process ends, and the caller's must outlive the
  /// graph.
  bool is_in_callers_graph() const;

  /// Empty if an `OutputAllocator` took them.
  const std::vector<Array>& outputs() const;

  /// How many CUDA graphs a replay launches. The report's cuts say what runs between them.
  int graph_count() const;

  /// Whether a replay is long enough to be worth releasing an interpreter's lock for.
  bool is_long() const;

 private:
  friend class Executable;

  struct State;
  explicit CommandBuffer(std::shared_ptr<State> state);

  std::shared_ptr<State> state_;
};

}  // namespace frit
