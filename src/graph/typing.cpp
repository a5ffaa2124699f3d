#include "graph/typing.h"

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "graph/graph.h"
#include "graph/matmul.h"
#include "graph/memory.h"
#include "support/fail.h"
#include "support/starts.h"
#include "symbolic/polynomial.h"

namespace frit::graph {
namespace {

using sym::Expr;

bool is_negative(const Expr& expr) { return expr.is_constant() && expr.constant_term() < 0; }

bool differ(const Expr& a, const Expr& b) { return a != b && (a - b).is_constant(); }

bool is_start(const Node* node) {
  return node->rank() == 0 && (node->dtype == DType::Int32 || node->dtype == DType::Int64);
}

/// Of two extents that must be equal, the simpler: a constant, or else a symbol.
const Expr& plainer(const Expr& a, const Expr& b) {
  const auto obscurity = [](const Expr& e) { return e.is_constant() ? 0 : e.as_symbol() ? 1 : 2; };
  return obscurity(b) < obscurity(a) ? b : a;
}

/// Whether the number of elements, were no axis empty, is too great to address.
bool is_too_large(const Shape& shape) {
  int64_t bytes = sizeof(double);
  return std::ranges::any_of(shape, [&](const Expr& extent) {
    return __builtin_mul_overflow(bytes, std::max<int64_t>(extent.as_constant().value_or(1), 1),
                                  &bytes);
  });
}

bool is_known(const Shape& shape) {
  return std::ranges::all_of(shape,
                             [](const Expr& x) { return x.is_constant() && !is_negative(x); }) &&
         !is_too_large(shape);
}

class Typing {
 public:
  Typing(std::span<const Node* const> operands, std::string_view label)
      : operands_(operands), label_(label) {}

  TensorType operator()(const TensorInput& input) const { return {input.dtype, input.shape}; }
  TensorType operator()(const ScalarInput& input) const { return {input.dtype, {}}; }
  TensorType operator()(const Constant& constant) const { return {constant.value.dtype, {}}; }
  TensorType operator()(const SizeValue& /*size*/) const { return {DType::Int64, {}}; }
  TensorType operator()(const Iota& iota) const { return {DType::Int64, {iota.extent}}; }
  TensorType operator()(const Boundary& /*boundary*/) const { return {only().dtype, only().shape}; }

  TensorType operator()(const Elementwise& elementwise) const {
    ensure(std::ssize(operands_) == info(elementwise.op).arity, "an operator has all its operands");
    const Node* widest = std::ranges::max(operands_, {}, &Node::rank);
    Shape shape = widest->shape;
    for (const Node* operand : operands_) {
      if (operand->rank() != 0 && !unify(shape, operand->shape)) {
        fail("{}: the shapes {} do not match", label_, operand_shapes());
      }
    }
    return {result_dtype(elementwise), std::move(shape)};
  }

  TensorType operator()(const Check& check) const {
    if (check.is_of_start) return {DType::Bool, {}};
    if (only().dtype != DType::Bool) {
      fail<Error::Kind::Type>("{}: the condition is {}, not bool", label_, only().dtype);
    }
    return {DType::Bool, only().shape};
  }

  TensorType operator()(const Reshape& reshape) const {
    if (reshape.is_check && !may_be_equal(only().shape, reshape.shape)) {
      fail("{}: a tensor has the shape {}, not {}", label_, bracketed(only().shape),
           bracketed(reshape.shape));
    }
    // One that infers nothing is checked once its extents are known, so that no general plan is
    // compiled for a shape that it does not fit.
    if (!reshape.infers && !(is_known(only().shape) && is_known(reshape.shape)))
      return {only().dtype, reshape.shape};
    const Expr count = sym::product(only().shape);
    const auto refuse = [&](const std::string& reason) {
      fail("{}: cannot view {} ({} elements) as {}: {}", label_, bracketed(only().shape), count,
           bracketed(reshape.shape), reason);
    };
    if (is_too_large(reshape.shape)) refuse("that is too many elements");
    if (std::ranges::count(reshape.shape, Expr(-1)) > 1) refuse("only one extent may be -1");
    Shape shape = reshape.shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const Expr& extent = reshape.shape[axis];
      if (extent.is_constant() && extent != -1) {
        if (is_negative(extent)) refuse(strformat("{} is not an extent", extent));
        continue;
      }
      Shape others = reshape.shape;
      others[axis] = 1;
      const Expr rest = sym::product(others);
      if (extent == -1) {
        if (rest == 0) refuse("beside an extent of 0, -1 could be anything");
        if (count.is_constant() && rest.is_constant() && sym::mod(count, rest) != 0) {
          refuse(strformat("{} is not a multiple of {}", count, rest));
        }
        shape[axis] = quotient(count, rest);
      } else if (rest != 0 && std::ranges::count(others, Expr(-1)) == 0) {
        shape[axis] = sym::if_negative(extent, quotient(count, rest), extent);
      }
    }
    if (const Expr total = sym::product(shape); differ(total, count)) {
      refuse(strformat("that has {} elements", total));
    }
    return {only().dtype, std::move(shape)};
  }

