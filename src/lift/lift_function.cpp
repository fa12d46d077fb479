// From Wasm's operand stack and nested scopes to Core's blocks.
#include <fmt/core.h>

#include <algorithm>

#include "lift/lift_code.h"

namespace stagecraft::lift {
namespace {

using Variables = std::vector<SsaBuilder::Variable>;

/// C reserves these names, and knowing what they write keeps a frame's address from escaping.
std::optional<Foreign::Effect> bulk_effect(const Module& module, std::uint32_t function) {
  const FunctionType usual{std::vector(3, ValueType::I32), {ValueType::I32}};
  if (module.import_of(function) != nullptr || module.type_of(function) != usual)
    return std::nullopt;
  const std::string& name = module.functions[function].name;
  if (name == "memset") return Foreign::Effect::Fills;
  if (name == "memcpy" || name == "memmove") return Foreign::Effect::Copies;
  return std::nullopt;
}

class FunctionLifter {
 public:
  FunctionLifter(Lifting& lifting, std::uint32_t index)
      : lifting_(lifting), module_(lifting.module), index_(index), code_(lifting) {}

  Function run() {
    const WasmFunction& source = module_.functions[index_];
    const FunctionType& type = module_.type_of(index_);
    const OriginId start = code_.origin = lifting_.origin(source.offset);
    for (const ValueType parameter : type.parameters) declare_local(parameter, true);
    for (const ValueType local : source.locals) declare_local(local, false);
    open(Opcode::Block, {{}, type.results});
    for (Cursor cursor = code_of(source); !cursor.at_end();) visit(read_instruction(cursor));
    const TypeId result = result_of(lifting_.program.types, type.results);
    if (is_reachable_) {
      const Operands leaves = pop_leaves(type.results.size());
      const Operand value = !is_leaf(result) ? code_.apply(Op::Tuple, result, leaves)
                            : leaves.empty() ? Operand{}
                                             : leaves[0];
      code_.finish({.kind = Exit::Return, .operands = {value}});
    }
    Function function = std::move(code_).complete();
    function.result = result;
    function.name = lifting_.name(module_.function_name(index_));
    function.origin = start;
    return function;
  }

 private:
  /// A place to branch to, with the variables that carry its values. It has a block once used.
  struct Label {
    std::vector<ValueType> types{};
    Variables variables{};
    BlockId block = kNo<BlockId>;
  };

  struct Scope {
    Opcode opcode{};  ///< Else and Catch take the place of If and Try.
    FunctionType type{};
    std::size_t height = 0;
    Label label{};
    std::vector<Operands> parameters{};
    /// The other side of an If; or where an exception goes that no clause so far has taken.
    BlockId otherwise = kNo<BlockId>;
    SsaBuilder::Variable exception = 0;
  };

  void declare_local(ValueType type, bool is_parameter) {
    const NameId name = lifting_.name(fmt::format("local{}", locals_.size()));
    Variables& variables = locals_.emplace_back();
    for (const TypeId leaf : leaves_of({type})) {
      variables.push_back(code_.add_variable(leaf, name));
      code_.set(variables.back(), is_parameter ? code_.add_parameter(kEntryBlock, leaf, name)
                                               : Operand::literal(leaf, 0));
    }
  }

  // The operand stack.

  Operands top_leaves(std::size_t count) const {
    Operands leaves;
    for (const Operands& value : std::span(stack_).last(count))
      leaves.insert(leaves.end(), value.begin(), value.end());
    return leaves;
  }

  Operands pop_leaves(std::size_t count) {
    Operands leaves = top_leaves(count);
    stack_.resize(stack_.size() - count);
    return leaves;
  }

  void push(const std::vector<ValueType>& types, std::span<const Operand> leaves) {
    for (const ValueType type : types) {
      const std::size_t count = type == ValueType::V128 ? 2 : 1;
      stack_.emplace_back(leaves.begin(), leaves.begin() + static_cast<std::ptrdiff_t>(count));
      leaves = leaves.subspan(count);
    }
  }

  Operands read(const Variables& variables) {
    Operands leaves;
    for (const SsaBuilder::Variable variable : variables) leaves.push_back(code_.get(variable));
    return leaves;
  }

  void write(const Variables& variables, const Operands& leaves) {
    for (std::size_t at = 0; at < leaves.size(); ++at) code_.set(variables[at], leaves[at]);
  }

  // Scopes.

  Scope& scope_at(std::uint32_t depth) { return scopes_[scopes_.size() - 1 - depth]; }

  void go_to(Label& label) {
    if (label.block == kNo<BlockId>) label.block = code_.add_block();
    write(label.variables, top_leaves(label.types.size()));
    code_.jump(label.block);
    is_reachable_ = false;
  }

