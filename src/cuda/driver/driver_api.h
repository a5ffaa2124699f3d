#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// The part of cuda.h that Frit uses, so that it builds with no CUDA toolkit. A test holds each
// name, type and number to that header's.

namespace frit::cuda {

/// `CUresult`, `CUdeviceptr`, and any of the driver's opaque pointers.
using Status = int;
using Address = unsigned long long;
using Handle = void*;

inline constexpr Status kSuccess = 0;
inline constexpr Status kOutOfMemory = 2;
inline constexpr Status kNotInitialized = 3;
inline constexpr Status kNoDevice = 100;
inline constexpr Status kInvalidImage = 200;
inline constexpr Status kUnsupportedPtxVersion = 222;
inline constexpr Status kNotReady = 600;
inline constexpr Status kAssertionFailed = 710;

/// `CUdevice_attribute`
enum class Attribute : int {  // NOLINT(performance-enum-size): as in C.
  BlockThreads = 1,
  Processors = 16,
  MajorVersion = 75,
  MinorVersion = 76,
  OptInSharedBytes = 97,
  HasMemoryPools = 115,
};

/// A `CUfunction_attribute`.
inline constexpr int kMostDynamicSharedBytes = 8;
/// A `CUstreamCaptureStatus`.
inline constexpr int kNotCapturing = 0;
/// A `CUstreamCaptureMode`.
inline constexpr int kRelaxedCapture = 2;
/// A flag of `cuStreamCreate`.
inline constexpr unsigned kNonBlockingStream = 1;
/// A flag of `cuEventCreate`.
inline constexpr unsigned kEventWithoutTiming = 2;
/// A flag of `cuMemHostAlloc`.
inline constexpr unsigned kMapToDevice = 2;

/// `CU_STREAM_PER_THREAD`, which is another stream on each thread.
inline constexpr uintptr_t kPerThreadStream = 2;

/// `CUmemPool_attribute`
enum class PoolAttribute : int {  // NOLINT(performance-enum-size): as in C.
  ReleaseThreshold = 4,
  ReservedBytes = 5,
};

/// `CUmemPoolProps`, for pinned memory on one device.
struct PoolProperties {
  int allocation_type = 1;
  int handle_types = 0;
  int location_type = 1;
  int device = 0;
  std::array<uint64_t, 9> unused = {};
};

/// Calls `FUNCTION(member, symbol, parameters)` for each entry point. All return a `Status`. Where
/// the header makes a name stand for a later version, the symbol is that version's.
#define FRIT_CUDA_DRIVER_FUNCTIONS(FUNCTION)                                                      \
  FUNCTION(init, cuInit, (unsigned flags))                                                        \
  FUNCTION(version, cuDriverGetVersion, (int* version))                                           \
  FUNCTION(error_name, cuGetErrorName, (Status status, const char** name))                        \
  FUNCTION(error_text, cuGetErrorString, (Status status, const char** text))                      \
  FUNCTION(device_count, cuDeviceGetCount, (int* count))                                          \
  FUNCTION(find_device, cuDeviceGet, (int* device, int index))                                    \
  FUNCTION(device_name, cuDeviceGetName, (char* name, int capacity, int device))                  \
  FUNCTION(device_attribute, cuDeviceGetAttribute, (int* value, Attribute attribute, int device)) \
  FUNCTION(retain_primary_context, cuDevicePrimaryCtxRetain, (Handle * context, int device))      \
  FUNCTION(current_context, cuCtxGetCurrent, (Handle * context))                                  \
  FUNCTION(current_device, cuCtxGetDevice, (int* device))                                         \
  FUNCTION(push_context, cuCtxPushCurrent_v2, (Handle context))                                   \
  FUNCTION(pop_context, cuCtxPopCurrent_v2, (Handle * context))                                   \
  FUNCTION(wait_for_context, cuCtxSynchronize, ())                                                \
  FUNCTION(wait_for_stream, cuStreamSynchronize, (Handle stream))                                 \
  FUNCTION(capture_status, cuStreamIsCapturing, (Handle stream, int* status))                     \
  FUNCTION(create_stream, cuStreamCreate, (Handle * stream, unsigned flags))                      \
  FUNCTION(destroy_stream, cuStreamDestroy_v2, (Handle stream))                                   \
  FUNCTION(begin_capture, cuStreamBeginCapture_v2, (Handle stream, int mode))                     \
  FUNCTION(end_capture, cuStreamEndCapture, (Handle stream, Handle * graph))                      \
  FUNCTION(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, (int* mode))                 \
  FUNCTION(destroy_graph, cuGraphDestroy, (Handle graph))                                         \
  FUNCTION(instantiate_graph, cuGraphInstantiateWithFlags,                                        \
           (Handle * executable, Handle graph, unsigned long long flags))                         \
  FUNCTION(launch_graph, cuGraphLaunch, (Handle executable, Handle stream))                       \
  FUNCTION(destroy_executable_graph, cuGraphExecDestroy, (Handle executable))                     \
  FUNCTION(create_event, cuEventCreate, (Handle * event, unsigned flags))                         \
  FUNCTION(record_event, cuEventRecord, (Handle event, Handle stream))                            \
  FUNCTION(follow_event, cuStreamWaitEvent, (Handle stream, Handle event, unsigned flags))        \
  FUNCTION(query_event, cuEventQuery, (Handle event))                                             \
  FUNCTION(wait_for_event, cuEventSynchronize, (Handle event))                                    \
  FUNCTION(destroy_event, cuEventDestroy_v2, (Handle event))                                      \
  FUNCTION(allocate, cuMemAlloc_v2, (Address * memory, size_t bytes))                             \
  FUNCTION(free, cuMemFree_v2, (Address memory))                                                  \
  FUNCTION(create_pool, cuMemPoolCreate, (Handle * pool, const PoolProperties* properties))       \
  FUNCTION(set_pool_attribute, cuMemPoolSetAttribute,                                             \
           (Handle pool, PoolAttribute attribute, void* value))                                   \
  FUNCTION(pool_attribute, cuMemPoolGetAttribute,                                                 \
           (Handle pool, PoolAttribute attribute, void* value))                                   \
  FUNCTION(trim_pool, cuMemPoolTrimTo, (Handle pool, size_t bytes_to_keep))                       \
  FUNCTION(allocate_in_order, cuMemAllocFromPoolAsync,                                            \
           (Address * memory, size_t bytes, Handle pool, Handle stream))                          \
  FUNCTION(free_in_order, cuMemFreeAsync, (Address memory, Handle stream))                        \
  FUNCTION(allocate_on_host, cuMemHostAlloc, (void** memory, size_t bytes, unsigned flags))       \
  FUNCTION(map_to_device, cuMemHostGetDevicePointer_v2,                                           \
           (Address * mapped, void* memory, unsigned flags))                                      \
  FUNCTION(copy_from_host, cuMemcpyHtoDAsync_v2,                                                  \
           (Address target, const void* source, size_t bytes, Handle stream))                     \
  FUNCTION(copy_to_host, cuMemcpyDtoHAsync_v2,                                                    \
           (void* target, Address source, size_t bytes, Handle stream))                           \
  FUNCTION(copy, cuMemcpyDtoDAsync_v2,                                                            \
           (Address target, Address source, size_t bytes, Handle stream))                         \
  FUNCTION(load_module, cuModuleLoadData, (Handle * module, const void* image))                   \
  FUNCTION(unload_module, cuModuleUnload, (Handle module))                                        \
  FUNCTION(find_function, cuModuleGetFunction,                                                    \
           (Handle * function, Handle module, const char* name))                                  \
  FUNCTION(set_function_attribute, cuFuncSetAttribute,                                            \
           (Handle function, int attribute, int value))                                           \
  FUNCTION(launch, cuLaunchKernel,                                                                \
           (Handle function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z,             \
            unsigned threads_x, unsigned threads_y, unsigned threads_z, unsigned shared_bytes,    \
            Handle stream, void** parameters, void** extra))

}  // namespace frit::cuda
