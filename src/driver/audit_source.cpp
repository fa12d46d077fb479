// Holds a file of the working tree against a bundle, which is what shows the bundle's origin.
#include <fmt/core.h>

#include <algorithm>

#include "artifacts/values.h"
#include "core/codec.h"
#include "core/names.h"
#include "driver/audit.h"
#include "driver/failure.h"
#include "driver/request.h"
#include "driver/task_input.h"
#include "tasks/machine_values.h"

namespace stagecraft {
namespace {

using Finding = std::optional<BrokenLink>;

Finding differing(const std::string& message, const Digest& expected, const Digest& found) {
  if (expected == found) return std::nullopt;
  return BrokenLink{"source file", message, to_hex(expected), to_hex(found)};
}

Finding compare_parent(const std::vector<Bundle>& stages, const std::string& name, ByteSpan file) {
  for (const Bundle& stage : stages) {
    if (as_text(stage.parent) == as_text(file)) return std::nullopt;
  }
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
  for (const Bundle::Static& given : first.statics) {
    if (given.position >= input.bound.size() || !input.bound[given.position]) continue;
    const Bytes value = encode_value(input.program().types, *input.bound[given.position]);
    if (Finding found = differing(name + " gives another scope or path than the bundle has",
                                  sha256(given.value), sha256(value))) {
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
  if (Finding found = differing(name + " gives other Core than the bundle's source",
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

/// The file may be that of any static value. A mismatch names the first that it could stand for.
Finding compare_statics(const std::vector<Bundle>& stages, const std::string& path,
                        const Bytes& file) {
  Finding mismatch;
  for (const Bundle& stage : stages) {
    const Program source = restore_program(stage.source);
    for (const Bundle::Static& given : stage.statics) {
      const TypeId type = parameter_type(source, given.position);
      Bytes value;
      const auto read = [&] {
        value = encode_value(source.types, value_from_file(file, path, source.types, type));
      };
      if (!attempt(read).empty()) continue;
      Finding found = differing(fmt::format("{} is not the static value of `{}`", printable(path),
                                            parameter_name(source, given.position)),
                                sha256(given.value), sha256(value));
      if (!found) return std::nullopt;
      if (!mismatch) mismatch = std::move(found);
    }
  }
  return mismatch.value_or(BrokenLink{
      "source file", printable(path) + " is neither the bundle's program nor a static value"});
}

}  // namespace

Finding compare_source_file(const std::vector<Bundle>& stages, const std::string& path) {
  const Bytes file = read_input_file(path);
  const std::string name = printable(path);
  if (has_magic(file, kBundleFile)) return compare_parent(stages, name, file);
  const Bundle& first = stages.front();
  Finding as_program;
  const std::vector<Diagnostic> faults = attempt([&] {
    std::vector<StaticValue> statics = scope_statics(first);
    as_program =
        compare_program(first, name, load_input(path, file, &policy_named(first.policy), statics));
  });
  if (faults.empty() && !as_program) return std::nullopt;
  if (!faults.empty() && !is_input(path, file)) return compare_statics(stages, path, file);
  if (faults.empty()) return as_program;
  std::string cause = render(faults.front());
  return BrokenLink{"source file", cause.substr(0, cause.find('\n'))};
}

}  // namespace stagecraft
