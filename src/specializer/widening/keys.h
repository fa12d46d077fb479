// Which paths belong together. A guest chooses the values in a key, so keys are compared whole and
// never by their hashes.
#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "specializer/widening/path.h"
#include "specializer/widening/relevance.h"

namespace stagecraft::widening {

class Keys {
 public:
  Keys(const Store& store, const TypeFacts& facts, TypeId error_type,
       const std::set<Word>& pinned_words)
      : store_(store), facts_(facts), error_type_(error_type), pinned_words_(pinned_words) {}

  /// What is known of the relevant values on an edge, from position `first`, and which
  /// `holes` it passes.
  Key of_join(const Relevance& relevance, const Edge& edge, std::size_t first = 0,
              std::span<const LocalId> holes = {});
  /// The edge's target, and what is known of the pinned values on it. Only the first `arrays`
  /// count, so that a loop which makes an array on each trip comes back to one key.
  Key of_version(const Plan& plan, const Edge& edge, std::size_t arrays = SIZE_MAX);
  /// The context and the pinned words.
  Key of_memory(const Memory& memory);
  /// The callee, what is known of its pinned arguments, and which others are dynamic.
  Key of_pinned_call(const Plan& callee, std::span<const Partial> arguments);
  /// All that is known of a call. Static work makes too many to keep, so the caller owns it.
  std::string of_call(std::uint32_t callee, std::span<const Partial> arguments);

 private:
  void write(std::string& text, const Partial& value, LeafMask mask);
  void write_variants(const Plan& plan, const Edge& edge, std::size_t first, std::size_t arrays);
  void write_memory(const Memory& memory);
  Key of_open_aggregate(const Partial& value);
  Key intern(std::string_view text);

  const Store& store_;
  const TypeFacts& facts_;
  TypeId error_type_;
  const std::set<Word>& pinned_words_;
  std::string scratch_;
  std::string texts_;
  std::vector<std::size_t> starts_{0};
  BasicHashIndex<std::uint32_t> index_;
  std::vector<Key> open_aggregates_;  ///< By their place in the Store.
};

}  // namespace stagecraft::widening
