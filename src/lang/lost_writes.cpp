#include "lang/lost_writes.h"

#include <fmt/format.h>

#include <algorithm>

#include "lang/lowering.h"

namespace stagecraft::lang {

void Lowering::watch_inout(std::size_t position, const Operand& initial) {
  const std::size_t slot = *module_.bindings[semantics_.functions[item_].parameters[position]].slot;
  builder_.watch_errors([this, position, initial, slot] {
    if (builder_.slot(slot).value != initial) module_.lost_writes.losing.emplace(item_, position);
  });
}

void Lowering::note_lending(const Path& path, std::uint32_t callee, std::size_t position) {
  if (builder_.is_dead()) return;
  const FunctionFacts& caller = semantics_.functions[item_];
  const LostWrites::Lent lent{callee, position};
  if (builder_.has_handler() && builder_.outlives_handler(*module_.bindings[path.variable].slot)) {
    const TyNode& type = semantics_.types[semantics_.functions[callee].parameter_types[position]];
    const auto is_array = [&](const Member& field) {
      return semantics_.types[field.type].kind == TyNode::Kind::Array;
    };
    if (type.kind == TyNode::Kind::Struct && !std::ranges::all_of(type.fields(), is_array))
      module_.lost_writes.watched.emplace_back(lent, path.span);
  } else if (const auto own = std::ranges::find(caller.parameters, path.variable);
             own != caller.parameters.end()) {
    module_.lost_writes.lenders.insert({lent, {item_, own - caller.parameters.begin()}});
  }
}

void LostWrites::warn(Syntax& syntax) {
  for (std::vector<Lent> pending(losing.begin(), losing.end()); !pending.empty();) {
    const auto [first, last] = lenders.equal_range(pending.back());
    pending.pop_back();
    for (auto lender = first; lender != last; ++lender) {
      if (losing.insert(lender->second).second) pending.push_back(lender->second);
    }
  }
  for (const auto& [lent, span] : watched) {
    if (!losing.contains(lent)) continue;
    syntax.sources.warning(
        "LostWrites",
        fmt::format(
            "`{}` can raise after it has changed this `inout` struct; the handler then sees "
            "the struct's old scalars, while writes to its arrays stay",
            syntax.functions[lent.first].name.text),
        span, "keep the struct in `state`, which keeps every write, or raise before changing it");
  }
}

}  // namespace stagecraft::lang
