#include "cuda/device.h"

#include <algorithm>
#include <map>
#include <utility>

#include "cuda/context.h"
#include "cuda/recording.h"
#include "support/fail.h"

namespace frit::cuda {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<int, std::unique_ptr<Device>> devices;
};

/// Never destroyed: an interpreter frees its arrays after static destructors have run.
Registry& registry() {
  static Registry& instance = *new Registry;
  return instance;
}

}  // namespace

Device::Device(int index, const InstalledGpu& installed)
    : runtime::Device(frit::Device::cuda(index)),
      gpu_(installed.figures()),
      has_memory_pools_(installed.attribute(Attribute::HasMemoryPools) != 0) {
  driver().retain_primary_context(&context_, installed.handle());
}

Device& Device::at(int index) {
  // Before the lock, which a forked child may have inherited as held.
  const InstalledGpu installed(index);
  const std::lock_guard lock(registry().mutex);
  auto found = registry().devices.find(index);
  if (found == registry().devices.end()) {
    found = registry().devices.emplace(index, new Device(index, installed)).first;
  }
  return *found->second;
}

std::vector<Device*> Device::in_use() {
  if (!is_driver_in_use()) return {};
  const std::lock_guard lock(registry().mutex);
  std::vector<Device*> devices;
  for (const auto& [index, device] : registry().devices) devices.push_back(device.get());
  return devices;
}

std::byte* Device::allocate(size_t bytes, Stream stream) {
  const Entered cuda(context_);
  const size_t some = std::max<size_t>(bytes, 1);
  Address memory = 0;
  const Status status = has_memory_pools_ ? cuda->allocate_in_order.unchecked(&memory, some, stream)
                                          : cuda->allocate.unchecked(&memory, some);
  if (status == kOutOfMemory) fail("out of memory: cannot allocate {} bytes on {}", bytes, id());
  if (status != kSuccess) {
    raise_status(has_memory_pools_ ? cuda->allocate_in_order.symbol : cuda->allocate.symbol,
                 status);
  }
  return reinterpret_cast<std::byte*>(memory);
}

void Device::free(std::byte* memory, size_t /*bytes*/, Stream stream) noexcept {
  try {
    const Entered cuda(context_);
    if (has_memory_pools_) {
      cuda->free_in_order(address_of(memory), stream);
    } else {
      cuda->wait_for_stream(stream);
      cuda->free(address_of(memory));
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // The context has gone, with its memory: at exit, in a forked child, or after a fault.
  }
}

void Device::copy_from_host(void* target, const void* source, size_t bytes, Stream stream) {
  const Entered cuda(context_);
  cuda->copy_from_host(address_of(target), source, bytes, stream);
  cuda->wait_for_stream(stream);
}

void Device::copy_to_host(void* target, const void* source, size_t bytes, Stream stream) {
  const Entered cuda(context_);
  cuda->copy_to_host(target, address_of(source), bytes, stream);
  cuda->wait_for_stream(stream);
}

void Device::store(void* target, uint64_t word, Stream stream) {
  // The driver has staged pageable memory by the time it returns.
  Entered(context_)->copy_from_host(address_of(target), &word, sizeof word, stream);
}

void Device::copy(void* target, const void* source, size_t bytes, Stream stream) {
  Entered(context_)->copy(address_of(target), address_of(source), bytes, stream);
}

void Device::order(Stream leader, Stream follower) {
  const Entered cuda(context_);
  Handle event = nullptr;
  cuda->create_event(&event, kEventWithoutTiming);
  const std::unique_ptr<void, Status (*)(Handle)> owner(event, cuda->destroy_event.unchecked);
  cuda->record_event(event, leader);
  cuda->follow_event(follower, event, 0);
}

void Device::wait() {
  Entered(context_)->wait_for_context();
  unload_retired();
}

std::unique_ptr<runtime::Recording> Device::record(const std::function<void(Stream)>& work) {
  return record_graph(context_, work);
}

void Device::raise_failure() {
  FailureWords* words = failure_words_.load(std::memory_order_acquire);
  // A forked child has no copy of the driver's host memory.
  if (words == nullptr || !is_driver_in_use() || !words->is_set()) return;
  words->take().raise(strformat(", in an earlier call on {}", id()));
}

const FailureWords& Device::failure_words() {
  if (const FailureWords* words = failure_words_.load(std::memory_order_acquire)) return *words;
  const std::lock_guard lock(mutex_);
  if (failure_words_ == nullptr) failure_words_ = new FailureWords(context_);
  return *failure_words_;
}

bool Device::is_capturing(Stream stream) const {
  // The legacy default stream cannot be captured.
  if (stream == nullptr) return false;
  int status = kNotCapturing;
  Entered(context_)->capture_status(stream, &status);
  return status != kNotCapturing;
}

void Device::keep_for_graph(std::shared_ptr<const void> memory) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::find(kept_, memory) == kept_.end()) kept_.push_back(std::move(memory));
}

void Device::retire(Handle module) noexcept {
  if (!is_driver_in_use()) return;
  const std::lock_guard lock(mutex_);
  retired_.push_back(module);
}

void Device::unload_retired() {
  std::vector<Handle> modules;
  {
    const std::lock_guard lock(mutex_);
    modules.swap(retired_);
  }
  if (modules.empty()) return;
  const Entered cuda(context_);
  cuda->wait_for_context();
  for (Handle module : modules) cuda->unload_module(module);
}

}  // namespace frit::cuda
