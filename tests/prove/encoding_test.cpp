// The prover's meaning of each operation, as its own folder and Z3 compute it, against the
// evaluator's and an engine's.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "core/integers.h"
#include "core/signature.h"
#include "engines/remote_guest.h"
#include "lift/instructions.h"
#include "lift/run/numerics.h"
#include "modules.h"
#include "prove/scalars.h"
#include "solving.h"

namespace stagecraft::prove {
namespace {

std::vector<Bits> corners_of(TypeId type) {
  if (type == kBool) return {0, 1};
  std::vector<Bits> corners;
  if (is_float(type)) {
    for (const double number :
         {0.0, 1.0, 2.0, 2.5, 128.5, 0x1p31, 0x1p32, 0x1p63, 0x1p64, 1e-40, HUGE_VAL, std::nan("")})
      corners.insert(corners.end(), {float_bits(type, number),
                                     float_bits(type, number) ^ sign_bit(width_of(type))});
    return corners;
  }
  const Bits width = width_of(type), top = sign_bit(width_of(type));
  for (const Bits bits : {Bits{0}, Bits{1}, Bits{3}, width, Bits{1} << width / 2, top - 1, top})
    corners.insert(corners.end(), {normalize(type, bits), normalize(type, -bits)});
  return corners;
}

/// Holds encodings against expected results. Z3 gets a few of the cases of each, all in one query.
class EncodingCheck {
 public:
  using Reference = std::function<ScalarResult(Bits, Bits)>;

  Terms t;

  void add(const std::string& name, TypeId operand, TypeId result, bool is_binary,
           const std::function<Computed(Term, Term)>& encode, const Reference& reference) {
    const unsigned width = width_of(operand);
    const std::vector<Bits> corners = corners_of(operand);
    const Term x = t.variable(width), y = t.variable(width);
    const Computed general = encode(x, is_binary ? y : x);
    for (const Bits b : is_binary ? corners : std::vector<Bits>{0}) {
      // A known operand takes other ways through the encoding.
      const Computed half_known = is_binary ? encode(x, t.like(y, b)) : general;
      for (const Bits a : corners) {
        if (is_binary && random_() % 4 != 0) continue;
        const ScalarResult expected = reference(a, is_binary ? b : a);
        const std::string what = fmt::format("{} of {:#x} and {:#x}", name, a, b);
        Substitution known(t, kInput);
        known.set({x, y}, t.tuple({t.like(x, a), t.like(y, b)}));
        for (const Computed& each : {general, half_known})
          EXPECT_TRUE(known(gives(each, result, expected))->is(1)) << what;
        if (random_() % (is_binary ? 16 : 8) != 0) continue;
        const Term u = t.variable(width), v = t.variable(width);
        operands_ = t.both(operands_, t.both(t.equal(u, t.like(u, a)), t.equal(v, t.like(v, b))));
        asked_.push_back(gives(encode(u, is_binary ? v : u), result, expected));
        names_.push_back(what);
      }
    }
  }

  void ask_solver() {
    ASSERT_GT(asked_.size(), 200U);
    testing::expect_values(t, operands_, asked_, std::vector<Bits>(asked_.size(), 1), names_);
  }

 private:
  Term gives(const Computed& computed, TypeId type, const ScalarResult& expected) {
    const Term value = is_float(type) ? t.canonical(computed.value) : computed.value;
    Term agrees = t.both(t.truth(!expected.error),
                         t.equal(value, t.like(value, with_canonical_nan(type, expected.bits))));
    for (auto fault = computed.faults.rbegin(); fault != computed.faults.rend(); ++fault)
      agrees = t.ite(fault->first, t.truth(expected.error == fault->second), agrees);
    return agrees;
  }

