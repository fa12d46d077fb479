#include "native/names.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace stagecraft::native {
namespace {

/// The keywords of C and C++, and the macros without parameters that have a lower-case letter.
constexpr std::string_view kReserved =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await "
    "co_return co_yield compl complex concept const const_cast consteval constexpr constinit "
    "continue decltype default delete do double dynamic_cast else enum errno explicit export "
    "extern "
    "false float for friend goto i386 if imaginary inline int linux long math_errhandling mutable "
    "namespace new noexcept noreturn not not_eq nullptr operator or or_eq private protected public "
    "register reinterpret_cast requires restrict return short signed sizeof static static_assert "
    "static_cast stderr stdin stdout struct switch template this thread_local throw true try "
    "typedef "
    "typeid typename typeof typeof_unqual union unix unsigned using virtual void volatile while "
    "xor "
    "xor_eq ";

bool is_lower(char letter) { return letter >= 'a' && letter <= 'z'; }
bool is_letter(char letter) { return is_lower(letter) || (letter >= 'A' && letter <= 'Z'); }

bool may_be_defined(const std::string& name) {
  const auto starts = [&](const char* start) { return name.starts_with(start); };
  return kReserved.find(" " + name + " ") != kReserved.npos || name.ends_with("_t") ||
         std::ranges::none_of(name, is_lower) ||
         std::ranges::any_of(std::array{"PRI", "SCN", "L_", "M_", "P_tmpdir"}, starts);
}

}  // namespace

std::string as_identifier(std::string_view name) {
  std::string identifier = name.empty() || !is_letter(name.front()) ? "x" : "";
  for (const char next : name)
    identifier += is_letter(next) || (next >= '0' && next <= '9') ? next : '_';
  return identifier;
}

std::string c_string(std::string_view text) {
  std::string literal = "\"";
  for (const char next : text) {
    // Two question marks would start a trigraph.
    const bool is_plain = next >= ' ' && next <= '~' && next != '"' && next != '\\' && next != '?';
    literal +=
        is_plain ? std::string(1, next) : fmt::format("\\{:03o}", static_cast<unsigned char>(next));
  }
  return literal + '"';
}

std::string Scope::add(std::string_view wanted) {
  std::string name = as_identifier(wanted);
  if (!prefix_.empty() && name.starts_with(prefix_ + "_")) name.insert(0, "x");
  if (!prefix_.empty() && may_be_defined(name)) name += '_';
  while (!taken_.insert(name).second) name += '_';
  return name;
}

}  // namespace stagecraft::native
