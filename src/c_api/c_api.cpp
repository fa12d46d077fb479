#include <fmt/format.h>

#include <limits>
#include <map>

#include "audit/audit_report.h"
#include "core/text.h"
#include "driver/failure.h"
#include "specializer/widening/deep_stack.h"
#include "stagecraft/c.h"
#include "stagecraft/stagecraft.h"

namespace stagecraft::c_api {

/// The one base of every object, so that a `void*` can be freed.
struct Object {
  Object() = default;
  Object(const Object&) = default;
  virtual ~Object() = default;
};

template <class T>
struct Holder : Object {
  explicit Holder(T held, std::string noted = {})
      : value(std::move(held)), warnings(std::move(noted)) {}

  T value;
  std::string warnings;
};

struct AllSettings {
  std::string policy{};
  Settings request{};
  bool exceptions = false;
  bool simd = false;
  unsigned jobs = 0;
  std::optional<std::uint32_t> stack_budget{};  ///< Without one, a bundle keeps its own.
  std::optional<std::uint64_t> fuel{};
  std::vector<std::string> disabled_passes{};
  std::string c_prefix{};
  AuditSettings audit{};
};

}  // namespace stagecraft::c_api

using stagecraft::c_api::Holder;

struct stagecraft_error : Holder<std::map<std::string, std::string>> {
  using Holder::Holder;
};
struct stagecraft_settings : Holder<stagecraft::c_api::AllSettings> {
  using Holder::Holder;
};
struct stagecraft_source : Holder<stagecraft::Source> {
  using Holder::Holder;
};
struct stagecraft_residual : Holder<stagecraft::Residual> {
  using Holder::Holder;
};
struct stagecraft_bytes : Holder<std::string> {
  using Holder::Holder;
};

