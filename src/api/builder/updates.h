#pragma once

#include "api/builder/builder.h"

namespace frit::api {

/// The output that overwrites `target` with `value`, not yet added to the graph. Raises an error
/// unless `target` is a tensor input that `value` fits and that no other output overwrites.
graph::Output update_of(Wire target, Wire value);

}  // namespace frit::api
