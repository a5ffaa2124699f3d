// The members of `Array` that deal with devices.

#include "frit/array.h"

#include <mutex>
#include <set>
#include <utility>

#include "compiler/backends.h"
#include "reference/window.h"
#include "runtime/memory.h"
#include "runtime/placement.h"

namespace frit {
namespace {

struct Free {
  runtime::Device* device;
  size_t bytes;
  Stream stream;
  /// If it is shared, all the streams that may be using it.
  std::set<Stream> users;

  void operator()(std::byte* memory) noexcept {
    if (users.empty()) {
      device->free(memory, bytes, stream);
    } else {
      device->free_shared(memory, bytes, std::move(users));
    }
  }
};

/// A row-major copy on the CPU.
Array gather(const ArrayView& source, Stream stream) {
  Array dense(Layout::row_major(source.dtype, {source.sizes.begin(), source.sizes.end()}));
  const auto [begin, end] = runtime::reach_of(source);
  if (begin == end) return dense;

  ArrayView readable = source;
  runtime::Memory staged;
  if (!source.device.is_cpu()) {
    staged = runtime::allocate(end - begin);
    compiler::find_device(source.device)
        .copy_to_host(staged.get(), static_cast<std::byte*>(source.data) + begin, end - begin,
                      stream);
    readable.data = staged.get() - begin;
  }
  reference::Window(readable).copy_to(reference::Window(dense.view()));
  return dense;
}

}  // namespace

Array::Array(Layout layout, Device device, Stream stream)
    : layout_(std::move(layout)), device_(device) {
  runtime::Device& owner = compiler::find_device(device);
  const auto bytes = static_cast<size_t>(layout_.byte_count());
  memory_.reset(owner.allocate(bytes, stream), Free{&owner, bytes, stream});
}

Array Array::copy_of(const ArrayView& source, Device device, Stream stream) {
  Array dense = gather(source, stream);
  if (device.is_cpu()) return dense;
  Array copy(dense.layout(), device, stream);
  if (const int64_t bytes = dense.layout().byte_count(); bytes > 0) {
    compiler::find_device(device).copy_from_host(copy.data(), dense.data(), bytes, stream);
  }
  return copy;
}

void Array::share_with(Stream stream) const {
  Free* free = std::get_deleter<Free>(memory_);
  if (free == nullptr || free->stream == stream) return;
  free->device->order(free->stream, stream);
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  free->users.insert({free->stream, stream});
}

}  // namespace frit
