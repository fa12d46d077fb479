// The vectors that lock specializations and policy records.
#include <fmt/core.h>

#include <array>
#include <boost/algorithm/string/split.hpp>

#include "artifacts/files.h"
#include "audit/vectors/tally.h"
#include "core/codec.h"
#include "core/printer.h"
#include "core/warnings.h"
#include "corevm/assembly.h"
#include "driver/derivation_report.h"
#include "driver/pipeline.h"
#include "driver/request.h"

namespace stagecraft::vectors {
namespace {

/// The locked fields of the result, or the refusal.
Document specialize_vector(const Document& vector, const Policy& policy, const Settings& settings,
                           bool with_bytes) {
  const Bytes source = hex_field(vector, "source_hex");
  try {
    const Input input = load_input({}, source, &policy);
    const Derivation derivation = derive(input, make_request(input, settings));
    Document found = Document::parse(describe_derivation(derivation).text());
    found.erase("policy");
    for (const BudgetField& field : policy.budget_fields) {
      if (!is_locked(policy, field.counter)) found["usage"].erase(std::string(field.name));
    }
    if (with_bytes) {
      found["residual_entry"] = entry_of(derivation.result.residual).wire_id;
      found["residual_hex"] = to_hex(derivation.result.residual_bytes);
    }
    return found;
  } catch (const Refusal& refusal) {
    return {{"policy_hash", to_hex(policy_hash(policy))}, {"refusal", refusal.code()}};
  }
}

void add_budgets(Settings& settings, const std::string& prefix, const Document& fields) {
  for (const auto& field : fields.items()) {
    if (!field.value().is_number_unsigned()) {
      refuse("InvalidVectorFile",
             fmt::format("the budget {} must be a whole number", Json(field.key()).text()));
    }
    settings.budgets.push_back({prefix + field.key(), field.value().get<std::uint64_t>()});
  }
}

/// From the members "b0", "r0a" and "r1" that `holder` has.
void add_budget_groups(Settings& settings, const Document& holder) {
  add_budgets(settings, "b0.", holder.value("b0", Document::object()));
  add_budgets(settings, "r0a.", holder.value("r0a", Document::object()));
  add_budgets(settings, "", holder.value("r1", Document::object()));
}

Settings slots_and_pins(const Document& vector) {
  Settings settings;
  for (const Document& pin : vector.value("pins", Document::array())) {
    if (!pin.is_string()) refuse("InvalidVectorFile", R"("pins" must hold strings)");
    settings.pins.push_back(pin.get<std::string>());
  }
  const Document slots = vector.value("slots", Document::array());
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (!slots.at(i).contains("value_hex")) continue;
    settings.statics.push_back({std::to_string(i),
                                std::string(as_text(hex_field(slots.at(i), "value_hex"))),
                                StaticValue::Form::Canonical});
  }
  return settings;
}

/// Naux wraps each figure as {"value": ..., "status": ...}.
Document bare_values(const Document& wrapped) {
  if (!wrapped.is_object()) return wrapped;
  if (wrapped.contains("value")) return wrapped.at("value");
  Document bare = Document::object();
  for (const auto& item : wrapped.items()) bare[item.key()] = bare_values(item.value());
  return bare;
}

Document lines_of(std::string text) {
  while (text.ends_with('\n')) text.pop_back();
  std::vector<std::string> lines;
  return boost::algorithm::split(lines, text, [](char byte) { return byte == '\n'; });
}

/// The keys that a case is recorded from.
constexpr std::array kOriginKeys{"input", "static", "load_as"};

Document origin_of(const Document& entry) {
  Document origin = Document::object();
  for (const char* key : kOriginKeys) {
    if (entry.contains(key)) origin[key] = entry.at(key);
  }
  return origin;
}

std::vector<StaticValue> case_statics(const Document& entry, const std::string& folder) {
  std::vector<StaticValue> statics;
  const Document given = entry.value("static", Document::object());
  for (const auto& item : given.items()) {
    const std::string text = item.value().is_string() ? item.value().get<std::string>() : "";
    if (text.starts_with('@')) {
      statics.push_back({item.key(), folder + text.substr(1), StaticValue::Form::File});
    } else {
      statics.push_back({item.key(), item.value().dump(), StaticValue::Form::Literal});
    }
  }
  return statics;
}

/// Copies a new case's `input` into it as canonical bytes, so that the case goes on testing the
/// policies whatever becomes of that file or of the front end.
void freeze_case(Document& entry, const std::string& vector_file) {
  const std::string folder = vector_file.substr(0, vector_file.rfind('/') + 1);
  const std::string path = folder + entry.at("input").get<std::string>();
  std::vector<StaticValue> statics = case_statics(entry, folder);
  const Input input = load_input(path, read_input_file(path),
                                 &policy_named(entry.value("load_as", "r1-s5")), statics);
  const WarningLog unheard;  // In a JSON file, a list cannot be taken for text.
  const Slots slots = bind_statics(input, statics);
  entry["recorded_from"] = origin_of(entry);
  if (input.package) {
    entry["program"] = lines_of(corevm::disassemble(input.package->bytecode));
    entry["source_hex"] = to_hex(corevm::encode_bytecode(input.package->bytecode));
    return;
  }
  const Program& program = input.program();
  const Bytes source = encode_program(program);
  entry["program"] = lines_of(print_program(program));
  entry["source_hex"] = to_hex(source);
  entry.erase("slots");
  for (const std::optional<Value>& slot : slots) {
    Document& added = entry["slots"].emplace_back(Document::object());
    if (slot) added["value_hex"] = to_hex(encode_value(program.types, *slot));
  }
  const Program nameless = decode_program(source);
  for (const Pin& pin : input.unit().pins) entry["pins"].push_back(pin_name(nameless, pin));
}

/// The first key that has been edited since the case was recorded, or null.
const char* edited_key(const Document& entry) {
  const Document recorded = entry.value("recorded_from", Document::object());
  for (const char* key : kOriginKeys) {
    if (entry.value(key, Document()) != recorded.value(key, Document())) return key;
  }
  return nullptr;
}

void check_case(const Document& entry) {
  check_shape(entry,
              {{"name", JsonType::string, true},
               {"input", JsonType::string, !entry.contains("source_hex")},
               {"static", JsonType::object},
               {"load_as", JsonType::string},
               {"budgets", JsonType::object},
               {"recorded_from", JsonType::object},
               {"program", JsonType::array},
               {"source_hex", JsonType::string},
               {"slots", JsonType::array},
               {"pins", JsonType::array},
               {"expected", JsonType::object}},
              OtherKeys::Refused);
  for (const char* key : {"budgets", "expected"}) {
    const Document by_policy = entry.value(key, Document::object());
    for (const auto& item : by_policy.items()) {
      const std::string_view name = policy_named(item.key()).name;
      if (name != item.key() || !item.value().is_object()) {
        refuse("InvalidVectorFile",
               fmt::format(R"("{}" must have an object under "{}")", key, name));
      }
    }
  }
}

/// For a policy that a file lacks. Only those of the first release are in every recorded file.
bool is_left_for_later(const Policy& policy, const Tally& tally) {
  if (tally.is_recording() || &policy <= &policy_named("r1-s5")) return false;
  warn("UnrecordedPolicy", fmt::format("results under {} are missing", policy.name),
       {.file = tally.result().path}, "`specialize vectors --record` adds them");
  return true;
}

void run_case(Document& entry, Tally& tally) {
  check_case(entry);
  const std::string name = entry.at("name");
  if (!entry.contains("source_hex")) {
    if (!tally.is_recording()) {
      return tally.fail(name, "the case is not recorded", "run `specialize vectors --record`");
    }
    freeze_case(entry, tally.result().path);
  } else if (const char* key = edited_key(entry)) {
    return tally.fail(name, fmt::format("\"{}\" has changed since the case was recorded", key),
                      "undo the change, or add a new case and record that");
  }
  for (const Policy& policy : policies()) {
    const std::string policy_name(policy.name);
    if (!entry["expected"].contains(policy_name) && is_left_for_later(policy, tally)) continue;
    Settings settings = slots_and_pins(entry);
    add_budgets(settings, "",
                entry.value("budgets", Document::object()).value(policy_name, Document::object()));
    budgets_for(policy, settings);  // A mistyped field must not be recorded as a refusal to expect.
    const Document found = specialize_vector(entry, policy, settings, false);
    tally.compare_or_record(name + " under " + policy_name, entry["expected"][policy_name], found);
  }
}

/// The hash of R1-S1 to R1-S3 leaves out switches and defaults, so they are locked one by one.
Document policy_record(const Policy& policy) {
  const Admits& admits = policy.admits;
  const ExactRules& rules = policy.rules;
  Document record{{"name", policy.name},
                  {"hash", to_hex(policy_hash(policy))},
                  {"version", version_text(policy.version)},
                  {"strategy", policy.strategy},
                  {"admits",
                   {{"aggregates", admits.aggregates},
                    {"arrays", admits.arrays},
                    {"whole_profile", admits.whole_profile},
                    {"profile", admits.profile},
                    {"recursive_components", admits.recursive_components.value_or(0)}}},
                  {"rules",
                   {{"shares_aliases", rules.shares_aliases},
                    {"unfolding", rules.unfolding},
                    {"helper_depth", rules.helper_depth},
                    {"keeps_static_open", rules.keeps_static_open},
                    {"counts_steps_only", rules.counts_steps_only}}}};
  for (const BudgetValue& budget : named_budgets(policy, policy.defaults)) {
    record["defaults"][budget.field] = budget.value;
  }
  for (const BudgetField& field : policy.budget_fields) {
    record["refusals"][std::string(field.name)] = field.refusal;
  }
  return record;
}

}  // namespace

