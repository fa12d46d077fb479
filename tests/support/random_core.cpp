// Every run ends because loops count down, and because each function takes a depth that every call
// lowers and that must be small and positive for a call to go backwards.
#include "support/random_core.h"

#include <algorithm>
#include <string>

#include "core/effects.h"
#include "core/state.h"
#include "core/verifier.h"
#include "support/random_core_code.h"

namespace stagecraft::testing {
namespace random_core {
namespace {

constexpr std::int64_t kRecursionBound = 6;
constexpr unsigned kCallsPerFunction = 2;
constexpr unsigned kMaxNesting = 3;

std::vector<TypeId> several_of(Dice& dice, const std::vector<TypeId>& pool, std::uint32_t count) {
  std::vector<TypeId> chosen;
  while (chosen.size() < count) chosen.push_back(dice.one_of(pool));
  return chosen;
}

std::vector<TypeId> field_types(const std::vector<Field>& fields) {
  std::vector<TypeId> types;
  for (const Field& field : fields) types.push_back(field.type);
  return types;
}

/// Writes the control flow of one function.
class BodyWriter {
 public:
  BodyWriter(World& world, FunctionId id)
      : world_(world),
        dice_(world.dice),
        program_(world.program),
        id_(id),
        code_(world, id),
        depth_(code_.parameters_of(kEntryBlock)[0]) {}

  void write() { term(); }

 private:
  bool is_leaf_function() const { return index_of(id_) + 1 == program_.functions.size(); }

  /// Statements, then one of the endings that P1V0 has.
  void term() {
    statements(nesting_ == 0 ? 3 + dice_.below(6) : dice_.below(4));
    if (nesting_ >= kMaxNesting || dice_.percent(world_.is_wide() ? 65 : 10 + 25 * nesting_))
      return finish();
    branch([&] { term(); });
  }

  void finish() {
    const TypeId result = program_.functions[id_].result;
    const std::uint32_t callee = 1 + dice_.below(program_.functions.size() - 1);
    if (is_leaf_function() || program_.functions[id_at<FunctionId>(callee)].result != result ||
        dice_.percent(25)) {
      return return_summary();
    }
    const auto tail_call = [&] {
      code_.end({.kind = Exit::TailCall, .index = callee, .operands = arguments(callee)});
    };
    if (callee > index_of(id_)) return tail_call();
    when(code_.emit(Op::Lt, kBool, {depth_, i64(1)}), [&] { return_summary(); });
    when(code_.emit(Op::Ge, kBool, {depth_, i64(kRecursionBound)}), [&] { return_summary(); });
    if (dice_.percent(65)) return tail_call();
    code_.emit(Op::Call, result, arguments(callee), callee);
    return_summary();
  }

  void return_summary() {
    code_.end({.kind = Exit::Return, .operands = {code_.summary(program_.functions[id_].result)}});
  }

  std::vector<Operand> arguments(std::uint32_t index) {
    const Function& callee = program_.functions[id_at<FunctionId>(index)];
    const bool is_known = id_ == program_.entry && dice_.percent(40);
    std::vector<Operand> all{is_known ? i64(dice_.below(kRecursionBound))
                                      : code_.emit(Op::Sub, kI64, {depth_, i64(1)})};
    // A writable array comes last, and must not also be passed as a view.
    const bool writes = program_.types[callee.locals[callee.parameters().back()].type].mutability ==
                        Mutability::Unique;
    for (const LocalId parameter : std::span(callee.parameters()).subspan(1)) {
      const TypeId type = callee.locals[parameter].type;
      const std::optional<Operand> view = writes ? std::nullopt : code_.view(type);
      all.push_back(view ? *view : code_.operand(type));
    }
    return all;
  }

  void call() {
    if (is_leaf_function() || calls_ == kCallsPerFunction) return code_.arithmetic();
    ++calls_;
    const std::size_t last = program_.functions.size() - 1;
    const auto callee =
        static_cast<std::uint32_t>(loops_ > 0 ? last : last - dice_.below(last - index_of(id_)));
    code_.emit(Op::Call, program_.functions[id_at<FunctionId>(callee)].result, arguments(callee),
               callee);
  }

  /// Runs `leave`, which must end its block, if the condition holds, and otherwise carries on.
  template <class Leave>
  void when(const Operand& condition, Leave leave) {
    const std::vector<BlockId> targets{code_.new_block(), code_.new_block()};
    code_.end({.kind = Exit::If, .operands = {condition}, .targets = targets});
    const std::size_t scope = code_.scope_size();
    code_.enter(targets[0], scope);
    leave();
    code_.enter(targets[1], scope);
  }

  Terminator case_on(const Operand& sum) {
    Terminator exit{.kind = Exit::Case, .operands = {sum}};
    for (const Constructor& constructor : program_.types[code_.type(sum)].constructors) {
      exit.targets.push_back(code_.new_block(field_types(constructor.fields)));
    }
    return exit;
  }