  void resume_at(BlockId block, std::size_t height) {
    stack_.resize(height);
    is_reachable_ = block != kNo<BlockId>;
    if (is_reachable_) code_.move_to(block);
  }

  void arrive_at(const Scope& scope) {
    resume_at(scope.label.block, scope.height);
    if (is_reachable_) push(scope.label.types, read(scope.label.variables));
  }

  void open(Opcode opcode, const FunctionType& type) {
    Scope scope{opcode, type};
    if (opcode == Opcode::If) scope.otherwise = code_.branch(code_.condition(pop_leaves(1)[0]));
    if (opcode == Opcode::Try) scope.exception = code_.add_variable(kHostError);
    scope.height = stack_.size() - type.parameters.size();
    scope.parameters.assign(stack_.begin() + static_cast<std::ptrdiff_t>(scope.height),
                            stack_.end());
    scope.label.types = opcode == Opcode::Loop ? type.parameters : type.results;
    for (const TypeId leaf : leaves_of(scope.label.types))
      scope.label.variables.push_back(code_.add_variable(leaf));
    if (opcode == Opcode::Loop) {
      scope.label.block = code_.add_header();
      go_to(scope.label);
      arrive_at(scope);
    }
    scopes_.push_back(std::move(scope));
  }

  /// Ends one arm of the innermost scope, and starts the next.
  Scope& next_arm(Opcode opcode) {
    Scope& scope = scopes_.back();
    if (is_reachable_) go_to(scope.label);
    scope.opcode = opcode;
    resume_at(std::exchange(scope.otherwise, kNo<BlockId>), scope.height);
    return scope;
  }

  void start_else() {
    const Scope& scope = next_arm(Opcode::Else);
    stack_.insert(stack_.end(), scope.parameters.begin(), scope.parameters.end());
  }

  /// An exception that the scope does not take goes to the handlers from `outside` outwards.
  void close(std::uint32_t outside) {
    if (scopes_.back().opcode == Opcode::If) start_else();
    if (scopes_.back().otherwise != kNo<BlockId>)
      rethrow(code_.get(next_arm(Opcode::Catch).exception), outside);
    Scope& scope = scopes_.back();
    if (scope.opcode != Opcode::Loop && scope.label.block != kNo<BlockId>) {
      if (is_reachable_) go_to(scope.label);
      arrive_at(scope);
    }
    scopes_.pop_back();
  }

  void branch_by_table(const std::vector<std::uint32_t>& labels) {
    Terminator exit{.kind = Exit::Switch, .operands = pop_leaves(1)};
    std::vector<std::uint32_t> depths;
    for (std::size_t at = 0; at < labels.size(); ++at) {
      const bool is_default = at + 1 == labels.size();
      if (!is_default && labels[at] == labels.back()) continue;
      if (!is_default) exit.operands.push_back(u32_literal(at));
      exit.targets.push_back(code_.add_block());
      depths.push_back(labels[at]);
    }
    code_.finish(exit);
    for (std::size_t at = 0; at < depths.size(); ++at) {
      code_.move_to(exit.targets[at]);
      go_to(scope_at(depths[at]).label);
    }
  }

  // Exceptions.

  void raise(ErrorTag error, Operands payload = {}) {
    code_.finish({.kind = Exit::Raise, .index = index_of(error), .operands = std::move(payload)});
    is_reachable_ = false;
  }

  Scope* handler_from(std::uint32_t depth) {
    for (; depth < scopes_.size(); ++depth) {
      if (scope_at(depth).opcode == Opcode::Try) return &scope_at(depth);
    }
    return nullptr;
  }

  void rethrow(const Operand& exception, std::uint32_t depth) {
    Scope* scope = handler_from(depth);
    if (scope == nullptr) return raise(ErrorTag::Host, {exception});
    if (scope->otherwise == kNo<BlockId>) scope->otherwise = code_.add_block();
    code_.set(scope->exception, exception);
    code_.jump(scope->otherwise);
    is_reachable_ = false;
  }

