#include "schedule/ir/trace.h"

#include <algorithm>
#include <utility>

#include "schedule/ir/views.h"
#include "symbolic/simplify.h"

namespace frit::schedule {
namespace {

using graph::Node;
using graph::Value;
using sym::Expr;

/// An element, wanted under a condition.
struct Request {
  Value value;
  Index index;
  Condition condition;

  friend auto operator<=>(const Request&, const Request&) = default;
};

/// The pieces of a cat from `first` to `last`, both included.
struct Pieces {
  size_t first = 0;
  size_t last = 0;
};

class Tracer {
 public:
  Tracer(const Segment& segment, const std::map<Value, Placement>& held, const sym::Scope& scope,
         Reductions reductions)
      : segment_(segment),
        graph_(segment.graph),
        held_(held),
        scope_(scope),
        reductions_(reductions) {}

  Trace run(std::span<const Element> elements) && {
    for (const Element& element : elements) {
      trace_.roots.push_back(element.copy ? load_copy(element)
                                          : follow({element.value, element.index, {}}));
    }
    return std::move(trace_);
  }

 private:
  /// A use that waits for its operands.
  struct Frame {
    Use use;
    std::vector<Request> operands;
    /// For a gather: its check is done, and its one operand is now the source's element.
    bool is_checked = false;
  };

  int load_copy(const Element& element) {
    const Placement& copy = element.copy.value();
    const Use load{.value = element.value,
                   .index = element.index,
                   .buffer = copy.buffer,
                   .offset = copy.offset(element.index, scope_)};
    const auto [place, is_new] =
        copies_.try_emplace({copy.buffer, load.offset}, static_cast<int>(trace_.uses.size()));
    if (is_new) trace_.uses.push_back(load);
    return place->second;
  }

  int follow(Request request) {
    std::vector<Frame> stack;
    std::optional<int> done = open(std::move(request), stack);
    while (!stack.empty()) {
      Frame& frame = stack.back();
      if (done) frame.use.operands.push_back(*done);
      if (frame.use.operands.size() < frame.operands.size()) {
        done = open(std::move(frame.operands[frame.use.operands.size()]), stack);
        continue;
      }
      done = close(stack);
    }
    return done.value_or(0);
  }

  /// Ends the frame on top, whose operands are all known, and gives its use. A gather instead goes
  /// on from its index to its source.
  std::optional<int> close(std::vector<Frame>& stack) {
    Frame& frame = stack.back();
    Request request{frame.use.value, frame.use.index, frame.use.condition};
    const Node& node = graph_[request.value];
    const int use = frame.is_checked ? frame.use.operands[0] : static_cast<int>(trace_.uses.size());
    if (!frame.is_checked) {
      trace_.uses.push_back(frame.use);
      if (const auto* gather = node.as<graph::Gather>(); gather != nullptr && !frame.use.buffer) {
        request.value = node.operands[0];
        request.index[gather->axis] = looked_up(trace_, graph_, use, scope_);
        frame.operands = {std::move(request)};
        frame.use.operands.clear();
        frame.is_checked = true;
        return std::nullopt;
      }
    }
    known_[std::move(request)] = use;
    stack.pop_back();
    return use;
  }

  static Request first_element(const Node& node, Request request) {
    request.value = node.operands[0];
    const auto* reduce = node.as<graph::Reduce>();
    if (reduce != nullptr && reduce->blocks) {
      Expr& position = request.index[reduce->blocks->axis];
      position = position * reduce->blocks->size;
    }
    return request;
  }

