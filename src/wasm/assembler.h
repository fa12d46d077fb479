#pragma once

#include <span>
#include <vector>

#include "wasm/image.h"
#include "wasm/layout.h"

namespace stagecraft::wasm {

/// Appends code to a body. A label is the number of scopes that were open outside its own.
class Assembler {
 public:
  explicit Assembler(Body& body) : body_(body) {}

  void emit(Opcode opcode, std::uint32_t index = 0, Bits value = 0) {
    body_.code.push_back({opcode, index, value});
  }
  /// Takes an i32 instruction, and gives its i64 twin if the type needs that.
  void emit_integer(Opcode for_i32, TypeId type);
  void constant(TypeId type, Bits bits) {
    body_.code.push_back(constant_code(abi::wasm_type(type), bits));
  }
  void get_local(std::uint32_t local);

  /// Gives the label of the new scope.
  std::uint32_t open(Opcode opcode, std::uint32_t signature = kNoSignature);
  /// Takes labels in place of depths.
  void open_try_table(std::vector<Catch> catches);
  void close();
  void branch(Opcode opcode, std::uint32_t label) { emit(opcode, depth_of(label)); }

  /// Branches on the unsigned key in a local, by tables where they are dense and by comparisons
  /// elsewhere. The runs increase, the first starts at 0, and their targets are labels.
  void branch_on(std::uint32_t local, TypeId type, std::span<const Run> runs);

 private:
  std::uint32_t depth_of(std::uint32_t label) const { return height_ - 1 - label; }
  void compare(std::uint32_t local, TypeId type, Opcode comparison, Bits key);
  void branch_by_table(std::uint32_t local, TypeId type, std::span<const Run> runs);

  Body& body_;
  std::uint32_t height_ = 0;
};

}  // namespace stagecraft::wasm
