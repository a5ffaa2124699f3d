#pragma once

#include <cstddef>
#include <cstdint>

#include "result.h"

// The part of cuda.h that the emulator implements, under the names that libcuda exports. A test
// compares it with NVIDIA's header, and for that gives it another linkage.
#ifndef FRIT_DRIVER_LINKAGE
#define FRIT_DRIVER_LINKAGE "C"
#endif

namespace frit::emulator {

using ContextHandle = struct OpaqueContext*;
using ModuleHandle = struct OpaqueModule*;
using FunctionHandle = struct OpaqueFunction*;
using StreamHandle = struct OpaqueStream*;
using EventHandle = struct OpaqueEvent*;
using PoolHandle = struct OpaquePool*;
using GraphHandle = struct OpaqueGraph*;
using GraphExecHandle = struct OpaqueGraphExec*;
using DevicePointer = uint64_t;

enum class DeviceAttribute : int {
  MaxThreadsPerBlock = 1,
  MaxBlockDimX = 2,
  MaxBlockDimY = 3,
  MaxBlockDimZ = 4,
  MaxGridDimX = 5,
  MaxGridDimY = 6,
  MaxGridDimZ = 7,
  MaxSharedMemoryPerBlock = 8,
  WarpSize = 10,
  MaxRegistersPerBlock = 12,
  MultiprocessorCount = 16,
  CanMapHostMemory = 19,
  L2CacheSize = 38,
  MaxThreadsPerMultiprocessor = 39,
  UnifiedAddressing = 41,
  ComputeCapabilityMajor = 75,
  ComputeCapabilityMinor = 76,
  MaxSharedMemoryPerMultiprocessor = 81,
  MaxRegistersPerMultiprocessor = 82,
  MaxSharedMemoryPerBlockOptin = 97,
  MemoryPoolsSupported = 115,
};

enum class FunctionAttribute : int { MaxDynamicSharedSizeBytes = 8 };
enum class PoolAttribute : int { ReleaseThreshold = 4, ReservedMemoryCurrent = 5 };
enum class CaptureStatus : int { None = 0, Active = 1, Invalidated = 2 };
enum class CaptureMode : int { Global = 0, ThreadLocal = 1, Relaxed = 2 };

constexpr unsigned kHostAllocPortable = 1;
constexpr unsigned kHostAllocDeviceMap = 2;
constexpr unsigned kStreamNonBlocking = 1;
constexpr unsigned kEventBlockingSync = 1;
constexpr unsigned kEventDisableTiming = 2;
/// The handles up to this one stand for the current context's default streams.
constexpr uintptr_t kPerThreadStream = 2;

// NOLINTBEGIN(readability-identifier-naming)
extern FRIT_DRIVER_LINKAGE {
  Result cuInit(unsigned flags);
  Result cuDriverGetVersion(int* version);
  Result cuGetErrorName(Result error, const char** name);
  Result cuGetErrorString(Result error, const char** text);

  Result cuDeviceGetCount(int* count);
  Result cuDeviceGet(int* device, int ordinal);
  Result cuDeviceGetName(char* name, int capacity, int device);
  Result cuDeviceGetAttribute(int* value, DeviceAttribute attribute, int device);

  Result cuDevicePrimaryCtxRetain(ContextHandle * context, int device);
  Result cuDevicePrimaryCtxRelease_v2(int device);
  Result cuCtxGetCurrent(ContextHandle * context);
  Result cuCtxSetCurrent(ContextHandle context);
  Result cuCtxPushCurrent_v2(ContextHandle context);
  Result cuCtxPopCurrent_v2(ContextHandle * context);
  Result cuCtxGetDevice(int* device);
  Result cuCtxSynchronize();

  Result cuModuleLoadData(ModuleHandle * module, const void* image);
  Result cuModuleUnload(ModuleHandle module);
  Result cuModuleGetFunction(FunctionHandle * function, ModuleHandle module, const char* name);
  Result cuFuncSetAttribute(FunctionHandle function, FunctionAttribute attribute, int value);
  Result cuLaunchKernel(FunctionHandle function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        StreamHandle stream, void** arguments, void** extra);

  Result cuMemAlloc_v2(DevicePointer * pointer, size_t bytes);
  Result cuMemFree_v2(DevicePointer pointer);
  Result cuMemAllocAsync(DevicePointer * pointer, size_t bytes, StreamHandle stream);
  Result cuMemPoolCreate(PoolHandle * pool, const void* properties);
  Result cuMemPoolSetAttribute(PoolHandle pool, PoolAttribute attribute, void* value);
  Result cuMemPoolGetAttribute(PoolHandle pool, PoolAttribute attribute, void* value);
  Result cuMemPoolTrimTo(PoolHandle pool, size_t bytes_to_keep);
  Result cuMemAllocFromPoolAsync(DevicePointer * pointer, size_t bytes, PoolHandle pool,
                                 StreamHandle stream);
  Result cuMemFreeAsync(DevicePointer pointer, StreamHandle stream);
  Result cuMemHostAlloc(void** host, size_t bytes, unsigned flags);
  Result cuMemHostGetDevicePointer_v2(DevicePointer * pointer, void* host, unsigned flags);
  Result cuMemFreeHost(void* host);

  Result cuMemcpyHtoD_v2(DevicePointer to, const void* from, size_t bytes);
  Result cuMemcpyDtoH_v2(void* to, DevicePointer from, size_t bytes);
  Result cuMemcpyDtoD_v2(DevicePointer to, DevicePointer from, size_t bytes);
  Result cuMemsetD8_v2(DevicePointer to, uint8_t value, size_t count);
  Result cuMemsetD32_v2(DevicePointer to, uint32_t value, size_t count);
  Result cuMemcpyHtoDAsync_v2(DevicePointer to, const void* from, size_t bytes,
                              StreamHandle stream);
  Result cuMemcpyDtoHAsync_v2(void* to, DevicePointer from, size_t bytes, StreamHandle stream);
  Result cuMemcpyDtoDAsync_v2(DevicePointer to, DevicePointer from, size_t bytes,
                              StreamHandle stream);
  Result cuMemsetD8Async(DevicePointer to, uint8_t value, size_t count, StreamHandle stream);

  Result cuStreamCreate(StreamHandle * stream, unsigned flags);
  Result cuStreamDestroy_v2(StreamHandle stream);
  Result cuStreamSynchronize(StreamHandle stream);
  Result cuStreamQuery(StreamHandle stream);
  Result cuStreamWaitEvent(StreamHandle stream, EventHandle event, unsigned flags);

  Result cuStreamIsCapturing(StreamHandle stream, CaptureStatus * status);
  Result cuStreamBeginCapture_v2(StreamHandle stream, CaptureMode mode);
  Result cuStreamEndCapture(StreamHandle stream, GraphHandle * graph);
  Result cuThreadExchangeStreamCaptureMode(CaptureMode * mode);
  Result cuGraphDestroy(GraphHandle graph);
  Result cuGraphInstantiateWithFlags(GraphExecHandle * executable, GraphHandle graph,
                                     unsigned long long flags);
  Result cuGraphExecDestroy(GraphExecHandle executable);
  Result cuGraphLaunch(GraphExecHandle executable, StreamHandle stream);

  Result cuEventCreate(EventHandle * event, unsigned flags);
  Result cuEventDestroy_v2(EventHandle event);
  Result cuEventRecord(EventHandle event, StreamHandle stream);
  Result cuEventQuery(EventHandle event);
  Result cuEventSynchronize(EventHandle event);

}  // extern
// NOLINTEND(readability-identifier-naming)

}  // namespace frit::emulator
