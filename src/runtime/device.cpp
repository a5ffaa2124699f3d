#include "runtime/device.h"

#include <cstring>

#include "runtime/memory.h"
#include "runtime/placement.h"
#include "support/fail.h"

namespace frit {

std::string to_string(Device device) {
  return device.is_cpu() ? "cpu" : strformat("cuda:{}", device.index);
}

namespace runtime {
namespace {

class Host final : public Device {
 public:
  Host() : Device({}) {}

  std::byte* allocate(size_t bytes, Stream) override { return runtime::allocate(bytes).release(); }
  void free(std::byte* memory, size_t bytes, Stream) noexcept override {
    ReturnToPool{bytes}(memory);
  }
  void free_shared(std::byte* memory, size_t bytes, std::set<Stream>) noexcept override {
    free(memory, bytes, nullptr);
  }

  void copy_from_host(void* target, const void* source, size_t bytes, Stream) override {
    std::memcpy(target, source, bytes);
  }
  void copy_to_host(void* target, const void* source, size_t bytes, Stream) override {
    std::memcpy(target, source, bytes);
  }
  void store(void* target, uint64_t word, Stream) override {
    std::memcpy(target, &word, sizeof word);
  }
  void copy(void* target, const void* source, size_t bytes, Stream) override {
    std::memcpy(target, source, bytes);
  }

  void order(Stream, Stream) override {}
  void wait() override {}
  std::unique_ptr<Recording> record(const std::function<void(Stream)>&) override { return nullptr; }
  bool is_capturing(Stream) const override { return false; }
  void keep_for_graph(std::shared_ptr<const void>) override {}
};

void require_alignment(const void* memory, frit::Device device) {
  if (device.is_cpu() || alignment_of(memory) == kWidestAccessBytes) return;
  fail("execute: the allocator gave the address {}, but on {} it must be a multiple of {}", memory,
       device, kWidestAccessBytes);
}

}  // namespace

Device& host() {
  // Never destroyed: an interpreter frees its arrays after static destructors have run.
  static Host& instance = *new Host;
  return instance;
}

void ReleaseTemporary::operator()(std::byte* memory) const noexcept {
  if (is_callers) {
    queue->caller.free_temporary(memory);
  } else {
    queue->device.free(memory, bytes, queue->stream);
  }
}

void* Queue::allocate_output(const Layout& layout) const {
  void* memory = caller.allocate(layout);
  require_alignment(memory, device.id());
  return memory;
}

Temporary Queue::allocate_temporary(size_t bytes) const {
  Temporary offered(static_cast<std::byte*>(caller.allocate_temporary(bytes)),
                    {.queue = this, .bytes = bytes, .is_callers = true});
  if (!offered) return {device.allocate(bytes, stream), {.queue = this, .bytes = bytes}};
  require_alignment(offered.get(), device.id());
  return offered;
}

}  // namespace runtime
}  // namespace frit
