// Reports are dataclasses in Python, so that callers can edit and merge them. Each struct lists its
// fields once, and that list converts it in both directions.

#include <nanobind/stl/string.h>

#include <concepts>
#include <string>
#include <vector>

#include "bindings.h"

namespace frit::python {
namespace {

/// A string that Python sees as bytes.
struct Binary {
  std::string& bytes;
};

// Each of these calls `field(name, member)` for every member, and returns the dataclass's name.

const char* reflect(LoopReport& loop, const auto& field) {
  field("variable", loop.variable);
  field("extent", loop.extent);
  field("expression", loop.expression);
  field("binding", loop.binding);
  field("stage", loop.stage);
  return "LoopReport";
}

const char* reflect(AccessReport& access, const auto& field) {
  field("tensor", access.tensor);
  field("is_store", access.is_store);
  field("vector_width", access.vector_width);
  field("pattern", access.pattern);
  field("index", access.index);
  return "AccessReport";
}

const char* reflect(LaunchReport& launch, const auto& field) {
  field("name", launch.name);
  field("blocks", launch.blocks);
  field("threads", launch.threads);
  field("shared_bytes", launch.shared_bytes);
  field("registers", launch.registers);
  field("spill_bytes", launch.spill_bytes);
  field("local_bytes", launch.local_bytes);
  return "LaunchReport";
}

const char* reflect(KernelReport& kernel, const auto& field) {
  field("name", kernel.name);
  field("scheduler", kernel.scheduler);
  field("loops", kernel.loops);
  field("accesses", kernel.accesses);
  field("bytes_moved", kernel.bytes_moved);
  field("source", kernel.source);
  field("binary", Binary{kernel.binary});
  field("ptx", kernel.ptx);
  field("launches", kernel.launches);
  field("label", kernel.label);
  return "KernelReport";
}

const char* reflect(TensorReport& tensor, const auto& field) {
  field("name", tensor.name);
  field("role", tensor.role);
  field("dtype", tensor.dtype);
  field("shape", tensor.shape);
  field("bytes", tensor.bytes);
  field("view_of", tensor.view_of);
  return "TensorReport";
}

const char* reflect(OperatorReport& op, const auto& field) {
  field("name", op.name);
  field("primitive", op.primitive);
  field("node", op.node);
  field("operands", op.operands);
  field("dtype", op.dtype);
  field("shape", op.shape);
  return "OperatorReport";
}

const char* reflect(StepReport& step, const auto& field) {
  field("kind", step.kind);
  field("name", step.name);
  field("inputs", step.inputs);
  field("outputs", step.outputs);
  field("operators", step.operators);
  field("results", step.results);
  field("result_nodes", step.result_nodes);
  field("detail", step.detail);
  return "StepReport";
}

const char* reflect(Remark& remark, const auto& field) {
  field("name", remark.name);
  field("reason", remark.reason);
  field("bytes", remark.bytes);
  return "Remark";
}

const char* reflect(Report& report, const auto& field) {
  field("target", report.target);
  field("kernels", report.kernels);
  field("bytes_moved", report.bytes_moved);
  field("intermediate_bytes", report.intermediate_bytes);
  field("cuts", report.cuts);
  field("copies", report.copies);
  field("fallbacks", report.fallbacks);
  field("compile_seconds", report.compile_seconds);
  field("steps", report.steps);
  field("tensors", report.tensors);
  return "Report";
}

const char* reflect(CacheUsage& usage, const auto& field) {
  field("directory", usage.directory);
  field("kernels", usage.kernels);
  field("bytes", usage.bytes);
  field("most_bytes", usage.most_bytes);
  return "CacheUsage";
}

const char* reflect(Stats& totals, const auto& field) {
  field("kernels_compiled", totals.kernels_compiled);
  field("compile_seconds", totals.compile_seconds);
  field("disk_cache_hits", totals.disk_cache_hits);
  field("launches", totals.launches);
  return "Stats";
}

const char* reflect(SystemInfo& system, const auto& field) {
  field("llvm_version", system.llvm_version);
  field("cpu", system.cpu);
  field("vector_bytes", system.vector_bytes);
  field("thread_runtime", system.thread_runtime);
  field("threads", system.threads);
  field("cuda_driver", system.cuda_driver);
  field("nvrtc", system.nvrtc);
  field("gpus", system.gpus);
  return "SystemInfo";
}

template <typename T>
concept Plain = std::is_arithmetic_v<T> || std::same_as<T, std::string>;

template <typename T>
concept List = std::same_as<T, std::vector<typename T::value_type>>;

template <typename T>
nb::object pack(T& value) {
  if constexpr (Plain<T>) {
    return nb::cast(value);
  } else if constexpr (std::same_as<T, Binary>) {
    return nb::bytes(value.bytes.data(), value.bytes.size());
  } else if constexpr (List<T>) {
    nb::list items;
    for (auto& item : value) items.append(pack(item));
    return items;
  } else {
    nb::dict fields;
    const char* type =
        reflect(value, [&](const char* name, auto&& member) { fields[name] = pack(member); });
    return import_module("frit.report").attr(type)(**fields);
  }
}

nb::object to_dataclass(auto value) { return pack(value); }

template <typename T>
void unpack(nb::handle object, T& value) {
  if constexpr (Plain<T>) {
    value = nb::cast<T>(object);
  } else if constexpr (std::same_as<T, Binary>) {
    const auto bytes = nb::cast<nb::bytes>(object);
    value.bytes.assign(bytes.c_str(), bytes.size());
  } else if constexpr (List<T>) {
    for (const nb::handle item : object) unpack(item, value.emplace_back());
  } else {
    reflect(value, [&](const char* name, auto&& member) { unpack(object.attr(name), member); });
  }
}

}  // namespace

nb::object to_python(Report report) { return pack(report); }

void bind_reports(nb::module_& module) {
  module.def("tabulate", [](nb::handle object) {
    Report report;
    unpack(object, report);
    return to_string(report);
  });
  module.def("stats", [] { return to_dataclass(stats()); });
  module.def("cache_usage", [] { return to_dataclass(cache_usage()); });
  module.def("cache_tag", cache_tag);
  module.def("clear_cache", clear_cache);
  module.def("system_info", [] { return to_dataclass(system_info()); });
}

}  // namespace frit::python
