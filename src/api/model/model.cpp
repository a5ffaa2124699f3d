#include "frit/model.h"

#include <algorithm>
#include <cstdlib>
#include <exception>
#include <nlohmann/json.hpp>
#include <numeric>
#include <utility>

#include "api/builder/builder.h"
#include "api/model/container.h"
#include "api/model/graph_format.h"
#include "api/model/inputs.h"
#include "api/model/weights.h"
#include "graph/passes/arguments.h"
#include "graph/typing.h"
#include "runtime/placement.h"
#include "support/fail.h"
#include "support/os/mapped_file.h"
#include "support/transformed.h"

namespace frit {
namespace {

using nlohmann::json;

constexpr const char* kGraphKey = "frit.graph";
constexpr const char* kInputsKey = "frit.inputs";
constexpr const char* kSignatureKey = "frit.signature";
constexpr const char* kRequiredOrderKey = "required_order";

/// `copies` keeps the elements, if `weight` does not have them densely on the CPU.
api::StoredWeight as_stored(const ArrayView& weight, std::vector<Array>& copies) {
  std::vector<int> order(weight.sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int axis) { return weight.strides[axis]; });
  const auto sorted = [&](std::span<const int64_t> by_axis) {
    return transformed(order, [&](int axis) { return by_axis[axis]; });
  };
  const Layout layout = Layout::row_major(weight.dtype, sorted(weight.sizes));
  const std::vector<int64_t> strides = sorted(weight.strides);
  const void* data = weight.data;
  if (!weight.device.is_cpu() || strides != layout.strides) {
    const ArrayView permuted{weight.data, weight.dtype, layout.sizes, strides, weight.device};
    data = copies.emplace_back(Array::copy_of(permuted, Device{})).data();
  }
  return {{layout, static_cast<const std::byte*>(data)}, std::move(order)};
}

std::optional<std::vector<int>> required_order_in(const json& entry) {
  if (!entry.contains(kRequiredOrderKey)) return std::nullopt;
  std::vector<int> order = entry.at(kRequiredOrderKey);
  if (!graph::is_permutation(order, static_cast<int>(order.size())))
    fail("is invalid: an input has the axis order {}", bracketed(order));
  return order;
}

Executable executable_from(std::string_view graph) {
  Fusion fusion = fusion_from(graph);
  fusion.expect_varying_extents();
  return Executable(fusion);
}

}  // namespace

struct Model::State {
  explicit State(MappedFile mapped) : file(std::move(mapped)) {}

  std::vector<api::StoredWeight> read_inputs() {
    std::vector<api::StoredWeight> stored;
    for (const json& entry : json::parse(container.metadata.at(kInputsKey))) {
      const std::string name = entry.at("name");
      const size_t position = inputs.size() + stored.size();
      const bool is_updated = std::ranges::count(executable.updated_inputs(), position) != 0;
      if (!entry.contains("axis_order") && stored.empty()) {
        inputs.push_back({name, required_order_in(entry), is_updated});
        input_names.push_back(name);
        continue;
      }
      const api::StoredWeight& weight = stored.emplace_back(
          api::StoredWeight{container.tensors.at(name), entry.at("axis_order"), is_updated});
      if (!graph::is_permutation(weight.axis_order,
                                 static_cast<int>(weight.tensor.layout.sizes.size())))
        fail("is invalid: {} has the axis order {}", name, bracketed(weight.axis_order));
      weight_names.push_back(name);
    }
    return stored;
  }

  std::vector<Argument> joined(std::span<const Argument> given,
                               std::span<const Argument> placed) const {
    if (given.size() != inputs.size()) {
      fail("execute: the model takes {} inputs, {}, but was given {}", inputs.size(),
           bracketed(input_names), given.size());
    }
    std::vector<Argument> arguments(given.begin(), given.end());
    arguments.insert(arguments.end(), placed.begin(), placed.end());
    return arguments;
  }

