// The parts of the lifter that its files share.
#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "lift/lift_builder.h"
#include "lift/lift_survey.h"
#include "lift/request.h"

namespace stagecraft::lift {

using Operands = std::vector<Operand>;

inline constexpr ErrorTag kTrap = ErrorTag::FirstUser;
inline constexpr std::uint32_t kWevalRegisters = region_index(RegionKind::Virtual, 0);
inline constexpr std::uint32_t kWevalGlobals = region_index(RegionKind::Virtual, 1);

inline Operand u32_literal(Bits value) { return Operand::literal(kU32, normalize(kU32, value)); }

/// The program under construction.
class Lifting {
 public:
  Lifting(const Module& source, const Requests& requests);

  const Module& module;
  const std::vector<FunctionSurvey> surveys;
  Program program;

  /// The Core function for a callee, which is lifted later. kNo if the module's own is to be
  /// called.
  FunctionId callee(std::uint32_t function);
  /// The same for a function that is always unfolded.
  FunctionId root(std::uint32_t function);
  /// Makes callees of the functions of this type in the table.
  void lift_table(const FunctionType& type);
  void lift_pending();

  std::uint32_t foreign(Foreign instruction);
  /// The instruction with this opcode and one index.
  std::uint32_t foreign(Opcode opcode, std::uint32_t index, const FunctionType& type,
                        Foreign::Effect effect, std::string_view subject);
  std::uint32_t call_of(std::uint32_t function, Foreign::Effect effect = Foreign::Effect::Any);
  NameId name(const std::string& text);
  OriginId origin(std::uint32_t offset) { return program.debug.origins.add({.offset = offset}); }

 private:
  struct Pending {
    std::uint32_t function = 0;
    FunctionId id{};
    unsigned depth = 0;
  };

  FunctionId schedule(std::uint32_t function, bool has_original);

  std::map<std::pair<std::uint32_t, bool>, FunctionId> functions_;
  std::vector<std::optional<std::uint32_t>> unlifted_table_;
  std::vector<Pending> pending_;
  unsigned depth_ = 0;
  std::map<std::pair<Bytes, Foreign::Effect>, std::uint32_t> foreigns_;
  std::unordered_map<std::string, NameId> names_;
};

/// Writes the Core for instructions that do not branch. A v128 is two operands.
class Code : public SsaBuilder {
 public:
  explicit Code(Lifting& whole) : lifting(whole) {}

  Lifting& lifting;

  Operand apply(Op op, TypeId result, Operands operands, std::uint32_t index = 0,
                Mode mode = Mode::Wrapping) {
    return emit({.op = op, .mode = mode, .index = index, .operands = std::move(operands)}, result);
  }
  Operand cast(const Operand& value, TypeId to);
  Operand f64_constant(Bits bits);
  /// Whether the U32 is not zero.
  Operand condition(const Operand& value);
  /// A branch, so that the specializer can keep the two apart.
  Operands choose(const Operand& test, const Operands& if_true, const Operands& if_false);
  /// The leaves of what a call or a foreign instruction gave.
  Operands unpack(const Operand& result);
  Operand start_foreign(std::uint32_t foreign, Operands operands);

  /// Nothing if Core has no operation for it.
  std::optional<Operands> plain(const WasmInstruction& instruction, const Operands& operands);
  Operands intrinsic(std::uint32_t function, const Operands& operands);
  Operand variable_address(std::uint32_t region, const Operand& index);

 private:
  std::optional<Operands> access(const WasmInstruction& instruction, const Operands& operands);
  std::optional<Operand> convert(std::string_view name, TypeId result, const Operand& value);
  Operand arithmetic(Op op, bool is_signed, Operands operands);
  Operand truth(const Operand& test);
  const Operand* test_behind(const Operand& value) const;

  std::unordered_map<LocalId, Operand> tests_;  ///< The Bool that each 0 or 1 was made from.
};

Function lift_function(Lifting& lifting, std::uint32_t function);

}  // namespace stagecraft::lift
