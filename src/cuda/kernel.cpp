#include "cuda/kernel.h"

#include <algorithm>
#include <bit>
#include <mutex>
#include <vector>

#include "cuda/driver/context.h"
#include "cuda/driver/device.h"
#include "cuda/module.h"
#include "support/inline_buffer.h"

namespace frit::cuda {
namespace {

// A parameter of a narrower type is read from the start of its slot.
static_assert(std::endian::native == std::endian::little);

/// What the launches of one kernel's nests share.
struct Call {
  const runtime::Queue& queue;
  Device& device;
  bool is_captured;
  std::span<uint64_t> slots;
  Address scratch;

  /// Queues a copy of the entry's slots to the GPU.
  runtime::Temporary send_table(const Entry& entry) const {
    const auto words = std::make_shared<std::vector<uint64_t>>();
    for (const int slot : entry.slots) words->push_back(slots[slot]);
    const size_t bytes = std::span(*words).size_bytes();
    runtime::Temporary table = queue.allocate_temporary(bytes);
    // The driver has staged pageable memory by the time it returns, but a graph reads it each time.
    if (is_captured) device.keep_for_graph(words);
    Entered(device.context())
        ->copy_from_host(address_of(table.get()), words->data(), bytes, queue.stream);
    return table;
  }

  void launch(const Module& module, size_t nest, const Entry& entry, const runtime::Grid& grid) {
    const runtime::Temporary table = entry.reads_table ? send_table(entry) : nullptr;
    Address table_address = address_of(table.get());
    Address record = entry.may_fail ? device.failure_record() : 0;

    constexpr size_t kMostExtras = 3;
    const InlineBuffer<void*> parameters(entry.slots.size() + kMostExtras);
    auto next = parameters.span().begin();
    if (entry.reads_table) {
      *next++ = &table_address;
    } else {
      for (const int slot : entry.slots) *next++ = &slots[slot];
    }
    if (entry.uses_scratch) *next++ = &scratch;
    if (entry.may_fail) *next++ = &record;
    module.launch(nest, grid, parameters.span().data(), queue.stream);
  }
};

class GpuKernel final : public runtime::Kernel {
 public:
  GpuKernel(const std::string& image, std::span<const Entry> entries)
      : image_(image), entries_(entries) {}

  void run(std::span<const uint64_t> inputs, std::span<const uint64_t> outputs,
           const runtime::Launch& launch, const runtime::Queue& queue) const override {
    auto& device = static_cast<Device&>(queue.device);
    const bool is_captured = device.is_capturing(queue.stream);
    const Module& module = module_on(device, queue.stream, is_captured);

    const InlineBuffer<uint64_t> slots(inputs.size() + outputs.size() + 1 + launch.integers.size());
    auto next = std::ranges::copy(inputs, slots.span().begin()).out;
    next = std::ranges::copy(outputs, next).out;
    *next++ = launch.outgrows_cache ? 1 : 0;
    std::ranges::copy(launch.integers, next);

    const runtime::Temporary scratch =
        launch.scratch_bytes > 0 ? queue.allocate_temporary(launch.scratch_bytes) : nullptr;
    Call call{queue, device, is_captured, slots.span(), address_of(scratch.get())};
    for (size_t nest = 0; nest < entries_.size(); ++nest) {
      const runtime::Grid& grid = launch.grids[nest];
      if (grid.blocks() > 0) call.launch(module, nest, entries_[nest], grid);
    }
  }

 private:
  const Module& module_on(Device& device, Stream stream, bool is_captured) const {
    const std::lock_guard lock(mutex_);
    auto found = std::ranges::find_if(
        modules_, [&](const auto& module) { return &module->device() == &device; });
    if (found == modules_.end()) {
      if (!is_captured) device.unload_finished(stream);
      found = modules_.insert(found, std::make_shared<Module>(device, image_, entries_));
    }
    if (is_captured) device.keep_for_graph(*found);
    (*found)->add_user(stream);
    return **found;
  }

  const std::string& image_;
  std::span<const Entry> entries_;
  mutable std::mutex mutex_;
  mutable std::vector<std::shared_ptr<Module>> modules_;
};

}  // namespace

std::unique_ptr<runtime::Kernel> make_kernel(const std::string& image,
                                             std::span<const Entry> entries) {
  return std::make_unique<GpuKernel>(image, entries);
}

}  // namespace frit::cuda
