#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <string>
#include <vector>

#include "frit/frit.h"

namespace frit {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// The sums of the rows of a 2 by 5 matrix.
class ScheduleTest : public testing::Test {
 private:
  std::array<float, 10> data_ = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10};
  std::array<int64_t, 2> sizes_ = {2, 5};
  std::array<int64_t, 2> strides_ = {5, 1};

 protected:
  ScheduleTest() { fusion.add_output(sums); }

  Fusion fusion;
  const Tensor sums = ops::sum(fusion.define_tensor({-1, -1}), {1});
  const std::vector<Argument> inputs = {ArrayView{data_.data(), DType::Float32, sizes_, strides_}};
};

TEST_F(ScheduleTest, RunsAReductionInTwoStages) {
  Stage rows(fusion, inputs);
  Stage total = rows.compute_at(sums, 1);
  total.split(0, 4);
  total.rfactor({0}).vectorize(1, 4);
  rows.parallelize(0, ParallelType::GridX);

  const std::vector<Array> outputs = Executable(rows).run(inputs);
  const auto* data = static_cast<const float*>(outputs[0].data());
  EXPECT_THAT(std::vector(data, data + 2), ElementsAre(15, 40));
}

TEST_F(ScheduleTest, AnExecutableKeepsTheScheduleAsItStood) {
  Stage rows(fusion, inputs);
  const Executable before(rows);
  rows.split(0, 2);
  EXPECT_EQ(Executable(rows).explain(inputs).kernels[0].loops.size(),
            before.explain(inputs).kernels[0].loops.size() + 1);
}

TEST_F(ScheduleTest, RefusesATensorOfAnotherFusion) {
  Stage rows(fusion, inputs);
  const std::string before = to_string(rows);
  EXPECT_THAT([&] { rows.compute_at(Fusion().define_tensor({2}), 0); },
              ThrowsMessage<Error>(HasSubstr("belongs to another fusion")));
  EXPECT_EQ(to_string(rows), before);
}

}  // namespace
}  // namespace frit
