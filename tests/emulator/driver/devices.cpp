#include <cstdio>

#include "driver/capture.h"
#include "driver/driver.h"

// Devices and their primary contexts.

namespace frit::emulator {
namespace {

constexpr uintptr_t kFirstContext = 0xc000;
constexpr int kRegisters = 64 << 10;

uint32_t attribute_of(const Device& device, DeviceAttribute attribute) {
  using enum DeviceAttribute;
  switch (attribute) {
    case MaxThreadsPerBlock: return device.block_threads;
    case MaxBlockDimX: return device.max_block()[0];
    case MaxBlockDimY: return device.max_block()[1];
    case MaxBlockDimZ: return device.max_block()[2];
    case MaxGridDimX: return kMaxGrid[0];
    case MaxGridDimY: return kMaxGrid[1];
    case MaxGridDimZ: return kMaxGrid[2];
    case MaxSharedMemoryPerBlock: return device.default_shared_bytes();
    case MaxSharedMemoryPerBlockOptin: return device.opt_in_shared_bytes;
    // From sm_80 on, the system keeps a kilobyte for each block.
    case MaxSharedMemoryPerMultiprocessor:
      return device.opt_in_shared_bytes + (device.architecture >= 80 ? 1024 : 0);
    case WarpSize: return kLanes;
    case MaxRegistersPerBlock:
    case MaxRegistersPerMultiprocessor: return kRegisters;
    case MultiprocessorCount: return device.processors;
    case L2CacheSize: return device.l2_bytes;
    case MaxThreadsPerMultiprocessor: return device.processor_threads;
    case ComputeCapabilityMajor: return device.architecture / 10;
    case ComputeCapabilityMinor: return device.architecture % 10;
    case CanMapHostMemory:
    case UnifiedAddressing:
    case MemoryPoolsSupported: return 1;
  }
  fail(Result::InvalidValue,
       {"the emulator has no device attribute ", static_cast<int>(attribute)});
}

int device_of(const Driver& driver, ContextHandle context) {
  const uintptr_t device = reinterpret_cast<uintptr_t>(context) - kFirstContext;
  if (device >= kDevices.size() || driver.contexts[device].retains == 0) {
    fail(Result::InvalidContext,
         {Hex{reinterpret_cast<uintptr_t>(context)}, " is no live context"});
  }
  return static_cast<int>(device);
}

/// The devices of this thread's contexts, the current one last. It has no destructor, since exit
/// handlers still push contexts.
thread_local struct {
  std::array<int, 64> devices;
  size_t depth;
} stack;

void push(int device) {
  if (stack.depth == stack.devices.size()) fail(Result::OutOfMemory, {"too many pushed contexts"});
  stack.devices[stack.depth++] = device;
}

}  // namespace

int bound_device() {
  if (stack.depth == 0) fail(Result::InvalidContext, {"this thread has no current context"});
  return stack.devices[stack.depth - 1];
}

ContextHandle context_handle(int device) {
  return reinterpret_cast<ContextHandle>(kFirstContext + device);
}

Result cuDeviceGetCount(int* count) {
  return driver_call([&](Driver&) { output(count) = kDevices.size(); });
}

Result cuDeviceGet(int* device, int ordinal) {
  return driver_call([&](Driver&) {
    Driver::device(ordinal);
    output(device) = ordinal;
  });
}

Result cuDeviceGetName(char* name, int capacity, int device) {
  return driver_call([&](Driver&) {
    require(capacity > 0, {"there is no room for a name"});
    std::snprintf(&output(name), capacity, "%s", Driver::device(device).name);
  });
}

Result cuDeviceGetAttribute(int* value, DeviceAttribute attribute, int device) {
  return driver_call(
      [&](Driver&) { output(value) = attribute_of(Driver::device(device), attribute); });
}

Result cuDevicePrimaryCtxRetain(ContextHandle* context, int device) {
  return driver_call([&](Driver& driver) {
    Driver::device(device);
    output(context) = context_handle(device);
    ++driver.contexts[device].retains;
  });
}

Result cuDevicePrimaryCtxRelease_v2(int device) {
  return driver_call([&](Driver& driver) {
    Driver::device(device);
    Context& context = driver.contexts[device_of(driver, context_handle(device))];
    if (--context.retains > 0) return;
    context = {};
    driver.heap.free_all_of(device);
    driver.modules.remove_all_of(device);
    driver.functions.remove_all_of(device);
    std::erase_if(driver.captures, [&](const auto& capture) {
      return driver.streams.at(capture.first).device == device;
    });
    driver.graphs.remove_all_of(device);
    driver.executable_graphs.remove_all_of(device);
    driver.streams.remove_all_of(device);
    driver.events.remove_all_of(device);
  });
}

Result cuCtxGetCurrent(ContextHandle* context) {
  return driver_call([&](Driver&) {
    output(context) = stack.depth == 0 ? nullptr : context_handle(bound_device());
  });
}

Result cuCtxSetCurrent(ContextHandle context) {
  return driver_call([&](Driver& driver) {
    const int device = context ? device_of(driver, context) : 0;
    if (stack.depth > 0) --stack.depth;
    if (context) push(device);
  });
}

Result cuCtxPushCurrent_v2(ContextHandle context) {
  return driver_call([&](Driver& driver) { push(device_of(driver, context)); });
}

Result cuCtxPopCurrent_v2(ContextHandle* context) {
  return driver_call([&](Driver&) {
    const int device = bound_device();
    if (context) *context = context_handle(device);
    --stack.depth;
  });
}

Result cuCtxGetDevice(int* device) {
  return driver_call([&](Driver&) { output(device) = bound_device(); });
}

Result cuCtxSynchronize() {
  return driver_call([](Driver& driver) {
    require_no_capture(driver, driver.current_device(), "cuCtxSynchronize");
    ++driver.calls.waits;
  });
}

}  // namespace frit::emulator
