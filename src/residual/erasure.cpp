// A residual can hold the guest in three ways: as a constant that it reads, as a copy in memory, or
// as values of the guest's own sum types that it takes apart. No check asks the specializer what it
// did.
#include "residual/erasure.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/printer.h"
#include "core/text.h"

namespace stagecraft {
namespace {

/// Adds the names of the sums in a type. With `outermost`, it skips those inside another sum, which
/// are an instruction's operands and may well be run-time values too.
void collect_sums(const TypeTable& types, TypeId root, bool outermost,
                  std::set<std::string>& names) {
  std::set<TypeId> seen{root};
  std::vector<TypeId> pending{root};
  const auto reach = [&](TypeId part) {
    if (seen.insert(part).second) pending.push_back(part);
  };
  while (!pending.empty()) {
    const Type& type = types[pending.back()];
    pending.pop_back();
    if (type.kind == TypeKind::Array) reach(type.element);
    if (type.kind == TypeKind::Sum) names.insert(type.name);
    for (const Field& field : type.fields) reach(field.type);
    for (const Constructor& constructor : type.constructors) {
      for (const Field& field : constructor.fields) {
        if (!outermost) reach(field.type);
      }
    }
  }
}

/// The sums that only the static values bring in.
std::set<std::string> guest_sums(const Program& source,
                                 const std::vector<std::optional<Value>>& slots) {
  const Function& entry = source.functions[source.entry];
  std::set<std::string> guest;
  std::set<std::string> dynamic;
  for (std::size_t at = 0; at < slots.size(); ++at) {
    collect_sums(source.types, entry.locals[entry.parameters()[at]].type,
                 slots[at] && source.profile == Profile::Wide, slots[at] ? guest : dynamic);
  }
  for (const std::string& name : dynamic) guest.erase(name);
  return guest;
}

/// The arrays that the interpreter brings with it, such as its own lookup tables.
std::vector<Value> own_arrays(const Program& source) {
  std::vector<Value> arrays;
  std::vector<Value> pending = source.constants;
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    if (!source.types.holds_array(value.type())) continue;
    const Type& type = source.types[value.type()];
    if (type.kind != TypeKind::Array) {
      pending.insert(pending.end(), value.fields().begin(), value.fields().end());
      continue;
    }
    arrays.push_back(value);
    if (!source.types.holds_array(type.element)) continue;
    for (std::size_t at = 0; at < value.length(); ++at) pending.push_back(value.element(at));
  }
  return arrays;
}

/// A blank array, such as zeroed memory, says nothing about the guest unless it is the guest.
bool is_blank(const Value& array, const std::vector<std::optional<Value>>& slots) {
  for (std::size_t at = 1; at < array.length(); ++at) {
    if (!same_value(array.element(at), array.element(0))) return false;
  }
  return std::ranges::none_of(slots,
                              [&](const auto& slot) { return slot && same_value(*slot, array); });
}

/// The literals that a block stores at consecutive indices of one array, run by run.
std::vector<std::vector<Bits>> stored_runs(const Block& block) {
  std::vector<std::vector<Bits>> runs;
  const Instruction* previous = nullptr;
  for (const Instruction& store : block.instructions) {
    if (store.op != Op::ArraySet || store.operands[1].kind != Operand::Kind::Literal ||
        store.operands[2].kind != Operand::Kind::Literal) {
      continue;
    }
    if (previous == nullptr || previous->operands[0] != store.operands[0] ||
        previous->operands[1].bits + 1 != store.operands[1].bits) {
      runs.emplace_back();
    }
    runs.back().push_back(store.operands[2].bits);
    previous = &store;
  }
  return runs;
}

/// Whether the residual writes a static array of scalars into memory, one element at a time.
bool copies_to_memory(const Program& residual, const TypeTable& types, const Value& array) {
  const Type& type = types[array.type()];
  if (type.kind != TypeKind::Array || !is_scalar(type.element) || array.length() < 2) return false;
  std::vector<Bits> elements;
  for (const Function& function : residual.functions) {
    for (const Block& block : function.blocks) {
      for (const std::vector<Bits>& run : stored_runs(block)) {
        if (run.size() < array.length()) continue;
        while (elements.size() < array.length())
          elements.push_back(array.element(elements.size()).bits());
        if (!std::ranges::search(run, elements).empty()) return true;
      }
    }
  }
  return false;
}

}  // namespace

std::optional<std::string> find_remaining_dispatch(const Program& source,
                                                   const std::vector<std::optional<Value>>& slots,
                                                   const Program& residual, bool holds_guest) {
  if (!holds_guest && std::ranges::none_of(slots, &std::optional<Value>::has_value))
    return std::nullopt;

  const std::vector<Value> own = holds_guest ? std::vector<Value>{} : own_arrays(source);
  for (const Value& constant : residual.constants) {
    const auto is_constant = [&](const Value& array) { return same_value(array, constant); };
    if (residual.types[constant.type()].kind == TypeKind::Array &&
        (is_blank(constant, slots) || std::ranges::any_of(own, is_constant))) {
      continue;
    }
    return fmt::format("the residual reads the static data {} at run time",
                       print_value(residual.types, constant));
  }

  for (const std::optional<Value>& slot : slots) {
    if (!slot || !copies_to_memory(residual, source.types, *slot)) continue;
    return fmt::format("the residual copies the static data {} into memory",
                       print_value(source.types, *slot));
  }

  const std::set<std::string> sums = guest_sums(source, slots);
  for (const FunctionId id : residual.functions.ids()) {
    const Function& function = residual.functions[id];
    for (const Block& block : function.blocks) {
      if (block.terminator.kind != Exit::Case) continue;
      const Type& type = residual.types[type_of(residual, function, block.terminator.operands[0])];
      if (holds_guest || sums.contains(type.name)) {
        return fmt::format("function {} tests the tag of a {} at run time",
                           printable_name(function_name(residual, id)), printable_name(type.name));
      }
    }
  }
  return std::nullopt;
}

}  // namespace stagecraft
