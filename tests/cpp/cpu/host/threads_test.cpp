#include "cpu/host/threads.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <stdexcept>
#include <thread>

namespace frit::cpu {
namespace {

using testing::ElementsAre;

/// The thread count that each thread was told, or 0 for a thread that did not run.
using Counts = std::array<int, 4>;

Counts run_on(int threads) {
  Counts counts{};
  run_on_threads(
      threads,
      [](void* context, int thread, int count) {
        (*static_cast<Counts*>(context))[thread] += count;
      },
      &counts);
  return counts;
}

class Threads : public testing::Test {
  void SetUp() override {
    if (thread_runtime() == "none") GTEST_SKIP() << "no OpenMP runtime is installed";
  }
};

TEST_F(Threads, EachRunsTheBodyOnce) {
  EXPECT_THAT(run_on(1), ElementsAre(1, 0, 0, 0));
  EXPECT_THAT(run_on(3), ElementsAre(3, 3, 3, 0));
  EXPECT_THAT(run_on(2), ElementsAre(2, 2, 0, 0));
}

TEST_F(Threads, AParallelRegionStartsNoMore) {
  Counts available{};
  run_on_threads(
      2,
      [](void* context, int thread, int) {
        (*static_cast<Counts*>(context))[thread] = available_threads();
      },
      &available);
  EXPECT_THAT(available, ElementsAre(1, 1, 0, 0));
}

TEST_F(Threads, ATeamRunsJobAfterJobAndWakesFromSleep) {
  const int size = std::min(available_threads(), 4);
  Counts expected{};
  std::fill_n(expected.begin(), size, size);
  keeping_threads([&] {
    for (int job = 0; job < 1000; ++job) {
      if (job % 200 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(2));
      ASSERT_EQ(run_on(size), expected);
      ASSERT_THAT(run_on(1), ElementsAre(1, 0, 0, 0));
    }
  });
}

TEST_F(Threads, AnErrorDismissesTheTeam) {
  const int size = available_threads();
  EXPECT_THROW(keeping_threads([] { throw std::range_error("in a step"); }), std::range_error);
  EXPECT_EQ(available_threads(), size);
  EXPECT_THAT(run_on(3), ElementsAre(3, 3, 3, 0));
}

TEST_F(Threads, AForkedChildRunsOnOne) {
  run_on(2);
  GTEST_FLAG_SET(death_test_style, "fast");
  EXPECT_EXIT(std::_Exit(available_threads() * 10 + run_on(2)[0]), testing::ExitedWithCode(11), "");
}

TEST_F(Threads, FollowTheRuntimesSetting) {
  // This style runs the statement in a new process, whose runtime reads the variable as it loads.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  setenv("OMP_NUM_THREADS", "5", 1);
  EXPECT_EXIT(std::_Exit(available_threads()), testing::ExitedWithCode(5), "");
  unsetenv("OMP_NUM_THREADS");
}

}  // namespace
}  // namespace frit::cpu
