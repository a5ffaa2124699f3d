#include <exception>

#include "bindings.h"
#include "frit/error.h"

namespace frit::python {
namespace {

const char* class_name(Error::Kind kind) {
  switch (kind) {
    case Error::Kind::Value: return "BadValueError";
    case Error::Kind::Type: return "BadTypeError";
    case Error::Kind::Index: return "BadIndexError";
  }
  return "Error";
}

void set_error(const char* name, const std::exception& error) {
  const nb::object type = import_module("frit.support.errors").attr(name);
  PyErr_SetString(type.ptr(), error.what());
}

void translate(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const Unsupported& error) {
    set_error("Unsupported", error);
  } catch (const Error& error) {
    set_error(class_name(error.kind()), error);
  } catch (const InternalError& error) {
    set_error("InternalError", error);
  }
}

void run_signal_handlers() {
  const nb::gil_scoped_acquire locked;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

}  // namespace

NB_MODULE(_core, module) {
  // A definition that a script leaves in a global is no leak worth a warning at exit.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  set_interrupt_check(run_signal_handlers);
  module.attr("version") = FRIT_VERSION;
  bind_definition(module);
  bind_operators(module);
  bind_schedules(module);
  bind_arrays(module);
  bind_execution(module);
  bind_updates(module);
  bind_ranks(module);
  bind_reports(module);
  bind_profiling(module);
}

}  // namespace frit::python
