// When a call raises, an `inout` struct keeps its array writes and loses its scalar ones. This
// finds the calls after which a handler sees that.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "lang/syntax.h"

namespace stagecraft::lang {

struct LostWrites {
  /// An item of Syntax::functions, and the position of one of its `inout` parameters.
  using Lent = std::pair<std::uint32_t, std::size_t>;

  /// Those that have changed at some point where their function may raise.
  std::set<Lent> losing{};
  /// From a callee's parameter to the callers' own, which they lend on outside any handler.
  std::multimap<Lent, Lent> lenders{};
  /// The arguments that outlive a handler around their call.
  std::vector<std::pair<Lent, Span>> watched{};

  /// Once all is lowered.
  void warn(Syntax& syntax);
};

}  // namespace stagecraft::lang
