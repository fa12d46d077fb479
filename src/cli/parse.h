#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"

namespace stagecraft::cli {

struct Invocation {
  const Command* command = nullptr;
  std::string name{};                ///< Such as "specialize tasks explore".
  std::vector<std::string> words{};  ///< What follows that name.
};

/// Follows the leading words down from `root`, so that only one command's parser is ever built.
Invocation find_command(const Command& root, std::vector<std::string> words);

/// Gives nothing if help was asked for.
std::optional<Arguments> parse_arguments(const Invocation& invocation);
std::string help_text(const Invocation& invocation);

}  // namespace stagecraft::cli
