#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "frit/device.h"
#include "frit/dtype.h"

namespace frit {

/// Borrowed memory, seen as a tensor. `data` is the element at index zero, aligned to its dtype,
/// or to the parts of a complex one. Strides count elements, and may be zero or negative.
struct ArrayView {
  void* data = nullptr;
  DType dtype = DType::Float32;
  std::span<const int64_t> sizes;
  std::span<const int64_t> strides;
  Device device = {};
};

/// One input of a fusion.
using Argument = std::variant<ArrayView, Number, ComplexNumber>;

/// How a dense tensor lies in memory: row-major, in some order of its axes.
struct Layout {
  DType dtype = DType::Float32;
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;

  static Layout row_major(DType dtype, std::vector<int64_t> sizes);

  int64_t element_count() const;
  int64_t byte_count() const;

  friend bool operator==(const Layout&, const Layout&) = default;
};

/// A dense tensor in memory from Frit's pool. Copies share the memory.
class Array {
 public:
  /// The elements start uninitialised, on a 64-byte boundary.
  explicit Array(Layout layout);
  /// On a GPU the memory is allocated and freed in the order of `stream`, which must outlive it.
  Array(Layout layout, Device device, Stream stream = nullptr);

  /// A row-major copy of `source` on `device`. It waits for `stream` if the source is on a GPU.
  static Array copy_of(const ArrayView& source, Device device, Stream stream = nullptr);

  const Layout& layout() const { return layout_; }
  void* data() const { return memory_.get(); }
  Device device() const { return device_; }

  /// Lets later work on `stream` use it, after the work so far on its own stream. Its memory is
  /// reused only after that later work. `stream` need not outlive it.
  void share_with(Stream stream) const;

  /// Valid while this object lives and is not moved.
  ArrayView view() const {
    return {data(), layout_.dtype, layout_.sizes, layout_.strides, device_};
  }

 private:
  Layout layout_;
  std::shared_ptr<std::byte> memory_;
  Device device_;
};

/// Frees the memory that Frit keeps for reuse, and gives its bytes. It waits for each GPU that Frit
/// has used. On the CPU it may free none while another thread runs a fusion.
size_t release_memory();

/// An output that needs no memory of its own.
struct OutputView {
  /// Whether its base is an input, or else an earlier output.
  bool is_of_input = true;
  /// Among the inputs, or among the outputs that are returned.
  int position = 0;
  /// In elements, from the base's element at index zero. Like the strides, it is not negative.
  int64_t offset = 0;
  /// Its strides need not be dense.
  Layout layout;
};

/// Lets the caller own a fusion's outputs. Each one that is returned gets one call, in order.
class OutputAllocator {
 public:
  virtual ~OutputAllocator() = default;

  /// Memory for the next output, on the call's device. Calls come in the order of the outputs, on
  /// the calling thread. A 64-byte boundary is fastest, and a GPU needs one of 16 bytes.
  virtual void* allocate(const Layout& layout) = 0;

  /// The same for memory that the call alone uses, or null to leave that to Frit. On a GPU it comes
  /// back once its last kernel is queued, so only later work on the call's stream may reuse it.
  virtual void* allocate_temporary(size_t /*bytes*/) { return nullptr; }
  virtual void free_temporary(void* /*memory*/) noexcept {}

  /// Only for an output that the definition allows to be a view.
  virtual void view(const OutputView& view);

  /// These two bracket work that is long enough to be worth releasing an interpreter's lock for.
  virtual void begin_long_work() {}
  virtual void end_long_work() noexcept {}

  /// These two bracket each kernel, or on a GPU its launch, for a profiler. It is the report's
  /// kernel at `number`, with that `label`. One that raises an error has no end.
  virtual void begin_kernel(int /*number*/, std::string_view /*label*/) {}
  virtual void end_kernel() {}
};

}  // namespace frit
