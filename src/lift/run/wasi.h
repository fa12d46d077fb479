// WASI preview 1 for start-up. Nothing that it gives depends on the machine, the time or chance.
#pragma once

#include "lift/preparation.h"
#include "lift/run/guest.h"

namespace stagecraft::lift {

/// The guest has called proc_exit.
struct Exited : Trap {
  explicit Exited(Bits code) : Trap("it exits with status " + std::to_string(code)), status(code) {}

  Bits status;
};

bool is_wasi(const WasmImport& import, const FunctionType& type);

class Wasi {
 public:
  /// `input` is the standard input.
  explicit Wasi(const StartUp& start_up, Bytes input = {});

  /// Gives the error number. Every function that would change a file is unsupported.
  Bits call(Guest& guest, std::string_view name, std::span<const Slot> arguments);

 private:
  struct OpenFile {
    std::uint32_t folder = 0;
    std::string path{};
    FileEntry entry{};
    Bits position = 0;
  };
  /// No function has more parameters. Those that an import leaves out are 0.
  using Arguments = std::array<Bits, 9>;

  Bits give_strings(const std::vector<std::string>& strings, bool sizes, const Arguments& in);
  Bits use_file(std::string_view name, OpenFile& file, const Arguments& in);
  Bits use_path(bool opens, const OpenFile& base, const Arguments& in);
  Bits transfer(Bits vectors, Bits count, Bits total_at,
                const std::function<Bits(Bits address, Bits size)>& move);
  Bits list_folder(const OpenFile& folder, const Arguments& in);
  Bits give_status(const OpenFile& file, Bits address);
  void store(Bits address, std::size_t size, Bits value);
  void spend(Bits work);

  const StartUp& start_up_;
  Guest* guest_ = nullptr;
  Bits work_ = 0;
  std::map<Bits, OpenFile> files_;
  Bits next_descriptor_ = 0;
  std::uint64_t random_state_ = 0;
};

}  // namespace stagecraft::lift
