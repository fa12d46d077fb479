// Blocks, branches, loops, handlers and transactions.
#include <fmt/format.h>

#include "lang/checker.h"

namespace stagecraft::lang {

void Checker::Branches::add(Ty found) {
  if (found == kNever) return;
  finishes = true;
  if (type == kAny) type = found;
}

Ty Checker::check_block(const Expr& block, Ty wanted) {
  const std::size_t outer = in_scope_.size();
  Ty result = leaf(kUnit);
  for (const ExprId& statement : block.children) {
    if (block.has_value && &statement == &block.children.back()) {
      result = check(statement, wanted);
    } else if (check(statement) == kNever) {
      result = kNever;
    }
  }
  leave_to(outer);
  if (block.has_value || wanted == kAny || types_.unify(result, wanted)) return result;
  const Span closing{block.span.file, block.span.offset + block.span.length - 1, 1};
  return error(
      "TypeMismatch",
      fmt::format("expected {}, but this block ends without a value", types_.describe(wanted)),
      closing, "end it with an expression that has no `;`, or with `return`");
}

Ty Checker::check_let(const Expr& let) {
  const Ty declared = let.type == kNo<TypeExprId> ? kAny : resolve_type(let.type);
  const Ty found = check(let.children[0], declared);
  bind_pattern(let.pattern, declared == kAny ? found : declared, false);
  return found == kNever ? kNever : leaf(kUnit);
}

Ty Checker::check_if(const Expr& conditional, Ty wanted) {
  const std::vector<ExprId>& parts = conditional.children;
  const bool has_else = parts.size() % 2 == 1;
  Branches branches{wanted, !has_else};
  if (!has_else) {
    branches.type = leaf(kUnit);
    if (wanted != kAny && !types_.unify(wanted, branches.type)) {
      branches.type =
          error("TypeMismatch",
                fmt::format("expected {}, but this `if` has no `else`", types_.describe(wanted)),
                conditional.span);
    }
  }
  for (std::size_t i = 0; i + 1 < parts.size(); i += 2) {
    check(parts[i], leaf(kBool));
    branch(branches, parts[i + 1]);
  }
  if (has_else) branch(branches, parts.back());
  return branches.result();
}

void Checker::check_arm(const Arm& arm, Ty subject, Branches& branches) {
  const std::size_t outer = in_scope_.size();
  const auto first_bound = id_at<VariableId>(out_.variables.size());
  bind_pattern(arm.pattern, subject, true);
  if (arm.guard != kNo<ExprId>) {
    guarded_.emplace_back(first_bound, id_at<VariableId>(out_.variables.size()));
    check(arm.guard, leaf(kBool));
    guarded_.pop_back();
  }
  const bool is_clause = subject == out_.error_type;
  if (is_clause) clauses_.push_back(arm.body);
  branch(branches, arm.body);
  if (is_clause) clauses_.pop_back();
  leave_to(outer);
}

Ty Checker::check_match(const Expr& match, Ty wanted) {
  const Ty subject = check(match.children[0]);
  Branches branches{wanted};
  for (const Arm& arm : match.arms) check_arm(arm, subject, branches);
  return branches.result();
}

Ty Checker::check_loop(ExprId id, Ty wanted) {
  const Expr& loop = node(id);
  const ExprId head = loop.children[0];
  const std::size_t outer = in_scope_.size();
  const auto first_variable = id_at<VariableId>(out_.variables.size());
  if (loop.kind == ExprKind::For) {
    const bool counts = node(head).kind == ExprKind::Range;
    bind_pattern(loop.pattern, counts ? check_range(node(head), kAny) : element_of(head), false);
  }
  const bool is_endless = loop.kind == ExprKind::Loop;
  loops_.push_back({id, first_variable, {is_endless ? wanted : leaf(kUnit), !is_endless}});
  if (loop.kind == ExprKind::While) check(head, leaf(kBool));
  check(loop.children.back(), leaf(kUnit));
  const Ty result = loops_.back().exits.result();
  loops_.pop_back();
  leave_to(outer);
  return result;
}

Ty Checker::check_loop_exit(ExprId id) {
  const Expr& exit = node(id);
  const std::string& label = exit.name.text;
  std::size_t depth = loops_.size();
  while (depth > 0 && !label.empty() && node(loops_[depth - 1].id).name.text != label) --depth;
  if (depth == 0) {
    return error("MisplacedJump",
                 label.empty() ? "this stands outside any loop"
                               : fmt::format("no loop around this has the label {}", label),
                 exit.span,
                 handler_clauses_.empty() ? "" : "a clause ends its handled block with `leave`");
  }
  means(id, Meaning::Loop, index_of(loops_[depth - 1].id));
  if (exit.kind == ExprKind::Continue) return kNever;
  const Ty found = check_result(exit, loops_[depth - 1].exits.type);
  // The value may itself hold a `break` that gave the loop its type.
  Branches& exits = loops_[depth - 1].exits;
  if (found == kPoison || require(found, exits.type, exit.span)) exits.add(found);
  return kNever;
}

Ty Checker::check_result(const Expr& exit, Ty wanted) {
  if (!exit.children.empty()) return check(exit.children[0], wanted);
  require(leaf(kUnit), wanted, exit.span);
  return leaf(kUnit);
}

Ty Checker::check_raise(ExprId id) {
  const Expr& raise = node(id);
  if (raise.kind == ExprKind::Rethrow) {
    if (clauses_.empty()) {
      return error("MisplacedJump", "`rethrow` stands outside any `catch` clause", raise.span);
    }
    facts(clauses_.back()).rethrows = true;
    return kNever;
  }
  const std::optional<std::uint32_t> tag = find_error(raise.name);
  if (!tag) return kNever;
  if (*tag >= index_of(ErrorTag::StackExhausted) && *tag < index_of(ErrorTag::FirstUser)) {
    error("InvalidRaise", fmt::format("only the run itself raises `{}`", raise.name.text),
          raise.name.span, "pass a caught one on with `rethrow`");
  }
  check_construction(id, {out_.error_type, *tag});
  return kNever;
}

std::optional<std::uint32_t> Checker::find_error(const Name& name) {
  const auto& tags = types_[out_.error_type].variant_by_name;
  if (const auto found = tags.find(name.text); found != tags.end()) return found->second;
  error("UnknownName", fmt::format("there is no error `{}`", name.text), name.span,
        fmt::format("declare it with `error {};`. To catch any error and raise it again, write "
                    "`catch {{ rethrow; }}`",
                    name.text));
  return std::nullopt;
}

Ty Checker::check_try(const Expr& attempt, Ty wanted) {
  Branches branches{wanted};
  branch(branches, attempt.children[0]);
  for (const Arm& clause : attempt.arms) check_arm(clause, out_.error_type, branches);
  return branches.result();
}

Ty Checker::check_atomically(const Expr& transaction, Ty wanted) {
  Branches branches{wanted};
  transactions_.push_back(id_at<VariableId>(out_.variables.size()));
  for (const ExprId alternative : transaction.children) branch(branches, alternative);
  transactions_.pop_back();
  return branches.result();
}

}  // namespace stagecraft::lang
