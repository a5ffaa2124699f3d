#pragma once

#include "bindings.h"
#include "frit/report.h"

namespace frit::python {

/// A `frit.Report`.
nb::object to_python(Report report);

}  // namespace frit::python
