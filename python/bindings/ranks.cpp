// The ranks of a job, and PyTorch's process groups as their transport.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "bindings.h"
#include "frit/collectives.h"
#include "frit/communicator.h"
#include "frit/error.h"
#include "frit/ranks/transport.h"

namespace frit::python {
namespace {

using Locked = nb::gil_scoped_acquire;

/// Any thread may drop it, with or without the interpreter's lock.
std::shared_ptr<nb::object> shared(nb::object object) {
  return {new nb::object(std::move(object)), [](nb::object* owned) {
            if (!nb::is_alive()) return;
            const Locked locked;
            delete owned;
          }};
}

uintptr_t address(const std::byte* data) { return reinterpret_cast<uintptr_t>(data); }

/// Calls a `frit.runtime.process_groups.GlooTransport`.
class PythonTransport final : public Transport {
 public:
  explicit PythonTransport(nb::object transport) : own_(shared(std::move(transport))) {}

  /// gloo's go through sockets, and wake a thread at each end.
  int64_t shortest_efficient_message() const override { return 2 << 20; }

  void gather(std::byte* all, int64_t bytes, bool /*may_sleep*/) override {
    const Locked locked;
    own_->attr("gather")(address(all), bytes);
  }

  void exchange(Blocks<const std::byte> sources, Blocks<std::byte> targets,
                int64_t bytes) override {
    const Locked locked;
    own_->attr("exchange")(address(sources.first), sources.stride, address(targets.first),
                           targets.stride, bytes);
  }

  bool try_collective(const Transfer& transfer) override {
    const Locked locked;
    return nb::cast<bool>(own_->attr("try_collective")(Transfer(transfer)));
  }

  std::unique_ptr<Transport> split(const std::vector<int>& members) override {
    const Locked locked;
    return std::make_unique<PythonTransport>(own_->attr("split")(members));
  }

 private:
  std::shared_ptr<nb::object> own_;
};

class PythonCollective final : public ForeignCollective {
 public:
  PythonCollective(int size, nb::callable start) : size_(size), start_(shared(std::move(start))) {}

  int size() const override { return size_; }

  Wait start(const Transfer& transfer, Device device) const override {
    const Locked locked;
    return [wait = shared((*start_)(Transfer(transfer), Device(device)))] {
      const Locked again;
      (*wait)();
    };
  }

 private:
  int size_;
  std::shared_ptr<nb::object> start_;
};

std::optional<Ranks> ranks_of_process_group() {
  const Locked locked;
  const nb::object found = import_module("frit.runtime.ranks").attr("place_in_process_group")();
  if (found.is_none()) return std::nullopt;
  const auto [size, rank] = nb::cast<std::tuple<int, int>>(found);
  return Ranks{.size = size, .rank = rank, .local_size = size, .local_rank = rank};
}

std::unique_ptr<Transport> join_process_group(const Ranks& ranks) {
  const Locked locked;
  try {
    const nb::object join = import_module("frit.runtime.process_groups").attr("join");
    return std::make_unique<PythonTransport>(join(ranks.size, ranks.rank));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    throw Unsupported(nb::str(error.value()).c_str());
  }
}

}  // namespace

void bind_ranks(nb::module_& module) {
  set_transport_source({ranks_of_process_group, join_process_group});

  const nb::call_guard<nb::gil_scoped_release> may_wait;
  nb::class_<Communicator>(module, "Communicator")
      .def_static("instance", &Communicator::instance, nb::rv_policy::reference, may_wait)
      .def_static("withdraw", &Communicator::withdraw, may_wait)
      .def_static("note_failure", &Communicator::note_failure)
      .def("size", &Communicator::size)
      .def("rank", &Communicator::rank)
      .def("local_size", &Communicator::local_size)
      .def("local_rank", &Communicator::local_rank)
      .def("gpu", &Communicator::gpu)
      .def("barrier", &Communicator::barrier, may_wait);

  nb::enum_<CollectiveKind>(module, "CollectiveKind")
      .value("all_reduce", CollectiveKind::AllReduce)
      .value("reduce_scatter", CollectiveKind::ReduceScatter)
      .value("all_gather", CollectiveKind::AllGather)
      .value("all_to_all", CollectiveKind::AllToAll);
  nb::class_<Transfer>(module, "Transfer")
      .def_ro("kind", &Transfer::kind)
      .def_ro("reduction", &Transfer::reduction)
      .def_ro("dtype", &Transfer::dtype)
      .def_ro("count", &Transfer::count)
      .def_prop_ro("source", [](const Transfer& own) { return address(own.source); })
      .def_prop_ro("target", [](const Transfer& own) { return address(own.target); });
  module.def("foreign_collective",
             [](const Tensor& x, CollectiveKind kind, int size, nb::callable start) {
               return ops::foreign_collective(
                   x, kind, std::make_shared<PythonCollective>(size, std::move(start)));
             });
}

}  // namespace frit::python
