#include "api/updates.h"

#include <algorithm>

#include "graph/typing.h"
#include "support/fail.h"

namespace frit::api {

graph::Output update_of(Wire target, Wire value) {
  const Builder& builder = *target.builder;
  require_no_open_loop(builder.definition(), builder.name());
  const auto* input = target.node().as<graph::TensorInput>();
  if (input == nullptr) {
    fail("{}: only an input can be overwritten, not the result of {}", builder.name(),
         target.node().label);
  }
  if (value.dtype() != input->dtype || !graph::may_be_equal(value.shape(), input->shape)) {
    fail("{}: {}{} cannot overwrite input {}, which is {}{}", builder.name(), value.dtype(),
         bracketed(value.shape()), input->position, input->dtype, bracketed(input->shape));
  }
  const graph::Output update{.value = value.value, .updates = input->position};
  const std::vector<graph::Output>& outputs = builder.definition().graph.outputs();
  if (std::ranges::count(outputs, update.updates, &graph::Output::updates) != 0) {
    fail("{}: another output already overwrites input {}", builder.name(), input->position);
  }
  return update;
}

}  // namespace frit::api
