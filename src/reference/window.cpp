#include "reference/window.h"

#include <algorithm>
#include <cstring>

#include "support/fail.h"

namespace frit::reference {

Window::Window(const ArrayView& view)
    : data_(static_cast<std::byte*>(view.data)), element_bytes_(size_of(view.dtype)) {
  for (size_t axis = 0; axis < view.sizes.size(); ++axis) {
    // An axis that is never stepped along may come with any stride. Zero cannot overflow.
    axes_.push_back({view.sizes[axis], view.sizes[axis] > 1 ? view.strides[axis] : 0});
  }
}

Window Window::permuted(std::span<const int> axes) const {
  Window result = *this;
  std::ranges::transform(axes, result.axes_.begin(), [&](int axis) { return axes_[axis]; });
  return result;
}

Window Window::broadcast(std::span<const int64_t> sizes) const {
  Window result = *this;
  result.axes_.insert(result.axes_.begin(), sizes.size() - axes_.size(), Axis{});
  // The axes that stretch have size 1, so their strides are 0 already.
  for (size_t axis = 0; axis < sizes.size(); ++axis) result.axes_[axis].size = sizes[axis];
  return result;
}

Window Window::sliced(int axis, int64_t start, int64_t extent, int64_t step) const {
  Window result = *this;
  const int64_t stride = axes_[axis].stride;
  if (extent > 0) result.offset_ += start * stride;
  result.axes_[axis] = {extent, extent > 1 ? step * stride : 0};
  return result;
}

Window Window::unfolded(int axis, int64_t count, int64_t size, int64_t step,
                        int64_t dilation) const {
  Window result = sliced(axis, 0, count, step);
  result.axes_.push_back(sliced(axis, 0, size, dilation).axes_[axis]);
  return result;
}

template <size_t kElementBytes>
void Window::copy_elements_to(const Window& target) const {
  constexpr auto kBytes = static_cast<int64_t>(kElementBytes);
  const Axis row = axes_.empty() ? Axis{} : axes_.back();
  const int64_t target_stride = axes_.empty() ? 0 : target.axes_.back().stride;
  std::vector<int64_t> index(axes_.empty() ? 0 : axes_.size() - 1);

  const auto row_start = [&](const Window& window) {
    int64_t offset = window.offset_;
    for (size_t axis = 0; axis < index.size(); ++axis) {
      offset += index[axis] * window.axes_[axis].stride;
    }
    return window.data_ + offset * kBytes;
  };
  const auto next_row = [&] {
    for (size_t axis = index.size(); axis-- > 0;) {
      if (++index[axis] < axes_[axis].size) return true;
      index[axis] = 0;
    }
    return false;
  };

  do {
    const std::byte* from = row_start(*this);
    std::byte* to = row_start(target);
    for (int64_t i = 0; i < row.size; ++i) {
      std::memcpy(to + i * target_stride * kBytes, from + i * row.stride * kBytes, kElementBytes);
    }
  } while (next_row());
}

void Window::copy_to(const Window& target) const {
  ensure(element_bytes_ == target.element_bytes_ &&
             std::ranges::equal(axes_, target.axes_, {}, &Axis::size, &Axis::size),
         "a copy is between windows of one shape");
  if (std::ranges::count(axes_, 0, &Axis::size) != 0) return;
  switch (element_bytes_) {
    case 1: copy_elements_to<1>(target); break;
    case 2: copy_elements_to<2>(target); break;
    case 4: copy_elements_to<4>(target); break;
    case 8: copy_elements_to<8>(target); break;
    case 16: copy_elements_to<16>(target); break;
    default: unreachable();
  }
}

}  // namespace frit::reference
