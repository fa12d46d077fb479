#include "specializer/widening/linked/memory.h"

#include <algorithm>
#include <map>

namespace stagecraft::widening {
namespace {

constexpr std::uint32_t kWidestFact = 8;
constexpr std::uint32_t kBaseOffset = UINT32_MAX;

std::uint32_t first_that_reaches(std::uint64_t offset) {
  return static_cast<std::uint32_t>(offset - std::min<std::uint64_t>(offset, kWidestFact - 1));
}

struct Candidate {
  unsigned rank = 0;
  std::uint32_t offset = 0;
  TypeId type{};

  auto operator<=>(const Candidate&) const = default;
};

/// Where two paths cut the same bytes differently, a hole cannot be cut again. Of known values the
/// narrower is the real variable, since compilers clear several with one store.
Candidate candidate(std::uint32_t offset, const Partial& fact, bool is_ours) {
  if (!fact.is_known()) return {is_ours ? 0U : 1U, offset, fact.type};
  const unsigned width = byte_width(fact.type);
  return {Window::is_filler(fact) ? 4 * kWidestFact - width : 1 + width, offset, fact.type};
}

bool is_vacant(const Window& window, std::uint32_t offset, TypeId type) {
  for (std::uint32_t at = first_that_reaches(offset); at < offset + byte_width(type); ++at) {
    const Partial fact = window.facts.get(at);
    if (!is_unset(fact) && at + byte_width(fact.type) > offset) return false;
  }
  return true;
}

Window meet_windows(const Window& ours, const Window& theirs, const Memory::Widen& widen) {
  Window both = ours;
  both.base = widen(ours.base, theirs.base, {ours.region, kBaseOffset});
  both.is_private &= theirs.is_private;
  std::vector<Candidate> candidates;
  ours.facts.compare(theirs.facts, false,
                     [&](std::uint32_t offset, const Partial& left, const Partial& right) {
                       both.facts.set(offset, Partial::unset());
                       if (!is_unset(left)) candidates.push_back(candidate(offset, left, true));
                       if (!is_unset(right)) candidates.push_back(candidate(offset, right, false));
                     });
  std::ranges::sort(candidates);
  for (const auto& [rank, offset, type] : candidates) {
    const Partial left = ours.read(offset, type);
    if (is_unset(left)) continue;
    const Partial right = theirs.read(offset, type);
    if (is_unset(right) || (Window::is_filler(left) && right.is_known() && !same(left, right)) ||
        !is_vacant(both, offset, type)) {
      continue;
    }
    both.facts.set(offset, widen(left, right, {ours.region, offset}));
  }
  return both;
}

}  // namespace

Partial Window::read(std::uint32_t offset, TypeId type) const {
  if (const Partial here = facts.get(offset); here.type == type) return here;
  if (facts.is_untouched()) return Partial::unset();
  const std::uint32_t end = offset + byte_width(type);
  Bits bits = 0;
  unsigned missing = byte_width(type);
  for (std::uint32_t at = first_that_reaches(offset); at < end; ++at) {
    const Partial fact = facts.get(at);
    if (!fact.is_known()) continue;
    for (std::uint32_t byte = std::max(at, offset);
         byte < std::min(at + byte_width(fact.type), end); ++byte, --missing) {
      bits |= (fact.bits >> 8 * (byte - at) & 0xff) << 8 * (byte - offset);
    }
  }
  if (missing != 0 || is_nan(type, bits)) return Partial::unset();
  return Partial::known(type, normalize(type, bits));
}

void Window::write(std::uint32_t offset, const Partial& value) {
  if (facts.get(offset).type != value.type) erase(offset, offset + byte_width(value.type));
  facts.set(offset, value);
}

void Window::fill(std::uint32_t offset, std::uint32_t count, std::uint8_t byte) {
  for (const std::uint32_t end = offset + count; offset < end;) {
    const TypeId type = offset % kWidestFact == 0 && end - offset >= kWidestFact ? kI64 : kI8;
    facts.set(offset, Partial::known(type, normalize(type, byte * (UINT64_MAX / 0xff))));
    offset += byte_width(type);
  }
}

void Window::erase(std::uint64_t first, std::uint64_t end) {
  end = std::min<std::uint64_t>(end, size());
  if (facts.is_untouched() || first >= end) return;
  if (first == 0 && end == size()) return clear();
  const auto remove = [&](std::uint32_t at, const Partial& fact) {
    const std::uint32_t width = byte_width(fact.type);
    if (at >= end || at + width <= first) return;
    facts.set(at, Partial::unset());
    for (std::uint32_t byte = 0; fact.is_known() && byte < width; ++byte) {
      if (at + byte < first || at + byte >= end)
        fill(at + byte, 1, static_cast<std::uint8_t>(fact.bits >> 8 * byte));
    }
  };
  if (end - first > 2 * kWidestFact) return Window(*this).for_each(remove);
  for (std::uint32_t at = first_that_reaches(first); at < end; ++at) {
    if (const Partial fact = facts.get(at); !is_unset(fact)) remove(at, fact);
  }
}

void Window::for_each(const std::function<void(std::uint32_t, const Partial&)>& visit) const {
  facts.compare(
      {size(), Partial::unset()}, false,
      [&](std::uint32_t offset, const Partial& fact, const Partial&) { visit(offset, fact); });
}

const Window* Memory::find(std::uint32_t region) const {
  const auto found = std::ranges::lower_bound(windows, region, {}, &Window::region);
  return found != windows.end() && found->region == region ? &*found : nullptr;
}

Window& Memory::open(const Window& window) {
  const auto place = std::ranges::lower_bound(windows, window.region, {}, &Window::region);
  return place != windows.end() && place->region == window.region ? *place
                                                                  : *windows.insert(place, window);
}

Partial Memory::fact(const Word& word) const {
  const Window* window = find(word.region);
  return window != nullptr && word.offset < window->size() ? window->facts.get(word.offset)
                                                           : Partial::unset();
}

void Memory::compare(const Memory& theirs, const Visit& visit) const {
  for (const Window& ours : windows) {
    const Window* other = theirs.find(ours.region);
    if (other == nullptr || other->size() != ours.size() ||
        (ours.is_private && !other->is_private)) {
      visit(ours.base, Partial::unset());
      continue;
    }
    visit(ours.base, other->base);
    ours.facts.compare(other->facts, false,
                       [&](std::uint32_t offset, const Partial& fact, const Partial&) {
                         if (!is_unset(fact)) visit(fact, other->read(offset, fact.type));
                       });
  }
}

Memory Memory::meet(const Memory& theirs, const Widen& widen) const {
  Memory both{{}, context, is_lost};
  for (const Window& ours : windows) {
    const Window* other = theirs.find(ours.region);
    if (other != nullptr && other->size() == ours.size())
      both.windows.push_back(meet_windows(ours, *other, widen));
  }
  return both;
}

Memory Memory::renamed(const Memory& before, const Widen& widen) const {
  Memory after = *this;
  for (Window& window : after.windows) {
    window.base = widen(window.base, window.base, {window.region, kBaseOffset});
    const Window* old = before.find(window.region);
    const Elements shared = old != nullptr && old->size() == window.size()
                                ? old->facts
                                : Elements(window.size(), Partial::unset());
    Elements(window.facts)
        .compare(shared, false, [&](std::uint32_t offset, const Partial& fact, const Partial&) {
          if (fact.has_holes) window.facts.set(offset, widen(fact, fact, {window.region, offset}));
        });
  }
  return after;
}

}  // namespace stagecraft::widening
