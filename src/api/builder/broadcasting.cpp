#include "api/builder/broadcasting.h"

#include <algorithm>
#include <vector>

#include "graph/typing.h"
#include "support/fail.h"
#include "support/transformed.h"

namespace frit::api {
namespace {

using sym::Expr;

/// `sym::stretch`, but a running sum that keeps meeting one tensor does not nest deeper each time.
Expr stretched(const Expr& own, const Expr& target) {
  const sym::Atom* atom = target.as_atom();
  const bool is_absorbed = atom != nullptr && atom->kind() == sym::Atom::Kind::Stretch &&
                           std::ranges::count(atom->operands(), own) != 0;
  return is_absorbed ? target : sym::stretch(own, target);
}

/// The extent that those of one axis broadcast to.
Expr common_extent(const graph::Shape& extents, const Integers& integers) {
  for (const Expr& extent : extents) {
    if (extent.is_constant() && extent != 1) return extent;
  }
  Expr common = 1;
  for (const Expr& extent : extents) {
    if (integers.is_declared(extent) && extent != 1) return extent;
    common = stretched(common, extent);
  }
  return common;
}

}  // namespace

Wire broadcast_to(Wire x, const graph::Shape& shape) {
  return x.shape() == shape ? x : x.builder->add(graph::Broadcast{shape}, {x});
}

Wire with_shape(Wire x, const graph::Shape& shape) {
  return x.shape() == shape ? x
                            : x.builder->add(graph::Reshape{.shape = shape, .infers = false}, {x});
}

Wire with_axis_moved(Wire x, int from, int to) {
  return from == to ? x : x.builder->add(graph::Permute::moving(x.rank(), from, to), {x});
}

Wire requiring_shape(Wire x, const graph::Shape& shape, std::string_view role) {
  if (!graph::may_be_equal(x.shape(), shape)) {
    fail("{}: the {} has the shape {}, not {}", x.builder->name(), role, bracketed(x.shape()),
         bracketed(shape));
  }
  if (x.shape() == shape) return x;
  return x.builder->add(graph::Reshape{.shape = shape, .infers = false, .is_check = true}, {x});
}

void broadcast_together(std::span<Wire> operands, std::optional<int> free_axis) {
  const Builder& builder = *operands.front().builder;
  const Integers& integers = builder.definition().integers;
  const int rank = std::ranges::max(operands, {}, &Wire::rank).rank();

  std::vector<graph::Shape> shapes;
  for (const Wire operand : operands) {
    graph::Shape& shape = shapes.emplace_back(operand.shape());
    shape.insert(shape.begin(), rank - operand.rank(), 1);
  }
  for (int axis = 0; axis < rank; ++axis) {
    if (axis == free_axis) continue;
    const auto extents =
        transformed(shapes, [&](const graph::Shape& shape) { return shape[axis]; });
    const Expr common = common_extent(extents, integers);
    for (graph::Shape& shape : shapes) {
      Expr& extent = shape[axis];
      if (extent.is_constant() && extent != 1 && extent != common) {
        fail("{}: the shapes {} do not broadcast: {} is neither {} nor 1", builder.name(),
             join(operands, " and ", [](Wire operand) { return bracketed(operand.shape()); }),
             extent, common);
      }
      if (extent.is_constant() || !integers.is_declared(extent)) extent = stretched(extent, common);
    }
  }
  for (size_t index = 0; index < operands.size(); ++index) {
    if (operands[index].rank() != 0) operands[index] = broadcast_to(operands[index], shapes[index]);
  }
}

}  // namespace frit::api
