// The arguments of the Core machine, as values of the types in core_machine/.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "tasks/stepper.h"

namespace stagecraft::tasks {

/// The text of "numbers.stage", from which the Core machine takes the numbers of image.h and run.h.
std::string machine_numbers();

Value image_value(const TypeTable& types, TypeId type, const Scope& scope);
/// The Labels::statics of such a value, and nothing for any other.
std::string statics_in(const TypeTable& types, const Value& value);
/// Without a path, the value says that there is none.
Value path_value(const TypeTable& types, TypeId type, const std::vector<PathStep>* path);
/// An array of words, or of structs of words.
Value array_value(const TypeTable& types, TypeId type, std::span<const Word> words);

}  // namespace stagecraft::tasks