  std::mt19937_64 random_{1};
  Term operands_ = t.truth(true);
  TermList asked_;
  std::vector<std::string> names_;
};

TEST(ProofEncoding, EachOperationIsTheEvaluators) {
  EncodingCheck check;
  for (const OpInfo& row : kOps) {
    const Op op = row.op;
    for (std::uint32_t pair = 0; is_scalar_op(op) && pair < 11 * 11; ++pair) {
      const auto operand = id_at<TypeId>(1 + pair / 11), result = id_at<TypeId>(1 + pair % 11);
      if (!accepts_operand(op, operand) ||
          (op == Op::Cast ? result == kBool : result != scalar_result(op, operand)))
        continue;
      if (is_float(operand) && (op == Op::FloatRem || op == Op::Reinterpret)) continue;
      for (const Mode mode : {Mode::Wrapping, Mode::Checked, Mode::Saturating}) {
        if (mode != Mode::Wrapping && !takes_mode(op, result)) continue;
        check.add(
            fmt::format("{} in mode {} from {} to {}", row.spelling, index_of(mode),
                        kLeafTypeNames[index_of(operand)], kLeafTypeNames[index_of(result)]),
            operand, result, !is_unary(op),
            [&](Term a, Term b) { return encode_scalar(check.t, op, mode, operand, result, a, b); },
            [&](Bits a, Bits b) { return apply_scalar(op, mode, operand, result, a, b); });
      }
    }
  }
  check.ask_solver();
}

TypeId core_type_of(lift::ValueType type) {
  using enum lift::ValueType;
  return type == I32 ? kU32 : type == I64 ? kU64 : type == F32 ? kF32 : kF64;
}

TEST(ProofEncoding, EachInstructionIsAnEngines) {
  std::vector<const lift::OpcodeInfo*> all;
  std::string text;
  for (unsigned code = 0x45; code <= 0xfc07; code = code == 0xc4 ? 0xfc00 : code + 1) {
    const lift::OpcodeInfo& info =
        *all.emplace_back(&lift::opcode_info(static_cast<lift::Opcode>(code)));
    // Floats go in and out as their bits, which JavaScript would not keep.
    std::string parameters, body;
    for (std::size_t i = 0; i < info.type.parameters.size(); ++i) {
      const std::string_view type = lift::type_name(info.type.parameters[i]);
      parameters += fmt::format(" i{}", type.substr(1));
      body += fmt::format(
          " local.get {}{}", i,
          type[0] == 'f' ? fmt::format(" {}.reinterpret_i{}", type, type.substr(1)) : "");
    }
    const std::string_view type = lift::type_name(info.type.results[0]);
    text +=
        fmt::format("(func (export \"{0}\") (param{1}) (result i{2}){3} {0}{4})", info.text,
                    parameters, type.substr(1), body,
                    type[0] == 'f' ? fmt::format(" i{}.reinterpret_{}", type.substr(1), type) : "");
  }
  const lift::Module module = testing::module_from_text("(module " + text + ")");
  EncodingCheck check;
  with_remote_guest(Engine::Node, 300, [&](RemoteGuest& engine) {
    engine.load(module);
    engine.instantiate({});
    for (std::uint32_t function = 0; function < all.size(); ++function) {
      const lift::OpcodeInfo& info = *all[function];
      const std::size_t count = info.type.parameters.size();
      const auto encode = [&](Term a, Term b) {
        Computed computed = encode_instruction(check.t, info.text, a, b);
        for (auto& fault : computed.faults) fault.second = ErrorTag::Bounds;
        return computed;
      };
      const auto run = [&](Bits a, Bits b) {
        try {
          const std::array<lift::Slot, 2> arguments{{{a}, {b}}};
          return ScalarResult{engine.call(function, std::span(arguments).first(count))[0].low};
        } catch (const lift::Trap&) {
          return ScalarResult{0, ErrorTag::Bounds};
        }
      };
      check.add(std::string(info.text), core_type_of(info.type.parameters[0]),
                core_type_of(info.type.results[0]), count == 2, encode, run);
    }
  });
  check.ask_solver();
}

}  // namespace
}  // namespace stagecraft::prove
