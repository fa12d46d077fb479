// A residual can hold the guest in three ways: as a constant that it reads, as a copy in memory, or
// as values of the guest's own sum types that it takes apart. No check asks the specializer what it
// did.
#include "residual/erasure.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "core/evaluator.h"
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
  const std::vector<SlotParameter> parameters = slot_parameters(source);
  std::set<std::string> guest;
  std::set<std::string> dynamic;
  for (std::size_t at = 0; at < slots.size(); ++at) {
    collect_sums(source.types, parameters[at].local.type,
                 slots[at] && source.profile == Profile::Wide, slots[at] ? guest : dynamic);
  }
  for (const std::string& name : dynamic) guest.erase(name);
  return guest;
}

/// The arrays that some values of the source's types are or hold.
std::vector<Value> arrays_in(const Program& source, std::vector<Value> pending) {
  std::vector<Value> arrays;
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
std::vector<std::pair<OriginId, std::vector<Bits>>> stored_runs(const Block& block) {
  std::vector<std::pair<OriginId, std::vector<Bits>>> runs;
  const Instruction* previous = nullptr;
  for (const Instruction& store : block.instructions) {
    if (store.op != Op::ArraySet || store.operands[1].kind != Operand::Kind::Literal ||
        store.operands[2].kind != Operand::Kind::Literal) {
      continue;
    }
    if (previous == nullptr || previous->operands[0] != store.operands[0] ||
        previous->operands[1].bits + 1 != store.operands[1].bits) {
      runs.push_back({store.origin, {}});
    }
    runs.back().second.push_back(store.operands[2].bits);
    previous = &store;
  }
  return runs;
}

/// Where the residual writes a static array of scalars into memory, one element at a time.
std::optional<OriginId> find_copy(const Program& residual, const TypeTable& types,
                                  const Value& array) {
  const Type& type = types[array.type()];
  if (type.kind != TypeKind::Array || !is_scalar(type.element) || array.length() < 2)
    return std::nullopt;
  std::vector<Bits> elements;
  for (const Function& function : residual.functions) {
    for (const Block& block : function.blocks) {
      for (const auto& [origin, run] : stored_runs(block)) {
        if (run.size() < array.length()) continue;
        while (elements.size() < array.length())
          elements.push_back(array.element(elements.size()).bits());
        if (!std::ranges::search(run, elements).empty()) return origin;
      }
    }
  }
  return std::nullopt;
}

/// Zeros, first constructors, and arrays of this length.
Value blank_value(const TypeTable& types, TypeId id, std::size_t length) {
  const Type& type = types[id];
  if (is_leaf(id)) return {id, 0};
  if (type.kind == TypeKind::Array) {
    if (length == 0 || types.holds_tree(id)) return Value::array(types, id, {});
    return Value::array(types, id, std::vector(length, blank_value(types, type.element, 0)));
  }
  // A tree must end, so its constructor is one that holds no other but in an array.
  const auto ends = [&](const Field& field) {
    return !types.holds_tree(field.type) || types[field.type].kind == TypeKind::Array;
  };
  for (std::uint32_t tag = 0; tag < std::max<std::size_t>(type.constructors.size(), 1); ++tag) {
    if (types.is_recursive(id) && !std::ranges::all_of(types.fields(id, tag), ends)) continue;
    std::vector<Value> fields;
    for (const Field& field : types.fields(id, tag))
      fields.push_back(blank_value(types, field.type, length));
    return Value::aggregate(id, tag, std::move(fields));
  }
  refuse("InvalidArguments", "the type has no blank value");
}

/// Whether the interpreter makes this array without the guest: in a run on blank arguments, or in a
/// call whose arguments are all literals. Such an array can say nothing about the guest.
bool is_computed_table(const Program& source, const Value& array) {
  constexpr std::size_t kBlankLength = 64;
  constexpr std::size_t kMostRuns = 16;
  constexpr EvaluationLimits kLimits{.steps = 10'000'000};
  std::size_t runs = 0;
  const auto makes_it = [&](FunctionId function, const auto& argument) {
    if (++runs > kMostRuns) return false;
    try {
      std::vector<Value> arguments;
      const Function& callee = source.functions[function];
      for (const LocalId parameter : callee.parameters())
        arguments.push_back(argument(arguments.size(), callee.locals[parameter].type));
      return std::ranges::any_of(arrays_made(source, function, arguments, array.length(), kLimits),
                                 [&](const Value& made) { return same_value(made, array); });
    } catch (const Refusal&) {
      return false;  // The run could not start, or broke a promise that a real guest keeps.
    }
  };
  for (const std::size_t length : {std::size_t{0}, kBlankLength}) {
    if (makes_it(source.entry,
                 [&](std::size_t, TypeId type) { return blank_value(source.types, type, length); }))
      return true;
  }
  for (const Function& function : source.functions) {
    for (const Block& block : function.blocks) {
      for (const Instruction& call : block.instructions) {
        const auto is_literal = [](const Operand& each) {
          return each.kind == Operand::Kind::Literal;
        };
        const auto literal = [&](std::size_t at, TypeId type) {
          return Value(type, call.operands[at].bits);
        };
        if (call.op == Op::Call && source.types.holds_array(function.locals[call.result].type) &&
            std::ranges::all_of(call.operands, is_literal) &&
            makes_it(FunctionId{call.index}, literal)) {
          return true;
        }
      }
    }
  }
  return false;
}

IdVector<LocalId, const Instruction*> find_definitions(const Function& function) {
  IdVector<LocalId, const Instruction*> definitions(function.locals.size());
  for (const Block& block : function.blocks) {
    for (const Instruction& each : block.instructions) definitions[each.result] = &each;
  }
  return definitions;
}

bool splits_on_an_element(const Function& function, TypeId element) {
  const IdVector<LocalId, const Instruction*> definitions = find_definitions(function);
  return std::ranges::any_of(definitions, [&](const Instruction* step) {
    if (step == nullptr || step->op != Op::Split) return false;
    do {
      step = step->operands[0].is_local() ? definitions[step->operands[0].local_id()] : nullptr;
    } while (step != nullptr && (step->op == Op::Cast || step->op == Op::Use));
    return step != nullptr && step->op == Op::ArrayGet &&
           function.locals[step->result].type == element;
  });
}

/// Whether it is a table that the interpreter made to take a computed jump to its case of a
/// `split`. Apart from one filler it names no case twice, where decoded instructions would.
bool is_jump_table(const Program& source, const std::vector<std::optional<Value>>& slots,
                   const Value& array) {
  const TypeId element = array.length() == 0 ? kUnit : array.element(0).type();
  const auto splits = [&](const Function& each) { return splits_on_an_element(each, element); };
  if (!is_integer(element) || std::ranges::none_of(source.functions, splits)) return false;
  for (const std::optional<Value>& slot : slots) {
    const auto is_it = [&](const Value& given) { return same_value(given, array); };
    if (slot && std::ranges::any_of(arrays_in(source, {*slot}), is_it)) return false;
  }
  std::map<Bits, std::size_t> uses;
  for (std::size_t at = 0; at < array.length(); ++at) ++uses[array.element(at).bits()];
  return std::ranges::count_if(uses, [](const auto& use) { return use.second > 1; }) <= 1;
}

std::string line_of(const Program& residual, OriginId origin) {
  const Place place = residual.debug.place(origin);
  return place.line == 0
             ? ""
             : fmt::format(" (line {} of {})", place.line,
                           printable_name(std::filesystem::path(place.file).filename().string()));
}

/// The variable that an operand is, or is computed from.
std::string variable_behind(const Program& residual, const Function& function, Operand operand) {
  const IdVector<LocalId, const Instruction*> definitions = find_definitions(function);
  while (operand.is_local()) {
    const std::string& name = residual.debug.names[function.locals[operand.local_id()].name];
    if (!name.empty()) return fmt::format(", because `{}` is not known", printable_name(name));
    const Instruction* definition = definitions[operand.local_id()];
    if (definition == nullptr) break;
    const auto from = std::ranges::find_if(definition->operands, &Operand::is_local);
    if (from == definition->operands.end()) break;
    operand = *from;
  }
  return "";
}

/// The place of the constant's first read, and its index. Failing that, of any other use.
std::string describe_read(const Program& residual, const Operand& constant) {
  OriginId other{};
  for (const Function& function : residual.functions) {
    for (const Block& block : function.blocks) {
      for (const Instruction& each : block.instructions) {
        if (std::ranges::count(each.operands, constant) == 0) continue;
        other = each.origin;
        if (!has_trait(each.op, OpTrait::Reads) || !has_trait(each.op, OpTrait::Bounds)) continue;
        return line_of(residual, each.origin) +
               variable_behind(residual, function, each.operands[1]);
      }
      if (std::ranges::count(block.terminator.operands, constant) != 0)
        other = block.terminator.origin;
    }
  }
  return line_of(residual, other);
}

/// The constants that are neither blank nor among `own`, by number.
std::vector<std::size_t> foreign_constants(const Program& residual,
                                           const std::vector<std::optional<Value>>& slots,
                                           const std::vector<Value>& own) {
  std::vector<std::size_t> foreign;
  for (std::size_t index = 0; index < residual.constants.size(); ++index) {
    const Value& constant = residual.constants[index];
    const auto is_constant = [&](const Value& array) { return same_value(array, constant); };
    if (residual.types[constant.type()].kind != TypeKind::Array ||
        !(is_blank(constant, slots) || std::ranges::any_of(own, is_constant))) {
      foreign.push_back(index);
    }
  }
  return foreign;
}

}  // namespace

