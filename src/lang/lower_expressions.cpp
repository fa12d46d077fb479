// Literals, constructors, operators and conditions.
#include "lang/lowering.h"

namespace stagecraft::lang {

Operand Lowering::value(ExprId id) {
  if (builder_.is_dead()) return {};
  const Expr& expression = node(id);
  const std::vector<ExprId>& children = expression.children;
  const Span span = expression.span;
  switch (expression.kind) {
    case ExprKind::Integer:
    case ExprKind::Character:
    case ExprKind::Float:
    case ExprKind::Boolean: return Operand::literal(owned_type(id), facts(id).literal);
    case ExprKind::String: return module_.string(expression.name.text);
    case ExprKind::Name: return name(id);
    case ExprKind::Tuple: return aggregates_.assemble(owned_type(id), 0, values(children), span);
    case ExprKind::Array:
    case ExprKind::Repeat: return array(id);
    case ExprKind::Record: return record(id);
    case ExprKind::Field:
    case ExprKind::Index: return take(id);
    case ExprKind::Call: return call(id);
    case ExprKind::Unary: {
      const Operator& applied = expression.operators[0];
      const TypeId type = owned_type(id);
      return builder_.emit(applied.op, {value(children[0])}, type, span,
                           is_float(type) ? Mode::Wrapping : applied.mode);
    }
    case ExprKind::Binary: return binary(expression);
    case ExprKind::And:
    case ExprKind::Or: return logical(expression);
    case ExprKind::Cast: return cast(id);
    case ExprKind::Assign: assign(expression); return {};
    case ExprKind::Let: let(expression); return {};
    case ExprKind::Break:
    case ExprKind::Continue:
    case ExprKind::Return: leave(id); return {};
    case ExprKind::Leave:
      leave_block(handling().own, children.empty() ? Operand{} : owned(children[0]), span);
      return {};
    case ExprKind::Raise:
    case ExprKind::Rethrow: raise(id); return {};
    default: return joined(id, Target::Kind::Value);
  }
}

Operand Lowering::owned(ExprId id) {
  if (has_branches(node(id))) return joined(id, Target::Kind::Owned);
  return aggregates_.own(value(id), node(id).span);
}

std::vector<Operand> Lowering::values(const std::vector<ExprId>& ids) {
  std::vector<Operand> operands;
  for (const ExprId id : ids) operands.push_back(value(id));
  return operands;
}

/// A u64 past the range of i64 turns negative, and so is out of bounds as it should be.
Operand Lowering::index(ExprId id) {
  return convert(value(id), kI64, Mode::Wrapping, node(id).span);
}

/// The value in a pattern. Equal strings are one operand.
Operand Lowering::constant(ExprId id) {
  const Operand operand = value(id);
  if (operand.kind != Operand::Kind::Constant) return operand;
  const std::span<const std::uint8_t> bytes = module_.program.constants[operand.bits].packed();
  return module_.string({bytes.begin(), bytes.end()});
}

Operand Lowering::name(ExprId id) {
  const ExprFacts& named = facts(id);
  switch (named.meaning) {
    case Meaning::Variable: return take(id);
    case Meaning::Function: return module_.items[named.index].constant;
    case Meaning::Variant:
      return aggregates_.assemble(owned_type(id), named.index, {}, node(id).span);
    default: return Operand::literal(owned_type(id), named.literal);
  }
}

Operand Lowering::array(ExprId id) {
  const Expr& literal = node(id);
  const bool is_vector = aggregates_.is_vector(owned_type(id));
  const TypeId type = is_vector ? aggregates_.items_type(owned_type(id)) : owned_type(id);
  Operand made;
  if (literal.kind == ExprKind::Array) {
    made = aggregates_.array(type, values(literal.children), literal.span);
  } else {
    const Operand element = value(literal.children[0]);
    made = aggregates_.repeat(type, element, index(literal.children[1]), literal.span);
  }
  if (!is_vector || builder_.is_dead()) return made;
  return aggregates_.vector(owned_type(id), aggregates_.own(made, literal.span), literal.span);
}

Operand Lowering::record(ExprId id) {
  const Expr& written = node(id);
  const Variant& variant = semantics_.types[facts(id).type].variants[facts(id).index];
  std::vector<Operand> fields(variant.fields.size());
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const std::uint32_t position = *variant.field_named(written.fields[i].text);
    fields[position] = value(written.children[i]);
    builder_.label(fields[position], written.fields[i].text, variant.fields[position].is_pinned);
  }
  return aggregates_.assemble(owned_type(id), facts(id).index, std::move(fields), written.span);
}

