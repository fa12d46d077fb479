#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "hashing/hash_index.h"
#include "tasks/image.h"

namespace stagecraft::tasks {

/// Exact states, numbered in the order of their arrival. Most words of a model are small, so each
/// takes one byte if it can.
class StateSet {
 public:
  std::uint32_t size() const { return static_cast<std::uint32_t>(ends_.size() - 1); }
  std::size_t bytes() const { return packed_.size(); }

  /// The number of the state, which is added if it is new and `may_add`. States with equal words
  /// and different tags are different.
  std::optional<std::uint32_t> intern(std::span<const Word> words, std::uint8_t tag, bool may_add);
  void read(std::uint32_t state, std::span<Word> words) const;

 private:
  ByteSpan packed(std::uint32_t state) const;
  ByteSpan pack(std::span<const Word> words, std::uint8_t tag);

  Bytes packed_;
  std::vector<std::size_t> ends_{0};
  BasicHashIndex<std::uint32_t> index_;
  Bytes scratch_;
};

}  // namespace stagecraft::tasks
