// Arrays, marks and cells start out as values of the specializer. When one turns out to need real
// memory, the attempt is thrown away and the next one emits it from its allocation on. That is
// simpler than moving a half-used array to memory in the middle of a loop.
#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "specializer/widening/partial.h"

namespace stagecraft::widening {

/// Where something is allocated.
struct Site {
  Hash instruction = 0;
  Hash call_path = 0;  ///< The instruction and the calls that led to it.
  TypeId type{};
  NameId name{};
  OriginId origin{};
};

inline constexpr Site kCellSite{.type = kCell};

/// Thrown to end an attempt whose placement has changed.
struct Restart {};

class Placement {
 public:
  struct Move {
    Site site{};
    std::string_view reason{};
  };

  /// `must_be_static` exempts the site from the last resort of putting everything in memory.
  bool is_in_memory(const Site& site, bool must_be_static) const {
    if (attempts_ > kAttemptsByInstruction && !must_be_static) return true;
    return attempts_ > kAttemptsByCallPath ? instructions_.contains(site.instruction)
                                           : call_paths_.contains(site.call_path);
  }

  void move_to_memory(const Site& site, std::string_view reason) {
    call_paths_.insert(site.call_path);
    if (instructions_.insert(site.instruction).second) moves_.push_back({site, reason});
  }

  void begin_attempt() { ++attempts_; }
  const std::vector<Move>& moves() const { return moves_; }

 private:
  // Each attempt costs a whole run, so later ones decide more coarsely.
  static constexpr unsigned kAttemptsByCallPath = 12;
  static constexpr unsigned kAttemptsByInstruction = 64;

  std::unordered_set<Hash> call_paths_;
  std::unordered_set<Hash> instructions_;
  std::vector<Move> moves_;
  unsigned attempts_ = 0;
};

}  // namespace stagecraft::widening
