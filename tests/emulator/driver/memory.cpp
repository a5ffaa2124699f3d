#include <cstring>

#include "driver/capture.h"
#include "driver/driver.h"

namespace frit::emulator {
namespace {

using Kind = Allocation::Kind;

DevicePointer allocate(Driver& driver, int device, size_t bytes) {
  require_safe(driver, "an allocation");
  ++driver.calls.allocations;
  uint64_t& allocated = driver.contexts[device].allocated_bytes;
  const uint64_t available = kDevices[device].memory_bytes - allocated;
  if (bytes > available) {
    fail(Result::OutOfMemory, {"device ", device, " has ", available, " bytes free, not ", bytes});
  }
  const DevicePointer pointer = driver.heap.allocate(Kind::Device, device, bytes).address;
  allocated += bytes;
  return pointer;
}

void release(Driver& driver, uint64_t address, Kind kind) {
  if (address == 0) return;
  require_safe(driver, "freeing memory");
  const Allocation* allocation = driver.heap.find(address);
  require(allocation && allocation->address == address && allocation->kind == kind,
          {Hex{address}, " is not the start of a live allocation of that kind"});
  if (kind == Kind::Device)
    driver.contexts[allocation->device].allocated_bytes -= allocation->bytes;
  driver.heap.free(address);
}

/// With one address space, copies reach the memory of every device.
std::byte* device_bytes(Driver& driver, DevicePointer pointer, size_t bytes) {
  const Allocation* allocation = driver.heap.find(pointer);
  require(allocation && allocation->holds(pointer, bytes),
          {"the ", bytes, " bytes at ", Hex{pointer}, " are not within one live allocation"});
  return allocation->at(pointer);
}

template <typename T>
T* host_bytes(Driver& driver, T* pointer) {
  const Allocation* allocation = driver.heap.find(reinterpret_cast<uint64_t>(pointer));
  require(pointer && (!allocation || allocation->kind == Kind::MappedHost),
          {Hex{reinterpret_cast<uint64_t>(pointer)}, " is not host memory"});
  return pointer;
}

/// Submits a copy or a fill, which does nothing if it is empty.
Result enqueue(StreamHandle stream, size_t count, const std::function<void(Driver&)>& work) {
  return driver_call([&](Driver& driver) {
    submit(driver, stream, [count, work](Driver& running, StreamHandle) {
      if (count > 0) work(running);
    });
  });
}

template <typename T>
Result fill(DevicePointer to, T value, size_t count, StreamHandle stream) {
  return enqueue(stream, count, [=](Driver& driver) {
    require(to % sizeof value == 0, {Hex{to}, " is not aligned to ", sizeof value, " bytes"});
    require(count <= SIZE_MAX / sizeof value, {"too many elements to fill"});
    std::fill_n(reinterpret_cast<T*>(device_bytes(driver, to, count * sizeof value)), count, value);
  });
}

}  // namespace

Result cuMemAlloc_v2(DevicePointer* pointer, size_t bytes) {
  return driver_call([&](Driver& driver) {
    const int device = driver.current_device();
    require(pointer && bytes > 0, {"cuMemAlloc needs a pointer, and a size above 0"});
    *pointer = allocate(driver, device, bytes);
  });
}

Result cuMemAllocAsync(DevicePointer* pointer, size_t bytes, StreamHandle stream) {
  return driver_call([&](Driver& driver) {
    const int device = driver.device_of(stream);
    require_uncaptured(driver, stream, "the emulator has no allocations");
    output(pointer) = 0;
    if (bytes > 0) *pointer = allocate(driver, device, bytes);
  });
}

// A pool keeps nothing, so that the use of freed memory always fails.

Result cuMemPoolCreate(PoolHandle* pool, const void* properties) {
  return driver_call([&](Driver& driver) {
    require(properties != nullptr, {"a pool's properties are null"});
    output(pool) = driver.pools.add({driver.current_device()});
  });
}

Result cuMemPoolSetAttribute(PoolHandle pool, PoolAttribute attribute, void* value) {
  return driver_call([&](Driver& driver) {
    driver.pools.at(pool);
    require(attribute == PoolAttribute::ReleaseThreshold && value,
            {"only the threshold can be set"});
  });
}

Result cuMemPoolGetAttribute(PoolHandle pool, PoolAttribute attribute, void* value) {
  return driver_call([&](Driver& driver) {
    require(attribute == PoolAttribute::ReservedMemoryCurrent, {"only the size can be read"});
    output(static_cast<uint64_t*>(value)) =
        driver.contexts[driver.pools.at(pool).device].allocated_bytes;
  });
}

Result cuMemPoolTrimTo(PoolHandle pool, size_t /*bytes_to_keep*/) {
  return driver_call([&](Driver& driver) { driver.pools.at(pool); });
}

Result cuMemAllocFromPoolAsync(DevicePointer* pointer, size_t bytes, PoolHandle pool,
                               StreamHandle stream) {
  const Result checked = driver_call([&](Driver& driver) {
    require(driver.pools.at(pool).device == driver.device_of(stream),
            {"the pool is another device's"});
  });
  return checked == Result::Success ? cuMemAllocAsync(pointer, bytes, stream) : checked;
}

Result cuMemFree_v2(DevicePointer pointer) { return cuMemFreeAsync(pointer, nullptr); }

Result cuMemFreeAsync(DevicePointer pointer, StreamHandle stream) {
  return driver_call([&](Driver& driver) {
    require_uncaptured(driver, stream, "the emulator has no allocations");
    release(driver, pointer, Kind::Device);
  });
}

/// With one address space, all pinned memory is portable and mapped, whatever the flags.
Result cuMemHostAlloc(void** host, size_t bytes, unsigned flags) {
  return driver_call([&](Driver& driver) {
    const int device = driver.current_device();
    require((flags & ~(kHostAllocPortable | kHostAllocDeviceMap)) == 0, {"unknown flags ", flags});
    require_safe(driver, "cuMemHostAlloc");
    output(host) = nullptr;
    if (bytes > 0) *host = driver.heap.allocate(Kind::MappedHost, device, bytes).data.get();
  });
}

Result cuMemHostGetDevicePointer_v2(DevicePointer* pointer, void* host, unsigned flags) {
  return driver_call([&](Driver& driver) {
    driver.current_device();
    const auto address = reinterpret_cast<uint64_t>(host);
    const Allocation* allocation = driver.heap.find(address);
    require(flags == 0, {"unknown flags ", flags});
    require(allocation && allocation->kind == Kind::MappedHost,
            {Hex{address}, " is not pinned memory"});
    output(pointer) = address;
  });
}

Result cuMemFreeHost(void* host) {
  return driver_call([&](Driver& driver) {
    driver.current_device();
    release(driver, reinterpret_cast<uint64_t>(host), Kind::MappedHost);
  });
}

Result cuMemcpyHtoDAsync_v2(DevicePointer to, const void* from, size_t bytes, StreamHandle stream) {
  return enqueue(stream, bytes, [=](Driver& driver) {
    std::memmove(device_bytes(driver, to, bytes), host_bytes(driver, from), bytes);
  });
}

Result cuMemcpyDtoHAsync_v2(void* to, DevicePointer from, size_t bytes, StreamHandle stream) {
  return enqueue(stream, bytes, [=](Driver& driver) {
    std::memmove(host_bytes(driver, to), device_bytes(driver, from, bytes), bytes);
  });
}

Result cuMemcpyDtoDAsync_v2(DevicePointer to, DevicePointer from, size_t bytes,
                            StreamHandle stream) {
  return enqueue(stream, bytes, [=](Driver& driver) {
    std::memmove(device_bytes(driver, to, bytes), device_bytes(driver, from, bytes), bytes);
  });
}

Result cuMemsetD8Async(DevicePointer to, uint8_t value, size_t count, StreamHandle stream) {
  return fill(to, value, count, stream);
}

Result cuMemcpyHtoD_v2(DevicePointer to, const void* from, size_t bytes) {
  return cuMemcpyHtoDAsync_v2(to, from, bytes, nullptr);
}

Result cuMemcpyDtoH_v2(void* to, DevicePointer from, size_t bytes) {
  return cuMemcpyDtoHAsync_v2(to, from, bytes, nullptr);
}

Result cuMemcpyDtoD_v2(DevicePointer to, DevicePointer from, size_t bytes) {
  return cuMemcpyDtoDAsync_v2(to, from, bytes, nullptr);
}

Result cuMemsetD8_v2(DevicePointer to, uint8_t value, size_t count) {
  return fill(to, value, count, nullptr);
}

Result cuMemsetD32_v2(DevicePointer to, uint32_t value, size_t count) {
  return fill(to, value, count, nullptr);
}

}  // namespace frit::emulator
