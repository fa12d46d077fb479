#include "core/program.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "core/text.h"

namespace stagecraft {
namespace {

constexpr std::array<std::string_view, index_of(ErrorTag::FirstUser)> kBuiltInErrors{
    "Overflow", "Bounds", "DivisionByZero", "StackExhausted", "StaleCell", "Host"};

std::string name_or_number(const Program& program, NameId name, char prefix, std::uint32_t number) {
  const auto& names = program.debug.names;
  if (names.contains(name) && !names[name].empty()) return names[name];
  return fmt::format("{}{}", prefix, number);
}

}  // namespace

Place DebugInfo::place(OriginId origin) const {
  if (origin == OriginId{} || !origins.contains(origin)) return {};
  const Origin& span = origins[origin];
  if (locate) return locate(span.offset);
  if (span.file >= files.size()) return {};
  const std::string_view text = files[span.file].text;
  const std::string_view before = text.substr(0, span.offset);

  std::size_t start = before.rfind('\n') + 1;  // 0 on the first line.
  if (start == 0) start = before.size() - without_byte_order_mark(before).size();
  const std::size_t end = std::min(text.find_first_of("\r\n", before.size()), text.size());
  const std::string_view rest = text.substr(before.size(), end - before.size());
  return {.file = files[span.file].path,
          .line = static_cast<std::uint32_t>(std::ranges::count(before, '\n')) + 1,
          .column = count_characters(before.substr(start)) + 1,
          .length = count_characters(rest.substr(0, span.length)),
          .line_text = std::string(text.substr(start, end - start))};
}

std::vector<Export> entries_of(const Program& program) {
  if (program.exports.empty()) return {{"main", program.entry}};
  return program.exports;
}

std::vector<SlotParameter> slot_parameters(const Program& program) {
  std::vector<SlotParameter> parameters;
  for (const Export& entry : entries_of(program)) {
    const Function& function = program.functions[entry.function];
    for (const LocalId id : function.parameters())
      parameters.push_back({entry.function, id, function.locals[id]});
  }
  return parameters;
}

Export without_slots(Export entry, std::span<const std::optional<Value>> slots,
                     FunctionId function) {
  entry.function = function;
  for (std::uint32_t& position : entry.written_back) {
    position = static_cast<std::uint32_t>(
        std::ranges::count(slots.first(position), false, &std::optional<Value>::has_value));
  }
  return entry;
}

TypeId parameter_type(const Program& program, std::size_t slot) {
  const Function* function = &entry_of(program);
  for (std::size_t next = 1; slot >= function->parameters().size(); ++next) {
    slot -= function->parameters().size();
    function = &program.functions[program.exports.at(next).function];
  }
  return function->locals[function->parameters()[slot]].type;
}

std::string function_name(const Program& program, FunctionId function) {
  const Function& named = program.functions[function];
  return name_or_number(program, named.name, 'f',
                        program.profile == Profile::P1V0 ? named.wire_id : index_of(function));
}

std::string local_name(const Program& program, const Function& function, LocalId local) {
  const Local& named = function.locals[local];
  return name_or_number(program, named.name, 'l',
                        program.profile == Profile::P1V0 ? named.wire_id : index_of(local));
}

TypeId make_error_type(TypeTable& types, std::vector<Constructor> user_errors) {
  Type sum{.kind = TypeKind::Sum, .name = "Error"};
  for (const std::string_view name : kBuiltInErrors)
    sum.constructors.push_back({std::string(name)});
  sum.constructors[index_of(ErrorTag::Host)].fields.push_back({kHostError});
  for (Constructor& error : user_errors) sum.constructors.push_back(std::move(error));
  return types.intern(std::move(sum));
}

std::string error_name(const Program& program, ErrorTag tag) {
  if (tag < ErrorTag::FirstUser) return std::string(kBuiltInErrors[index_of(tag)]);
  const std::vector<Constructor>& errors = program.types[program.error_type].constructors;
  return index_of(tag) < errors.size() ? errors[index_of(tag)].name
                                       : fmt::format("error{}", index_of(tag));
}

std::size_t switch_position(const Terminator& exit, TypeId type, Bits value) {
  const std::span<const Operand> cases = std::span(exit.operands).subspan(1);
  const auto number = [&](const Operand& literal) { return number_of(type, literal.bits); };
  const auto found = std::ranges::lower_bound(cases, number_of(type, value), {}, number);
  const bool is_case = found != cases.end() && found->bits == value;
  return is_case ? static_cast<std::size_t>(found - cases.begin()) : cases.size();
}

std::uint64_t count_nodes(const Function& function) {
  std::uint64_t nodes = 0;
  for (const Block& block : function.blocks) {
    for (const Instruction& instruction : block.instructions)
      nodes += 2 + instruction.operands.size();
    nodes += 1 + block.terminator.operands.size();
  }
  return nodes;
}

std::uint64_t count_nodes(const Program& program) {
  std::uint64_t nodes = 0;
  for (const Function& function : program.functions) nodes += count_nodes(function);
  return nodes;
}

}  // namespace stagecraft
