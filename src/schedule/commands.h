#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "graph/graph.h"
#include "target/target.h"

namespace frit::schedule {

class Schedule;

/// One call of a schedule by hand. It holds no extent, so a list of them serves any sizes.
/// "frit/schedule.h" says what each does.
struct Command {
  struct Split {
    int axis = 0;
    int64_t factor = 1;
  };
  struct Merge {
    int axis = 0;
  };
  struct Reorder {
    std::vector<int> order;
  };
  struct CancelReshapes {
    graph::Value from;
  };
  struct KeepSerial {
    int axis = 0;
  };
  struct BindThreads {
    int axis = 0;
  };
  struct Vectorize {
    int axis = 0;
    std::optional<int64_t> lanes;
  };
  struct Unroll {
    int axis = 0;
  };
  struct ComputeAt {
    graph::Value tensor;
    int depth = 0;
  };
  struct PlaceReductions {};
  struct Rfactor {
    std::vector<int> axes;
  };
  struct StoreInScratch {};
  struct PrefetchInputs {};
  struct StreamOutputs {};

  using Action = std::variant<Split, Merge, Reorder, CancelReshapes, KeepSerial, BindThreads,
                              Vectorize, Unroll, ComputeAt, PlaceReductions, Rfactor,
                              StoreInScratch, PrefetchInputs, StreamOutputs>;

  int stage = 0;
  Action action;
};

using Commands = std::vector<Command>;

/// Applies `commands` to a new schedule, and adds only what a kernel cannot do without: serial
/// stages for the reductions that have none, and partitions at cats. `images` gives what each
/// tensor that a command may name is in the segment; an id of -1 if it is not there.
///
/// Returns how many stages there were after the last command.
int replay(const Commands& commands, std::span<const graph::Value> images, const Target& target,
           Schedule& schedule);

}  // namespace frit::schedule
