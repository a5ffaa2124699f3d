#include "check/buffers/inputs.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "random.h"
#include "support/text.h"
#include "values.h"

namespace frit::fuzz {
namespace {

/// Draws as many numbers whatever the sizes, so that one seed gives one kind of layout.
std::vector<int64_t> draw_strides(Random& random, std::span<const int64_t> sizes, bool may_share) {
  std::vector<int> inner_first = random.permutation(static_cast<int>(sizes.size()));
  if (random.percent(60)) std::ranges::sort(inner_first, std::greater());
  const int odd_percent = random.pick({0, 0, 0, 10, 30});

  std::vector<int64_t> strides(sizes.size());
  int64_t next = 1;
  for (const int axis : inner_first) {
    const bool is_stepped = random.percent(odd_percent / 2);
    const bool is_gapped = random.percent(odd_percent);
    const bool is_expanded = random.percent(odd_percent / 2) && may_share;
    // The next axis then steps within this one, as the windows of `unfold` do.
    const bool is_sliding = random.percent(odd_percent / 2) && may_share;
    const bool is_reversed = random.percent(odd_percent);
    const int64_t spacing = random.between(2, 3);
    const auto unused = random.pick<int64_t>({0, 1, -5, 977, int64_t{1} << 40});
    const bool has_unused_stride = random.percent(50) && sizes[axis] == 1;

    if (has_unused_stride) {
      strides[axis] = unused;
    } else if (!is_expanded) {
      if (is_stepped) next *= spacing;
      strides[axis] = is_reversed ? -next : next;
      if (!is_sliding) next *= std::max<int64_t>(sizes[axis], 1) + (is_gapped ? spacing : 0);
    }
  }
  return strides;
}

/// Calls `visit` with the offset of each element, but only once along an expanded axis.
template <typename Visit>
void for_each_offset(std::span<const int64_t> sizes, std::span<const int64_t> strides,
                     int64_t offset, const Visit& visit) {
  if (sizes.empty()) return visit(offset);
  const int64_t count = strides[0] == 0 ? std::min<int64_t>(sizes[0], 1) : sizes[0];
  for (int64_t i = 0; i < count; ++i) {
    for_each_offset(sizes.subspan(1), strides.subspan(1), offset + i * strides[0], visit);
  }
}

}  // namespace

InputTensor::Placement InputTensor::draw_placement(const TensorRecipe& recipe) {
  Random random(recipe.layout_seed);
  Placement placement{draw_strides(random, recipe.sizes, !recipe.is_updated)};
  if (random.percent(35)) placement.side = GuardedBuffer::Side::Start;
  if (std::ranges::count(recipe.sizes, 0) != 0) {
    placement.length = 0;
    return placement;
  }
  if (random.percent(15)) placement.gap = random.between(1, 3);
  for (size_t axis = 0; axis < recipe.sizes.size(); ++axis) {
    const int64_t reach = (recipe.sizes[axis] - 1) * placement.strides[axis];
    placement.length += std::abs(reach);
    placement.origin -= std::min<int64_t>(reach, 0);
  }
  return placement;
}

InputTensor::InputTensor(const TensorRecipe& recipe)
    : recipe_(recipe),
      placement_(draw_placement(recipe)),
      buffer_(placement_.length * size_of(recipe.dtype), placement_.side,
              placement_.gap * size_of(part_dtype(recipe.dtype))) {
  fill();
  if (recipe.is_updated) {
    original_.assign(buffer_.bytes().begin(), buffer_.bytes().end());
  } else {
    buffer_.make_read_only();
  }
}

void InputTensor::fill() const {
  if (recipe_.is_divisor) std::ranges::fill(buffer_.bytes(), std::byte{0});
  Random random(recipe_.value_seed);
  const DType part = part_dtype(recipe_.dtype);
  const ValueMix mix(part, random);
  const auto& range = recipe_.range;
  const int element_bytes = size_of(recipe_.dtype);
  for_each_offset(recipe_.sizes, placement_.strides, placement_.origin, [&](int64_t offset) {
    for (int byte = 0; byte < element_bytes; byte += size_of(part)) {
      uint64_t bits = range ? Literal::of(random.between(range->low, range->high), part).bits
                            : mix.draw(random).bits;
      if (recipe_.is_divisor && bits == 0) bits = 1;
      std::memcpy(&buffer_.bytes()[offset * element_bytes + byte], &bits, size_of(part));
    }
  });
}

ArrayView InputTensor::view() const {
  return {buffer_.bytes().data() + placement_.origin * size_of(recipe_.dtype), recipe_.dtype,
          recipe_.sizes, placement_.strides};
}

bool InputTensor::changed_only_its_elements() const {
  std::vector<std::byte> expected = original_;
  const int element_bytes = size_of(recipe_.dtype);
  for_each_offset(recipe_.sizes, placement_.strides, placement_.origin, [&](int64_t offset) {
    const int64_t first = offset * element_bytes;
    std::memcpy(&expected[first], &buffer_.bytes()[first], element_bytes);
  });
  return std::ranges::equal(expected, buffer_.bytes()) && buffer_.margins_are_intact();
}

OverlappingTensor::OverlappingTensor(const TensorRecipe& recipe, const ArrayView& base)
    : overlap_(recipe.overlap.value()),
      layout_{recipe.dtype, recipe.sizes, {base.strides.begin(), base.strides.end()}},
      data_(static_cast<std::byte*>(base.data)) {
  const int64_t whole = base.sizes[overlap_.axis];
  const int64_t start = whole - (overlap_.step == 1 ? recipe.sizes[overlap_.axis] : 1);
  int64_t& stride = layout_.strides[overlap_.axis];
  if (layout_.element_count() != 0) data_ += start * stride * size_of(recipe.dtype);
  stride *= overlap_.step;
}

std::string to_string(const OverlappingTensor& input) {
  return strformat("{}{}, strides {}, in the memory of input {}", input.layout_.dtype,
                   bracketed(input.layout_.sizes), bracketed(input.layout_.strides),
                   input.overlap_.position);
}

std::string to_string(const InputTensor& input) {
  const InputTensor::Placement& placement = input.placement_;
  return strformat("{}{}, strides {}, {} numbers {} a guard page", input.recipe_.dtype,
                   bracketed(input.recipe_.sizes), bracketed(placement.strides), placement.gap,
                   placement.side == GuardedBuffer::Side::Start ? "after" : "before");
}

}  // namespace frit::fuzz
