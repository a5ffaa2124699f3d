// The first stages of a chain.

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "graph/matmul.h"
#include "schedule/ir/access.h"
#include "schedule/ir/chain_passes.h"
#include "schedule/ir/epilogue.h"
#include "schedule/ir/schedule.h"
#include "symbolic/polynomial.h"
#include "symbolic/rewrite.h"

namespace frit::schedule {

/// Lays out the stages of a chain. For attention, with tiles of 48 rows and blocks of 96 columns:
///
///   for b, tile:                                  stage 0, with no results
///     for block, if the mask leaves any of it:    a pass, with no results
///       s[96, 48] = q @ k^T
///       x[n, 48] = mask(s),  m[48] = max(x)       these span the pass
///     for block, if the mask leaves any of it:
///       e[96, 48] = exp(x - m),  l[48] = sum(e)
///       o[d, 48] += e @ v
///     y[48, d] = o / l
///     out[b, rows of the tile, d] = y
///
/// With `Kind::RowsInLanes`, the rows are innermost in scratch memory, so that a vector holds
/// several rows: reductions then combine no lanes, and `e` is already the panel that the second
/// product needs. Stages that touch only scratch memory always compute a whole tile. What is beyond
/// the last row is never stored to an output.
///
/// If a product sums over the rows, one thread takes all the tiles of a group:
///
///   for b, group:                                 stage 0
///     for tile of the group:                      a stage with no results
///       for block:
///         ...
///         g[n, d] += e^T @ q                      it spans the pass and the tiles
///     out[b, group, n, d] = g
///
/// A stage is added before those that it reads, so this works backwards.
class ChainStages {
 public:
  ChainStages(Schedule& schedule, graph::Value first)
      : schedule_(schedule),
        first_(graph_[first]),
        tile_(first_.as<graph::Matmul>()->tile.value()) {}

  void add_all() {
    add_tile_loops();
    const Expr first_row = tile_index_.back() * tile_.rows;
    rows_ = {first_row, has_few_rows() ? rows() : part(rows(), first_row, tile_.rows), tile_.rows};

    for (int position = 0; position < std::ssize(graph_.outputs()); ++position)
      add_output(position);
    for (const graph::Value result : transposed_) add_copy(result, in_tile_, whole(result), false);
    const std::vector<ChainPass> passes = passes_of_chain(graph_);
    for (const ChainPass& pass : passes | std::views::reverse) add_pass(pass);
  }

 private:
  using Expr = sym::Expr;
  using Value = graph::Value;

  /// Consecutive rows or columns, and the room that they get in a buffer.
  struct Span {
    Expr first;
    Expr count;
    Expr room;
  };

  using Kind = graph::Matmul::Tile::Kind;

  bool has_few_rows() const { return tile_.kind == Kind::ColumnsInLanes; }
  bool has_rows_in_lanes() const { return tile_.kind == Kind::RowsInLanes; }
  const Expr& rows() const { return first_.shape.rbegin()[1]; }
  const Expr& columns() const { return first_.shape.back(); }
  Span padded_rows() const {
    return has_rows_in_lanes() ? Span{rows_.first, tile_.rows, tile_.rows} : rows_;
  }
  /// This group's rows in the result of a sum over the rows: one for each column.
  Span group_rows() const {
    return {group_ * columns(), columns(), sym::ceil_div(columns(), tile_.columns) * tile_.columns};
  }
  Span whole(Value value) const {
    return {0, graph_[value].shape.back(), graph_[value].shape.back()};
  }

  static Expr part(const Expr& extent, const Expr& first, int64_t size) {
    if (sym::exact_quotient(extent, size)) return size;
    return sym::min(size, extent - first);
  }

  void add_tile_loops() {
    const Expr tiles = has_few_rows() ? 1 : sym::ceil_div(rows(), tile_.rows);
    int64_t groups = 0;
    for (const graph::Node& node : graph_.nodes()) {
      if (graph::sums_rows(node)) groups = node.as<graph::Matmul>()->row_groups;
    }
    graph::Shape outer(first_.shape.begin(), first_.shape.end() - 1);
    outer.back() = groups > 0 ? groups : tiles;
    tile_index_ = schedule_.add_axes(schedule_.stages_.emplace_back(), outer);
    in_tile_ = in_group_ = {0, schedule_[0].rank()};
    if (groups == 0) return;

    group_ = tile_index_.back();
    const Axis member{schedule_.new_variable(), sym::ceil_div(tiles - group_, groups),
                      Role::Sequential};
    tile_index_.back() = group_ + member.variable * Expr(groups);
    in_tile_ = {schedule_.stage_count(), 1};
    schedule_.stages_.push_back({.axes = {member}, .anchor = in_group_});
  }

  /// The index of `value` at a row and a column of this tile.
  Index index_in(Value value, const Expr& row, const Expr& column) const {
    Index index = tile_index_;
    index.back() = row;
    index.push_back(column);
    for (size_t axis = 0; axis < index.size(); ++axis) {
      if (graph_[value].shape[axis] == 1) index[axis] = 0;
    }
    return index;
  }

