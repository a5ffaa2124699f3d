#pragma once

#include <nanobind/nanobind.h>

#include "frit/report.h"

/// The extension `frit._core`: the C++ API as it is.
namespace frit::python {

namespace nb = nanobind;

void bind_definition(nb::module_& module);
void bind_operators(nb::module_& module);
void bind_schedules(nb::module_& module);
void bind_arrays(nb::module_& module);
void bind_execution(nb::module_& module);
void bind_updates(nb::module_& module);
void bind_ranks(nb::module_& module);
void bind_reports(nb::module_& module);
void bind_profiling(nb::module_& module);

/// A `frit.Report`.
nb::object to_python(Report report);

/// The package's modules import the extension, so it imports them when it needs them, not at first.
inline nb::module_ import_module(const char* name) { return nb::module_::import_(name); }

}  // namespace frit::python