  /// The use that answers `request`, if there is one already. Otherwise starts one on the stack.
  std::optional<int> open(Request request, std::vector<Frame>& stack) {
    const Pieces pieces = pass_through_views(request);
    const Node& node = graph_[request.value];
    if (node.rank() == 0) request.condition.clear();
    if (const auto found = known_.find(request); found != known_.end()) return found->second;

    Frame frame{{request.value, request.index, request.condition}};
    if (const std::optional<Placement> placement = placement_of(request.value)) {
      frame.use.buffer = placement->buffer;
      frame.use.offset = placement->offset(request.index, scope_under(request.condition));
    } else if (node.is<graph::Cat>()) {
      choose_among(pieces, request, frame);
    } else if (node.is<graph::Gather, graph::Scatter>()) {
      frame.operands.push_back({node.operands[1], request.index, request.condition});
    } else if (node.is<graph::Reduce, graph::Scan>()) {
      if (reductions_ == Reductions::SeenThrough)
        frame.operands.push_back(first_element(node, request));
    } else if (!node.is<graph::Matmul>()) {
      for (const Value operand : node.operands) {
        frame.operands.push_back(
            {operand, graph_[operand].rank() == 0 ? Index() : request.index, request.condition});
      }
    }
    stack.push_back(std::move(frame));
    return std::nullopt;
  }

  /// Moves `request` back to the first node that takes a step. If that is a cat, gives its pieces.
  Pieces pass_through_views(Request& request) {
    while (!held_.contains(request.value)) {
      const Node& node = graph_[request.value];
      if (node.is_view()) {
        request.index = index_in_operand(graph_, node, std::move(request.index),
                                         scope_under(request.condition));
        request.value = node.operands[0];
      } else if (node.is<graph::Cat>()) {
        const Pieces pieces = possible_pieces(request);
        if (pieces.first != pieces.last) return pieces;
        request = in_piece(request, pieces.first);
      } else {
        break;
      }
    }
    return {};
  }

  /// Bisects, so that a wide cat costs a few proofs.
  Pieces possible_pieces(const Request& request) {
    const sym::Scope& scope = scope_under(request.condition);
    const size_t count = graph_[request.value].operands.size();
    Pieces pieces{0, count - 1};
    for (size_t unproved = count; unproved - pieces.first > 1;) {
      const size_t middle = (pieces.first + unproved) / 2;
      (scope.proves(reaches(request, middle)) ? pieces.first : unproved) = middle;
    }
    for (size_t unproved = pieces.first; unproved < pieces.last;) {
      const size_t middle = (unproved + pieces.last) / 2;
      if (scope.proves(-reaches(request, middle + 1) - 1)) {
        pieces.last = middle;
      } else {
        unproved = middle + 1;
      }
    }
    return pieces;
  }

  void choose_among(Pieces pieces, const Request& request, Frame& frame) {
    for (size_t piece = pieces.first; piece <= pieces.last; ++piece) {
      Request operand = in_piece(request, piece);
      if (piece > pieces.first) operand.condition.push_back(frame.use.boundaries.back());
      if (piece < pieces.last) {
        frame.use.boundaries.push_back(reaches(request, piece + 1));
        operand.condition.push_back(-frame.use.boundaries.back() - 1);
      }
      std::ranges::sort(operand.condition);
      frame.operands.push_back(std::move(operand));
    }
  }

  /// Non-negative where the index is in `piece` or beyond it.
  Expr reaches(const Request& request, size_t piece) {
    const int axis = graph_[request.value].as<graph::Cat>()->axis;
    return sym::simplify_test(request.index[axis] - segment_.piece_starts(request.value)[piece],
                              scope_);
  }

  Request in_piece(Request request, size_t piece) {
    const Node& cat = graph_[request.value];
    const int axis = cat.as<graph::Cat>()->axis;
    const bool is_single = graph_[cat.operands[piece]].shape[axis] == 1;
    request.index[axis] =
        is_single ? 0 : request.index[axis] - segment_.piece_starts(request.value)[piece];
    request.value = cat.operands[piece];
    return request;
  }

  std::optional<Placement> placement_of(Value value) const {
    if (const auto found = held_.find(value); found != held_.end()) return found->second;
    const auto* input = graph_[value].as<graph::TensorInput>();
    if (input == nullptr) return std::nullopt;
    return Placement{{Buffer::Kind::Input, input->position},
                     segment_.input_strides[input->position]};
  }