namespace stagecraft::c_api {
namespace {

std::map<std::string, std::string> parts_of(const Error& error) {
  return {{"code", error.code},
          {"message", error.message},
          {"file", error.file},
          {"line", std::to_string(error.line)},
          {"column", std::to_string(error.column)},
          {"remedy", error.remedy},
          {"text", error.text}};
}

/// Made beforehand, since there may be no memory for it when it is needed.
stagecraft_error no_memory(parts_of({.code = "OutOfMemory",
                                     .message = "there is not enough memory",
                                     .text = "there is not enough memory\n"}));

struct Failed {
  Error error;
};

stagecraft_error* guarded(const auto& work) noexcept {
  try {
    std::optional<Error> error;
    const std::vector<Diagnostic> faults = attempt([&] {
      try {
        work();
      } catch (const Failed& failed) {
        error = failed.error;
      }
    });
    if (!faults.empty())
      error = {.code = faults[0].code,
               .message = faults[0].message,
               .remedy = faults[0].remedy,
               .text = render_all(faults)};
    return error ? new stagecraft_error(parts_of(*error)) : nullptr;
  } catch (const std::bad_alloc&) {
    return &no_memory;
  }
}

/// Input may nest more deeply than a host's thread has stack for.
stagecraft_error* guarded_on_own_stack(const auto& work) noexcept {
  return guarded([&] { widening::run_on_deep_stack(work); });
}

template <class T>
T value_of(Result<T> result, std::string* warnings = nullptr) {
  if (!result) throw Failed{result.error()};
  for (const Warning& warning : result.warnings()) {
    if (warnings != nullptr) *warnings += warning.text;
  }
  return *std::move(result);
}

template <class T>
T* given(T* pointer, const char* name) {
  if (pointer == nullptr) refuse("WrongUsage", fmt::format("`{}` is NULL", name));
  return pointer;
}

template <class T>
T*& cleared(T** out, const char* name) {
  return *given(out, name) = nullptr;
}

std::string_view text_at(const void* data, std::size_t size) {
  return size == 0 ? std::string_view()
                   : std::string_view(static_cast<const char*>(given(data, "data")), size);
}

const AllSettings& all_of(const stagecraft_settings* settings) {
  static const AllSettings none;
  return settings == nullptr ? none : settings->value;
}

template <class Number>
Number number_in(const std::string& option, std::string_view text) {
  if (const std::optional<Number> number = parse_whole<Number>(text)) return *number;
  refuse("WrongUsage", fmt::format("{} takes a whole number from 0 to {}, not {}", option,
                                   std::numeric_limits<Number>::max(), printable_name(text)));
}

void set_option(AllSettings& all, const std::string& option, const std::string& value) {
  WasmSettings& wasm = all.request.wasm;
  const std::map<std::string, std::string*> texts{
      {"policy", &all.policy},       {"entry", &wasm.entry},
      {"export", &wasm.export_name}, {"init", &wasm.init},
      {"prefix", &all.c_prefix},     {"wasm", &all.audit.module_file},
      {"c", &all.audit.c_file},      {"expect", &all.audit.expected_hash}};
  const std::map<std::string, std::vector<std::string>*> lists{
      {"pin", &all.request.pins},
      {"dir", &wasm.folders},
      {"env", &wasm.variables},
      {"disable-pass", &all.disabled_passes},
      {"source", &all.audit.source_files},
      {"allow-policy", &all.audit.allowed_policies}};
  const std::map<std::string, bool*> flags{{"explain", &all.request.explain},
                                           {"debug", &all.request.debug},
                                           {"exceptions", &all.exceptions},
                                           {"simd", &all.simd},
                                           {"strict", &all.audit.strict}};
  // An empty hash, as from an unset variable, must not pass for no hash at all.
  if (value.empty() && !flags.contains(option))
    refuse("WrongUsage", "the option " + printable_name(option) + " has no value");
  if (flags.contains(option)) {
    *flags.at(option) = true;
  } else if (texts.contains(option)) {
    *texts.at(option) = value;
  } else if (lists.contains(option)) {
    lists.at(option)->push_back(value);
  } else if (option == "fuel") {
    all.fuel = number_in<std::uint64_t>(option, value);
  } else if (option == "jobs") {
    all.jobs = number_in<std::uint16_t>(option, value);
  } else if (option == "stack-budget") {
    all.stack_budget = number_in<std::uint32_t>(option, value);
  } else if (option == "budget") {
    const std::size_t equals = value.find('=');
    all.request.budgets.push_back(
        {value.substr(0, equals),
         number_in<std::uint64_t>("budget FIELD=N", value.substr(equals + 1))});
  } else {
    refuse("WrongUsage", "there is no option " + printable_name(option));
  }
}

std::string emitted(const stagecraft_residual& held, const std::string& format,
                    const AllSettings& all) {
  static const std::map<std::string, Format> formats{{"c", Format::C},
                                                     {"h", Format::CHeader},
                                                     {"mjs", Format::JavaScriptLoader},
                                                     {"d.mts", Format::TypeScriptDeclarations},
                                                     {"py", Format::PythonLoader},
                                                     {"interface", Format::Interface},
                                                     {"wat", Format::Wat},
                                                     {"flow", Format::Flow},
                                                     {"dot", Format::Dot},
                                                     {"json", Format::Report}};
  const Residual& residual = held.value;
  const ModuleSettings own = residual.module_settings();
  const ModuleSettings settings{all.exceptions || own.exceptions,
                                all.stack_budget.value_or(own.stack_budget),
                                all.fuel.value_or(own.fuel),
                                all.disabled_passes,
                                all.c_prefix,
                                all.simd || own.simd,
                                all.jobs};
  if (formats.contains(format)) return value_of(emit_text(residual, formats.at(format), settings));
  if (format == "wasm") return std::string(as_text(value_of(emit(residual, settings))));
  if (format == "bundle") return std::string(as_text(value_of(bundle(residual, settings))));
  if (format == "core") return residual.text();
  if (format == "remarks") return fmt::to_string(fmt::join(residual.remarks(), "\n"));
  if (format == "warnings") return held.warnings;
  refuse("WrongUsage", "there is no format " + printable_name(format));
}

}  // namespace
}  // namespace stagecraft::c_api

