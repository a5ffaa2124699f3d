#include "script/script.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "check/buffers/arguments.h"
#include "check/compare.h"
#include "check/environment.h"
#include "check/errors.h"
#include "check/schedules.h"
#include "frit/error.h"
#include "script/definition.h"
#include "shrink/edits.h"
#include "support/text.h"

namespace frit::fuzz {
namespace {

constexpr std::string_view kHarness =
#include "harness.inc"
    ;

/// Positions among the graph's outputs. Python gives those that are returned before the updates.
std::vector<int> order_of_results(const graph::Graph& graph) {
  std::vector<int> order;
  for (const bool wants_updates : {false, true}) {
    for (int position = 0; const graph::Output& output : graph.outputs()) {
      if (output.updates.has_value() == wants_updates) order.push_back(position);
      ++position;
    }
  }
  return order;
}

/// As the harness computes it. `RAISES` if the interpreter raises an error.
std::string checksum_of(const Case& test, const Arguments& arguments) {
  const auto results = expected_results(test, arguments.values());
  if (!results) return "RAISES";
  uint64_t sum = 0;
  uint64_t weight = 1;
  for (const int position : order_of_results(test.graph)) {
    const Array& result = (*results)[position];
    for (int64_t k = 0, count = result.layout().element_count() * parts_in(result.layout().dtype);
         k < count; ++k, weight += 2) {
      const Literal value = element(result, k);
      const bool is_nan = is_floating(value.dtype) && std::isnan(std::get<double>(value.number()));
      sum += weight * (is_nan ? ~uint64_t{0} : value.bits);
    }
  }
  return strformat("{:#x}", sum);
}

std::string spell_memory(std::span<const std::byte> memory, bool is_writable) {
  constexpr size_t kBytesPerLine = 48;
  const auto offset = reinterpret_cast<uintptr_t>(memory.data()) % sysconf(_SC_PAGESIZE);
  std::string text =
      strformat(R"(guarded({}, is_writable={}, digits=""")", offset, spell_number(is_writable));
  for (size_t k = 0; k < memory.size(); ++k) {
    text +=
        strformat("{}{:02x}", k % kBytesPerLine == 0 ? "\n" : "", std::to_integer<int>(memory[k]));
  }
  return text + R"("""))";
}

/// The body of a function that returns the call's arguments.
std::string spell_arguments(const graph::Graph& graph, const Call& call,
                            const Arguments& arguments) {
  std::string memories;
  std::string list;
  for (size_t position = 0; position < call.size(); ++position) {
    const auto* recipe = std::get_if<TensorRecipe>(&call[position]);
    if (const auto* z = std::get_if<ComplexNumber>(&call[position])) {
      list += strformat("        complex({}, {}),\n", spell_number(z->real), spell_number(z->imag));
      continue;
    }
    if (recipe == nullptr) {
      // A graph converts a number that does not fit its input, but a `FusionDefinition` refuses it.
      const DType dtype = graph[graph.inputs()[position]].dtype;
      const Number number =
          Literal::of(std::get<Number>(call[position]), part_dtype(dtype)).number();
      list += strformat("        {},\n", spell_number(number));
      continue;
    }
    const size_t owner = recipe->overlap ? recipe->overlap->position : position;
    const std::span<const std::byte> memory = arguments.tensor(owner).memory();
    if (owner == position) {
      memories += strformat("    m{} = {}\n", owner, spell_memory(memory, recipe->is_updated));
    }
    const auto& view = std::get<ArrayView>(arguments.values()[position]);
    const auto origin = (static_cast<std::byte*>(view.data) - memory.data()) / size_of(view.dtype);
    list += strformat("        Strided(m{}, '{}', {}, {}, {}),\n", owner, view.dtype, origin,
                      bracketed(view.sizes), bracketed(view.strides));
  }
  return strformat("{}    return [\n{}    ]\n", memories, list);
}

std::string spell_schedule(const graph::Graph& graph, schedule::Commands commands) {
  std::string tensors;
  std::string calls;
  for (schedule::Command& command : commands) {
    // A schedule takes no scalar, but the same node as a tensor.
    if (const graph::Value* x = tensor_of(command); x != nullptr && graph[*x].rank() == 0) {
      tensors += strformat("    {0} = fd.ops.full([], {0}, {0}.dtype())\n", *x);
    }
    calls += strformat("    stages()[{}].{}\n", command.stage, spell(command.action));
  }
  return strformat("{}\n\ndef commands(stages):\n    \"A schedule by hand.\"\n{}", tensors, calls);
}

std::string spell_checker(const Case& test) {
  std::vector<std::string> tolerances;
  std::vector<int> updated;
  for (const int position : order_of_results(test.graph)) {
    const graph::Output& output = test.graph.outputs()[position];
    const Accuracy& accuracy = test.accuracies[output.value.id];
    tolerances.push_back(strformat("({}, {})", accuracy.ulps, spell_number(accuracy.may_overflow)));
    if (output.updates) updated.push_back(*output.updates);
  }
  return strformat("checker = Checker(fd, '{}', tolerances={}, updated={}{})\n", test.device,
                   bracketed(tolerances), bracketed(updated),
                   test.schedule ? ", commands=commands" : "");
}

/// The updated inputs that the call may not write at all, since it raises an error first.
std::vector<int> untouched_inputs(const Case& test, const Arguments& arguments) {
  std::vector<int> positions;
  if (expected_results(test, arguments.values())) return positions;
  for (const auto& [position, states] : states_after_error(test, arguments.values())) {
    if (states.size() == 1) positions.push_back(position);
  }
  return positions;
}

/// The fuzzer skips such a call. A fault in the compiler is for the script to show.
bool is_refused(const Case& test, const Arguments& arguments) {
  try {
    return test.schedule && !is_legal(*test.schedule, test, arguments.values());
  } catch (const InternalError&) {
    return false;
  }
}

}  // namespace

std::string python_script(const Case& test, std::string_view heading) {
  const ScopedEnvironment environment(test);
  const PythonDefinition definition = spell_definition(test.graph);

  std::string text = strformat("# {}\n", heading);
  for (const std::string& lack : definition.lacks) {
    text += strformat("# Python cannot spell {}, so this may not fail as the fuzzer does.\n", lack);
  }
  const std::string settings = join(environment.settings(), ", ", [](const auto& setting) {
    return strformat("{}='{}'", setting.first, setting.second);
  });
  text += strformat("\n{}\n\nsuggest({})\n\n{}", kHarness, settings, definition.source);
  if (test.schedule) text += spell_schedule(test.graph, *test.schedule);

  std::string checks = spell_checker(test);
  for (size_t call = 0; call < test.calls.size(); ++call) {
    const Arguments arguments(test.calls[call]);
    if (is_refused(test, arguments)) continue;
    text += strformat("\n\ndef call{}():\n{}", call,
                      spell_arguments(test.graph, test.calls[call], arguments));
    checks += strformat("checker.check(call{}(), checksum={}, untouched={})\n", call,
                        definition.lacks.empty() ? checksum_of(test, arguments) : "None",
                        bracketed(untouched_inputs(test, arguments)));
  }
  return strformat("{}\n\n{}", text, checks);
}

}  // namespace frit::fuzz
