// Every form of INPUT, loaded as a Core program.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "artifacts/bundle.h"
#include "corevm/package.h"
#include "policy/policy.h"
#include "stagecraft/stagecraft.h"

namespace stagecraft {

/// A value for each entry parameter that has one.
using Slots = std::vector<std::optional<Value>>;

struct WasmInput;

struct Input {
  const Policy* policy = nullptr;  ///< As `load_input` chooses it.
  Unit core{};                     ///< Verified. Unused for CoreVM0; see `unit`.
  Slots bound{};                   ///< What the input itself fixes, such as a CoreVM0 image.
  std::optional<corevm::Package> package{};
  /// Of a Wasm module, or a bundle of one. A module has no Core before `prepare_input`.
  std::shared_ptr<const WasmInput> wasm{};

  std::vector<Bundle::File> files{};        ///< Of `.stage` text: the main file, then its imports.
  std::vector<std::string> import_paths{};  ///< As they were opened, also by a start-up.
  std::vector<StaticValue> own_statics{};   ///< Those that loading has used up.

  std::shared_ptr<const Bytes> bundle_file{};  ///< If the input is a bundle.
  std::vector<Bundle> stages{};                ///< Views of that file.

  const Unit& unit() const { return package ? package->interpreter : core; }
  const Program& program() const { return unit().program; }
  /// Those that hold unless others are given: a bundle passes its own on.
  EmitOptions module_options() const;
};

/// Reads a file under the size limit of its kind.
Bytes read_input_file(const std::string& path);

/// The same text checked out on another system has the same hash.
Digest text_hash(std::string_view text);

/// Reads a file that `.stage` text imports.
std::string read_source(const std::string& path);

/// If `policy` is null, it is the one that the source names, or else the first that admits the
/// program, from the default for its kind on. A kind of input that has parameters of its own takes
/// their values out of `statics`.
Input load_input(const std::string& path, Bytes contents, const Policy* policy,
                 std::vector<StaticValue>& statics);
Input load_input(const std::string& path, Bytes contents, const Policy* policy = nullptr);

/// Refuses any other kind of input.
Input load_bundle_file(const std::string& path);
Input corevm_input(const corevm::Bytecode& bytecode, const Policy* policy = nullptr);

/// A verified CoreVM0 program from any of its forms.
corevm::Bytecode load_bytecode(const std::string& path, ByteSpan contents);

/// Whether the leading bytes or the file's name show it to be an INPUT.
bool is_input(const std::string& path, ByteSpan contents);

/// The unit as an audit will decode it, so that both specialize the very same numbering.
Unit as_stored(const Unit& unit);

}  // namespace stagecraft
