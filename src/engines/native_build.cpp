// Writes the C that stands between the runner and each job's header, and compiles it all.
#include <fmt/format.h>

#include <cstring>
#include <fstream>
#include <map>

#include "core/abi.h"
#include "engines/native_engine.h"
#include "native/emit_c.h"
#include "native/surface.h"

namespace stagecraft::engines {
namespace {

constexpr std::string_view kNativeRunner =
#include "runner.c.inc"
    ;

/// Each scalar, pointer and count is one word.
std::string each_word(const native::Parts& parts,
                      fmt::format_string<const std::string&> statement) {
  std::string text;
  for (const native::Part& part : parts) {
    text += fmt::format(statement, part.value);
    if (part.is_array()) text += fmt::format(statement, part.count);
  }
  return text;
}

std::string giving(const native::Parts& parts) {
  return each_word(parts, "  give(&{0}, sizeof {0});\n");
}

std::string host_function(native::Surface& surface, std::size_t index) {
  const TypeId result = surface.program.imports[index].result;
  return fmt::format(R"(static {1} host{2}(void *user{3}) {{
  give_word(kHost);
  give_word({2});
{4}  {5} result;
  if (ask_host(&result, sizeof result)) {0}_raise(user, 1);
  {6}
}}
)",
                     surface.prefix, surface.type_name(result), index,
                     surface.imports[index].defined, giving(surface.imports[index].takes),
                     surface.type_name(result == kUnit ? kU8 : result),
                     result == kUnit ? "" : "return result;");
}

std::string glue(const Program& program, const std::string& prefix, std::size_t number) {
  native::Surface surface(program, prefix);
  std::string hosts, bindings, entries, payloads;
  for (std::size_t at = 0; at < surface.imports.size(); ++at) {
    hosts += host_function(surface, at);
    bindings += fmt::format("  host.{} = host{};\n", surface.imports[at].name, at);
  }
  for (std::size_t at = 0; at < surface.entries.size(); ++at) {
    const native::Signature& entry = surface.entries[at];
    entries += fmt::format(
        "  if (entry == {}) {{\n{}{}  if (ended(in, {}(in{})) != 0) return;\n{}  }}\n", at,
        entry.variables, each_word(entry.takes, "  memcpy((void *)&{0}, words++, sizeof {0});\n"),
        entry.name, entry.arguments, giving(entry.gives));
  }
  for (std::size_t id = 0; id < surface.payloads.size(); ++id) {
    payloads += fmt::format("  if (code == {} && in->error.id == {}) {{\n{}  }}\n",
                            index_of(abi::ErrorCode::User), id, giving(surface.payloads[id]));
  }
  return fmt::format(R"(#include "runner.c"
#define {0}_API static inline
#include "job{1}.c"
{2}static void *make(void) {{
  {0}_host host = {{0}};
{3}  {0}_instance *const in = {0}_new(&host);
  return in == NULL ? NULL : (in->host.user = in);
}}
static void drop(void *in) {{ {0}_free(in); }}
static int ended({0}_instance *in, int code) {{
  give_word(kEnded);
{4}  give_word(code == 0 ? 0 : in->error.site);
  give_word(code);
  give_word(in->error.id);
{5}  return code;
}}
static void call(void *instance, const uint64_t *words) {{
  {0}_instance *const in = instance;
  const uint64_t entry = *words++;
{6}}}
const struct Job job{1} = {{make, drop, call}};
)",
                     prefix, number, hosts, bindings,
                     program.state.empty()
                         ? "  give_word(0);\n  give_word(0);\n"
                         : "  give_word((uintptr_t)in->own.memory);\n  give_word((uintptr_t)" +
                               prefix + "_state(in, NULL));\n",
                     payloads, entries);
}

}  // namespace

NativeRunner::Folder::Folder() {
  std::error_code ignored;
  std::string name = std::filesystem::temp_directory_path(ignored) / "stagecraft-XXXXXX";
  if (mkdtemp(name.data()) == nullptr)
    refuse("EngineFailed", fmt::format("cannot make a temporary folder: {}", std::strerror(errno)));
  path = std::filesystem::absolute(name);
}

NativeRunner::Folder::~Folder() {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

void NativeRunner::Folder::write(const std::string& name, std::string_view text) const {
  if (!(std::ofstream(path / name) << text << std::flush))
    refuse("EngineFailed", "cannot write a temporary file", {.file = path / name});
}

NativeRunner::NativeRunner(const std::string& compiler, const std::vector<EngineJob>& jobs,
                           unsigned time_limit_seconds, const EngineTuning& tuning) {
  ProcessRequest build{.arguments = {compiler, "-std=c11", "-O2", "-DRUNNER_JOBS=\"jobs.h\"", "-o",
                                     "runner", "runner.c"},
                       .directory = folder_.path,
                       .time_limit_seconds = time_limit_seconds};
  std::map<std::string_view, std::size_t> numbers;
  std::string declarations, table;
  for (const EngineJob& job : jobs) {
    const auto [found, is_new] = numbers.try_emplace(as_text(job.module), numbers.size());
    const auto& [text, number] = *found;
    table += fmt::format("&job{}, ", number);
    if (!is_new) continue;
    declarations += fmt::format("extern const struct Job job{};\n", number);
    build.arguments.push_back(fmt::format("glue{}.c", number));
    folder_.write(
        build.arguments.back(),
        "#undef RUNNER_JOBS\n" + glue(*job.program, prefix_of_c(text).value_or("none"), number));
    folder_.write(fmt::format("job{}.c", number), text);
  }
  folder_.write("jobs.h",
                declarations + "static const struct Job *const jobs[] = {" + table + "NULL};\n");
  folder_.write("runner.c", kNativeRunner);
  build.arguments.insert(build.arguments.end(), tuning.flags.begin(), tuning.flags.end());
  build.arguments.emplace_back("-lm");
  const ProcessResult built = run_process(build);
  if (built.timed_out)
    refuse("EngineTimedOut",
           fmt::format("the C compiler did not finish within {} s", time_limit_seconds));
  if (built.status != 0) refuse("EngineFailed", "the C compiler failed: " + built.errors);
}

}  // namespace stagecraft::engines
