#include "cuda/driver/device.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <map>
#include <utility>

#include "cuda/driver/driver.h"
#include "cuda/driver/failure_record.h"
#include "support/fail.h"
#include "support/transformed.h"

namespace frit::cuda {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<int, std::unique_ptr<Device>> devices;
};

/// Never destroyed: an interpreter frees its arrays after static destructors have run.
Registry& registry = *new Registry;

/// Beyond this many retired arrays, wait for the GPU: their streams may have been destroyed.
constexpr size_t kMostRetiredArrays = 64;

Handle primary_context(const InstalledGpu& gpu) {
  Handle context = nullptr;
  driver().retain_primary_context(&context, gpu.handle());
  return context;
}

using OwnedHandle = std::unique_ptr<void, Status (*)(Handle)>;

class GraphRecording final : public runtime::Recording {
 public:
  GraphRecording(Handle context, Handle graph) : context_(context) {
    Entered(context_)->instantiate_graph(&executable_, graph, 0);
  }
  /// The driver lets a launch that is under way finish.
  ~GraphRecording() override {
    if (is_driver_in_use()) driver().destroy_executable_graph.unchecked(executable_);
  }
  GraphRecording(const GraphRecording&) = delete;
  GraphRecording& operator=(const GraphRecording&) = delete;

  void launch(Stream stream) const override {
    Entered(context_)->launch_graph(executable_, stream);
  }

 private:
  Handle context_;
  Handle executable_ = nullptr;
};

}  // namespace

Device::Device(int index, const InstalledGpu& installed)
    : runtime::Device(frit::Device::cuda(index)),
      gpu_(installed.properties()),
      context_(primary_context(installed)) {
  if (installed.attribute(Attribute::HasMemoryPools) == 0) return;
  const BesideCaptures cuda(context_);
  const PoolProperties properties{.device = installed.handle()};
  cuda->create_pool(&pool_, &properties);
  uint64_t everything = std::numeric_limits<uint64_t>::max();
  cuda->set_pool_attribute(pool_, PoolAttribute::ReleaseThreshold, &everything);
}

Device& Device::at(int index) {
  // Before the lock, which a forked child may have inherited as held.
  const InstalledGpu installed(index);
  const std::lock_guard lock(registry.mutex);
  auto found = registry.devices.find(index);
  if (found == registry.devices.end()) {
    found = registry.devices.emplace(index, new Device(index, installed)).first;
  }
  return *found->second;
}

std::vector<Device*> Device::in_use() {
  if (!is_driver_in_use()) return {};
  const std::lock_guard lock(registry.mutex);
  return transformed(registry.devices, [](const auto& entry) { return entry.second.get(); });
}

std::byte* Device::try_allocate(size_t bytes, Stream stream) const {
  const BesideCaptures cuda(context_);
  const size_t some = std::max<size_t>(bytes, 1);
  Address memory = 0;
  const Status status = pool_ != nullptr
                            ? cuda->allocate_in_order.unchecked(&memory, some, pool_, stream)
                            : cuda->allocate.unchecked(&memory, some);
  if (status == kOutOfMemory) return nullptr;
  if (status != kSuccess) {
    raise_status(pool_ != nullptr ? cuda->allocate_in_order.symbol : cuda->allocate.symbol, status);
  }
  return reinterpret_cast<std::byte*>(memory);
}

void Device::free_in_order(std::byte* memory, Stream stream) const {
  const BesideCaptures cuda(context_);
  if (pool_ != nullptr) {
    cuda->free_in_order(address_of(memory), stream);
  } else {
    cuda->wait_for_stream(stream);
    cuda->free(address_of(memory));
  }
}

std::byte* Device::allocate(size_t bytes, Stream stream) {
  free_retired(stream);
  std::byte* memory = try_allocate(bytes, stream);
  if (memory == nullptr && retired_memory_.size() > 0) {
    wait();
    memory = try_allocate(bytes, stream);
  }
  if (memory == nullptr) fail("out of memory: cannot allocate {} bytes on {}", bytes, id());
  return memory;
}

void Device::free(std::byte* memory, size_t /*bytes*/, Stream stream) noexcept {
  try {
    free_in_order(memory, stream);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // The context has gone, with its memory: at exit, in a forked child, or after a fault.
  }
}

void Device::free_shared(std::byte* memory, size_t /*bytes*/, std::set<Stream> users) noexcept {
  retired_memory_.add(memory, std::move(users));
}

void Device::free_retired(Stream stream) {
  if (retired_memory_.size() == 0 || is_capturing(stream)) return;
  const auto can_be_followed = [](const Event&) { return true; };
  for (const auto& retired : retired_memory_.take_marked(context_, stream, can_be_followed)) {
    for (const Event& mark : retired.marks) mark.precede(stream);
    free_in_order(retired.resource, stream);
  }
  if (retired_memory_.size() > kMostRetiredArrays) wait();
}

size_t Device::release_memory() {
  wait();
  // That wait has queued the freeing of retired memory, which must be done before the trim.
  const Entered cuda(context_);
  cuda->wait_for_stream(nullptr);
  if (pool_ == nullptr) return 0;
  uint64_t before = 0;
  uint64_t after = 0;
  cuda->pool_attribute(pool_, PoolAttribute::ReservedBytes, &before);
  cuda->trim_pool(pool_, 0);
  cuda->pool_attribute(pool_, PoolAttribute::ReservedBytes, &after);
  return before - std::min(before, after);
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
  Event(context_, leader).precede(follower);
  free_retired(follower);
}

void Device::wait() {
  // Before the lock, which a forked child may have inherited as held.
  const Entered cuda(context_);
  const auto memory = retired_memory_.take_all();
  const auto modules = retired_modules_.take_all();
  cuda->wait_for_context();
  for (const auto& retired : memory) free_in_order(retired.resource, nullptr);
  for (const auto& retired : modules) cuda->unload_module(retired.resource);
}

std::unique_ptr<runtime::Recording> Device::record(const std::function<void(Stream)>& work) {
  // The caller's stream may be the legacy one, which cannot be captured. A stream that does not
  // block leaves that one usable meanwhile, by other threads too.
  Handle stream = nullptr;
  Entered(context_)->create_stream(&stream, kNonBlockingStream);
  const OwnedHandle stream_owner(stream, driver().destroy_stream.unchecked);

  // The work allocates memory that outlives the graph, and NCCL connects ranks on first use. The
  // stricter modes forbid both.
  Entered(context_)->begin_capture(stream, kRelaxedCapture);
  Handle graph = nullptr;
  try {
    work(stream);
  } catch (...) {
    Entered(context_)->end_capture.unchecked(stream, &graph);
    const OwnedHandle unfinished(graph, driver().destroy_graph.unchecked);
    throw;
  }
  Entered(context_)->end_capture(stream, &graph);
  const OwnedHandle graph_owner(graph, driver().destroy_graph.unchecked);
  return std::make_unique<GraphRecording>(context_, graph);
}

Address Device::failure_record() {
  if (const Address record = failure_record_.load(std::memory_order_acquire)) return record;
  const std::lock_guard lock(mutex_);
  if (failure_record_ == 0) failure_record_ = make_failure_record(context_, id());
  return failure_record_;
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

void Device::retire(Handle module, std::set<Stream> users) noexcept {
  retired_modules_.add(module, std::move(users));
}

void Device::unload_finished(Stream stream) {
  for (const auto& retired :
       retired_modules_.take_marked(context_, stream, std::mem_fn(&Event::is_reached))) {
    BesideCaptures(context_)->unload_module(retired.resource);
  }
}

}  // namespace frit::cuda
