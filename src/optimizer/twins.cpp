// Versions of a function often differ only in what the other passes have removed. Those with equal
// code are taken for twins until their callees tell them apart, so recursive ones are found too.
#include <algorithm>
#include <map>

#include "optimizer/editing.h"
#include "optimizer/module_values.h"
#include "optimizer/passes.h"

namespace stagecraft::optimizer {
namespace {

/// Each round looks one call deeper. If they do not settle the matter, nothing is merged.
constexpr int kMaxTwinRounds = 16;

using Spelling = std::vector<Bits>;

/// All of a compact function but its names and its callees.
Spelling spelling_of(const Function& function) {
  Spelling words;
  const auto add_list = [&](const auto& items) {
    words.push_back(items.size());
    for (const auto item : items) words.push_back(static_cast<Bits>(item));
  };
  add_list(function.results);
  words.push_back(function.values.size());
  for (const ValueId id : function.values.ids()) {
    const Instruction& value = function.values[id];
    words.insert(words.end(),
                 {static_cast<Bits>(value.kind), static_cast<Bits>(value.op), index_of(value.type),
                  value.kind == Kind::Call ? 0 : value.index, value.bits});
    add_list(function.operands(id));
  }
  for (const Block& block : function.blocks) {
    const Terminator& exit = block.terminator;
    add_list(block.parameters);
    add_list(block.instructions);
    add_list(exit.operands);
    add_list(exit.cases);
    words.insert(words.end(),
                 {static_cast<Bits>(exit.kind), index_of(exit.error), exit.edges.size()});
    for (const Edge& edge : exit.edges) {
      words.push_back(index_of(edge.target));
      add_list(edge.arguments);
    }
  }
  return words;
}

}  // namespace

bool merge_twins(Module& module) {
  const std::vector<FunctionId> functions = flow::reachable_functions(module);
  IdVector<FunctionId, FunctionId> first_twins(module.functions.size());
  const auto group_by = [&](auto spell) {
    std::map<Spelling, FunctionId> firsts;
    IdVector<FunctionId, FunctionId> groups(module.functions.size());
    for (const FunctionId id : functions) {
      const bool is_exported = std::ranges::count(module.exports, id, &flow::Export::function) != 0;
      groups[id] = is_exported ? id : firsts.try_emplace(spell(id), id).first->second;
    }
    first_twins = std::move(groups);
    return firsts.size() + module.exports.size();
  };
  for (const FunctionId id : functions) compact(module.functions[id]);
  std::size_t count = group_by([&](FunctionId id) { return spelling_of(module.functions[id]); });
  const auto with_callees = [&](FunctionId id) {
    Spelling words{index_of(first_twins[id])};
    for (const Instruction& value : module.functions[id].values) {
      if (value.kind == Kind::Call) words.push_back(index_of(first_twins[callee_of(value)]));
    }
    return words;
  };
  for (int round = 0;; ++round) {
    if (count == functions.size() || round == kMaxTwinRounds) return false;
    const std::size_t before = std::exchange(count, group_by(with_callees));
    if (count == before) break;
  }
  for (const FunctionId id : functions) {
    for (Instruction& value : module.functions[id].values) {
      if (value.kind == Kind::Call) value.index = index_of(first_twins[callee_of(value)]);
    }
  }
  return true;
}

}  // namespace stagecraft::optimizer
