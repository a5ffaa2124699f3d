// What the C++ API asks of the CUDA driver.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <cstdlib>
#include <deque>
#include <iostream>
#include <optional>
#include <vector>

#include "cuda/driver/device.h"
#include "cuda/driver/driver.h"
#include "cuda/kernel.h"
#include "frit/frit.h"
#include "spy.h"

// NOLINTNEXTLINE(readability-identifier-naming): the name is NVIDIA's.
extern "C" int cuStreamCreate(void** stream, unsigned flags);

namespace frit {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

constexpr Device kGpu = Device::cuda(0);

template <typename T>
Array on_gpu(std::vector<T> values, DType dtype, Device device = kGpu) {
  const std::array<int64_t, 1> sizes = {std::ssize(values)};
  const std::array<int64_t, 1> strides = {1};
  return Array::copy_of({values.data(), dtype, sizes, strides}, device);
}

std::vector<float> elements(const ArrayView& view) {
  const Array copy = Array::copy_of(view, Device{});
  const auto* data = static_cast<const float*>(copy.data());
  return {data, data + copy.layout().element_count()};
}

Stream new_stream() {
  const cuda::Entered entered(cuda::Device::at(0).context());
  Stream stream = nullptr;
  EXPECT_EQ(cuStreamCreate(&stream, 1), 0);
  return stream;
}

/// `2 * x * x`, in two kernels.
Executable through_a_buffer() {
  Fusion fusion;
  const Tensor x = fusion.define_tensor({-1});
  fusion.add_output(ops::segment_set(x + x) * x);
  return Executable(fusion);
}

/// Gives memory that starts some bytes past an aligned address.
struct Lender final : OutputAllocator {
  void* allocate(const Layout& layout) override { return lend(layout.byte_count(), output_skew); }
  void* allocate_temporary(size_t bytes) override {
    return lent.emplace_back(lend(bytes, temporary_skew));
  }
  void free_temporary(void* memory) noexcept override { returned.push_back(memory); }

  void* lend(size_t bytes, int skew) {
    const Layout layout = Layout::row_major(DType::UInt8, {static_cast<int64_t>(bytes) + skew});
    return static_cast<std::byte*>(arrays.emplace_back(layout, kGpu).data()) + skew;
  }

  int output_skew = 0;
  int temporary_skew = 0;
  std::deque<Array> arrays;
  std::vector<void*> lent;
  std::vector<void*> returned;
};

class Launching : public testing::Test {
 protected:
  Launching() {
    setenv("FRIT_CUDA_DRIVER", FRIT_SPY, 1);
    setenv("CUDA_FORCE_PTX_JIT", "1", 1);
    synchronize();
    spy() = {};
  }

  std::vector<Argument> inputs() {
    if (!x_) x_ = on_gpu<float>({1, 2, 3}, DType::Float32);
    return {x_->view()};
  }

