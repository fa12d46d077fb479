// The annotations of stagecraft/guest.h and of weval.h, in specialized code.
#include <fmt/core.h>

#include <algorithm>

#include "lift/lift_code.h"

namespace stagecraft::lift {
namespace {

constexpr std::uint32_t kVariableBytes = 1 << 24;

/// Such as "weval.read.reg L:L". One of another type is not the annotation of that name.
std::string full_name(const WasmImport& import, const FunctionType& type) {
  const auto letters = [](const std::vector<ValueType>& types) {
    std::string text;
    for (const ValueType each : types)
      text += each == ValueType::I32 ? 'I' : each == ValueType::I64 ? 'L' : '?';
    return text;
  };
  return fmt::format("{}.{} {}:{}", import.module, import.field, letters(type.parameters),
                     letters(type.results));
}

}  // namespace

Operand Code::variable_address(std::uint32_t region, const Operand& index) {
  const Operand known = cast(apply(Op::AssertStatic, type_of(index), {index}), kU32);
  return apply(Op::Add, kU32,
               {apply(Op::Region, kU32, {u32_literal(0), u32_literal(kVariableBytes)}, region),
                apply(Op::Mul, kU32, {known, u32_literal(8)})});
}

Operands Code::intrinsic(std::uint32_t function, const Operands& in) {
  const Module& module = lifting.module;
  const FunctionType& type = module.type_of(function);
  const std::string name = full_name(*module.import_of(function), type);
  const auto is = [&](auto... names) { return ((name == names) || ...); };
  const auto context = [&](ContextStep step, const Operand& key) {
    return apply(Op::Context, kU32, {key}, index_of(step));
  };
  const auto peek = [&](const Operand& address) {
    return Operands{apply(Op::Peek, kU64, {address}, 0, Mode::Checked)};
  };
  const auto poke = [&](const Operand& address) {
    apply(Op::Poke, kUnit, {address, in.back()}, 0, Mode::Checked);
  };

  if (is("stagecraft.pin I:I")) return {context(ContextStep::Pin, in[0])};
  if (is("stagecraft.split III:I")) return {apply(Op::Split, kU32, in)};
  if (is("stagecraft.dynamic I:I")) return {apply(Op::Dynamic, kU32, in)};
  if (is("stagecraft.assert_static I:I")) return {apply(Op::AssertStatic, kU32, in)};
  if (is("stagecraft.registers II:I"))
    return {apply(Op::Region, kU32, in, region_index(RegionKind::Registers, 0))};
  if (is("weval.specialize.value III:I")) {
    const Operand is_inside =
        apply(Op::Le, kBool,
              {apply(Op::Sub, kU32, {in[0], in[1]}), apply(Op::Sub, kU32, {in[2], in[1]})});
    const Operand value = choose(is_inside, {in[0]}, {in[2]})[0];
    return {apply(Op::Split, kU32, {value, in[1], apply(Op::Add, kU32, {in[2], u32_literal(1)})})};
  }
  if (is("weval.read.reg L:L")) return peek(variable_address(kWevalRegisters, in[0]));
  if (is("weval.read.specialization.global I:L"))
    return peek(variable_address(kWevalGlobals, in[0]));
  // Stores that weval defers are made at once, so there is nothing to synchronize.
  if (is("weval.read.local II:L", "weval.read.stack II:L", "weval.pop.stack I:L"))
    return peek(in[0]);
  if (is("weval.read.global.0 :L", "weval.read.global.1 :L",
         "weval.write.global.0 L:", "weval.write.global.1 L:")) {
    const auto index = static_cast<std::uint32_t>(module.globals.size() +
                                                  (module.import_of(function)->field.back() - '0'));
    return unpack(start_foreign(
        lifting.foreign(in.empty() ? Opcode::GlobalGet : Opcode::GlobalSet, index, type,
                        in.empty() ? Foreign::Effect::None : Foreign::Effect::State,
                        std::to_string(index)),
        in));
  }

  if (is("stagecraft.forget II:")) apply(Op::Forget, kU32, in);
  if (is("weval.push.context I:")) context(ContextStep::Push, in[0]);
  if (is("weval.update.context I:")) context(ContextStep::Update, in[0]);
  if (is("weval.pop.context :")) context(ContextStep::Pop, u32_literal(0));
  if (is("weval.write.reg LL:")) poke(variable_address(kWevalRegisters, in[0]));
  if (is("weval.write.local IIL:", "weval.write.stack IIL:", "weval.push.stack IL:")) poke(in[0]);
  if (is("weval.assert.const32 II:")) apply(Op::AssertStatic, kU32, {in[0]});
  if (is("weval.abort.specialization II:") && !in[1].is_local() && in[1].bits != 0) {
    const Operand never = emit({.op = Op::Dynamic, .operands = {in[0]}}, kU32,
                               lifting.name("the line of weval_abort_specialization"));
    apply(Op::AssertStatic, kU32, {never});
  }
  Operands results;
  for (const TypeId leaf : leaves_of(type.results)) {
    const bool is_passed = results.size() < in.size() && type_of(in[results.size()]) == leaf;
    results.push_back(is_passed ? in[results.size()] : Operand::literal(leaf, 0));
  }
  return results;
}

}  // namespace stagecraft::lift