Operand Lowering::binary(const Expr& chain) {
  Operand left = borrow(chain.children[0]);
  for (std::size_t i = 1; i < chain.children.size(); ++i) {
    const ExprId right = chain.children[i];
    left =
        operate(chain.operators[i - 1], left, borrow(right), cover(chain.span, node(right).span));
  }
  return left;
}

Operand Lowering::operate(const Operator& applied, const Operand& left, Operand right, Span span) {
  if (builder_.is_dead()) return {};
  const TypeId type = builder_.type_of(left);
  if (type == kUnit || !is_scalar(type)) {
    Join differ = builder_.join();
    Join done = builder_.join();
    aggregates_.require_equal(left, right, differ, span);
    builder_.jump(done, {Operand::literal(kBool, applied.op == Op::Eq ? 1 : 0)}, span);
    builder_.land(differ, span);
    builder_.jump(done, {Operand::literal(kBool, applied.op == Op::Eq ? 0 : 1)}, span);
    return builder_.land(done, span)[0];
  }
  if (applied.op == Op::Shl || applied.op == Op::Shr) {
    right = shift_count(right, type, applied.mode, span);
  }
  const Op op = applied.op == Op::Rem && is_float(type) ? Op::FloatRem : applied.op;
  return builder_.emit(op, {left, right}, is_comparison(op) ? kBool : type, span,
                       is_float(type) ? Mode::Wrapping : applied.mode);
}

/// Core wants the count in the type of the value. Converting it in the shift's own mode keeps it
/// in or out of range, once a negative count is made a large one.
Operand Lowering::shift_count(const Operand& count, TypeId type, Mode mode, Span span) {
  if (builder_.type_of(count) == type) return count;
  return convert(convert(count, kU64, Mode::Wrapping, span), type, mode, span);
}

Operand Lowering::convert(const Operand& operand, TypeId type, Mode mode, Span span) {
  if (builder_.is_dead() || builder_.type_of(operand) == type) return operand;
  if (is_float(type)) mode = Mode::Wrapping;
  if (operand.kind == Operand::Kind::Literal) {
    const ScalarResult folded = apply_scalar(Op::Cast, mode, operand.type, type, operand.bits, 0);
    if (!folded.error) return Operand::literal(type, folded.bits);
  }
  return builder_.emit(Op::Cast, {operand}, type, span, mode);
}

Operand Lowering::cast(ExprId id) {
  const Expr& expression = node(id);
  Operand operand = value(expression.children[0]);
  if (!is_scalar(builder_.type_of(operand))) operand = aggregates_.tag(operand, expression.span);
  return convert(operand, owned_type(id), expression.operators[0].mode, expression.span);
}

Operand Lowering::logical(const Expr& chain) {
  const bool is_or = chain.kind == ExprKind::Or;
  Join decided = builder_.join();
  Join done = builder_.join();
  test_all_but_last(chain, decided);
  builder_.jump(done, {value(chain.children.back())}, chain.span);
  builder_.land(decided, chain.span);
  builder_.jump(done, {Operand::literal(kBool, is_or ? 1 : 0)}, chain.span);
  const std::vector<Operand> result = builder_.land(done, chain.span);
  return result.empty() ? Operand{} : result[0];
}

/// Goes to `decided` as soon as an operand of `&&` or `||` settles the result.
void Lowering::test_all_but_last(const Expr& chain, Join& decided) {
  const bool is_or = chain.kind == ExprKind::Or;
  for (std::size_t i = 0; i + 1 < chain.children.size(); ++i) {
    Join open = builder_.join();
    test(chain.children[i], is_or ? decided : open, is_or ? open : decided);
    builder_.land(open, chain.span);
  }
}

void Lowering::test(ExprId condition, Join& yes, Join& no) {
  const Expr& expression = node(condition);
  if (expression.kind == ExprKind::Unary) return test(expression.children[0], no, yes);
  if (expression.kind != ExprKind::And && expression.kind != ExprKind::Or) {
    return builder_.branch(value(condition), yes, no, expression.span);
  }
  test_all_but_last(expression, expression.kind == ExprKind::Or ? yes : no);
  test(expression.children.back(), yes, no);
}

}  // namespace stagecraft::lang
