#include "reference/along_axes.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>
#include <numeric>
#include <valarray>
#include <vector>

#include "graph/matmul.h"
#include "reference/combine.h"
#include "reference/scalar.h"
#include "support/fail.h"

namespace frit::reference {
namespace {

int64_t product(std::span<const int64_t> sizes) {
  return std::reduce(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
}

template <typename T>
T identity_of(graph::Op combiner, DType dtype) {
  return std::visit([](auto number) { return cast<T>(number); },
                    graph::identity(combiner, dtype).number());
}

/// Calls `visit(from, to)` in order for the position of each element of a tensor of `sizes`, and
/// that of the element of `result` which it is reduced into.
void for_each_reduced(const graph::Reduce& reduce, std::span<const int64_t> sizes,
                      const Layout& result, const auto& visit) {
  std::vector<int64_t> block_sizes(sizes.size(), 1);
  for (const int axis : reduce.axes) block_sizes[axis] = std::numeric_limits<int64_t>::max();
  if (reduce.blocks) block_sizes[reduce.blocks->axis] = reduce.blocks->size;

  std::vector<int64_t> index(sizes.size());
  int64_t to = 0;
  for (int64_t from = 0, count = product(sizes); from < count; ++from) {
    visit(from, to);
    for (size_t axis = sizes.size(); axis-- > 0;) {
      if (++index[axis] < sizes[axis]) {
        if (index[axis] % block_sizes[axis] == 0) to += result.strides[axis];
        break;
      }
      index[axis] = 0;
      to -= (result.sizes[axis] - 1) * result.strides[axis];
    }
  }
}

/// Calls `visit(own, indexed)` in order for the position of each index, and that of the element of
/// `tensor` which it points to.
void for_each_index(const ArrayView& tensor, const ArrayView& indices, int axis,
                    std::string_view label, const auto& visit) {
  const int64_t extent = tensor.sizes[axis];
  const int64_t inner = product(indices.sizes.subspan(axis + 1));
  const int64_t slab = indices.sizes[axis] * inner;
  for (int64_t own = 0, count = product(indices.sizes); own < count; ++own) {
    const int64_t index = static_cast<const int64_t*>(indices.data)[own];
    if (index < 0 || index >= extent) {
      fail<Error::Kind::Index>("{}: index {} is out of range for an axis of extent {}", label,
                               index, extent);
    }
    visit(own, (own / slab * extent + index) * inner + own % inner);
  }
}

void copy_element(const ArrayView& source, int64_t from, const Array& target, int64_t to) {
  const int bytes = size_of(source.dtype);
  std::memcpy(static_cast<std::byte*>(target.data()) + to * bytes,
              static_cast<const std::byte*>(source.data) + from * bytes, bytes);
}

/// The elements of a row-major tensor, in a dtype that holds them exactly.
template <typename Real>
std::vector<Real> widened(const ArrayView& operand) {
  std::vector<Real> reals(product(operand.sizes));
  with_type(operand.dtype, [&]<typename T>(T /*element*/) {
    const auto* elements = static_cast<const T*>(operand.data);
    std::transform(elements, elements + reals.size(), reals.begin(), cast<Real, T>);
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
  const std::vector<Real> a = widened<Real>(operands[0]);
  std::vector<Real> b = widened<Real>(operands[1]);
  if (matmul.transposes_second) {
    const std::vector<Real> columns = b;
    for (int64_t place = 0; place < k * n; ++place) b[place] = columns[place % n * k + place / n];
  }

  // Row by row, so that the inner loop is contiguous. Each sum still takes its terms in order.
  const std::span<const int64_t> batch = result.layout().sizes;
  auto* elements = static_cast<Real*>(result.data());
  using Total = std::conditional_t<std::integral<Real>, int64_t, Accumulator<Real>>;
  std::vector<Total> totals(n);
  for (int64_t row = 0; row * n < result.layout().element_count(); ++row) {
    const Real* scales = a.data() + (matrix_for(row / m, first.batch, batch) * m + row % m) * k;
    const Real* line = b.data() + matrix_for(row / m, second.batch, batch) * k * n;
    std::ranges::fill(totals, 0);
    for (int64_t p = 0; p < k; ++p, line += n) {
      const Total scale = scales[p];
      if (scale == 0 && matmul.skips_zeros) continue;
      for (int64_t column = 0; column < n; ++column) totals[column] += scale * line[column];
    }
    std::ranges::transform(totals, elements + row * n,
                           [](auto total) { return static_cast<Real>(total); });
  }
}

}  // namespace

void compute_reduce(const graph::Reduce& reduce, const ArrayView& operand, const Array& result) {
  with_type(operand.dtype, [&]<typename T>(T /*element*/) {
    using Total = Accumulator<T>;
    const auto* elements = static_cast<const T*>(operand.data);
    // Not a vector, which packs bools.
    std::valarray<Total> totals(static_cast<Total>(identity_of<T>(reduce.combiner, operand.dtype)),
                                result.layout().element_count());
    for_each_reduced(reduce, operand.sizes, result.layout(), [&](int64_t from, int64_t to) {
      totals[to] = combine<Total>(reduce.combiner, totals[to], elements[from]);
    });
    std::transform(std::begin(totals), std::end(totals), static_cast<T*>(result.data()),
                   [](Total total) { return static_cast<T>(total); });
  });
}

void compute_scan(const graph::Scan& scan, const ArrayView& operand, const Array& result) {
  const int64_t inner = product(operand.sizes.subspan(scan.axis + 1));
  const int64_t slab = operand.sizes[scan.axis] * inner;
  with_type(operand.dtype, [&]<typename T>(T /*element*/) {
    const auto* elements = static_cast<const T*>(operand.data);
    auto* totals = static_cast<T*>(result.data());
    const T identity = identity_of<T>(scan.combiner, operand.dtype);
    for (int64_t i = 0, count = product(operand.sizes); i < count; ++i) {
      const T previous = i % slab < inner ? identity : totals[i - inner];
      totals[i] = combine(scan.combiner, previous, elements[i]);
    }
  });
}

void compute_sort(const graph::Sort& sort, const ArrayView& operand, const Array& result) {
  const int64_t count = sort.count.constant_term();
  std::vector<int64_t> order(operand.sizes.back());
  with_type(operand.dtype, [&]<typename T>(T /*element*/) {
    const auto is_less = [](T a, T b) {
      if constexpr (std::floating_point<T>) {
        if (std::isnan(b)) return !std::isnan(a);
      }
      return a < b;
    };
    for (int64_t row = 0; row * count < result.layout().element_count(); ++row) {
      const T* elements = static_cast<const T*>(operand.data) + row * std::ssize(order);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(
          order, [&](T a, T b) { return sort.is_descending ? is_less(b, a) : is_less(a, b); },
          [&](int64_t position) { return elements[position]; });
      std::copy_n(order.begin(), count, static_cast<int64_t*>(result.data()) + row * count);
    }
  });
}

void compute_gather(const graph::Gather& gather, std::span<const ArrayView> operands,
                    const Array& result, std::string_view label) {
  for_each_index(operands[0], operands[1], gather.axis, label, [&](int64_t own, int64_t indexed) {
    copy_element(operands[0], indexed, result, own);
  });
}

void compute_scatter(const graph::Scatter& scatter, std::span<const ArrayView> operands,
                     const Array& result, std::string_view label) {
  std::memcpy(result.data(), operands[0].data, result.layout().byte_count());
  const auto for_each_update = [&](const auto& visit) {
    for_each_index(operands[0], operands[1], scatter.axis, label, visit);
  };
  if (!scatter.combiner) {
    for_each_update(
        [&](int64_t own, int64_t indexed) { copy_element(operands[2], own, result, indexed); });
    return;
  }
  with_type(operands[0].dtype, [&]<typename T>(T /*element*/) {
    const auto* updates = static_cast<const T*>(operands[2].data);
    auto* elements = static_cast<T*>(result.data());
    for_each_update([&](int64_t own, int64_t indexed) {
      elements[indexed] = combine(*scatter.combiner, elements[indexed], updates[own]);
    });
  });
}

void compute_matmul(const graph::Matmul& matmul, std::span<const ArrayView> operands,
                    const Array& result) {
  if (result.layout().dtype == DType::Float64) {
    multiply<double>(matmul, operands, result);
  } else if (result.layout().dtype == DType::Int32) {
    multiply<int32_t>(matmul, operands, result);
  } else {
    multiply<float>(matmul, operands, result);
  }
}

}  // namespace frit::reference
