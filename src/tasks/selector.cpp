#include "tasks/selector.h"

#include <optional>

#include "core/effects.h"
#include "tasks/link.h"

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
