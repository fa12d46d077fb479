// The two sides of a call: parameters and returns, arguments and results.
#include <algorithm>

#include "lang/builtins.h"
#include "lang/lowering.h"

namespace stagecraft::lang {
namespace {

bool is_constant(const Module& module, std::uint32_t item) {
  return module.syntax.functions[item].kind == FunctionItem::Kind::Constant;
}

TypeId returned_type(Module& module, std::uint32_t item) {
  const Ty declared = module.semantics.functions[item].result;
  return is_constant(module, item) ? module.semantics.types.view(declared)
                                   : module.result_type(item);
}

/// Whether an entry takes an `inout` struct with arrays, which any function may then be lent.
bool lends_host_arrays(const Module& module) {
  for (std::uint32_t item = 0; item < module.syntax.functions.size(); ++item) {
    if (!module.syntax.functions[item].is_entry) continue;
    const std::vector<Ty>& types = module.semantics.functions[item].parameter_types;
    for (std::size_t i = 0; i < types.size(); ++i) {
      if (module.is_written_back(item, i) && module.semantics.types[types[i]].holds_array)
        return true;
    }
  }
  return false;
}

}  // namespace

Lowering::Lowering(Module& module, std::uint32_t item)
    : module_(module),
      semantics_(module.semantics),
      item_(item),
      builder_(module, module.syntax.functions[item].name, returned_type(module, item)),
      aggregates_(module, builder_) {}

Draft Lowering::run() {
  module_.syntax.sources.set_context(semantics_.functions[item_].context);
  const FunctionItem& function = module_.syntax.functions[item_];
  const std::vector<VariableId>& parameters = semantics_.functions[item_].parameters;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (const auto& lent = semantics_.functions[item_].lent_state; lent.contains(i)) {
      bind_to_state(parameters[i], lent.at(i));
      continue;
    }
    const Variable& variable = semantics_.variables[parameters[i]];
    TypeSystem& types = semantics_.types;
    const TypeId type =
        variable.is_mutable ? types.owned(variable.type) : types.view(variable.type);
    const Operand parameter = builder_.add_parameter(type, variable.name.span);
    bind(parameters[i], parameter, variable.name.span);
    if (module_.is_written_back(item_, i)) watch_inout(i, parameter);
    if (function.parameters[i].is_static && !function.is_entry) {
      builder_.emit(Op::AssertStatic, {parameter}, type, variable.name.span);
    }
  }
  receive_handlers();
  returned_ = {Target::Kind::Return, builder_.join()};
  into(function.body, returned_);
  Draft draft = builder_.finish();
  if (function.is_kept) draft.kept = FunctionId{module_.items[item_].index};
  return draft;
}

void Lowering::return_with(const Operand& result, Span span) {
  const Operand given =
      is_constant(module_, item_) ? aggregates_.view(result, span) : aggregates_.own(result, span);
  Join outside = returned_.join;
  builder_.jump(outside, {given}, span);
  builder_.land(outside, span);
  std::vector<Operand> results;
  if (builder_.type_of(given) != kUnit) results.push_back(given);
  const std::vector<VariableId>& parameters = semantics_.functions[item_].parameters;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (module_.is_written_back(item_, i)) results.push_back(load({parameters[i]}));
  }
  const Operand all = results.size() == 1
                          ? results[0]
                          : aggregates_.construct(module_.result_type(item_), 0, results, span);
  builder_.leave_function(Exit::Return, 0, {all}, span);
}

Operand Lowering::call(ExprId id) {
  const Expr& expression = node(id);
  const ExprFacts& callee = facts(id);
  if (callee.meaning == Meaning::Function) {
    return resumed(callee_of(id), function_call(expression, callee_of(id)), expression.span);
  }
  if (callee.meaning == Meaning::Builtin) return builtin_call(id);
  return aggregates_.assemble(owned_type(id), callee.index, values(expression.children),
                              expression.span);
}

/// An argument that is lent is read last, after whatever the other arguments do to it.
Lowering::Path Lowering::argument(ExprId written, bool is_inout) {
  const ExprId id = without_inout(module_.syntax, written);
  if (is_inout || semantics_.types[facts(id).type].holds_array) return resolve(id);
  return {.temporary = value(id), .span = node(id).span};
}