  /// Sends what the last instruction throws to the handler. Core's other errors are traps.
  Operands guarded(const Operand& result) {
    if (handler_from(0) == nullptr) return code_.unpack(result);
    const std::vector<BlockId> sides{code_.add_block(), code_.add_block()};
    code_.finish({.kind = Exit::Try, .targets = sides});
    code_.move_to(sides[1]);
    Terminator sort{.kind = Exit::Case,
                    .operands = {code_.add_parameter(sides[1], lifting_.program.error_type)}};
    while (sort.targets.size() <= index_of(kTrap)) sort.targets.push_back(code_.add_block());
    code_.finish(sort);
    for (std::uint32_t tag = 0; tag < sort.targets.size(); ++tag) {
      code_.move_to(sort.targets[tag]);
      if (id_at<ErrorTag>(tag) == ErrorTag::Host) {
        rethrow(code_.add_parameter(sort.targets[tag], kHostError), 0);
      } else {
        raise(id_at<ErrorTag>(tag));
      }
    }
    resume_at(sides[0], stack_.size());
    return code_.unpack(result);
  }

  const FunctionType& tag_type(std::uint32_t tag) const {
    return module_.signatures[module_.tags[tag].signature];
  }

  void start_catch(std::uint32_t tag) {
    Scope& scope = next_arm(Opcode::Catch);
    if (!is_reachable_) return;
    FunctionType test{{ValueType::ExnRef}, tag_type(tag).parameters};
    test.results.insert(test.results.begin(), ValueType::I32);
    const std::uint32_t matches = lifting_.foreign(
        Opcode::Throw, tag, test, Foreign::Effect::Matches, fmt::format("{} matches", tag));
    const Operands leaves =
        code_.unpack(code_.start_foreign(matches, {code_.get(scope.exception)}));
    scope.otherwise = code_.branch(code_.condition(leaves[0]));
    push(tag_type(tag).parameters, std::span(leaves).subspan(1));
  }

  // Instructions.

  void call(std::uint32_t function) {
    const FunctionType& type = module_.type_of(function);
    const Operands arguments = pop_leaves(type.parameters.size());
    if (lifting_.surveys[function].role == Role::Intrinsic)
      return push(type.results, code_.intrinsic(function, arguments));
    if (const auto effect = bulk_effect(module_, function)) {
      code_.start_foreign(lifting_.call_of(function, *effect), arguments);
      return push(type.results, arguments);
    }
    const FunctionId callee = lifting_.callee(function);
    push(type.results,
         guarded(callee == kNo<FunctionId>
                     ? code_.start_foreign(lifting_.call_of(function), arguments)
                     : code_.apply(Op::Call, result_of(lifting_.program.types, type.results),
                                   arguments, index_of(callee))));
  }

  Foreign::Effect effect_of(const WasmInstruction& instruction) const {
    using enum Foreign::Effect;
    const OpcodeInfo& info = instruction.info();
    switch (instruction.opcode) {
      case Opcode::CallIndirect: return instruction.second == 0 ? Indirect : Any;
      case Opcode::MemoryFill: return Fills;
      case Opcode::MemoryCopy: return Copies;
      case Opcode::MemoryInit: return Any;
      case Opcode::GlobalSet: return instruction.index == module_.stack_pointer ? Stack : State;
      case Opcode::MemoryGrow:
      case Opcode::DataDrop:
      case Opcode::ElemDrop:
      case Opcode::TableInit:
      case Opcode::TableCopy: return State;
      default: break;
    }
    if (info.width != 0) return Any;
    return info.text.find(".trunc_f") != std::string_view::npos ? State : None;
  }

  /// A call through the table may be unfolded, so it ends its block as a Call would.
  void offer_table(std::uint32_t signature) {
    lifting_.lift_table(module_.signatures[signature]);
    if (handler_from(0) != nullptr) return;
    const BlockId next = code_.add_block();
    code_.jump(next);
    code_.move_to(next);
  }

  /// The first constant that is taken from the stack pointer is the size of the frame.
  void note_frame(Opcode opcode, const Operands& operands, Operand& result) {
    if (has_frame_ || operands[0] != stack_top_ || operands[1].is_local()) return;
    const Operand size =
        u32_literal(opcode == Opcode::I32Sub ? operands[1].bits : 0 - operands[1].bits);
    has_frame_ = size.bits <= INT32_MAX;
    if (!has_frame_) return;
    result = code_.emit({.op = Op::Region,
                         .index = region_index(RegionKind::Frame, index_),
                         .operands = {result, size}},
                        kU32, lifting_.name("frame of " + module_.function_name(index_)));
  }

