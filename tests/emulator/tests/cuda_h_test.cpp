// The emulator's declarations against NVIDIA's. With the linkage of C++ the two can stand side by
// side.
#define FRIT_DRIVER_LINKAGE "C++"
#include "driver/api.h"

#include <type_traits>

#if __has_include(<cuda.h>)
#include <cuda.h>

namespace frit::emulator {
namespace {

/// What a type is to a caller in another language: a number of some size and sign, or a pointer to
/// one.
template <typename T>
constexpr int shape_of() {
  if constexpr (std::is_pointer_v<T>) {
    return 64 * shape_of<std::remove_pointer_t<T>>() + std::is_const_v<std::remove_pointer_t<T>> +
           32;
  } else if constexpr (std::is_enum_v<T>) {
    return 2 * sizeof(T) + 1;
  } else if constexpr (std::is_integral_v<T>) {
    return 2 * sizeof(T) + std::is_signed_v<T>;
  } else {
    return 0;
  }
}

template <typename... Ours, typename... Theirs>
constexpr bool agree(Result (*)(Ours...), CUresult (*)(Theirs...)) {
  return ((shape_of<Ours>() == shape_of<Theirs>()) && ...);
}

template <typename Ours, typename Theirs>
constexpr bool equal(Ours ours, Theirs theirs) {
  return static_cast<int>(ours) == static_cast<int>(theirs);
}

static_assert(agree(cuInit, ::cuInit));
static_assert(agree(cuDriverGetVersion, ::cuDriverGetVersion));
static_assert(agree(cuGetErrorName, ::cuGetErrorName));
static_assert(agree(cuGetErrorString, ::cuGetErrorString));
static_assert(agree(cuDeviceGetCount, ::cuDeviceGetCount));
static_assert(agree(cuDeviceGet, ::cuDeviceGet));
static_assert(agree(cuDeviceGetName, ::cuDeviceGetName));
static_assert(agree(cuDeviceGetAttribute, ::cuDeviceGetAttribute));
static_assert(agree(cuDevicePrimaryCtxRetain, ::cuDevicePrimaryCtxRetain));
static_assert(agree(cuDevicePrimaryCtxRelease_v2, ::cuDevicePrimaryCtxRelease_v2));
static_assert(agree(cuCtxGetCurrent, ::cuCtxGetCurrent));
static_assert(agree(cuCtxSetCurrent, ::cuCtxSetCurrent));
static_assert(agree(cuCtxPushCurrent_v2, ::cuCtxPushCurrent_v2));
static_assert(agree(cuCtxPopCurrent_v2, ::cuCtxPopCurrent_v2));
static_assert(agree(cuCtxGetDevice, ::cuCtxGetDevice));
static_assert(agree(cuCtxSynchronize, ::cuCtxSynchronize));
static_assert(agree(cuModuleLoadData, ::cuModuleLoadData));
static_assert(agree(cuModuleUnload, ::cuModuleUnload));
static_assert(agree(cuModuleGetFunction, ::cuModuleGetFunction));
static_assert(agree(cuFuncSetAttribute, ::cuFuncSetAttribute));
static_assert(agree(cuLaunchKernel, ::cuLaunchKernel));
static_assert(agree(cuMemAlloc_v2, ::cuMemAlloc_v2));
static_assert(agree(cuMemFree_v2, ::cuMemFree_v2));
static_assert(agree(cuMemAllocAsync, ::cuMemAllocAsync));
static_assert(agree(cuMemPoolCreate, ::cuMemPoolCreate));
static_assert(agree(cuMemPoolSetAttribute, ::cuMemPoolSetAttribute));
static_assert(agree(cuMemPoolGetAttribute, ::cuMemPoolGetAttribute));
static_assert(agree(cuMemPoolTrimTo, ::cuMemPoolTrimTo));
static_assert(agree(cuMemAllocFromPoolAsync, ::cuMemAllocFromPoolAsync));
static_assert(agree(cuMemFreeAsync, ::cuMemFreeAsync));
static_assert(agree(cuMemHostAlloc, ::cuMemHostAlloc));
static_assert(agree(cuMemHostGetDevicePointer_v2, ::cuMemHostGetDevicePointer_v2));
static_assert(agree(cuMemFreeHost, ::cuMemFreeHost));
static_assert(agree(cuMemcpyHtoD_v2, ::cuMemcpyHtoD_v2));
static_assert(agree(cuMemcpyDtoH_v2, ::cuMemcpyDtoH_v2));
static_assert(agree(cuMemcpyDtoD_v2, ::cuMemcpyDtoD_v2));
static_assert(agree(cuMemsetD8_v2, ::cuMemsetD8_v2));
static_assert(agree(cuMemsetD32_v2, ::cuMemsetD32_v2));
static_assert(agree(cuMemcpyHtoDAsync_v2, ::cuMemcpyHtoDAsync_v2));
static_assert(agree(cuMemcpyDtoHAsync_v2, ::cuMemcpyDtoHAsync_v2));
static_assert(agree(cuMemcpyDtoDAsync_v2, ::cuMemcpyDtoDAsync_v2));
static_assert(agree(cuMemsetD8Async, ::cuMemsetD8Async));
static_assert(agree(cuStreamCreate, ::cuStreamCreate));
static_assert(agree(cuStreamDestroy_v2, ::cuStreamDestroy_v2));
static_assert(agree(cuStreamSynchronize, ::cuStreamSynchronize));
static_assert(agree(cuStreamQuery, ::cuStreamQuery));
static_assert(agree(cuStreamWaitEvent, ::cuStreamWaitEvent));
static_assert(agree(cuStreamIsCapturing, ::cuStreamIsCapturing));
static_assert(agree(cuStreamBeginCapture_v2, ::cuStreamBeginCapture_v2));
static_assert(agree(cuStreamEndCapture, ::cuStreamEndCapture));
static_assert(agree(cuGraphDestroy, ::cuGraphDestroy));
static_assert(agree(cuGraphInstantiateWithFlags, ::cuGraphInstantiateWithFlags));
static_assert(agree(cuGraphExecDestroy, ::cuGraphExecDestroy));
static_assert(agree(cuGraphLaunch, ::cuGraphLaunch));
static_assert(agree(cuEventCreate, ::cuEventCreate));
static_assert(agree(cuEventDestroy_v2, ::cuEventDestroy_v2));
static_assert(agree(cuEventRecord, ::cuEventRecord));
static_assert(agree(cuEventQuery, ::cuEventQuery));
static_assert(agree(cuEventSynchronize, ::cuEventSynchronize));
static_assert(agree(cuThreadExchangeStreamCaptureMode, ::cuThreadExchangeStreamCaptureMode));

static_assert(equal(Result::Success, CUDA_SUCCESS));
static_assert(equal(Result::InvalidValue, CUDA_ERROR_INVALID_VALUE));
static_assert(equal(Result::OutOfMemory, CUDA_ERROR_OUT_OF_MEMORY));
static_assert(equal(Result::NotInitialized, CUDA_ERROR_NOT_INITIALIZED));
static_assert(equal(Result::InvalidDevice, CUDA_ERROR_INVALID_DEVICE));
static_assert(equal(Result::InvalidImage, CUDA_ERROR_INVALID_IMAGE));
static_assert(equal(Result::InvalidContext, CUDA_ERROR_INVALID_CONTEXT));
static_assert(equal(Result::NoBinaryForGpu, CUDA_ERROR_NO_BINARY_FOR_GPU));
static_assert(equal(Result::InvalidPtx, CUDA_ERROR_INVALID_PTX));
static_assert(equal(Result::InvalidHandle, CUDA_ERROR_INVALID_HANDLE));
static_assert(equal(Result::NotFound, CUDA_ERROR_NOT_FOUND));
static_assert(equal(Result::IllegalAddress, CUDA_ERROR_ILLEGAL_ADDRESS));
static_assert(equal(Result::ContextIsDestroyed, CUDA_ERROR_CONTEXT_IS_DESTROYED));
static_assert(equal(Result::MisalignedAddress, CUDA_ERROR_MISALIGNED_ADDRESS));
static_assert(equal(Result::Assert, CUDA_ERROR_ASSERT));
static_assert(equal(Result::LaunchFailed, CUDA_ERROR_LAUNCH_FAILED));
static_assert(equal(Result::NotSupported, CUDA_ERROR_NOT_SUPPORTED));
static_assert(equal(Result::IllegalState, CUDA_ERROR_ILLEGAL_STATE));
static_assert(equal(Result::StreamCaptureUnsupported, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
static_assert(equal(Result::StreamCaptureInvalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED));
static_assert(equal(Result::StreamCaptureImplicit, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT));
static_assert(equal(Result::StreamCaptureWrongThread, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD));

static_assert(equal(DeviceAttribute::MaxThreadsPerBlock,
                    CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK));
static_assert(equal(DeviceAttribute::MaxBlockDimX, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X));
static_assert(equal(DeviceAttribute::MaxBlockDimY, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y));
static_assert(equal(DeviceAttribute::MaxBlockDimZ, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z));
static_assert(equal(DeviceAttribute::MaxGridDimX, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X));
static_assert(equal(DeviceAttribute::MaxGridDimY, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y));
static_assert(equal(DeviceAttribute::MaxGridDimZ, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z));
static_assert(equal(DeviceAttribute::MaxSharedMemoryPerBlock,
                    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK));
static_assert(equal(DeviceAttribute::WarpSize, CU_DEVICE_ATTRIBUTE_WARP_SIZE));
static_assert(equal(DeviceAttribute::MaxRegistersPerBlock,
                    CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK));
static_assert(equal(DeviceAttribute::MultiprocessorCount,
                    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
static_assert(equal(DeviceAttribute::CanMapHostMemory, CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY));
static_assert(equal(DeviceAttribute::L2CacheSize, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE));
static_assert(equal(DeviceAttribute::MaxThreadsPerMultiprocessor,
                    CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR));
static_assert(equal(DeviceAttribute::UnifiedAddressing, CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING));
static_assert(equal(DeviceAttribute::ComputeCapabilityMajor,
                    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR));
static_assert(equal(DeviceAttribute::ComputeCapabilityMinor,
                    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
static_assert(equal(DeviceAttribute::MaxSharedMemoryPerMultiprocessor,
                    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR));
static_assert(equal(DeviceAttribute::MaxRegistersPerMultiprocessor,
                    CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR));
static_assert(equal(DeviceAttribute::MaxSharedMemoryPerBlockOptin,
                    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
static_assert(equal(DeviceAttribute::MemoryPoolsSupported,
                    CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED));

static_assert(equal(FunctionAttribute::MaxDynamicSharedSizeBytes,
                    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES));

static_assert(equal(PoolAttribute::ReleaseThreshold, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD));
static_assert(equal(PoolAttribute::ReservedMemoryCurrent, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT));

static_assert(equal(kHostAllocPortable, CU_MEMHOSTALLOC_PORTABLE));
static_assert(equal(kHostAllocDeviceMap, CU_MEMHOSTALLOC_DEVICEMAP));
static_assert(equal(kStreamNonBlocking, CU_STREAM_NON_BLOCKING));
static_assert(equal(kEventBlockingSync, CU_EVENT_BLOCKING_SYNC));
static_assert(equal(kEventDisableTiming, CU_EVENT_DISABLE_TIMING));
static_assert(equal(CaptureStatus::None, CU_STREAM_CAPTURE_STATUS_NONE));
static_assert(equal(CaptureStatus::Active, CU_STREAM_CAPTURE_STATUS_ACTIVE));
static_assert(equal(CaptureStatus::Invalidated, CU_STREAM_CAPTURE_STATUS_INVALIDATED));
static_assert(equal(CaptureMode::Global, CU_STREAM_CAPTURE_MODE_GLOBAL));
static_assert(equal(CaptureMode::ThreadLocal, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
static_assert(equal(CaptureMode::Relaxed, CU_STREAM_CAPTURE_MODE_RELAXED));

}  // namespace
}  // namespace frit::emulator

#endif