  TensorType operator()(const Permute& permute) const {
    if (!is_permutation(permute.axes, only().rank())) {
      fail("{}: {} is not a permutation of the axes of {}", label_, bracketed(permute.axes),
           bracketed(only().shape));
    }
    Shape shape;
    for (const int axis : permute.axes) shape.push_back(only().shape[axis]);
    return {only().dtype, std::move(shape)};
  }

  TensorType operator()(const Broadcast& broadcast) const {
    const Shape& from = only().shape;
    const auto fits = [](const Expr& old, const Expr& now) {
      return !old.is_constant() || old == 1 || !differ(old, now);
    };
    if (from.size() > broadcast.shape.size() ||
        !std::equal(from.rbegin(), from.rend(), broadcast.shape.rbegin(), fits)) {
      fail("{}: cannot broadcast {} to {}: only an extent of 1 stretches", label_, bracketed(from),
           bracketed(broadcast.shape));
    }
    return {only().dtype, broadcast.shape};
  }

  TensorType operator()(const AsReal& /*view*/) const {
    if (!is_complex(only().dtype))
      fail<Error::Kind::Type>("{}: the operand is {}, not complex", label_, only().dtype);
    Shape shape = only().shape;
    shape.emplace_back(2);
    return {part_dtype(only().dtype), std::move(shape)};
  }

  TensorType operator()(const AsComplex& /*view*/) const {
    const Node& pairs = only();
    if (pairs.dtype != DType::Float32 && pairs.dtype != DType::Float64) {
      fail<Error::Kind::Type>("{}: the parts must be float32 or float64, not {}", label_,
                              pairs.dtype);
    }
    if (pairs.rank() == 0 || differ(pairs.shape.back(), 2))
      fail("{}: the last extent of {} must be 2", label_, bracketed(pairs.shape));
    return {pairs.dtype == DType::Float32 ? DType::Complex64 : DType::Complex128,
            {pairs.shape.begin(), pairs.shape.end() - 1}};
  }

  TensorType operator()(const Slice& slice) const {
    Shape shape = only().shape;
    const Expr whole = std::exchange(shape[checked(slice.axis)], slice.extent);
    if (slice.step == 0) fail("{}: the step along axis {} is 0", label_, slice.axis);
    if (slice.extent.is_constant() && slice.extent.constant_term() > 0) {
      for (const Expr& index : {slice.start, slice.start + (slice.extent - 1) * slice.step}) {
        if (is_negative(index) || is_negative(whole - 1 - index)) {
          fail<Error::Kind::Index>("{}: index {} is out of range for axis {} of {}", label_, index,
                                   slice.axis, bracketed(only().shape));
        }
      }
    }
    return {only().dtype, std::move(shape)};
  }

  TensorType operator()(const Unfold& unfold) const {
    ensure(unfold.step > 0 && unfold.dilation > 0, "windows move forwards");
    Shape shape = only().shape;
    const Expr whole = std::exchange(shape[checked(unfold.axis)], unfold.count);
    const bool has_elements = is_negative(-unfold.count) && is_negative(-unfold.size);
    if (has_elements && is_negative(whole - unfold.reach())) {
      fail("{}: the windows span {} elements, more than axis {} of {} has", label_, unfold.reach(),
           unfold.axis, bracketed(only().shape));
    }
    shape.push_back(unfold.size);
    return {only().dtype, std::move(shape)};
  }

  TensorType operator()(const Reindex& reindex) const { return {only().dtype, reindex.shape}; }

  TensorType operator()(const DynamicSlice& slice) const {
    ensure(operands_.size() == 2 && is_start(operands_[1]), "a dynamic slice has one start");
    Shape shape = operands_[0]->shape;
    if (is_negative(std::exchange(shape[checked(slice.axis)], slice.extent) - slice.extent)) {
      fail("{}: the size {} is more than axis {} of {} has", label_, slice.extent, slice.axis,
           bracketed(operands_[0]->shape));
    }
    if (!slice.clamps) check_start(*operands_[1], slice.axis, slice.extent);
    return {operands_[0]->dtype, std::move(shape)};
  }

