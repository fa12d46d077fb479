#include "cli/parse.h"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

#include "artifacts/files.h"
#include "driver/failure.h"

namespace stagecraft::cli {
namespace {

std::string last_name(const Option& option) {
  return option.names.substr(option.names.rfind(',') + 1);
}

void declare(CLI::App& app, const Option& option) {
  const bool positional = !option.names.starts_with('-');
  if (!positional && option.value.empty()) {
    app.add_flag(option.names, option.help)->disable_flag_override();
    return;
  }
  CLI::Option* added = app.add_option(option.names, CLI::callback_t{}, option.help);
  added->type_name(option.value);
  added->required(option.count == Option::Count::Required ||
                  option.count == Option::Count::AtLeastOne);
  if (option.count == Option::Count::Any || option.count == Option::Count::AtLeastOne) {
    // A named option takes one word each time, or else the parser would split "[1,2]" at commas.
    if (positional) added->expected(1, -1)->allow_extra_args();
    added->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  }
}

std::string footer_of(const Command& command) {
  std::string footer;
  if (!command.subcommands.empty()) footer += "Commands:\n";
  for (const Command& subcommand : command.subcommands) {
    footer += fmt::format("  {:<10}{}\n", subcommand.name, subcommand.summary);
  }
  if (!footer.empty()) footer += '\n';
  footer += "Example:";
  for (const std::string& line : CLI::detail::split(command.example, '\n')) footer += "\n  " + line;
  return footer;
}

void declare_all(CLI::App& app, const Command& command) {
  app.set_help_flag("-h,--help", "Print this help");
  for (const Option& option : command.options) declare(app, option);
  declare(app, {"--json", "", "Print one JSON object, also on failure"});
}

std::vector<std::string> checked_values(const Option& option, std::vector<std::string> values) {
  if (values.size() > 1 && !option.value.empty() && option.count <= Option::Count::Required) {
    wrong_usage(last_name(option) + " is given more than once");
  }
  for (std::string& value : values) {
    if (value.empty() && option.value == "FILE") wrong_usage(last_name(option) + " needs a path");
    if (option.choices.empty()) continue;
    value = CLI::detail::to_lower(value);
    if (std::ranges::find(option.choices, value) != option.choices.end()) continue;
    wrong_usage(fmt::format("{} takes one of {}, not {}", last_name(option),
                            CLI::detail::join(option.choices, ", "), Json(value).text()));
  }
  return values;
}

/// The parser would take the second word of `-o --json` for a file's name.
void require_values(const CLI::App& app, const std::vector<std::string>& words) {
  const auto named = [&](const std::string& word) {
    return word.starts_with('-') ? app.get_option_no_throw(word) : nullptr;
  };
  for (std::size_t i = 0; i + 1 < words.size() && words[i] != "--"; ++i) {
    const CLI::Option* option = named(words[i]);
    if (option == nullptr || option->get_items_expected_max() == 0) continue;
    const std::string next = words[i + 1].substr(0, words[i + 1].find('='));
    if (named(next) != nullptr) {
      wrong_usage(fmt::format("{} needs a value, but the option {} follows it", words[i], next));
    }
  }
}

/// Words are left over also when a command is mistyped or misplaced, and is taken for the INPUT.
[[noreturn]] void refuse_surplus(const CLI::App& app, const Command& command) {
  std::vector<std::string> surplus = app.remaining();
  if (surplus.size() > 1 && surplus.front() == "--") surplus.erase(surplus.begin());
  if (!command.subcommands.empty() && !surplus.front().starts_with('-')) {
    const CLI::Option* input = app.get_option_no_throw("INPUT");
    const std::string& first = input != nullptr ? input->results().front() : surplus.front();
    if (std::ranges::count(command.subcommands, first, &Command::name) > 0) {
      wrong_usage(fmt::format("the command `{}` must come before its options", first));
    }
    if (input == nullptr || (first.find_first_of("./-") == first.npos && !is_regular_file(first))) {
      wrong_usage("unknown command " + Json(first).text());
    }
  }
  std::ranges::transform(surplus, surplus.begin(), printable);
  wrong_usage(fmt::format("unexpected argument{}: {}", surplus.size() == 1 ? "" : "s",
                          CLI::detail::join(surplus, " ")));
}

}  // namespace

Invocation find_command(const Command& root, std::vector<std::string> words) {
  Invocation invocation{&root, root.name, std::move(words)};
  for (;;) {
    std::vector<std::string>& rest = invocation.words;
    const auto word = std::ranges::find_if(rest, [](const auto& each) { return each != "--json"; });
    if (word == rest.end()) return invocation;
    const std::vector<Command>& choices = invocation.command->subcommands;
    if (*word == "help" && !choices.empty()) {
      rest.erase(word);
      rest.emplace_back("--help");
      continue;
    }
    const auto found = std::ranges::find(choices, *word, &Command::name);
    if (found == choices.end()) return invocation;
    invocation.command = &*found;
    invocation.name += " " + found->name;
    rest.erase(word);
  }
}

std::optional<Arguments> parse_arguments(const Invocation& invocation) {
  const Command& command = *invocation.command;
  CLI::App app;
  declare_all(app, command);
  require_values(app, invocation.words);
  try {
    app.parse(std::vector(invocation.words.rbegin(), invocation.words.rend()));
  } catch (const CLI::CallForHelp&) {
    return std::nullopt;
  } catch (const CLI::ExtrasError&) {
    refuse_surplus(app, command);
  } catch (const CLI::ParseError& error) {
    wrong_usage(error.what());
  }
  if (command.run == nullptr) wrong_usage(invocation.name + " needs a command");
  Arguments arguments;
  for (const Option& option : command.options) {
    const CLI::Option* given = app.get_option(last_name(option));
    if (!given->empty()) arguments.set(last_name(option), checked_values(option, given->results()));
  }
  if (app.count("--json") > 0) arguments.set("--json", {"true"});
  return arguments;
}

std::string help_text(const Invocation& invocation) {
  CLI::App app(invocation.command->summary, invocation.name);
  declare_all(app, *invocation.command);
  app.footer(footer_of(*invocation.command));
  return app.help();
}

}  // namespace stagecraft::cli