std::optional<std::string> find_remaining_dispatch(const Program& source,
                                                   const std::vector<std::optional<Value>>& slots,
                                                   const Program& residual, bool holds_guest) {
  if (!holds_guest && std::ranges::none_of(slots, &std::optional<Value>::has_value))
    return std::nullopt;

  const std::vector<Value> own =
      holds_guest ? std::vector<Value>{} : arrays_in(source, source.constants);
  for (const std::size_t index : foreign_constants(residual, slots, own)) {
    const Value& constant = residual.constants[index];
    const bool is_array = residual.types[constant.type()].kind == TypeKind::Array;
    if (!holds_guest && is_array &&
        (is_jump_table(source, slots, constant) || is_computed_table(source, constant))) {
      continue;
    }
    return fmt::format("the residual reads the static data {} at run time{}",
                       print_value(residual.types, constant),
                       describe_read(residual, Operand::constant(index)));
  }
  for (const std::optional<Value>& slot : slots) {
    const std::optional<OriginId> copy =
        slot ? find_copy(residual, source.types, *slot) : std::nullopt;
    if (!copy) continue;
    return fmt::format("the residual copies the static data {} into memory{}",
                       print_value(source.types, *slot), line_of(residual, *copy));
  }
  const std::set<std::string> sums = guest_sums(source, slots);
  for (const FunctionId id : residual.functions.ids()) {
    const Function& function = residual.functions[id];
    for (const Block& block : function.blocks) {
      if (block.terminator.kind != Exit::Case) continue;
      const Type& type = residual.types[type_of(residual, function, block.terminator.operands[0])];
      if (holds_guest || sums.contains(type.name)) {
        return fmt::format("function {} tests the tag of a {} at run time{}{}",
                           printable_name(function_name(residual, id)), printable_name(type.name),
                           line_of(residual, block.terminator.origin),
                           variable_behind(residual, function, block.terminator.operands[0]));
      }
    }
  }
  return std::nullopt;
}

bool holds_made_array(const Program& source, const std::vector<std::optional<Value>>& slots,
                      const Program& residual) {
  return std::ranges::any_of(slots, &std::optional<Value>::has_value) &&
         !foreign_constants(residual, slots, arrays_in(source, source.constants)).empty();
}

}  // namespace stagecraft
