#include "tasks/link.h"

#include <optional>

#include "core/analysis.h"
#include "core/effects.h"

namespace stagecraft::tasks {
namespace {

Operand word_literal(Word word) { return Operand::literal(kI64, static_cast<Bits>(word)); }

/// Writes the function that fetches one expression's arguments from the state and calls it.
class CaseBuilder {
 public:
  CaseBuilder(Program& program, TypeId result) : program_(program) {
    function_.result = result;
    function_.blocks.add({.parameters = {function_.add_local(kI64),
                                         function_.add_local(program.types.array(kI64))}});
  }

  Function constant(Word value) {
    finish(word_literal(value), false);
    return std::move(function_);
  }

  Function call(FunctionId id, const std::vector<Argument>& arguments) {
    const Function& callee = program_.functions[id];
    std::vector<Operand> operands;
    for (const Argument& argument : arguments) {
      operands.push_back(fetch(argument, callee.locals[callee.parameters()[operands.size()]].type));
    }
    const Operand value = emit(Op::Call, callee.result, std::move(operands), index_of(id));
    if (!callee.effects.empty()) catch_errors();
    finish(as_word(value, callee.result), false);
    return std::move(function_);
  }

 private:
  Operand parameter(std::size_t index) const {
    return Operand::local(function_.parameters()[index]);
  }

  Operand emit(Op op, TypeId type, std::vector<Operand> operands, std::uint32_t index = 0) {
    const LocalId result = function_.add_local(type);
    function_.blocks[block_].instructions.push_back(
        {.op = op, .result = result, .index = index, .operands = std::move(operands)});
    return Operand::local(result);
  }

  Operand as_word(Operand value, TypeId type) {
    return type == kBool ? emit(Op::Cast, kI64, {value}) : value;
  }

  Operand from_word(Operand word, TypeId type) {
    return type == kBool ? emit(Op::Ne, kBool, {word, word_literal(0)}) : word;
  }

  Operand load(std::uint32_t word, TypeId type) {
    return from_word(emit(Op::ArrayGet, kI64, {parameter(1), word_literal(word)}), type);
  }

  Operand fetch(const Argument& argument, TypeId type) {
    switch (argument.kind) {
      case Argument::Kind::Constant: return from_word(word_literal(argument.constant), type);
      case Argument::Kind::Observed: return from_word(parameter(0), type);
      case Argument::Kind::Scalar: return load(argument.range.first, type);
      case Argument::Kind::Array: break;
    }
    // Core has no slices, so an array is copied.
    if (!mark_) mark_ = emit(Op::ArenaMark, kMark, {});
    const TypeId element = program_.types[type].element;
    const Operand array = emit(Op::ArrayNew, program_.types.array(element, Mutability::Unique),
                               {word_literal(argument.range.length), Operand::literal(element, 0)});
    for (std::uint32_t i = 0; i < argument.range.length; ++i) {
      emit(Op::ArraySet, kUnit, {array, word_literal(i), load(argument.range.first + i, element)});
    }
    return emit(Op::ArrayView, type, {array});
  }

  void catch_errors() {
    if (program_.error_type == kUnit) program_.error_type = make_error_type(program_.types, {});
    const BlockId returned = function_.blocks.add({});
    const BlockId raised = function_.blocks.add({{function_.add_local(program_.error_type)}});
    function_.blocks[block_].terminator = {.kind = Exit::Try, .targets = {returned, raised}};
    block_ = raised;
    finish(word_literal(0), true);
    block_ = returned;
  }

  void finish(Operand value, bool raised) {
    if (mark_) emit(Op::ArenaRelease, kUnit, {*mark_});
    const Operand pair =
        emit(Op::Tuple, function_.result, {value, Operand::literal(kBool, raised ? 1 : 0)});
    function_.blocks[block_].terminator = {.kind = Exit::Return, .operands = {pair}};
  }

  Program& program_;
  Function function_;
  BlockId block_ = kEntryBlock;
  std::optional<Operand> mark_;
};

}  // namespace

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
  for_each_callee(function,
                  [&](std::uint32_t& callee) { callee = index_of(reserve(FunctionId{callee})); });
  for (Block& block : function.blocks) {
    for_each_read(block, [&](Operand& operand) { translate(operand); });
    for (Instruction& instruction : block.instructions) translate(instruction);
    forget_unless_kept(block.terminator.origin);
    forget_unless_kept(block.label);
  }
}

void FunctionCopier::translate(Instruction& instruction) {
  forget_unless_kept(instruction.origin);
  if (instruction.op != Op::HostCall) return;
  const auto [entry, is_new] = imports_.try_emplace(instruction.index, destination_.imports.size());
  if (is_new) destination_.imports.push_back(source_.imports[instruction.index]);
  instruction.index = static_cast<std::uint32_t>(entry->second);
}

void FunctionCopier::translate(Operand& operand) {
  if (operand.kind != Operand::Kind::Constant) return;
  const auto [entry, is_new] = constants_.try_emplace(operand.bits, destination_.constants.size());
  if (is_new) {
    const Value& value = source_.constants[operand.bits];
    destination_.constants.push_back(retype(value, destination_.types, types_[value.type()]));
  }
  operand.bits = entry->second;
}

void link_selector(const Image& image, Program& machine, FunctionId selector) {
  const Function& declared = machine.functions[selector];
  Function dispatch{.wire_id = declared.wire_id, .result = declared.result, .name = declared.name};
  std::vector<LocalId> parameters;
  for (const LocalId local : declared.parameters()) {
    parameters.push_back(dispatch.add_local(declared.locals[local].type));
  }
  dispatch.blocks.add({parameters});

  FunctionCopier copier(image.functions, machine, /*keeps_debug_info=*/false);
  Terminator choice{.kind = Exit::Switch, .operands = {Operand::local(parameters[0])}};
  for (const Expression& expression : image.expressions) {
    CaseBuilder builder(machine, dispatch.result);
    Function body = expression.function == kNo<FunctionId>
                        ? builder.constant(expression.constant)
                        : builder.call(copier.copy(expression.function), expression.arguments);
    body.wire_id = static_cast<std::uint32_t>(machine.functions.size());
    const Terminator call{Exit::TailCall,
                          index_of(machine.functions.add(std::move(body))),
                          {Operand::local(parameters[1]), Operand::local(parameters[2])}};
    choice.operands.push_back(word_literal(std::ssize(choice.targets)));
    choice.targets.push_back(dispatch.blocks.add({.terminator = call}));
  }
  choice.targets.push_back(dispatch.blocks.add({}));
  dispatch.blocks[kEntryBlock].terminator = std::move(choice);
  machine.functions[selector] = std::move(dispatch);
  infer_effects(machine);
}

}  // namespace stagecraft::tasks
