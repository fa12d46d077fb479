#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <csignal>

#include "artifacts/files.h"
#include "cli/commands.h"
#include "cli/parse.h"
#include "driver/failure.h"
#include "stagecraft/stagecraft.h"

namespace stagecraft::cli {
namespace {

constexpr int kDone = 0, kFailed = 1, kWrongUsage = 2;

/// An unknown name is the command line's fault, unless it stands in a file.
bool is_usage_fault(const Diagnostic& diagnostic) {
  const std::string& code = diagnostic.code;
  return code == "WrongUsage" ||
         (diagnostic.place.file.empty() &&
          (code == "UnknownPolicy" || code == "UnknownBudgetField" || code == "UnknownPass"));
}

/// A missing INPUT that is a bare word may be a mistyped command.
bool may_be_command(const Invocation& invocation, const Diagnostic& diagnostic) {
  const std::string& file = diagnostic.place.file;
  return diagnostic.code == "CannotRead" && !invocation.command->subcommands.empty() &&
         file == invocation.words.front() && file.find_first_of("./") == file.npos;
}

Json describe_fault(Json json, const std::string& message, const Place& place) {
  json.set("message", message);
  if (!place.file.empty()) json.set("file", place.file);
  if (place.line != 0) json.set("line", place.line).set("column", place.column);
  if (!place.description.empty()) json.set("place", place.description);
  return json;
}

void add_failures(Json& json, const std::vector<Diagnostic>& failures) {
  Json all = Json::array();
  for (const Diagnostic& failure : failures) {
    Json one =
        describe_fault(Json::object().set("code", failure.code), failure.message, failure.place);
    if (!failure.remedy.empty()) one.set("remedy", failure.remedy);
    Json notes = Json::array();
    for (const Note& note : failure.notes) {
      notes.push(describe_fault(Json::object(), note.message, note.place));
    }
    all.push(failure.notes.empty() ? one : one.set("notes", notes));
  }
  const Diagnostic& first = failures.front();
  json.set("refusal", first.code)
      .set("message", first.remedy.empty() ? first.message : first.message + "; " + first.remedy)
      .set("diagnostics", all);
}

Report respond(const Invocation& invocation) {
  if (std::ranges::count(invocation.words, "--version") > 0) {
    return {"specialize (Stagecraft) " + std::string(version()) + "\n",
            Json::object().set("version", version())};
  }
  if (const std::optional<Arguments> arguments = parse_arguments(invocation)) {
    return invocation.command->run(*arguments);
  }
  const std::string help = help_text(invocation);
  return {help, Json::object().set("help", help)};
}

/// Gives the failures to write it.
std::vector<Diagnostic> print(const std::string& stream, const std::string& text) {
  return attempt([&] { write_files({{stream, as_bytes(text)}}); });
}

int run_program(std::vector<std::string> words) {
  const Command root = all_commands();
  const Invocation invocation = find_command(root, std::move(words));
  Report report;
  std::vector<Diagnostic> failures = attempt([&] { report = respond(invocation); });
  const bool misused = !failures.empty() && is_usage_fault(failures.front());
  if (misused) {
    Diagnostic& fault = failures.front();
    // It may quote a word of the command line, which must not pass for a line of ours.
    boost::algorithm::replace_all(fault.message, "\n", "\\n");
    if (fault.remedy.empty()) fault.remedy = "see `" + invocation.name + " --help`";
  } else if (failures.empty()) {
    failures = std::move(report.failures);
  } else if (may_be_command(invocation, failures.front())) {
    failures.front().remedy = "if you meant a command, `specialize --help` lists them";
  }

  if (std::ranges::count(invocation.words, "--json") > 0) {
    if (!failures.empty()) add_failures(report.json, failures);
    report.text = report.json.text() + "\n";
  }
  const auto unwritten = print(report.output_taken ? "/dev/stderr" : "/dev/stdout", report.text);
  failures.insert(failures.end(), unwritten.begin(), unwritten.end());
  print("/dev/stderr", render_all(failures));
  if (misused) return kWrongUsage;
  return failures.empty() ? kDone : kFailed;
}

}  // namespace
}  // namespace stagecraft::cli

int main(int argc, char** argv) {
  // A file size limit then fails the write, which cleans up, instead of killing the process.
  std::signal(SIGXFSZ, SIG_IGN);
  // If this came ignored from the parent, no engine's exit status could be read.
  std::signal(SIGCHLD, SIG_DFL);
  return stagecraft::cli::run_program({argv + 1, argv + argc});
}
