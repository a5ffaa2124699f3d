// A fuzzer that passes says little unless it reaches every operator and notices every difference.

#include <gmock/gmock.h>

#include <algorithm>
#include <limits>
#include <set>
#include <utility>

#include "check/compare.h"
#include "check/guarded_buffer.h"
#include "check/inputs.h"
#include "check/schedules.h"
#include "generate/generate.h"
#include "shrink/shrink.h"

namespace frit::fuzz {
namespace {

using graph::Op;

/// The nodes that some output needs.
std::vector<graph::Node> live_nodes(const graph::Graph& graph) {
  std::set<graph::Value> needed;
  for (const graph::Output& output : graph.outputs()) needed.insert(output.value);
  std::vector<graph::Node> nodes;
  for (graph::Value value{graph.size() - 1}; value.id >= 0; --value.id) {
    if (!needed.contains(value)) continue;
    nodes.push_back(graph[value]);
    needed.insert(graph[value].operands.begin(), graph[value].operands.end());
  }
  return nodes;
}

TEST(Generators, ReachEveryOperationAndEveryOperatorOnEveryDtype) {
  std::set<size_t> operations;
  std::set<std::pair<Op, DType>> uses;
  for (uint64_t seed = 0; seed < FRIT_FUZZ_PROGRAMS; ++seed) {
    const graph::Graph graph = generate_case(seed).graph;
    for (const graph::Node& node : live_nodes(graph)) {
      operations.insert(node.operation.index());
      if (const auto* elementwise = node.as<graph::Elementwise>()) {
        uses.emplace(elementwise->op, graph[node.operands.back()].dtype);
      }
    }
  }
  EXPECT_EQ(operations.size(), std::variant_size_v<graph::Operation>);
  for (const graph::OpInfo& row : graph::all_ops()) {
    for (const DType dtype : kAllDTypes) {
      EXPECT_EQ(uses.contains({row.op, dtype}), graph::accepts(row.op, dtype))
          << row.name << " on " << to_string(dtype);
    }
  }
}

TEST(Generators, ReachEveryCombinerViewsUpdatesOverlapsAndBadIndices) {
  std::set<std::string> seen;
  for (uint64_t seed = 0; seed < 1000; ++seed) {
    const Case test = generate_case(seed);
    for (const graph::Node& node : live_nodes(test.graph)) {
      if (const auto* reduce = node.as<graph::Reduce>()) seen.insert(to_string(reduce->combiner));
    }
    for (const graph::Output& output : test.graph.outputs()) {
      if (output.may_be_view) seen.insert("view");
      if (output.updates) seen.insert("update");
    }
    for (const auto& argument : test.calls[0]) {
      const auto* recipe = std::get_if<TensorRecipe>(&argument);
      if (recipe != nullptr && recipe->overlap) seen.insert("overlap");
    }
    if (test.may_index_out_of_range) seen.insert("bad index");
  }
  EXPECT_THAT(seen, testing::UnorderedElementsAre("add", "mul", "minimum", "maximum", "and", "or",
                                                  "view", "update", "overlap", "bad index"));
}

TEST(Generators, DependOnTheSeedAlone) {
  const std::string first = to_string(generate_case(7).graph);
  EXPECT_NE(to_string(generate_case(8).graph), first);
  EXPECT_EQ(to_string(generate_case(7).graph), first);
}

TEST(Schedules, ReachEveryCommandThatChangesAKernel) {
  if (!FRIT_WITH_LLVM) GTEST_SKIP() << "these schedules are for the CPU";
  std::set<size_t> seen;
  for (uint64_t seed = 0; seed < 400; ++seed) {
    const Case test = with_random_schedule(generate_case(seed));
    for (const auto& command : test.schedule.value_or(schedule::Commands{})) {
      seen.insert(command.action.index());
    }
  }
  // KeepSerial and StoreInScratch only check.
  EXPECT_EQ(seen.size(), std::variant_size_v<schedule::Command::Action> - 2);
}

bool has_a_cat(const Case& test) {
  return std::ranges::any_of(live_nodes(test.graph), &graph::Node::is<graph::Cat>);
}

TEST(Shrinking, LeavesOnlyWhatTheFailureNeeds) {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    const Case test = generate_case(seed);
    if (!has_a_cat(test)) continue;
    const Case small =
        edited(test, shrink(test, [](const Case& x, const Edits&) { return has_a_cat(x); }));
    EXPECT_EQ(small.calls.size(), 1) << seed;
    EXPECT_EQ(small.graph.outputs().size(), 1) << seed;
    for (const graph::Node& node : live_nodes(small.graph)) {
      EXPECT_TRUE(node.is<graph::Cat>() || node.operands.empty()) << to_string(small.graph);
    }
  }
}

Literal single(double value, int steps = 0) {
  Literal literal = Literal::of(value, DType::Float32);
  literal.bits += steps;
  return literal;
}

TEST(Comparison, AllowsExactlyTheStatedError) {
  EXPECT_FALSE(agrees(single(1, 1), single(1), {}));
  EXPECT_TRUE(agrees(single(1, -2), single(1), {.ulps = 2}));
  EXPECT_FALSE(agrees(single(1, -3), single(1), {.ulps = 2}));
  EXPECT_FALSE(agrees(single(-1), single(1), {.ulps = 2}));
}

TEST(Comparison, IsStrictAboutSpecialValuesEvenWhenApproximate) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
  EXPECT_TRUE(agrees(single(-kNaN, 5), single(kNaN), {}));
  EXPECT_FALSE(agrees(single(kInfinity, 1), single(kInfinity), {.ulps = 2, .may_overflow = true}));
  EXPECT_FALSE(agrees(single(-0.0), single(0.0), {.ulps = 2}));
  EXPECT_FALSE(agrees(single(kInfinity, -1), single(kInfinity), {.ulps = 2}));
  EXPECT_TRUE(agrees(single(kInfinity, -1), single(kInfinity), {.ulps = 1, .may_overflow = true}));
}

