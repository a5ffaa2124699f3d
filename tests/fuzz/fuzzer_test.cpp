// A fuzzer that passes says little unless it reaches every operator and notices every difference.

#include <gmock/gmock.h>

#include <algorithm>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <utility>

#include "check/buffers/arguments.h"
#include "check/buffers/guarded_buffer.h"
#include "check/buffers/inputs.h"
#include "check/compare.h"
#include "check/environment.h"
#include "check/schedules.h"
#include "compiler/program.h"
#include "generate/generate.h"
#include "graph/effects.h"
#include "graph/passes/pairs.h"
#include "graph/passes/specialize.h"
#include "segment/sorts/sorts.h"
#include "shrink/shrink.h"
#include "support/match.h"
#include "support/text.h"
#include "target/target.h"

namespace frit::fuzz {
namespace {

using graph::Op;

/// The checks, and the nodes that they or some output need.
std::vector<graph::Node> live_nodes(const graph::Graph& graph) {
  std::set<graph::Value> needed;
  for (const graph::Output& output : graph.outputs()) needed.insert(output.value);
  std::vector<graph::Node> nodes;
  for (graph::Value value{graph.size() - 1}; value.id >= 0; --value.id) {
    if (!needed.contains(value) && !graph[value].is<graph::Check>()) continue;
    nodes.push_back(graph[value]);
    needed.insert(graph[value].operands.begin(), graph[value].operands.end());
  }
  return nodes;
}

/// Calls `visit(graph, node)` for each node of the programs that the tests run.
template <typename Visit>
void for_each_tested_node(Visit visit) {
  for (uint64_t seed = 0; seed < FRIT_FUZZ_PROGRAMS; ++seed) {
    const graph::Graph graph = generate_case(seed).graph;
    for (const graph::Node& node : live_nodes(graph)) visit(graph, node);
  }
}

/// Of an operation that computes nothing.
bool can_give(std::string_view name, DType dtype) {
  if (name == "as_complex") return is_complex(dtype);
  if (name == "as_real") return dtype == DType::Float32 || dtype == DType::Float64;
  return !is_complex(dtype) || (name != "constant" && name != "pad");
}

TEST(Generators, ReachEveryOperationAndEveryOperatorOnEveryDtype) {
  std::set<size_t> operations;
  std::set<std::pair<Op, DType>> uses;
  std::map<std::string_view, std::set<DType>> moved;
  for_each_tested_node([&](const graph::Graph& graph, const graph::Node& node) {
    operations.insert(node.operation.index());
    if (const auto* elementwise = node.as<graph::Elementwise>()) {
      uses.emplace(elementwise->op, graph[node.operands.back()].dtype);
    } else if (!combines(node) && !node.is<graph::SizeValue, graph::Iota, graph::Loop>() &&
               !node.is<graph::Collective, graph::Check, graph::Sort>()) {
      moved[name_of(node.operation)].insert(node.dtype);
    }
  });
  // Only the compiler adds a `Reindex`.
  EXPECT_EQ(operations.size(), std::variant_size_v<graph::Operation> - 1);
  for (const auto& [name, dtypes] : moved) {
    for (const DType dtype : kAllDTypes)
      EXPECT_EQ(dtypes.contains(dtype), can_give(name, dtype))
          << name << " of " << to_string(dtype);
  }
  for (const graph::OpInfo& row : graph::all_ops()) {
    for (const DType dtype : kAllDTypes) {
      EXPECT_EQ(uses.contains({row.op, dtype}), graph::accepts(row.op, dtype))
          << row.name << " on " << to_string(dtype);
    }
  }
}

/// The facts that a test wants to see, each of which must hold at least once.
class Coverage {
 public:
  void note(const std::string& fact, bool holds) { is_seen_[fact] |= holds; }

  void expect_all() const {
    EXPECT_FALSE(is_seen_.empty());
    for (const auto& [fact, is_seen] : is_seen_) EXPECT_TRUE(is_seen) << fact;
  }