  TensorType operator()(const UpdateSlice& slice) const {
    const Shape& base = operands_[0]->shape;
    const Shape& update = operands_[1]->shape;
    const auto fits = [](const Expr& whole, const Expr& part) {
      return !is_negative(whole - part);
    };
    if (!std::ranges::equal(base, update, fits)) {
      fail("{}: the update {} does not fit in {}", label_, bracketed(update), bracketed(base));
    }
    const auto starts = operands_.subspan(2);
    ensure(starts.size() == base.size() && std::ranges::all_of(starts, is_start),
           "an update has a start for each axis");
    for (int axis = 0; !slice.clamps && axis < std::ssize(base); ++axis) {
      check_start(*starts[axis], axis, update[axis]);
    }
    return {common_dtype(operands_.first(2)), base};
  }

  TensorType operator()(const Collective& collective) const {
    Shape shape = only().shape;
    const DType dtype = only().dtype;
    const bool adds = collective.combiner == ops::Combine::Sum;
    if (collective.combiner && (is_float8(dtype) || (is_complex(dtype) && !adds)))
      refuse_dtype(dtype);
    if (collective.kind == CollectiveKind::AllReduce) return {only().dtype, std::move(shape)};
    Expr& rows = shape[checked(0)];
    // `describe_collectives` refuses a remainder, at a time when the other ranks can be told.
    rows = collective.kind == CollectiveKind::AllGather ? rows * collective.ranks
                                                        : sym::floor_div(rows, collective.ranks);
    if (collective.kind == CollectiveKind::AllToAll) shape.insert(shape.begin(), collective.ranks);
    return {only().dtype, std::move(shape)};
  }

  TensorType operator()(const Loop& loop) const {
    const Graph& body = *loop.body;
    ensure(body.inputs().size() == 1 + operands_.size(), "a body has an input for each operand");
    for (int k = 0; k < loop.carried_count(); ++k) {
      const Node& first = *operands_[k];
      const Node& next = body[body.outputs()[k].value];
      if (first.dtype != next.dtype || !may_be_equal(first.shape, next.shape)) {
        fail(
            "{}: carried value {} starts as {}{}, but the body makes it {}{}; cast or reshape it "
            "back",
            label_, k, first.dtype, bracketed(first.shape), next.dtype, bracketed(next.shape));
      }
    }
    return {DType::Bool, {}};
  }

  TensorType operator()(const LoopResult& result) const {
    const Graph& body = *only().as<Loop>()->body;
    const Node& carried = body[body.inputs().at(1 + result.position)];
    return {carried.dtype, carried.shape};
  }

  TensorType operator()(const Pad& pad) const {
    ensure(operands_.size() == 2 && operands_[1]->rank() == 0 && !is_complex(operands_[0]->dtype),
           "a pad has a real tensor and a scalar");
    Shape shape = operands_[0]->shape;
    Expr& extent = shape[checked(pad.axis)];
    extent = pad.before + extent + pad.after;
    if (is_negative(extent)) {
      fail("{}: the widths ({}, {}) crop axis {} of {} to the extent {}", label_, pad.before,
           pad.after, pad.axis, bracketed(operands_[0]->shape), extent);
    }
    return {common_dtype(operands_), std::move(shape)};
  }

  TensorType operator()(const Cat& cat) const {
    if (operands_.empty()) fail("{}: there are no tensors to join", label_);
    Shape shape = operands_[0]->shape;
    const int axis = checked(cat.axis);
    Expr total;
    for (const Node* operand : operands_) {
      if (operand->rank() == std::ssize(shape)) shape[axis] = operand->shape[axis];
      if (!unify(shape, operand->shape)) {
        fail("{}: the shapes {} may differ only on axis {}", label_, operand_shapes(), axis);
      }
      total = total + shape[axis];
    }
    shape[axis] = total;
    return {common_dtype(operands_), std::move(shape)};
  }

  TensorType operator()(const Reduce& reduce) const {
    ensure(std::ranges::adjacent_find(reduce.axes, std::greater_equal()) == reduce.axes.end(),
           "reduced axes rise");
    Shape shape = only().shape;
    for (const int axis : reduce.axes) {
      Expr& extent = shape[checked(axis)];
      const bool is_blocked = reduce.blocks && reduce.blocks->axis == axis;
      extent = is_blocked ? sym::ceil_div(extent, reduce.blocks->size) : 1;
    }
    return {combined(reduce.combiner, only().dtype), std::move(shape)};
  }

