// Holds a file of the working tree against a bundle, which is what shows the bundle's origin.
#include <fmt/format.h>

#include <algorithm>

#include "artifacts/witness_file.h"
#include "audit/chain.h"
#include "audit/check.h"
#include "core/codec.h"
#include "driver/failure.h"
#include "driver/request.h"
#include "driver/task_input.h"
#include "lang/compile.h"

namespace stagecraft {
namespace {

constexpr std::uint64_t kStepsOfASample = 100'000;

Finding differing(const std::string& message, const Digest& expected, const Digest& found) {
  if (expected == found) return std::nullopt;
  return BrokenLink{"source file", message, to_hex(expected), to_hex(found)};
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

Finding compare_open_parameters(const Bundle& first, const std::string& name, const Input& input) {
  const std::vector<std::uint32_t>& required = input.unit().static_parameters;
  for (std::uint32_t position = 0; position < input.bound.size(); ++position) {
    if ((input.bound[position] || std::ranges::count(required, position) != 0) &&
        std::ranges::count(first.statics, position, &Bundle::Static::position) == 0) {
      return BrokenLink{"source file",
                        fmt::format("the bundle leaves `{}` dynamic, which {} does not",
                                    parameter_name(input.program(), position), name)};
    }
  }
  return std::nullopt;
}

/// A scope is compiled to static values of the task machine, so those are part of its program.
Finding compare_bound_values(const Bundle& first, const std::string& name, const Input& input) {
  for (const auto& [position, stored] : first.statics) {
    if (position >= input.bound.size() || !input.bound[position]) continue;
    const Bytes bound = encode_value(input.program().types, *input.bound[position]);
    if (as_text(stored) == as_text(bound)) continue;
    return differing(name + " gives another scope or path than the bundle has", sha256(stored),
                     sha256(bound));
  }
  return std::nullopt;
}

/// All that another version of the front end might make otherwise.
Finding compare_compiled(const Bundle& first, const std::string& name, const Input& input) {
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
                   first.options.debug ? sha256(encode_names(restore_program(first.source)))
                                       : sha256(first.source.names),
                   sha256(encode_names(input.program())));
}

/// Nothing here can compile as an earlier front end did, but both results can be run.
Finding compare_behaviour(const Bundle& first, const std::string& name, const Input& input,
                          Chain& chain) {
  const Input stored{.core = {restore_program(first.residual)}, .stages = {first}};
  const CheckResult runs = check_bundle(stored, {.steps = kStepsOfASample, .source = &input});
  if (runs.smallest) {
    return BrokenLink{"source file", name + " does not compute what the bundle's residual does"};
  }
  chain.enter("front end");
  chain.leave_unchecked(
      fmt::format("an earlier front end compiled {} otherwise; its text is unchanged, and it "
                  "agrees with the residual on {} random cases",
                  name, runs.agreed));
  return std::nullopt;
}

Finding compare_program(const Bundle& first, const std::string& name, const Input& input,
                        Chain& chain) {
  if (first.binding && input.package) {
    return differing(name + " is another CoreVM0 program", first.binding->program_hash,
                     input.package->program_hash);
  }
  if (Finding found = compare_texts(first, name, input)) return found;
  Finding compiled = compare_compiled(first, name, input);
  const bool is_from_earlier_front_end =
      first.front_end_version != 0 && first.front_end_version < chain.front_end_version &&
      !first.files.empty() && first.files.size() == input.files.size();
  if (compiled && !is_from_earlier_front_end) return compiled;
  if (Finding found = compare_open_parameters(first, name, input)) return found;
  return compiled ? compare_behaviour(first, name, input, chain) : std::nullopt;
}

bool is_import(const Bundle& first, const Bytes& file) {
  const Digest hash = text_hash(as_text(file));
  return first.files.size() > 1 &&
         std::ranges::count(std::span(first.files).subspan(1), hash, &Bundle::File::hash) != 0;
}

/// Which of a bundle's static values the caller of an audit has vouched for.
class StaticLedger {
 public:
  explicit StaticLedger(const std::vector<Bundle>& stages) {
    for (const Bundle& stage : stages) {
      for (const Bundle::Static& stored : stage.statics)
        entries_.push_back({sources_.size(), stored});
      sources_.push_back(restore_program(stage.source));
    }
    scope_statics_ = recorded_statics(stages.front(), sources_.front());
  }

