// Arrays, marks and cells start out as values of the specializer. When one turns out to need real
// memory, the attempt is thrown away and the next one emits it from its allocation on. That is
// simpler than moving a half-used array to memory in the middle of a loop.
#pragma once

#include <cstdint>
#include <set>
#include <string_view>
#include <utility>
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
  bool is_needed = false;  ///< By a pin or by static work. Set only with `spares_needed_arrays`.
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
    if (site.is_needed || attempts_ <= allowances_.attempts_by_call_path) {
      return call_paths_.contains(site.call_path);
    }
    return (attempts_ > allowances_.attempts_by_instruction && !must_be_static) ||
           instructions_.contains(site.instruction);
  }

  /// From the next attempt on.
  void move_to_memory(const Site& site, std::string_view reason) {
    if (moving_.insert(site.call_path).second) next_moves_.push_back({site, reason});
  }
  bool is_moving(const Site& site) const { return moving_.contains(site.call_path); }
  bool has_changed() const { return !moving_.empty(); }

  std::size_t move_count() const { return next_moves_.size(); }
  /// For when the code that caused the later ones has been given up.
  void keep_moves(std::size_t count) {
    for (; next_moves_.size() > count; next_moves_.pop_back())
      moving_.erase(next_moves_.back().site.call_path);
  }
  /// For when the moves so far came of knowing too little.
  void start_over() {
    call_paths_ = instructions_ = moving_ = {};
    moves_ = next_moves_ = {};
    attempts_ = 0;
  }

  void begin_attempt() {
    ++attempts_;
    for (const Move& move : std::exchange(next_moves_, {})) {
      call_paths_.insert(move.site.call_path);
      if (instructions_.insert(move.site.instruction).second) moves_.push_back(move);
    }
    moving_.clear();
  }
  const std::vector<Move>& moves() const { return moves_; }

 private:
  const Allowances& allowances_;
  std::set<Trail> call_paths_;
  std::set<Trail> instructions_;
  std::vector<Move> moves_;
  std::set<Trail> moving_;
  std::vector<Move> next_moves_;
  unsigned attempts_ = 0;
};

}  // namespace stagecraft::widening