using namespace stagecraft;
using namespace stagecraft::c_api;

void stagecraft_free(void* object) {
  if (object != &no_memory) delete static_cast<Object*>(object);
}

const char* stagecraft_error_part(const stagecraft_error* error, const char* part) {
  if (error == nullptr || part == nullptr) return nullptr;
  for (const auto& [name, text] : error->value) {
    if (name == part) return text.c_str();
  }
  return nullptr;
}

const char* stagecraft_bytes_data(const stagecraft_bytes* bytes) {
  return bytes == nullptr ? "" : bytes->value.c_str();
}

size_t stagecraft_bytes_size(const stagecraft_bytes* bytes) {
  return bytes == nullptr ? 0 : bytes->value.size();
}

stagecraft_error* stagecraft_settings_new(stagecraft_settings** settings) {
  return guarded([&] {
    stagecraft_settings*& out = cleared(settings, "settings");
    out = new stagecraft_settings(AllSettings{});
  });
}

stagecraft_error* stagecraft_settings_set(stagecraft_settings* settings, const char* option,
                                          const char* value) {
  return guarded([&] {
    set_option(given(settings, "settings")->value, given(option, "option"),
               value == nullptr ? "" : value);
  });
}

stagecraft_error* stagecraft_settings_static(stagecraft_settings* settings, const char* name,
                                             const void* data, size_t size) {
  return guarded([&] {
    std::vector<StaticValue>& statics = given(settings, "settings")->value.request.statics;
    StaticValue fixed{given(name, "name"), std::string(text_at(data, size))};
    std::erase_if(statics, [&](const StaticValue& earlier) { return earlier.name == name; });
    statics.push_back(std::move(fixed));
  });
}

stagecraft_error* stagecraft_load(const char* path, const void* contents, size_t size,
                                  const stagecraft_settings* settings, stagecraft_source** source) {
  return guarded_on_own_stack([&] {
    stagecraft_source*& out = cleared(source, "source");
    const std::string& policy = all_of(settings).policy;
    std::string warnings;
    Source loaded = value_of(
        contents == nullptr ? load(given(path, "path"), policy)
                            : load_contents(given(path, "path"), text_at(contents, size), policy),
        &warnings);
    out = new stagecraft_source(std::move(loaded), std::move(warnings));
  });
}

stagecraft_error* stagecraft_specialize(const stagecraft_source* source,
                                        const stagecraft_settings* settings,
                                        stagecraft_residual** residual) {
  return guarded_on_own_stack([&] {
    stagecraft_residual*& out = cleared(residual, "residual");
    std::string warnings = given(source, "source")->warnings;
    Residual made = value_of(specialize(source->value, all_of(settings).request), &warnings);
    out = new stagecraft_residual(std::move(made), std::move(warnings));
  });
}

stagecraft_error* stagecraft_emit(const stagecraft_residual* residual, const char* format,
                                  const stagecraft_settings* settings, stagecraft_bytes** bytes) {
  return guarded_on_own_stack([&] {
    stagecraft_bytes*& out = cleared(bytes, "bytes");
    out = new stagecraft_bytes(
        emitted(*given(residual, "residual"), given(format, "format"), all_of(settings)));
  });
}

stagecraft_error* stagecraft_audit(const void* bundle, size_t size,
                                   const stagecraft_settings* settings, stagecraft_bytes** report) {
  return guarded_on_own_stack([&] {
    if (report != nullptr) *report = nullptr;
    AuditSettings wanted = all_of(settings).audit;
    wanted.statics = all_of(settings).request.statics;
    const std::vector<AuditedFile> audits{{"", audit(as_bytes(text_at(bundle, size)), wanted)}};
    if (report != nullptr) *report = new stagecraft_bytes(audits_json(audits).text());
    if (!audits[0].report.passed()) throw Refusal(audit_failures(audits));
  });
}

const char* stagecraft_version() { return version().data(); }
