#pragma once

#include <string>

#include "core/program.h"

namespace stagecraft {

std::string print_program(const Program& program);
std::string print_function(const Program& program, FunctionId function);
std::string print_type(const TypeTable& types, TypeId type);
/// Long arrays and deep trees are cut short.
std::string print_value(const TypeTable& types, const Value& value);

}  // namespace stagecraft
