#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <span>
#include <utility>

#include "cpu/sort/keys.h"

// A stable radix sort. It takes its digits from the range that the keys in hand really span, and
// only as many as it takes to tell nearly all of them apart. The few that still tie are then sorted
// among themselves. So 64-bit keys cost no more passes than short ones.

namespace frit::cpu {

inline constexpr int kWidestDigit = 11;
/// Counting ranks takes quadratic time, but has no branch.
inline constexpr size_t kMostItemsToRank = 24;

using Histogram = std::array<uint32_t, size_t{1} << kWidestDigit>;

template <typename Key>
struct KeyRange {
  Key low = std::numeric_limits<Key>::max();
  Key high = 0;

  void add(Key key) {
    low = std::min(low, key);
    high = std::max(high, key);
  }
};

/// The top bits of a key's distance from the least key.
template <typename Key>
struct Prefix {
  Prefix(KeyRange<Key> range, int most_bits)
      : low(range.low),
        bits(std::min(static_cast<int>(std::bit_width(range.high - low)), most_bits)),
        shift(static_cast<int>(std::bit_width(range.high - low)) - bits) {}

  size_t of(Key key) const { return (key - low) >> shift; }
  /// Whether keys with the same prefix are equal.
  bool is_whole() const { return shift == 0; }

  Key low;
  int bits;
  int shift;
};

/// Passes items `first` to `end` to `claim`, and then each with what that gave to `store`. It takes
/// them four at a time, stage by stage, since a load may wait until the addresses of all earlier
/// stores are known. That doubles its speed on Zen 3.
template <typename ItemAt, typename Claim, typename Store>
[[gnu::always_inline]] inline void in_batches(size_t first, size_t end, ItemAt item_at, Claim claim,
                                              Store store) {
  for (; first + 4 <= end; first += 4) {
    const std::array items = {item_at(first), item_at(first + 1), item_at(first + 2),
                              item_at(first + 3)};
    const std::array places = {claim(items[0].key), claim(items[1].key), claim(items[2].key),
                               claim(items[3].key)};
#pragma GCC unroll 4
    for (size_t k = 0; k < 4; ++k) store(places[k], items[k]);
  }
  for (; first < end; ++first) store(claim(item_at(first).key), item_at(first));
}

template <typename Key>
void sort_by_rank(std::span<const Item<Key>> items, Item<Key>* sorted) {
  for (size_t i = 0; i < items.size(); ++i) {
    const Key key = items[i].key;
    size_t rank = 0;
    for (size_t j = 0; j < i; ++j) rank += items[j].key <= key ? 1 : 0;
    for (size_t j = i + 1; j < items.size(); ++j) rank += items[j].key < key ? 1 : 0;
    sorted[rank] = items[i];
  }
}

/// Sorts by `kDigits` digits that make up `prefix`, the lowest first. The passes alternate between
/// the two arrays, so an odd number ends in `spare`.
template <int kDigits, typename Key>
[[gnu::noinline]] void sort_by_digits(std::span<Item<Key>> items, Item<Key>* spare,
                                      const Prefix<Key> prefix) {
  const int width = (prefix.bits + kDigits - 1) / kDigits;
  const size_t mask = (size_t{1} << width) - 1;
  std::array<Histogram, kDigits> cursors;  // NOLINT(*-member-init): only a part is used.
  for (Histogram& counts : cursors) std::fill_n(counts.begin(), mask + 1, 0);
  in_batches(
      0, items.size(), [&](size_t j) { return items[j]; }, [&](Key key) { return prefix.of(key); },
      [&](size_t digits, Item<Key> /*item*/) {
#pragma GCC unroll 3
        for (int k = 0; k < kDigits; ++k, digits >>= width) ++cursors[k][digits & mask];
      });
  std::array<uint32_t, kDigits> starts{};
  for (size_t bucket = 0; bucket <= mask; ++bucket) {
#pragma GCC unroll 3
    for (int k = 0; k < kDigits; ++k) starts[k] += std::exchange(cursors[k][bucket], starts[k]);
  }
  Item<Key>* source = items.data();
  for (int k = 0; k < kDigits; ++k, std::swap(source, spare)) {
    const int shift = prefix.shift + k * width;
    in_batches(
        0, items.size(), [&](size_t j) { return source[j]; },
        [&](Key key) { return cursors[k][((key - prefix.low) >> shift) & mask]++; },
        [&](uint32_t place, Item<Key> item) { spare[place] = item; });
  }
}

/// Sorts `items`, and gives where they then are: in the same place, or in `spare`.
template <typename Key>
Item<Key>* radix_sort(std::span<Item<Key>> items, Item<Key>* spare) {
  if (items.size() <= kMostItemsToRank) {
    sort_by_rank<Key>(items, spare);
    return spare;
  }
  KeyRange<Key> range;
  for (const Item<Key>& item : items) range.add(item.key);
  if (range.low == range.high) return items.data();
  // A pass then spends about as long on its buckets as on its items.
  const int width = std::min(static_cast<int>(std::bit_width(items.size())) - 1, kWidestDigit);
  const Prefix<Key> prefix(range, 3 * width);
  const int digits = (prefix.bits + width - 1) / width;
  if (digits == 1) sort_by_digits<1>(items, spare, prefix);
  if (digits == 2) sort_by_digits<2>(items, spare, prefix);
  if (digits == 3) sort_by_digits<3>(items, spare, prefix);
  Item<Key>* const sorted = digits == 2 ? items.data() : spare;
  Item<Key>* const free = digits == 2 ? spare : items.data();
  if (prefix.is_whole()) return sorted;

  // Most ties are in order already, or are of equal keys.
  for (size_t k = 1; k < items.size(); ++k) {
    if (sorted[k - 1].key <= sorted[k].key) continue;
    const auto ties = [&](size_t j) {
      return prefix.of(sorted[j].key) == prefix.of(sorted[k].key);
    };
    size_t first = k - 1;
    size_t end = k + 1;
    while (first > 0 && ties(first - 1)) --first;
    while (end < items.size() && ties(end)) ++end;
    if (radix_sort<Key>({sorted + first, sorted + end}, free) == free)
      std::copy_n(free, end - first, sorted + first);
    k = end;
  }
  return sorted;
}

}  // namespace frit::cpu
