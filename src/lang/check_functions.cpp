// Signatures, linking, and the rules that span several functions.
#include <fmt/format.h>

#include "lang/checker.h"

namespace stagecraft::lang {

Semantics check_program(Syntax& syntax, TypeTable& table) { return Checker(syntax, table).run(); }

Checker::Checker(Syntax& syntax, TypeTable& table) : syntax_(syntax), table_(table), out_(table) {
  out_.expressions.resize(syntax.expressions.size());
  out_.patterns.resize(syntax.patterns.size());
}

Semantics Checker::run() {
  declare_types();
  declare_errors();
  declare_functions();
  declare_effects();
  for (std::uint32_t item = 0; item < syntax_.functions.size(); ++item) {
    if (syntax_.functions[item].kind == FunctionItem::Kind::Template) continue;
    if (syntax_.functions[item].body != kNo<ExprId>) check_function(item);
  }
  syntax_.sources.set_context({});
  for (std::uint32_t item = 0; item < syntax_.functions.size(); ++item) {
    if (syntax_.functions[item].is_entry) check_entry(item);
  }
  check_cell_operations();
  syntax_.sources.stop_on_errors();
  return std::move(out_);
}

Ty Checker::error(std::string code, std::string message, Span span, std::string remedy) {
  syntax_.sources.error(std::move(code), std::move(message), span, std::move(remedy));
  return kPoison;
}

void Checker::means(ExprId id, Meaning meaning, std::uint32_t index) {
  facts(id).meaning = meaning;
  facts(id).index = index;
}

void Checker::declare_functions() {
  std::unordered_map<std::string, std::vector<std::uint32_t>> namesakes;
  for (std::uint32_t item = 0; item < syntax_.functions.size(); ++item) {
    const FunctionItem& function = syntax_.functions[item];
    function_names_.declare(function.name, item);
    namesakes[function.name.text].push_back(item);
    declare_member(item);
    if (function.kind == FunctionItem::Kind::Template) {
      check_type_parameters(function.type_parameters);
      out_.functions.push_back({.definition = item});
      continue;
    }
    FunctionFacts signature{.result = resolve_type(function.result), .definition = item};
    for (const Parameter& parameter : function.parameters) {
      signature.parameter_types.push_back(resolve_type(parameter.type));
    }
    out_.functions.push_back(std::move(signature));
    if (function.kind == FunctionItem::Kind::Host) check_host_signature(item);
    if (function.is_state) declare_state(item);
  }
  for (std::uint32_t item = 0; item < syntax_.functions.size(); ++item) {
    const FunctionItem& function = syntax_.functions[item];
    if (function.kind == FunctionItem::Kind::Operation) continue;
    if (function.body == kNo<ExprId>) link(item, namesakes[function.name.text]);
  }
}

/// An external function stands for its definition, and a host function for its first declaration.
void Checker::link(std::uint32_t item, const std::vector<std::uint32_t>& namesakes) {
  using Kind = FunctionItem::Kind;
  const FunctionItem& function = syntax_.functions[item];
  const bool is_host = function.kind == Kind::Host;
  std::vector<std::uint32_t> candidates = namesakes;
  std::erase_if(candidates, [&](std::uint32_t other) {
    return syntax_.functions[other].kind != (is_host ? Kind::Host : Kind::Defined);
  });
  if (!is_host && candidates.size() != 1) {
    error(
        "UnresolvedExternal",
        fmt::format("`{}` needs one definition and has {}", function.name.text, candidates.size()),
        function.name.span, "to import a function from the host, write `host fn`");
  } else if (same_signature(function, out_.functions[item], candidates[0])) {
    out_.functions[item].definition = candidates[0];
  } else {
    syntax_.sources.error(
        "TypeMismatch", fmt::format("`{}` has another signature elsewhere", function.name.text),
        function.name.span, {}, {{syntax_.functions[candidates[0]].name.span, "the other one"}});
  }
}

bool Checker::same_signature(const FunctionItem& left, const FunctionFacts& a,
                             std::uint32_t right) {
  const FunctionFacts& b = out_.functions[right];
  bool same = a.parameter_types.size() == b.parameter_types.size();
  for (std::size_t i = 0; same && i < a.parameter_types.size(); ++i) {
    same = types_.unify(a.parameter_types[i], b.parameter_types[i]) &&
           left.parameters[i].is_inout == syntax_.functions[right].parameters[i].is_inout;
  }
  return same && types_.unify(a.result, b.result);
}

void Checker::enter(VariableId variable) {
  visible_[out_.variables[variable].name.text].push_back(variable);
  in_scope_.push_back(variable);
}

void Checker::leave_to(std::size_t variables) {
  for (; in_scope_.size() > variables; in_scope_.pop_back()) {
    visible_[out_.variables[in_scope_.back()].name.text].pop_back();
  }
}

void Checker::enter_parameters(const FunctionItem& function, FunctionFacts& signature) {
  std::set<std::string> names;
  for (std::size_t i = 0; i < function.parameters.size(); ++i) {
    const Parameter& parameter = function.parameters[i];
    const Ty type = signature.parameter_types[i];
    require_distinct(names, parameter.name);
    if (parameter.is_mutable && !parameter.is_inout && types_[type].holds_array) {
      error("ImplicitCopy", "a `mut` parameter would copy the caller's array", parameter.name.span,
            "write `inout` to change the caller's, or `let mut own = copy(...)` in the body");
    }
    signature.parameters.push_back(
        out_.variables.add({parameter.name, type, parameter.is_mutable || parameter.is_inout,
                            parameter.is_inout, parameter.is_pinned}));
    enter(signature.parameters.back());
  }
}

void Checker::check_function(std::uint32_t item) {
  const FunctionItem& function = syntax_.functions[item];
  body_ = function_ = &out_.functions[item];
  const auto instance = instances_.find(item);
  type_arguments_ = instance == instances_.end() ? nullptr : &instance->second.arguments;
  syntax_.sources.set_context(function_->context);
  enter_parameters(function, *function_);
  check(function.body, function_->result);
  leave_to(0);
  instantiate_calls(item);
  for (const ExprId literal : literals_) settle_literal(literal);
  literals_.clear();
}

void Checker::settle_literal(ExprId id) {
  const Expr& literal = node(id);
  const TypeId type = types_.owned(facts(id).type);
  if (!is_integer(type)) return;
  const Bits limit = literal.is_negative ? 0 - smallest_value(type) : largest_value(type);
  facts(id).literal = literal.is_negative ? 0 - literal.bits : literal.bits;
  if (literal.bits <= limit) return;
  error("LiteralOutOfRange",
        fmt::format("{}{} does not fit `{}`, which goes from {} to {}",
                    literal.is_negative ? "-" : "", literal.bits, scalar_name(type),
                    static_cast<std::int64_t>(smallest_value(type)), largest_value(type)),
        literal.span);
}

/// Walks the calls that are outside any transaction, from each entry and from each constant.
void Checker::check_cell_operations() {
  struct Caller {
    std::uint32_t function;
    Span call;
  };
  std::map<std::uint32_t, std::optional<Caller>> reached;
  std::vector<std::uint32_t> queue;
  for (std::uint32_t item = 0; item < syntax_.functions.size(); ++item) {
    const FunctionItem& function = syntax_.functions[item];
    if (function.kind != FunctionItem::Kind::Constant && !function.is_entry) continue;
    reached[item] = std::nullopt;
    queue.push_back(item);
  }
  for (std::size_t next = 0; next < queue.size(); ++next) {
    const std::uint32_t item = queue[next];
    for (const Use& use : out_.functions[item].uses) {
      if (!use.in_transaction && reached.emplace(use.function, Caller{item, use.span}).second) {
        queue.push_back(use.function);
      }
    }
    const std::optional<Span> operation = out_.functions[item].bare_cell_operation;
    if (!operation) continue;
    std::vector<SpanNote> calls;
    for (auto caller = reached[item]; caller && calls.size() < kMaxErrors;
         caller = reached[caller->function]) {
      calls.push_back({caller->call, "reached through this call"});
    }
    syntax_.sources.error(
        "CellOutsideTransaction", "this cell operation runs outside a transaction", *operation,
        "put it, or a call that leads to it, in `atomically { }`", std::move(calls));
  }
}

}  // namespace stagecraft::lang
