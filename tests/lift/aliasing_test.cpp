// Seeded functions that touch the same few bytes through a frame, registers, a parameter and fixed
// addresses, in every width. Whatever the specializer remembers of memory must be true.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <random>

#include "lift/specialized.h"

namespace stagecraft::testing {
namespace {

class AliasingFunction {
 public:
  explicit AliasingFunction(unsigned seed) : random_(seed), lets_frame_escape_(seed % 3 == 0) {}

  std::string text() {
    std::string sum = "(local.get $x0)";
    for (const char* base : {"(local.get $frame)", "(local.get $registers)", "(i32.const 256)"}) {
      for (unsigned at = 0; at < 32; at += 8) {
        if (below(2) == 0) continue;
        sum = fmt::format("(i64.add (i64.rotl {} (i64.const 7)) (i64.load offset={} {}))", sum, at,
                          base);
      }
    }
    return fmt::format(R"(
      (import "stagecraft" "registers" (func $registers (param i32 i32) (result i32)))
      (import "env" "note" (func $note (param i64)))
      (memory (export "memory") 1) (global $__stack_pointer (mut i32) (i32.const 4096))
      (table funcref (elem $scribble))
      (func $scribble (param i32) (i32.store offset=4 (local.get 0) (i32.const 0x01020304)))
      (func (export "run") (param i32) (param $pointer i32) (param $input i32) (result i64)
        (local $frame i32) (local $registers i32) (local $moving i32) (local $trip0 i32) (local $trip1 i32)
        (local $x0 i64) (local $x1 i64) (local $x2 i64)
        (global.set 0 (local.tee $frame (i32.sub (global.get 0) (i32.const 48))))
        (memory.fill (local.get $frame) (i32.const 0) (i32.const 48))
        (local.set $registers (call $registers (i32.const 512) (i32.const 48)))
        (local.set $moving (local.get $pointer))
        (local.set $x0 (i64.extend_i32_u (local.get $input)))
        {}
        (global.set 0 (i32.add (local.get $frame) (i32.const 48)))
        {}))",
                       statements(14, 0), sum);
  }

 private:
  unsigned below(unsigned end) { return static_cast<unsigned>(random_() % end); }
  std::string variable() { return fmt::format("$x{}", below(3)); }
  std::string few_bits(unsigned mask) {
    return fmt::format("(i32.and (i32.wrap_i64 (local.get {})) (i32.const {}))", variable(), mask);
  }
  std::string value() {
    if (below(2) == 0) return fmt::format("(i64.const {})", below(3) == 0 ? random_() : below(2));
    return fmt::format("(i64.add (local.get {}) (i64.const {}))", variable(), below(3));
  }
  std::string base(bool allows_frame, bool allows_registers) {
    const unsigned kind = below(7);
    if (kind < 2 && allows_frame) return "(local.get $frame)";
    if (kind < 4 && allows_registers) return "(local.get $registers)";
    return kind == 4 ? "(i32.const 256)" : "(local.get $pointer)";
  }
  std::string address() {
    if (below(8) == 0) return "(local.get $moving)";
    // Within the first page, or else only nearly.
    if (below(24) == 0) return fmt::format("(i32.add (i32.const 65522) {})", few_bits(7));
    const std::string offset =
        below(5) == 0 ? few_bits(below(2) == 0 ? 12 : 7)
                      : fmt::format("(i32.const {})", below(2) == 0 ? 8 * below(3) : below(20));
    return fmt::format("(i32.add {} {})", base(true, true), offset);
  }
  std::string access(bool is_load) {
    const unsigned width = below(5);
    if (width == 4) {
      return is_load ? fmt::format("(i64.reinterpret_f64 (f64.load {}))", address())
                     : fmt::format("(f64.store {} (f64.reinterpret_i64 {}))", address(), value());
    }
    const std::string bits = width == 3 ? "" : std::to_string(8 << width);
    const std::string place = address();
    if (!is_load) return fmt::format("(i64.store{} {} {})", bits, place, value());
    return fmt::format("(i64.load{}{} {})", bits,
                       width == 3      ? ""
                       : below(2) == 0 ? "_s"
                                       : "_u",
                       place);
  }

  std::string statement(unsigned depth) {
    const unsigned kind = below(depth < 2 ? 16 : 13);
    if (kind < 5) return access(false);
    if (kind < 8)
      return fmt::format("(local.set {0} (i64.xor (local.get {0}) {1}))", variable(), access(true));
    if (kind == 8) return fmt::format("(call $note {})", access(true));
    if (kind == 9)
      return fmt::format("(memory.fill {} (i32.const {}) (i32.const {}))", address(),
                         255 * below(2), below(13));
    if (kind == 10) return fmt::format("(memory.copy {} {} {})", address(), address(), few_bits(7));
    if (kind == 11)
      return fmt::format("(call_indirect (param i32) {} {})", base(lets_frame_escape_, false),
                         few_bits(0));
    if (kind == 12) return fmt::format("(local.set $moving {})", base(lets_frame_escape_, true));
    if (kind < 15) {
      return fmt::format("(if {} (then {}) (else {}))", few_bits(3),
                         statements(below(4), depth + 1), statements(below(3), depth + 1));
    }
    return fmt::format(R"((local.set $trip{0} (i32.add {1} (i32.const 1)))
        (loop {2} (br_if 0 (local.tee $trip{0} (i32.sub (local.get $trip{0}) (i32.const 1))))))",
                       depth, few_bits(3), statements(1 + below(5), depth + 1));
  }

  std::string statements(unsigned count, unsigned depth) {
    std::string all;
    while (count-- > 0) all += statement(depth) + "\n";
    return all;
  }

  std::mt19937_64 random_;
  bool lets_frame_escape_;
};

TEST(LinearMemory, WhatIsRememberedIsTrueUnderAnyAliasing) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    const std::string text = AliasingFunction(seed).text();
    const lift::Module module = read_wat(text);
    const Specialized compiled(module, "run", {0});
    // The same bytes as the fixed address, some of them, others, and none that exist.
    for (const Bits pointer : {256U, 252U, 1024U, 0x7fff0000U}) {
      for (const Bits input : {0U, 5U, 0xfffffffeU}) {
        ASSERT_EQ(compiled.run_new({pointer, input}), compiled.run_original({pointer, input}))
            << "seed " << seed << ", pointer " << pointer << ", input " << input << text;
      }
    }
  }
}

}  // namespace
}  // namespace stagecraft::testing
