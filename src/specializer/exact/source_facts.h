#pragma once

#include <cstdint>

#include "core/program.h"
#include "policy/policy.h"

namespace stagecraft::exact {

struct FunctionFacts {
  std::uint64_t terms = 0;
  std::uint64_t admission_work = 0;
  std::uint64_t first_fresh_local = 0;
  /// Whether every term of its body is one that the policy allows in a helper.
  bool has_helper_terms = false;
  /// Neither recursive nor effectful. Known only once the source is admitted.
  bool may_be_helper = false;
};

/// What the cost schedule needs to know of a source, measured once.
struct SourceFacts {
  IdVector<TypeId, std::uint64_t> type_sizes{};
  IdVector<FunctionId, FunctionFacts> functions{};
};

SourceFacts measure_source(const Program& source, const ExactRules& rules);

}  // namespace stagecraft::exact