  Window window_of(Value value, const Span& columns, bool has_rows_innermost) const {
    const int rank = first_.rank();
    Window window{index_in(value, rows_.first, columns.first), graph::Shape(rank, 1),
                  natural_order(rank)};
    window.extents[rank - 2] = rows_.room;
    window.extents[rank - 1] = columns.room;
    if (has_rows_innermost) std::swap(window.order[rank - 2], window.order[rank - 1]);
    return window;
  }

  /// Gives the position that it walks.
  Expr add_loop(Stage& stage, const Span& span, Role role) {
    return span.first +
           stage.axes.emplace_back(Axis{schedule_.new_variable(), span.count, role}).variable;
  }

  /// The same, with no loop over a single position.
  Expr walk(Stage& stage, const Span& span, Role role = Role::Parallel) {
    return span.count == 1 ? span.first : add_loop(stage, span, role);
  }

  /// Adds the loops over some rows and columns, and gives the row and the column.
  std::pair<Expr, Expr> walk(Stage& stage, const Span& rows, const Span& columns, Role column_role,
                             bool has_rows_innermost) {
    if (!has_rows_innermost) {
      Expr row = walk(stage, rows);
      return {std::move(row), walk(stage, columns, column_role)};
    }
    Expr column = walk(stage, columns, column_role);
    return {walk(stage, rows), std::move(column)};
  }

  /// The stages so far may read it: those of its own pass, or all if it outlasts a block.
  void add(Stage stage) {
    const bool is_for_all = stage.spans_host || stage.anchor == in_tile_;
    for (Stage& reader : schedule_.stages_) {
      if (is_for_all || reader.anchor == stage.anchor)
        reader.sources.push_back(schedule_.stage_count());
    }
    schedule_.stages_.push_back(std::move(stage));
  }

  /// The tensor in the chain's frame that an output only rearranges and casts.
  Value framed(Value output) const {
    Value found = output;
    for (Value value = output;; value = graph_[value].operands[0]) {
      if (graph_[value].is<graph::Reshape, graph::Permute>()) {
        found = graph_[value].operands[0];
      } else if (!graph_[value].applies(graph::Op::Cast)) {
        return found;
      }
    }
  }

  bool is_sum_of_rows(Value value) const {
    while (graph_[value].applies(graph::Op::Cast)) value = graph_[value].operands[0];
    return graph::sums_rows(graph_[value]);
  }

  void add_output(int position) {
    const Value output = graph_.outputs()[position].value;
    const Value source = framed(output);
    std::vector<Value> path;
    for (Value value = output; value != source; value = graph_[value].operands[0])
      path.push_back(value);
    Epilogues images(graph_, schedule_.assumptions());
    images.start(source);
    for (const Value value : path | std::views::reverse)
      images.extend(value, graph_[value].operands[0]);

    const sym::Scope scope = product_scope(graph_[source].shape, schedule_.assumptions());
    const Expr offset =
        schedule_.output_result(position, {}).layout.offset(images[output].index, scope);
    const bool is_by_rows =
        pattern_along(offset, product_variable(first_.rank() - 1)) == Pattern::Dense;
    const bool is_of_group = is_sum_of_rows(source);
    if (is_by_rows && has_rows_in_lanes() && !is_of_group) transposed_.insert(source);

    Stage stage{.anchor = is_of_group ? in_group_ : in_tile_};
    const auto [row, column] = walk(stage, is_of_group ? group_rows() : rows_, whole(source),
                                    Role::Parallel, !is_by_rows && has_rows_in_lanes());
    sym::Substitution here;
    for (int axis = 0; const Expr& at : index_in(source, row, column)) {
      here.set(product_variable(axis++), at);
    }
    Index index = images[output].index;
    for (Expr& at : index) at = here(at);
    stage.results.push_back(schedule_.output_result(position, index));
    schedule_.stages_.push_back(std::move(stage));
  }

  /// Computes `value` into scratch memory, for the rows that there are.
  void add_copy(Value value, Anchor anchor, const Span& columns, bool has_rows_innermost) {
    Stage stage{.anchor = anchor};
    const auto [row, column] = walk(stage, rows_, columns, Role::Parallel, has_rows_innermost);
    const Index index = index_in(value, row, column);
    schedule_.add_scratch_result(stage, value, {value, index}, index,
                                 window_of(value, columns, has_rows_innermost));
    add(std::move(stage));
  }

  void add_pass(const ChainPass& pass) {
    Stage host{.anchor = in_tile_};
    const Expr blocks = sym::ceil_div(columns(), tile_.columns);
    const Expr block =
        host.axes.emplace_back(Axis{schedule_.new_variable(), blocks, Role::Sequential}).variable;
    const Anchor in_block{schedule_.stage_count(), 1};
    if (const auto table = graph::block_table(first_)) host.runs_if = flag_of(*table, block);
    schedule_.stages_.push_back(std::move(host));

    const Expr first = block * tile_.columns;
    const Span span{first, part(columns(), first, tile_.columns), tile_.columns};
    for (const Value product : pass.second_products) {
      if (graph::sums_rows(graph_[product])) {
        add_sum_of_rows(product, in_block, span);
      } else {
        add_product(product, in_block, whole(product), span, true);
      }
    }
    add_pointwise(pass, in_block, span, {0, columns(), blocks * tile_.columns});
    for (const Value product : pass.first_products) {
      add_product(product, in_block, span, whole(graph_[product].operands[0]), false);
    }
    if (!has_rows_in_lanes()) return;
    for (const Value input : pass.inputs) add_copy(input, in_block, span, true);
    for (const Value value : pass.row_values | std::views::reverse)
      add_copy(value, in_tile_, whole(value), true);
  }