  Terminator any_branch() {
    const TypeId type = dice_.one_of(world_.data);
    if (program_.types[type].kind == TypeKind::Sum) return case_on(code_.operand(type));
    if (!world_.is_wide() || !is_integer(type) || dice_.percent(50)) {
      return {.kind = Exit::If,
              .operands = {code_.condition()},
              .targets = {code_.new_block(), code_.new_block()}};
    }
    Terminator exit{
        .kind = Exit::Switch, .operands = {code_.operand(type)}, .targets = {code_.new_block()}};
    const unsigned gap = dice_.one_of({1U, 1U, 2U, 30U});
    Bits label = is_signed(type) ? 0 - Bits{dice_.below(3)} : 0;
    for (std::uint32_t left = dice_.below(5); left > 0; --left, label += 1 + dice_.below(gap)) {
      exit.operands.push_back(Operand::literal(type, label));
      exit.targets.push_back(code_.new_block());
    }
    return exit;
  }

  /// `write_arm` must end its block.
  template <class WriteArm>
  void branch(WriteArm write_arm) {
    const Terminator exit = any_branch();
    code_.end(exit);
    const std::size_t scope = code_.scope_size();
    ++nesting_;
    for (const BlockId arm : exit.targets) {
      code_.enter(arm, scope);
      write_arm();
    }
    --nesting_;
  }

  void statements(std::uint32_t count) {
    for (; count > 0; --count) {
      if (world_.features.service && dice_.percent(45)) code_.state_access();
      if (transactions_ > 0 && dice_.percent(45)) code_.cell_access();
      if (world_.is_wide() && nesting_ < kMaxNesting && dice_.percent(32 - 8 * nesting_)) {
        compound_statement();
      } else {
        simple_statement();
      }
    }
  }

  void simple_statement() {
    switch (dice_.below(world_.has_wide_data() ? 24 : 17)) {
      case 0:
      case 1: return code_.aggregate();
      case 2:
      case 3:
      case 4:
      case 17: return code_.array_access();
      case 5:
      case 6:
      case 7: return call();
      case 18:
      case 19: return code_.byte_access();
      case 20:
      case 21: return code_.host_call();
      case 22: return code_.advice();
      default: return code_.arithmetic();
    }
  }

  void compound_statement() {
    if (world_.features.transactions && dice_.percent(transactions_ > 0 ? 55 : 35))
      return protect(true);
    if (world_.features.handlers && dice_.percent(35)) return protect(false);
    switch (dice_.below(8)) {
      case 0: return arena_scope();
      case 1: return early_exit();
      case 2:
      case 3:
      case 4: return diamond();
      default: return loop();
    }
  }

  void nested_statements() {
    ++nesting_;
    statements(1 + dice_.below(4));
    --nesting_;
  }

  void arena_scope() {
    const std::size_t scope = code_.scope_size();
    const Operand mark = code_.emit(Op::ArenaMark, kMark, {});
    code_.array_access();
    nested_statements();
    const Operand kept = code_.summary(kI64);
    code_.emit(Op::ArenaRelease, kUnit, {mark});
    code_.leave_scope(scope);
    code_.emit(Op::Use, kI64, {kept});
  }

  void early_exit() {
    when(code_.condition(), [&] {
      if (!code_.has_handler() && dice_.percent(70)) return finish();
      if (world_.features.narrowable)
        return code_.raise(index_of(dice_.one_of({ErrorTag::Overflow, ErrorTag::Bounds})), {});
      const std::size_t declared =
          program_.types[program_.error_type].constructors.size() - index_of(ErrorTag::FirstUser);
      const std::uint32_t tag = dice_.percent(20)
                                    ? dice_.below(index_of(ErrorTag::StackExhausted))
                                    : index_of(ErrorTag::FirstUser) + dice_.below(declared);
      code_.raise(tag, code_.fields(program_.error_type, tag));
    });
  }

  std::vector<TypeId> joined_types() {
    std::vector<TypeId> types = several_of(dice_, world_.carried, dice_.below(3));
    types.push_back(kI64);
    return types;
  }

  void jump_with_summaries(BlockId join) {
    std::vector<Operand> values;
    for (const Operand& parameter : code_.parameters_of(join)) {
      values.push_back(dice_.percent(50) ? code_.summary(code_.type(parameter))
                                         : code_.operand(code_.type(parameter)));
    }
    code_.jump(join, std::move(values));
  }

  void diamond() {
    const std::size_t scope = code_.scope_size();
    const BlockId join = code_.new_block(joined_types());
    branch([&] {
      statements(dice_.below(3));
      jump_with_summaries(join);
    });
    code_.enter(join, scope);
  }

