// A command is data: its options, its help and one function. Only parse.cpp knows the parser.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "artifacts/json.h"
#include "core/warnings.h"

namespace stagecraft::cli {

struct Option {
  enum class Count : std::uint8_t { Optional, Required, Any, AtLeastOne };

  std::string names{};  ///< Such as "-o,--output", or "INPUT" for a positional one.
  std::string value{};  ///< What help calls its value. Empty for a flag and a positional option.
  std::string help{};
  Count count = Count::Optional;
  std::vector<std::string> choices{};  ///< In lower case; any case is taken.
};

/// What was given, under each option's last name, such as "--output" or "INPUT".
class Arguments {
 public:
  void set(const std::string& name, std::vector<std::string> values);

  bool has(const std::string& name) const { return values_.contains(name); }
  std::size_t size() const { return values_.size(); }
  std::string text(const std::string& name, const std::string& fallback = {}) const;
  std::vector<std::string> list(const std::string& name) const;
  std::uint64_t number(const std::string& name, std::uint64_t fallback = 0,
                       std::uint64_t most = UINT64_MAX) const;

 private:
  std::map<std::string, std::vector<std::string>> values_;
};

struct Report {
  std::string text{};          ///< For standard output,
  Json json = Json::object();  ///< or with `--json`, this.
  /// For standard error. Any of them makes the exit status 1, and adds `refusal` and `message` to
  /// the JSON. Throwing a Refusal does the same.
  std::vector<Diagnostic> failures{};
  /// Standard output has been given a file, so the report goes to standard error.
  bool output_taken = false;
};

struct Command {
  std::string name{};
  std::string summary{};
  std::string example{};          ///< One or more whole command lines.
  std::vector<Option> options{};  ///< Every command also takes --json and --help.
  Report (*run)(const Arguments&) = nullptr;
  std::vector<Command> subcommands{};
};

/// Ends the program with exit status 2.
[[noreturn]] void wrong_usage(std::string message);

/// Each with its code, message, place, remedy and notes.
Json diagnostics_json(const std::vector<Diagnostic>& diagnostics);

/// Decimal digits, which `_` may separate. `what` names the number if it is wrong.
std::uint64_t parse_number(const std::string& text, const std::string& what,
                           std::uint64_t most = UINT64_MAX);

Command specialize_command();
Command asm_command();
Command emit_command();
Command run_command();
Command show_command();
Command policies_command();
Command audit_command();
Command diff_command();
Command check_command();
Command prove_command();
Command vectors_command();
Command tasks_command();

}  // namespace stagecraft::cli
