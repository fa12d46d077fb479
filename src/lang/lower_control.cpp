// Blocks, branches, loops, handlers and transactions.
#include <algorithm>
#include <utility>

#include "lang/lowering.h"

namespace stagecraft::lang {

bool Lowering::has_branches(const Expr& expression) {
  return (expression.kind >= ExprKind::Block && expression.kind <= ExprKind::For) ||
         expression.kind == ExprKind::Try || expression.kind == ExprKind::Atomically ||
         expression.kind == ExprKind::Handle;
}

Operand Lowering::joined(ExprId id, Target::Kind kind) {
  const Span span = node(id).span;
  Target target{kind, builder_.join()};
  into(id, target);
  std::vector<Edge>& edges = target.join.edges;
  const auto owns = [&](const Edge& edge) { return aggregates_.owns_arrays(edge.values[0]); };
  if (kind == Target::Kind::Value && std::any_of(edges.begin(), edges.end(), owns)) {
    std::vector<Operand> results;
    for (const Edge& edge : edges) results.push_back(edge.values[0]);
    const auto agree = aggregates_.are_views(results) ? &Aggregates::view : &Aggregates::own;
    for (Edge& edge : std::exchange(edges, {})) {
      const Operand given = builder_.resume(std::move(edge))[0];
      builder_.jump(target.join, {(aggregates_.*agree)(given, span)}, span);
    }
  }
  const std::vector<Operand> result = builder_.land(target.join, span);
  return result.empty() ? Operand{} : result[0];
}

void Lowering::into(ExprId id, Target& target) {
  if (builder_.is_dead()) return;
  const Expr& expression = node(id);
  if (target.kind == Target::Kind::Return && forwards_outcome(id)) {
    const Operand result = function_call(expression, callee_of(id));
    if (!builder_.is_dead()) return_with(result, expression.span);
    return;
  }
  switch (expression.kind) {
    case ExprKind::Handle: return handle(id, target);
    case ExprKind::Block: return block(expression, target);
    case ExprKind::If: return conditional(expression, target);
    case ExprKind::Match: return match(expression, target);
    case ExprKind::Otherwise: return otherwise(expression, target);
    case ExprKind::Loop:
    case ExprKind::While: return loop(id, target);
    case ExprKind::For: return for_loop(id, target);
    case ExprKind::Try: return try_catch(expression, target);
    case ExprKind::Atomically: return atomically(expression, target);
    case ExprKind::And:
    case ExprKind::Or:
      if (target.kind == Target::Kind::Return) return return_logical(expression, target);
      [[fallthrough]];
    default: return deliver(target, value(id), expression.span);
  }
}

/// The last operand is returned as it is, so that a call there is a tail call.
void Lowering::return_logical(const Expr& chain, Target& target) {
  Join decided = builder_.join();
  test_all_but_last(chain, decided);
  into(chain.children.back(), target);
  builder_.land(decided, chain.span);
  deliver(target, Operand::literal(kBool, chain.kind == ExprKind::Or ? 1 : 0), chain.span);
}

void Lowering::deliver(Target& target, const Operand& operand, Span span) {
  if (builder_.is_dead()) return;
  switch (target.kind) {
    case Target::Kind::Discard: return builder_.jump(target.join, {}, span);
    case Target::Kind::Value: return builder_.jump(target.join, {operand}, span);
    case Target::Kind::Owned:
      return builder_.jump(target.join, {aggregates_.own(operand, span)}, span);
    case Target::Kind::Return: return return_with(outcome(0, operand, span), span);
  }
}

void Lowering::block(const Expr& statements, Target& target) {
  builder_.open_scope(FunctionBuilder::ScopeKind::Block, statements.span);
  for (const ExprId& statement : statements.children) {
    const bool is_last = &statement == &statements.children.back();
    const Expr* next = is_last ? nullptr : &node(*(&statement + 1));
    const bool returns_next = is_last ? target.kind == Target::Kind::Return
                                      : next->kind == ExprKind::Return && next->children.empty();
    if (statements.has_value && is_last) {
      into(statement, target);
    } else if (returns_next && forwards_outcome(statement)) {
      into(statement, returned_);
    } else if (has_branches(node(statement))) {
      joined(statement, Target::Kind::Discard);
    } else {
      value(statement);
    }
  }
  deliver(target, {}, statements.span);
  builder_.close_scope(statements.span);
}

void Lowering::let(const Expr& declaration) {
  const ExprId initial = declaration.children[0];
  const PatternFacts& pattern = semantics_.patterns[declaration.pattern];
  if (pattern.variable == kNo<VariableId> || !pattern.parts.empty()) {
    return bind_pattern(declaration.pattern, value(initial));
  }
  const bool is_mutable = semantics_.variables[pattern.variable].is_mutable;
  const Operand operand = is_mutable ? owned(initial) : value(initial);
  bind(pattern.variable, builder_.unnamed(operand, declaration.span), node(initial).span);
}

void Lowering::conditional(const Expr& chain, Target& target) {
  const std::vector<ExprId>& parts = chain.children;
  for (std::size_t i = 0; i + 1 < parts.size() && !builder_.is_dead(); i += 2) {
    Join yes = builder_.join();
    Join no = builder_.join();
    test(parts[i], yes, no);
    builder_.land(yes, chain.span);
    into(parts[i + 1], target);
    builder_.land(no, chain.span);
  }
  if (parts.size() % 2 == 1) into(parts.back(), target);
  deliver(target, {}, chain.span);
}

void Lowering::match(const Expr& choice, Target& target) {
  bool names_arrays = false;
  for (const Arm& arm : choice.arms) {
    for (const VariableId variable : semantics_.patterns[arm.pattern].bound) {
      names_arrays |= semantics_.types[semantics_.variables[variable].type].holds_array;
    }
  }
  const ExprId subject = choice.children[0];
  arms(choice, names_arrays ? value(subject) : borrow(subject), target);
}

std::vector<std::size_t> Lowering::assigned_slots(ExprId loop) {
  std::vector<std::size_t> slots;
  for (const VariableId variable : semantics_.assigned_in_loop[loop]) {
    if (!lent_state_.contains(variable)) slots.push_back(*module_.bindings[variable].slot);
  }
  return slots;
}

/// The condition of a `while` belongs to the round, so that its temporaries are released with it.
void Lowering::round(ExprId id, Target& exit, Join& next) {
  const Expr& statement = node(id);
  Target finished{Target::Kind::Discard, std::move(next)};
  loops_[id] = {&exit, &finished.join};
  builder_.open_scope(FunctionBuilder::ScopeKind::Block, statement.span);
  if (statement.kind == ExprKind::While) {
    Join yes = builder_.join();
    Join no = builder_.join();
    test(statement.children[0], yes, no);
    builder_.land(no, statement.span);
    deliver(exit, {}, statement.span);
    builder_.land(yes, statement.span);
  }
  into(statement.children.back(), finished);
  builder_.close_scope(statement.span);
  loops_.erase(id);
  next = std::move(finished.join);
}

void Lowering::loop(ExprId id, Target& target) {
  const Span span = node(id).span;
  const LoopHeader header = builder_.begin_loop(assigned_slots(id), span);
  Join next = builder_.join();
  round(id, target, next);
  for (Edge& edge : next.edges) {
    builder_.resume(std::move(edge));
    builder_.repeat(header, span);
  }
}

void Lowering::for_loop(ExprId id, Target& target) {
  const Expr& statement = node(id);
  const Expr& head = node(statement.children[0]);
  Count count{.name = {"index", head.span}};
  for (const VariableId bound : semantics_.patterns[statement.pattern].bound) {
    const Variable& variable = semantics_.variables[bound];
    count.is_pinned |= variable.is_pinned;
    if (head.kind == ExprKind::Range) count.name = variable.name;
  }
  std::optional<Operand> array;
  if (head.kind == ExprKind::Range) {
    count.first = value(head.children[0]);
    count.last = value(head.children[1]);
    count.is_inclusive = head.is_inclusive;
  } else {
    array = aggregates_.elements(borrow(statement.children[0]), false, head.span);
    count.first = Operand::literal(kI64, 0);
    count.last = builder_.emit(Op::ArrayLen, {*array}, kI64, head.span);
    // Trees do not exist at run time, so a walk over a list of them has to be unrolled.
    count.is_pinned |= module_.program.types.holds_tree(builder_.type_of(*array));
  }
  if (builder_.is_dead()) return;
  count.assigned = assigned_slots(id);
  Join done = builder_.join();
  emit_count(builder_, count, done, statement.span, [&](const Operand& counter, Join& next) {
    bind_pattern(statement.pattern, array ? step_into(*array, {0, counter, head.span}) : counter);
    round(id, target, next);
  });
  builder_.land(done, statement.span);
  deliver(target, {}, statement.span);
}

void Lowering::leave(ExprId id) {
  const Expr& exit = node(id);
  const ExprId left{facts(id).index};
  if (exit.kind == ExprKind::Continue) return builder_.jump(*loops_[left].next, {}, exit.span);
  Target& target = exit.kind == ExprKind::Return ? returned_ : *loops_[left].exit;
  if (exit.children.empty()) return deliver(target, {}, exit.span);
  into(exit.children[0], target);
}

void Lowering::raise(ExprId id) {
  const Expr& statement = node(id);
  if (statement.kind == ExprKind::Rethrow) return propagate(caught_.back(), statement.span);
  Span start = statement.span;
  start.role = Span::Role::StartsError;
  propagate(aggregates_.construct(module_.program.error_type, facts(id).index,
                                  values(statement.children), statement.span),
            start);
}

/// An error of unknown tag leaves the function by one Raise per tag. Those that cannot occur are
/// pruned later.
void Lowering::propagate(const Operand& error, Span span) {
  if (builder_.is_dead()) return;
  if (span.role != Span::Role::StartsError) {
    span.role = Span::Role::PassesError;
    span = builder_.sole_raise_of(error).value_or(span);
  }
  if (builder_.has_handler()) return builder_.throw_to_handler(error, span);
  if (const Aggregates::Parts* parts = aggregates_.parts_of(error)) {
    return builder_.leave_function(Exit::Raise, parts->constructor, parts->fields, span);
  }
  const Program& program = module_.program;
  const std::size_t tags = program.types[program.error_type].constructors.size();
  std::uint32_t tag = 0;
  for (Edge& arm : builder_.fork(Exit::Case, {error}, tags, span)) {
    builder_.leave_function(Exit::Raise, tag++, builder_.resume(std::move(arm)), span);
  }
}

void Lowering::try_catch(const Expr& attempt, Target& target) {
  builder_.open_scope(FunctionBuilder::ScopeKind::Try, attempt.span);
  into(attempt.children[0], target);
  arms(attempt, builder_.close_scope(attempt.span), target);
}

void Lowering::atomically(const Expr& transaction, Target& target) {
  Operand error;
  for (const ExprId alternative : transaction.children) {
    if (builder_.is_dead()) return;
    builder_.open_scope(FunctionBuilder::ScopeKind::Transaction, transaction.span);
    into(alternative, target);
    error = builder_.close_scope(transaction.span);
  }
  propagate(error, transaction.span);
}

}  // namespace stagecraft::lang
