#include <fmt/core.h>

#include "artifacts/files.h"
#include "audit/proof.h"
#include "cli/command.h"
#include "cli/options.h"

namespace stagecraft::cli {
namespace {

constexpr std::uint64_t kMostProofSeconds = 1'000'000;

/// As one word for a POSIX shell.
std::string shell_word(const std::string& text) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/@:";
  if (!text.empty() && text.find_first_not_of(kPlain) == text.npos) return text;
  std::string word = "'";
  for (const char each : text) word += each == '\'' ? std::string("'\\''") : std::string(1, each);
  return word + "'";
}

std::string check_command_line(const Arguments& arguments, const Refutation& refutation) {
  std::string line;
  for (const auto& [name, bytes] : refutation.files) {
    line += "printf '";
    for (const std::uint8_t byte : bytes) line += fmt::format("\\{:o}", byte);
    line += "' > " + name + " && ";
  }
  const auto path = [&](const char* option) {
    const std::string given = arguments.text(option);
    return shell_word(given.starts_with('-') ? "./" + given : given);
  };
  line += "specialize check " + path("BUNDLE");
  if (arguments.has("--wasm")) line += " --wasm " + path("--wasm");
  for (const std::string& word : refutation.options) line += " " + shell_word(word);
  return line;
}

void add_refutation(Report& report, const Arguments& arguments, const Refutation& refutation) {
  const std::string line = check_command_line(arguments, refutation);
  Json values = Json::array();
  for (const std::string& value : refutation.arguments) values.push(value);
  Json files = Json::object();
  for (const auto& [name, bytes] : refutation.files) files.set(name, to_hex(bytes));
  report.text += line + "\n";
  report.json.set("arguments", values).set("command", line);
  if (!refutation.files.empty()) report.json.set("files", files);
}

Report prove_file(const Arguments& arguments) {
  const auto seconds =
      static_cast<unsigned>(arguments.number("--timeout", kDefaultProofSeconds, kMostProofSeconds));
  if (seconds == 0) wrong_usage("--timeout must be at least 1");
  const std::string path = arguments.text("BUNDLE");
  const Input input = load_bundle_file(path);
  const ByteSpan stored = input.stages.back().module;
  const lift::Module module =
      arguments.has("--wasm")
          ? lift::read_module(read_input_file(arguments.text("--wasm")), arguments.text("--wasm"))
          : lift::read_module({stored.begin(), stored.end()}, path);
  const ProofResult result = in_file(path, [&] { return prove_bundle(input, module, seconds); });
  const prove::Proof& proof = result.proof;
  Report report{fmt::format("{}: {}\n", result.verdict(), result.meaning())};
  report.json.set("verdict", result.verdict()).set("module_hash", sha256(*module.bytes));
  switch (proof.verdict) {
    case prove::Verdict::Proved: report.json.set("by_induction", proof.is_inductive); return report;
    case prove::Verdict::Refuted:
      add_refutation(report, arguments, result.refutation);
      report.failures = {{"ProofRefuted", "the module does not do what its source does"}};
      return report;
    case prove::Verdict::Bounded: report.json.set("trips", proof.trips); break;
    case prove::Verdict::Unknown: break;
  }
  report.json.set("cause", proof.cause);
  report.failures = {{"NotProved", "the module is not proved for every input: " + proof.cause}};
  return report;
}

}  // namespace

Command prove_command() {
  return {"prove",
          "Prove with Z3 that a module does what its source does, for every input",
          "specialize prove examples/bundles/branch_mix.bundle\n"
          "specialize prove filter.bundle --wasm optimized.wasm",
          {{"BUNDLE", "", "A bundle", Option::Count::Required},
           {"--wasm", "FILE", "Any module with the bundle's ABI, in place of the stored one"},
           {"--timeout", "SECONDS",
            fmt::format("When to give up; by default {}", kDefaultProofSeconds)}},
          prove_file};
}

}  // namespace stagecraft::cli