 private:
  std::map<std::string, bool> is_seen_;
};

void note_combiner(Coverage& coverage, const graph::Node& node, std::optional<Op> combiner) {
  for (const Op op : {Op::Add, Op::Mul, Op::Min, Op::Max, Op::And, Op::Or}) {
    coverage.note(strformat("{} by {}", name_of(node.operation), op), combiner == op);
  }
}

void note_product(Coverage& coverage, const graph::Matmul& matmul, const graph::Node& a,
                  const graph::Node& b) {
  coverage.note("a transposed factor", matmul.transposes_second);
  for (const DType dtype : kAllDTypes) {
    if (is_floating(dtype) && !is_float8(dtype))
      coverage.note(strformat("a product of {}", dtype), a.dtype == dtype);
  }
  for (const int first : {1, 2, 3}) {
    for (const int second : {1, 2, 3}) {
      coverage.note(strformat("a product of the ranks {} and {}", first, second),
                    a.rank() == first && b.rank() == second);
    }
  }
}

void note_loop(Coverage& coverage, const graph::Loop& loop) {
  coverage.note("several carried tensors", loop.carried_count() > 1);
  coverage.note("a negative count", loop.count == -1);
  coverage.note("a count that varies", !loop.count.is_constant());
  const std::vector<graph::Node> body = live_nodes(*loop.body);
  const auto has = [&](auto is) { return std::ranges::any_of(body, is); };
  coverage.note("a loop in a loop", has(&graph::Node::is<graph::Loop>));
  coverage.note("a reduction in a loop", has(&graph::Node::is<graph::Reduce>));
  coverage.note("a collective in a loop", has(&graph::Node::is<graph::Collective>));
  coverage.note("a sort in a loop", has(&graph::Node::is<graph::Sort>));
  coverage.note("complex numbers in a loop", has(&graph::Node::is<graph::AsComplex>));
}

void note_sort(Coverage& coverage, const graph::Sort& sort, const graph::Node& keys) {
  for (const DType dtype : {DType::Int32, DType::Int64, DType::Float32, DType::Float64}) {
    coverage.note(strformat("a sort of {} upwards", dtype),
                  keys.dtype == dtype && !sort.is_descending);
    coverage.note(strformat("a sort of {} downwards", dtype),
                  keys.dtype == dtype && sort.is_descending);
  }
  const sym::Expr& length = keys.shape.back();
  coverage.note("a sort that keeps nothing", sort.count == 0);
  coverage.note("a sort that keeps one", sort.count == 1 && length != 1);
  coverage.note("a sort that keeps a count that varies", !sort.count.is_constant());
  coverage.note("a sort of a long row", sort.count == length && length.as_constant() > 16 << 10);
}

TEST(Generators, ReachEveryFormOfEachOperation) {
  Coverage coverage;
  std::set<std::pair<CollectiveKind, std::optional<ops::Combine>>> collectives;
  for_each_tested_node([&](const graph::Graph& graph, const graph::Node& node) {
    const auto operand = [&](size_t k) -> const graph::Node& { return graph[node.operands[k]]; };
    match(
        node.operation, [&](const graph::Reduce& x) { note_combiner(coverage, node, x.combiner); },
        [&](const graph::Scan& x) { note_combiner(coverage, node, x.combiner); },
        [&](const graph::Scatter& x) { note_combiner(coverage, node, x.combiner); },
        [&](const graph::Collective& x) { collectives.emplace(x.kind, x.combiner); },
        [&](const graph::Matmul& x) { note_product(coverage, x, operand(0), operand(1)); },
        [&](const graph::Loop& x) { note_loop(coverage, x); },
        [&](const graph::Sort& x) { note_sort(coverage, x, operand(0)); },
        [&](const graph::Gather&) {
          coverage.note("the values of a sort", gathers_sorted(graph, node));
        },
        [&](const graph::Slice& x) { coverage.note("a negative step", x.step < 0); },
        [&](const graph::Reshape& x) { coverage.note("a reshape that infers nothing", !x.infers); },
        [&](const graph::DynamicSlice& x) {
          coverage.note("a slice that clamps", x.clamps);
          coverage.note("a slice that checks", !x.clamps);
        },
        [&](const graph::UpdateSlice& x) {
          coverage.note("an update that clamps", x.clamps);
          coverage.note("an update that checks", !x.clamps);
          const auto moves = [&](size_t k) { return !operand(k).is<graph::Constant>(); };
          coverage.note("two starts", node.rank() > 1 && moves(2) && moves(3));
        },
        [](const auto&) {});
  });
  // Two kinds combine, in four ways each, and two only move.
  EXPECT_EQ(collectives.size(), 10);
  coverage.expect_all();
}

void note_layout(Coverage& coverage, const ArrayView& x) {
  coverage.note("an offset", reinterpret_cast<uintptr_t>(x.data) % kWidestAccessBytes != 0);
  for (const int64_t size : {0, 1, 2, 13, 257}) {
    coverage.note(strformat("an extent of {}", size), std::ranges::count(x.sizes, size) != 0);
  }
  if (x.sizes.size() != 2 || std::ranges::min(x.sizes) < 2) return;
  coverage.note("a stride of 0", x.strides[1] == 0);
  coverage.note("a negative stride", x.strides[1] < 0);
  coverage.note("a transposed matrix", x.strides[0] == 1 && x.strides[1] == x.sizes[0]);
  coverage.note("a gap between rows", x.strides[1] == 1 && x.strides[0] > x.sizes[1]);
  coverage.note("rows that overlap", x.strides[0] != 0 && x.strides[0] == x.strides[1]);
}

TEST(Generators, ReachEveryKindOfArgumentAndOutput) {
  Coverage coverage;
  for (uint64_t seed = 0; seed < 3000; ++seed) {
    const Case test = generate_case(seed);
    coverage.note("a bad index", test.may_index_out_of_range);
    coverage.note("a failed check", test.may_fail_a_check);
    coverage.note("a division by zero", test.may_divide_by_zero);
    for (const graph::Output& output : test.graph.outputs()) {
      coverage.note("a view", output.may_be_view);
      coverage.note("an axis order", output.axis_order.has_value());
      coverage.note("an update", output.updates.has_value());
      const DType dtype = test.graph[output.value].dtype;
      coverage.note("a complex output with an axis order", is_complex(dtype) && output.axis_order);
      coverage.note("a complex update", is_complex(dtype) && output.updates);
      coverage.note("an update of 8-bit floats", is_float8(dtype) && output.updates);
    }
    for (const auto& argument : test.calls[0]) {
      const auto* recipe = std::get_if<TensorRecipe>(&argument);
      coverage.note("inputs that overlap", recipe != nullptr && recipe->overlap);
      coverage.note("a complex scalar", std::holds_alternative<ComplexNumber>(argument));
    }
    const auto& first = std::get<TensorRecipe>(test.calls.front()[0]);
    const auto& last = std::get<TensorRecipe>(test.calls.back()[0]);
    coverage.note("other sizes in a later call", first.sizes != last.sizes);
    coverage.note("other strides in a later call", first.layout_seed != last.layout_seed);
    note_layout(coverage, InputTensor(first).view());
  }
  coverage.expect_all();
}

/// The body of a loop that the compiler makes for a top-k in the first call, if it makes one.
std::shared_ptr<const graph::Graph> body_for_chunks(const Case& test) {
  const auto has = [&](auto is) { return std::ranges::any_of(test.graph.nodes(), is); };
  if (test.top_k_bytes.empty() || !has(&graph::Node::is<graph::Sort>) ||
      has(&graph::Node::is<graph::Loop, graph::Collective>) ||
      graph::has_complex_values(test.graph))
    return nullptr;
  sym::Assumptions assumptions(
      compiler::parameters_of(test.graph, Arguments(test.calls[0]).values()));
  const graph::Rewritten specialized = graph::specialize(test.graph, assumptions);
  const graph::Rewritten planned = segment::store_sort_operands(
      {specialized.graph, assumptions, Target{}}, std::stoll(test.top_k_bytes));
  const auto loop = std::ranges::find_if(planned.graph.nodes(), &graph::Node::is<graph::Loop>);
  return loop != planned.graph.nodes().end() ? loop->as<graph::Loop>()->body : nullptr;
}

TEST(Generators, ReachTheLoopOverChunksWithEveryProducer) {
  Coverage coverage;
  for (uint64_t seed = 0; seed < FRIT_FUZZ_PROGRAMS; ++seed) {
    const auto body = body_for_chunks(generate_case(seed));
    if (body == nullptr) continue;
    for (const graph::Node& node : body->nodes()) {
      for (const char* name :
           {"sub", "broadcast", "reshape", "permute", "cat", "reduce", "scan", "matmul", "gather"})
        coverage.note(name, name_of(node.operation) == name);
    }
  }
  coverage.expect_all();
}

TEST(Generators, SetTheSizeOfChunksForTheCompiler) {
  if (!FRIT_WITH_LLVM) GTEST_SKIP() << "this plan is for the CPU";
  Case test;
  for (uint64_t seed = 0; seed < FRIT_FUZZ_PROGRAMS && body_for_chunks(test) == nullptr; ++seed)
    test = generate_case(seed);
  const ScopedEnvironment environment(test);
  const Report report =
      compiler::Program(test.graph).explain(Arguments(test.calls[0]).values(), "cpu");
  EXPECT_THAT(report.steps, testing::Contains(testing::Field(&StepReport::kind, "loop")));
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

TEST(Comparison, LooksAtBothPartsOfAComplexNumber) {
  const Array expected(Layout::row_major(DType::Complex64, {2}));
  std::vector<float> parts = {1, 2, 3, 4};
  std::ranges::copy(parts, static_cast<float*>(expected.data()));
  ArrayView actual = expected.view();
  actual.data = parts.data();
  parts[3] = 9;
  EXPECT_THAT(first_difference(actual, expected, {}),
              testing::Optional(testing::StartsWith("element [1] is 9")));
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
