#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>

#include "cpu/sort/radix.h"
#include "support/rounding.h"
#include "target/target.h"

namespace frit::cpu {

/// Finds the first `count` elements of a row in sorted order, on one thread.
///
/// If they are few, it cuts the row into blocks, and finds the *leader* of each: the element
/// that sorts first. The answer lies within the `count` blocks whose leaders come first, which is
/// the same problem on a shorter row. So nearly all elements are only read once, by vectors,
/// whatever their order.
template <typename Order>
class RowSorter {
 public:
  using T = Order::Element;
  using Key = Order::Key;

  /// How many elements a block has; 0 if the row is sorted whole.
  static int64_t block_for(int64_t length, int64_t count) {
    if (length >= 2 * count * kLongBlock) return kLongBlock;
    return length >= 2 * count * kShortBlock && length > int64_t{kMostItemsToRank} ? kShortBlock
                                                                                   : 0;
  }

  static int64_t scratch_bytes(int64_t length, int64_t count) {
    const int64_t leaders = block_for(length, count) != 0 ? length / 2 + kLongBlock : 0;
    const auto bytes = static_cast<int64_t>(2 * most_items(length, count) * sizeof(Item<Key>) +
                                            leaders * sizeof(T));
    return divide_up(bytes, kCacheLineBytes) * kCacheLineBytes;
  }

  RowSorter(int64_t length, int64_t count, std::byte* scratch)
      : length_(length),
        count_(count),
        items_(reinterpret_cast<Item<Key>*>(scratch)),
        sorted_(items_ + most_items(length, count)),
        leaders_(reinterpret_cast<T*>(sorted_ + most_items(length, count))) {}

  void run(const T* row, int64_t* positions) {
    sort_first({row, static_cast<size_t>(length_)}, leaders_);
    for (int64_t k = 0; k < count_; ++k) positions[k] = sorted_[k].position;
  }

 private:
  static constexpr int64_t kLongBlock = 32;
  static constexpr int64_t kShortBlock = 4;

  static int64_t most_items(int64_t length, int64_t count) {
    return std::min(length, kLongBlock * count);
  }

  /// Leaves at least the first `count_` of `row` in `sorted_`. `leaders` is free memory.
  void sort_first(std::span<const T> row, T* leaders) {
    const int64_t block = block_for(std::ssize(row), count_);
    size_t found = 0;
    if (block == 0) {
      for (const T element : row) {
        items_[found] = {Order::key_of(element), static_cast<uint32_t>(found)};
        ++found;
      }
      return sort_items(found);
    }
    const size_t blocks = block == kLongBlock ? find_leaders<kLongBlock>(row, leaders)
                                              : find_leaders<kShortBlock>(row, leaders);
    sort_first({leaders, blocks}, leaders + blocks);
    const Key last_key = sorted_[count_ - 1].key;

    // Equal elements must stay in order, so the blocks are searched in the order of the row.
    for (int64_t k = 0; k < count_; ++k) items_[k] = {sorted_[k].position, 0};
    sort_items(count_);
    for (int64_t k = 0; k < count_; ++k) {
      const size_t start = sorted_[k].key * block;
      const size_t end = std::min(start + block, row.size());
      for (size_t position = start; position < end; ++position) {
        const Key key = Order::key_of(row[position]);
        items_[found] = {key, static_cast<uint32_t>(position)};
        found += key <= last_key ? 1 : 0;
      }
    }
    sort_items(found);
  }

  /// From `items_` to `sorted_`.
  void sort_items(size_t count) {
    if (radix_sort<Key>({items_, count}, sorted_) == items_) std::swap(items_, sorted_);
  }

  /// Gives how many there are.
  template <size_t kBlock>
  static size_t find_leaders(std::span<const T> row, T* leaders) {
    const size_t whole = row.size() / kBlock;
    for (size_t k = 0; k < whole; ++k) leaders[k] = leader_by_vectors<kBlock>(&row[k * kBlock]);
    if (row.size() % kBlock == 0) return whole;
    leaders[whole] = leader_by_keys(row.subspan(whole * kBlock));
    return whole + 1;
  }

  static T leader_by_keys(std::span<const T> block) {
    return std::ranges::min(block, {}, Order::key_of);
  }

  template <size_t kBlock>
  static T leader_by_vectors(const T* block) {
    // Every machine has vectors of this width.
    using Vector [[gnu::vector_size(16)]] = T;
    constexpr size_t kLanes = 16 / sizeof(T);
    Vector best;
    std::memcpy(&best, block, sizeof(best));
    Vector total = best;
#pragma GCC unroll 16
    for (size_t k = kLanes; k < kBlock; k += kLanes) {
      Vector next;
      std::memcpy(&next, block + k, sizeof(next));
      best = Order::earlier(best, next);
      if constexpr (std::floating_point<T>) total += next;
    }
    T leader = best[0];
    T sum = total[0];
#pragma GCC unroll 4
    for (size_t lane = 1; lane < kLanes; ++lane) {
      leader = Order::earlier(leader, T{best[lane]});
      if constexpr (std::floating_point<T>) sum += total[lane];
    }
    // A NaN shows in the sum.
    return sum == sum ? leader : leader_by_keys({block, kBlock});
  }

  int64_t length_;
  int64_t count_;
  Item<Key>* items_;
  Item<Key>* sorted_;
  T* leaders_;
};

}  // namespace frit::cpu
