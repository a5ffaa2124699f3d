#include <thread>

#include "tests/gpu.h"

namespace frit::emulator {
namespace {

class Capturing : public Gpu {
 protected:
  void begin(CaptureMode mode, unsigned flags = kStreamNonBlocking) {
    ASSERT_EQ(cuStreamCreate(&stream_, flags), Result::Success);
    ASSERT_EQ(cuStreamBeginCapture_v2(stream_, mode), Result::Success);
  }

  GraphExecHandle finish() {
    GraphHandle graph = nullptr;
    GraphExecHandle executable = nullptr;
    EXPECT_EQ(cuStreamEndCapture(stream_, &graph), Result::Success) << fault();
    EXPECT_EQ(cuGraphInstantiateWithFlags(&executable, graph, 0), Result::Success);
    EXPECT_EQ(cuGraphDestroy(graph), Result::Success);
    return executable;
  }

  void expect_spoilt() {
    GraphHandle graph = nullptr;
    EXPECT_EQ(cuMemsetD8Async(out_, 0, 4, stream_), Result::StreamCaptureInvalidated);
    EXPECT_EQ(cuStreamEndCapture(stream_, &graph), Result::StreamCaptureInvalidated);
    EXPECT_EQ(graph, nullptr);
  }

  StreamHandle stream_ = nullptr;
};

TEST_F(Capturing, RunsNothingUntilEachLaunchOfTheGraph) {
  const FunctionHandle increment =
      load(kernel_around("ld.global.u32 r0, [out]; add.u32 r0, r0, 1; st.global.u32 [out], r0;"));
  DevicePointer counter = in_;
  void* arguments[] = {&out_, &counter};
  begin(CaptureMode::Global);
  ASSERT_EQ(cuLaunchKernel(increment, 1, 1, 1, 1, 1, 1, 0, stream_, arguments, nullptr),
            Result::Success);
  const GraphExecHandle graph = finish();
  counter = 0;  // The graph has its own copy of the arguments.
  EXPECT_EQ(download(in_, 1)[0], 0);
  for (const uint32_t launches : {1, 2}) {
    ASSERT_EQ(cuGraphLaunch(graph, nullptr), Result::Success);
    EXPECT_EQ(download(in_, 1)[0], launches);
  }
}

TEST_F(Capturing, ReadsTheHostsMemoryAtEachLaunch) {
  uint32_t word = 1;
  begin(CaptureMode::Global);
  ASSERT_EQ(cuMemcpyHtoDAsync_v2(out_, &word, sizeof word, stream_), Result::Success);
  const GraphExecHandle graph = finish();
  word = 2;
  ASSERT_EQ(cuGraphLaunch(graph, stream_), Result::Success);
  EXPECT_EQ(download(out_, 1)[0], 2);
}

TEST_F(Capturing, RefusesAGraphWhoseMemoryHasGone) {
  const DevicePointer memory = allocate(4);
  begin(CaptureMode::Global);
  ASSERT_EQ(cuMemsetD8Async(memory, 0, 4, stream_), Result::Success);
  const GraphExecHandle graph = finish();
  ASSERT_EQ(cuMemFree_v2(memory), Result::Success);
  EXPECT_EQ(cuGraphLaunch(graph, stream_), Result::InvalidValue);
  EXPECT_THAT(fault(), HasSubstr("not within one live allocation"));
}

TEST_F(Capturing, IsSpoiltByAWaitInAnyMode) {
  begin(CaptureMode::Relaxed);
  EXPECT_EQ(cuStreamSynchronize(stream_), Result::StreamCaptureUnsupported);
  expect_spoilt();
  begin(CaptureMode::Relaxed);
  EXPECT_EQ(cuCtxSynchronize(), Result::StreamCaptureUnsupported);
  expect_spoilt();
}

TEST_F(Capturing, AllowsAnAllocationOnlyIfRelaxed) {
  DevicePointer memory = 0;
  begin(CaptureMode::ThreadLocal);
  EXPECT_EQ(cuMemAlloc_v2(&memory, 4), Result::StreamCaptureUnsupported);
  expect_spoilt();
  begin(CaptureMode::Relaxed);
  EXPECT_EQ(cuMemAlloc_v2(&memory, 4), Result::Success);
  finish();
}

TEST_F(Capturing, LeavesTheLegacyStreamUsableOnlyIfItsOwnDoesNotBlock) {
  EXPECT_EQ(cuStreamBeginCapture_v2(nullptr, CaptureMode::Relaxed),
            Result::StreamCaptureUnsupported);
  begin(CaptureMode::Relaxed, 0);
  EXPECT_EQ(cuMemsetD8Async(out_, 0, 4, nullptr), Result::StreamCaptureImplicit);
  expect_spoilt();
  begin(CaptureMode::Relaxed);
  EXPECT_EQ(cuMemsetD8Async(out_, 0, 4, nullptr), Result::Success);
  finish();
}

TEST_F(Capturing, BeginsOnceAndEndsOnItsOwnThread) {
  GraphHandle graph = nullptr;
  begin(CaptureMode::Global);
  EXPECT_EQ(cuStreamBeginCapture_v2(stream_, CaptureMode::Global), Result::IllegalState);
  std::thread([&] {
    EXPECT_EQ(cuStreamEndCapture(stream_, &graph), Result::StreamCaptureWrongThread);
  }).join();
}

}  // namespace
}  // namespace frit::emulator
