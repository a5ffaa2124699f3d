#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <set>
#include <string>
#include <vector>

#include "frit/frit.h"
#include "graph/op.h"

namespace frit {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Model saved_and_loaded(const Fusion& fusion, const ModelContents& contents) {
  const std::filesystem::path path = std::filesystem::path(testing::TempDir()) /
                                     testing::UnitTest::GetInstance()->current_test_info()->name();
  {
    std::ofstream file(path, std::ios::binary);
    save(fusion, contents, [&](std::span<const std::byte> bytes) {
      file.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
    });
  }
  const Model model = load(path);
  std::filesystem::remove(path);
  return model;
}

std::vector<float> floats_of(const Array& array) {
  const auto* first = static_cast<const float*>(array.data());
  return {first, first + array.layout().element_count()};
}

TEST(Model, KeepsTheLayoutsOfItsWeightsAndItsState) {
  Fusion fusion;
  const Scalar step = fusion.define_scalar(DType::Float32);
  const Tensor transposed = fusion.define_tensor({2, 2});
  const Tensor total = fusion.define_tensor({2});
  const Tensor next = total + ops::select(transposed, 0, 0) * step;
  fusion.add_output(next);
  fusion.add_update(total, next);
  std::array<float, 4> elements = {1, 2, 3, 4};
  const std::array<int64_t, 2> sizes = {2, 2};
  const std::array<int64_t, 2> strides = {1, 2};
  const std::array weights = {ArrayView{elements.data(), DType::Float32, sizes, strides},
                              ArrayView{&elements[1], DType::Float32, std::span(sizes).last(1),
                                        std::span(strides).last(1)}};

  const Model model = saved_and_loaded(fusion, {{"step", "transposed", "total"}, weights});
  EXPECT_THAT(model.input_names(), ElementsAre("step"));
  const std::array<Argument, 1> inputs = {Number(10.0)};
  EXPECT_THAT(floats_of(model.run(inputs)[0]), ElementsAre(12, 34));
  EXPECT_THAT(floats_of(model.run(inputs)[0]), ElementsAre(22, 64));
  model.reset();
  EXPECT_THAT(floats_of(model.run(inputs)[0]), ElementsAre(12, 34));
  EXPECT_THAT([&] { model.run({}); }, ThrowsMessage<Error>(HasSubstr("takes 1 inputs, [step]")));
}

TEST(Model, CannotHaveALoop) {
  Fusion fusion;
  const auto twice = [](const Scalar&, const std::vector<Tensor>& x) {
    return std::vector<Value>{x[0] * 2};
  };
  fusion.add_output(ops::for_loop(fusion, 3, twice, {fusion.define_tensor({2})})[0]);
  EXPECT_THAT([&] { saved_and_loaded(fusion, {{"x"}}); },
              ThrowsMessage<Unsupported>(HasSubstr("a stored model cannot have for_loop")));
}

TEST(Model, FindsEachOperatorByItsStoredName) {
  std::set<std::string> names;
  for (const graph::OpInfo& row : graph::all_ops()) names.emplace(row.name);
  EXPECT_THAT(
      names,
      testing::IsSupersetOf(
          {"cast",   "bitcast", "where", "neg",     "abs",     "add",        "sub",         "mul",
           "div",    "rem",     "pow",   "minimum", "maximum", "eq",         "ne",          "lt",
           "le",     "not",     "and",   "or",      "xor",     "shift_left", "shift_right", "gcd",
           "philox", "floor",   "ceil",  "trunc",   "round",   "sqrt",       "nextafter",   "exp",
           "exp2",   "expm1",   "log",   "log2",    "log10",   "log1p",      "sin",         "cos",
           "tan",    "asin",    "acos",  "atan",    "atan2",   "sinh",       "cosh",        "tanh",
           "asinh",  "acosh",   "atanh", "erf",     "erfc",    "lgamma"}));
}

}  // namespace
}  // namespace frit
