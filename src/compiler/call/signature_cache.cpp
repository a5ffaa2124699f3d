#include "compiler/call/signature_cache.h"

#include <bit>
#include <set>
#include <utility>

#include "graph/passes/rebuild.h"
#include "runtime/placement.h"
#include "support/hash.h"

namespace frit::compiler {
namespace {

/// Binding a plan again is cheap, so a full cache just starts afresh.
constexpr size_t kMostSignatures = 512;

/// Every atom in the graph's sizes. They nest in one another, so each is opened once.
std::set<sym::Atom> atoms_in_sizes(const graph::Graph& graph) {
  std::vector<sym::Expr> pending;
  for (const graph::Node& node : graph.nodes()) {
    graph::map_sizes(node.operation,
                     [&](const sym::Expr& size) { return pending.emplace_back(size); });
  }
  std::set<sym::Atom> atoms;
  while (!pending.empty()) {
    const sym::Expr expr = std::move(pending.back());
    pending.pop_back();
    for (const sym::Term& term : expr.terms()) {
      for (const sym::Atom& atom : term.factors) {
        if (!atoms.insert(atom).second) continue;
        pending.insert(pending.end(), atom.operands().begin(), atom.operands().end());
      }
    }
  }
  return atoms;
}

int64_t word_for(Device device) {
  return int64_t{device.index} << 8 | static_cast<int64_t>(device.kind);
}

int64_t bits_of(const Number& number) {
  if (const auto* real = std::get_if<double>(&number)) return std::bit_cast<int64_t>(*real);
  return std::visit([](auto value) { return static_cast<int64_t>(value); }, number);
}

}  // namespace

SignatureCache::SignatureCache(const graph::Graph& graph) {
  const std::set<sym::Atom> atoms = atoms_in_sizes(graph);
  for (const graph::Value input : graph.inputs()) {
    const auto* scalar = graph[input].as<graph::ScalarInput>();
    is_used_in_shapes_.push_back(
        scalar != nullptr && atoms.contains(sym::Atom(scalar->symbol)) ? 1 : 0);
  }
}

template <typename Visit>
void SignatureCache::for_each_word(const Call& call, Visit visit) const {
  const std::span<const Argument> arguments = call.arguments;
  visit((call.device ? word_for(*call.device) << 2 | 2 : 0) | (call.inputs_overlap ? 1 : 0));
  for (size_t position = 0; position < arguments.size(); ++position) {
    if (const auto* array = std::get_if<ArrayView>(&arguments[position])) {
      const bool is_on_cpu = array->device.is_cpu();
      visit(std::ssize(array->sizes) << 32 | std::ssize(array->strides) << 8 |
            (is_on_cpu ? 0 : 0x80) | static_cast<int64_t>(array->dtype));
      if (!is_on_cpu) visit(word_for(array->device) << 8 | runtime::alignment_of(array->data));
      for (const int64_t size : array->sizes) visit(size);
      for (const int64_t stride : array->strides) visit(stride);
    } else if (const auto* number = std::get_if<Number>(&arguments[position])) {
      visit(-1 - static_cast<int64_t>(number->index()));
      if (position < is_used_in_shapes_.size() && is_used_in_shapes_[position] != 0) {
        visit(bits_of(*number));
      }
    } else {
      visit(-1 - static_cast<int64_t>(std::variant_size_v<Number>));
    }
  }
}

uint64_t SignatureCache::hash(const Call& call) const {
  uint64_t result = 0;
  for_each_word(call, [&](int64_t word) { result = hash_combine(result, word); });
  return result;
}

bool SignatureCache::matches(const Entry& entry, const Call& call) const {
  const std::vector<int64_t>& signature = entry.signature;
  size_t length = 0;
  bool is_equal = true;
  for_each_word(call, [&](int64_t word) {
    is_equal = is_equal && length < signature.size() && signature[length] == word;
    ++length;
  });
  return is_equal && length == signature.size();
}

std::shared_ptr<const runtime::BoundPlan> SignatureCache::find(const Call& call) {
  const std::lock_guard lock(mutex_);
  if (latest_ == nullptr || !matches(*latest_, call)) {
    const auto found = entries_.find(hash(call));
    if (found == entries_.end() || !matches(found->second, call)) return nullptr;
    latest_ = &found->second;
  }
  return latest_->plan;
}

void SignatureCache::insert(const Call& call, std::shared_ptr<const runtime::BoundPlan> plan) {
  Entry entry{.plan = std::move(plan)};
  for_each_word(call, [&](int64_t word) { entry.signature.push_back(word); });
  const std::lock_guard lock(mutex_);
  if (entries_.size() == kMostSignatures) entries_.clear();
  latest_ = &(entries_[hash(call)] = std::move(entry));
}

}  // namespace frit::compiler
