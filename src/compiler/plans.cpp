#include "compiler/plans.h"

#include <algorithm>

#include "graph/passes/rebuild.h"
#include "support/fail.h"
#include "support/os/background.h"
#include "support/os/fork_delay.h"
#include "support/os/interrupt.h"
#include "support/transformed.h"

namespace frit::compiler {
namespace {

/// Far more than the layouts and special sizes that one graph meets in practice.
constexpr size_t kMostPlans = 64;
constexpr int kMostGeneralPlans = 16;

struct Exiting {};

bool admits(const Compiled& compiled, std::vector<int64_t> parameters) {
  return compiled.plan.guards.admit(parameters);
}

}  // namespace

Plans::Match Plans::match(std::span<const Argument> arguments,
                          const std::vector<int64_t>& parameters, const Variant& variant,
                          backend::Purpose purpose) {
  std::optional<ForkDelay> delay(std::in_place);
  if (std::optional<Match> found = find(parameters, variant)) return *std::move(found);

  std::unique_lock lock = take_turn();
  // Another thread may compile the same plan meanwhile, which only costs time.
  const auto poll = [&] {
    if (!is_interrupt_check_due()) return;
    lock.unlock();
    delay.reset();
    check_interrupt();
    delay.emplace();
    lock = take_turn();
  };
  // Checks the shapes, so that a bad call raises its error before it waits for a plan.
  if (ahead_) graph::with_constant_shapes(graph, parameters);
  while (true) {
    if (std::optional<Match> found = find(parameters, variant)) return *std::move(found);
    if (!ahead_ || ahead_->variant != variant) break;
    compile_next_ahead(poll);
  }

  std::vector<bool> has_varied = has_varied_;
  for (size_t symbol = 0; symbol < has_varied.size() && first_seen_; ++symbol) {
    if (parameters[symbol] != (*first_seen_)[symbol]) has_varied[symbol] = true;
  }
  const Example example{.arguments = arguments,
                        .parameters = parameters,
                        .has_varied = has_varied,
                        .variant = variant,
                        .commands = commands ? &*commands : nullptr,
                        .purpose = purpose,
                        .graph_key = graph_key_,
                        .poll = poll};
  Match found{std::make_shared<const Compiled>(compile(graph, example, options)), parameters};
  ensure(found.compiled->plan.guards.admit(found.parameters), "a plan admits its own example");
  add(variant, found.compiled);

  // Only a valid call counts as having been seen.
  has_varied_ = std::move(has_varied);
  if (!first_seen_) first_seen_ = parameters;
  if (purpose == backend::Purpose::Run && !std::exchange(has_run_, true) &&
      pays_to_compile_ahead(*found.compiled, variant)) {
    ahead_ = {Sample(arguments), variant, example.disk};
    start_ahead();
  }
  return found;
}

std::unique_lock<std::mutex> Plans::take_turn() {
  const std::lock_guard next(next_in_line_);
  return std::unique_lock(compiling_);
}

std::optional<Plans::Match> Plans::find(const std::vector<int64_t>& parameters,
                                        const Variant& variant) const {
  const std::lock_guard lock(listing_);
  for (const auto& [own_variant, compiled] : plans_) {
    Match found{compiled, parameters};
    if (own_variant == variant && compiled->plan.guards.admit(found.parameters)) return found;
  }
  return std::nullopt;
}

void Plans::add(const Variant& variant, std::shared_ptr<const Compiled> compiled) {
  const std::lock_guard lock(listing_);
  if (plans_.size() == kMostPlans) plans_.pop_front();
  plans_.emplace_back(variant, std::move(compiled));
}

bool Plans::pays_to_compile_ahead(const Compiled& first, const Variant& variant) const {
  const std::optional<size_t> fewest_steps = options.compiles_ahead_from();
  // A GPU's schedules depend much more on the sizes.
  return fewest_steps && first.plan.steps.size() >= *fewest_steps && graph.symbol_count() > 0 &&
         variant.target().shares_host_memory;
}

void Plans::start_ahead() {
  run_in_background([weak = weak_from_this()] {
    const std::shared_ptr<Plans> plans = weak.lock();
    if (!plans) return false;
    const std::unique_lock lock = plans->take_turn();
    if (!plans->ahead_) return false;
    plans->compile_next_ahead([] {
      if (is_process_exiting()) throw Exiting();
    });
    return true;
  });
}

std::deque<Sample> Plans::valid_samples(const Sample& first) const {
  std::deque<Sample> valid;
  for (Sample& sample : first.variations(graph)) {
    if (is_process_exiting()) break;
    try {
      graph::with_constant_shapes(graph, parameters_of(graph, sample.arguments()));
      valid.push_back(std::move(sample));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is just not a shape to expect.
    }
  }
  return valid;
}

void Plans::compile_next_ahead(const Poll& poll) {
  if (!ahead_->samples) ahead_->samples = valid_samples(ahead_->first);
  if (ahead_->samples->empty() || ahead_->plan_count == kMostGeneralPlans) {
    ahead_.reset();
    return;
  }
  // A copy, since `poll` lets other threads go on.
  const Ahead before = *ahead_;
  const auto parameters = [&](const Sample& x) { return parameters_of(graph, x.arguments()); };
  const std::vector<Argument> arguments = before.samples->front().arguments();
  const std::vector<bool> has_varied(graph.symbol_count(), true);
  const Example example{.arguments = arguments,
                        .parameters = parameters(before.samples->front()),
                        .peers = transformed(*before.samples, parameters),
                        .has_varied = has_varied,
                        .variant = before.variant,
                        .disk = before.disk,
                        .graph_key = graph_key_,
                        .poll = poll};
  std::shared_ptr<const Compiled> compiled;
  try {
    compiled = std::make_shared<const Compiled>(compile(graph, example, options));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a call with that shape will raise it.
  }
  if (!ahead_ || ahead_->plan_count != before.plan_count) return;
  ++ahead_->plan_count;
  ahead_->samples->pop_front();
  if (!compiled) return;
  std::erase_if(*ahead_->samples,
                [&](const Sample& x) { return admits(*compiled, parameters(x)); });
  add(before.variant, std::move(compiled));
}

}  // namespace frit::compiler
