#include "reference/matmul.h"

#include <algorithm>
#include <vector>

#include "graph/matmul.h"
#include "reference/scalar.h"

namespace frit::reference {
namespace {

/// The elements of a row-major tensor, in a dtype that holds them exactly.
template <typename Real>
std::vector<Real> widened(const ArrayView& operand) {
  int64_t count = 1;
  for (const int64_t size : operand.sizes) count *= size;
  std::vector<Real> reals(count);
  with_type(operand.dtype, [&]<typename T>(T /*element*/) {
    const auto* elements = static_cast<const T*>(operand.data);
    std::transform(elements, elements + count, reals.begin(), cast<Real, T>);
  });
  return reals;
}

/// Which of an operand's matrices goes into matrix `number` of the result.
int64_t matrix_for(int64_t number, const graph::Shape& own, std::span<const int64_t> batch) {
  int64_t found = 0;
  int64_t stride = 1;
  for (size_t axis = own.size(); axis-- > 0; number /= batch[axis]) {
    if (own[axis] != 1) found += number % batch[axis] * stride;
    stride *= own[axis].constant_term();
  }
  return found;
}

template <typename Real>
void multiply(const graph::Matmul& matmul, std::span<const ArrayView> operands,
              const Array& result) {
  const auto shape_of = [](const ArrayView& operand) {
    return graph::Shape(operand.sizes.begin(), operand.sizes.end());
  };
  const auto [first, second] =
      graph::as_matrices(matmul, shape_of(operands[0]), shape_of(operands[1]));
  const int64_t m = first.rows.constant_term();
  const int64_t k = first.columns.constant_term();
  const int64_t n = second.columns.constant_term();
  const int64_t row_stride = matmul.transposes_second ? 1 : n;
  const int64_t column_stride = matmul.transposes_second ? k : 1;
  const std::vector<Real> a = widened<Real>(operands[0]);
  const std::vector<Real> b = widened<Real>(operands[1]);

  const std::span<const int64_t> batch = result.layout().sizes;
  auto* elements = static_cast<Real*>(result.data());
  for (int64_t place = 0, count = result.layout().element_count(); place < count; ++place) {
    const int64_t number = place / (m * n);
    const int64_t row = (matrix_for(number, first.batch, batch) * m + place / n % m) * k;
    const int64_t column =
        matrix_for(number, second.batch, batch) * k * n + place % n * column_stride;
    Accumulator<Real> total = 0;
    for (int64_t term = 0; term < k; ++term) {
      total += Accumulator<Real>{a[row + term]} * b[column + term * row_stride];
    }
    elements[place] = static_cast<Real>(total);
  }
}

}  // namespace

void compute_matmul(const graph::Matmul& matmul, std::span<const ArrayView> operands,
                    const Array& result) {
  if (result.layout().dtype == DType::Float64) {
    multiply<double>(matmul, operands, result);
  } else {
    multiply<float>(matmul, operands, result);
  }
}

}  // namespace frit::reference