Operand Lowering::lend(const Path& path, bool is_inout) {
  const Operand operand = load(path, is_inout);
  return is_inout ? aggregates_.own(operand, path.span) : aggregates_.view(operand, path.span);
}

Operand Lowering::function_call(const Expr& call, std::uint32_t item) {
  const FunctionItem& callee = module_.syntax.functions[item];
  std::vector<Path> arguments;
  for (std::size_t i = 0; i < call.children.size(); ++i) {
    arguments.push_back(argument(call.children[i], callee.parameters[i].is_inout));
  }
  // A mark on the call overrides that on the function.
  Instruction instruction{.op = callee.kind == FunctionItem::Kind::Host ? Op::HostCall : Op::Call,
                          .is_static = call.is_static || (callee.is_static && !call.is_kept),
                          .is_kept = call.is_kept || (callee.is_kept && !call.is_static),
                          .index = module_.items[item].index};
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Operand lent = lend(arguments[i], callee.parameters[i].is_inout);
    if (module_.is_written_back(item, i)) note_lending(arguments[i], item, i);
    if (!semantics_.functions[item].lent_state.contains(i)) {
      instruction.operands.push_back(lent);
      continue;
    }
    for (const Path::Step& step : arguments[i].steps) {
      if (step.index) instruction.operands.push_back(*step.index);
    }
  }
  if (builder_.is_dead()) return {};
  pass_handlers(item, instruction.operands, call.span);
  builder_.note_allocation(module_.items[item].storage);
  const Operand result =
      builder_.emit(std::move(instruction), module_.result_type(item), call.span);
  return write_back(result, item, arguments, call.span);
}

Operand Lowering::write_back(const Operand& result, std::uint32_t item,
                             const std::vector<Path>& arguments, Span span) {
  const bool is_tuple = module_.results(item).size() > 1;
  const bool replaces = module_.items[item].storage.replaces;
  std::uint32_t taken = 0;
  const auto next = [&] { return is_tuple ? aggregates_.project(result, taken++, span) : result; };
  const Operand declared = semantics_.functions[item].result == leaf(kUnit) ? Operand{} : next();
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const TyNode& type = semantics_.types[semantics_.functions[item].parameter_types[i]];
    if (module_.is_written_back(item, i)) {
      store(arguments[i], next(), replaces);
    } else if (replaces && type.kind == TyNode::Kind::Array &&
               (type.holds_tree || type.is_vector() ||
                semantics_.types[type.element()].holds_array) &&
               module_.syntax.functions[item].parameters[i].is_inout) {
      note_escape(arguments[i]);
    }
  }
  return declared;
}

Operand Lowering::builtin_call(ExprId id) {
  using Takes = Builtin::Takes;
  const Expr& call = node(id);
  const Builtin builtin = *find_builtin(call.name.text);
  if (builtin.op == Op::Split) return split(call, nullptr);
  if (builtin.op == Op::ArrayLen) return aggregates_.length(borrow(call.children[0]), call.span);
  if (builtin.writes_first() && builtin.stored == kUnit) return writing_call(call, builtin);
  if (builtin.op == Op::ArrayCopy) return aggregates_.copy(borrow(call.children[0]), call.span);
  if (builtin.op == Op::AssertStatic || builtin.op == Op::Dynamic || builtin.op == Op::Variant) {
    Operand given = value(call.children[0]);
    // The result is no literal any more, so it could not become an array of its own later.
    if (builtin.op != Op::AssertStatic && !aggregates_.is_borrowed(given))
      given = aggregates_.own(given, call.span);
    return builder_.emit(builtin.op, {given}, builder_.type_of(given), call.span);
  }
  std::vector<Path> arguments;
  for (std::size_t i = 0; i < call.children.size(); ++i) {
    const ExprId written = call.children[i];
    arguments.push_back(builtin.parameters[i] == Takes::Index ? Path{.temporary = index(written)}
                                                              : argument(written, false));
  }
  std::vector<Operand> operands;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const bool is_written = builtin.parameters[i] == Takes::InoutBytes;
    operands.push_back(is_written ? lend(arguments[i], true) : load(arguments[i]));
  }
  const TypeId type = owned_type(id);
  if (operands.size() == 2 && builtin.parameters[1] == Takes::Count) {
    operands[1] = convert(operands[1], type, Mode::Wrapping, call.span);
  }
  return builder_.emit(builtin.op, std::move(operands), type, call.span,
                       is_float(type) ? Mode::Wrapping : builtin.mode);
}