  void compute(const WasmInstruction& instruction) {
    const FunctionType type = *instruction_type(module_, instruction);
    const Operands operands = pop_leaves(type.parameters.size());
    std::optional<Operands> results;
    if (instruction.info().is_plain) results = code_.plain(instruction, operands);
    if (instruction.opcode == Opcode::I32Sub || instruction.opcode == Opcode::I32Add)
      note_frame(instruction.opcode, operands, results->front());
    if (!results) {
      const bool is_on_global =
          instruction.opcode == Opcode::GlobalGet || instruction.opcode == Opcode::GlobalSet;
      const Foreign foreign{std::string(instruction.info().text) +
                                (is_on_global ? fmt::format(" {}", instruction.index) : ""),
                            {instruction.bytes.begin(), instruction.bytes.end()},
                            type.parameters,
                            type.results,
                            effect_of(instruction)};
      const Operand result = code_.start_foreign(lifting_.foreign(foreign), operands);
      if (foreign.effect == Foreign::Effect::Indirect) offer_table(instruction.index);
      results = foreign.is_call() ? guarded(result) : code_.unpack(result);
    }
    push(type.results, *results);
  }

  void get_global(const WasmInstruction& instruction) {
    const WasmGlobal& global = module_.globals[instruction.index];
    if (!global.is_mutable && global.initial && global.initial->number()) {
      const Bits bits = global.initial->bits;
      const TypeId type = leaves_of({global.type})[0];
      return stack_.push_back(
          {type == kF64 ? code_.f64_constant(bits) : Operand::literal(type, bits)});
    }
    compute(instruction);
    if (instruction.index == module_.stack_pointer) stack_top_ = stack_.back()[0];
  }

  /// Whether the instruction is in code that nothing reaches.
  bool skips(Opcode opcode) {
    if (is_reachable_) return false;
    const bool ends = opcode == Opcode::End || opcode == Opcode::Delegate;
    if (skipped_scopes_ == 0 &&
        (ends || opcode == Opcode::Else || opcode == Opcode::Catch || opcode == Opcode::CatchAll)) {
      return false;
    }
    if (ends) --skipped_scopes_;
    if (opcode == Opcode::Block || opcode == Opcode::Loop || opcode == Opcode::If ||
        opcode == Opcode::Try) {
      ++skipped_scopes_;
    }
    return true;
  }

  void visit(const WasmInstruction& instruction) {
    if (skips(instruction.opcode)) return;
    code_.origin = lifting_.origin(instruction.offset);
    const std::uint32_t index = instruction.index;
    switch (instruction.opcode) {
      case Opcode::Nop: return;
      case Opcode::Unreachable: return raise(kTrap);
      case Opcode::Block:
      case Opcode::Loop:
      case Opcode::If:
      case Opcode::Try: return open(instruction.opcode, instruction.block.in(module_));
      case Opcode::Else: return start_else();
      case Opcode::Catch: return start_catch(index);
      case Opcode::CatchAll: next_arm(Opcode::Catch); return;
      case Opcode::End: return close(1);
      case Opcode::Delegate: return close(index + 1);
      case Opcode::Rethrow: return rethrow(code_.get(scope_at(index).exception), 0);
      case Opcode::Throw:
        guarded(code_.start_foreign(lifting_.foreign(Opcode::Throw, index, tag_type(index),
                                                     Foreign::Effect::Any, std::to_string(index)),
                                    pop_leaves(tag_type(index).parameters.size())));
        return raise(kTrap);
      case Opcode::Br: return go_to(scope_at(index).label);
      case Opcode::Return: return go_to(scopes_.front().label);
      case Opcode::BrIf: {
        const BlockId otherwise = code_.branch(code_.condition(pop_leaves(1)[0]));
        go_to(scope_at(index).label);
        return resume_at(otherwise, stack_.size());
      }
      case Opcode::BrTable: return branch_by_table(instruction.labels);
      case Opcode::Call: return call(index);
      case Opcode::Drop: return stack_.pop_back();
      case Opcode::Select:
      case Opcode::SelectTyped: {
        const Operand test = code_.condition(pop_leaves(1)[0]);
        const Operands if_false = pop_leaves(1);
        stack_.back() = code_.choose(test, stack_.back(), if_false);
        return;
      }
      case Opcode::LocalGet: return stack_.push_back(read(locals_[index]));
      case Opcode::LocalSet: return write(locals_[index], pop_leaves(1));
      case Opcode::LocalTee: return write(locals_[index], stack_.back());
      case Opcode::GlobalGet: return get_global(instruction);
      default: return compute(instruction);
    }
  }

  Lifting& lifting_;
  const Module& module_;
  std::uint32_t index_;
  Code code_;
  std::vector<Variables> locals_;
  std::vector<Operands> stack_;
  std::vector<Scope> scopes_;
  bool is_reachable_ = true;
  std::size_t skipped_scopes_ = 0;
  std::optional<Operand> stack_top_;
  bool has_frame_ = false;
};

}  // namespace

Function lift_function(Lifting& lifting, std::uint32_t function) {
  return FunctionLifter(lifting, function).run();
}

}  // namespace stagecraft::lift
