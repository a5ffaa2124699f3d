#pragma once

#include <gmock/gmock.h>

#include <span>
#include <string>
#include <vector>

#include "driver/api.h"
#include "emulator.h"

namespace frit::emulator {

using testing::AllOf;
using testing::Each;
using testing::HasSubstr;

constexpr int kH100 = 0;
constexpr int kOtherH100 = 1;
constexpr int kTinyGpu = 2;
constexpr int kTuring = 3;

struct Shape {
  unsigned blocks = 1;
  unsigned threads = 32;
  unsigned shared_bytes = 0;
};

/// The PTX of a kernel `k` with the pointers `in` and `out` in registers of those names, the
/// thread's index in `t`, the block's in `block`, and the address of dynamic shared memory in
/// `smem`. It has the registers p0-p7 (predicates), h0-h7, r0-r15 and d0-d7 (16, 32 and 64 bits).
/// The first line of `body` is line kBodyLine.
std::string kernel_around(const std::string& body, int target = 90);
constexpr int kBodyLine = 20;

/// A test with a context of its own on device 0.
class Gpu : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  /// Makes a device's context current until the test ends.
  void use_device(int device);

  static Result try_load(const std::string& ptx);
  static FunctionHandle load(const std::string& ptx);

  static DevicePointer allocate(size_t bytes);

  template <typename T>
  static DevicePointer upload(const std::vector<T>& values) {
    const DevicePointer pointer = allocate(values.size() * sizeof(T));
    EXPECT_EQ(cuMemcpyHtoD_v2(pointer, values.data(), values.size() * sizeof(T)), Result::Success);
    return pointer;
  }

  template <typename T = uint32_t>
  static std::vector<T> download(DevicePointer pointer, size_t count) {
    std::vector<T> values(count);
    EXPECT_EQ(cuMemcpyDtoH_v2(values.data(), pointer, count * sizeof(T)), Result::Success)
        << fault();
    return values;
  }

  /// Launches a kernel of two pointers, and waits for it.
  static Result launch(FunctionHandle kernel, Shape shape, DevicePointer in, DevicePointer out);

  /// Runs `kernel_around(body)` on `in_` and `out_`, with no earlier fault or count.
  Result run(const std::string& body, Shape shape = {}) const;

  /// Runs a body that must fault with `error`, whatever the order of its warps.
  void expect_fault(const std::string& body, Shape shape, Result error,
                    const std::string& text) const;

  /// Runs a body that leaves a value in r0, and returns each thread's.
  std::vector<uint32_t> results_of(const std::string& body, Shape shape = {}) const;

  static std::string fault() { return frit_emulator_last_fault(); }
  static FritEmulatorTraffic traffic(DevicePointer pointer);

  static constexpr size_t kBufferWords = 1024;
  DevicePointer in_ = 0;  ///< Each word holds its own index.
  DevicePointer out_ = 0;

 private:
  std::vector<int> devices_;
};

/// `function` of each index below `count`.
template <typename Function>
auto tabulate(uint32_t count, Function function) {
  std::vector<decltype(function(count))> values;
  for (uint32_t i = 0; i < count; ++i) values.push_back(function(i));
  return values;
}

}  // namespace frit::emulator