Operand Lowering::writing_call(const Expr& call, const Builtin& builtin) {
  using Composite = Builtin::Composite;
  const Span span = call.span;
  const Path path = argument(call.children[0], true);
  Operand given;
  if (const Builtin::Takes takes = builtin.parameters.back(); takes == Builtin::Takes::Source) {
    given = aggregates_.elements(borrow(call.children[1]), false, span);
  } else if (call.children.size() == 2) {
    given = takes == Builtin::Takes::Index ? index(call.children[1]) : value(call.children[1]);
  }
  if (builder_.is_dead()) return {};
  const Operand target = lend(path, true);
  const bool adds_storage = builtin.composite == Composite::Push ||
                            builtin.composite == Composite::Extend ||
                            module_.program.types.holds_tree(builder_.type_of(target));
  if (adds_storage) note_escape(path);
  switch (builtin.composite) {
    case Composite::Push: aggregates_.push(target, given, span); return {};
    case Composite::Pop: return aggregates_.pop(target, span);
    case Composite::Truncate: aggregates_.truncate(target, given, span); return {};
    case Composite::Extend: aggregates_.extend(target, given, span); return {};
    case Composite::Replace: {
      Path within = path;
      const bool stays = enter_state(within) != nullptr && within.steps.empty();
      Operand before = stays ? aggregates_.detached(target, span) : target;
      // The host's own array must not move into an element, which may outlast the call.
      const bool is_field =
          std::ranges::none_of(path.steps, [](auto& step) { return step.index.has_value(); });
      if (!stays && is_field && semantics_.variables[path.variable].is_inout &&
          !aggregates_.is_vector(builder_.type_of(target)) && lends_host_arrays(module_)) {
        before = aggregates_.copy(target, span);
      }
      store(path, aggregates_.own(given, span), true);
      return before;
    }
    case Composite::None: break;
  }
  return builder_.emit(builtin.op, {aggregates_.elements(target, true, span), given}, kUnit, span);
}

void Lowering::otherwise(const Expr& choice, Target& target) {
  Join outside = builder_.join();
  deliver(target, split(node(choice.children[0]), &outside), choice.span);
  builder_.land(outside, choice.span);
  into(choice.children[1], target);
}

/// A value that is none of the cases goes `outside`, or without that raises Bounds.
Operand Lowering::split(const Expr& call, Join* outside) {
  const auto require = [&](Op op, const Operand& left, const Operand& right) {
    if (outside == nullptr) return;
    aggregates_.require(builder_.emit(op, {left, right}, kBool, call.span), *outside, call.span);
  };
  const Expr& range = node(call.children[1]);
  if (range.kind != ExprKind::Range) {
    const Operand sought = value(call.children[0]);
    const Operand set = borrow(call.children[1]);
    const Operand position = builder_.emit(Op::Among, {sought, set}, kI64, call.span);
    require(Op::Ge, position, Operand::literal(kI64, 0));
    return builder_.emit(Op::ArrayGet, {set, position}, builder_.type_of(sought), call.span);
  }
  std::vector<Operand> operands = values({call.children[0], range.children[0], range.children[1]});
  const TypeId type = builder_.type_of(operands[0]);
  require(Op::Ge, operands[0], operands[1]);
  require(range.is_inclusive ? Op::Le : Op::Lt, operands[0], operands[2]);
  if (!range.is_inclusive) return builder_.emit(Op::Split, std::move(operands), type, call.span);
  // One past the end of a narrow type needs a wider one.
  const TypeId wide = byte_width(type) < 8 ? kI64 : type;
  for (Operand& operand : operands) operand = convert(operand, wide, Mode::Wrapping, call.span);
  operands[2] = builder_.emit(Op::Add, {operands[2], Operand::literal(wide, 1)}, wide, range.span,
                              Mode::Checked);
  const Operand known = builder_.emit(Op::Split, std::move(operands), wide, call.span);
  return convert(known, type, Mode::Wrapping, call.span);
}

}  // namespace stagecraft::lang
