#include "reference/elementwise.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>
#include <cstring>
#include <functional>
#include <numeric>

#include "reference/scalar.h"
#include "support/fail.h"

namespace frit::reference {
namespace {

using graph::Op;

/// An operand's elements. One of rank 0 stands for them all.
template <typename T>
class Operand {
 public:
  explicit Operand(const ArrayView& view)
      : data_(static_cast<const T*>(view.data)), step_(view.sizes.empty() ? 0 : 1) {}

  T operator[](int64_t index) const { return data_[index * step_]; }

 private:
  const T* data_;
  int64_t step_;
};

/// The loops of one node whose operands are of type `T`. Each converts what it computes to
/// `Result`.
template <typename T>
struct Loops {
  std::span<const ArrayView> operands;
  void* result;
  int64_t count;
  std::string_view label;

  template <typename Result = T, typename Function>
  void unary(Function function) const {
    const Operand<T> x(operands[0]);
    fill<Result>([=](int64_t i) { return function(x[i]); });
  }

  template <typename Result = T, typename Function>
  void binary(Function function) const {
    const Operand<T> a(operands[0]);
    const Operand<T> b(operands[1]);
    fill<Result>([=](int64_t i) { return function(a[i], b[i]); });
  }

  void where() const {
    const Operand<bool> condition(operands[0]);
    const Operand<T> a(operands[1]);
    const Operand<T> b(operands[2]);
    fill<T>([=](int64_t i) { return condition[i] ? a[i] : b[i]; });
  }

  void philox() const {
    const Operand<T> counter(operands[0]);
    const Operand<T> stream(operands[1]);
    const Operand<T> seed(operands[2]);
    fill<T>([=](int64_t i) { return philox_bits(counter[i], stream[i], seed[i]); });
  }

