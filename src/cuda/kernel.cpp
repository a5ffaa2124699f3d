#include "cuda/kernel.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <limits>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "cuda/driver/device.h"
#include "cuda/driver/driver.h"
#include "support/fail.h"
#include "support/inline_buffer.h"

namespace frit::cuda {
namespace {

// A parameter of a narrower type is read from the start of its slot.
static_assert(std::endian::native == std::endian::little);

constexpr int64_t kMostBlocksAlongX = std::numeric_limits<int32_t>::max();
constexpr int64_t kMostBlocksAlongY = 65'535;
/// A function has to ask for more than this.
constexpr int64_t kDefaultSharedBytes = 48 << 10;

/// A kernel's functions, loaded on one GPU. Any thread may launch them.
class Module {
 public:
  /// `image` is a cubin or PTX.
  Module(Device& device, const std::string& image, std::span<const Entry> entries)
      : handle_(nullptr, {&device}), functions_(entries.size()) {
    const BesideCaptures cuda(device.context());
    Handle module = nullptr;
    cuda->load_module(&module, image.c_str());
    handle_.reset(module);
    for (size_t k = 0; k < entries.size(); ++k) {
      cuda->find_function(&functions_[k].handle, module, entries[k].name.c_str());
      functions_[k].threads = entries[k].threads;
    }
  }

  const Device& device() const { return *handle_.get_deleter().device; }

  /// Keeps it loaded until the work on `stream` is done. Only one thread may call this at a time.
  void add_user(Stream stream) { handle_.get_deleter().users.insert(stream); }

  /// `parameters` has the address of each argument.
  void launch(size_t entry, const runtime::Grid& grid, void** parameters, Stream stream) const {
    const Function& function = functions_[entry];
    const Blocks blocks = Blocks::holding(grid.blocks());
    const Entered cuda(device().context());
    if (grid.shared_bytes > kDefaultSharedBytes && !function.may_use_all_shared) {
      // It is only a limit. With the highest, launches of different sizes cannot undo each other's.
      cuda->set_function_attribute(function.handle, kMostDynamicSharedBytes,
                                   static_cast<int>(device().gpu().shared_bytes));
      function.may_use_all_shared = true;
    }
    cuda->launch(function.handle, blocks.x, blocks.y, 1, function.threads, 1, 1, grid.shared_bytes,
                 stream, parameters, nullptr);
  }

 private:
  struct Retire {
    Device* device;
    std::set<Stream> users;
    void operator()(Handle module) noexcept { device->retire(module, std::move(users)); }
  };

  struct Function {
    Handle handle = nullptr;
    int threads = 0;
    mutable std::atomic<bool> may_use_all_shared = false;
  };

  std::unique_ptr<void, Retire> handle_;
  std::vector<Function> functions_;
};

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

Blocks Blocks::holding(int64_t count) {
  const int64_t rows = (count - 1) / kMostBlocksAlongX + 1;
  if (rows > kMostBlocksAlongY) fail("execute: {} blocks are more than a GPU can launch", count);
  return {static_cast<unsigned>((count - 1) / rows + 1), static_cast<unsigned>(rows)};
}

std::unique_ptr<runtime::Kernel> make_kernel(const std::string& image,
                                             std::span<const Entry> entries) {
  return std::make_unique<GpuKernel>(image, entries);
}

}  // namespace frit::cuda
