#include "native/names.h"

#include <fmt/core.h>

#include <algorithm>

namespace stagecraft::native {
namespace {

/// The keywords of C and C++, and the names of their libraries that the rules below do not cover.
constexpr std::string_view kReserved =
    " alignas alignof aligned_alloc and and_eq asm at_quick_exit auto bitand bitor bool break "
    "case catch char class co_await co_return co_yield compl complex concept const const_cast "
    "consteval constexpr constinit continue decltype default delete do double dynamic_cast else "
    "enum errno explicit export extern false float for friend goto i386 if imaginary inline int "
    "linux long math_errhandling mutable namespace new noexcept noreturn not not_eq nullptr "
    "operator or or_eq private protected public quick_exit register reinterpret_cast requires "
    "restrict return sa_handler sa_sigaction short signed sizeof st_atime st_ctime st_mtime "
    "static static_assert static_cast stderr stdin stdout struct switch template this "
    "thread_local throw true try typedef typeid typename typeof typeof_unqual union unix unsigned"
    " using virtual void volatile while xor xor_eq BUFSIZ DEBUG I INFINITY MAXFLOAT NAN NDEBUG "
    "NFDBITS NULL NZERO P_tmpdir WCONTINUED WEOF WEXITED WNOHANG WNOWAIT WSTOPPED WUNTRACED ";

bool is_lower(char letter) { return letter >= 'a' && letter <= 'z'; }
bool is_letter(char letter) { return is_lower(letter) || (letter >= 'A' && letter <= 'Z'); }

bool may_be_defined(const std::string& name) {
  const auto starts = [&](const char* start) { return name.starts_with(start); };
  const bool is_like_macro =
      std::ranges::none_of(name, is_lower) &&
      (name.find('_') != name.npos || starts("E") || starts("SIG") || starts("SNAN"));
  return kReserved.find(" " + name + " ") != kReserved.npos || name.ends_with("_t") ||
         is_like_macro ||
         (std::ranges::any_of(name, is_lower) &&
          (starts("PRI") || starts("SCN") || starts("L_") || starts("M_")));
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

Scope::Scope(const std::string& prefix) {
  for (const char* macro : {"_H", "_API", "_NO_MALLOC"}) taken_.insert(prefix + macro);
}

std::string Scope::add(std::string_view wanted) {
  std::string name = as_identifier(wanted);
  if (may_be_defined(name)) name += '_';
  while (!taken_.insert(name).second) name += '_';
  return name;
}

}  // namespace stagecraft::native
