// What the host sees: its own functions, the state and the entries.
#include <fmt/format.h>

#include <algorithm>

#include "core/abi.h"
#include "core/state.h"
#include "lang/checker.h"

namespace stagecraft::lang {
namespace {

bool is_plain_or_array(const TypeTable& types, TypeId type) {
  return is_plain_data(types, types[type].kind == TypeKind::Array ? types[type].element : type);
}

/// Recurses only as deep as a checked type nests.
bool fits_state(const TypeTable& types, TypeId type) {
  if (types[type].kind != TypeKind::Tuple) return can_be_state(types, type);
  return std::ranges::all_of(types[type].fields,
                             [&](const Field& field) { return fits_state(types, field.type); });
}

}  // namespace

void Checker::check_host_signature(std::uint32_t item) {
  const FunctionItem& function = syntax_.functions[item];
  const FunctionFacts& signature = out_.functions[item];
  for (std::size_t i = 0; i < function.parameters.size(); ++i) {
    const Parameter& parameter = function.parameters[i];
    const TypeId type = types_.owned(signature.parameter_types[i]);
    const bool fits = table_[type].kind == TypeKind::Array ? is_plain_or_array(table_, type)
                                                           : is_scalar(type) && !parameter.is_inout;
    if (fits) continue;
    error("InvalidHostSignature",
          "a host function takes numbers, `bool` and flat arrays, and changes only the arrays",
          parameter.name.span, "pass the fields one by one, or in an array of one element");
  }
  if (!is_scalar(types_.owned(signature.result))) {
    error("InvalidHostSignature", "a host function gives only a number or `bool`",
          syntax_.type_expressions[function.result].span,
          "let it write to an `inout` array, and give the number of elements");
  }
}

void Checker::declare_state(std::uint32_t item) {
  const FunctionItem& declared = syntax_.functions[item];
  FunctionFacts& signature = out_.functions[item];
  signature.variable = out_.variables.add({.name = declared.name,
                                           .type = signature.result,
                                           .is_mutable = true,
                                           .is_inout = true,
                                           .state = item});
  if (fits_state(table_, types_.owned(signature.result))) return;
  error("InvalidState",
        "state holds no tree and no cell, and an enum with an array only as an element",
        syntax_.type_expressions[declared.result].span,
        "keep such an enum in an array of one element");
}

void Checker::check_entry(std::uint32_t item) {
  const FunctionItem& function = syntax_.functions[item];
  if (std::ranges::count(abi::kOwnExports, function.name.text) != 0) {
    error("InvalidEntry",
          fmt::format("a module exports its own `{}`, so no function can have that name",
                      function.name.text),
          function.name.span, "rename this function");
  }
  const auto refuse_vector = [&](Ty type, Span span) {
    if (!types_[type].holds_vector) return;
    error("InvalidEntry", "a `Vec` does not pass between the host and a module", span,
          "use an array: `extend(inout v, a)` reads one, and `copy(v[..])` makes one");
  };
  refuse_vector(out_.functions[item].result, function.name.span);
  for (std::size_t i = 0; i < function.parameters.size(); ++i) {
    const Parameter& parameter = function.parameters[i];
    const Ty type = out_.functions[item].parameter_types[i];
    refuse_vector(type, parameter.name.span);
    if (!parameter.is_inout || type == kPoison) continue;
    const TyNode::Kind kind = types_[type].kind;
    if ((kind != TyNode::Kind::Array && kind != TyNode::Kind::Struct) || parameter.is_static ||
        types_[type].holds_tree) {
      error("InvalidEntry",
            "of an entry's parameters only a dynamic array or struct can be `inout`",
            parameter.name.span, "return the new value, or keep it in `state`");
    }
  }
}

}  // namespace stagecraft::lang