  /// The static arguments of the task scope that the first stage was made from, if it was.
  const std::vector<StaticValue>& scope_statics() const { return scope_statics_; }

  /// The values that the program itself fixes in the first stage, such as a CoreVM0 image.
  void vouch_for_bound(const Slots& bound) {
    for (Entry& entry : entries_) {
      const std::size_t position = entry.stored.position;
      entry.is_vouched |= entry.stage == 0 && position < bound.size() && bound[position];
    }
  }

  /// The file must be a static value that no other file has stood for.
  Finding vouch_by_file(const std::string& path, const Bytes& contents) {
    const StaticValue given{path, std::string(as_text(contents))};
    Finding mismatch;
    for (Entry& entry : entries_) {
      if (!entry.file.empty() && entry.file != path) continue;
      Finding found;
      if (!attempt([&] { found = compare(entry, given, path); }).empty()) continue;
      if (!found) {
        for (Entry& same : entries_) {
          if (same.stage != entry.stage || name_of(same) != name_of(entry) ||
              as_text(same.stored.value) != as_text(entry.stored.value)) {
            continue;
          }
          same.is_vouched = true;
          same.file = path;
        }
        return std::nullopt;
      }
      if (!mismatch) mismatch = std::move(found);
    }
    BrokenLink broken = mismatch.value_or(BrokenLink{
        .message = printable(path) + " is neither the bundle's program nor a static value"});
    broken.link = "source file";
    return broken;
  }

  /// The parameter must have this value. A position names the earliest value there that is not
  /// vouched for.
  Finding vouch_by_name(const StaticValue& given) {
    Entry* entry = nullptr;
    for (Entry& each : entries_) {
      if (!is_named(each, given.name)) continue;
      if (entry == nullptr || (entry->is_vouched && entry->stage != each.stage)) entry = &each;
    }
    if (entry == nullptr) {
      return BrokenLink{"static value", fmt::format("the bundle gives `{}` no static value",
                                                    printable(given.name))};
    }
    for (Entry& each : entries_) {
      if (each.stage != entry->stage || !is_named(each, given.name)) continue;
      each.is_vouched = true;
      const bool is_file = given.form == StaticValue::Form::File;
      if (Finding found = compare(each, given, is_file ? given.text : "the one given"))
        return found;
    }
    return std::nullopt;
  }

  /// The names of the parameters that nothing has vouched for, from this stage on.
  std::vector<std::string> unvouched(std::size_t first_stage) const {
    std::vector<std::string> names;
    for (const Entry& entry : entries_) {
      if (entry.is_vouched || entry.stage < first_stage) continue;
      names.push_back("`" + printable(name_of(entry)) + "`");
    }
    return names;
  }

 private:
  struct Entry {
    std::size_t stage = 0;
    Bundle::Static stored{};
    bool is_vouched = false;
    std::string file{};  ///< The one that stands for it.
  };

  bool is_named(const Entry& entry, const std::string& name) const {
    return std::ranges::count(find_parameters(sources_[entry.stage], name),
                              entry.stored.position) != 0;
  }

  std::string name_of(const Entry& entry) const {
    return parameter_name(sources_[entry.stage], entry.stored.position);
  }

  Finding compare(const Entry& entry, const StaticValue& given, const std::string& label) const {
    const Program& source = sources_[entry.stage];
    const TypeId type = parameter_type(source, entry.stored.position);
    const Bytes value = encode_value(source.types, read_static(given, source.types, type));
    if (as_text(value) == as_text(entry.stored.value)) return std::nullopt;
    return BrokenLink{
        "static value",
        fmt::format("{} is not the static value of `{}` (the hashes are of canonical values)",
                    printable(label), printable(name_of(entry))),
        to_hex(sha256(entry.stored.value)), to_hex(sha256(value))};
  }

  std::vector<Program> sources_;
  std::vector<Entry> entries_;
  std::vector<StaticValue> scope_statics_;
};

class OriginAuditor {
 public:
  OriginAuditor(const std::vector<Bundle>& stages, Chain& chain)
      : stages_(stages), first_(stages.front()), chain_(chain), ledger_(stages) {}

