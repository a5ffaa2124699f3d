// Running an executable on Python's arrays, at once or through a command buffer.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstdint>
#include <exception>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "bindings.h"
#include "frit/command_buffer.h"
#include "frit/communicator.h"
#include "frit/error.h"
#include "frit/fusion.h"
#include "frit/model.h"
#include "frit/schedule.h"
#include "tensors/inputs.h"
#include "tensors/outputs.h"

namespace frit::python {
namespace {

struct Held {
  Event done;
  std::vector<nb::object> loans;
};

/// The interpreter's lock guards it. It is never destroyed, since the interpreter goes first.
std::list<Held>& held() {
  static auto& instance = *new std::list<Held>;
  return instance;
}

/// Ends the loans whose work is done.
void return_loans() {
  // Ending a loan may run Python code, and so another call, which must find the list in order.
  std::list<Held> ended;
  while (!held().empty() && held().front().done.is_reached()) {
    ended.splice(ended.end(), held(), held().begin());
  }
}

/// Ends them all, while their libraries are still there to take them. It is for a process's exit.
void forget_loans() { std::exchange(held(), {}); }

/// The arrays on a GPU that other libraries than PyTorch have lent to a call. Such a library does
/// not know the call's stream. It may reuse the memory as soon as the loan ends, and read it as
/// soon as the call returns.
class Loans {
 public:
  Loans() = default;
  Loans(const Inputs& inputs, const Executable& executable) : device_(inputs.origin().device) {
    for (const size_t position : inputs.gpu_loans()) {
      arrays_.push_back(nb::borrow(inputs.owner(position)));
      is_updated_ |= std::ranges::count(executable.updated_inputs(), position) != 0;
    }
  }

  /// Keeps them until the work so far on `stream` is done, and waits for that if any is updated.
  void hold(Stream stream) const {
    if (arrays_.empty()) return;
    const Event done(device_, stream);
    if (is_updated_) {
      const nb::gil_scoped_release unlocked;
      done.wait();
    }
    held().push_back({done, arrays_});
    return_loans();
  }

 private:
  std::vector<nb::object> arrays_;
  Device device_;
  bool is_updated_ = false;
};

/// A negative index stands for the inputs' GPU, or else the current one.
std::optional<Device> resolve(const Device* named, const Inputs& inputs) {
  if (named == nullptr) return std::nullopt;
  if (named->index >= 0) return *named;
  if (!inputs.origin().device.is_cpu()) return inputs.origin().device;
  return Device::cuda(nb::cast<int>(import_module("frit.runtime.devices").attr("current_gpu")()));
}

/// The `what` of one of Python's errors starts with the whole stack, which crowds out the message.
std::string reason_for(const std::exception& error) {
  const auto* raised = dynamic_cast<const nb::python_error*>(&error);
  if (raised == nullptr) return error.what();
  return nb::bytes(nb::str(raised->value()).attr("encode")("utf-8", "replace")).c_str();
}

/// Makes the ranks that wait for this one's call of `executable` raise `error` too.
void withdraw(const Executable& executable, const std::exception& error) {
  if (!executable.communicates()) return;
  const std::string reason = reason_for(error);
  const nb::gil_scoped_release waiting;
  Communicator::withdraw(reason);
}

/// What `Executable::run` or `capture` takes, made from Python's objects.
struct Call {
  /// `named` is null if the caller names no device. If it raises an error, so do the other ranks.
  Call(const Executable& executable, nb::handle sequence, const Device* named) try
      : inputs(sequence, executable),
        options{.device = resolve(named, inputs)},
        outputs(inputs, options.device.value_or(inputs.origin().device)) {
    options.returns_views = outputs.allows_views();
    options.stream = outputs.stream();
  } catch (const std::exception& error) {
    withdraw(executable, error);
    throw;
  }

