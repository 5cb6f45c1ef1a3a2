#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

namespace kiln::quantizer {

/// Sets of the numbers below a count, each known by its least.
class DisjointSets {
 public:
  explicit DisjointSets(int64_t count) : parents_(count) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  int64_t find(int64_t member) {
    while (parents_[member] != member) {
      member = parents_[member] = parents_[parents_[member]];
    }
    return member;
  }

  void join(int64_t a, int64_t b) {
    const auto [least, other] = std::minmax({find(a), find(b)});
    parents_[other] = least;
  }

 private:
  std::vector<int64_t> parents_;
};

}  // namespace kiln::quantizer
