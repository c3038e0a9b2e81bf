// A disjoint-set forest with path halving.
#pragma once

#include <numeric>
#include <vector>

namespace ringway {

/// Partitions the numbers from 0 to `count` - 1. At first each number is a set of its own.
class UnionFind {
 public:
  explicit UnionFind(std::size_t count) : parents_(count) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  /// Returns the representative of the set that contains `member`.
  int find(int member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }
  /// The representative of the set of `right` becomes that of the union.
  void join(int left, int right) {
    const int root = find(right);
    parents_[find(left)] = root;
  }

 private:
  std::vector<int> parents_;
};

}  // namespace ringway
