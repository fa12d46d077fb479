// A pc that was found, at a loop header where it is dynamic.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "specializer/widening/linked/guest_search.h"

namespace stagecraft::widening {

class DynamicPc {
 public:
  /// Takes an edge to the version with this shape. Gives whether that must be walked again.
  bool note_arrival(const Attempt& attempt, const Plan& plan, const Edge& shape, const Edge& edge);
  /// False if the version's shape does not hold the pc of the fetch.
  bool locate(const Attempt& attempt, const Edge& shape, const DynamicFetch& fetch);
  /// Ends the shape's block with a case for each pc in the guest, and one that gives up on it.
  std::vector<Edge> split(Attempt& attempt, const Edge& shape, OriginId origin) const;
  bool is_outside_guest(const Edge& edge) const;

 private:
  /// Compilers keep a pc in several forms, such as an index and a pointer. On every edge so far,
  /// the value at `other` has been `scale` times that at `pc`, plus `bias`.
  struct Tie {
    std::size_t pc = 0;
    std::size_t other = 0;
    std::uint32_t scale = 0;
    std::uint32_t bias = 0;

    bool operator==(const Tie&) const = default;
  };

  static std::vector<Tie> ties_on(const Attempt& attempt, const Plan& plan, const Edge& edge);

  std::map<BlockId, std::vector<Tie>> ties_;
  DynamicFetch fetch_;
  BlockId header_ = kNo<BlockId>;
  TypeId type_{};
  std::optional<Word> word_;
  std::size_t position_ = 0;  ///< Among the edge's values, if it has no word.
};

}  // namespace stagecraft::widening
