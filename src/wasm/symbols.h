#pragma once

#include <map>
#include <vector>

#include "flow/ir.h"
#include "wasm/image.h"

namespace stagecraft::wasm {

inline constexpr std::uint32_t kErrorGlobal = 0, kErrorIdGlobal = 1, kFirstOwnGlobal = 2;

/// Declares in an image all that a flow graph needs but its code, and knows the indices.
class Symbols {
 public:
  Symbols(const flow::Module& module, bool exceptions, Image& image);

  const flow::Module& module() const { return module_; }
  bool has_exceptions() const { return exceptions_; }
  /// Whether the first of the graph's globals is abi::kErrorSite.
  bool has_site() const {
    return !module_.globals.empty() && module_.globals.front().name == abi::kErrorSite;
  }
  /// In the order of their bodies.
  const std::vector<FunctionId>& functions() const { return functions_; }

  std::uint32_t callee(const flow::Instruction& call) const;
  /// Host has no tag: its exceptions are the host's own.
  static std::uint32_t tag(ErrorTag error) {
    return index_of(error) - (error > ErrorTag::Host ? 1 : 0);
  }
  std::uint32_t signature(const std::vector<TypeId>& parameters,
                          const std::vector<TypeId>& results);
  /// The global that carries an argument or result past the engines' limit on their number.
  std::uint32_t overflow_global(std::size_t position, TypeId type);
  /// The exported global for a leaf of a payload.
  std::uint32_t payload_global(std::size_t position, TypeId type);

 private:
  void declare_imports();
  void declare_functions();
  void declare_tags();
  void declare_memory();
  std::uint32_t export_global(GlobalVariable global);

  const flow::Module& module_;
  bool exceptions_;
  Image& image_;
  std::vector<FunctionId> functions_;
  IdVector<FunctionId, std::uint32_t> function_indices_;
  std::map<std::uint32_t, std::uint32_t> import_indices_;
  std::map<Signature, std::uint32_t> signatures_;
  std::map<std::pair<std::size_t, ValueType>, std::uint32_t> overflow_globals_;
  std::map<std::string, std::uint32_t> payload_globals_;
};

/// Refuses an export or an error that has more values than engines accept. No pass changes those,
/// so this can come before them.
void check_interface(const flow::Module& module, bool exceptions);

}  // namespace stagecraft::wasm
