#include "cli/commands.h"

namespace stagecraft::cli {

Command all_commands() {
  Command root = specialize_command();
  root.subcommands = {
      asm_command(),   emit_command(), run_command(),     show_command(),     check_command(),
      audit_command(), diff_command(), vectors_command(), policies_command(), tasks_command(),
  };
  return root;
}

}  // namespace stagecraft::cli
