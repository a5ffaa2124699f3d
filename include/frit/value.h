#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "frit/dtype.h"
#include "frit/error.h"

namespace frit {

namespace api {
class Builder;
struct Definition;
}  // namespace api

/// A tensor or a scalar of some fusion. It is cheap to copy, and keeps the definition alive.
class Value {
 public:
  DType dtype() const;
  int rank() const;
  bool is_scalar() const { return is_scalar_; }
  /// What reports call it. A fusion numbers its values as they are made, with gaps.
  int id() const { return node_; }

 private:
  friend class api::Builder;

  Value(std::shared_ptr<api::Definition> definition, int node, bool is_scalar)
      : definition_(std::move(definition)), node_(node), is_scalar_(is_scalar) {}

  std::shared_ptr<api::Definition> definition_;
  int node_;
  bool is_scalar_;
};

/// One number for a whole call: a constant, an input, an extent, or arithmetic on those.
class Scalar : public Value {
 public:
  /// Raises an error if `value` is a tensor.
  explicit Scalar(Value value);
};

class Tensor : public Value {
 public:
  /// Raises an error if `value` is a scalar.
  explicit Tensor(Value value);

  /// The extent of `axis`, which counts from the end if it is negative.
  Scalar size(int64_t axis) const;
  std::vector<Scalar> shape() const;
};

/// A value, or a plain number that stands for a bool, int64 or float64 constant.
class Operand {
 public:
  // NOLINTBEGIN(google-explicit-constructor): `add(x, 1)` should read as it does in Python.
  Operand(Value value) : content_(std::move(value)) {}
  template <std::same_as<bool> T>
  Operand(T flag) : content_(Number(flag)) {}
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  Operand(T integer) : content_(Number(static_cast<int64_t>(integer))) {
    if (std::cmp_greater(+integer, std::numeric_limits<int64_t>::max())) {
      throw Error("the operand " + std::to_string(integer) +
                  " does not fit int64; convert it to double, or to int64_t to let it wrap");
    }
  }
  template <std::floating_point T>
  Operand(T real) : content_(Number(static_cast<double>(real))) {}
  // NOLINTEND(google-explicit-constructor)

  /// One of these two is null.
  const Value* value() const { return std::get_if<Value>(&content_); }
  const Number* number() const { return std::get_if<Number>(&content_); }

  bool is_scalar() const { return value() == nullptr || value()->is_scalar(); }

 private:
  std::variant<Number, Value> content_;
};

/// Extents or indices: integers, and scalars that are integer arithmetic on constants, extents and
/// scalar inputs.
using Sizes = std::vector<Operand>;

/// Axes count from the end if they are negative.
using Axes = std::vector<int64_t>;

/// What an elementwise operator gives: a tensor if any operand is one, and otherwise a scalar.
template <typename... Operands>
using ResultOf =
    std::conditional_t<(std::same_as<Operands, Tensor> || ...), Tensor,
                       std::conditional_t<(std::same_as<Operands, Value> || ...), Value, Scalar>>;

}  // namespace frit
