// Holds a file of the working tree against a bundle, which is what shows the bundle's origin.
#include <fmt/format.h>

#include <algorithm>

#include "audit/audit.h"
#include "audit/audit_statics.h"
#include "core/codec.h"
#include "driver/failure.h"
#include "driver/request.h"
#include "driver/task_input.h"
#include "lang/compile.h"
#include "tasks/machine_values.h"

namespace stagecraft {
namespace {

Finding differing(const std::string& message, const Digest& expected, const Digest& found) {
  if (expected == found) return std::nullopt;
  return BrokenLink{"source file", message, to_hex(expected), to_hex(found)};
}

Finding compare_parent(const std::vector<Bundle>& stages, const std::string& name, ByteSpan file) {
  for (const Bundle& stage : stages) {
    if (as_text(stage.parent) == as_text(file)) return std::nullopt;
  }
  if (stages.size() == 1)
    return BrokenLink{"source file", name + " is a bundle, but this one has no earlier stage"};
  return differing(name + " is not an earlier stage of this bundle", sha256(stages.back().parent),
                   sha256(file));
}

Finding compare_texts(const Bundle& first, const std::string& name, const Input& input) {
  for (std::size_t i = 0; i < std::min(first.files.size(), input.files.size()); ++i) {
    const std::string what =
        i == 0 ? name : printable(input.import_paths[i - 1]) + ", which " + name + " imports,";
    if (Finding found = differing(what + " is not the text that the bundle was made from",
                                  first.files[i].hash, input.files[i].hash)) {
      return found;
    }
  }
  return std::nullopt;
}

/// A scope is compiled to static values of the task machine, so those are part of its program.
Finding compare_bound_values(const Bundle& first, const std::string& name, const Input& input) {
  const std::vector<std::uint32_t>& required = input.unit().static_parameters;
  for (std::uint32_t position = 0; position < input.bound.size(); ++position) {
    const std::optional<Value>& bound = input.bound[position];
    const auto given = std::ranges::find(first.statics, position, &Bundle::Static::position);
    if (given == first.statics.end() && (bound || std::ranges::count(required, position) != 0)) {
      return BrokenLink{"source file",
                        fmt::format("the bundle leaves `{}` dynamic, which {} does not",
                                    parameter_name(input.program(), position), name)};
    }
    if (!bound) continue;
    if (Finding found =
            differing(name + " gives another scope or path than the bundle has",
                      sha256(given->value), sha256(encode_value(input.program().types, *bound)))) {
      return found;
    }
  }
  return std::nullopt;
}

/// The static arguments of the scope that the bundle was made from, if it was.
std::vector<StaticValue> scope_statics(const Bundle& first) {
  if (first.binding || first.statics.empty()) return {};
  const Program source = restore_program(first.source);
  const Bundle::Static& image = first.statics.front();
  const Value value =
      decode_value(image.value, source.types, parameter_type(source, image.position));
  return recorded_statics(tasks::statics_in(source.types, value));
}

Finding compare_program(const Bundle& first, const std::string& name, const Input& input) {
  if (first.binding && input.package) {
    return differing(name + " is another CoreVM0 program", first.binding->program_hash,
                     input.package->program_hash);
  }
  if (Finding found = compare_texts(first, name, input)) return found;
  const bool is_old = first.front_end_version != 0 && first.front_end_version != kFrontEndVersion;
  const std::string cause = is_old ? ", which another version of the front end made" : "";
  if (Finding found = differing(name + " gives other Core than the bundle's source" + cause,
                                first.identity.artifact, artifact_hash(input.program()))) {
    return found;
  }
  if (input.package) return BrokenLink{"source file", "the bundle has no CoreVM0 binding"};
  if (Finding found = compare_bound_values(first, name, input)) return found;
  if (!std::ranges::includes(first.pins, input.unit().pins)) {
    return BrokenLink{"source file", "the bundle lacks a pin that " + name + " sets"};
  }
  if (input.files.empty() || first.files.empty()) return std::nullopt;
  return differing(name + " gives other names than the bundle's source has",
                   sha256(first.source.names), sha256(encode_names(input.program())));
}

bool is_import(const Bundle& first, const Bytes& file) {
  const Digest hash = text_hash(as_text(file));
  return first.files.size() > 1 &&
         std::ranges::count(std::span(first.files).subspan(1), hash, &Bundle::File::hash) != 0;
}

Finding compare_source_file(const std::vector<Bundle>& stages, const std::string& path,
                            StaticLedger& ledger) {
  const Bytes file = read_input_file(path);
  const std::string name = printable(path);
  if (has_magic(file, kBundleFile)) return compare_parent(stages, name, file);
  const Bundle& first = stages.front();
  Finding as_program;
  const std::vector<Diagnostic> faults = attempt([&] {
    std::vector<StaticValue> statics = scope_statics(first);
    const Input input = load_input(path, file, &policy_named(first.policy), statics);
    as_program = compare_program(first, name, input);
    if (!as_program) ledger.vouch_for_bound(input.bound);
  });
  if ((faults.empty() && !as_program) || is_import(first, file)) return std::nullopt;
  Finding as_value = ledger.vouch_by_file(path, file);
  if (!as_value || (!faults.empty() && !is_input(path, file))) return as_value;
  if (faults.empty()) return as_program;
  const std::string cause = render(faults.front());
  return BrokenLink{"source file", cause.substr(0, cause.find('\n'))};
}

}  // namespace

Finding compare_origin(const std::vector<Bundle>& stages, const AuditSettings& settings,
                       std::vector<std::string>& notes) {
  if (settings.source_files.empty() && settings.statics.empty()) return std::nullopt;
  StaticLedger ledger(stages);
  for (const std::string& path : settings.source_files) {
    if (Finding found = compare_source_file(stages, path, ledger)) return found;
  }
  std::vector<StaticValue> statics = settings.statics;
  if (Finding found = compare_scope_statics(scope_statics(stages.front()), statics)) return found;
  for (const StaticValue& given : statics) {
    if (Finding found = ledger.vouch_by_name(given)) return found;
  }
  const std::vector<std::string> open = ledger.unvouched();
  if (open.empty()) return std::nullopt;
  std::string message =
      fmt::format("nothing vouches for the static value of {}", fmt::join(open, ", "));
  if (!settings.statics.empty()) return BrokenLink{"static value", std::move(message)};
  notes.push_back(std::move(message));
  return std::nullopt;
}

}  // namespace stagecraft