  Flag flag_of(Value table, const Expr& block) const {
    Element entry{table, tile_index_};
    entry.index.push_back(block);
    const Use load = trace(schedule_.segment(), {}, std::array{entry}, schedule_.scope_at(in_tile_),
                           Reductions::Opaque)
                         .uses.front();
    return {load.buffer.value(), load.offset};
  }

  /// Its loops are over M, N and K.
  void add_product(Value product, Anchor anchor, const Span& n, const Span& k, bool spans_host) {
    Stage stage{.anchor = anchor, .spans_host = spans_host};
    const auto loop = [&](const Span& span, Role role) { return add_loop(stage, span, role); };
    Index destination = tile_index_;
    destination.back() = loop(padded_rows(), Role::Parallel);
    destination.push_back(loop(n, Role::Parallel));
    Element a{graph_[product].operands[0], destination};
    Element b{graph_[product].operands[1], destination};
    a.index.back() = b.index.rbegin()[1] = loop(k, Role::Reduced);
    Result& result =
        schedule_.add_scratch_result(stage, product, std::move(a), std::move(destination),
                                     window_of(product, n, has_rows_in_lanes()));
    result.kind = Result::Contract{std::move(b), graph_[product].as<graph::Matmul>()->skips_zeros};
    result.layout.buffer = buffers_.try_emplace(product, result.layout.buffer).first->second;
    add(std::move(stage));
  }

  /// Its M is the columns of the block, up to a whole strip, and its K the rows that there are.
  void add_sum_of_rows(Value product, Anchor anchor, Span block) {
    const graph::Node& node = graph_[product];
    Stage stage{.anchor = anchor, .spans_host = true, .spans_outer_host = true};
    block.count = sym::ceil_div(block.count, kColumnMultiple) * kColumnMultiple;
    const Expr m = add_loop(stage, block, Role::Parallel);
    const Expr n = add_loop(stage, whole(product), Role::Parallel);
    const Expr k = add_loop(stage, rows_, Role::Reduced);
    const Span own = group_rows();
    Window window = window_of(product, whole(product), false);
    window.corner.rbegin()[1] = own.first;
    window.extents.rbegin()[1] = own.room;
    Index destination = window.corner;
    destination.rbegin()[1] = own.first + m;
    destination.back() = n;
    Element a{node.operands[0], index_in(node.operands[0], k, m)};
    Element b{node.operands[1], index_in(node.operands[1], k, n)};
    schedule_.add_scratch_result(stage, product, std::move(a), std::move(destination), window)
        .kind = Result::Contract{std::move(b), node.as<graph::Matmul>()->skips_zeros};
    add(std::move(stage));
  }

  void add_pointwise(const ChainPass& pass, Anchor anchor, const Span& block, const Span& all) {
    Stage stage{.anchor = anchor, .spans_host = has_rows_in_lanes() || !pass.reductions.empty()};
    const Role role = pass.reductions.empty() ? Role::Parallel : Role::Reduced;
    const auto [row, column] = walk(stage, padded_rows(), block, role, has_rows_in_lanes());
    const auto add_result = [&](Value tensor, Value element, const Span& columns) {
      schedule_.add_scratch_result(stage, tensor, {element, index_in(element, row, column)},
                                   index_in(tensor, row, column),
                                   window_of(tensor, columns, has_rows_in_lanes()));
    };
    for (const Value value : pass.reductions)
      add_result(value, graph_[value].operands[0], whole(value));
    for (const Value value : pass.kept) add_result(value, value, all);
    for (const Value value : pass.operands) add_result(value, value, block);
    if (!stage.results.empty()) add(std::move(stage));
  }

  Schedule& schedule_;
  const graph::Graph& graph_ = schedule_.graph();
  const graph::Node& first_;
  graph::Matmul::Tile tile_;
  /// The batch, and the number of the tile.
  Index tile_index_;
  Anchor in_tile_;
  /// The place and the number of the group. Without sums over the rows, each tile is a group 0.
  Anchor in_group_;
  Expr group_;
  Span rows_;
  /// The results whose outputs are contiguous along their columns.
  std::set<Value> transposed_;
  /// The passes that compute one product share its buffer.
  std::map<Value, Buffer> buffers_;
};

bool Schedule::start_from_chain() {
  const std::optional<graph::Value> first = start_of_chain(graph());
  if (first) ChainStages(*this, *first).add_all();
  return first.has_value();
}

}  // namespace frit::schedule
