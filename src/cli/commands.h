#pragma once

#include "cli/command.h"

namespace stagecraft::cli {

Command specialize_command();
Command asm_command();
Command emit_command();
Command run_command();
Command show_command();
Command policies_command();
Command audit_command();
Command diff_command();
Command check_command();
Command vectors_command();
Command tasks_command();

}  // namespace stagecraft::cli