  TensorType operator()(const Scan& scan) const {
    checked(scan.axis);
    return {combined(scan.combiner, only().dtype), only().shape};
  }

  TensorType operator()(const Sort& sort) const {
    const DType dtype = only().dtype;
    if (size_of(dtype) < 4 || !(is_floating(dtype) || is_signed_integer(dtype)))
      refuse_dtype(dtype);
    Shape shape = only().shape;
    const Expr length = std::exchange(shape[checked(only().rank() - 1)], sort.count);
    if (is_negative(sort.count) || is_negative(length - sort.count))
      fail("{}: k is {}, but must be from 0 to the axis's extent, {}", label_, sort.count, length);
    if (is_negative(Sort::kLongestRow - length))
      fail("{}: a row may have {} elements, not {}", label_, Sort::kLongestRow, length);
    return {DType::Int64, std::move(shape)};
  }

  TensorType operator()(const Gather& gather) const {
    ensure(operands_.size() == 2, "a gather has a source and indices");
    return {operands_[0]->dtype, indexed_shape(gather.axis)};
  }

  TensorType operator()(const Scatter& scatter) const {
    ensure(operands_.size() == 3, "a scatter has a base, indices and updates");
    Shape updated = indexed_shape(scatter.axis);
    if (!unify(updated, operands_[2]->shape)) {
      fail("{}: the indices {} and the updates {} differ in shape", label_,
           bracketed(operands_[1]->shape), bracketed(operands_[2]->shape));
    }
    const std::array values = {operands_[0], operands_[2]};
    const DType dtype = common_dtype(values);
    return {scatter.combiner ? combined(*scatter.combiner, dtype) : dtype, operands_[0]->shape};
  }

  TensorType operator()(const Matmul& matmul) const {
    ensure(operands_.size() == 2 || matmul.tile, "a product has two operands");
    const Node& a = *operands_[0];
    const Node& b = *operands_[1];
    ensure(!matmul.transposes_second || b.rank() <= 2, "a transposed operand has no batch");
    const auto refuse = [&](const std::string& reason) {
      fail("{}: cannot multiply {}{} by {}{}{}: {}", label_, a.dtype, bracketed(a.shape),
           matmul.transposes_second ? "the transpose of " : "", b.dtype, bracketed(b.shape),
           reason);
    };
    if (a.dtype != b.dtype) refuse("the dtypes differ; cast one of them");
    if (!accepts(Op::Cast, a.dtype)) refuse("widen them first");
    if (!is_floating(a.dtype) && a.dtype != DType::Int8)
      refuse("the dtype is neither floating nor int8; cast them");
    if (a.rank() == 0 || b.rank() == 0) refuse("each needs at least one axis");
    const auto [first, second] = as_matrices(matmul, a.shape, b.shape);
    if (differ(first.columns, second.rows)) {
      refuse(strformat("the inner sizes {} and {} differ", first.columns, second.rows));
    }
    Shape shape;
    for (size_t axis = 0; axis < first.batch.size(); ++axis) {
      const Expr& ours = first.batch[axis];
      const Expr& theirs = second.batch[axis];
      if (ours.is_constant() && theirs.is_constant() && ours != theirs && ours != 1 &&
          theirs != 1) {
        refuse(strformat("the batch extents {} and {} differ, and neither is 1", ours, theirs));
      }
      shape.push_back(theirs.is_constant() ? sym::stretch(theirs, ours)
                                           : sym::stretch(ours, theirs));
    }
    if (a.rank() > 1) shape.push_back(first.rows * std::max<int64_t>(matmul.row_groups, 1));
    if (b.rank() > 1) shape.push_back(second.columns);
    if (a.dtype == DType::Int8) return {DType::Int32, std::move(shape)};
    return {is_half(a.dtype) ? DType::Float32 : a.dtype, std::move(shape)};
  }

 private:
  /// Of a slice of the first operand, if the start and the extents are constants.
  void check_start(const Node& start, int axis, const Expr& extent) const {
    const std::optional<Expr> first = fixed_start(start);
    const Expr last = operands_[0]->shape[axis] - extent;
    if (!first || !first->is_constant() || !last.is_constant()) return;
    require_start(label_, first->constant_term(), last.constant_term());
  }

