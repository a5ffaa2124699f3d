#include "frit/array.h"

#include <algorithm>
#include <utility>

#include "frit/error.h"
#include "runtime/memory.h"
#include "symbolic/checked.h"

namespace frit {

Layout Layout::row_major(DType dtype, std::vector<int64_t> sizes) {
  std::vector<int64_t> strides(sizes.size());
  int64_t stride = 1;
  for (size_t axis = sizes.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride = sym::checked_mul(stride, std::max<int64_t>(sizes[axis], 1));
  }
  return {dtype, std::move(sizes), std::move(strides)};
}

int64_t Layout::element_count() const {
  int64_t count = 1;
  for (const int64_t size : sizes) count = sym::checked_mul(count, size);
  return count;
}

int64_t Layout::byte_count() const { return sym::checked_mul(element_count(), size_of(dtype)); }

void OutputAllocator::view(const OutputView& /*view*/) {
  throw Unsupported("execute: an output is a view, but this allocator takes none");
}

Array::Array(Layout layout)
    : layout_(std::move(layout)), memory_(runtime::allocate(layout_.byte_count())) {}

}  // namespace frit
