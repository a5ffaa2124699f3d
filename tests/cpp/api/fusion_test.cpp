#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <complex>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "frit/frit.h"

namespace frit {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StrEq;
using testing::ThrowsMessage;

std::vector<float> elements(const Array& array) {
  const auto* data = static_cast<const float*>(array.data());
  return {data, data + array.layout().element_count()};
}

class FusionTest : public testing::Test {
 protected:
  /// 1, 2, 3, 4
  ArrayView input() { return {data_.data(), DType::Float32, size_, stride_}; }

  Fusion fusion;
  const Tensor x = fusion.define_tensor({-1});

 private:
  std::array<float, 4> data_ = {1, 2, 3, 4};
  std::array<int64_t, 1> size_ = {4};
  std::array<int64_t, 1> stride_ = {1};
};

TEST_F(FusionTest, RunsOnTensorsAndScalars) {
  const Scalar scale = fusion.define_scalar();
  fusion.add_output(2 * x + -x * scale - x.size(0) / 3);
  const Executable executable(fusion);
  const std::vector<Argument> inputs = {input(), Number(0.5)};

  EXPECT_THAT(elements(executable.run(inputs)[0]), ElementsAre(0.5, 2, 3.5, 5));
  EXPECT_THAT(elements(executable.interpret(inputs)[0]), ElementsAre(0.5, 2, 3.5, 5));
  EXPECT_FALSE(executable.takes_scalar(0));
  EXPECT_TRUE(executable.takes_scalar(1));
}

TEST_F(FusionTest, RaisesTheMessageOfAFailedCheck) {
  ops::check(ops::lt(x, fusion.define_scalar()), "x is too large");
  fusion.add_output(-x);
  const Executable executable(fusion);
  const std::vector<Argument> good = {input(), Number(4.5)};
  const std::vector<Argument> bad = {input(), Number(3.5)};

  EXPECT_THAT(elements(executable.run(good)[0]), ElementsAre(-1, -2, -3, -4));
  EXPECT_THAT([&] { executable.run(bad); }, ThrowsMessage<Error>(StrEq("x is too large")));
  EXPECT_THAT([&] { executable.interpret(bad); }, ThrowsMessage<Error>(StrEq("x is too large")));
}

TEST_F(FusionTest, LoopsOverSlicesAndCollectives) {
  const auto reverse = [&](const Scalar& iteration, const std::vector<Tensor>& carried) {
    const Tensor element =
        ops::all_reduce(ops::dynamic_slice(x, {iteration + ops::rank(fusion)}, {1}));
    return std::vector<Value>{ops::dynamic_update_slice(carried[0], element, {3 - iteration})};
  };
  fusion.add_output(ops::for_loop(fusion, 3, reverse, {-x})[0]);
  const Executable executable(fusion);
  const std::vector<Argument> inputs = {input()};

  EXPECT_THAT(elements(executable.run(inputs)[0]), ElementsAre(-1, 3, 2, 1));
  EXPECT_THAT(elements(executable.interpret(inputs)[0]), ElementsAre(-1, 3, 2, 1));
  EXPECT_TRUE(executable.communicates());
}

TEST_F(FusionTest, AStartThatDoesNotFitIsAnErrorUnlessItIsClamped) {
  const Scalar start = fusion.define_scalar(DType::Int64);
  const std::vector<Argument> inputs = {input(), Number(int64_t{3})};
  fusion.add_output(ops::dynamic_slice(x, {start}, {2}, /*clamp=*/true));
  EXPECT_THAT(elements(Executable(fusion).run(inputs)[0]), ElementsAre(3, 4));

  fusion.add_output(ops::dynamic_slice(x, {start}, {2}));
  const auto is_refused = ThrowsMessage<Error>(HasSubstr("start 3 is out of range"));
  EXPECT_THAT([&] { Executable(fusion).run(inputs); }, is_refused);
  EXPECT_THAT([&] { Executable(fusion).interpret(inputs); }, is_refused);
}

TEST_F(FusionTest, ANumberIsComparedExactlyOrMustFit) {
  const Tensor bytes = ops::cast(x * 50, DType::UInt8);
  fusion.add_output(ops::cast(ops::lt(bytes, 300), DType::Float32));
  EXPECT_THAT(elements(Executable(fusion).run(std::vector<Argument>{input()})[0]),
              ElementsAre(1, 1, 1, 1));
  EXPECT_THAT([&] { return bytes + 300; },
              ThrowsMessage<Error>(HasSubstr("add: operand 1 is 300, which does not fit uint8")));
  EXPECT_THAT([&] { return x + UINT64_MAX; },
              ThrowsMessage<Error>(HasSubstr("18446744073709551615 does not fit int64")));

  fusion.add_output(x * fusion.define_scalar(DType::Int32));
  const std::vector<Argument> inputs = {input(), Number((int64_t{1} << 32) + 5)};
  EXPECT_THAT([&] { Executable(fusion).run(inputs); },
              ThrowsMessage<Error>(HasSubstr("input 1 is 4294967301, which does not fit int32")));
}

TEST_F(FusionTest, AnInterruptCheckEndsALoop) {
  struct Interrupt {};
  const auto negate = [](const Scalar& /*iteration*/, const std::vector<Tensor>& carried) {
    return std::vector<Value>{-carried[0]};
  };
  fusion.add_output(ops::for_loop(fusion, fusion.define_scalar(DType::Int64), negate, {x})[0]);
  const Executable executable(fusion);
  const auto run = [&](int64_t count) {
    return elements(executable.run(std::vector<Argument>{input(), Number(count)})[0]);
  };
  run(2);
  set_interrupt_check([] { throw Interrupt(); });
  EXPECT_THROW(run(int64_t{1} << 50), Interrupt);
  set_interrupt_check(nullptr);
  EXPECT_THAT(run(3), ElementsAre(-1, -2, -3, -4));
}

TEST_F(FusionTest, AResultIsATensorIfAnyOperandIs) {
  static_assert(std::is_same_v<decltype(x.size(0) * x), Tensor>);
  static_assert(std::is_same_v<decltype(ops::maximum(x.size(0), 1)), Scalar>);
  EXPECT_THAT([&] { return Tensor(Value(x.size(0))); },
              ThrowsMessage<Error>(StrEq("expected a tensor, but was given a scalar")));
}

TEST_F(FusionTest, AnExecutableIgnoresWhatIsDefinedAfterIt) {
  fusion.add_output(x);
  const Executable executable(fusion);
  fusion.add_output(x * fusion.define_scalar());
  EXPECT_EQ(executable.run(std::vector<Argument>{input()}).size(), 1);
}

TEST_F(FusionTest, RefusesAValueOfAnotherFusion) {
  const Tensor other = Fusion().define_tensor({4});
  EXPECT_THAT([&] { return x + other; },
              ThrowsMessage<Error>(StrEq("add: the float32 tensor [4] belongs to another fusion")));
  EXPECT_THAT(
      [&] { fusion.add_output(other.size(0)); },
      ThrowsMessage<Error>(StrEq("add_output: the int64 scalar belongs to another fusion")));
}

TEST_F(FusionTest, NeedsAnOutput) {
  EXPECT_THAT([&] { return Executable(fusion); },
              ThrowsMessage<Error>(StrEq("execute: the fusion has no output; call add_output")));
}

TEST_F(FusionTest, ApplyChecksItsName) {
  EXPECT_THAT([&] { return ops::apply("sine", std::vector<Operand>{x}); },
              ThrowsMessage<Error>(StrEq("apply: there is no elementwise operator \"sine\"")));
}

TEST_F(FusionTest, ReturnsCopiesUnlessAskedForViews) {
  fusion.add_output(ops::slice(x, {1}, {3}));
  const std::vector<Argument> inputs = {input()};
  EXPECT_THAT(elements(Executable(fusion).run(inputs)[0]), ElementsAre(2, 3));
}

TEST_F(FusionTest, InterpretsUpdatesAfterTheOutputs) {
  EXPECT_EQ(fusion.add_update(x, ops::cumsum(x, 0)), 0);
  fusion.add_output(ops::mean(x, {0}));
  const Executable executable(fusion);
  const std::vector<Array> results = executable.interpret(std::vector<Argument>{input()});
  EXPECT_THAT(executable.updated_inputs(), ElementsAre(0));
  EXPECT_THAT(elements(results[0]), ElementsAre(2.5));
  EXPECT_THAT(elements(results[1]), ElementsAre(1, 3, 6, 10));
}

TEST_F(FusionTest, FindsTheComplexNumbersOfGreatestModulus) {
  using Complex = std::complex<float>;
  const Tensor z = fusion.define_tensor({-1}, DType::Complex64);
  const Scalar shift = fusion.define_scalar(DType::Complex64);
  const Tensor moved = z * fusion.complex_constant({0, 1}) + shift + x;
  const ops::Sorted greatest = ops::topk(ops::abs(moved), 2);
  fusion.add_output(greatest.values);
  fusion.add_output(ops::gather(moved, greatest.indices, 0));
  const Executable executable(fusion);

  std::array<Complex, 4> numbers = {{{5, -1}, {1, 3}, {-11, -1}, {0, 5}}};
  ArrayView view = input();
  view.data = numbers.data();
  view.dtype = DType::Complex64;
  const std::vector<Argument> inputs = {input(), view, ComplexNumber{1, -1}};
  for (const std::vector<Array>& outputs : {executable.run(inputs), executable.interpret(inputs)}) {
    EXPECT_THAT(elements(outputs[0]), ElementsAre(testing::FloatEq(13), testing::FloatEq(5)));
    ASSERT_EQ(outputs[1].layout(), Layout::row_major(DType::Complex64, {2}));
    const auto* found = static_cast<const Complex*>(outputs[1].data());
    EXPECT_THAT(std::vector(found, found + 2), ElementsAre(Complex(5, -12), Complex(3, 4)));
  }
}

TEST_F(FusionTest, TakesASeedOnlyIfAnOutputIsRandom) {
  const Tensor noise = ops::rand_like(x);
  fusion.add_output(x);
  EXPECT_FALSE(Executable(fusion).is_random());

  fusion.add_output(noise);
  const Executable executable(fusion);
  const std::vector<Argument> inputs = {input()};
  EXPECT_EQ(elements(executable.run(inputs, 5)[1]), elements(executable.interpret(inputs, 5)[1]));
  EXPECT_NE(elements(executable.run(inputs)[1]), elements(executable.run(inputs)[1]));
}

}  // namespace
}  // namespace frit
