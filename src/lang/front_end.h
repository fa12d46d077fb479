// The two halves of `compile_stage`, for a layer that adds items of its own in between.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "lang/compile.h"
#include "lang/syntax.h"

namespace stagecraft::lang {

/// Parses a file and those it imports into `syntax`, and gives its number. Errors are recorded in
/// `syntax.sources`.
std::uint32_t load_file(Syntax& syntax, const SourceFile& file, const ReadSource& read = {});

/// Names the import that would make `name` visible, if the standard library has it; or is empty.
std::string remedy_from_library(const std::string& name);

struct Compiled {
  Unit unit{};                          ///< Verified wide Core, with every function defined.
  std::vector<FunctionId> functions{};  ///< By item of Syntax::functions; kNo unless it is Defined.
};

/// Checks and lowers all items, with these of `syntax.functions` as the entries, or refuses.
Compiled compile_syntax(Syntax& syntax, const std::vector<std::size_t>& entries);

}  // namespace stagecraft::lang
