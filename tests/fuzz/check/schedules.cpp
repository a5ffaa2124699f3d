#include "check/schedules.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <optional>
#include <ranges>
#include <utility>

#include "check/buffers/arguments.h"
#include "compiler/backends.h"
#include "compiler/by_hand.h"
#include "compiler/call/call.h"
#include "compiler/call/overlaps.h"
#include "frit/error.h"
#include "graph/passes/pairs.h"
#include "random.h"
#include "shrink/edits.h"
#include "support/match.h"
#include "support/text.h"

namespace frit::fuzz {
namespace {

using schedule::Command;

constexpr int kMostTries = 24;
/// A schedule may copy a whole input for each element. That takes quadratic time, and on a GPU
/// quadratic memory.
constexpr int64_t kMostElementsOnCpu = 65536;
constexpr int64_t kMostElementsOnGpu = 8192;

bool has_a_large_input(const Case& test) {
  const int64_t most = test.device.is_cpu() ? kMostElementsOnCpu : kMostElementsOnGpu;
  const auto is_large = [&](const auto& argument) {
    const auto* tensor = std::get_if<TensorRecipe>(&argument);
    return tensor != nullptr && std::reduce(tensor->sizes.begin(), tensor->sizes.end(), int64_t{1},
                                            std::multiplies()) > most;
  };
  return std::ranges::any_of(test.calls | std::views::join, is_large);
}

std::optional<compiler::Preview> try_preview(const schedule::Commands& commands, const Case& test,
                                             std::span<const Argument> arguments) {
  const auto variant = compiler::Variant::of(
      compiler::backend_to_explain({}, test.device, Options::from_environment()), arguments,
      compiler::Overlaps(test.graph).found_in(arguments));
  try {
    return compiler::preview(test.graph, compiler::parameters_of(test.graph, arguments), variant,
                             commands);
  } catch (const Error&) {
    return std::nullopt;
  }
}

Command::Action draw_action(Random& random, int loops, const graph::Graph& graph) {
  const int axis = random.below(loops);
  const int inner = std::max(loops - random.pick({1, 1, 2}), 0);
  const graph::Value tensor{random.below(graph.size())};
  const Command::ComputeAt placed{tensor, random.below(loops + 1)};
  return random.pick<Command::Action>({
      Command::Split{axis, random.pick<int64_t>({1, 2, 3, 4, 8, 16})},
      Command::Split{inner, random.pick<int64_t>({2, 4})},
      Command::Merge{axis},
      Command::Reorder{random.permutation(loops)},
      Command::CancelReshapes{tensor},
      Command::BindThreads{random.pick({0, axis})},
      Command::Vectorize{inner, random.pick<std::optional<int64_t>>({2, 4, 16, std::nullopt})},
      Command::Unroll{inner},
      placed,
      placed,
      Command::PlaceReductions{},
      Command::Rfactor{{axis}},
      random.pick<Command::Action>({Command::PrefetchInputs{}, Command::StreamOutputs{}}),
  });
}

/// False if the case can have no schedule.
bool draw_commands(Case& test) {
  const Arguments arguments(test.calls.front());
  schedule::Commands& commands = test.schedule.emplace();
  std::optional<compiler::Preview> preview = try_preview(commands, test, arguments.values());
  if (!preview || preview->loops.empty()) return false;

  Random random(~test.seed);
  for (int64_t tries = random.between(1, kMostTries); tries > 0; --tries) {
    const int stage = random.below(std::ssize(preview->loops));
    const int loops = static_cast<int>(preview->loops[stage].size());
    if (loops == 0) continue;
    commands.push_back({stage, draw_action(random, loops, test.graph)});
    if (auto longer = try_preview(commands, test, arguments.values())) {
      preview = std::move(longer);
    } else {
      commands.pop_back();
    }
  }
  return true;
}

}  // namespace

Case with_random_schedule(const Case& test) {
  if (has_a_large_input(test) || graph::has_complex_values(test.graph)) return test;
  // As the API makes it, for a schedule by hand.
  std::vector<graph::Output> outputs = test.graph.outputs();
  for (graph::Output& output : outputs) output.may_be_view = false;
  std::ranges::stable_partition(outputs, [](const auto& output) { return !output.updates; });
  Case scheduled = with_outputs(test, outputs);

  try {
    return draw_commands(scheduled) ? scheduled : test;
  } catch (const InternalError&) {
    // Checking the case raises it again, and can then show and shrink it.
    return scheduled;
  }
}

bool is_legal(const schedule::Commands& commands, const Case& test,
              std::span<const Argument> arguments) {
  return try_preview(commands, test, arguments).has_value();
}

std::string spell(const Command::Action& action) {
  using Text = std::string;
  return match(
      action, [](const Command::Split& x) { return strformat("split({}, {})", x.axis, x.factor); },
      [](const Command::Merge& x) { return strformat("merge({})", x.axis); },
      [](const Command::Reorder& x) { return strformat("reorder({})", bracketed(x.order)); },
      [](const Command::CancelReshapes& x) { return strformat("cancel_reshapes({})", x.from); },
      [](const Command::KeepSerial& x) { return strformat("parallelize({}, 'serial')", x.axis); },
      [](const Command::BindThreads& x) { return strformat("parallelize({}, 'threads')", x.axis); },
      [](const Command::Unroll& x) { return strformat("parallelize({}, 'unroll')", x.axis); },
      [](const Command::Vectorize& x) {
        return strformat("vectorize({}, {})", x.axis, x.lanes ? std::to_string(*x.lanes) : "None");
      },
      [](const Command::ComputeAt& x) {
        return strformat("compute_at({}, {})", x.tensor, x.depth);
      },
      [](const Command::Rfactor& x) { return strformat("rfactor({})", bracketed(x.axes)); },
      [](const Command::PlaceReductions&) -> Text { return "place_reductions()"; },
      [](const Command::StoreInScratch&) -> Text { return "store_in('local')"; },
      [](const Command::PrefetchInputs&) -> Text { return "prefetch()"; },
      [](const Command::StreamOutputs&) -> Text { return "stream()"; });
}

std::string describe(const schedule::Commands& commands) {
  std::string text = "scheduled by hand\n";
  for (const auto& [stage, action] : commands) {
    text += strformat("  stage {}: {}\n", stage, spell(action));
  }
  return text;
}

}  // namespace frit::fuzz
