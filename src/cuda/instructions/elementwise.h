#pragma once

#include <optional>
#include <vector>

#include "cuda/instructions/expression.h"
#include "cuda/instructions/prelude.h"
#include "graph/op.h"
#include "support/literal.h"

namespace frit::cuda {

struct Operand {
  Expression expression;
  DType dtype = DType::Int32;
  /// Its value, if that is known.
  std::optional<Literal> constant;
  /// A reduction has no order, so of two zeros its minimum or maximum may be either.
  bool is_partial_reduction = false;
};

/// One lane of an operator, which mentions each operand once. Index arithmetic need not wrap.
Expression write_elementwise(Prelude& prelude, graph::Op op, DType result,
                             const std::vector<Operand>& operands, bool is_index = false);

/// The quotient of two integers taken as unsigned.
Expression write_quotient(Prelude& prelude, DType dtype, const Expression& a, const Expression& b);

/// A step of a reduction, for any dtype.
Expression write_combination(Prelude& prelude, graph::Op combiner, DType dtype, const Expression& a,
                             const Expression& b);

}  // namespace frit::cuda
