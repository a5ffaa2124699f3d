#include "compiler/program.h"

#include <deque>
#include <mutex>
#include <utility>

#include "compiler/call.h"
#include "compiler/compile.h"
#include "compiler/overlaps.h"
#include "compiler/signature_cache.h"
#include "support/fail.h"

namespace frit::compiler {
namespace {

/// Far more than the layouts and special sizes that one graph meets in practice.
constexpr size_t kMostPlans = 64;

/// What a plan is for, beyond its guards.
struct Variant {
  const cpu::Machine* machine = nullptr;
  bool inputs_overlap = false;

  friend bool operator==(const Variant&, const Variant&) = default;
};

/// A plan whose guards admit a call, and the call's parameters with those that the guards derive.
struct Match {
  std::shared_ptr<const Compiled> compiled;
  std::vector<int64_t> parameters;

  std::shared_ptr<const runtime::BoundPlan> bind() const {
    return std::make_shared<const runtime::BoundPlan>(
        std::shared_ptr<const runtime::Plan>(compiled, &compiled->plan), parameters);
  }
};

}  // namespace

class Program::Plans {
 public:
  Plans(graph::Graph graph, std::optional<schedule::Commands> commands)
      : graph_(std::move(graph)),
        commands_(std::move(commands)),
        options_(Options::from_environment()),
        overlaps_(graph_),
        signatures_(graph_),
        has_varied_(graph_.symbol_count()) {}

  void run(std::span<const Argument> arguments, OutputAllocator& outputs) {
    options_.dump(Dump::FusionArgs, [&] { return describe_arguments(arguments); });
    const bool overlap = overlaps_.found_in(arguments);
    std::shared_ptr<const runtime::BoundPlan> plan =
        overlap ? nullptr : signatures_.find(arguments);
    if (!plan) {
      const runtime::LongWork may_compile(outputs);
      plan = match(arguments, runnable_machine()).bind();
      if (!overlap) signatures_.insert(arguments, plan);
    }
    options_.dump(Dump::KernelArgs, [&] { return describe_launches(*plan); });
    plan->run(arguments, outputs);
  }

  Report explain(std::span<const Argument> arguments, std::string_view target) {
    const Match found = match(arguments, machine_for(target));
    return found.compiled->description.report(*found.bind(), found.parameters);
  }

 private:
  const cpu::Machine& machine_for(std::string_view target) const {
    constexpr std::string_view kPrefix = "cpu:";
    if (target.empty() || target == "cpu") return cpu::find_machine(options_.cpu());
    if (target.starts_with(kPrefix)) return cpu::find_machine(target.substr(kPrefix.size()));
    if (target.starts_with("cuda")) {
      throw Unsupported(
          strformat("explain: the target '{}' needs a CUDA back end, which Frit lacks", target));
    }
    fail("explain: unknown target '{}'; use 'cpu', or 'cpu:NAME' such as 'cpu:x86-64-v3'", target);
  }

  const cpu::Machine& runnable_machine() const {
    const cpu::Machine& machine = machine_for("cpu");
    if (!machine.is_runnable) {
      fail("FRIT_CPU: this machine cannot run code for '{}'; name a lesser CPU", options_.cpu());
    }
    return machine;
  }

  Match match(std::span<const Argument> arguments, const cpu::Machine& machine) {
    const std::vector<int64_t> parameters = parameters_of(graph_, arguments);
    overlaps_.check_targets(arguments);
    const Variant variant{&machine, overlaps_.found_in(arguments)};
    const std::lock_guard lock(mutex_);
    for (const auto& [plan_variant, compiled] : plans_) {
      Match found{compiled, parameters};
      if (plan_variant == variant && compiled->plan.guards.admit(found.parameters)) return found;
    }

    std::vector<bool> has_varied = has_varied_;
    for (size_t symbol = 0; symbol < has_varied.size() && !first_seen_.empty(); ++symbol) {
      if (parameters[symbol] != first_seen_[symbol]) has_varied[symbol] = true;
    }
    Match found{std::make_shared<const Compiled>(
                    compile(graph_,
                            {arguments, parameters, has_varied, variant.inputs_overlap,
                             commands_ ? &*commands_ : nullptr},
                            machine, options_)),
                parameters};
    ensure(found.compiled->plan.guards.admit(found.parameters), "a plan admits its own example");

    // Only a valid call counts as having been seen.
    has_varied_ = std::move(has_varied);
    if (first_seen_.empty()) first_seen_ = parameters;
    if (plans_.size() == kMostPlans) plans_.pop_front();
    plans_.emplace_back(variant, found.compiled);
    return found;
  }

  const graph::Graph graph_;
  const std::optional<schedule::Commands> commands_;
  const Options options_;
  const Overlaps overlaps_;
  SignatureCache signatures_;

  /// Guards the rest, and is held while compiling, so that threads do not compile one plan twice.
  std::mutex mutex_;
  /// Oldest first, which is also most specialised first.
  std::deque<std::pair<Variant, std::shared_ptr<const Compiled>>> plans_;
  std::vector<int64_t> first_seen_;
  std::vector<bool> has_varied_;
};

Program::Program(graph::Graph graph, std::optional<schedule::Commands> commands)
    : plans_(std::make_unique<Plans>(std::move(graph), std::move(commands))) {}

Program::~Program() = default;

void Program::run(std::span<const Argument> arguments, OutputAllocator& outputs) const {
  plans_->run(arguments, outputs);
}

Report Program::explain(std::span<const Argument> arguments, std::string_view target) const {
  return plans_->explain(arguments, target);
}

}  // namespace frit::compiler
