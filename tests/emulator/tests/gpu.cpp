#include "tests/gpu.h"

namespace frit::emulator {

std::string kernel_around(const std::string& body, int target) {
  return ".version 8.0\n.target sm_" + std::to_string(target) + R"(
.address_size 64
.extern .shared .align 16 .b8 dynamic[];

.visible .entry k(.param .u64 k_in, .param .u64 k_out)
{
  .reg .pred p<8>;
  .reg .b16 h<8>;
  .reg .b32 r<16>, t, block, smem;
  .reg .b64 d<8>, in, out;

  ld.param.u64 in, [k_in];
  ld.param.u64 out, [k_out];
  mov.u32 t, %tid.x;
  mov.u32 block, %ctaid.x;
  mov.u32 smem, dynamic;

  // The body.
)" + body +
         "\n  ret;\n}\n";
}

void Gpu::SetUp() {
  ASSERT_EQ(cuInit(0), Result::Success);
  frit_emulator_reset();
  use_device(kH100);
  in_ = upload(tabulate(kBufferWords, [](uint32_t i) { return i; }));
  out_ = allocate(4 * kBufferWords);
}

void Gpu::TearDown() {
  cuCtxSetCurrent(nullptr);
  for (const int device : devices_) cuDevicePrimaryCtxRelease_v2(device);
}

void Gpu::use_device(int device) {
  ContextHandle context = nullptr;
  ASSERT_EQ(cuDevicePrimaryCtxRetain(&context, device), Result::Success);
  devices_.push_back(device);
  ASSERT_EQ(cuCtxSetCurrent(context), Result::Success);
}

Result Gpu::try_load(const std::string& ptx) {
  ModuleHandle module = nullptr;
  return cuModuleLoadData(&module, ptx.c_str());
}

FunctionHandle Gpu::load(const std::string& ptx) {
  ModuleHandle module = nullptr;
  FunctionHandle kernel = nullptr;
  EXPECT_EQ(cuModuleLoadData(&module, ptx.c_str()), Result::Success) << fault();
  EXPECT_EQ(cuModuleGetFunction(&kernel, module, "k"), Result::Success);
  return kernel;
}

DevicePointer Gpu::allocate(size_t bytes) {
  DevicePointer pointer = 0;
  EXPECT_EQ(cuMemAlloc_v2(&pointer, bytes), Result::Success) << fault();
  return pointer;
}

Result Gpu::launch(FunctionHandle kernel, Shape shape, DevicePointer in, DevicePointer out) {
  void* arguments[] = {&in, &out};
  const Result launched = cuLaunchKernel(kernel, shape.blocks, 1, 1, shape.threads, 1, 1,
                                         shape.shared_bytes, nullptr, arguments, nullptr);
  return launched == Result::Success ? cuCtxSynchronize() : launched;
}

Result Gpu::run(const std::string& body, Shape shape) const {
  frit_emulator_reset();
  return launch(load(kernel_around(body)), shape, in_, out_);
}

void Gpu::expect_fault(const std::string& body, Shape shape, Result error,
                       const std::string& text) const {
  for (uint64_t seed = 0; seed < 8; ++seed) {
    frit_emulator_set_seed(seed);
    EXPECT_EQ(run(body, shape), error) << body;
    EXPECT_THAT(fault(), testing::ContainsRegex(text));
  }
}

std::vector<uint32_t> Gpu::results_of(const std::string& body, Shape shape) const {
  const std::string store = R"(
    mad.lo.u32 r15, block, %ntid.x, t;
    mad.wide.u32 d7, r15, 4, out;
    st.global.u32 [d7], r0;)";
  EXPECT_EQ(run(body + store, shape), Result::Success) << body;
  return download(out_, shape.blocks * shape.threads);
}

FritEmulatorTraffic Gpu::traffic(DevicePointer pointer) {
  FritEmulatorTraffic counted{};
  EXPECT_TRUE(frit_emulator_get_traffic(pointer, &counted));
  return counted;
}

}  // namespace frit::emulator
