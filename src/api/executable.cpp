#include <algorithm>
#include <atomic>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "api/builder/definition.h"
#include "api/hand_schedule.h"
#include "api/model/graph_format.h"
#include "api/preconditions.h"
#include "compiler/backends.h"
#include "compiler/call/paired_call.h"
#include "compiler/collectives.h"
#include "compiler/program.h"
#include "frit/command_buffer.h"
#include "frit/fusion.h"
#include "frit/random.h"
#include "frit/schedule.h"
#include "graph/effects.h"
#include "graph/passes/arguments.h"
#include "graph/passes/pairs.h"
#include "reference/interpreter.h"
#include "reference/perturb.h"
#include "runtime/command_buffer.h"
#include "runtime/placement.h"
#include "runtime/plan.h"
#include "support/transformed.h"

namespace frit {
namespace {

struct ArrayAllocator final : OutputAllocator {
  ArrayAllocator(Device device, Stream stream) : device(device), stream(stream) {}

  void* allocate(const Layout& layout) override {
    return arrays.emplace_back(layout, device, stream).data();
  }

  Device device;
  Stream stream;
  std::vector<Array> arrays;
};

std::vector<size_t> targets_of(const graph::Graph& graph) {
  std::vector<size_t> positions;
  for (const graph::Output& output : graph.outputs()) {
    if (output.updates) positions.push_back(*output.updates);
  }
  return positions;
}

Options options_for(const api::Definition& definition) {
  // A plan with fewer takes no longer to compile than a few calls of a model take to run.
  constexpr size_t kFewestStepsToCompileAhead = 24;
  Options options = Options::from_environment();
  if (definition.extents_vary) options.compile_ahead_from(kFewestStepsToCompileAhead);
  return options;
}

/// Empty unless its plans are worth keeping on disk, and it has a stored form.
std::string key_for(const api::Definition& definition) try {
  // A smaller graph is planned in a few milliseconds.
  constexpr int kFewestNodesToKeepPlans = 200;
  const bool pays = definition.graph.size() >= kFewestNodesToKeepPlans && !cache_tag().empty();
  return pays ? api::write_graph(definition) : "";
} catch (const Unsupported&) {
  return {};
}

/// How the interpreter reaches the other ranks. They agree before each collective.
reference::Peers peers_for(const graph::Graph& graph, std::span<const Argument> arguments) {
  if (!graph::communicates(graph)) return {};
  runtime::Communicator& ranks = compiler::communicator_for(runtime::host());
  const runtime::Agreement agreement(
      ranks, graph::describe_collectives(graph, graph::bind_symbols(graph, arguments)),
      graph::partitions_in(graph));
  const auto gather = [&ranks, agreement](const Groups& groups, const ArrayView& own,
                                          const Array& all) {
    ArrayAllocator allocator({}, nullptr);
    agreement.reach();
    const Transfer transfer{.kind = CollectiveKind::AllGather,
                            .dtype = own.dtype,
                            .count = all.layout().element_count() / ranks.size_in(groups),
                            .source = static_cast<const std::byte*>(own.data),
                            .target = static_cast<std::byte*>(all.data())};
    ranks.run(transfer, groups, {runtime::host(), nullptr, allocator});
  };
  return {ranks.rank(), gather};
}

/// What is compiled: a graph with no complex value.
struct RealGraph {
  graph::Graph graph;
  /// For each node, the `Value::id` in the definition that it comes from.
  std::vector<int> ids;
};

RealGraph real_graph_of(const graph::Rewritten& live) {
  std::vector<int> ids(live.graph.size());
  for (int id = 0; id < std::ssize(live.images); ++id) {
    if (live.images[id].id >= 0) ids[live.images[id].id] = id;
  }
  if (!graph::has_complex_values(live.graph)) return {live.graph, std::move(ids)};
  graph::Rewritten pairs = graph::as_pairs(live.graph);
  return {std::move(pairs.graph),
          transformed(pairs.origins, [&](graph::Value origin) { return ids[origin.id]; })};
}

}  // namespace

struct CommandBuffer::State {
  Stream stream = nullptr;
  /// A CUDA graph fixes its kernels' arguments, so they read the seed from here.
  std::optional<Array> seed;
  std::vector<Array> outputs;
  std::optional<runtime::CommandBuffer> commands;
  std::atomic<bool> is_in_callers_graph = false;
};

CommandBuffer::CommandBuffer(std::shared_ptr<State> state) : state_(std::move(state)) {}

void CommandBuffer::replay(const ReplayOptions& options) const {
  std::optional<runtime::CommandBuffer::Word> seed;
  if (state_->seed) {
    seed = {state_->seed->data(),
            static_cast<uint64_t>(options.seed ? *options.seed : draw_seed())};
  }
  if (state_->commands->replay(options.stream.value_or(state_->stream), seed)) {
    state_->commands->device().keep_for_graph(state_);
    state_->is_in_callers_graph = true;
  }
}

bool CommandBuffer::is_in_callers_graph() const { return state_->is_in_callers_graph; }

const std::vector<Array>& CommandBuffer::outputs() const { return state_->outputs; }

int CommandBuffer::graph_count() const { return state_->commands->graph_count(); }

bool CommandBuffer::is_long() const { return state_->commands->is_long(); }

struct Executable::State {
  explicit State(const api::Definition& definition)
      : State(api::live_part(definition, api::Views::Copied), definition.graph.inputs().size(),
              api::Preconditions(definition), std::nullopt, options_for(definition),
              key_for(definition)) {
    if (!is_paired &&
        std::ranges::any_of(definition.graph.outputs(), &graph::Output::may_be_view)) {
      viewing.emplace(api::live_part(definition, api::Views::Returned).graph, std::nullopt,
                      options_for(definition));
    }
  }

