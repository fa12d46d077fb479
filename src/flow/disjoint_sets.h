#pragma once

#include <cstdint>
#include <numeric>
#include <vector>

namespace stagecraft::flow {

/// Union-find over numbers, with path halving. The caller chooses which root survives.
class DisjointSets {
 public:
  explicit DisjointSets(std::size_t size) : parents_(size) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  std::uint32_t find(std::uint32_t member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }

  void merge_into(std::uint32_t member, std::uint32_t survivor) {
    const std::uint32_t root = find(survivor);
    parents_[find(member)] = root;
  }

 private:
  std::vector<std::uint32_t> parents_;
};

}  // namespace stagecraft::flow
