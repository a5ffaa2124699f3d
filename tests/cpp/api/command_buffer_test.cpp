#include <gtest/gtest.h>
#include <malloc.h>

#include <algorithm>
#include <cstdlib>
#include <new>
#include <vector>

#include "frit/frit.h"

namespace {

thread_local int allocation_count = 0;

}  // namespace

// The two ways in which Frit asks for memory on the host, replaced for the whole program.

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" void* aligned_alloc(size_t alignment, size_t bytes) noexcept {
  ++allocation_count;
  return memalign(alignment, bytes);
}

// A sanitizer has its own of each form, so all that `delete` may be given must come from here.
void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++allocation_count;
  return std::malloc(bytes);
}
void* operator new(size_t bytes) {
  if (void* memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }

namespace frit {
namespace {

TEST(CommandBuffer, ReplaysOnCurrentContentsAndAllocatesNothing) {
  constexpr int64_t kLength = 3000;
  const Array input(Layout::row_major(DType::Float32, {2, kLength}));
  const std::vector<Argument> inputs = {input.view()};

  // It has intermediates, scratch memory, a loop, a collective and a seed.
  Fusion fusion;
  const auto iteration = [](const Scalar&, const std::vector<Tensor>& carried) {
    return std::vector<Value>{ops::all_reduce(carried[0] * 2)};
  };
  const Tensor x = ops::for_loop(fusion, 3, iteration, {fusion.define_tensor({-1, -1})})[0];
  fusion.add_output(ops::cumsum(x, 1) + ops::floor(ops::rand_like(x)));
  const Executable executable(fusion);
  const CommandBuffer buffer = executable.capture(inputs);

  const auto* sums = static_cast<const float*>(buffer.outputs()[0].data());
  for (const float value : {1.0F, -2.0F}) {
    std::fill_n(static_cast<float*>(input.data()), 2 * kLength, value);
    allocation_count = 0;
    buffer.replay();
    EXPECT_EQ(allocation_count, 0);
    EXPECT_EQ(sums[2 * kLength - 1], 8 * value * kLength);
  }
  executable.run(inputs);
  EXPECT_GT(allocation_count, 0);
}

}  // namespace
}  // namespace frit
