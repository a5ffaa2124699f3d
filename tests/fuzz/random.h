#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <numeric>
#include <utility>
#include <vector>

namespace frit::fuzz {

/// SplitMix64. The standard distributions differ between libraries, and a seed must not.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t bits() {
    uint64_t mixed = state_ += 0x9e3779b97f4a7c15ULL;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9ULL;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111ebULL;
    return mixed ^ (mixed >> 31);
  }

  /// Includes both ends.
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(bits() % static_cast<uint64_t>(high - low + 1));
  }

  int below(int64_t count) { return static_cast<int>(between(0, count - 1)); }
  bool percent(int chance) { return below(100) < chance; }

  /// In [0, 1).
  double fraction() { return static_cast<double>(bits() >> 11) * 0x1p-53; }

  template <typename Range>
  auto pick(const Range& items) {
    return *std::next(std::begin(items), below(std::ssize(items)));
  }

  template <typename T>
  T pick(std::initializer_list<T> items) {
    return pick<std::initializer_list<T>>(items);
  }

  template <typename T>
  void shuffle(std::vector<T>& items) {
    for (auto count = std::ssize(items); count > 1; --count) {
      std::swap(items[count - 1], items[below(count)]);
    }
  }

  std::vector<int> permutation(int count) {
    std::vector<int> order(count);
    std::iota(order.begin(), order.end(), 0);
    shuffle(order);
    return order;
  }

 private:
  uint64_t state_;
};

}  // namespace frit::fuzz
