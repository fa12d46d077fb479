#include "audit/audit_statics.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/codec.h"
#include "driver/failure.h"
#include "driver/request.h"
#include "driver/task_input.h"

namespace stagecraft {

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

StaticLedger::StaticLedger(const std::vector<Bundle>& stages) {
  for (const Bundle& stage : stages) {
    for (const Bundle::Static& stored : stage.statics)
      entries_.push_back({sources_.size(), stored});
    sources_.push_back(restore_program(stage.source));
  }
  scope_statics_ = recorded_statics(stages.front(), sources_.front());
}

std::string StaticLedger::name_of(const Entry& entry) const {
  return parameter_name(sources_[entry.stage], entry.stored.position);
}

Finding StaticLedger::compare(const Entry& entry, const StaticValue& given,
                              const std::string& label) const {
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

void StaticLedger::vouch_for_bound(const Slots& bound) {
  for (Entry& entry : entries_) {
    const std::size_t position = entry.stored.position;
    entry.is_vouched |= entry.stage == 0 && position < bound.size() && bound[position];
  }
}

Finding StaticLedger::vouch_by_file(const std::string& path, const Bytes& contents) {
  const StaticValue given{path, std::string(as_text(contents))};
  Finding mismatch;
  for (Entry& entry : entries_) {
    if (!entry.file.empty() && entry.file != path) continue;
    Finding found;
    if (!attempt([&] { found = compare(entry, given, path); }).empty()) continue;
    if (!found) {
      entry.is_vouched = true;
      entry.file = path;
      return std::nullopt;
    }
    if (!mismatch) mismatch = std::move(found);
  }
  BrokenLink broken = mismatch.value_or(BrokenLink{
      .message = printable(path) + " is neither the bundle's program nor a static value"});
  broken.link = "source file";
  return broken;
}

Finding StaticLedger::vouch_by_name(const StaticValue& given) {
  Entry* entry = nullptr;
  for (Entry& each : entries_) {
    if (find_parameter(sources_[each.stage], given.name) != each.stored.position) continue;
    if (entry == nullptr || entry->is_vouched) entry = &each;
  }
  if (entry == nullptr) {
    return BrokenLink{"static value",
                      fmt::format("the bundle gives `{}` no static value", printable(given.name))};
  }
  entry->is_vouched = true;
  return compare(*entry, given,
                 given.form == StaticValue::Form::File ? given.text : "the one given");
}

std::vector<std::string> StaticLedger::unvouched(std::size_t first_stage) const {
  std::vector<std::string> names;
  for (const Entry& entry : entries_) {
    if (entry.is_vouched || entry.stage < first_stage) continue;
    names.push_back("`" + printable(name_of(entry)) + "`");
  }
  return names;
}

}  // namespace stagecraft