TEST(Comparison, DoesNotTakeAnUnwrittenBoolForTrue) {
  const Literal unwritten{DType::Bool, std::to_integer<uint64_t>(GuardedBuffer::kFill)};
  EXPECT_FALSE(agrees(unwritten, Literal::of(true, DType::Bool), {}));
}

TEST(Comparison, NamesTheFirstWrongElementWhateverTheLayout) {
  const Array expected(Layout::row_major(DType::Int8, {2, 3}));
  std::ranges::copy(std::vector<int8_t>{1, 2, 3, 4, 5, 6}, static_cast<int8_t*>(expected.data()));
  std::vector<int8_t> columns = {1, 4, 2, 5, 3, 6};
  const std::vector<int64_t> strides = {1, 2};
  const ArrayView actual{columns.data(), DType::Int8, expected.layout().sizes, strides};
  EXPECT_EQ(first_difference(actual, expected, {}), std::nullopt);
  columns[3] = 9;
  EXPECT_THAT(first_difference(actual, expected, {}),
              testing::Optional(testing::StartsWith("element [1, 1] is 9")));
}

TEST(Comparison, HoldsAnOutputToItsAxisOrder) {
  const Layout columns{DType::Int8, {2, 1, 3}, {1, 99, 2}};
  EXPECT_TRUE(is_dense(columns, std::nullopt));
  EXPECT_TRUE(is_dense(columns, std::vector{2, 1, 0}));
  EXPECT_FALSE(is_dense(columns, std::vector{0, 1, 2}));
  EXPECT_FALSE(is_dense({DType::Int8, {2, 3}, {4, 1}}, std::nullopt));
}

void write_at(void* base, int64_t offset) { static_cast<volatile char*>(base)[offset] = 0; }

TEST(GuardedMemoryDeathTest, CatchesAStepPastEitherEnd) {
  const GuardedBuffer at_start(10, GuardedBuffer::Side::Start);
  const GuardedBuffer at_end(10, GuardedBuffer::Side::End);
  EXPECT_DEATH(write_at(at_start.bytes().data(), -1), "");
  EXPECT_DEATH(write_at(at_end.bytes().data(), 10), "");
  write_at(at_start.bytes().data(), 9);
  EXPECT_TRUE(at_start.margins_are_intact());
  write_at(at_start.bytes().data(), 10);
  EXPECT_FALSE(at_start.margins_are_intact());
}

TEST(GuardedMemory, CatchesAWriteBesideAnUpdatedInput) {
  const InputTensor input({.dtype = DType::Int8, .is_updated = true});
  write_at(input.view().data, 0);
  EXPECT_TRUE(input.changed_only_its_elements());
  // One of its neighbours may be a guard page.
  const bool starts_page = reinterpret_cast<uintptr_t>(input.view().data) % 4096 == 0;
  write_at(input.view().data, starts_page ? 1 : -1);
  EXPECT_FALSE(input.changed_only_its_elements());
}

TEST(GuardedMemoryDeathTest, CatchesAWriteToAnInput) {
  const InputTensor input({.sizes = {4}});
  EXPECT_DEATH(write_at(input.view().data, 0), "");
}

}  // namespace
}  // namespace frit::fuzz