  /// Calls `run` with the inputs and the weights.
  auto with_weights(std::span<const Argument> given, RunOptions options, const auto& run) {
    options.device = runtime::device_of(given, options.device);
    options.returns_views = false;
    const auto placed = weights.on(*options.device, options.stream);
    const std::vector<Argument> arguments = joined(given, placed->arguments);
    api::check_memory(inputs, given);
    return run(arguments, options);
  }

  MappedFile file;
  api::Container container = api::read_container(file.bytes());
  std::string signature = container.metadata.at(kSignatureKey);
  Executable executable = executable_from(container.metadata.at(kGraphKey));
  std::vector<api::ModelInput> inputs;
  std::vector<std::string> input_names;
  std::vector<std::string> weight_names;
  api::Weights weights{read_inputs()};
};

Model::Model(std::shared_ptr<State> state) : state_(std::move(state)) {}

const std::vector<std::string>& Model::input_names() const { return state_->input_names; }

const std::vector<std::string>& Model::weight_names() const { return state_->weight_names; }

std::vector<Array> Model::run(std::span<const Argument> inputs, const RunOptions& options) const {
  return state_->with_weights(inputs, options, [&](const auto& arguments, const RunOptions& own) {
    return state_->executable.run(arguments, own);
  });
}

void Model::run(std::span<const Argument> inputs, OutputAllocator& outputs,
                const RunOptions& options) const {
  state_->with_weights(inputs, options, [&](const auto& arguments, const RunOptions& own) {
    state_->executable.run(arguments, outputs, own);
  });
}

Report Model::explain(std::span<const Argument> inputs, std::string_view target) const {
  // Only addresses are read, so no weight need move.
  std::vector<Argument> weights = state_->weights.stored_arguments();
  const Device device = runtime::device_of(inputs, std::nullopt);
  for (Argument& weight : weights) std::get<ArrayView>(weight).device = device;
  return state_->executable.explain(state_->joined(inputs, weights), target);
}

bool Model::has_state() const { return state_->weights.has_state(); }

void Model::reset() const { state_->weights.reset_state(); }

const Executable& Model::executable() const { return state_->executable; }

const std::string& Model::signature() const { return state_->signature; }

Model load(const std::filesystem::path& path) try {
  return Model(std::make_shared<Model::State>(MappedFile(path)));
} catch (const Error& error) {
  fail("load: {} {}", path.string(), error.what());
} catch (const json::exception& error) {
  fail("load: {} was altered or damaged: {}", path.string(), error.what());
} catch (const std::logic_error& error) {
  fail("load: {} is invalid: {}", path.string(), error.what());
}

std::string graph_text(const Fusion& fusion) {
  return api::write_graph(api::Builder(fusion, "save").definition());
}

Fusion fusion_from(std::string_view text) {
  Fusion fusion;
  api::read_graph(text, fusion);
  return fusion;
}

void save(const Fusion& fusion, const ModelContents& contents,
          const std::function<void(std::span<const std::byte>)>& write) {
  const api::Definition& definition = api::Builder(fusion, "save").definition();
  graph::require_output("save", definition.graph);
  const size_t count = definition.graph.inputs().size();
  if (contents.names.size() != count || contents.weights.size() > count) {
    fail("save: the fusion has {} inputs, but there are {} names and {} weights", count,
         contents.names.size(), contents.weights.size());
  }

  api::Container container;
  std::vector<Array> copies;
  json inputs = json::array();
  for (const std::string& name : contents.names) inputs.push_back({{"name", name}});
  for (json& input : inputs) {
    const auto order = contents.required_orders.find(input.at("name"));
    if (order != contents.required_orders.end()) input[kRequiredOrderKey] = order->second;
  }
  for (size_t position = count - contents.weights.size();
       const ArrayView& view : contents.weights) {
    const api::StoredWeight weight = as_stored(view, copies);
    if (!container.tensors.emplace(contents.names[position], weight.tensor).second)
      fail("save: two weights are called {}", contents.names[position]);
    inputs[position++]["axis_order"] = weight.axis_order;
  }
  container.metadata = {{kGraphKey, graph_text(fusion)},
                        {kInputsKey, inputs.dump()},
                        {kSignatureKey, contents.signature}};
  api::write_container(container, write);
}

}  // namespace frit
