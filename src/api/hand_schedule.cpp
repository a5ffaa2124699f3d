#include "api/hand_schedule.h"

#include <utility>

#include "api/builder/builder.h"
#include "compiler/backends.h"
#include "compiler/call/call.h"
#include "graph/passes/arguments.h"
#include "graph/passes/pairs.h"
#include "runtime/placement.h"
#include "support/fail.h"

namespace frit::api {

HandSchedule::HandSchedule(std::shared_ptr<const Definition> source,
                           std::span<const Argument> inputs)
    : definition(std::move(source)) {
  graph::require_output("make_schedule", live.graph);
  if (graph::has_complex_values(live.graph))
    throw Unsupported("make_schedule: a schedule by hand takes only real numbers; pass the parts");
  graph::require_input_count("make_schedule", input_count, inputs.size());
  // No schedule depends on the seed.
  std::vector<Argument> arguments(inputs.begin(), inputs.end());
  arguments.resize(live.graph.inputs().size(), Number(int64_t{0}));
  parameters_ = compiler::parameters_of(live.graph, arguments);
  const Device device = runtime::device_of(arguments, std::nullopt);
  variant_ = compiler::Variant::of(
      compiler::backend_to_explain({}, device, Options::from_environment()), arguments);
  preview_ = compiler::preview(live.graph, parameters_, variant_, commands_);
}

void HandSchedule::add(schedule::Command command) {
  schedule::Commands longer = commands_;
  longer.push_back(std::move(command));
  preview_ = compiler::preview(live.graph, parameters_, variant_, longer);
  commands_ = std::move(longer);
}

graph::Value HandSchedule::take(const char* method, const Tensor& tensor) const {
  Builder builder(tensor, method);
  if (&builder.definition() != definition.get()) {
    fail("{}: the tensor belongs to another fusion", method);
  }
  const int id = builder.take(tensor).value.id;
  if (id >= std::ssize(live.images) || live.images[id].id < 0) {
    fail("{}: no output needs the tensor", method);
  }
  return live.images[id];
}

}  // namespace frit::api
