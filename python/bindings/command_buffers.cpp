#include <nanobind/stl/optional.h>

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "bindings.h"
#include "frit/command_buffer.h"
#include "frit/error.h"
#include "frit/fusion.h"
#include "tensors/call.h"
#include "tensors/loans.h"

namespace frit::python {
namespace {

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

void bind_command_buffers(nb::module_& module) {
  nb::class_<CapturedCall>(module, "CapturedCall")
      .def(nb::init<const Executable&, nb::handle, const Device*>(), nb::arg(), nb::arg().none(),
           nb::arg().none())
      .def("replay", &CapturedCall::replay, nb::arg().none())
      .def_prop_ro("outputs", &CapturedCall::outputs)
      .def_prop_ro("importer", &CapturedCall::importer)
      .def_prop_ro("is_in_callers_graph", &CapturedCall::is_in_callers_graph)
      .def_prop_ro("graph_count", &CapturedCall::graph_count);
}

}  // namespace frit::python
