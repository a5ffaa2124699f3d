#include "api/builder/updates.h"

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
  builder.definition().graph.check_update(input->position, value.value, builder.name());
  return {.value = value.value, .updates = input->position};
}

}  // namespace frit::api
