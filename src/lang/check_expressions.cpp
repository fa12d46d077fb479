// Literals, names, operators and places.
#include <fmt/format.h>

#include "core/signature.h"
#include "core/text.h"
#include "lang/checker.h"
#include "lang/front_end.h"

namespace stagecraft::lang {

Ty Checker::check(ExprId id, Ty wanted) {
  const Ty found = facts(id).is_checked_early ? facts(id).type : infer(id, wanted);
  facts(id).type = found;
  return require(found, wanted, node(id).span) ? found : kPoison;
}

bool Checker::require(Ty found, Ty wanted, Span span) {
  if (wanted == kAny || types_.unify(found, wanted)) return true;
  const auto is_number = [&](Ty type) { return types_.is_integer(type) || types_.is_float(type); };
  std::string remedy;
  if (types_[found].kind == TyNode::Kind::Integer && types_.is_float(wanted)) {
    remedy = fmt::format("write a float literal with a point, as in `1.0`, or convert with `as {}`",
                         types_[wanted].name);
  } else if (types_[found].is_vector() && types_[wanted].kind == TyNode::Kind::Array) {
    remedy = "the elements of a vector `v` are `v[..]`";
  } else if (types_[wanted].is_vector() && types_[found].kind == TyNode::Kind::Array) {
    remedy = "start a vector with a literal such as `[]`, and add an array with `extend`";
  } else if (is_number(found) && is_number(wanted)) {
    remedy = "numbers never convert by themselves: use `as`";
  } else if (types_.is_integer(found) && wanted == leaf(kBool)) {
    remedy = "compare it: `x != 0`";
  }
  error("TypeMismatch",
        fmt::format("expected {}, found {}", types_.describe(wanted), types_.describe(found)), span,
        std::move(remedy));
  return false;
}

Ty Checker::infer(ExprId id, Ty wanted) {
  const Expr& expression = node(id);
  const std::vector<ExprId>& children = expression.children;
  switch (expression.kind) {
    case ExprKind::Integer:
    case ExprKind::Character: return check_literal(id, wanted);
    case ExprKind::Float: return check_float(id, wanted);
    case ExprKind::Boolean: facts(id).literal = expression.bits; return leaf(kBool);
    case ExprKind::String: return bytes_;
    case ExprKind::Name: return check_name(id, wanted);
    case ExprKind::Tuple: return check_tuple(expression, wanted);
    case ExprKind::Array:
    case ExprKind::Repeat: return check_array(expression, wanted);
    case ExprKind::Record: return check_record(id, wanted);
    case ExprKind::Field: return check_field(id);
    case ExprKind::Index: return check_index(expression);
    case ExprKind::Call: return check_call(id, wanted);
    case ExprKind::Inout:
      return error("InoutMismatch", "this parameter is not `inout`", expression.span);
    case ExprKind::Range:
      return error("TypeMismatch", "a range stands only in `for`, `split` and a slice",
                   expression.span);
    case ExprKind::Unary: return check_unary(expression);
    case ExprKind::Binary: {
      // In `2.0 * x` the literal is an f32 if `x` is one.
      const bool follows = node(children[0]).kind == ExprKind::Float;
      if (follows)
        check_early(children[1], node(children[1]).kind == ExprKind::Float && wanted == leaf(kF32)
                                     ? wanted
                                     : kAny);
      Ty type =
          check(children[0], follows && facts(children[1]).type == leaf(kF32) ? leaf(kF32) : kAny);
      for (std::size_t i = 1; i < children.size(); ++i) {
        type = check_operation(type, expression.operators[i - 1], children[i]);
      }
      return type;
    }
    case ExprKind::And:
    case ExprKind::Or:
      for (const ExprId operand : children) check(operand, leaf(kBool));
      return leaf(kBool);
    case ExprKind::Cast: return check_cast(expression);
    case ExprKind::Assign: return check_assignment(expression);
    case ExprKind::Let: return check_let(expression);
    case ExprKind::Block: return check_block(expression, wanted);
    case ExprKind::If: return check_if(expression, wanted);
    case ExprKind::Match: return check_match(expression, wanted);
    case ExprKind::Otherwise: return check_otherwise(expression);
    case ExprKind::Loop:
    case ExprKind::While:
    case ExprKind::For: return check_loop(id, wanted);
    case ExprKind::Break:
    case ExprKind::Continue: return check_loop_exit(id);
    case ExprKind::Return: check_result(expression, body_->result); return kNever;
    case ExprKind::Raise:
    case ExprKind::Rethrow: return check_raise(id);
    case ExprKind::Try: return check_try(expression, wanted);
    case ExprKind::Atomically: return check_atomically(expression, wanted);
    case ExprKind::Handle: return check_handle(id, wanted);
    case ExprKind::Leave: return check_leave(expression);
    case ExprKind::Clause: break;
  }
  return kPoison;
}

Ty Checker::check_literal(ExprId id, Ty wanted) {
  const Expr& literal = node(id);
  literals_.push_back(id);
  if (literal.suffix != kUnit) return leaf(literal.suffix);
  if (literal.kind == ExprKind::Character) return types_.unknown_integer(kU8);
  if (!literal.is_negative && literal.bits > largest_value(kI64))
    return types_.unknown_integer(kU64);
  return wanted != kAny && types_.is_integer(wanted) ? wanted : types_.unknown_integer(kI64);
}

Ty Checker::check_float(ExprId id, Ty wanted) {
  const Expr& literal = node(id);
  const bool is_single =
      literal.suffix == kF32 || (literal.suffix == kUnit && wanted == leaf(kF32));
  const TypeId type = is_single ? kF32 : kF64;
  // From the digits, since by way of an f64 it would round twice.
  std::optional<double> number = float_of(kF64, literal.bits);
  if (is_single) number = parse_whole<float>(literal.name.text);
  if (!number)
    return error("TypeMismatch", "this number is outside the range of f32", literal.span);
  facts(id).literal = float_bits(type, literal.is_negative ? -*number : *number);
  return leaf(type);
}

Ty Checker::check_integer(ExprId id) {
  const Ty type = check(id);
  if (types_.is_integer(type) || types_.is_vacuous(type)) return type;
  return error("TypeMismatch", fmt::format("expected an integer, found {}", types_.describe(type)),
               node(id).span);
}

Ty Checker::check_name(ExprId id, Ty wanted) {
  const Expr& path = node(id);
  const std::string& name = path.name.text;
  const TypeId scalar = scalar_in_scope(path.qualifier);
  if (const std::optional<Bits> limit = find_scalar_constant(scalar, name)) {
    means(id, Meaning::Literal, 0);
    facts(id).literal = *limit;
    return leaf(scalar);
  }
  if (!path.qualifier.empty()) {
    const std::optional<VariantRef> variant = constructed_variant(path, wanted);
    return variant ? check_construction(id, *variant) : kPoison;
  }
  refuse_type_arguments(path);
  if (const std::vector<VariableId>& variables = visible_[name];
      !variables.empty() && name != "_") {
    means(id, Meaning::Variable, index_of(variables.back()));
    capture(variables.back(), false);
    return out_.variables[variables.back()].type;
  }
  const std::optional<std::uint32_t> item = find_function(path.name);
  if (!item) {
    return error("UnknownName", fmt::format("there is no variable or constant `{}` here", name),
                 path.span, remedy_for_unknown(name));
  }
  if (syntax_.functions[*item].kind != FunctionItem::Kind::Constant) {
    return error("TypeMismatch", fmt::format("`{}` is a function, not a value", name), path.span,
                 fmt::format("call it: `{}(...)`", name));
  }
  if (syntax_.functions[*item].is_state) {
    means(id, Meaning::Variable, index_of(out_.functions[*item].variable));
  } else {
    means(id, Meaning::Function, *item);
  }
  return out_.functions[*item].result;
}

std::string Checker::remedy_for_unknown(const std::string& name) const {
  for (const Ty declared : declared_types_) {
    if (!types_[declared].variant_by_name.contains(name)) continue;
    return fmt::format("the variant is written `{}::{}`", types_[declared].name, name);
  }
  if (name == "Vec") return "a vector starts as a literal: `let mut v: Vec<i64> = [];`";
  for (const FunctionItem& function : syntax_.functions) {
    if (!function.name.text.ends_with("::" + name)) continue;
    return fmt::format("there is `{}`", function.name.text);
  }
  if (name == "leave") return "`leave` stands only in a clause of a handler";
  if (name.starts_with("wrapping_") || name.starts_with("saturating_")) {
    return "operators carry the mode: `a +% b` wraps and `a +| b` saturates";
  }
  return remedy_from_library(name);
}

Ty Checker::check_tuple(const Expr& tuple, Ty wanted) {
  const bool is_guided = wanted != kAny && types_[wanted].kind == TyNode::Kind::Tuple &&
                         types_[wanted].fields().size() == tuple.children.size();
  std::vector<Ty> fields;
  for (std::size_t i = 0; i < tuple.children.size(); ++i) {
    fields.push_back(check(tuple.children[i], is_guided ? types_[wanted].fields()[i].type : kAny));
  }
  return within_limits(types_.tuple(fields), tuple.span);
}

Ty Checker::check_array(const Expr& array, Ty wanted) {
  const bool is_guided = wanted != kAny && types_[wanted].kind == TyNode::Kind::Array;
  Branches elements{is_guided ? types_[wanted].element() : kAny};
  if (array.kind == ExprKind::Repeat) {
    branch(elements, array.children[0]);
    check_integer(array.children[1]);
  } else {
    for (const ExprId element : array.children) branch(elements, element);
  }
  if (is_guided && types_[wanted].is_vector()) return wanted;
  if (elements.type != kAny) return within_limits(types_.array(elements.type), array.span);
  if (!array.children.empty()) return kNever;
  if (wanted == kPoison) return kPoison;
  return error("TypeMismatch", "the type of this empty array is not known", array.span,
               "write it: `let a: [i64] = [];`");
}

Ty Checker::check_field(ExprId id) {
  const Expr& access = node(id);
  const Ty whole = check(access.children[0]);
  if (types_.is_vacuous(whole)) return whole;
  const TyNode& type = types_[whole];
  if (type.kind == TyNode::Kind::Tuple || type.kind == TyNode::Kind::Struct) {
    if (const auto position = type.variants[0].field_named(access.name.text)) {
      means(id, Meaning::Field, *position);
      return type.fields()[*position].type;
    }
  }
  return error("UnknownField",
               fmt::format("{} has no field `{}`", types_.describe(whole), access.name.text),
               access.name.span,
               type.kind == TyNode::Kind::Array  ? "its length is `len(a)`"
               : type.kind == TyNode::Kind::Enum ? "take an enum apart with `match`"
                                                 : "");
}

Ty Checker::element_of(ExprId array) {
  const Ty type = check(array);
  if (types_.is_vacuous(type)) return type;
  if (types_[type].kind == TyNode::Kind::Array) return types_[type].element();
  return error("TypeMismatch", fmt::format("expected an array, found {}", types_.describe(type)),
               node(array).span);
}

bool Checker::require_operand(Ty type, const Operator& applied) {
  const Op op = applied.op;
  bool fits = types_.is_integer(type) || types_.is_vacuous(type);
  if (op == Op::Eq || op == Op::Ne) fits |= types_[type].is_comparable;
  if (accepts_operand(op, kBool)) fits |= type == leaf(kBool);
  if (op == Op::Rem ||
      (accepts_operand(op, kF64) && (!has_modes(op) || applied.mode == Mode::Checked))) {
    fits |= types_.is_float(type);
  }
  if (!fits) {
    error("TypeMismatch", fmt::format("this operator does not take {}", types_.describe(type)),
          applied.span, types_[type].kind == TyNode::Kind::Enum ? "use `match` or `if let`" : "");
  }
  return fits;
}

Ty Checker::check_unary(const Expr& unary) {
  const Ty type = check(unary.children[0]);
  return require_operand(type, unary.operators[0]) ? type : kPoison;
}

Ty Checker::check_operation(Ty left, const Operator& applied, ExprId right) {
  if (!require_operand(left, applied)) left = kPoison;
  const bool is_shift = applied.op == Op::Shl || applied.op == Op::Shr;
  if ((is_shift ? check_integer(right) : check(right, left)) == kPoison) left = kPoison;
  return is_comparison(applied.op) ? leaf(kBool) : left;
}

Ty Checker::check_cast(const Expr& cast) {
  const Ty from = check(cast.children[0]);
  const Ty to = resolve_type(cast.type);
  const auto is_number = [&](Ty type) {
    return types_.is_integer(type) || types_.is_float(type) || types_.is_vacuous(type);
  };
  if (is_number(to) && (is_number(from) || from == leaf(kBool) || types_[from].is_plain_enum())) {
    return to;
  }
  error("TypeMismatch",
        fmt::format("there is no cast from {} to {}", types_.describe(from), types_.describe(to)),
        cast.operators[0].span, to == leaf(kBool) ? "compare it: `x != 0`" : "");
  return to;
}

Ty Checker::check_assignment(const Expr& assignment) {
  const Ty place = check(assignment.children[0]);
  if (assignment.operators.empty()) {
    check(assignment.children[1], place);
  } else {
    check_operation(place, assignment.operators[0], assignment.children[1]);
  }
  require_writable(assignment.children[0], false);
  return leaf(kUnit);
}

/// Checks a place that is assigned, or lent as `inout`, and notes it for the open loops.
void Checker::require_writable(ExprId place, bool is_lent) {
  const Span span = node(place).span;
  const TyNode& type = types_[facts(place).type];
  bool is_element = false;
  ExprId root = place;
  for (; is_projection(node(root)); root = node(root).children[0]) {
    is_element |= node(root).kind == ExprKind::Index;
  }
  if (facts(root).meaning != Meaning::Variable) {
    if (facts(root).type == kPoison) return;
    error("NotAssignable", "only a variable, or a field or element of one, can be changed", span);
    return;
  }
  const VariableId id{facts(root).index};
  const Variable& variable = out_.variables[id];
  const std::string& name = variable.name.text;
  const bool is_array = type.kind == TyNode::Kind::Array;
  const auto binds_it = [&](const auto& range) { return range.first <= id && id < range.second; };
  if (std::ranges::any_of(guarded_, binds_it)) {
    error("NotAssignable", fmt::format("`{}` cannot be changed in the guard of its pattern", name),
          span, "change it in the arm");
  } else if (!variable.is_mutable) {
    syntax_.sources.error("NotAssignable", fmt::format("`{}` cannot be changed", name), span,
                          "declare it `mut`, or `inout` if it is a parameter",
                          {{variable.name.span, "it is declared here"}});
  } else if (!is_lent && is_slice(syntax_, node(place))) {
    error("NotAssignable", "a slice cannot be replaced", span,
          "write its elements: `copy_from(inout a[i..j], b)` or `fill(inout a[i..j], x)`");
  } else if (variable.is_inout && !variable.state && is_array && root == place && !is_lent) {
    error("NotAssignable", fmt::format("the `inout` array `{}` cannot be replaced", name), span,
          "assign its elements, or return the new array");
  } else if ((is_element || (is_lent && type.holds_array)) && !transactions_.empty() &&
             id < transactions_.back()) {
    error("OuterArrayWriteInTransaction",
          fmt::format("`{}` is declared outside this transaction, so a rollback could not undo "
                      "this write",
                      name),
          span, "keep the data in cells, or write it after the transaction");
  }
  if (variable.state) return;
  capture(id, true);
  if (is_element || (is_lent && is_array)) return;
  box_if_captured(id, span);
  for (const OpenLoop& loop : loops_) {
    if (id < loop.first_variable) out_.assigned_in_loop[loop.id].insert(id);
  }
}

}  // namespace stagecraft::lang
