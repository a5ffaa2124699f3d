#include "segment/chains/chains.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "graph/matmul.h"
#include "schedule/ir/epilogue.h"
#include "schedule/ir/segment.h"
#include "segment/chains/find.h"
#include "segment/chains/masks.h"
#include "segment/chains/parts.h"
#include "support/transformed.h"

namespace frit::segment {
namespace {

bool reduces_other_axes(const Node& consumer) {
  return consumer.is<Reduce>() && consumer.as<Reduce>()->axes.size() > 1;
}

class ChainWriter {
 public:
  ChainWriter(const Example& example, FoundChains found)
      : example_(example), found_(std::move(found)), only_users_(source_.size()) {
    for (const Chain& chain : found_.chains) {
      for (const Consumer& consumer : chain.consumers) chain_of_[consumer.node] = &chain;
      for (const Chain::Input& input : chain.inputs) read_by_chains_.insert(input.source);
    }
    const std::vector<int> uses = graph::count_uses(source_);
    for (const Value value : source_.values()) {
      for (const Value operand : source_[value].operands) {
        if (uses[operand.id] == 1 && uses[value.id] > 0) only_users_[operand.id] = value;
      }
    }
  }

  graph::Rewritten run() && {
    result_.images.resize(source_.size());
    for (const Value input : source_.inputs()) copy(input);
    for (const Value value : source_.values()) {
      if (!found_.scores.contains(value)) copy(value);
    }
    result_.add_outputs(source_);
    return std::move(result_);
  }

 private:
  bool is_copied(Value value) const { return result_.images[value.id].id >= 0; }

  /// Adds `root` after all that it needs. A consumer needs the inputs of its whole chain.
  void copy(Value root) {
    for (std::vector<Value> pending = {root}; !pending.empty();) {
      const Value value = pending.back();
      const auto chain = chain_of_.find(value);
      std::vector<Value> needs = source_[value].operands;
      if (chain != chain_of_.end()) {
        needs.clear();
        for (const Chain::Input& input : chain->second->inputs) needs.push_back(input.source);
      }
      std::erase_if(needs, [&](Value need) { return is_copied(need); });
      pending.insert(pending.end(), needs.rbegin(), needs.rend());
      if (!needs.empty()) continue;
      pending.pop_back();
      if (is_copied(value)) continue;
      if (chain != chain_of_.end()) {
        add_chain(*chain->second);
      } else {
        add_copy(value);
      }
    }
  }

  Value add_copy(Value value) {
    const Node& node = source_[value];
    result_.images[value.id] = graph_.add(node.operation, result_.images_of(node.operands));
    result_.credit(value);
    return result_.images[value.id];
  }

  void add_chain(const Chain& chain) {
    columns_ = chain.shape.back();
    const int64_t count = count_parts(chain, example_);
    std::vector<Value> results = count == 1 ? add_frame(chain) : add_in_parts(chain, count);
    for (size_t k = 0; k < results.size(); ++k) {
      if (chain.consumers[k].row_groups > 1) {
        results[k] = add_partial(results[k]);
      } else {
        add_result(chain.consumers[k], results[k], count == 1);
      }
    }
    // The nodes of the kernel are consecutive, and end here.
    for (size_t k = 0; const Consumer& consumer : chain.consumers) {
      if (consumer.row_groups > 1)
        add_result(consumer, add_sum_of_groups(consumer, results[k]), false);
      finish_reduction(consumer);
      ++k;
    }
  }

  Value add_partial(Value result) {
    return graph_.add(graph::Boundary{.reason = kPartialResults, .is_row_major = true}, {result});
  }

  std::vector<Value> add_in_parts(const Chain& chain, int64_t count) {
    std::vector<std::vector<Value>> parts;
    for (const Chain& part : divide_columns(chain, count)) {
      for (Value& output : parts.emplace_back(add_frame(part))) output = add_partial(output);
    }
    const Graph& frame = chain.frame.graph;
    std::vector<Value> inputs;
    for (size_t k = 0; k < chain.inputs.size(); ++k)
      inputs.push_back(add_input(chain.inputs[k], frame[frame.inputs()[k]].shape));
    return merge_parts(chain, parts, inputs, result_);
  }

  /// Gives its outputs.
  std::vector<Value> add_frame(Chain chain) {
    skip_masked_blocks(chain);
    const Graph& frame = chain.frame.graph;
    const graph::Chains members(frame);
    graph::Rewritten inner;
    inner.images.resize(frame.size());
    for (const bool is_member : {false, true}) {
      for (const Value value : frame.values()) {
        if (members.contains(value) != is_member) continue;
        const Node& node = frame[value];
        const auto* input = node.as<graph::TensorInput>();
        const std::vector<Value> operands = inner.images_of(node.operands);
        inner.images[value.id] = input != nullptr
                                     ? add_input(chain.inputs[input->position], node.shape)
                                 : is_member ? graph_.add(node.operation, operands)
                                             : add_shared(node.operation, operands);
        result_.credit(chain.frame.origins[value.id]);
      }
    }
    return transformed(frame.outputs(),
                       [&](const graph::Output& output) { return inner.images[output.value.id]; });
  }