  [[noreturn]] void refuse_dtype(DType dtype) const {
    if (!is_complex(dtype)) fail("{}: {} operands are not allowed", label_, dtype);
    fail<Error::Kind::Type>("{}: {} operands are not allowed; take the real part, or the modulus",
                            label_, dtype);
  }

  DType combined(Op combiner, DType dtype) const {
    ensure(is_combiner(combiner), "a combiner is associative and commutative");
    if (!accepts(combiner, dtype)) refuse_dtype(dtype);
    return dtype;
  }

  /// The shape of the second operand, which indexes the first along `axis`.
  Shape indexed_shape(int axis) const {
    const Node& indices = *operands_[1];
    if (indices.dtype != DType::Int64) {
      fail("{}: the indices are {}, not int64", label_, indices.dtype);
    }
    Shape shape = operands_[0]->shape;
    if (checked(axis) < indices.rank()) shape[axis] = indices.shape[axis];
    if (!unify(shape, indices.shape)) {
      fail("{}: the shape {} and the indices' shape {} may differ only on axis {}", label_,
           bracketed(operands_[0]->shape), bracketed(indices.shape), axis);
    }
    return shape;
  }

  const Node& only() const {
    ensure(operands_.size() == 1, "a view has one operand");
    return *operands_[0];
  }

  int checked(int axis) const {
    if (axis < 0 || axis >= operands_[0]->rank()) {
      fail<Error::Kind::Index>("{}: axis {} is out of range for the shape {}", label_, axis,
                               bracketed(operands_[0]->shape));
    }
    return axis;
  }

  std::string operand_shapes() const {
    return join(operands_, " and ", [](const Node* node) { return bracketed(node->shape); });
  }

  static Expr quotient(const Expr& count, const Expr& rest) {
    const std::optional<Expr> exact = sym::exact_quotient(count, rest);
    return exact ? *exact : sym::floor_div(count, rest);
  }

  /// Refines `shape` by `other`; false if they cannot be equal.
  static bool unify(Shape& shape, const Shape& other) {
    if (shape.size() != other.size()) return false;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (differ(shape[axis], other[axis])) return false;
      shape[axis] = plainer(shape[axis], other[axis]);
    }
    return true;
  }

  DType common_dtype(std::span<const Node* const> nodes) const {
    for (const Node* node : nodes) {
      if (node->dtype != nodes[0]->dtype) {
        fail("{}: the dtypes {} and {} differ; cast one of them", label_, nodes[0]->dtype,
             node->dtype);
      }
    }
    return nodes[0]->dtype;
  }

  DType result_dtype(const Elementwise& elementwise) const {
    const Op op = elementwise.op;
    if (op == Op::Where && operands_[0]->dtype != DType::Bool) {
      fail("{}: the condition is {}, not bool", label_, operands_[0]->dtype);
    }
    const DType dtype = common_dtype(operands_.subspan(op == Op::Where ? 1 : 0));
    if (!accepts(op, dtype)) refuse_dtype(dtype);
    if (op == Op::Bitcast &&
        (!accepts(op, elementwise.to) || size_of(dtype) != size_of(elementwise.to))) {
      fail("{}: cannot view the bits of {} as {}", label_, dtype, elementwise.to);
    }
    if (op == Op::Cast && !accepts(op, elementwise.to))
      fail("{}: cannot cast {} to {}", label_, dtype, elementwise.to);
    if (op == Op::Cast || op == Op::Bitcast) return elementwise.to;
    return is_comparison(op) ? DType::Bool : dtype;
  }

  std::span<const Node* const> operands_;
  std::string_view label_;
};

}  // namespace

TensorType infer_type(const Operation& operation, std::span<const Node* const> operands,
                      std::string_view label) {
  TensorType type = std::visit(Typing(operands, label), operation);
  if (std::ranges::any_of(type.shape, is_negative)) {
    fail("{}: the shape {} has a negative extent", label, bracketed(type.shape));
  }
  if (is_too_large(type.shape)) {
    fail("{}: the shape {} has too many elements", label, bracketed(type.shape));
  }
  return type;
}

bool may_be_equal(const Shape& a, const Shape& b) {
  return std::ranges::equal(a, b, std::not_fn(differ));
}

bool is_permutation(std::span<const int> axes, int rank) {
  std::vector<bool> seen(rank);
  for (const int axis : axes) {
    if (axis < 0 || axis >= rank || seen[axis]) return false;
    seen[axis] = true;
  }
  return std::ssize(axes) == rank;
}

}  // namespace frit::graph
