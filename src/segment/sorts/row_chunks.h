#pragma once

#include <map>
#include <optional>
#include <vector>

#include "segment/example.h"

namespace frit::segment {

/// A top-k, with the large tensors that only it needs, computed a few rows at a time. Those
/// tensors then never exist whole, and each chunk is still in cache when it is searched.
///
///   d = q[4096, 64] @ p[64, 16384] + norms        for i < 64:
///   topk(d, 8)                                      d = q[64 i : 64 i + 64] @ p + norms
///                                                   result[64 i : 64 i + 64] = topk(d, 8)
///
/// A last chunk that would be short starts earlier instead.
class RowChunks {
 public:
  /// `results` are a sort, and perhaps the gather of its values. Nothing if chunks would not pay.
  static std::optional<RowChunks> find(const Example& example, const std::vector<Value>& results,
                                       const std::vector<int>& uses, int64_t chunk_bytes);

  /// Gives the images of the results. `images` are those of the nodes before the sort.
  std::vector<Value> add_loop(Graph& graph, const std::vector<Value>& images) const;

 private:
  class BodyWriter;

  RowChunks(const Graph& source, std::vector<Value> results, int axis);

  /// False if a tensor as large as the sort's operand would have to be stored all the same.
  bool add_producers(const Example& example, std::vector<int> uses);
  /// The axis of an operand of `member` that is cut with it, if any.
  std::optional<int> cut_of_operand(Value member, size_t k) const;
  /// How many elements along its cut axis a tensor has for each row.
  std::optional<Expr> scale_of(Value value, int axis) const;
  bool can_cut(Value value, int axis) const;
  /// Of the operands that each chunk reads all of.
  int64_t shared_bytes(const Example& example) const;

  const Graph& source_;
  std::vector<Value> results_;
  Expr rows_;
  int64_t rows_in_chunk_ = 1;
  /// What the body computes, each with the axis that is cut.
  std::map<Value, int> members_;
};

}  // namespace frit::segment