  /// For what lies before a chain's kernel. The layers of a model then share a mask's table.
  Value add_shared(const graph::Operation& operation, const std::vector<Value>& operands = {}) {
    return shared_.add(graph_, operation, operands);
  }

  Value add_input(const Chain::Input& input, const Shape& shape) {
    if (input.kind == Chain::Input::Kind::Tensor) return add_view(input, shape);
    const Value columns = add_shared(graph::Iota{columns_});
    if (input.kind == Chain::Input::Kind::Columns)
      return add_shared(graph::Reindex{shape, input.index}, {columns});
    // A gather of the columns' numbers checks the picks.
    const Shape rows = shape.empty() ? Shape{1} : shape;
    const int axis = static_cast<int>(rows.size()) - 1;
    Shape all = rows;
    all.back() = columns_;
    const Value checked =
        add_shared(graph::Gather{axis},
                   {add_shared(graph::Reindex{all, {schedule::product_variable(axis)}}, {columns}),
                    add_view(input, rows)});
    return add_shared(graph::Boundary{"its errors must be met before a chain"},
                      {add_shared(graph::Reshape{.shape = shape, .infers = false}, {checked})});
  }

  /// A chain may read an input many times over, or skip a part of it, so what is computed is
  /// stored.
  Value add_view(const Chain::Input& input, const Shape& shape) {
    Value source = result_.images[input.source.id];
    const Node& node = graph_[source];
    if (!input.is_operand && !node.operands.empty() && !node.is_stored() &&
        !node.is<graph::DynamicSlice>())
      source = add_shared(graph::Boundary{"a chain of products reads it"}, {source});
    const graph::Reindex view{shape, input.index};
    // Each operand has a node of its own, since a schedule may copy it.
    return input.is_operand ? graph_.add(view, {source}) : add_shared(view, {source});
  }

  /// Gives `framed` the shape of its consumer. If a chain's kernel computes it, it is stored after
  /// the views and casts that follow.
  void add_result(const Consumer& consumer, Value framed, bool is_in_kernel) {
    const Node& node = source_[consumer.node];
    if (!node.is<graph::Matmul>()) {
      Shape shape = source_[node.operands[0]].shape;
      shape[consumer.axis] = 1;
      framed = graph_.add(graph::Reshape{.shape = shape, .infers = false}, {framed});
    } else if (consumer.operand == 1) {
      std::vector<int> axes = schedule::natural_order(node.rank());
      std::swap(axes.rbegin()[0], axes.rbegin()[1]);
      framed = graph_.add(graph::Permute{axes}, {framed});
    }
    Value last = consumer.node;
    result_.images[last.id] = framed;
    result_.credit(last);
    if (!is_in_kernel) return;
    while (!reduces_other_axes(node) && !read_by_chains_.contains(last) &&
           only_rearranges(only_users_[last.id])) {
      last = only_users_[last.id];
      framed = add_copy(last);
    }
    const bool is_output = std::ranges::count(source_.outputs(), last, &graph::Output::value) != 0;
    const graph::Boundary end{.reason = "it ends a chain of products", .is_row_major = !is_output};
    result_.images[last.id] = graph_.add(end, {framed});
    result_.credit(last);
  }

  Value add_sum_of_groups(const Consumer& consumer, Value framed) {
    const Node& node = source_[consumer.node];
    const int axis = node.rank() - 2;
    Shape total = graph_[framed].shape;
    total[axis] = node.shape.rbegin()[1 - consumer.operand];
    Shape groups = total;
    groups.insert(groups.begin() + axis, consumer.row_groups);
    return graph_.reshape(graph_.add(Reduce{Op::Add, {axis}}, {graph_.reshape(framed, groups)}),
                          total);
  }

  bool only_rearranges(Value user) const {
    return user.id >= 0 &&
           (source_[user].is<graph::Reshape, graph::Permute>() || source_[user].applies(Op::Cast));
  }

  /// Reduces the axes that are not the chain's columns.
  void finish_reduction(const Consumer& consumer) {
    if (!reduces_other_axes(source_[consumer.node])) return;
    Reduce rest = *source_[consumer.node].as<Reduce>();
    std::erase(rest.axes, consumer.axis);
    Value& image = result_.images[consumer.node.id];
    image = graph_.add(rest, {image});
    result_.credit(consumer.node);
  }

  const Example& example_;
  const Graph& source_ = example_.graph;
  const FoundChains found_;
  std::map<Value, const Chain*> chain_of_;
  /// Another chain looks behind views, so these must be stored even if only a view uses them.
  std::set<Value> read_by_chains_;
  /// For each node that has one use, the node that uses it; else an id of -1.
  std::vector<Value> only_users_;
  graph::UniqueNodes shared_;
  /// How many columns the chain being added has, over all its parts.
  Expr columns_;
  graph::Rewritten result_;
  Graph& graph_ = result_.graph;
};

}  // namespace

graph::Rewritten form_chains(const Example& example) {
  FoundChains found = find_chains(example);
  if (found.chains.empty()) return graph::Rewritten::unchanged(example.graph);
  return ChainWriter(example, std::move(found)).run();
}

}  // namespace frit::segment
