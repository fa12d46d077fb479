#pragma once

#include <cstdint>
#include <set>

#include "core/program.h"
#include "policy/allowances.h"

namespace stagecraft::widening {

/// What a function does, counting all that it calls.
struct CallFacts {
  bool is_recursive = false;  ///< Other than by tail calls alone, which are a loop.
  bool is_too_large =
      false;  ///< Unfolding it would multiply code, as when each helper calls the next twice.
  bool allocates = false;
  bool touches_cells = false;
  std::set<TypeId> written_arrays{};
};

IdVector<FunctionId, CallFacts> find_call_facts(const Program& program,
                                                const Allowances& allowances);

}  // namespace stagecraft::widening
