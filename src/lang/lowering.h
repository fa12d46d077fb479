// Lowers the body of one checked function. Moves, and whether patterns cover their subject, depend
// on the paths through it, so they are checked here.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "lang/aggregates.h"
#include "lang/builtins.h"
#include "lang/function_builder.h"

namespace stagecraft::lang {

class Lowering {
 public:
  Lowering(Module& module, std::uint32_t item);
  Draft run();

 private:
  friend class Matcher;

  /// Where the value of an expression with branches goes. Each branch delivers straight to it.
  struct Target {
    enum class Kind : std::uint8_t {
      Discard,
      Value,  ///< Owned if any branch owns it, or else a view.
      Owned,
      Return,
    };

    Kind kind = Kind::Discard;
    Join join{};
  };

  struct OpenLoop {
    Target* exit = nullptr;
    Join* next = nullptr;
  };

  /// A variable or a temporary, and the way down to a part of it.
  struct Path {
    struct Step {
      std::uint32_t field = 0;
      std::optional<Operand> index{};
      Span span{};
      bool is_slice = false;  ///< From `index` to `end`, or else to the end.
      std::optional<Operand> end{};
    };

    VariableId variable = kNo<VariableId>;
    Operand temporary{};
    std::vector<Step> steps{};
    Span span{};
  };

  const Expr& node(ExprId id) const { return module_.syntax.expressions[id]; }
  const ExprFacts& facts(ExprId id) const { return semantics_.expressions[id]; }
  TypeId owned_type(ExprId id) { return semantics_.types.owned(facts(id).type); }

  static bool has_branches(const Expr& expression);

  // lower_expressions.cpp
  Operand value(ExprId id);
  Operand owned(ExprId id);
  std::vector<Operand> values(const std::vector<ExprId>& ids);
  Operand index(ExprId id);
  Operand constant(ExprId id);
  Operand name(ExprId id);
  Operand array(ExprId id);
  Operand record(ExprId id);
  Operand binary(const Expr& chain);
  Operand operate(const Operator& applied, const Operand& left, Operand right, Span span);
  Operand shift_count(const Operand& count, TypeId type, Mode mode, Span span);
  Operand convert(const Operand& operand, TypeId type, Mode mode, Span span);
  Operand cast(ExprId id);
  Operand logical(const Expr& chain);
  void test_all_but_last(const Expr& chain, Join& decided);
  void test(ExprId condition, Join& yes, Join& no);

  // lower_places.cpp
  void bind(VariableId id, Operand operand, Span span);
  Path resolve(ExprId id);
  Operand root(const Path& path);
  Operand step_into(const Operand& whole, const Path::Step& step, bool writes = false);
  /// With `writes`, what lies within an element is owned.
  Operand load(Path path, bool writes = false);
  Operand borrow(ExprId id) { return load(resolve(id)); }
  Operand take(ExprId id);
  void store(Path path, const Operand& operand, bool may_be_new_storage);
  /// The place may now hold storage that is younger than its variable.
  void note_escape(const Path& path);
  void assign(const Expr& assignment);

  // state.cpp
  void bind_to_state(VariableId parameter, const StatePlace& place);
  const StatePart* enter_state(Path& path) const;
  Operand read_state(const StatePart& part, Span span);
  void write_state(const StatePart& part, const Operand& operand, Span span);

  // lost_writes.cpp
  void watch_inout(std::size_t position, const Operand& initial);
  void note_lending(const Path& path, std::uint32_t callee, std::size_t position);

  // lower_calls.cpp
  Operand call(ExprId id);
  Path argument(ExprId written, bool is_inout);
  Operand lend(const Path& path, bool is_inout);
  Operand function_call(const Expr& call, std::uint32_t item);
  Operand write_back(const Operand& result, std::uint32_t item, const std::vector<Path>& arguments,
                     Span span);
  Operand builtin_call(ExprId id);
  Operand writing_call(const Expr& call, const Builtin& builtin);
  void otherwise(const Expr& choice, Target& target);
  Operand split(const Expr& call, Join* outside);
  void return_with(const Operand& result, Span span);

  // lower_effects.cpp
  const Handling& handling() const { return semantics_.functions[item_].handling; }
  const HandleFacts& handler(HandlerId id) const;
  std::uint32_t callee_of(ExprId call) const;
  Operand box(const Operand& operand, Span span);
  Operand unbox(const Operand& boxed, Span span);
  void rebox(std::size_t slot, const Operand& operand, Span span);
  void receive_handlers();
  void pass_handlers(std::uint32_t item, std::vector<Operand>& operands, Span span);
  void handle(ExprId id, Target& target);
  void leave_block(HandlerId left, const Operand& operand, Span span);
  Operand outcome(std::uint32_t variant, const Operand& operand, Span span);
  Operand resumed(std::uint32_t item, const Operand& result, Span span);
  bool forwards_outcome(ExprId id) const;

  // lower_patterns.cpp
  void bind_pattern(PatternId pattern, const Operand& subject);
  void arms(const Expr& choice, const Operand& subject, Target& target);

  // lower_control.cpp
  Operand joined(ExprId id, Target::Kind kind);
  void into(ExprId id, Target& target);
  void deliver(Target& target, const Operand& operand, Span span);
  void block(const Expr& statements, Target& target);
  void let(const Expr& declaration);
  void return_logical(const Expr& chain, Target& target);
  void conditional(const Expr& chain, Target& target);
  void match(const Expr& choice, Target& target);
  std::vector<std::size_t> assigned_slots(ExprId loop);
  void round(ExprId id, Target& exit, Join& next);
  void loop(ExprId id, Target& target);
  void for_loop(ExprId id, Target& target);
  void leave(ExprId id);
  void raise(ExprId id);
  void propagate(const Operand& error, Span span);
  void try_catch(const Expr& attempt, Target& target);
  void atomically(const Expr& transaction, Target& target);

  Module& module_;
  Semantics& semantics_;
  std::uint32_t item_;
  FunctionBuilder builder_;
  Aggregates aggregates_;
  Target returned_;
  std::map<ExprId, OpenLoop> loops_;
  std::map<VariableId, Path> lent_state_;
  std::vector<Operand> caught_;                         ///< The error of each open `catch` clause.
  std::map<HandlerId, std::vector<Binding>> received_;  ///< The variables that each one uses.
  std::map<HandlerId, Target*> handled_;                ///< Where each open `handle` goes.
};

}  // namespace stagecraft::lang
