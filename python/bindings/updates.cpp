// Quick tests of the many tensors that a model updates in each call. Where they say no, the package
// looks closely.

#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "bindings.h"
#include "tensors/pytorch.h"

namespace frit::python {
namespace {

/// Whether a call reads and writes each where it lies.
bool are_plain_tensors(const nb::list& objects) {
  const PyTorch* torch = PyTorch::connected();
  return torch != nullptr && std::ranges::all_of(objects, [&](nb::handle object) {
           const std::optional<ArrayView> view = torch->view(object);
           return view &&
                  reinterpret_cast<uintptr_t>(view->data) % size_of(part_dtype(view->dtype)) == 0;
         });
}

/// Whether the memory of each updated tensor is clear of every other's, from its first byte to its
/// last.
bool lie_apart(const nb::tuple& arguments, const std::vector<size_t>& updated,
               const std::vector<size_t>& others) {
  struct Span {
    uintptr_t begin;
    uintptr_t end;
    bool is_updated;
  };
  const PyTorch* torch = PyTorch::connected();
  if (torch == nullptr) return false;
  std::vector<Span> spans;
  spans.reserve(updated.size() + others.size());
  for (const auto* positions : {&updated, &others}) {
    for (const size_t position : *positions) {
      const std::optional<ArrayView> view = torch->memory_of(arguments[position]);
      if (!view) return false;
      // PyTorch has no negative strides.
      int64_t last = 0;
      for (size_t axis = 0; axis < view->sizes.size(); ++axis)
        last += std::max<int64_t>(view->sizes[axis] - 1, 0) * view->strides[axis];
      const auto begin = reinterpret_cast<uintptr_t>(view->data);
      spans.push_back({begin, begin + (last + 1) * size_of(view->dtype), positions == &updated});
    }
  }
  std::ranges::sort(spans, {}, &Span::begin);
  uintptr_t end_of_any = 0;
  uintptr_t end_of_updated = 0;
  for (const Span& span : spans) {
    if (span.begin < (span.is_updated ? end_of_any : end_of_updated)) return false;
    end_of_any = std::max(end_of_any, span.end);
    if (span.is_updated) end_of_updated = std::max(end_of_updated, span.end);
  }
  return true;
}

}  // namespace

void bind_updates(nb::module_& module) {
  module.def("are_plain_tensors", are_plain_tensors);
  module.def("lie_apart", lie_apart);
}

}  // namespace frit::python