  explicit State(const api::HandSchedule& schedule)
      : State(schedule.live, schedule.input_count, schedule.preconditions, schedule.commands(),
              Options::from_environment(), {}) {}

  State(const graph::Rewritten& live, size_t declared_inputs, api::Preconditions required,
        std::optional<schedule::Commands> commands, Options options, std::string graph_key)
      : State(live.graph, real_graph_of(live), declared_inputs, std::move(required),
              std::move(commands), std::move(options), std::move(graph_key)) {}

  State(graph::Graph live, RealGraph real, size_t declared_inputs, api::Preconditions required,
        std::optional<schedule::Commands> commands, Options options, std::string graph_key)
      : graph(std::move(live)),
        ids(std::move(real.ids)),
        input_count(declared_inputs),
        preconditions(std::move(required)),
        copying(std::move(real.graph), std::move(commands), std::move(options),
                std::move(graph_key)) {}

  bool is_random() const { return graph.inputs().size() > input_count; }

  const compiler::Program& program(const RunOptions& options) const {
    return options.returns_views && viewing ? *viewing : copying;
  }

  void require_count(std::span<const Argument> inputs) const {
    graph::require_input_count("execute", input_count, inputs.size());
  }

  /// Checks the number of inputs and their devices. An error is raised on every rank.
  Device check(std::span<const Argument> inputs, const RunOptions& options) const {
    Device device;
    runtime::before_meeting(others, [&] {
      require_count(inputs);
      device = runtime::device_of(inputs, options.device);
    });
    return device;
  }

  /// Calls `use` with the graph's arguments: `inputs`, and then the seed if it takes one.
  auto with_arguments(std::span<const Argument> inputs, std::optional<int64_t> seed,
                      const auto& use) const {
    if (!is_random()) return use(inputs);
    require_count(inputs);
    std::vector<Argument> arguments(inputs.begin(), inputs.end());
    arguments.emplace_back(Number(seed ? *seed : draw_seed()));
    return use(arguments);
  }

  /// Calls `use` with the arguments and the allocator as the programs take them.
  auto with_real_call(std::span<const Argument> arguments, OutputAllocator& outputs,
                      const auto& use) const {
    if (!is_paired) return use(arguments, outputs);
    std::optional<compiler::PairedArguments> pairs;
    runtime::before_meeting(others, [&] { pairs.emplace(graph, arguments); });
    compiler::PairedOutputs paired_outputs(graph, outputs);
    try {
      return use(pairs.value().span(), paired_outputs);
    } catch (const Error&) {
      // If a shape is wrong, this names it as the caller knows it, with no axis for the pairs.
      graph::with_constant_shapes(graph, graph::bind_symbols(graph, arguments));
      throw;
    }
  }

  /// Unlike `check`, it raises an error on this rank alone.
  void check_scalars(std::span<const Argument> inputs) const {
    if (preconditions.empty()) return;
    // No requirement depends on the seed.
    with_arguments(inputs, 0, [&](std::span<const Argument> arguments) {
      preconditions.check(graph, arguments);
    });
  }

  /// Like `with_arguments`, with copies on the CPU in place of the tensors on a GPU.
  auto with_host_arguments(std::span<const Argument> inputs, std::optional<int64_t> seed,
                           const auto& use) const {
    check_scalars(inputs);
    compiler::find_device(runtime::device_of(inputs, std::nullopt)).wait();
    std::vector<Argument> readable(inputs.begin(), inputs.end());
    std::deque<Array> copies;
    for (Argument& argument : readable) {
      const auto* array = std::get_if<ArrayView>(&argument);
      if (array == nullptr || array->device.is_cpu()) continue;
      argument = copies.emplace_back(Array::copy_of(*array, Device{})).view();
    }
    return with_arguments(readable, seed, use);
  }