 private:
  std::optional<Array> x_;
};

TEST_F(Launching, UsesTheCallersStream) {
  Stream stream = new_stream();
  const Array y = through_a_buffer().run(inputs(), {.stream = stream})[0];
  EXPECT_EQ(y.device(), kGpu);
  EXPECT_THAT(elements(y.view()), ElementsAre(2, 8, 18));
  EXPECT_THAT(spy().launches, ElementsAre(stream, stream));
}

TEST_F(Launching, ARepeatedCallWaitsForNothingEvenIfItMayFail) {
  Fusion fusion;
  const Tensor x = fusion.define_tensor({-1});
  fusion.add_output(ops::index_select(x, fusion.define_tensor({-1}, DType::Int64), 0));
  const Executable executable(fusion);
  const Array indices = on_gpu<int64_t>({2, 0}, DType::Int64);
  const std::vector<Argument> arguments = {inputs()[0], indices.view()};
  executable.run(arguments);

  spy() = {};
  const Array y = executable.run(arguments)[0];
  EXPECT_EQ(spy().waits + spy().loaded_modules + spy().uploads.size(), 0);
  EXPECT_THAT(elements(y.view()), ElementsAre(3, 1));
}

TEST_F(Launching, TakesTemporariesFromTheCallerAndReturnsThem) {
  Lender lender;
  through_a_buffer().run(inputs(), lender);
  EXPECT_EQ(lender.lent.size(), 1);
  EXPECT_EQ(lender.returned, lender.lent);
}

TEST_F(Launching, RefusesMemoryThatIsNotAligned) {
  const Executable executable = through_a_buffer();
  for (int Lender::* skew : {&Lender::output_skew, &Lender::temporary_skew}) {
    Lender lender;
    lender.*skew = 8;
    EXPECT_THAT([&] { executable.run(inputs(), lender); },
                ThrowsMessage<Error>(HasSubstr("on cuda:0 it must be a multiple of 16")));
    EXPECT_EQ(lender.returned, lender.lent);
  }
  EXPECT_TRUE(spy().launches.empty());
}

TEST_F(Launching, LoadsModulesAtTheFirstLaunchOnEachGpuAndUnloadsThemAfterThePlan) {
  {
    const Executable executable = through_a_buffer();
    executable.explain(inputs());
    EXPECT_EQ(spy().loaded_modules, 0);
    executable.run(inputs());
    executable.run(inputs());
    EXPECT_EQ(spy().loaded_modules, 2);
    const Array other = on_gpu<float>({1, 2, 3}, DType::Float32, Device::cuda(1));
    executable.run(std::vector<Argument>{other.view()});
    EXPECT_EQ(spy().loaded_modules, 4);
  }
  synchronize();
  EXPECT_EQ(spy().loaded_modules, 0);
}

TEST_F(Launching, KeepsTheModuleAndTheTableOfACapturedLaunch) {
  constexpr int kTerms = 520;
  std::vector<Argument> arguments = inputs();
  arguments.resize(1 + kTerms, Number(int64_t{1}));
  Stream stream = spy().captured = new_stream();
  spy().uploads.clear();
  {
    Fusion fusion;
    Tensor sum = fusion.define_tensor({-1});
    for (int term = 0; term < kTerms; ++term) sum = sum + fusion.define_scalar(DType::Float32);
    fusion.add_output(sum);
    const Array y = Executable(fusion).run(arguments, {.stream = stream})[0];
    EXPECT_THAT(elements(y.view()), ElementsAre(521, 522, 523));
  }
  synchronize();
  EXPECT_EQ(spy().loaded_modules, 1);
  ASSERT_EQ(spy().uploads.size(), 1);
  const std::span table(reinterpret_cast<const uint64_t*>(spy().uploads[0].data()), 1 + kTerms);
  EXPECT_EQ(table[0], cuda::address_of(std::get<ArrayView>(arguments[0]).data));
  EXPECT_THAT(table.subspan(1), Each(std::bit_cast<uint32_t>(1.0F)));
}

TEST_F(Launching, GivesTheDriverACubinUnlessPtxIsForced) {
  unsetenv("CUDA_FORCE_PTX_JIT");
  EXPECT_THAT([&] { through_a_buffer().run(inputs()); },
              ThrowsMessage<Error>(HasSubstr("update it, or set FRIT_NVRTC")));
  EXPECT_EQ(spy().offered_cubins, 1);
}

Array four_floats(Stream stream) { return {Layout::row_major(DType::Float32, {4}), kGpu, stream}; }

TEST_F(Launching, ASharedArrayIsFreedAfterAllItsStreamsWithNoWait) {
  Stream own = new_stream();
  Stream other = new_stream();
  four_floats(own).share_with(own);
  EXPECT_THAT(spy().frees, ElementsAre(own));

  spy() = {};
  four_floats(own).share_with(other);
  EXPECT_THAT(spy().followers, ElementsAre(other));
  const Array next = four_floats(own);
  EXPECT_THAT(spy().frees, IsEmpty());

  spy().followers.clear();
  next.share_with(other);
  EXPECT_THAT(spy().frees, ElementsAre(other));
  // For the next array, and for each stream of the first.
  EXPECT_THAT(spy().followers, ElementsAre(other, other, other));
  EXPECT_EQ(spy().waits, 0);
}

TEST_F(Launching, ArraysWhoseStreamsNeverComeBackAreFreedInTheEnd) {
  for (int k = 0; k < 100; ++k) four_floats(nullptr).share_with(new_stream());
  EXPECT_EQ(spy().waits, 1);
  release_memory();
  EXPECT_EQ(spy().frees.size(), 100);
}

TEST_F(Launching, ANewKernelUnloadsOnlyTheModulesWhoseWorkIsDoneAndWaitsForNothing) {
  const std::vector<Argument> arguments = inputs();
  const auto run_once = [&](double addend, Stream stream) {
    Fusion fusion;
    fusion.add_output(fusion.define_tensor({-1}) + addend);
    Executable(fusion).run(arguments, {.stream = stream});
    return spy().loaded_modules;
  };
  Stream first = new_stream();
  Stream second = new_stream();
  spy() = {.events_are_reached = false};
  EXPECT_EQ(run_once(1, first), 1);
  EXPECT_EQ(run_once(2, first), 2);
  spy().events_are_reached = true;
  EXPECT_EQ(run_once(3, second), 2);
  EXPECT_EQ(run_once(4, first), 2);
  EXPECT_EQ(spy().waits, 0);
}

TEST_F(Launching, AGpuWithoutMemoryPoolsFreesOnceTheStreamIsDone) {
  spy().has_memory_pools = false;
  // No other test has used this one, so its attributes are read now.
  const Array x = on_gpu<float>({1, 2, 3}, DType::Float32, Device::cuda(5));
  spy().waits = 0;
  const Array y = through_a_buffer().run(std::vector<Argument>{x.view()})[0];
  EXPECT_EQ(spy().waits, 1);
  EXPECT_THAT(elements(y.view()), ElementsAre(2, 8, 18));
}

TEST_F(Launching, SaysSoIfTheDriverHasNoGpu) {
  // The driver starts once, so this needs a new process.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto report = [] {
    spy().has_gpus = false;
    std::cerr << system_info().cuda_driver;
    std::exit(0);
  };
  EXPECT_EXIT(report(), testing::ExitedWithCode(0), "none: the CUDA driver finds no GPU");
}

TEST(Blocks, WrapIntoRowsPastTheLimitOfX) {
  constexpr int64_t kMost = (int64_t{1} << 31) - 1;
  EXPECT_THAT(cuda::Blocks::holding(1), FieldsAre(1, 1));
  EXPECT_THAT(cuda::Blocks::holding(kMost), FieldsAre(kMost, 1));
  EXPECT_THAT(cuda::Blocks::holding(kMost + 2), FieldsAre((1 << 30) + 1, 2));
  EXPECT_THAT(cuda::Blocks::holding(kMost * 65'535), FieldsAre(kMost, 65'535));
  EXPECT_THAT([] { cuda::Blocks::holding(kMost * 65'535 + 1); },
              ThrowsMessage<Error>(HasSubstr("more than a GPU can launch")));
}

}  // namespace
}  // namespace frit
