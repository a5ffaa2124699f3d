#include "kernel/lower/nibbles.h"

#include <algorithm>
#include <map>
#include <set>

#include "symbolic/rewrite.h"

namespace frit::kernel {
namespace {

using graph::Op;
using schedule::Use;
using sym::Expr;

constexpr int kNibbleBits = 4;
constexpr int kNibbleValues = 1 << kNibbleBits;
/// With fewer uses, widening the nibble and permuting cost as much as they save.
constexpr int kFewestTabulatedUses = 3;

/// Its operands, and the checks of the indices that its offset looks up.
std::vector<int> uses_read_by(const Use& use) {
  std::vector<int> read = use.operands;
  const auto add_lookups = [&](const Expr& expr) {
    sym::for_each_atom(expr, [&](const sym::Atom& atom) {
      if (atom.kind() == sym::Atom::Kind::Lookup) read.push_back(sym::source_of_lookup(atom));
    });
  };
  add_lookups(use.offset);
  std::ranges::for_each(use.index, add_lookups);
  std::ranges::for_each(use.condition, add_lookups);
  return read;
}

class NibbleFinder {
 public:
  NibbleFinder(const schedule::Trace& trace, const graph::Graph& graph, sym::Symbol variable)
      : trace_(trace),
        graph_(graph),
        variable_(variable),
        changes_(schedule::changes_with(trace, graph, variable)) {}

  std::vector<std::optional<Tabulated>> run() && {
    for (const Use& use : trace_.uses) {
      std::optional<Nibble> nibble;
      if (changes_[found_.size()] && use.condition.empty()) {
        nibble = inherited_by(use);
        if (!nibble) nibble = taken_by(use);
      }
      found_.push_back(nibble ? std::optional(Tabulated{*nibble}) : std::nullopt);
      for (const int read : uses_read_by(use)) {
        if (nibble_of(read) != nibble) pick(read);
      }
    }
    for (const int root : trace_.roots) pick(root);
    return std::move(found_);
  }

 private:
  std::optional<Nibble> nibble_of(int use) const {
    return found_[use] ? std::optional(found_[use]->nibble) : std::nullopt;
  }

  void pick(int use) {
    if (found_[use]) found_[use]->is_picked = true;
  }

  /// `x & 15`, or `x >> 4` of a byte.
  std::optional<Nibble> taken_by(const Use& use) const {
    const graph::Node& node = graph_[use.value];
    if (use.buffer || !is_integer(node.dtype) || use.operands.size() != 2) return std::nullopt;
    const auto* constant = graph_[trace_.uses[use.operands[1]].value].as<graph::Constant>();
    if (constant == nullptr) return std::nullopt;
    const uint64_t number = constant->value.bits;
    const auto width = static_cast<uint64_t>(8) * size_of(node.dtype);
    if (node.applies(Op::And) && number < kNibbleValues) return Nibble{use.operands[0], 0};
    if (node.applies(Op::ShiftRight) && number < width && number + kNibbleBits >= width)
      return Nibble{use.operands[0], static_cast<int>(number)};
    return std::nullopt;
  }

  /// The nibble through which all that differs between its lanes comes, if there is one.
  std::optional<Nibble> inherited_by(const Use& use) const {
    const graph::Node& node = graph_[use.value];
    if (use.buffer) {
      const Expr rest = sym::map_atoms(use.offset, [](const sym::Atom& atom) {
        return atom.kind() == sym::Atom::Kind::Lookup ? Expr() : Expr(atom);
      });
      if (rest.contains(variable_)) return std::nullopt;
    } else if (const auto* elementwise = node.as<graph::Elementwise>()) {
      if (graph::can_fail(elementwise->op, node.dtype)) return std::nullopt;
    } else if (!node.is<graph::Gather>()) {
      return std::nullopt;
    }
    std::set<std::optional<Nibble>> nibbles;
    for (const int read : uses_read_by(use)) {
      if (changes_[read]) nibbles.insert(nibble_of(read));
    }
    return nibbles.size() == 1 ? *nibbles.begin() : std::nullopt;
  }

  const schedule::Trace& trace_;
  const graph::Graph& graph_;
  sym::Symbol variable_;
  std::vector<bool> changes_;
  std::vector<std::optional<Tabulated>> found_;
};

}  // namespace

std::vector<std::optional<Tabulated>> tabulate(const schedule::Trace& trace,
                                               const graph::Graph& graph, const Lanes& lanes,
                                               const Target& target) {
  const auto takes_bits = [&](const Use& use) {
    return graph[use.value].applies(Op::And) || graph[use.value].applies(Op::ShiftRight);
  };
  const auto gathers = [&](const Use& use) { return graph[use.value].is<graph::Gather>(); };
  // Picking from two registers costs as much as arithmetic does, but far less than a gather.
  const bool pays = target.registers_in_table == 1 ||
                    (target.registers_in_table > 1 && std::ranges::any_of(trace.uses, gathers));
  if (!pays || lanes.count < kNibbleValues || std::ranges::none_of(trace.uses, takes_bits)) {
    return std::vector<std::optional<Tabulated>>(trace.uses.size());
  }
  auto found = NibbleFinder(trace, graph, lanes.variable.value()).run();

  std::map<Nibble, int> use_counts;
  std::set<Nibble> unfit;
  for (size_t k = 0; k < found.size(); ++k) {
    if (!found[k]) continue;
    const graph::Node& node = graph[trace.uses[k].value];
    const auto fits = [&](DType dtype) {
      return size_of(dtype) * lanes.count <= target.registers_in_table * target.vector_bytes;
    };
    ++use_counts[found[k]->nibble];
    // A gather that fails picks its indices, a word at a time.
    if ((found[k]->is_picked && !(is_floating(node.dtype) && fits(node.dtype))) ||
        (node.is<graph::Gather>() && !fits(DType::Int32))) {
      unfit.insert(found[k]->nibble);
    }
  }
  for (std::optional<Tabulated>& each : found) {
    if (each && (unfit.contains(each->nibble) || use_counts[each->nibble] < kFewestTabulatedUses))
      each.reset();
  }
  return found;
}

}  // namespace frit::kernel