  void run() {
    const AuditSettings& settings = chain_.settings;
    for (const std::string& path : settings.source_files) {
      chain_.enter("source file");
      chain_.require_none(compare_file(path));
    }
    if (has_import_ && !has_program_) {
      chain_.enter("source file");
      chain_.leave_unchecked("an import was given without its program, so nothing was compiled");
    }
    chain_.enter("static value");
    std::vector<StaticValue> statics = settings.statics;
    chain_.require_none(compare_scope_statics(ledger_.scope_statics(), statics));
    for (const StaticValue& given : statics) chain_.require_none(ledger_.vouch_by_name(given));
    std::vector<std::string> open = ledger_.unvouched(given_stages_);
    const bool must_fail = !open.empty() && !settings.statics.empty();
    for (const StaticValue& known : ledger_.scope_statics()) {
      if (given_stages_ == 0 && !has_witness_ &&
          std::ranges::count(settings.statics, known.name, &StaticValue::name) == 0) {
        open.push_back("`" + printable(known.name) + "`");
      }
    }
    const std::string message =
        fmt::format("nothing vouches for the static value of {}", fmt::join(open, ", "));
    if (must_fail) Chain::fail(message);
    if (!open.empty()) chain_.leave_unchecked(message);
  }

 private:
  Finding compare_parent(const std::string& name, ByteSpan file) {
    for (std::size_t i = 1; i < stages_.size(); ++i) {
      if (as_text(stages_[i].parent) != as_text(file)) continue;
      given_stages_ = std::max(given_stages_, i);
      return std::nullopt;
    }
    if (stages_.size() == 1) Chain::fail(name + " is a bundle, but this one has no earlier stage");
    return differing(name + " is not an earlier stage of this bundle",
                     sha256(stages_.back().parent), sha256(file));
  }

  Finding compare_file(const std::string& path) {
    const Bytes file = read_input_file(path);
    const std::string name = printable(path);
    if (has_magic(file, kBundleFile)) return compare_parent(name, file);
    Finding as_program;
    const std::vector<Diagnostic> faults = attempt([&] {
      std::vector<StaticValue> statics = ledger_.scope_statics();
      const Input input = load_input(path, file, &policy_named(first_.policy), statics);
      as_program = compare_program(first_, name, input, chain_);
      if (as_program) return;
      ledger_.vouch_for_bound(input.bound);
      has_witness_ |= has_magic(file, kWitnessFile);
    });
    const bool is_program = faults.empty() && !as_program;
    if (is_program || is_import(first_, file)) {
      (is_program ? has_program_ : has_import_) = true;
      return std::nullopt;
    }
    Finding as_value = ledger_.vouch_by_file(path, file);
    if (!as_value || (!faults.empty() && !is_input(path, file))) return as_value;
    if (faults.empty()) return as_program;
    const std::string cause = render(faults.front());
    return BrokenLink{"source file", cause.substr(0, cause.find('\n'))};
  }

  const std::vector<Bundle>& stages_;
  const Bundle& first_;
  Chain& chain_;
  StaticLedger ledger_;
  std::size_t given_stages_ = 0;  ///< How many are inside a parent that is a source file.
  bool has_program_ = false;
  bool has_import_ = false;
  bool has_witness_ = false;  ///< It holds its scope, so it vouches for the static values too.
};

}  // namespace

void audit_origin(const std::vector<Bundle>& stages, Chain& chain) {
  if (chain.settings.source_files.empty() && chain.settings.statics.empty()) return;
  chain.enter("source file");
  if (!stages[0].wasm_module.empty()) return audit_wasm_origin(stages[0], chain);
  OriginAuditor(stages, chain).run();
}

Finding compare_scope_statics(const std::vector<StaticValue>& recorded,
                              std::vector<StaticValue>& given) {
  for (const StaticValue& known : recorded) {
    const auto found = std::ranges::find(given, known.name, &StaticValue::name);
    if (found == given.end()) continue;
    const TypeId type = known.text == "true" || known.text == "false" ? kBool : kI64;
    if (read_static(*found, {}, type).bits() != read_static(known, {}, type).bits()) {
      return BrokenLink{"static value",
                        fmt::format("the scope was made with another `{}`", printable(known.name)),
                        printable(found->text), printable(known.text)};
    }
    given.erase(found);
  }
  return std::nullopt;
}

}  // namespace stagecraft
