#pragma once

#include "core/program.h"
#include "lift/module.h"
#include "lift/request.h"

namespace stagecraft::lift {

/// A Core program with an entry for each request, in order, and no static parameter. It holds the
/// requested functions and those that they may unfold. Refuses a request that cannot be lifted.
Unit lift(const Module& module, const Requests& requests);

/// Of the function that answers the request.
FunctionType type_of_answer(const Module& module, const FunctionRequest& request);

}  // namespace stagecraft::lift
