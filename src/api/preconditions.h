#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "api/builder/definition.h"
#include "frit/array.h"
#include "graph/graph.h"

namespace frit::api {

/// What a definition demands of a call's scalars: that each input fits its dtype, and each
/// `Requirement`. The host checks them all first, so a call that is refused has written nothing.
class Preconditions {
 public:
  explicit Preconditions(const Definition& definition);

  bool empty() const { return narrow_inputs_.empty() && nests_.empty(); }

  /// `arguments` are those of `graph`, the definition's live part.
  void check(const graph::Graph& graph, std::span<const Argument> arguments) const;

 private:
  /// The requirements within the same loops. All values here are positions in `nodes`.
  struct Nest {
    struct Loop {
      sym::Expr count;
      /// If no requirement depends on it, one iteration stands for all.
      std::optional<graph::Value> counter;
    };

    Nest(const graph::Graph& graph, std::vector<Requirement> all);

    /// Goes through the iterations of the loops from `depth` inwards.
    void check(size_t depth, std::span<const Argument> arguments, std::span<const int64_t> symbols,
               std::span<Literal> values) const;

    std::vector<Loop> loops;
    /// The scalars that are required, and all that they come from.
    std::vector<graph::Node> nodes;
    std::vector<Requirement> requirements;
  };

  /// Those of a dtype that some number does not fit.
  std::vector<graph::ScalarInput> narrow_inputs_;
  std::vector<Nest> nests_;
  /// A call has shards, and the requirements are about whole tensors. Empty if none is sharded.
  std::vector<int64_t> symbol_scales_;
};

}  // namespace frit::api
