#include "schedule/ir/buffer.h"

#include "symbolic/simplify.h"

namespace frit::schedule {

sym::Expr Placement::offset(const Index& index, const sym::Scope& scope) const {
  sym::Expr sum = origin;
  for (size_t axis = 0; axis < index.size(); ++axis) sum = sum + index[axis] * strides[axis];
  return sym::recombine(sum, scope);
}

}  // namespace frit::schedule
