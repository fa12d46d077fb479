// Every scalar operation, in every mode and type, on every pair of corner values.
#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "comparison.h"
#include "core/effects.h"
#include "core/printer.h"
#include "core/signature.h"

namespace stagecraft::testing {
namespace {

std::set<Bits> corner_values(TypeId type) {
  std::set<Bits> corners;
  if (type == kBool) return {0, 1};
  if (is_float(type)) {
    for (const double number :
         {0.0, 0.5, 1.5, 2.5, 127.9, 128.0, 129.0, 256.0, 65536.0, 0x1p31, 0x1p32, 0x1p63, 0x1p64,
          1e-40, 3e-320, 1e308, HUGE_VAL, std::nan("1")}) {
      corners.insert({float_bits(type, number), float_bits(type, -number)});
    }
    return corners;
  }
  const Bits width = 8 * byte_width(type);
  const Bits top = Bits{1} << (width - 1);
  const Bits root = Bits{1} << (width / 2);
  for (const Bits bits : {Bits{0}, Bits{1}, Bits{3}, width, root / 2, root, top - 1, top}) {
    corners.insert({normalize(type, bits), normalize(type, -bits)});
  }
  return corners;
}

/// Builds `main(a, b)`, which gives for each operation its result, or that it failed and how.
class OperationTable {
 public:
  explicit OperationTable(TypeId type) : type_(type) {
    program_.error_type = make_error_type(program_.types, {});
    main_.blocks.add({.parameters = {main_.add_local(type), main_.add_local(type)}});
  }

  Program build() {
    const Operand a = Operand::local(main_.parameters()[0]);
    const Operand b = Operand::local(main_.parameters()[1]);
    for (const OpInfo& row : kOps) {
      const Op op = row.op;
      if (!is_scalar_op(op) || !accepts_operand(op, type_)) continue;
      add_all_forms(op, is_unary(op) ? std::vector{a} : std::vector{a, b});
      // A constant operand takes other paths through the lowering.
      if (is_float(type_) || is_unary(op) || !has_modes(op)) continue;
      for (const Bits corner : corner_values(type_)) {
        add_protected(op, Mode::Checked, type_, {a, Operand::literal(type_, corner)});
      }
    }
    main_.result = program_.types.tuple(column_types_);
    const Operand all = append(Op::Tuple, Mode::Wrapping, main_.result, columns_);
    main_.blocks[block_].terminator = {.kind = Exit::Return, .operands = {all}};
    program_.entry = program_.functions.add(std::move(main_));
    infer_effects(program_);
    return std::move(program_);
  }

 private:
  void add_all_forms(Op op, const std::vector<Operand>& operands) {
    for (std::uint32_t index = index_of(kBool); index <= index_of(kF32); ++index) {
      const auto result = id_at<TypeId>(index);
      if (op == Op::Cast ? result == kBool : result != scalar_result(op, type_)) continue;
      add_protected(op, Mode::Wrapping, result, operands);
      if (!takes_mode(op, result)) continue;
      add_protected(op, Mode::Checked, result, operands);
      add_protected(op, Mode::Saturating, result, operands);
    }
  }

  Operand append(Op op, Mode mode, TypeId result, std::vector<Operand> operands) {
    const LocalId local = main_.add_local(result);
    main_.blocks[block_].instructions.push_back(
        {.op = op, .mode = mode, .result = local, .operands = std::move(operands)});
    return Operand::local(local);
  }

  BlockId add_jump(BlockId target, const Operand& value, Bits status) {
    return main_.blocks.add({.terminator = {.kind = Exit::Jump,
                                            .operands = {value, Operand::literal(kU8, status)},
                                            .targets = {target}}});
  }

  void add_protected(Op op, Mode mode, TypeId result, const std::vector<Operand>& operands) {
    const Operand value = append(op, mode, result, operands);
    if (effects_of(program_, main_, main_.blocks[block_].instructions.back()).empty()) {
      return add_column(value.local_id());
    }
    const BlockId join = main_.blocks.add({{main_.add_local(result), main_.add_local(kU8)}});
    const LocalId error = main_.add_local(program_.error_type);
    Terminator by_error{.kind = Exit::Case, .operands = {Operand::local(error)}};
    for (const Constructor& kind : program_.types[program_.error_type].constructors) {
      const BlockId arm = add_jump(join, Operand::literal(result, 0), 1 + by_error.targets.size());
      for (const Field& field : kind.fields) {
        main_.blocks[arm].parameters.push_back(main_.add_local(field.type));
      }
      by_error.targets.push_back(arm);
    }
    const BlockId passed = add_jump(join, value, 0);
    const BlockId failed = main_.blocks.add({.parameters = {error}, .terminator = by_error});
    main_.blocks[block_].terminator = {.kind = Exit::Try, .targets = {passed, failed}};
    block_ = join;
    for (const LocalId parameter : main_.blocks[join].parameters) add_column(parameter);
  }

  void add_column(LocalId local) {
    columns_.push_back(Operand::local(local));
    column_types_.push_back(main_.locals[local].type);
  }

  TypeId type_;
  Program program_;
  Function main_;
  BlockId block_ = kEntryBlock;
  std::vector<Operand> columns_;
  std::vector<TypeId> column_types_;
};

TEST(WasmArithmetic, CornersOfEveryOperation) {
  Comparison comparison;
  for (std::uint32_t index = index_of(kBool); index <= index_of(kF32); ++index) {
    const auto type = id_at<TypeId>(index);
    const std::set<Bits> corners = corner_values(type);
    std::vector<EngineCall> calls;
    for (const Bits left : corners) {
      for (const Bits right : corners) calls.push_back({{Value(type, left), Value(type, right)}});
    }
    comparison.add(print_type(TypeTable(), type), OperationTable(type).build(), calls,
                   {.exceptions = true});
  }
  EXPECT_GT(comparison.expect_agreement({Engine::Deno, Engine::Bun}), 5'000U);
  EXPECT_GT(comparison.expect_agreement_as_c(3), 500U);
}

}  // namespace
}  // namespace stagecraft::testing