void run_case_file(Document& file, Tally& tally) {
  for_each_entry(file.at("cases"), [&](Document& entry) { run_case(entry, tally); });
}

void run_policy_file(Document& file, Tally& tally) {
  Document& locked = file.at("policies");
  for (std::size_t i = 0; i < std::max(locked.size(), policies().size()); ++i) {
    const std::string name = fmt::format("policy {}", i + 1);
    if (i < policies().size()) {
      if (i >= locked.size() && is_left_for_later(policies()[i], tally)) continue;
      tally.compare_or_record(name, locked[i], policy_record(policies()[i]));
    } else {
      tally.fail(name, "a released policy is missing from this build");
    }
  }
}

void run_specializer_vector(const Document& vector, Tally& tally) {
  check_shape(vector,
              {{"name", JsonType::string, true},
               {"policy", JsonType::string, true},
               {"expected", JsonType::object, true},
               {"slots", JsonType::array},
               {"pins", JsonType::array},
               {"budgets", JsonType::object},
               {"budget_cases", JsonType::array}},
              OtherKeys::Allowed);
  const std::string name = vector.at("name");
  const Policy& policy = policy_named(vector.at("policy").get<std::string>());
  Settings settings = slots_and_pins(vector);
  add_budget_groups(settings, vector.value("budgets", Document::object()));
  const Document found = specialize_vector(vector, policy, settings, true);
  tally.compare(name, bare_values(vector.at("expected")), found);

  std::size_t number = 0;
  for (const Document& rerun : vector.value("budget_cases", Document::array())) {
    Settings changed = settings;
    add_budget_groups(changed, rerun);
    const Document outcome = bare_values(rerun.at("outcome"));
    Document expected{{"refusal", outcome}};
    if (outcome == "same result") {
      expected = {{"residual_hash", found.value("residual_hash", "a result")},
                  {"usage", found.value("usage", Document())}};
    }
    tally.compare(fmt::format("{}, budget case {}", name, ++number), expected,
                  specialize_vector(vector, policy, changed, false));
  }
}

}  // namespace stagecraft::vectors
