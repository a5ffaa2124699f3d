#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "api/builder/definition.h"
#include "api/preconditions.h"
#include "compiler/by_hand.h"
#include "frit/value.h"

namespace frit::api {

/// What the stages of one schedule share: the commands so far, all of them legal for the example.
class HandSchedule {
 public:
  HandSchedule(std::shared_ptr<const Definition> source, std::span<const Argument> inputs);

  /// Raises an error, and changes nothing, if the command is illegal.
  void add(schedule::Command command);

  /// What commands call `tensor`.
  graph::Value take(const char* method, const Tensor& tensor) const;

  const schedule::Commands& commands() const { return commands_; }
  const compiler::Preview& preview() const { return preview_; }
  int stage_count() const { return static_cast<int>(preview_.loops.size()); }

  const std::shared_ptr<const Definition> definition;
  const graph::Rewritten live = live_part(*definition, Views::Copied);
  /// The live graph has one more if it takes a seed.
  const size_t input_count = definition->graph.inputs().size();
  const Preconditions preconditions{*definition};

 private:
  std::vector<int64_t> parameters_;
  compiler::Variant variant_;
  schedule::Commands commands_;
  compiler::Preview preview_;
};

}  // namespace frit::api