  /// With two heads, which are both entered from outside, the loop is irreducible.
  void loop() {
    const TypeId swapped = dice_.one_of(world_.carried);
    const std::vector<TypeId> state{swapped, swapped, dice_.one_of(world_.data), kI64, kI64};
    std::vector<BlockId> heads{code_.new_block(state)};
    if (dice_.percent(30)) heads.push_back(code_.new_block(state));
    const BlockId exit = code_.new_block(state);

    std::vector<Operand> start = code_.operands(state);
    start.back() = code_.emit(Op::Add, kI64, {code_.small_number(), i64(dice_.below(3))});
    const std::size_t scope = code_.scope_size();
    if (heads.size() == 2) when(code_.condition(), [&] { code_.jump(heads[1], start); });
    code_.jump(heads[0], start);
    ++loops_;
    for (std::size_t index = 0; index < heads.size(); ++index) {
      code_.enter(heads[index], scope);
      iteration(heads[index], heads[heads.size() - 1 - index], exit);
    }
    --loops_;
    code_.enter(exit, scope);
  }

  void iteration(BlockId head, BlockId next_head, BlockId exit) {
    std::vector<Operand> state = code_.parameters_of(head);
    when(code_.emit(Op::Lt, kBool, {state.back(), i64(1)}), [&] { code_.jump(exit, state); });
    nested_statements();
    if (dice_.percent(20)) when(code_.condition(), [&] { jump_with_summaries(exit); });
    state.back() = code_.emit(Op::Sub, kI64, {state.back(), i64(1)});
    if (dice_.percent(25)) when(code_.condition(), [&] { code_.jump(head, state); });
    if (dice_.percent(70)) std::swap(state[0], state[1]);
    for (std::size_t index = dice_.percent(70) ? 2 : 1; index + 1 < state.size(); ++index) {
      state[index] = code_.summary(code_.type(state[index]));
    }
    code_.jump(next_head, state);
  }

  /// A handler, or a transaction whose first cell stays in scope and so is stale after an abort.
  void protect(bool is_transaction) {
    if (is_transaction) code_.emit(Op::TxnBegin, kUnit, {});
    if (is_transaction && dice_.percent(50)) code_.emit(Op::CellNew, kCell, {code_.operand(kI64)});
    const std::size_t scope = code_.scope_size();
    const BlockId join = code_.new_block(joined_types());
    code_.push_handler();
    transactions_ += is_transaction ? 1 : 0;
    nested_statements();
    if (dice_.percent(60)) early_exit();
    transactions_ -= is_transaction ? 1 : 0;
    const BlockId handler = code_.pop_handler();
    if (is_transaction) code_.emit(Op::TxnCommit, kUnit, {});
    jump_with_summaries(join);
    if (handler != kNo<BlockId>) {
      code_.enter(handler, scope);
      if (is_transaction) code_.emit(Op::TxnRollback, kUnit, {});
      handle(code_.parameters_of(handler)[0], join);
    }
    code_.enter(join, scope);
    if (is_transaction && dice_.percent(60)) inspect_cells();
  }

  /// Shows what a transaction left behind. The new cell makes sure that there is a first one.
  void inspect_cells() {
    code_.emit(Op::TxnBegin, kUnit, {});
    code_.emit(Op::CellNew, kCell, {i64(1)});
    const Operand first = code_.emit(Op::CellAt, kCell, {i64(0)});
    const Operand state =
        code_.emit(Op::Add, kI64,
                   {code_.emit(Op::CellRead, kI64, {first}), code_.emit(Op::CellCount, kI64, {})});
    code_.emit(Op::TxnCommit, kUnit, {});
    code_.emit(Op::HostCall, kUnit, {state});
  }

  void handle(const Operand& error, BlockId join) {
    if (dice_.percent(35)) {
      nested_statements();
      return jump_with_summaries(join);
    }
    const Terminator exit = case_on(error);
    code_.end(exit);
    const std::size_t scope = code_.scope_size();
    for (std::uint32_t tag = 0; tag < exit.targets.size(); ++tag) {
      code_.enter(exit.targets[tag], scope);
      if (dice_.percent(code_.has_handler() ? 50 : 25)) {
        code_.raise(tag, code_.parameters_of(exit.targets[tag]));
      } else {
        jump_with_summaries(join);
      }
    }
  }

