#include "lang/builtins.h"

#include <limits>
#include <map>

#include "hashing/writer.h"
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
  if (!is_integer(type) && type != kF64) return {};
  if (is_load) return Builtin{is_big ? Op::LoadBe : Op::LoadLe, {Bytes, Index}, type};
  return Builtin{
      is_big ? Op::StoreBe : Op::StoreLe, {InoutBytes, Index, Stored}, kUnit, Mode::Wrapping, type};
}

}  // namespace

std::optional<Builtin> find_builtin(std::string_view name) {
  using enum Builtin::Takes;
  static const std::map<std::string_view, Builtin> kBuiltins{
      {"min", {Op::Min, {Number, Number}}},
      {"max", {Op::Max, {Number, Number}}},
      {"abs", {Op::Abs, {Number}, {}, Mode::Checked}},
      {"wrapping_abs", {Op::Abs, {Integer}}},
      {"saturating_abs", {Op::Abs, {Integer}, {}, Mode::Saturating}},
      {"sqrt", {Op::Sqrt, {F64}, kF64}},
      {"floor", {Op::Floor, {F64}, kF64}},
      {"ceil", {Op::Ceil, {F64}, kF64}},
      {"trunc", {Op::Trunc, {F64}, kF64}},
      {"nearest", {Op::Nearest, {F64}, kF64}},
      {"clz", {Op::Clz, {Integer}}},
      {"ctz", {Op::Ctz, {Integer}}},
      {"popcnt", {Op::Popcnt, {Integer}}},
      {"rotl", {Op::Rotl, {Integer, Count}}},
      {"rotr", {Op::Rotr, {Integer, Count}}},
      {"to_bits", {Op::Bitcast, {F64}, kU64}},
      {"from_bits", {Op::Bitcast, {U64}, kF64}},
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
  using Limits = std::numeric_limits<double>;
  if (is_integer(type) && name == "MIN") return smallest_value(type);
  if (is_integer(type) && name == "MAX") return largest_value(type);
  if (type != kF64) return std::nullopt;
  if (name == "MIN") return std::bit_cast<Bits>(Limits::lowest());
  if (name == "MAX") return std::bit_cast<Bits>(Limits::max());
  if (name == "EPSILON") return std::bit_cast<Bits>(Limits::epsilon());
  if (name == "INFINITY") return std::bit_cast<Bits>(Limits::infinity());
  if (name == "NAN") return kCanonicalNan;
  return std::nullopt;
}

}  // namespace stagecraft::lang
