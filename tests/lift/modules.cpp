#include "lift/modules.h"

#include <fmt/core.h>

#include "engines/process.h"
#include "support/files.h"
#include "support/scratch.h"

namespace stagecraft::testing {
namespace {

/// The last command makes out.wasm.
Bytes translate(const std::vector<std::vector<std::string>>& commands, const std::string& name,
                const std::string& text) {
  const ScratchFolder folder;
  folder.write(name, text);
  for (const std::vector<std::string>& command : commands) {
    const ProcessResult result = run_process({.arguments = command, .directory = folder.path()});
    if (result.status != 0) throw std::runtime_error(result.errors);
  }
  const std::string bytes = read_text(folder.path("out.wasm"));
  return {bytes.begin(), bytes.end()};
}

}  // namespace

Bytes assemble_wat(const std::string& text) {
  return translate(
      {{"wat2wasm", "--enable-all", "--no-check", "--debug-names", "in.wat", "-o", "out.wasm"}},
      "in.wat", text);
}

lift::Module read_wat(const std::string& text) { return lift::read_module(assemble_wat(text)); }

lift::Module compile_c(const std::string& text, const std::vector<std::string>& flags) {
  // Linking with -O would run wasm-opt if that happens to be installed, and so lose the names.
  std::vector<std::string> compile{"clang-19", "--target=wasm32-wasi", "-O2", "-c", "in.c"};
  std::vector<std::string> link{
      "clang-19", "--target=wasm32-wasi", "-mexec-model=reactor", "in.o", "-o", "out.wasm"};
  for (const std::string& flag : flags) {
    (flag.starts_with("-Wl") || flag == "-nostdlib" ? link : compile).push_back(flag);
  }
  return lift::read_module(translate({compile, link}, "in.c", text));
}

std::uint32_t export_index(const lift::Module& module, std::string_view name) {
  const auto index = module.find_export(name, lift::ItemKind::Function);
  if (!index) throw std::runtime_error(fmt::format("there is no export {}", name));
  return *index;
}

std::string ending_of(lift::Guest& guest, std::uint32_t function, const lift::SlotList& arguments) {
  try {
    std::string text;
    for (const lift::Slot result : guest.call(function, arguments)) {
      text += fmt::format("{}{}", text.empty() ? "" : " ", result.low);
    }
    return text;
  } catch (const lift::Trap&) {
    return "trap";
  } catch (const lift::Thrown&) {
    return "exception";
  } catch (const lift::Exhaustion&) {
    return "exhausted";
  }
}

std::string refusal_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const Refusal& refusal) {
    return render(refusal.diagnostics().front());
  }
  return {};
}

}  // namespace stagecraft::testing
