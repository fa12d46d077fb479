#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <csignal>

#include "artifacts/files.h"
#include "cli/parse.h"
#include "driver/failure.h"
#include "stagecraft/stagecraft.h"

#ifdef __GLIBC__
#include <malloc.h>

#include "cli/command.h"
#endif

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

void add_failures(Json& json, const std::vector<Diagnostic>& failures) {
  const Diagnostic& first = failures.front();
  json.set("refusal", first.code)
      .set("message", first.remedy.empty() ? first.message : first.message + "; " + first.remedy)
      .set("diagnostics", diagnostics_json(failures));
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
  Command root = specialize_command();
  root.subcommands = {
      asm_command(),     emit_command(),     run_command(),   show_command(),
      check_command(),   prove_command(),    audit_command(), diff_command(),
      vectors_command(), policies_command(), tasks_command(),
  };
  const Invocation invocation = find_command(root, std::move(words));
  Report report;
  const WarningLog log([](const Diagnostic& each) { print("/dev/stderr", render_warning(each)); });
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
    if (!log.warnings().empty()) report.json.set("warnings", diagnostics_json(log.warnings()));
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
#ifdef __GLIBC__
  // Else the heap shrinks and grows again between passes, and each page is cleared anew.
  mallopt(M_TOP_PAD, 4 << 20);
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
#endif
  return stagecraft::cli::run_program({argv + 1, argv + argc});
}
