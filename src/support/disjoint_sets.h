#pragma once

#include <numeric>
#include <vector>

namespace frit {

/// Union-find over 0, 1, ..., count - 1.
class DisjointSets {
 public:
  explicit DisjointSets(int count) : parents_(count) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  /// The same member for all those of one set.
  int find(int member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }

  void join(int a, int b) { parents_[find(a)] = find(b); }

 private:
  std::vector<int> parents_;
};

}  // namespace frit
