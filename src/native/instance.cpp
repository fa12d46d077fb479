// The header, and the functions that make, describe and end an instance.
#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

#include "core/state.h"
#include "lower/runtime.h"
#include "native/plan.h"
#include "wasm/loader_surface.h"

namespace stagecraft::native {
namespace {

using fmt::format;

/// In this text `$` stands for the prefix.
std::string with_prefix(const Plan& plan, const char* text) {
  return boost::replace_all_copy(std::string(text), "$", plan.surface.prefix);
}

std::string error_members(const Plan& plan) {
  std::string text =
      "  int code; /* 1 Overflow, 2 Bounds, 3 DivisionByZero, 4 a declared error, 5 "
      "StackExhausted,\n"
      "               6 FuelExhausted, 7 StaleCell, 8 OutOfMemory, 9 Host */\n"
      "  const char *name;\n"
      "  uint32_t id; /* Of a declared error: its position among the declarations. */\n"
      "  int raised;  /* Of Host: what the host function raised. */\n"
      "  /* With --debug, the place in the interpreter and in the guest. Otherwise 0 and \"\". */\n"
      "  const char *file, *guest;\n"
      "  uint32_t line, column;\n"
      "  uint32_t site; /* A number for that place. */\n";
  const std::string& payloads = plan.surface.payload_members;
  return payloads.empty() ? text : text + "  union {\n" + payloads + "  } payload;\n";
}

std::string own_members(const Plan& plan) {
  std::string text = "    uint32_t status;\n";
  for (std::size_t at = 0; at < plan.module.globals.size(); ++at)
    text += format("    {} g{};\n", variable_type(plan.module.globals[at].type), at);
  if (plan.has_scraps) text += "    void *scraps;\n";
  if (plan.memory == Memory::Growing)
    text += "    unsigned char *memory;\n    uint32_t pages, capacity;\n";
  if (plan.memory == Memory::Fixed)
    text += format("    alignas(8) unsigned char memory[{}];\n", plan.module.static_bytes);
  return text;
}

/// Visits the head of each function that gives a variable of the state, and its position.
template <class Visit>
void for_each_state_function(Plan& plan, const Visit& visit) {
  Surface& surface = plan.surface;
  for (std::size_t at = 0; at < surface.state_functions.size(); ++at) {
    const std::string& name = surface.state_functions[at];
    if (name.empty()) continue;
    const StateVariable& variable = surface.program.state[at];
    const Type& type = surface.program.types[variable.initial.type()];
    const bool is_array = type.kind == TypeKind::Array;
    visit(
        format("{0}_API {1} *{2}({0}_instance *in{3})", surface.prefix,
               surface.type_name(is_array ? type.element : variable.initial.type(), variable.name),
               name, is_array ? ", size_t *count" : ""),
        at, is_array);
  }
}

std::string write_table(const std::string& name, std::size_t size, const Bytes& data) {
  const auto is_set = [](std::uint8_t byte) { return byte != 0; };
  const auto first = static_cast<std::size_t>(std::ranges::find_if(data, is_set) - data.begin());
  std::string text = format("static const alignas(8) unsigned char {}[{}] = {{", name, size);
  text += first == data.size() ? "0" : format("[{}] =", first);
  for (std::size_t at = first; at < data.size(); ++at)
    fmt::format_to(std::back_inserter(text), "{}{},", (at - first) % 24 == 0 ? "\n" : "", data[at]);
  return text + "};\n\n";
}

std::string write_init(const Plan& plan) {
  const flow::Module& module = plan.module;
  const std::string table = plan.surface.prefix + "_constants";
  const std::size_t size = plan.memory == Memory::Constant
                               ? module.static_bytes
                               : std::max<std::size_t>(module.data.size(), 1);
  std::string text = write_table(table, size, module.data);
  text += with_prefix(plan,
                      "$_API bool $_init($_instance *in, const $_host *host) {\n"
                      "  memset(in, 0, sizeof *in);\n"
                      "  if (host != NULL) in->host = *host;\n");
  for (std::size_t at = 0; at < module.globals.size(); ++at) {
    if (module.globals[at].initial != 0)
      text += format("  in->own.g{} = {};\n", at, module.globals[at].initial);
  }
  if (plan.memory == Memory::Growing) {
    text += format(
        "  if (grow(&in->own.memory, &in->own.pages, &in->own.capacity, {}, UINT32_MAX) != 0) "
        "return false;\n",
        (module.static_bytes + flow::kPageBytes - 1) / flow::kPageBytes);
  }
  if (plan.memory != Memory::Constant)
    text += format("  memcpy(in->own.memory, {0}, sizeof {0});\n", table);
  text += with_prefix(plan, "  return true;\n}\n\n$_API void $_end($_instance *in) {\n");
  if (plan.memory == Memory::Growing) text += "  free(in->own.memory);\n";
  if (plan.has_scraps) text += "  freeScraps(&in->own.scraps);\n";
  return text + "}\n\n";
}

std::string write_describe(Plan& plan) {
  std::string text = with_prefix(
      plan, "static STAGECRAFT_APART int $_describe($_instance *in, uint32_t status) {\n");
  // A switch, since a table of pointers would need relocating and so be writable data.
  text += "  in->error.code = status % 256;\n  in->error.id = status / 256;\n  switch (status) {\n";
  const auto add = [&](std::size_t status, std::string_view name) {
    text += format("    case {}: in->error.name = {}; break;\n", status, c_string(name));
  };
  for (std::size_t code = 0; code < loader::kErrorKinds.size(); ++code) {
    if (*loader::kErrorKinds[code] != '\0') add(code, loader::kErrorKinds[code]);
  }
  add(kHostErrorCode, "Host");
  for (std::size_t tag = index_of(ErrorTag::FirstUser); tag < plan.module.errors.size(); ++tag)
    add(status_of(id_at<ErrorTag>(tag)), plan.module.errors[tag].name);
  text +=
      "  }\n  in->error.file = in->error.guest = \"\";\n  in->error.line = in->error.column = "
      "in->error.site = 0;\n";
  if (plan.is_debug) {
    text +=
        "  static const struct { uint32_t site, line, column; const char *file, *guest; } sites[] "
        "= {\n";
    for (const OriginId site : plan.module.sites) {
      const Place& place = plan.places[site];
      text += format("    {{{}, {}, {}, {}, {}}},\n", index_of(site), place.line, place.column,
                     c_string(place.file), c_string(plan.places.guest(site)));
    }
    text += format(R"(    {{0, 0, 0, "", ""}}}};
  if (status != {}) in->error.site = in->own.g0;
  for (size_t at = 0; at < sizeof sites / sizeof *sites; ++at) {{
    if (sites[at].site != in->error.site) continue;
    in->error.file = sites[at].file;
    in->error.guest = sites[at].guest;
    in->error.line = sites[at].line;
    in->error.column = sites[at].column;
  }}
)",
                   status_of(flow::kOutOfFuel));
  }
  return text + "  return in->error.code;\n}\n\n";
}

}  // namespace

