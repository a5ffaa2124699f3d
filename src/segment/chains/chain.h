#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "graph/passes/rebuild.h"
#include "schedule/ir/buffer.h"
#include "segment/example.h"

namespace frit::segment {

using schedule::Index;

/// With fewer, the scores are no larger than a row's results.
inline constexpr int64_t kFewestColumns = 16;

/// A reduction, a gather or a GEMM that takes all the columns of a row at once, or a GEMM that sums
/// over the rows.
struct Consumer {
  Value node;
  /// The operand that comes from the first products, and the axis of it that is consumed.
  int operand = 0;
  int axis = 0;
  /// As in `graph::Matmul`.
  int64_t row_groups = 0;
};

/// A graph in the frame of a chain. Each tensor is a scalar, or has the axes [batch..., rows,
/// columns], with extent 1 along those that it does not depend on.
struct Frame {
  Graph graph;
  /// For each node, the node of the whole graph that it was added for.
  std::vector<Value> origins;

  /// Adds a node, unless an equal one is there already.
  Value add(const graph::Operation& operation, const std::vector<Value>& operands = {});
  /// The same for an elementwise operator, whose operands are broadcast together first.
  Value apply(graph::Elementwise operation, std::vector<Value> operands);
  Value apply(Op op, std::vector<Value> operands) {
    return apply(graph::Elementwise{op}, std::move(operands));
  }
  Value cast(Value value, DType dtype);
  Value constant(Number number, DType dtype);
  Value broadcast(Value value, const Shape& shape);
  /// What `value` is a broadcast of; else itself.
  Value narrowest(Value value) const;

  /// Makes `origin` the origin of the nodes that have none yet.
  void credit(Value origin) { origins.resize(graph.size(), origin); }

 private:
  graph::UniqueNodes known_;
};

struct Chain {
  /// What an input of the frame is a view of.
  struct Input {
    enum class Kind : uint8_t {
      Tensor,
      /// The number of each column, in place of `source`.
      Columns,
      /// `source` picks a column in each row, and must be checked.
      Picks,
    };

    Value source;
    Index index;
    Kind kind = Kind::Tensor;
    /// Whether a GEMM reads it. Those are stored anyway.
    bool is_operand = false;
    /// Its axis that walks the columns.
    std::optional<int> column_axis;
  };

  /// Output `k` is consumer `k`, as [batch..., rows, 1], or as a GEMM's result.
  Frame frame;
  std::vector<Input> inputs;
  std::vector<Consumer> consumers;
  /// That of the first products.
  Shape shape;
  graph::Matmul::Tile tile;
};

}  // namespace frit::segment
