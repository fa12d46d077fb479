// Runs a function of a Wasm module on terms.
#pragma once

#include "prove/endings.h"
#include "prove/prove.h"

namespace stagecraft::prove {

/// All of an instance that can change.
struct WasmStore {
  TermList memories{};  ///< The one linear memory, in regions that do not overlap.
  TermList globals{};
  Term pages = nullptr;
  HostLog log{};
  /// An access has been outside the region that it was taken for, so what follows means nothing.
  Term has_strayed = nullptr;
};

struct WasmExit {
  enum class Way : std::uint8_t { Returned, Trapped, Threw };

  Way way = Way::Returned;
  TermList values{};                   ///< The results, or those of the exception.
  std::optional<std::uint32_t> tag{};  ///< The host's exception has none, and its call for a value.
};

struct Access {
  Term address = nullptr;
  Bits offset = 0;
  Term size = nullptr;  ///< Of 64 bits.
  bool writes = false;
  bool is_bulk = false;
};

struct Location {
  std::size_t region = 0;
  Term offset = nullptr;
};

/// What lies around the code: the host, and how memory is divided.
class World {
 public:
  World(Terms& terms, Endings& all_endings, const lift::Module& code)
      : t(terms), endings(all_endings), module(code) {}
  virtual ~World() = default;

  virtual Location locate(Path& path, WasmStore& store, const Access& access) = 0;
  /// Gives the results, or else the host's exception.
  virtual WasmExit call_import(Path& path, WasmStore& store, std::uint32_t function,
                               const TermList& arguments) = 0;
  /// Throws the Halt for it.
  virtual void finish(Path& path, WasmStore& store, const WasmExit& exit) = 0;
  /// The memory from which to read `size` bytes there.
  virtual Term view(Path& path, const WasmStore& store, const Location& location, Term size);

  Terms& t;
  Endings& endings;
  const lift::Module& module;
  WasmStore initial{};
  /// The ranges of region 0 that always hold what `image` has there.
  std::vector<std::pair<Bits, Bits>> constants{};
  Term image = nullptr;
  std::vector<std::optional<std::uint32_t>> table{};
  bool chooses_nans = true;  ///< If not, every NaN that is computed is the canonical one.
  bool can_grow = true;
  /// Then known arguments and addresses of constants are likely to be places in a guest.
  bool is_interpreter = false;
};

/// The first part of its state is the tuple of the store's memories.
Machine wasm_machine(World& world, std::uint32_t function, TermList arguments, unsigned depth);

/// What the active data segments put into memory.
Bytes initial_memory(const lift::Module& module);
/// Of a number, and 0 for any other type.
unsigned width_of(lift::ValueType type);
[[noreturn]] void refuse_abi(const lift::Module& module, const std::string& message);

}  // namespace stagecraft::prove
