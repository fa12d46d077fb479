// A Wasm module as INPUT: how it becomes Core, and how Core goes back into it.
#pragma once

#include <map>

#include "driver/input.h"
#include "lift/preparation.h"

namespace stagecraft {

/// Changes whenever some module and recipe give other Core than in the last release.
inline constexpr std::uint32_t kLifterVersion = 1;

/// All that is needed, beside the module, to make the same requests again.
struct WasmRecipe {
  using Path = std::pair<std::uint32_t, std::string>;  ///< A folder's position, and a path in it.

  std::string entry{};
  std::string export_name{};
  std::vector<lift::Argument> arguments{};

  std::string init{};
  std::vector<std::string> folders{};  ///< As the guest names them.
  std::vector<std::string> variables{};
  std::map<Path, std::optional<lift::FileEntry>> files{};  ///< What start-up looked for, and found.

  std::string path_name(const Path& path) const { return folders[path.first] + "/" + path.second; }
  /// A start-up that finds these files and no others. It refers to this recipe.
  lift::StartUp replay() const;
};

Bytes encode_recipe(const WasmRecipe& recipe);
WasmRecipe decode_recipe(ByteSpan bytes);

struct WasmInput {
  lift::Module module{};
  WasmRecipe recipe{};
  lift::Preparation preparation{};
};

using Printer = std::function<void(Bits descriptor, std::string_view)>;

/// A start-up that reads the folders of `settings`, and adds the files that it reads to `paths`.
lift::StartUp live_start_up(const WasmSettings& settings,
                            std::vector<std::string>* paths = nullptr);

/// Refuses settings that are for a module on any other input, and those that do not go together.
void check_wasm_usage(const Input& input, const Settings& settings);
/// Checks that. For a module it then runs any start-up, uses up the static values, and lifts.
void prepare_input(Input& input, Settings& settings, const Printer& print = {});
/// The same from a bundle's first stage, with no file but that.
std::shared_ptr<const WasmInput> restore_wasm_input(const Bundle& bundle);
/// One entry for each request.
Unit lift_requests(const std::shared_ptr<const WasmInput>& input);

/// Where the residual still reads the guest, if it does. Warns if a lack of names may be the cause.
std::optional<std::string> remaining_wasm_dispatch(const WasmInput& input,
                                                   const Specialization& result);

/// A number, or for an i32 the bytes that it is to point to. `label` names it in refusals.
lift::Argument read_wasm_argument(const StaticValue& given, lift::ValueType type,
                                  const std::string& label);
std::string wasm_number_text(lift::ValueType type, Bits bits);
/// A number, or else the size and hash of the bytes.
std::string wasm_argument_text(const lift::Argument& argument, lift::ValueType type);
std::uint32_t require_export(const lift::Module& module, const std::string& name);

/// `emit_module`, or if `input` is not null, its module with the program's entries linked in.
Bytes emit_program(const Program& program, const WasmInput* input, const EmitOptions& options);

}  // namespace stagecraft