  World& world_;
  Dice& dice_;
  Program& program_;
  FunctionId id_;
  CodeWriter code_;
  Operand depth_;
  unsigned nesting_ = 0;
  unsigned loops_ = 0;
  unsigned calls_ = 0;
  unsigned transactions_ = 0;
};

std::vector<Constructor> random_constructors(World& world, const std::string& prefix) {
  std::vector<Constructor> constructors;
  for (std::uint32_t left = 1 + world.dice.below(3); left > 0; --left) {
    Constructor& constructor =
        constructors.emplace_back(Constructor{prefix + std::to_string(constructors.size())});
    for (const TypeId type : several_of(world.dice, world.data, world.dice.below(3)))
      constructor.fields.push_back({type});
  }
  return constructors;
}

void declare_types(World& world) {
  Dice& dice = world.dice;
  TypeTable& types = world.program.types;
  world.scalars = {kI64, kI64, kF64, kBool};
  for (int left = world.has_wide_data() ? 3 : 0; left > 0; --left) {
    world.scalars.push_back(dice.one_of({kI8, kI16, kI32, kU8, kU16, kU32, kU64}));
  }
  if (world.features.data) world.scalars.insert(world.scalars.end(), {kF32, kF32});
  world.data = world.scalars;
  if (dice.percent(30)) world.data.push_back(kUnit);
  for (const char* name : {"First", "Second"}) {
    Type tuple{.kind = TypeKind::Tuple};
    for (const TypeId field : several_of(dice, world.data, dice.below(4))) {
      tuple.fields.push_back(
          {.type = field, .pinned = world.features.narrowable && dice.percent(25)});
    }
    world.data.push_back(types.intern(std::move(tuple)));
    world.data.push_back(types.intern(
        {.kind = TypeKind::Sum, .name = name, .constructors = random_constructors(world, name)}));
  }
  world.elements = world.has_wide_data() ? several_of(dice, world.data, 3) : std::vector{kF64};
  if (world.has_wide_data()) world.elements.push_back(kU8);
  world.carried = world.data;
  world.carried.push_back(types.array(world.elements[0]));
  world.carried.push_back(types.tuple({kI64, world.carried.back()}));
  if (!world.is_wide()) return;

  world.program.error_type = make_error_type(types, random_constructors(world, "Failure"));
  world.program.imports.push_back({"put", {kI64}, kUnit});
  world.program.imports.push_back(
      {"ask", several_of(dice, world.scalars, dice.below(3)), dice.one_of(world.scalars)});
}

/// All take the depth, then an array, since P1V0 cannot make one.
void declare_functions(World& world) {
  Dice& dice = world.dice;
  TypeTable& types = world.program.types;
  const TypeId common_result = dice.percent(50) ? types.tuple({kI64, dice.one_of(world.data)})
                                                : dice.one_of({kI64, kI64, kF64});
  for (std::uint32_t index = 0, count = 2 + dice.below(4); index < count; ++index) {
    Function function{.wire_id = index,
                      .result = dice.percent(75) ? common_result : dice.one_of(world.data)};
    if (!world.is_wide()) function.regions = {0};
    std::vector<TypeId> parameters{kI64, types.array(world.elements[0]), kI64};
    for (const TypeId type :
         several_of(dice, index == 0 ? world.data : world.carried, 1 + dice.below(3)))
      parameters.push_back(type);
    if (world.has_wide_data() && dice.percent(50))
      parameters.push_back(types.array(dice.one_of(world.elements), Mutability::Unique));
    Block entry;
    for (const TypeId type : parameters) entry.parameters.push_back(function.add_local(type));
    function.blocks.add(std::move(entry));
    world.program.functions.add(std::move(function));
  }
}

void declare_service(World& world) {
  Dice& dice = world.dice;
  Program& program = world.program;
  const auto any_array = [&](Mutability access) {
    return program.types.array(dice.one_of(world.elements), access);
  };
  for (const TypeId type : {kI64, dice.one_of(world.data), any_array(Mutability::Unique),
                            any_array(Mutability::Unique)}) {
    program.state.push_back(make_state_variable(program.types,
                                                "kept" + std::to_string(program.state.size()),
                                                random_value(dice, program.types, type)));
  }
  if (StateVariable& last = program.state.back(); last.length != 0) last.length += dice.below(40);
  program.imports.push_back({"show", {kUnit, any_array(Mutability::Read), kI64}, kUnit});
  program.imports.push_back({"fill", {any_array(Mutability::Unique)}, kI64});
  for (const FunctionId id : program.functions.ids()) {
    if (id == program.entry || dice.percent(60))
      program.exports.push_back({"entry" + std::to_string(index_of(id)), id});
  }
}

}  // namespace
}  // namespace random_core

Program random_program(std::uint64_t seed, const CoreFeatures& features) {
  random_core::World world{features, random_core::Dice(seed)};
  world.features.handlers = features.handlers || features.transactions;
  world.program.profile = features.profile;
  random_core::declare_types(world);
  random_core::declare_functions(world);
  if (features.service) random_core::declare_service(world);
  for (const FunctionId id : world.program.functions.ids())
    random_core::BodyWriter(world, id).write();
  infer_effects(world.program);
  verify(world.program);
  return std::move(world.program);
}

}  // namespace stagecraft::testing
