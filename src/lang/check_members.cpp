// The functions `Type::name`. They go by the type itself and not by what a file calls it, so that
// generic code finds those of types that it does not import.
#include <fmt/format.h>

#include "lang/checker.h"
#include "lang/compile.h"

namespace stagecraft::lang {

/// All instances of a generic type share its functions.
Ty Checker::owner_of(Ty type) {
  if (types_[type].is_vector()) return any_vector_;
  const std::optional<std::uint32_t> generic = types_[type].generic;
  return generic ? declared_types_[*generic] : types_.settle(type);
}

std::optional<Ty> Checker::find_owner(const std::string& name, Span span) {
  const std::optional<Ty> type = find_type(name, span);
  return !type && name == "Vec" ? any_vector_ : type;
}

void Checker::declare_member(std::uint32_t item) {
  const Name& name = syntax_.functions[item].name;
  const std::size_t colons = name.text.find("::");
  if (colons == std::string::npos || syntax_.functions[item].body == kNo<ExprId>) return;
  const std::optional<Ty> owner = find_owner(name.text.substr(0, colons), name.span);
  if (!owner) {
    error("UnknownName", fmt::format("there is no type `{}`", name.text.substr(0, colons)),
          name.span, "declare it, or give the function a name without `::`");
    return;
  }
  const auto [entry, is_new] =
      members_[name.text.substr(colons + 2)].emplace(owner_of(*owner), item);
  if (is_new) return;
  // A program may replace what the library gives a built-in type, such as `bytes::hash`.
  const auto gives_way = [&](std::uint32_t function) {
    const Span span = syntax_.functions[function].name.span;
    return types_[*owner].kind == TyNode::Kind::Array &&
           is_library_file(syntax_.sources.files()[span.file]);
  };
  if (gives_way(item)) return;
  if (gives_way(entry->second)) {
    entry->second = item;
    return;
  }
  syntax_.sources.error("DuplicateName", fmt::format("`{}` is declared twice", name.text),
                        name.span, {},
                        {{syntax_.functions[entry->second].name.span, "the other declaration"}});
}

/// What `Effect::name(...)`, `Type::name(...)` or `x.name(...)` calls, unless it is a plain
/// function.
std::optional<std::uint32_t> Checker::find_member(const Expr& call) {
  const Name& name = call.name;
  if (effect_names_.find(call.qualifier, name.span)) {
    return find_function({call.qualifier + "::" + name.text, name.span});
  }
  const auto namesakes = members_.find(name.text);
  if (namesakes == members_.end()) return std::nullopt;
  std::optional<Ty> type = find_owner(call.qualifier, name.span);
  if (call.is_method) {
    check_early(call.children[0], kAny);
    type = facts(call.children[0]).type;
    // A literal keeps its type open if a plain function could decide it.
    if (types_[*type].is_open && !types_[*type].generic &&
        (function_names_.find(name.text, name.span) || find_builtin(name.text))) {
      return std::nullopt;
    }
  }
  const auto member = type ? namesakes->second.find(owner_of(*type)) : namesakes->second.end();
  if (member == namesakes->second.end()) return std::nullopt;
  function_->uses.push_back({member->second, name.span, !transactions_.empty()});
  return member->second;
}

}  // namespace stagecraft::lang
