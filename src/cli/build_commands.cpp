// The commands that write files: `specialize` itself, `asm` and `emit`.
#include <fmt/format.h>

#include "artifacts/image_file.h"
#include "cli/command.h"
#include "cli/options.h"
#include "cli/progress.h"
#include "driver/derivation_report.h"
#include "driver/failure.h"
#include "driver/outputs.h"
#include "driver/request.h"
#include "driver/subject.h"
#include "driver/wasm_input.h"

namespace stagecraft::cli {
namespace {

std::string derivation_text(const Derivation& derivation) {
  const Policy& policy = *derivation.policy;
  const Specialization& result = derivation.result;
  std::string text =
      row("policy", fmt::format("{} {}", to_hex(result.identity.policy), policy.name));
  if (derivation.binding) {
    text += row("program", to_hex(derivation.binding->program));
    text += row("image", to_hex(derivation.binding->image));
  }
  if (derivation.wasm) {
    text += row("input", to_hex(sha256(*derivation.wasm->module.bytes)));
    text += row("functions",
                fmt::format("{} specialized", derivation.wasm->preparation.destinations.size()));
  }
  text += row("request", to_hex(result.identity.request));
  text += row("residual", to_hex(result.residual_hash));
  if (derivation.binding) text += row("binding", to_hex(binding_hash(policy, *derivation.binding)));
  std::vector<std::string> usage;
  for (const BudgetField& field : policy.budget_fields) {
    if (field.counter >= Counter::ResidualNodes) continue;
    usage.push_back(fmt::format("{}={}", field.name, result.usage[field.counter]));
  }
  text += row("usage", fmt::to_string(fmt::join(usage, " ")));
  const std::size_t functions = result.residual.functions.size();
  text += row("size", fmt::format("{} function{}, {} nodes, {} bytes", functions,
                                  functions == 1 ? "" : "s", result.usage[Counter::ResidualNodes],
                                  result.usage[Counter::ResidualBytes]));
  if (const std::optional<bool> erased = derivation.dispatch_erased()) {
    text += row("dispatch", *erased ? "erased" : "remains: " + *derivation.remaining_dispatch);
  }
  return text;
}

void add_remarks(Report& report, const std::vector<Remark>& remarks) {
  Json list = Json::array();
  for (const Remark& remark : remarks) {
    report.text += remark_text(remark) + "\n";
    list.push(Json::object()
                  .set("kind", remark_kind(remark))
                  .set("place", place_text(remark.place))
                  .set("message", remark.message));
  }
  report.json.set("remarks", list);
}

/// `path` is empty for what is only part of a bundle.
void report_file(Report& report, const std::string& kind, const std::string& path,
                 ByteSpan contents) {
  const Digest hash = sha256(contents);
  report.text += row(kind, fmt::format("{} {}{}({} bytes)", to_hex(hash), printable(path),
                                       path.empty() ? "" : " ", contents.size()));
  report.json.set(kind + "_hash", hash).set(kind + "_bytes", contents.size());
}

void add_file(Outputs& outputs, Report& report, const std::string& kind, const std::string& path,
              Bytes contents) {
  report_file(report, kind, path, contents);
  outputs.add(path, std::move(contents));
}

/// If --c asks for them.
std::optional<CFiles> add_c_files(const Arguments& arguments, Outputs& outputs, Report& report,
                                  const std::function<CFiles(const std::string& prefix)>& emit) {
  const std::string path = arguments.text("--c");
  if (path.empty() && arguments.has("--prefix")) wrong_usage("--prefix goes only with --c");
  if (path.empty()) return std::nullopt;
  CFiles files = emit(arguments.text("--prefix", default_prefix(path)));
  report_file(report, "c", path, as_bytes(files.source));
  outputs.add_c(path, files);
  return files;
}

void write_outputs(const Arguments& arguments, Outputs& outputs, Report& report) {
  outputs.add_depfile(arguments.text("--depfile"));
  outputs.write();
  report.output_taken = outputs.uses_standard_output();
}

void warn_of_no_request(const lift::Preparation& prepared) {
  if (!prepared.destinations.empty()) return;
  if (prepared.snapshot && !prepared.snapshot->finished_exports.empty()) return;
  warn("NothingRequested", "the module has no start-up, so nothing is specialized", {},
       "name a function with --entry EXPORT, or a start-up with --init EXPORT");
}

Report specialize_input(const Arguments& arguments) {
  Settings settings = read_settings(arguments);
  const Input input = read_input(arguments, settings);
  const EmitOptions options = read_emit_options(arguments, input);
  if (input.wasm && !input.bundle_file) warn_of_no_request(input.wasm->preparation);
  Progress progress;
  const auto show_usage = [&](const Counters& usage) {
    progress.show(fmt::format("specializing: work {}, versions {}", usage[Counter::Work],
                              usage[Counter::Variants]));
  };
  Derivation derivation = derive(input, make_request(input, settings),
                                 {arguments.has("--explain"), show_usage, options.debug});
  Report report{derivation_text(derivation), describe_derivation(derivation)};

  Outputs outputs(files_read(arguments.text("INPUT"), input, settings));
  const std::optional<CFiles> c = add_c_files(
      arguments, outputs, report,
      [&](const std::string& prefix) { return emit_residual_c(derivation, options, prefix); });
  if (arguments.has("--wasm") || arguments.has("--output") || options.verify_passes) {
    progress.show(
        fmt::format("emitting {} nodes", derivation.result.usage[Counter::ResidualNodes]));
    const Bytes module = emit_residual(derivation, options);
    add_file(outputs, report, "module", arguments.text("--wasm"), module);
    if (arguments.has("--output")) {
      add_file(outputs, report, "bundle", arguments.text("--output"),
               make_bundle(input, derivation, options, module, c ? &*c : nullptr));
    }
  }
  outputs.add(arguments.text("--residual"), std::move(derivation.result.residual_bytes));
  outputs.add_loader(arguments.text("--loader"), derivation.result.residual);
  write_outputs(arguments, outputs, report);
  if (arguments.has("--explain")) add_remarks(report, derivation.result.remarks);
  return report;
}

Report assemble_program(const Arguments& arguments) {
  const std::string path = arguments.text("PROGRAM");
  const corevm::Bytecode bytecode = load_bytecode(path, read_file(path));
  const Digest program = corevm::program_hash(bytecode);
  const Digest image = image_hash(bytecode);
  Report report{row("program", to_hex(program)) + row("image", to_hex(image))};
  report.json.set("program_hash", program)
      .set("image_hash", image)
      .set("instructions", bytecode.instructions.size())
      .set("max_stack", bytecode.max_stack);
  Outputs outputs({path});
  outputs.add(arguments.text("--output"), encode_image_file(bytecode));
  write_outputs(arguments, outputs, report);
  return report;
}

Report emit_input(const Arguments& arguments) {
  if (!arguments.has("--output") && !arguments.has("--c"))
    wrong_usage("--output or --c is required");
  Settings settings = read_settings(arguments);
  Input input = read_input(arguments, settings);
  const EmitOptions options = read_emit_options(arguments, input);
  Outputs outputs(files_read(arguments.text("INPUT"), input, settings));
  const Subject subject = Subject::unspecialized(std::move(input), settings);
  Report report;
  if (arguments.has("--output"))
    add_file(outputs, report, "module", arguments.text("--output"), subject.emit(options));
  add_c_files(arguments, outputs, report, [&](const std::string& prefix) {
    return emit_c(subject.program, subject.marked(options), prefix);
  });
  outputs.add_loader(arguments.text("--loader"), subject.program);
  write_outputs(arguments, outputs, report);
  return report;
}

}  // namespace

Command specialize_command() {
  return {"specialize", "Turn an interpreter and a program into a WebAssembly module",
          "specialize examples/corevm/branch_mix.cvm --wasm branch_mix.wasm\n"
          "specialize examples/brainfuck.stage --static program=@hello.b -o hello.bundle\n"
          "specialize vm.wasm --entry run --static 0=@guest.bin --wasm out.wasm",
          join_options({input_options(),
                        request_options(),
                        {{"-o,--output", "FILE", "Write a bundle, which `audit` can derive again"},
                         {"--wasm", "FILE", "Write the module"},
                         {"--residual", "FILE", "Write the residual's canonical bytes"}},
                        companion_options(),
                        module_options(),
                        {{"--explain", "", "Report versions, what widened and what did not fold"},
                         {"--version", "", "Print the version"}}}),
          specialize_input};
}

Command asm_command() {
  return {"asm",
          "Assemble and verify a CoreVM0 program",
          "specialize asm examples/corevm/branch_mix.cvm -o image.bin",
          {{"PROGRAM", "", "A .cvm file", Option::Count::Required},
           {"-o,--output", "FILE", "Write the image"}},
          assemble_program};
}

Command emit_command() {
  return {"emit", "Compile a program to a module or C without specializing it",
          "specialize emit examples/brainfuck.stage -o interpreter.wasm",
          join_options({input_options(),
                        {{"-o,--output", "FILE", "Write the module"}},
                        companion_options(),
                        module_options()}),
          emit_input};
}

}  // namespace stagecraft::cli
