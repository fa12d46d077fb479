#include "cli/parse.h"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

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

}  // namespace

Invocation find_command(const Command& root, std::vector<std::string> words) {
  Invocation invocation{&root, root.name, std::move(words)};
  for (;;) {
    std::vector<std::string>& rest = invocation.words;
    const auto word = std::ranges::find_if(rest, [](const auto& each) { return each != "--json"; });
    if (word == rest.end()) return invocation;
    const std::vector<Command>& choices = invocation.command->subcommands;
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
  try {
    app.parse(std::vector(invocation.words.rbegin(), invocation.words.rend()));
  } catch (const CLI::CallForHelp&) {
    return std::nullopt;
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
