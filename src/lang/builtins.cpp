#include "lang/builtins.h"

#include <limits>
#include <map>

#include "lang/lexer.h"

namespace stagecraft::lang {
namespace {

/// Such as `load_u16_be` and `store_f64_le`.
std::optional<Builtin> find_memory_builtin(std::string_view name) {
  using enum Builtin::Takes;
  const bool is_load = name.starts_with("load_");
  const bool is_big = name.ends_with("_be");
  if ((!is_load && !name.starts_with("store_")) || (!is_big && !name.ends_with("_le"))) return {};
  name.remove_suffix(3);
  const TypeId type = scalar_named(name.substr(name.find('_') + 1));
  if (!is_integer(type) && !is_float(type)) return {};
  if (is_load) return Builtin{is_big ? Op::LoadBe : Op::LoadLe, {Bytes, Index}, type};
  return Builtin{
      is_big ? Op::StoreBe : Op::StoreLe, {InoutBytes, Index, Stored}, kUnit, Mode::Wrapping, type};
}

template <class Float>
std::optional<Bits> find_float_constant(TypeId type, std::string_view name) {
  using Limits = std::numeric_limits<Float>;
  if (name == "MIN") return float_bits(type, Limits::lowest());
  if (name == "MAX") return float_bits(type, Limits::max());
  if (name == "EPSILON") return float_bits(type, Limits::epsilon());
  if (name == "INFINITY") return float_bits(type, Limits::infinity());
  if (name == "NAN") return float_bits(type, Limits::quiet_NaN());
  return std::nullopt;
}

}  // namespace

std::optional<Builtin> find_builtin(std::string_view name) {
  using enum Builtin::Takes;
  using enum Builtin::Composite;
  static const std::map<std::string_view, Builtin> kBuiltins{
      {"min", {Op::Min, {Number, Number}}},
      {"max", {Op::Max, {Number, Number}}},
      {"abs", {Op::Abs, {Number}, {}, Mode::Checked}},
      {"wrapping_abs", {Op::Abs, {Integer}}},
      {"saturating_abs", {Op::Abs, {Integer}, {}, Mode::Saturating}},
      {"sqrt", {Op::Sqrt, {Float}}},
      {"floor", {Op::Floor, {Float}}},
      {"ceil", {Op::Ceil, {Float}}},
      {"trunc", {Op::Trunc, {Float}}},
      {"nearest", {Op::Nearest, {Float}}},
      {"clz", {Op::Clz, {Integer}}},
      {"ctz", {Op::Ctz, {Integer}}},
      {"popcnt", {Op::Popcnt, {Integer}}},
      {"rotl", {Op::Rotl, {Integer, Count}}},
      {"rotr", {Op::Rotr, {Integer, Count}}},
      {"to_bits", {Op::Bitcast, {Float}}},
      {"from_bits", {Op::Bitcast, {U64}, kF64}},
      {"f32_from_bits", {Op::Bitcast, {Stored}, kF32, Mode::Wrapping, kU32}},
      {"to_raw_bits", {Op::Reinterpret, {F64}, kU64}},
      {"from_raw_bits", {Op::Reinterpret, {U64}, kF64}},
      {"swap_bytes", {Op::SwapBytes, {Integer}}},
      {"mul_high", {Op::MulHigh, {Integer, Same}}},
      {"fill", {Op::ArrayFill, {FlatArray, Same}, kUnit}},
      {"copy_from", {Op::ArrayMove, {FlatArray, Source}, kUnit}},
      {"push", {.parameters = {Vector, Same}, .result = kUnit, .composite = Push}},
      {"pop", {.parameters = {Vector}, .composite = Pop}},
      {"truncate", {.parameters = {Vector, Index}, .result = kUnit, .composite = Truncate}},
      {"extend", {.parameters = {Vector, Source}, .result = kUnit, .composite = Extend}},
      {"replace", {.parameters = {Place, Same}, .composite = Replace}},
      {"len", {Op::ArrayLen, {Array}, kI64}},
      {"copy", {Op::ArrayCopy, {Any}}},
      {"cell_new", {Op::CellNew, {I64}, kCell}},
      {"cell_read", {Op::CellRead, {Cell}, kI64}},
      {"cell_write", {Op::CellWrite, {Cell, I64}, kUnit}},
      {"cell_at", {Op::CellAt, {Index}, kCell}},
      {"cell_count", {Op::CellCount, {}, kI64}},
      {"assert_static", {Op::AssertStatic, {Any}}},
      {"dynamic", {Op::Dynamic, {NoTree}}},
      {"pin_variant", {Op::Variant, {Enum}}},
      {"split", {Op::Split, {Integer, Cases}}},
  };
  const auto found = kBuiltins.find(name);
  return found == kBuiltins.end() ? find_memory_builtin(name) : found->second;
}

std::optional<Bits> find_scalar_constant(TypeId type, std::string_view name) {
  if (is_integer(type) && name == "MIN") return smallest_value(type);
  if (is_integer(type) && name == "MAX") return largest_value(type);
  if (!is_float(type)) return std::nullopt;
  return type == kF64 ? find_float_constant<double>(type, name)
                      : find_float_constant<float>(type, name);
}

}  // namespace stagecraft::lang