  const Inputs inputs;
  RunOptions options;
  Outputs outputs;
};

const Executable& executable_of(const Executable& executable) { return executable; }
const Executable& executable_of(const Model& model) { return model.executable(); }

template <typename Runnable>
nb::list run_seeded(const Runnable& runnable, nb::handle sequence, std::optional<int64_t> seed,
                    const Device* named) {
  Call call(executable_of(runnable), sequence, named);
  call.options.seed = seed;
  runnable.run(call.inputs.arguments(), call.outputs, call.options);
  Loans(call.inputs, executable_of(runnable)).hold(call.options.stream);
  return call.outputs.finish();
}

template <typename Runnable>
nb::list run(const Runnable& runnable, nb::handle sequence, const Device* named) {
  return run_seeded(runnable, sequence, std::nullopt, named);
}

auto unlocked(const auto& work) {
  const nb::gil_scoped_release release;
  return work();
}

/// Copies of `arrays` on the CPU, of the inputs' kind if that can be there.
nb::list as_outputs(const std::vector<Array>& arrays, const Inputs& inputs) {
  Outputs outputs(inputs, Device{});
  for (const Array& array : arrays) {
    std::copy_n(static_cast<const std::byte*>(array.data()), array.layout().byte_count(),
                static_cast<std::byte*>(outputs.allocate(array.layout())));
  }
  return outputs.finish();
}

nb::list interpret(const Executable& executable, nb::handle sequence, std::optional<int64_t> seed) {
  const Inputs inputs(sequence, executable);
  return as_outputs(unlocked([&] { return executable.interpret(inputs.arguments(), seed); }),
                    inputs);
}

nb::list interpret_perturbed(const Executable& executable, nb::handle sequence,
                             std::optional<int64_t> seed) {
  const Inputs inputs(sequence, executable);
  nb::list variants;
  for (const std::vector<Array>& arrays :
       unlocked([&] { return executable.interpret_perturbed(inputs.arguments(), seed); })) {
    variants.append(as_outputs(arrays, inputs));
  }
  return variants;
}

nb::object explain(const Executable& executable, nb::handle sequence, std::string_view target) {
  const Inputs inputs(sequence, executable);
  const RunOptions options{.returns_views = Outputs(inputs, inputs.origin().device).allows_views()};
  return to_python(
      unlocked([&] { return executable.explain(inputs.arguments(), target, options); }));
}

nb::object explain_model(const Model& model, nb::handle sequence, std::string_view target) {
  const Inputs inputs(sequence, model.executable());
  return to_python(unlocked([&] { return model.explain(inputs.arguments(), target); }));
}

/// `sequence` has an argument for each input, of which the last `weight_count` are stored.
void save_model(const Fusion& fusion, std::vector<std::string> names, nb::handle sequence,
                size_t weight_count, std::string signature,
                std::map<std::string, std::vector<int>> required_orders,
                const nb::callable& write) {
  const Inputs inputs(sequence, Executable(fusion));
  std::vector<ArrayView> weights;
  for (const Argument& weight : inputs.arguments().last(weight_count))
    weights.push_back(std::get<ArrayView>(weight));
  const ModelContents contents{std::move(names), weights, std::move(signature),
                               std::move(required_orders)};
  save(fusion, contents, [&](auto bytes) {
    if (bytes.empty()) return;
    auto* start = const_cast<char*>(reinterpret_cast<const char*>(bytes.data()));
    write(nb::steal(PyMemoryView_FromMemory(start, std::ssize(bytes), PyBUF_READ)));
  });
}

/// A command buffer, and the Python objects whose memory it uses.
class CapturedCall {
 public:
  CapturedCall(const Executable& executable, nb::handle sequence, const Device* named)
      : executable_(executable) {
    Call call(executable, sequence, named);
    buffer_ = executable.capture(call.inputs.arguments(), call.outputs, call.options);
    loans_ = Loans(call.inputs, executable);
    device_ = call.outputs.device();
    torch_ = call.outputs.pytorch();
    outputs_ = call.outputs.arrays();
    importer_ = call.outputs.importer();
    for (size_t position = 0; position < call.inputs.arguments().size(); ++position) {
      if (std::holds_alternative<ArrayView>(call.inputs.arguments()[position])) {
        keep(call.inputs.owner(position), "input " + std::to_string(position));
      }
    }
    for (const nb::handle output : outputs_) keep(output, "an output");
  }

  void replay(std::optional<int64_t> seed) const {
    ReplayOptions options{seed};
    try {
      require_same_memory();
      if (!device_.is_cpu()) options.stream = current_stream(torch_, device_);
    } catch (const std::exception& error) {
      withdraw(executable_, error);
      throw;
    }
    std::optional<nb::gil_scoped_release> unlocked;
    if (buffer_->is_long()) unlocked.emplace();
    buffer_->replay(options);
    unlocked.reset();
    loans_.hold(options.stream.value_or(nullptr));
  }

