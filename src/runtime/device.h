#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <set>

#include "frit/array.h"
#include "frit/device.h"

namespace frit::runtime {

/// Work for a GPU, with its addresses fixed, that can be queued any number of times.
class Recording {
 public:
  virtual ~Recording() = default;
  virtual void launch(Stream stream) const = 0;
};

/// What running a plan needs of the CPU or of a GPU. Work on one stream runs in order, and on a GPU
/// it may still be running when the method that queued it returns. Any thread may use a device, and
/// it lives as long as the process.
class Device {
 public:
  explicit Device(frit::Device id) : id_(id) {}
  virtual ~Device() = default;

  frit::Device id() const { return id_; }

  /// Uninitialised memory on a cache-line boundary, for the work that `stream` gets in between.
  virtual std::byte* allocate(size_t bytes, Stream stream) = 0;
  virtual void free(std::byte* memory, size_t bytes, Stream stream) noexcept = 0;
  /// For memory that several streams have used, any of which may be gone. It waits for none.
  virtual void free_shared(std::byte* memory, size_t bytes, std::set<Stream> users) noexcept = 0;

  /// These two are done with the host's memory when they return.
  virtual void copy_from_host(void* target, const void* source, size_t bytes, Stream stream) = 0;
  virtual void copy_to_host(void* target, const void* source, size_t bytes, Stream stream) = 0;
  /// Unlike those, it does not wait for the stream.
  virtual void store(void* target, uint64_t word, Stream stream) = 0;
  /// Within the device, between ranges that do not overlap.
  virtual void copy(void* target, const void* source, size_t bytes, Stream stream) = 0;

  /// Makes later work on `follower` wait for the work so far on `leader`.
  virtual void order(Stream leader, Stream follower) = 0;
  /// Waits for the work of every stream.
  virtual void wait() = 0;

  /// Keeps what `work` queues on the stream that it is given, and runs none of it. The work may not
  /// wait for that stream, nor allocate on it. The CPU cannot: it gives null, and calls nothing.
  virtual std::unique_ptr<Recording> record(const std::function<void(Stream)>& work) = 0;

  /// Whether work on `stream` goes into a CUDA graph, to run any number of times later.
  virtual bool is_capturing(Stream stream) const = 0;
  /// Keeps what such a graph refers to. Nothing tells when a graph is gone, so it is for ever.
  virtual void keep_for_graph(std::shared_ptr<const void> memory) = 0;

 private:
  frit::Device id_;
};

/// The CPU, whose work is done when it is queued.
Device& host();

struct Queue;

struct ReleaseTemporary {
  const Queue* queue = nullptr;
  size_t bytes = 0;
  bool is_callers = false;
  void operator()(std::byte* memory) const noexcept;
};

/// Memory of one call. It may be dropped as soon as the last work that uses it is queued.
using Temporary = std::unique_ptr<std::byte, ReleaseTemporary>;

/// Where one call sends its work, and gets its memory.
struct Queue {
  Device& device;
  Stream stream;
  OutputAllocator& caller;

  void* allocate_output(const Layout& layout) const;
  /// The caller's memory if it offers any, or else the device's.
  Temporary allocate_temporary(size_t bytes) const;
};

}  // namespace frit::runtime
