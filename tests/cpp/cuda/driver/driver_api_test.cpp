// Holds Frit's own declarations of the driver to NVIDIA's, where the machine has those.

#include "cuda/driver/driver_api.h"

#include <gtest/gtest.h>

#if __has_include(<cuda.h>)
#include <cuda.h>

#include <bit>
#include <string_view>
#include <type_traits>

#include "cuda/plain_type.h"

namespace frit::cuda {
namespace {

// A name that the header redefines stands for a later version, which the driver has too.
#define FRIT_SPELL(name) #name
#define FRIT_CHECK(member, symbol, parameters)                    \
  static_assert(std::string_view(#symbol) == FRIT_SPELL(symbol)); \
  static_assert(std::is_same_v<Plain<decltype(symbol)>::Type, Plain<Status parameters>::Type>);
FRIT_CUDA_DRIVER_FUNCTIONS(FRIT_CHECK)

static_assert(std::is_same_v<Address, CUdeviceptr>);

TEST(DriverApi, HasTheNumbersOfNvidiasHeader) {
  EXPECT_EQ(kSuccess, CUDA_SUCCESS);
  EXPECT_EQ(kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(kNotInitialized, CUDA_ERROR_NOT_INITIALIZED);
  EXPECT_EQ(kNotReady, CUDA_ERROR_NOT_READY);
  EXPECT_EQ(kAssertionFailed, CUDA_ERROR_ASSERT);
  EXPECT_EQ(kNoDevice, CUDA_ERROR_NO_DEVICE);
  EXPECT_EQ(kInvalidImage, CUDA_ERROR_INVALID_IMAGE);
  EXPECT_EQ(kUnsupportedPtxVersion, CUDA_ERROR_UNSUPPORTED_PTX_VERSION);

  EXPECT_EQ(Attribute::BlockThreads, Attribute{CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK});
  EXPECT_EQ(Attribute::Processors, Attribute{CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT});
  EXPECT_EQ(Attribute::MajorVersion, Attribute{CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR});
  EXPECT_EQ(Attribute::MinorVersion, Attribute{CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR});
  EXPECT_EQ(Attribute::OptInSharedBytes,
            Attribute{CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN});
  EXPECT_EQ(Attribute::HasMemoryPools, Attribute{CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED});

  EXPECT_EQ(kMostDynamicSharedBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  EXPECT_EQ(kNotCapturing, CU_STREAM_CAPTURE_STATUS_NONE);
  EXPECT_EQ(kRelaxedCapture, CU_STREAM_CAPTURE_MODE_RELAXED);
  EXPECT_EQ(kNonBlockingStream, CU_STREAM_NON_BLOCKING);
  EXPECT_EQ(kEventWithoutTiming, CU_EVENT_DISABLE_TIMING);
  EXPECT_EQ(kMapToDevice, CU_MEMHOSTALLOC_DEVICEMAP);
  EXPECT_EQ(kPerThreadStream, reinterpret_cast<uintptr_t>(CU_STREAM_PER_THREAD));
  EXPECT_EQ(PoolAttribute::ReleaseThreshold, PoolAttribute{CU_MEMPOOL_ATTR_RELEASE_THRESHOLD});
  EXPECT_EQ(PoolAttribute::ReservedBytes, PoolAttribute{CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT});
}

TEST(DriverApi, DescribesAPoolAsNvidiasHeaderDoes) {
  const auto theirs = std::bit_cast<CUmemPoolProps>(PoolProperties{.device = 3});
  EXPECT_EQ(theirs.allocType, CU_MEM_ALLOCATION_TYPE_PINNED);
  EXPECT_EQ(theirs.handleTypes, CU_MEM_HANDLE_TYPE_NONE);
  EXPECT_EQ(theirs.location.type, CU_MEM_LOCATION_TYPE_DEVICE);
  EXPECT_EQ(theirs.location.id, 3);
}

}  // namespace
}  // namespace frit::cuda

#else

TEST(DriverApi, HasTheNumbersOfNvidiasHeader) { GTEST_SKIP() << "this machine has no cuda.h"; }

#endif