  nb::list outputs() const { return outputs_; }
  nb::object importer() const { return importer_; }
  bool is_in_callers_graph() const { return buffer_->is_in_callers_graph(); }
  int graph_count() const { return buffer_->graph_count(); }

 private:
  struct Kept {
    nb::object array;
    std::string role;
    /// Only for a tensor of PyTorch's, which can be given other memory or strides while it lives.
    std::optional<const void*> address;
    std::vector<int64_t> sizes;
    std::vector<int64_t> strides;

    bool has_moved() const {
      if (!address) return false;
      const PyTorch::Place now = PyTorch::connected()->place_of(array);
      return now.address != address || !std::ranges::equal(now.sizes, sizes) ||
             !std::ranges::equal(now.strides, strides);
    }
  };

  void keep(nb::handle array, std::string role) {
    Kept& kept = kept_.emplace_back(Kept{nb::borrow(array), std::move(role)});
    const PyTorch* torch = PyTorch::connected();
    if (torch == nullptr || !torch->is_tensor(array)) return;
    const PyTorch::Place place = torch->place_of(array);
    kept.address = place.address;
    kept.sizes.assign(place.sizes.begin(), place.sizes.end());
    kept.strides.assign(place.strides.begin(), place.strides.end());
  }

  void require_same_memory() const {
    for (const Kept& kept : kept_) {
      if (!kept.has_moved()) continue;
      throw Error("replay: " + kept.role +
                  " has been resized or given other memory since the capture; change it only in "
                  "place, as with copy_, or capture again");
    }
  }

  Executable executable_;
  Device device_;
  const PyTorch* torch_ = nullptr;
  nb::list outputs_;
  nb::object importer_;
  std::vector<Kept> kept_;
  Loans loans_;
  /// Last, so that it goes before the memory does.
  std::optional<CommandBuffer> buffer_;
};

}  // namespace

void bind_execution(nb::module_& module) {
  const auto inputs = nb::arg().none();
  const auto seed = nb::arg("seed") = nb::none();
  const auto device = nb::arg("device") = nb::none();
  nb::class_<Executable>(module, "Executable")
      .def(nb::init<const Fusion&>())
      .def(nb::init<const Stage&>())
      .def("run", run<Executable>, inputs, nb::arg().none())
      .def("run_seeded", run_seeded<Executable>, inputs, seed, device)
      .def("interpret", interpret, inputs, seed)
      .def("interpret_perturbed", interpret_perturbed, inputs, seed)
      .def_prop_ro("communicates", &Executable::communicates)
      .def_prop_ro("is_random", &Executable::is_random)
      .def_prop_ro("updated_inputs", &Executable::updated_inputs)
      .def("explain", explain, inputs, nb::arg());
  nb::class_<Model>(module, "Model")
      .def("run", run<Model>, inputs, nb::arg().none())
      .def("run_seeded", run_seeded<Model>, inputs, seed, device)
      .def_prop_ro("executable", &Model::executable)
      .def("explain", explain_model, inputs, nb::arg())
      .def("reset", &Model::reset)
      .def_prop_ro("has_state", &Model::has_state)
      .def_prop_ro("input_names", &Model::input_names)
      .def_prop_ro("weight_names", &Model::weight_names)
      .def_prop_ro("signature", &Model::signature);
  module.def("load", load, nb::call_guard<nb::gil_scoped_release>());
  module.def("save", save_model).def("graph_text", graph_text).def("fusion_from", fusion_from);
  nb::class_<CapturedCall>(module, "CapturedCall")
      .def(nb::init<const Executable&, nb::handle, const Device*>(), nb::arg(), nb::arg().none(),
           nb::arg().none())
      .def("replay", &CapturedCall::replay, nb::arg().none())
      .def_prop_ro("outputs", &CapturedCall::outputs)
      .def_prop_ro("importer", &CapturedCall::importer)
      .def_prop_ro("is_in_callers_graph", &CapturedCall::is_in_callers_graph)
      .def_prop_ro("graph_count", &CapturedCall::graph_count);
  module.def("return_loans", return_loans);
  module.def("release_memory", [] {
    // Ending a loan may free memory. The rest can end once the GPUs have been waited for.
    return_loans();
    const size_t bytes = unlocked(release_memory);
    return_loans();
    return bytes;
  });
  import_module("atexit").attr("register")(nb::cpp_function(forget_loans));
}

}  // namespace frit::python
