#include "cli/commands.h"

namespace stagecraft::cli {

Command all_commands() {
  Command root = specialize_command();
  root.subcommands = {
      asm_command(),  emit_command(),     run_command(),
      show_command(), policies_command(), tasks_command(),
  };
  return root;
}

}  // namespace stagecraft::cli
