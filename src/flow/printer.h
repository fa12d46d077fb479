#pragma once

#include <string>

#include "flow/ir.h"

namespace stagecraft::flow {

/// Values and blocks are numbered in the order of printing, so equal graphs print alike.
std::string print_function(const Module& module, FunctionId function);
std::string print_module(const Module& module);
/// For Graphviz.
std::string print_dot(const Module& module);

}  // namespace stagecraft::flow
