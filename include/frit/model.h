#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "frit/array.h"
#include "frit/fusion.h"
#include "frit/report.h"

namespace frit {

/// A fusion with its weights, from a file that `frit.export` or `save` wrote.
///
///   const frit::Model model = frit::load("encoder.frit");
///   const std::vector<frit::Array> hidden = model.run(inputs);
///
/// The weights that it updates, such as a KV cache, are its *state*, and last between calls. Copies
/// of a model share that. Any number of threads may run one that has no state.
class Model {
 public:
  /// The names of its inputs, in the order in which `run` takes them.
  const std::vector<std::string>& input_names() const;
  /// Those of its weights, which follow the inputs in a report.
  const std::vector<std::string>& weight_names() const;

  /// As for an `Executable`. A call on another device than the last first copies the weights there.
  std::vector<Array> run(std::span<const Argument> inputs, const RunOptions& options = {}) const;
  void run(std::span<const Argument> inputs, OutputAllocator& outputs,
           const RunOptions& options = {}) const;
  Report explain(std::span<const Argument> inputs, std::string_view target = {}) const;

  bool has_state() const;
  /// Gives the state the values that it has in the file.
  void reset() const;

  /// The fusion alone, which takes the weights after the inputs.
  const Executable& executable() const;
  /// What the front end that saved it needs in order to arrange arguments and results.
  const std::string& signature() const;

 private:
  friend Model load(const std::filesystem::path& path);
  struct State;

  explicit Model(std::shared_ptr<State> state);

  std::shared_ptr<State> state_;
};

/// Maps the file, which must not be overwritten in place while the model lives. Raises an error if
/// it cannot be read, or is truncated, altered or of a newer format.
Model load(const std::filesystem::path& path);

/// A fusion's graph as a model's file has it, and back. The graph's shapes and errors are all
/// there, but not the tests that operators make of a call's scalars, such as that a fill value
/// fits.
std::string graph_text(const Fusion& fusion);
Fusion fusion_from(std::string_view text);

struct ModelContents {
  /// One for each input of the fusion. Those of the weights must differ.
  std::vector<std::string> names;
  /// For its last inputs.
  std::span<const ArrayView> weights;
  std::string signature;
  /// By name, the inputs that a call must pass with no gaps, and their axes from the outermost.
  std::map<std::string, std::vector<int>> required_orders = {};
};

/// Passes the bytes of a model's file to `write`, in order. Loops and collectives are refused.
void save(const Fusion& fusion, const ModelContents& contents,
          const std::function<void(std::span<const std::byte>)>& write);

}  // namespace frit
