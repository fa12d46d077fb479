// Which values must stay known. A value is relevant if it flows into a pin, a syntax tree, the
// range of a Split or an AssertStatic. Paths that differ in a relevant value are kept apart until
// it is dead, so `pc += if taken { a } else { b }` needs no annotation of its own.
#pragma once

#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "specializer/specializer.h"
#include "specializer/widening/call_facts.h"
#include "specializer/widening/plan.h"

namespace stagecraft::widening {

/// A plan, for callers that need the same leaves of its result.
struct Relevance {
  const Plan* plan = nullptr;
  IdVector<LocalId, LeafMask> masks{};
  /// By the block that a Call ends.
  IdVector<BlockId, const Relevance*> callees{};

  bool has_relevant_parameter() const;
};

/// The facts about a source that hold for every attempt. Plans are made on demand.
class Analyses {
 public:
  Analyses(const Program& program, const std::vector<Pin>& pins, const std::set<Pin>& found,
           const Allowances& allowances, SourceCache* cache);

  /// For when more pins have been found.
  void forget_plans();

  const TypeFacts& types() const { return types_; }
  const CallFacts& calls(FunctionId function) const { return calls_[function]; }
  const Relevance& relevance(FunctionId function, LeafMask result = 0);

 private:
  class Propagation;

  const Plan& plan(FunctionId function);

  const Program& program_;
  const std::vector<Pin>& pins_;
  const std::set<Pin>& found_;
  const Allowances& allowances_;
  SourceCache* cache_;
  TypeFacts types_;
  IdVector<FunctionId, CallFacts> calls_;
  IdVector<FunctionId, std::shared_ptr<const Plan>> plans_;
  std::map<std::pair<FunctionId, LeafMask>, Relevance> relevances_;
  unsigned depth_ = 0;
};

}  // namespace stagecraft::widening
