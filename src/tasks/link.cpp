#include "tasks/link.h"

namespace stagecraft::tasks {

FunctionCopier::FunctionCopier(const Program& source, Program& destination, bool keeps_debug_info)
    : source_(source), destination_(destination), keeps_debug_info_(keeps_debug_info) {
  copy_types();
  if (source.error_type != kUnit) destination.error_type = types_[source.error_type];
}

std::vector<Constructor> FunctionCopier::translated(std::vector<Constructor> constructors) const {
  for (Constructor& constructor : constructors) {
    for (Field& field : constructor.fields) field.type = types_[field.type];
  }
  return constructors;
}

/// A type's parts come before it in the table, except those of a recursive sum.
void FunctionCopier::copy_types() {
  TypeTable& table = destination_.types;
  for (std::size_t index = 0; index < source_.types.size(); ++index) {
    const auto id = id_at<TypeId>(index);
    Type type = source_.types[id];
    if (is_leaf(id) || source_.types.is_recursive(id)) {
      types_.add(is_leaf(id) ? id : table.declare_recursive(type.name));
      continue;
    }
    for (Field& field : type.fields) field.type = types_[field.type];
    type.constructors = translated(std::move(type.constructors));
    type.element = types_[type.element];
    types_.add(table.intern(std::move(type)));
  }
  for (const TypeId id : types_.ids()) {
    if (!source_.types.is_recursive(id)) continue;
    table.define_recursive(types_[id], translated(source_.types[id].constructors));
  }
}

FunctionId FunctionCopier::reserve(FunctionId function) {
  const auto [entry, is_new] = functions_.try_emplace(function);
  if (is_new) {
    entry->second = destination_.functions.add(source_.functions[function]);
    pending_.push_back(entry->second);
  }
  return entry->second;
}

FunctionId FunctionCopier::copy(FunctionId function) {
  const FunctionId copied = reserve(function);
  while (!pending_.empty()) {
    const FunctionId next = pending_.back();
    pending_.pop_back();
    // Translating adds functions, which moves the others.
    Function body = std::move(destination_.functions[next]);
    translate(body);
    body.wire_id = index_of(next);
    destination_.functions[next] = std::move(body);
  }
  return copied;
}

void FunctionCopier::translate(Function& function) {
  function.result = types_[function.result];
  forget_unless_kept(function.name);
  forget_unless_kept(function.origin);
  for (Local& local : function.locals) {
    local.type = types_[local.type];
    forget_unless_kept(local.name);
    forget_unless_kept(local.origin);
  }
  for (Block& block : function.blocks) {
    for (Instruction& instruction : block.instructions) translate(instruction);
    Terminator& exit = block.terminator;
    translate(exit.operands);
    if (exit.kind == Exit::TailCall) exit.index = index_of(reserve(id_at<FunctionId>(exit.index)));
    forget_unless_kept(exit.origin);
    forget_unless_kept(block.label);
  }
}

void FunctionCopier::translate(Instruction& instruction) {
  translate(instruction.operands);
  forget_unless_kept(instruction.origin);
  if (instruction.op == Op::Call) {
    instruction.index = index_of(reserve(id_at<FunctionId>(instruction.index)));
  } else if (instruction.op == Op::HostCall) {
    const auto [entry, is_new] =
        imports_.try_emplace(instruction.index, destination_.imports.size());
    if (is_new) destination_.imports.push_back(source_.imports[instruction.index]);
    instruction.index = static_cast<std::uint32_t>(entry->second);
  }
}

void FunctionCopier::translate(std::vector<Operand>& operands) {
  for (Operand& operand : operands) {
    if (operand.kind != Operand::Kind::Constant) continue;
    const auto [entry, is_new] =
        constants_.try_emplace(operand.bits, destination_.constants.size());
    if (is_new) {
      const Value& value = source_.constants[operand.bits];
      destination_.constants.push_back(retype(value, destination_.types, types_[value.type()]));
    }
    operand.bits = entry->second;
  }
}

}  // namespace stagecraft::tasks
