#pragma once

#include <numeric>
#include <vector>

namespace ringway {

/// Numbers from 0 up, in sets that can be joined.
class UnionFind {
 public:
  explicit UnionFind(std::size_t count) : parents_(count) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  /// The member that stands for its set.
  int find(int member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }
  void join(int left, int right) {
    const int root = find(right);
    parents_[find(left)] = root;
  }

 private:
  std::vector<int> parents_;
};

}  // namespace ringway
