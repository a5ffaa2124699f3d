#include "tests/gpu.h"

namespace frit::emulator {
namespace {

using enum Result;
using Faults = Gpu;

constexpr Shape kOneWarp{.threads = 32, .shared_bytes = 256};
constexpr Shape kTwoWarps{.threads = 64, .shared_bytes = 256};

const std::string kWriteOwn = "mad.lo.u32 r1, t, 4, smem; st.shared.u32 [r1], t;";

/// Reads the word of the thread whose index differs in `bits`.
std::string read_other(int bits) {
  return "xor.b32 r2, t, " + std::to_string(bits) +
         "; mad.lo.u32 r2, r2, 4, smem; ld.shared.u32 r0, [r2];";
}

TEST_F(Faults, NameTheKernelLineThreadAndAddress) {
  const DevicePointer buffer = allocate(37);
  const FunctionHandle kernel =
      load(kernel_around("mad.wide.u32 d0, t, 1, in;\nld.global.u8 r0, [d0];"));
  EXPECT_EQ(launch(kernel, {.threads = 37}, buffer, 0), Success);
  EXPECT_EQ(launch(kernel, {.threads = 38}, buffer, 0), IllegalAddress);
  std::ostringstream expected;
  expected << "kernel k, PTX line " << kBodyLine + 1 << ", block (0, 0, 0), thread 37: 1-byte load "
           << "at global address 0x" << std::hex << buffer + 37
           << " is out of bounds: offset 37 in an allocation of 37 bytes";
  EXPECT_EQ(fault(), expected.str());
}

TEST_F(Faults, AccessesOutsideTheirSpace) {
  expect_fault("st.global.u32 [out+-4], 0;", {}, IllegalAddress, "store.*offset -4 in");
  expect_fault("ld.global.u32 r0, [0];", {}, IllegalAddress, "no live allocation");
  expect_fault("st.shared.u32 [smem+256], 0;", kOneWarp, IllegalAddress,
               "offset 256.*shared memory");
  expect_fault(".local .b32 a[2]; ld.local.u32 r0, [a+8];", {}, IllegalAddress,
               "local.*out of bounds");
  expect_fault("ld.param.u64 d0, [k_out+8];", {}, IllegalAddress, "parameter.*out of bounds");
}

TEST_F(Faults, AVectorThatStartsInsideAndEndsOutside) {
  const FunctionHandle kernel = load(kernel_around("ld.global.v4.u32 {r0, r1, r2, r3}, [in];"));
  EXPECT_EQ(launch(kernel, {}, allocate(15), 0), IllegalAddress);
}

TEST_F(Faults, FreedMemory) {
  ASSERT_EQ(cuMemFree_v2(in_), Success);
  allocate(4 * kBufferWords);
  expect_fault("ld.global.u32 r0, [in];", {}, IllegalAddress, "no live allocation");
}

TEST_F(Faults, MemoryOfAnotherDevice) {
  use_device(kOtherH100);
  expect_fault("ld.global.u32 r0, [in];", {}, IllegalAddress, "device 0, not of device 1");
}

TEST_F(Faults, MisalignedVectors) {
  EXPECT_EQ(run("ld.global.v2.u32 {r0, r1}, [in+8];"), Success);
  expect_fault("ld.global.v4.u32 {r0, r1, r2, r3}, [in+8];", {}, MisalignedAddress,
               "16-byte load.*misaligned");
  expect_fault("st.shared.v2.u32 [smem+4], {t, t};", kOneWarp, MisalignedAddress,
               "8-byte store.*misaligned");
}

TEST_F(Faults, PtxThatIsNotUnderstood) {
  const std::pair<const char*, const char*> cases[] = {
      {"frobnicate.b32 r0, r1;", "frobnicate.b32: unknown instruction"},
      {"add.quickly.u32 r0, r1, r2;", "unknown modifier .quickly"},
      {"add.u32 r0, r1, r2, r3;", "too many operands"},
      {"add.u32 r0, r1;", "too few operands"},
      {"add.u64 d0, d1, r1;", "no register of the right type"},
      {"add.u32 r0, r1, r16;", "unknown name r16"},
      {"fma.f32 r0, r1, r2, r3;", "expected a rounding mode"},
      {"bra nowhere;", "unknown label nowhere"},
      {"add.u32 r0 r1;", "expected ';'"},
      {"cp.async.wait_all;", "needs sm_80"},
      {"cvt.rn.bf16.f32 h0, r0;", "needs sm_80"},
  };
  for (const auto& [body, text] : cases) {
    EXPECT_EQ(try_load(kernel_around(body, 75)), InvalidPtx);
    EXPECT_THAT(fault(), AllOf(HasSubstr("line " + std::to_string(kBodyLine)), HasSubstr(text)));
  }
}

TEST_F(Faults, TruncatedPtx) {
  const std::string ptx =
      kernel_around("@!p0 ld.global.v2.f32 {r0, r1}, [in+8]; /* a */ .pragma \"b\";");
  for (size_t length = ptx.find(".entry") + 1; length <= ptx.rfind('}'); ++length) {
    EXPECT_EQ(try_load(ptx.substr(0, length)), InvalidPtx) << length;
  }
}

TEST_F(Faults, ABarrierThatNotAllThreadsReach) {
  expect_fault("setp.eq.u32 p0, t, 40; @p0 ret; bar.sync 0;", kTwoWarps, LaunchFailed,
               "thread 40: not all threads reach this barrier: this one has exited");
  expect_fault("setp.lt.u32 p0, t, 32; @p0 bar.sync 0; @!p0 bar.sync 0;", kTwoWarps, LaunchFailed,
               "not all threads reach this barrier: this one waits at line");
}

TEST_F(Faults, SharedMemoryThatThisBlockNeverWrote) {
  expect_fault(read_other(0), kOneWarp, LaunchFailed, "never written");
  expect_fault("st.shared.u16 [smem], 1; bar.sync 0; ld.shared.u32 r0, [smem];", kOneWarp,
               LaunchFailed, "never written");
  expect_fault(
      "setp.eq.u32 p0, block, 0; @p0 st.shared.u32 [smem], 1; bar.sync 0; ld.shared.u32 r0, "
      "[smem];",
      {2, 32, 4}, LaunchFailed, "block .1, 0, 0.*never written");
}

TEST_F(Faults, NoneForBytesThatALoadIsSaidNotToUse) {
  const auto half_written = [](const std::string& mask) {
    return "st.shared.u32 [smem], 7; bar.sync 0;\n.pragma \"used_bytes_mask " + mask +
           "\";\nld.shared.v2.u32 {r0, r1}, [smem];";
  };
  EXPECT_EQ(results_of(half_written("15"), kOneWarp), std::vector<uint32_t>(32, 7));
  expect_fault(half_written("0xf0"), kOneWarp, LaunchFailed, "never written");
}

TEST_F(Faults, ADroppedBarrierBetweenAWriteAndARead) {
  EXPECT_EQ(results_of(kWriteOwn + "bar.sync 0;" + read_other(32), kTwoWarps),
            tabulate(64, [](uint32_t t) { return t ^ 32; }));
  expect_fault(kWriteOwn + "bar.sync 0;" + kWriteOwn + read_other(32), kTwoWarps, LaunchFailed,
               "races with a (read|write) by thread");
  // The lanes of a warp run in step here, and need not on a GPU.
  expect_fault(kWriteOwn + read_other(1), kOneWarp, LaunchFailed,
               "thread 0: .*races with a write by thread 1");
}

TEST_F(Faults, ADroppedBarrierBetweenAReadAndAWrite) {
  const std::string start = kWriteOwn + "bar.sync 0; ld.shared.u32 r0, [smem];";
  EXPECT_EQ(run(start + "bar.sync 0;" + kWriteOwn, kTwoWarps), Success);
  expect_fault(start + kWriteOwn, kOneWarp, LaunchFailed, "races with a read by thread 1");
  expect_fault(start + "bar.warp.sync -1;" + kWriteOwn, kTwoWarps, LaunchFailed, "races with a");
}

TEST_F(Faults, AWarpBarrierOrdersOnlyItsMask) {
  const std::string teams_of_four = "and.b32 r3, t, 28; shl.b32 r3, 15, r3; bar.warp.sync r3;";
  EXPECT_EQ(run(kWriteOwn + teams_of_four + read_other(3) + teams_of_four + kWriteOwn, kTwoWarps),
            Success);
  expect_fault(kWriteOwn + teams_of_four + read_other(4), kOneWarp, LaunchFailed,
               "races with a write");
  expect_fault(kWriteOwn + "shfl.sync.bfly.b32 r0, t, 1, 31, -1;" + read_other(1), kOneWarp,
               LaunchFailed, "races with a write");
}

TEST_F(Faults, NoneWhereWarpBarriersFormAChain) {
  const std::string chain = kWriteOwn + R"(
    setp.le.u32 p0, t, 1; @p0 bar.warp.sync 3;
    setp.ge.u32 p0, t, 1; @p0 bar.warp.sync 6;
    ld.shared.u32 r0, [smem];)";
  EXPECT_THAT(results_of(chain, {1, 3, 12}), Each(0));
}

TEST_F(Faults, StoresOfDifferentValuesToOnePlace) {
  EXPECT_EQ(run("st.global.u32 [out], 1; st.shared.u32 [smem], 1;", {2, 64, 4}), Success);
  EXPECT_EQ(run("st.volatile.global.u32 [out], t;", {2, 64}), Success);
  EXPECT_EQ(run("st.global.u32 [out], 1; bar.sync 0; st.global.u32 [out], 2;", {1, 64}), Success);
  expect_fault("st.shared.u32 [smem], t;", kOneWarp, LaunchFailed, "another value by thread 0");
  expect_fault("st.global.u32 [out], t;", {}, LaunchFailed, "another value by thread 0");
  expect_fault("st.global.u32 [out], block;", {2, 1}, LaunchFailed,
               "another value.*of another block");
}

TEST_F(Faults, NonCoherentLoadsOfWhatTheLaunchWrites) {
  EXPECT_EQ(run("ld.global.nc.u8 r0, [in+1]; st.global.u8 [in], r0; ld.global.nc.u8 r0, [in+2];"),
            Success);
  expect_fault("ld.global.nc.u32 r0, [in]; st.global.u8 [in+3], 0;", {}, LaunchFailed,
               "reads with ld.global.nc");
  expect_fault("st.global.u8 [in+3], 0; ld.global.nc.u32 r0, [in];", {}, LaunchFailed,
               "is an ld.global.nc");
}

TEST_F(Faults, ShufflesWithWrongMasks) {
  expect_fault("setp.lt.u32 p0, t, 16; @p0 shfl.sync.bfly.b32 r0, t, 1, 31, -1; bar.sync 0;", {},
               LaunchFailed, "lanes 0xffff0000 of the mask 0xffffffff never arrive");
  expect_fault("setp.eq.u32 p0, t, 5; @p0 ret; shfl.sync.bfly.b32 r0, t, 1, 31, -1;", {},
               LaunchFailed, "thread 4: a shuffle reads lane 5");
  expect_fault("and.b32 r3, t, 30; shl.b32 r3, 3, r3; shfl.sync.bfly.b32 r0, t, 2, 31, r3;", {},
               LaunchFailed, "reads lane 2, which has exited or is not in the mask 0x3");
  expect_fault("shfl.sync.bfly.b32 r0, t, 1, 31, 0xffff;", {}, LaunchFailed,
               "thread 16: .*not in its own mask");
}

}  // namespace
}  // namespace frit::emulator