  graph::Graph graph;
  /// Whether the programs take complex numbers as pairs of real ones.
  bool is_paired = graph::has_complex_values(graph);
  /// For each node of the programs' graph, its `Value::id`.
  std::vector<int> ids;
  size_t input_count;
  api::Preconditions preconditions;
  std::vector<size_t> updated_inputs = targets_of(graph);
  /// Neither compiles anything until it is used, and they share the kernels that are alike.
  compiler::Program copying;
  std::optional<compiler::Program> viewing;
  runtime::Communicator* others = copying.others();
};

Executable::Executable(const Fusion& fusion) {
  graph::require_output("execute", fusion.definition_->graph);
  state_ = std::make_shared<const State>(*fusion.definition_);
}

Executable::Executable(const Stage& stage)
    : state_(std::make_shared<const State>(*stage.schedule_)) {}

std::vector<Array> Executable::run(std::span<const Argument> inputs,
                                   std::optional<int64_t> seed) const {
  return run(inputs, RunOptions{.seed = seed});
}

std::vector<Array> Executable::run(std::span<const Argument> inputs,
                                   const RunOptions& options) const {
  ArrayAllocator outputs(state_->check(inputs, options), options.stream);
  RunOptions copying = options;
  copying.returns_views = false;
  run(inputs, outputs, copying);
  return std::move(outputs.arrays);
}

void Executable::run(std::span<const Argument> inputs, OutputAllocator& outputs,
                     const RunOptions& options) const {
  if (inputs.size() != state_->input_count) state_->check(inputs, options);
  runtime::before_meeting(state_->others, [&] { state_->check_scalars(inputs); });
  state_->with_arguments(inputs, options.seed, [&](std::span<const Argument> arguments) {
    state_->with_real_call(arguments, outputs, [&](auto reals, OutputAllocator& allocator) {
      state_->program(options).run(reals, allocator, options.device, options.stream);
    });
  });
}

CommandBuffer Executable::capture(std::span<const Argument> inputs,
                                  const RunOptions& options) const {
  ArrayAllocator outputs(state_->check(inputs, options), options.stream);
  RunOptions copying = options;
  copying.returns_views = false;
  CommandBuffer buffer = capture(inputs, outputs, copying);
  buffer.state_->outputs = std::move(outputs.arrays);
  return buffer;
}

CommandBuffer Executable::capture(std::span<const Argument> inputs, OutputAllocator& outputs,
                                  const RunOptions& options) const {
  const Device device = state_->check(inputs, options);
  const auto buffer = std::make_shared<CommandBuffer::State>();
  buffer->stream = options.stream;
  std::vector<Argument> arguments(inputs.begin(), inputs.end());
  std::optional<int> held;
  runtime::before_meeting(state_->others, [&] {
    state_->check_scalars(inputs);
    if (!is_random()) return;
    held = static_cast<int>(inputs.size());
    buffer->seed.emplace(Layout{DType::Int64}, device, options.stream);
    arguments.emplace_back(Number(int64_t{0}));
  });
  state_->with_real_call(arguments, outputs, [&](auto reals, OutputAllocator& allocator) {
    std::vector<Argument> recorded(reals.begin(), reals.end());
    if (held) recorded[*held] = buffer->seed.value().view();
    std::shared_ptr<const runtime::BoundPlan> plan;
    runtime::before_meeting(state_->others, [&] {
      plan = state_->program(options).bind_for_capture(recorded, allocator, device, held);
    });
    buffer->commands.emplace(std::move(plan), recorded, allocator, options.stream);
  });
  return CommandBuffer(buffer);
}

Report Executable::explain(std::span<const Argument> inputs, std::string_view target,
                           const RunOptions& options) const {
  state_->check_scalars(inputs);
  // No plan depends on the seed, so none is drawn.
  Report report = state_->with_arguments(inputs, 0, [&](std::span<const Argument> arguments) {
    const compiler::Program& program = state_->program(options);
    if (!state_->is_paired) return program.explain(arguments, target, options.device);
    return program.explain(compiler::PairedArguments(state_->graph, arguments).span(), target,
                           options.device);
  });
  for (StepReport& step : report.steps) {
    for (OperatorReport& op : step.operators) op.node = state_->ids.at(op.node);
    for (int& node : step.result_nodes) node = state_->ids.at(node);
  }
  return report;
}

std::vector<Array> Executable::interpret(std::span<const Argument> inputs,
                                         std::optional<int64_t> seed) const {
  return state_->with_host_arguments(inputs, seed, [&](std::span<const Argument> arguments) {
    return reference::interpret(state_->graph, arguments, peers_for(state_->graph, arguments));
  });
}

std::vector<std::vector<Array>> Executable::interpret_perturbed(std::span<const Argument> inputs,
                                                                std::optional<int64_t> seed) const {
  return state_->with_host_arguments(inputs, seed, [&](std::span<const Argument> arguments) {
    return reference::interpret_perturbed(state_->graph, arguments,
                                          peers_for(state_->graph, arguments));
  });
}

bool Executable::takes_scalar(size_t position) const {
  const graph::Graph& graph = state_->graph;
  return position < state_->input_count && graph[graph.inputs()[position]].is<graph::ScalarInput>();
}

bool Executable::is_random() const { return state_->is_random(); }

bool Executable::communicates() const { return state_->others != nullptr; }

const std::vector<size_t>& Executable::updated_inputs() const { return state_->updated_inputs; }

}  // namespace frit