  template <typename Result, typename Element>
  void fill(Element element) const {
    auto* const elements = static_cast<Result*>(result);
    for (int64_t i = 0, end = count; i < end; ++i) elements[i] = static_cast<Result>(element(i));
  }
};

using RealFunction = double (*)(double);

RealFunction library_function(Op op) {
  switch (op) {
    case Op::Exp: return ::exp;
    case Op::Exp2: return ::exp2;
    case Op::Expm1: return ::expm1;
    case Op::Log: return ::log;
    case Op::Log2: return ::log2;
    case Op::Log10: return ::log10;
    case Op::Log1p: return ::log1p;
    case Op::Sin: return ::sin;
    case Op::Cos: return ::cos;
    case Op::Tan: return ::tan;
    case Op::Asin: return ::asin;
    case Op::Acos: return ::acos;
    case Op::Atan: return ::atan;
    case Op::Sinh: return ::sinh;
    case Op::Cosh: return ::cosh;
    case Op::Tanh: return ::tanh;
    case Op::Asinh: return ::asinh;
    case Op::Acosh: return ::acosh;
    case Op::Atanh: return ::atanh;
    case Op::Erf: return ::erf;
    case Op::Erfc: return ::erfc;
    case Op::Lgamma:
      // Plain `lgamma` writes the sign to a global, which threads would race for.
      return [](double x) {
        int sign = 0;
        return ::lgamma_r(x, &sign);
      };
    default: unreachable();
  }
}

template <typename T>
void compare(Op op, const Loops<T>& loops) {
  switch (op) {
    case Op::Eq: return loops.template binary<bool>(std::equal_to<>());
    case Op::Ne: return loops.template binary<bool>(std::not_equal_to<>());
    case Op::Lt: return loops.template binary<bool>(std::less<>());
    case Op::Le: return loops.template binary<bool>(std::less_equal<>());
    default: unreachable();
  }
}

template <std::same_as<bool> T>
void compute(Op op, const Loops<T>& loops) {
  switch (op) {
    case Op::Not: return loops.unary(std::logical_not<>());
    case Op::And: return loops.binary(std::logical_and<>());
    case Op::Or: return loops.binary(std::logical_or<>());
    case Op::Xor: return loops.binary(std::not_equal_to<>());
    default: return compare(op, loops);
  }
}

template <std::integral T>
  requires(!std::same_as<T, bool>)
void compute(Op op, const Loops<T>& loops) {
  const auto divisor = [&](T a, T b) {
    if (b == 0) fail("{}: integer division by zero: {} / 0", loops.label, +a);
    return b;
  };
  switch (op) {
    case Op::Neg: return loops.unary([](T x) { return -wrapping(x); });
    case Op::Abs: return loops.unary([](T x) { return magnitude(x); });
    case Op::Add: return loops.binary([](T a, T b) { return wrapping(a) + wrapping(b); });
    case Op::Sub: return loops.binary([](T a, T b) { return wrapping(a) - wrapping(b); });
    case Op::Mul: return loops.binary([](T a, T b) { return wrapping(a) * wrapping(b); });
    case Op::Div: return loops.binary([&](T a, T b) { return quotient(a, divisor(a, b)); });
    case Op::Rem: return loops.binary([&](T a, T b) { return remainder(a, divisor(a, b)); });
    case Op::Pow: return loops.binary([](T a, T b) { return power(a, b); });
    case Op::Min: return loops.binary([](T a, T b) { return std::min(a, b); });
    case Op::Max: return loops.binary([](T a, T b) { return std::max(a, b); });
    case Op::Not: return loops.unary(std::bit_not<>());
    case Op::And: return loops.binary(std::bit_and<>());
    case Op::Or: return loops.binary(std::bit_or<>());
    case Op::Xor: return loops.binary(std::bit_xor<>());
    case Op::ShiftLeft: return loops.binary([](T x, T count) { return shift_left(x, count); });
    case Op::ShiftRight: return loops.binary([](T x, T count) { return shift_right(x, count); });
    case Op::Gcd:
      return loops.binary([](T a, T b) { return std::gcd(magnitude(a), magnitude(b)); });
    default: return compare(op, loops);
  }
}

template <std::floating_point T>
void compute(Op op, const Loops<T>& loops) {
  if (graph::is_comparison(op)) return compare(op, loops);
  switch (op) {
    case Op::Neg: return loops.unary(std::negate<>());
    case Op::Abs: return loops.unary([](T x) { return std::fabs(x); });
    case Op::Add: return loops.binary(std::plus<>());
    case Op::Sub: return loops.binary(std::minus<>());
    case Op::Mul: return loops.binary(std::multiplies<>());
    case Op::Div: return loops.binary(std::divides<>());
    case Op::Rem: return loops.binary([](T a, T b) { return std::fmod(a, b); });
    case Op::Pow: return loops.binary([](double a, double b) { return std::pow(a, b); });
    case Op::Min: return loops.binary([](T a, T b) { return minimum(a, b); });
    case Op::Max: return loops.binary([](T a, T b) { return maximum(a, b); });
    case Op::Floor: return loops.unary([](T x) { return std::floor(x); });
    case Op::Ceil: return loops.unary([](T x) { return std::ceil(x); });
    case Op::Trunc: return loops.unary([](T x) { return std::trunc(x); });
    case Op::Round: return loops.unary([](T x) { return std::nearbyint(x); });
    case Op::Sqrt: return loops.unary([](T x) { return std::sqrt(x); });
    case Op::NextAfter: return loops.binary([](T a, T b) { return std::nextafter(a, b); });
    case Op::Atan2: return loops.binary([](double y, double x) { return std::atan2(y, x); });
    default: return loops.unary(library_function(op));
  }
}

/// Writes `count` elements of `dtype`.
void compute_into(void* result, DType dtype, int64_t count, Op op,
                  std::span<const ArrayView> operands, std::string_view label) {
  if (op == Op::Bitcast) {
    std::memcpy(result, operands[0].data, count * size_of(dtype));
    return;
  }
  if (op == Op::Philox) {
    Loops<int64_t>{operands, result, count, label}.philox();
    return;
  }
  with_type(operands.back().dtype, [&]<typename T>(T /*operand*/) {
    const Loops<T> loops{operands, result, count, label};
    if (op == Op::Cast) {
      with_type(dtype, [&]<typename To>(To /*result*/) {
        loops.template unary<To>([](T x) { return cast<To>(x); });
      });
    } else if (op == Op::Where) {
      loops.where();
    } else if constexpr (std::is_arithmetic_v<T>) {
      compute(op, loops);
    } else {
      fail_internally(strformat("{} was given narrow floats", op));
    }
  });
}

}  // namespace

void compute_elementwise(Op op, std::span<const ArrayView> operands, const Array& result,
                         std::string_view label) {
  const Layout& layout = result.layout();
  compute_into(result.data(), layout.dtype, layout.element_count(), op, operands, label);
}

Literal compute_scalar(Op op, std::span<const Literal> operands, DType dtype,
                       std::string_view label) {
  // Only bytes may be read as any type.
  struct alignas(uint64_t) Element {
    std::array<std::byte, sizeof(uint64_t)> bytes{};
  };
  std::array<Element, 3> elements;
  std::array<ArrayView, 3> views;
  for (size_t k = 0; k < operands.size(); ++k) {
    std::memcpy(elements.at(k).bytes.data(), &operands[k].bits, sizeof(uint64_t));
    views.at(k) = {elements.at(k).bytes.data(), operands[k].dtype};
  }
  Element element;
  compute_into(element.bytes.data(), dtype, 1, op, std::span(views).first(operands.size()), label);
  Literal result{dtype};
  std::memcpy(&result.bits, element.bytes.data(), size_of(dtype));
  return result;
}

}  // namespace frit::reference
