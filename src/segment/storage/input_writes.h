#pragma once

#include <optional>
#include <set>
#include <vector>

#include "segment/storage/overwrites.h"
#include "segment/storage/probes.h"

namespace frit::segment {

/// The writes of a graph that may go into the caller's memory, and which checks can precede them.
class InputWrites {
 public:
  /// `temporaries` are the positions of the inputs that are not the caller's memory.
  InputWrites(const Graph& graph, const std::set<int>& temporaries);

  bool empty() const { return steps_.empty(); }
  /// Whether `value` is a scatter, an update-slice or a loop that makes such a write.
  bool contains(Value value) const;

  /// The last such write or collective that `value` is computed from, or is; -1 for none. It can be
  /// computed before any write that comes later.
  int last_step_behind(Value value) const { return last_steps_[value.id]; }

  /// Whether some write that can follow a check of `subject` would be made although that fails.
  bool must_wait_for(const Subject& subject) const;

  /// Whether `write` would be the first to leave in an input a value that is not on the way to the
  /// input's update, and that a later error would expose.
  bool needs_copy(Write write) const;

 private:
  struct Step {
    /// Its node; for an update by an output, one past the last.
    Value position;
    /// If it and all later steps write at one and the same index or start, that one. They write
    /// nothing if it is out of range.
    std::optional<Subject> only_index;
  };

  void find_steps();
  void follow_updates();

  const Graph& graph_;
  /// The inputs in the caller's memory that are updated.
  std::set<Value> targets_;
  /// The writes on the way to their updates, and the tensors that they start from.
  std::set<Write> updating_writes_;
  std::set<Value> versions_;
  /// In order.
  std::vector<Step> steps_;
  std::vector<int> last_steps_;
  /// The last step that something which can fail must follow.
  int last_step_before_error_ = -1;
};

}  // namespace frit::segment
