// Arrays, marks and cells start out as values of the specializer. When one turns out to need real
// memory, the attempt is thrown away and the next one emits it from its allocation on. That is
// simpler than moving a half-used array to memory in the middle of a loop.
#pragma once

#include <cstdint>
#include <set>
#include <string_view>
#include <vector>

#include "core/types.h"
#include "policy/allowances.h"
#include "specializer/widening/trail.h"

namespace stagecraft::widening {

/// Where something is allocated.
struct Site {
  Trail instruction{};
  Trail call_path{};  ///< The instruction and the calls that led to it.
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

  explicit Placement(const Allowances& allowances) : allowances_(allowances) {}

  /// Each attempt costs a whole run, so later ones decide more coarsely. `must_be_static` exempts
  /// the site from the last resort of putting everything in memory.
  bool is_in_memory(const Site& site, bool must_be_static) const {
    if (attempts_ > allowances_.attempts_by_instruction && !must_be_static) return true;
    return attempts_ > allowances_.attempts_by_call_path ? instructions_.contains(site.instruction)
                                                         : call_paths_.contains(site.call_path);
  }

  void move_to_memory(const Site& site, std::string_view reason) {
    call_paths_.insert(site.call_path);
    if (instructions_.insert(site.instruction).second) moves_.push_back({site, reason});
  }

  void begin_attempt() { ++attempts_; }
  const std::vector<Move>& moves() const { return moves_; }

 private:
  const Allowances& allowances_;
  std::set<Trail> call_paths_;
  std::set<Trail> instructions_;
  std::vector<Move> moves_;
  unsigned attempts_ = 0;
};

}  // namespace stagecraft::widening
