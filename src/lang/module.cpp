#include "lang/module.h"

#include <fmt/format.h>

namespace stagecraft::lang {

NameId Module::name(const std::string& text) {
  if (text.empty()) return {};
  const auto [entry, is_new] = names.try_emplace(text);
  if (is_new) entry->second = program.debug.names.add(text);
  return entry->second;
}

void Module::charge(std::uint64_t amount, Span span) {
  work += amount;
  if (work <= kMaxLoweringWork) return;
  syntax.sources.fatal("ProgramTooLarge",
                       fmt::format("lowering the program passes {} steps here", kMaxLoweringWork),
                       span, "split very large matches, structs and functions");
}

Operand Module::add_constant(Value value, bool is_literal) {
  if (is_scalar(value.type())) return Operand::literal(value.type(), value.bits());
  if (is_literal) literal_constants.insert(program.constants.size());
  program.constants.push_back(std::move(value));
  return Operand::constant(program.constants.size() - 1);
}

Operand Module::string(const std::string& bytes) {
  const auto [entry, is_new] = strings.try_emplace(bytes);
  if (is_new) {
    const TypeId type = program.types.array(kU8);
    entry->second = add_constant(
        Value::packed_array(program.types, type, Bytes(bytes.begin(), bytes.end())), true);
  }
  return entry->second;
}

bool Module::is_written_back(std::uint32_t item, std::size_t parameter) const {
  return lang::is_written_back(syntax, semantics, item, parameter);
}

std::vector<TypeId> Module::results(std::uint32_t item) {
  const FunctionFacts& signature = semantics.functions[item];
  std::vector<TypeId> types;
  if (signature.result != leaf(kUnit)) types.push_back(semantics.types.owned(signature.result));
  for (std::size_t i = 0; i < signature.parameter_types.size(); ++i) {
    if (is_written_back(item, i)) {
      types.push_back(semantics.types.owned(signature.parameter_types[i]));
    }
  }
  return types;
}

TypeId Module::result_type(std::uint32_t item) {
  const std::vector<TypeId> types = results(item);
  return types.empty() ? kUnit : types.size() == 1 ? types[0] : program.types.tuple(types);
}

}  // namespace stagecraft::lang
