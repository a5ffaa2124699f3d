#include <thread>

#include "tests/gpu.h"

namespace frit::emulator {
namespace {

using enum Result;
using DriverCalls = Gpu;

std::string empty_kernel(const std::string& parameters, const std::string& directives = "") {
  return ".version 8.0\n.target sm_80\n.entry k(" + parameters + ")" + directives + " { ret; }";
}

Result launch_with(FunctionHandle kernel, std::array<unsigned, 3> grid,
                   std::array<unsigned, 3> block, StreamHandle stream = nullptr) {
  return cuLaunchKernel(kernel, grid[0], grid[1], grid[2], block[0], block[1], block[2], 0, stream,
                        nullptr, nullptr);
}

int attribute(DeviceAttribute which, int device) {
  int value = 0;
  EXPECT_EQ(cuDeviceGetAttribute(&value, which, device), Success);
  return value;
}

TEST(DriverDeathTest, CallsNeedInitialisation) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  int count = 0;
  EXPECT_EXIT(std::exit(static_cast<int>(cuDeviceGetCount(&count))),
              testing::ExitedWithCode(static_cast<int>(NotInitialized)), "");
}

TEST_F(DriverCalls, DescribeTheDevices) {
  const auto architecture = [](uint32_t device) {
    return 10 * attribute(DeviceAttribute::ComputeCapabilityMajor, device) +
           attribute(DeviceAttribute::ComputeCapabilityMinor, device);
  };
  EXPECT_EQ(tabulate(6, architecture), (std::vector{90, 90, 80, 75, 61, 80}));
  EXPECT_EQ(attribute(DeviceAttribute::MultiprocessorCount, kH100), 132);
  EXPECT_EQ(attribute(DeviceAttribute::MaxSharedMemoryPerBlockOptin, kH100), 227 << 10);
  EXPECT_EQ(attribute(DeviceAttribute::MaxThreadsPerBlock, kTinyGpu), 64);
  int device = 0;
  EXPECT_EQ(cuDeviceGet(&device, 6), InvalidDevice);
}

TEST_F(DriverCalls, NeedAContextOnTheirOwnThread) {
  DevicePointer pointer = 0;
  std::thread([&] { EXPECT_EQ(cuMemAlloc_v2(&pointer, 4), InvalidContext); }).join();
  ContextHandle context = nullptr;
  ASSERT_EQ(cuCtxPopCurrent_v2(&context), Success);
  EXPECT_EQ(cuMemAlloc_v2(&pointer, 4), InvalidContext);
  ASSERT_EQ(cuCtxPushCurrent_v2(context), Success);
  EXPECT_EQ(cuMemAlloc_v2(&pointer, 4), Success);
}

TEST_F(DriverCalls, RefuseHandlesThatAreStaleOrOfAnotherContext) {
  const FunctionHandle first = load(empty_kernel(""));
  StreamHandle stream = nullptr;
  ASSERT_EQ(cuStreamCreate(&stream, 0), Success);
  use_device(kOtherH100);
  EventHandle event = nullptr;
  ASSERT_EQ(cuEventCreate(&event, kEventDisableTiming), Success);
  EXPECT_EQ(launch_with(first, {1, 1, 1}, {1, 1, 1}), InvalidHandle);
  EXPECT_EQ(launch_with(load(empty_kernel("")), {1, 1, 1}, {1, 1, 1}, stream), InvalidHandle);
  EXPECT_EQ(cuEventRecord(event, stream), InvalidHandle);
  EXPECT_EQ(cuEventRecord(event, nullptr), Success);
  EXPECT_EQ(cuStreamWaitEvent(stream, event, 0), Success);
  ASSERT_EQ(cuStreamDestroy_v2(stream), Success);
  EXPECT_EQ(cuStreamSynchronize(stream), InvalidHandle);
}

TEST_F(DriverCalls, HoldGridsAndBlocksToTheirLimits) {
  const FunctionHandle kernel = load(empty_kernel(""));
  EXPECT_EQ(launch_with(kernel, {1, 65535, 1}, {1, 1, 1}), Success);
  EXPECT_EQ(launch_with(kernel, {1, 1, 1}, {16, 1, 64}), Success);
  EXPECT_EQ(launch_with(kernel, {1, 65536, 1}, {1, 1, 1}), InvalidValue);
  EXPECT_THAT(fault(), HasSubstr("grid's y extent is 65536"));
  EXPECT_EQ(launch_with(kernel, {1, 1, 65536}, {1, 1, 1}), InvalidValue);
  EXPECT_EQ(launch_with(kernel, {1U << 31, 1, 1}, {1, 1, 1}), InvalidValue);
  EXPECT_EQ(launch_with(kernel, {0, 1, 1}, {1, 1, 1}), InvalidValue);
  EXPECT_EQ(launch_with(kernel, {1, 1, 1}, {1, 1, 65}), InvalidValue);
  EXPECT_EQ(launch_with(kernel, {1, 1, 1}, {33, 32, 1}), InvalidValue);
  EXPECT_THAT(fault(), HasSubstr("1056 threads"));

  const FunctionHandle bounded = load(empty_kernel("", ".maxntid 64, 1, 1"));
  EXPECT_EQ(launch_with(bounded, {1, 1, 1}, {8, 8, 1}), Success);
  EXPECT_EQ(launch_with(bounded, {1, 1, 1}, {65, 1, 1}), InvalidValue);
  EXPECT_THAT(fault(), HasSubstr(".maxntid"));

  use_device(kTinyGpu);
  EXPECT_EQ(launch_with(load(empty_kernel("")), {1, 1, 1}, {65, 1, 1}), InvalidValue);
}

TEST_F(DriverCalls, AllowFourKilobytesOfParameters) {
  EXPECT_EQ(try_load(empty_kernel(".param .b8 a[4096]")), Success);
  EXPECT_EQ(try_load(empty_kernel(".param .b8 a[4089], .param .u64 b")), InvalidPtx);
  EXPECT_THAT(fault(), HasSubstr("4104 bytes of parameters"));
}

TEST_F(DriverCalls, GiveMoreSharedMemoryOnlyOnRequest) {
  const FunctionHandle kernel = load(kernel_around(".shared .b8 fixed[1024]; mov.u32 r0, fixed;"));
  const auto raise = [&](int bytes) {
    return cuFuncSetAttribute(kernel, FunctionAttribute::MaxDynamicSharedSizeBytes, bytes);
  };
  EXPECT_EQ(launch(kernel, {.shared_bytes = 47 << 10}, in_, out_), Success);
  EXPECT_EQ(launch(kernel, {.shared_bytes = (47 << 10) + 1}, in_, out_), InvalidValue);
  EXPECT_THAT(fault(), HasSubstr("dynamic shared memory"));
  EXPECT_EQ(raise((226 << 10) + 1), InvalidValue);
  EXPECT_EQ(raise(226 << 10), Success);
  EXPECT_EQ(launch(kernel, {.shared_bytes = 226 << 10}, in_, out_), Success);
}

TEST_F(DriverCalls, RefuseCubinsAndNewerTargets) {
  EXPECT_EQ(try_load("\177ELF"), NoBinaryForGpu);
  EXPECT_EQ(try_load("text"), InvalidImage);
  use_device(kTuring);
  EXPECT_EQ(try_load(kernel_around("", 75)), Success);
  EXPECT_EQ(try_load(kernel_around("", 80)), InvalidPtx);
  EXPECT_THAT(fault(), HasSubstr("sm_80 cannot run on a device of sm_75"));
}

TEST_F(DriverCalls, RunOutOfMemoryAndRecover) {
  use_device(kTinyGpu);
  const size_t live = frit_emulator_live_allocations();
  DevicePointer pointer = 0;
  const DevicePointer small = allocate(1);
  EXPECT_EQ(cuMemAlloc_v2(&pointer, 256 << 20), OutOfMemory);
  EXPECT_EQ(cuMemAllocAsync(&pointer, 256 << 20, nullptr), OutOfMemory);
  EXPECT_EQ(frit_emulator_live_allocations(), live + 1);
  EXPECT_EQ(cuMemFree_v2(small), Success);
  EXPECT_EQ(cuMemFree_v2(small), InvalidValue);
  EXPECT_EQ(frit_emulator_live_allocations(), live);
}

TEST_F(DriverCalls, CopyAndFillWithinAllocations) {
  EXPECT_THAT(download(out_, kBufferWords), Each(testing::Ne(0)));
  ASSERT_EQ(cuMemsetD32_v2(out_, 7, 3), Success);
  ASSERT_EQ(cuMemsetD8_v2(out_ + 1, 1, 1), Success);
  ASSERT_EQ(cuMemcpyDtoD_v2(out_ + 8, in_ + 20, 4), Success);
  EXPECT_EQ(download(out_, 3), (std::vector<uint32_t>{0x107, 7, 5}));
  EXPECT_EQ(cuMemcpyDtoD_v2(out_ + 1, in_, 4 * kBufferWords), InvalidValue);
  EXPECT_EQ(cuMemsetD32_v2(out_ + 2, 0, 1), InvalidValue);
}

TEST_F(DriverCalls, LeaveDeviceMemoryUnreadableByTheHost) {
  EXPECT_DEATH(*reinterpret_cast<volatile int*>(in_), "");
}

TEST_F(DriverCalls, MapHostMemoryIntoEveryDevice) {
  void* host = nullptr;
  DevicePointer mapped = 0;
  ASSERT_EQ(cuMemHostAlloc(&host, 4, kHostAllocPortable | kHostAllocDeviceMap), Success);
  use_device(kOtherH100);
  ASSERT_EQ(cuMemHostGetDevicePointer_v2(&mapped, host, 0), Success);
  EXPECT_EQ(launch(load(kernel_around("st.global.u32 [out], 42;")), {}, 0, mapped), Success);
  EXPECT_EQ(*static_cast<int*>(host), 42);
  EXPECT_EQ(cuMemFreeHost(host), Success);
}

TEST_F(DriverCalls, RepeatAFaultInItsContextAlone) {
  ASSERT_EQ(run("trap;"), LaunchFailed);
  DevicePointer pointer = 0;
  EXPECT_EQ(cuMemAlloc_v2(&pointer, 4), LaunchFailed);
  EXPECT_EQ(cuStreamQuery(nullptr), LaunchFailed);
  EXPECT_THAT(fault(), HasSubstr("trap"));
  use_device(kOtherH100);
  EXPECT_EQ(cuMemAlloc_v2(&pointer, 4), Success);
}

TEST_F(DriverCalls, RecordLaunches) {
  use_device(kOtherH100);
  StreamHandle stream = nullptr;
  ASSERT_EQ(cuStreamCreate(&stream, kStreamNonBlocking), Success);
  ASSERT_EQ(launch_with(load(empty_kernel("")), {2, 3, 4}, {5, 6, 7}, stream), Success);
  FritEmulatorLaunch record{};
  ASSERT_EQ(frit_emulator_launch_count(), 1);
  ASSERT_TRUE(frit_emulator_get_launch(0, &record));
  EXPECT_STREQ(record.name, "k");
  EXPECT_THAT(record.grid, testing::ElementsAre(2, 3, 4));
  EXPECT_THAT(record.block, testing::ElementsAre(5, 6, 7));
  EXPECT_EQ(record.stream, stream);
  EXPECT_EQ(record.device, kOtherH100);
  EXPECT_EQ(record.instructions, 24 * 210);
}

}  // namespace
}  // namespace frit::emulator
