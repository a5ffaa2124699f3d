#include "schedule/ir/schedule.h"
#include "support/fail.h"

namespace frit::schedule {
namespace {

/// The tensor that goes into a result, or the buffer of partial results that stands for it.
std::string operand_name(const Schedule& schedule, int stage, graph::Value operand) {
  for (const int source : schedule[stage].sources) {
    for (const Result& held : schedule[source].results) {
      if (held.is_partial() && held.element.value == operand) {
        return buffer_name(schedule, held.layout.buffer);
      }
    }
  }
  return to_string(operand);
}

void print(const Schedule& schedule, int stage, size_t indent, std::string& text) {
  const auto line = [&](const std::string& content) {
    text += std::string(2 * indent, ' ') + content + "\n";
  };
  for (int depth = 0; depth <= schedule[stage].rank(); ++depth) {
    if (const std::optional<Flag>& flag = schedule[stage].runs_if;
        flag && depth == schedule[stage].rank()) {
      line(strformat("if {}[{}]:", buffer_name(schedule, flag->buffer), flag->offset));
      ++indent;
    }
    for (const int inner : schedule.stages_at({stage, depth})) print(schedule, inner, indent, text);
    if (depth == schedule[stage].rank()) break;
    const Axis& axis = schedule[stage].axes[depth];
    line(strformat("for {} < {}: {}{}{}{}{}{}{}{}", axis.variable, axis.extent,
                   axis.role == Role::Parallel  ? ""
                   : axis.role == Role::Reduced ? "reduced, "
                                                : "in order, ",
                   binding_name(axis), axis.lanes > 1 ? strformat(" of {}", axis.lanes) : "",
                   axis.threads > 1 ? strformat(", {} threads", axis.threads) : "",
                   axis.rounds > 1 ? strformat(", {} rounds", axis.rounds) : "",
                   axis.batch > 1 ? strformat(", {} rounds at a time", axis.batch) : "",
                   axis.peeled != 0 ? ", peeled" : "",
                   axis.is_partitioned ? ", piece by piece" : ""));
    ++indent;
  }
  for (const Prefetch& prefetch : schedule[stage].prefetches) {
    line(strformat("prefetch {}[{}{}]{}", buffer_name(schedule, prefetch.buffer),
                   prefetch.follows_loads ? "each load + " : "", prefetch.offset,
                   prefetch.loop ? strformat(", once for each {}", *prefetch.loop) : ""));
  }
  const sym::Scope scope = schedule.scope_of_body(stage);
  for (const Result& result : schedule[stage].results) {
    const graph::Node& node = schedule.graph()[result.tensor];
    const auto* contract = result.as<Result::Contract>();
    const auto spell = [&](const Element& element) {
      return (element.copy ? buffer_name(schedule, element.copy->buffer)
                           : operand_name(schedule, stage, element.value)) +
             bracketed(element.index);
    };
    line(strformat(
        "{}[{}] {} {}{}{}", buffer_name(schedule, result.layout.buffer),
        result.layout.offset(result.destination, scope),
        result.is<Result::Store>() ? "=" : strformat("<- {} of", name_of(node.operation)),
        spell(result.element), contract != nullptr ? " and " + spell(contract->factor) : "",
        result.layout.may_stream ? ", streamed" : ""));
  }
}

}  // namespace

std::string buffer_name(const Schedule& schedule, Buffer buffer) {
  switch (buffer.kind) {
    case Buffer::Kind::Input: return schedule.segment().input_names[buffer.position];
    case Buffer::Kind::Output: return schedule.segment().output_names[buffer.position];
    case Buffer::Kind::Scratch: return strformat("scratch{}", buffer.position);
  }
  unreachable();
}

std::string to_string(const Schedule& schedule) {
  std::string text;
  for (int stage = 0; stage < schedule.stage_count(); ++stage) {
    if (!schedule[stage].anchor) print(schedule, stage, 0, text);
  }
  return text;
}

}  // namespace frit::schedule
