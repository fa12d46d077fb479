// How a run ends, in one form for both sides: a tuple of the status, whether the run has strayed
// from the memory that it may touch, and 64-bit numbers for all else that the host can see.
#pragma once

#include <algorithm>
#include <string>
#include <utility>

#include "prove/explorer.h"

namespace stagecraft::prove {

namespace status {
inline constexpr Bits kReturn = 0;
inline constexpr Bits kRaise = 1;       ///< Plus the ErrorTag.
inline constexpr Bits kTrap = 1 << 24;  ///< Also any ending that the ABI does not have.
inline constexpr Bits kExhausted = kTrap + 1;
// From here on, the run was not followed to its end.
inline constexpr Bits kExcluded = kTrap + 2;  ///< Nothing is claimed of it.
inline constexpr Bits kTooDeep = kTrap + 3;
inline constexpr Bits kStuck = kTrap + 4;  ///< Plus the number of the cause.
}  // namespace status

/// The unknown functions.
inline constexpr Bits kEventFunction = 0, kReplyFunction = 1, kThrowsFunction = 2;

inline constexpr const char* kStrayCause =
    "the module may touch memory that is not its own, or through a pointer that is not followed";

/// The variables, loads and replies of a formula that the host decides.
inline TermList inputs_of(Term formula) {
  TermList found = parts_of({formula}, kInput);
  std::erase_if(found, [](Term term) {
    if (term->kind == Kind::Load) return term->at(0)->kind == Kind::Data;
    if (term->kind == Kind::Apply) return term->bits == kEventFunction;
    return term->kind != Kind::Variable || term->width == 0 || term->has(kOpen);
  });
  return found;
}

/// What has passed between a program and its host.
struct HostLog {
  Term trace = nullptr;  ///< Equal under every event function only if the events are.
  Term calls = nullptr;

  static HostLog empty(Terms& t) { return {t.number(64, 0), t.number(64, 0)}; }

  /// Gives the call's number, on which all that the host does in it depends.
  Term add(Terms& t, Bits import, const TermList& seen) {
    trace = t.apply(kEventFunction, 64, {trace, t.number(64, import)});
    for (const Term each : seen) trace = t.apply(kEventFunction, 64, {trace, t.resize(each, 64)});
    return std::exchange(calls, t.add(calls, 1));
  }
};

class Endings {
 public:
  Endings(Terms& terms, std::size_t numbers) : t_(terms), numbers_(numbers) {}

  void make_room(std::size_t numbers) { numbers_ = std::max(numbers_, numbers); }

  [[noreturn]] void halt(Bits code, const TermList& seen = {}, Term has_strayed = nullptr) {
    TermList parts{t_.number(32, code), has_strayed == nullptr ? t_.truth(false) : has_strayed};
    for (const Term each : seen) parts.push_back(t_.resize(each, 64));
    if (seen.size() > numbers_) throw std::logic_error("an ending is too long");
    parts.resize(2 + numbers_, t_.number(64, 0));
    throw Halt{t_.tuple(std::move(parts))};
  }

  /// It costs the proof only if some input gets here.
  [[noreturn]] void stuck(const std::string& cause) {
    const auto number = static_cast<Bits>(std::ranges::find(causes_, cause) - causes_.begin());
    if (number == causes_.size()) causes_.push_back(cause);
    halt(status::kStuck + number);
  }
  [[noreturn]] void unmodelled(const std::string& what) { stuck("it does not model " + what); }

  const std::string& cause(Bits code) const { return causes_.at(code - status::kStuck); }

 private:
  Terms& t_;
  std::size_t numbers_;
  std::vector<std::string> causes_;
};

inline Term has_status(Terms& t, Term ending, Bits code) {
  return t.equal(ending->at(0), t.number(32, code));
}
inline Term was_followed(Terms& t, Term ending) {
  return t.below(ending->at(0), t.number(32, status::kExcluded));
}

/// Whether the host would see no difference, if the module has not strayed.
inline Term look_alike(Terms& t, Term source, Term module) {
  Term same = t.equal(source->at(0), module->at(0));
  for (std::size_t i = 2; i < source->operands.size(); ++i)
    same = t.both(same, t.equal(source->at(i), module->at(i)));
  return same;
}

inline Term endings_agree(Terms& t, Term source, Term module) {
  const Term is_sound =
      t.both(was_followed(t, source), t.invert(t.either(source->at(1), module->at(1))));
  return t.both(is_sound, look_alike(t, source, module));
}

}  // namespace stagecraft::prove