std::string write_header(Plan& plan) {
  Surface& surface = plan.surface;
  std::string hosts;
  for (std::size_t at = 0; at < surface.imports.size(); ++at) {
    hosts +=
        format("  {} (*{})(void *user{});\n", surface.type_name(surface.program.imports[at].result),
               surface.imports[at].name, surface.imports[at].declared);
  }
  std::string functions;
  if (!hosts.empty()) {
    functions +=
        with_prefix(plan,
                    "/* In a host function: it ends with the error Host when it returns. */\n"
                    "$_API void $_raise($_instance *instance, int raised);\n\n");
  }
  if (!surface.program.state.empty()) {
    functions += with_prefix(plan,
                             "/* All of the state, and each variable. The pointers last until the "
                             "next call of an entry. */\n"
                             "$_API void *$_state($_instance *in, size_t *bytes);\n");
    for_each_state_function(
        plan, [&](const std::string& head, std::size_t, bool) { functions += head + ";\n"; });
    functions += "\n";
  }
  functions += "/* An entry gives 0, or the code that it leaves in `instance->error`. */\n";
  for (const Signature& entry : surface.entries)
    functions += format("{0}_API int {1}({0}_instance *instance{2});\n", surface.prefix, entry.name,
                        entry.declared);
  return format(R"(#ifndef {0}_H
#define {0}_H

#include <stdalign.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifndef {0}_API
#define {0}_API
#endif

#ifdef __cplusplus
extern "C" {{
#endif

{1}typedef struct {0}_host {{
  void *user;
{2}}} {0}_host;

typedef struct {0}_error {{
{3}}} {0}_error;

/* One thread at a time may use it, and a host function must not call an entry on it. */
typedef struct {0}_instance {{
  {0}_error error; /* Of the last call that failed. */
  {0}_host host;
  struct {{
{4}  }} own; /* Not for the host. */
}} {0}_instance;

/* Gives NULL without memory. `host` is copied, and may be NULL if there are no host functions. */
{0}_API {0}_instance *{0}_new(const {0}_host *host);
{0}_API void {0}_free({0}_instance *instance);
/* The same in the caller's storage. Define {0}_NO_MALLOC to leave the two above out. */
{0}_API bool {0}_init({0}_instance *instance, const {0}_host *host);
{0}_API void {0}_end({0}_instance *instance);

{5}
#ifdef __cplusplus
}}
#endif

#endif
)",
                surface.prefix, surface.declarations, hosts, error_members(plan), own_members(plan),
                functions);
}

std::string write_instance(Plan& plan) {
  std::string text =
      write_init(plan) + write_describe(plan) + with_prefix(plan, R"(#ifndef $_NO_MALLOC
$_API $_instance *$_new(const $_host *host) {
  $_instance *const in = malloc(sizeof *in);
  if (in != NULL && $_init(in, host)) return in;
  free(in);
  return NULL;
}

$_API void $_free($_instance *in) {
  if (in != NULL) $_end(in);
  free(in);
}
#endif

)");
  if (!plan.surface.imports.empty()) {
    text += format(
        "{0}_API void {0}_raise({0}_instance *in, int raised) {{\n"
        "  in->error.raised = raised;\n  in->own.status = {1};\n}}\n\n",
        plan.surface.prefix, kHostErrorCode);
  }
  const Program& program = plan.surface.program;
  if (program.state.empty()) return text;
  const auto give = [&](const std::string& head, std::string_view size_name, std::size_t size,
                        std::size_t offset) {
    text += head + " {\n";
    if (!size_name.empty()) text += format("  if ({0} != NULL) *{0} = {1};\n", size_name, size);
    text +=
        format("  return (void *)&in->own.memory[{}];\n}}\n\n", plan.module.state_address + offset);
  };
  give(with_prefix(plan, "$_API void *$_state($_instance *in, size_t *bytes)"), "bytes",
       plan.module.state_bytes, 0);
  const StateLayout layout = lay_out_state(program);
  for_each_state_function(plan, [&](const std::string& head, std::size_t at, bool is_array) {
    give(head, is_array ? "count" : "", program.state[at].length, layout.offsets[at]);
  });
  return text;
}

}  // namespace stagecraft::native
