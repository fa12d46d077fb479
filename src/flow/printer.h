#pragma once

#include <string>

#include "flow/evaluator.h"
#include "flow/ir.h"

namespace stagecraft::flow {

/// All that the exports reach, in the form that parser.h describes. Values and blocks are numbered
/// in the order of printing, so equal graphs print alike. A name that is taken gets a number.
std::string print_module(const Module& module);
/// For Graphviz.
std::string print_dot(const Module& module);
/// A call of an entry, such as `put(1); put(2); return 7`.
std::string print_trace(const Module& module, const Trace& trace, std::size_t entry = 0);

}  // namespace stagecraft::flow