  const sym::Scope& scope_under(const Condition& condition) {
    if (condition.empty()) return scope_;
    const auto [place, is_new] = scopes_.try_emplace(condition, scope_);
    if (is_new) {
      for (const Expr& test : condition) place->second = place->second.with_fact(test);
    }
    return place->second;
  }

  const Segment& segment_;
  const graph::Graph& graph_;
  const std::map<Value, Placement>& held_;
  const sym::Scope& scope_;
  Reductions reductions_;
  Trace trace_;
  std::map<Request, int> known_;
  std::map<std::pair<Buffer, Expr>, int> copies_;
  std::map<Condition, sym::Scope> scopes_;
};

}  // namespace

std::vector<Expr> Trace::boundaries() const {
  std::vector<Expr> all;
  for (const Use& use : uses) all.insert(all.end(), use.boundaries.begin(), use.boundaries.end());
  return all;
}

Trace trace(const Segment& segment, const std::map<Value, Placement>& held,
            std::span<const Element> elements, const sym::Scope& scope, Reductions reductions) {
  return Tracer(segment, held, scope, reductions).run(elements);
}

Expr looked_up(const Trace& trace, const graph::Graph& graph, int use, const sym::Scope& scope) {
  Expr loops;
  for (const sym::LoopRange& loop : scope.loops()) {
    if (changes_with(trace, graph, loop.variable)[use]) loops = loops + loop.variable;
  }
  return sym::lookup(indexed_extent(graph, trace.uses[use].value), use, loops);
}

const Expr& indexed_extent(const graph::Graph& graph, Value value) {
  const Node& node = graph[value];
  const auto* gather = node.as<graph::Gather>();
  return graph[node.operands[0]]
      .shape[gather != nullptr ? gather->axis : node.as<graph::Scatter>()->axis];
}

std::optional<int> piece_among_zeros(const Trace& trace, const graph::Graph& graph,
                                     const Use& use) {
  if (use.boundaries.empty()) return std::nullopt;
  std::vector<int> pieces = use.operands;
  std::erase_if(pieces, [&](int piece) {
    const auto* constant = graph[trace.uses[piece].value].as<graph::Constant>();
    return constant != nullptr && constant->value.bits == 0;
  });
  return pieces.size() == 1 ? std::optional(pieces[0]) : std::nullopt;
}

bool awaits_stage(const Use& use, const graph::Graph& graph) {
  return !use.buffer && graph[use.value].is<graph::Reduce, graph::Scan, graph::Matmul>();
}

std::vector<bool> changes_with(const Trace& trace, const graph::Graph& graph,
                               sym::Symbol variable) {
  const auto mentions = [&](const Expr& expr) { return expr.contains(variable); };
  std::vector<bool> changes;
  changes.reserve(trace.uses.size());
  for (const Use& use : trace.uses) {
    const bool goes_by_index = graph[use.value].is<graph::Iota>() || awaits_stage(use, graph);
    changes.push_back(mentions(use.offset) || std::ranges::any_of(use.boundaries, mentions) ||
                      (goes_by_index && std::ranges::any_of(use.index, mentions)) ||
                      std::ranges::any_of(use.operands, [&](int k) -> bool { return changes[k]; }));
  }
  return changes;
}

int cost(const Use& use, const graph::Graph& graph) {
  if (use.buffer) return 1;
  if (const auto* elementwise = graph[use.value].as<graph::Elementwise>()) {
    return graph::info(elementwise->op).cost;
  }
  return static_cast<int>(use.boundaries.size());
}

int cost(const Trace& trace, const graph::Graph& graph) {
  int total = 0;
  for (const Use& use : trace.uses) total += cost(use, graph);
  return total;
}

}  // namespace frit::schedule
