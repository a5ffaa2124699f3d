#include "plan/host_integers.h"

#include <set>

#include "segment/places/starts.h"
#include "support/literal.h"

namespace frit::plan {

using graph::Value;
using runtime::HostInteger;

int HostIntegers::position_of(Value value) {
  std::set<Value> missing;
  for (std::vector<Value> pending = {value}; !pending.empty();) {
    const Value next = pending.back();
    pending.pop_back();
    if (positions_.contains(next) || !missing.insert(next).second) continue;
    pending.insert(pending.end(), graph_[next].operands.begin(), graph_[next].operands.end());
  }
  for (const Value next : missing) {
    positions_[next] = static_cast<int>(list_.size());
    list_.push_back(integer_for(graph_[next]));
  }
  return positions_.at(value);
}

HostInteger HostIntegers::integer_for(const graph::Node& node) const {
  if (const auto* input = node.as<graph::ScalarInput>()) {
    return {HostInteger::Input{input->position}, node.dtype};
  }
  if (const auto* size = node.as<graph::SizeValue>()) return {HostInteger::Size{size->value}};
  if (const auto* constant = node.as<graph::Constant>()) {
    const Literal wide = Literal::of(constant->value.number(), DType::Int64);
    return {HostInteger::Size{std::get<int64_t>(wide.number())}};
  }
  HostInteger::Formula formula{segment::host_operator(graph_, node)};
  for (size_t k = 0; k < node.operands.size(); ++k) {
    formula.operands[k] = positions_.at(node.operands[k]);
  }
  return {formula, node.dtype};
}

}  // namespace frit::plan
