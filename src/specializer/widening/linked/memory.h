// What one path knows of a module's memory.
//
// Every store is still made, so memory is always right and a fact may be forgotten at any time. A
// fact only spares a load. Stores to a frame that nothing reads are dropped at the very end.
#pragma once

#include <functional>
#include <vector>

#include "specializer/widening/elements.h"

namespace stagecraft::widening {

/// The whole memory, by known addresses.
inline constexpr std::uint32_t kAbsolute = region_index(RegionKind::Pointee, 0);
inline constexpr std::uint32_t kRegisters = region_index(RegionKind::Registers, 0);

/// A place in a region. A Partial of kind Address holds one.
struct Word {
  std::uint32_t region = kAbsolute;
  std::uint32_t offset = 0;

  static Word of(const Partial& address) {
    return {static_cast<std::uint32_t>(address.bits >> 32),
            static_cast<std::uint32_t>(address.bits)};
  }
  Partial address(TypeId type = kU32) const {
    return {Bits{region} << 32 | offset, type, Partial::Kind::Address};
  }
  auto operator<=>(const Word&) const = default;
};

inline bool is_unset(const Partial& value) { return same(value, Partial::unset()); }

/// A region, with the values that lie at its offsets. They never overlap.
struct Window {
  std::uint32_t region = kAbsolute;
  Partial base = Partial::known(kU32, 0);
  /// Only this code can write it, and only through pointers that are known to point into it.
  bool is_private = false;
  Elements facts{UINT32_MAX, Partial::unset()};
  Partial contents = Partial::unset();  ///< The Table of a Buffer.

  RegionKind kind() const { return kind_of_region(region); }
  std::uint32_t size() const { return facts.length(); }

  /// Unset unless a fact of that type lies there, or the bytes are known.
  Partial read(std::uint32_t offset, TypeId type) const;
  void write(std::uint32_t offset, const Partial& value);
  /// Known bytes whose type nobody has told. They give way to other types where paths meet.
  void fill(std::uint32_t offset, std::uint32_t count, std::uint8_t byte);
  void erase(std::uint64_t first, std::uint64_t end);
  void clear() { facts = {size(), Partial::unset()}; }
  void for_each(const std::function<void(std::uint32_t, const Partial&)>& visit) const;

  static bool is_filler(const Partial& fact) { return fact.is_known() && is_signed(fact.type); }
};

struct Memory {
  std::vector<Window> windows{};  ///< By increasing region.
  std::uint32_t context = 0;      ///< Into Tracking::contexts.
  /// The guest has left its bytes or overwritten its pc, and runs in a copy of the interpreter.
  bool is_lost = false;

  const Window* find(std::uint32_t region) const;
  Window* find(std::uint32_t region) {
    return const_cast<Window*>(std::as_const(*this).find(region));
  }
  /// Adds the window unless its region has one.
  Window& open(const Window& window);
  Partial fact(const Word& word) const;

  using Visit = std::function<void(const Partial& ours, const Partial& theirs)>;
  /// Visits our values that may differ from theirs, which are unset where they know nothing.
  void compare(const Memory& theirs, const Visit& visit) const;

  /// Gives a value for both. A region's base has the offset UINT32_MAX.
  using Widen = std::function<Partial(const Partial& ours, const Partial& theirs, const Word&)>;
  /// What both know.
  Memory meet(const Memory& theirs, const Widen& widen) const;
  /// Widens each value with itself, but for those that `before` has too.
  Memory renamed(const Memory& before, const Widen& widen) const;
};

}  // namespace stagecraft::widening
