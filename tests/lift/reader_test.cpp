#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>

#include "lift/link.h"
#include "lift/modules.h"
#include "lift/source_lines.h"

namespace stagecraft::testing {
namespace {

using ::testing::HasSubstr;

std::string refusal_of_bytes(const Bytes& bytes) {
  return refusal_of([&] { lift::read_module(bytes, "m.wasm"); });
}

std::string refusal_of_hex(const std::string& hex) {
  return refusal_of_bytes(bytes_from_hex(hex).value_or(Bytes{}));
}

TEST(WasmReader, NamesTheFeaturesThatItRefuses) {
  for (const auto& [text, feature] : std::vector<std::pair<std::string, std::string>>{
           {"(memory 1 1 shared)", "threads"},
           {"(memory 1) (func (drop (i32.atomic.load (i32.const 0))))", "threads"},
           {"(func return_call 0)", "tail calls"},
           {"(type (struct))", "GC"},
           {"(memory i64 1)", "memory64"},
           {"(memory 1) (memory 1)", "multi-memory"},
           {"(global i32 (i32.add (i32.const 1) (i32.const 2)))", "extended constant"},
           {"(func unreachable i8x16.relaxed_swizzle drop)", "relaxed SIMD"}}) {
    EXPECT_THAT(refusal_of_bytes(assemble_wat(text)),
                HasSubstr("error[UnsupportedFeature]: the module uses " + feature));
  }
  EXPECT_THAT(refusal_of_hex("0061736d0d000100"), HasSubstr("the component model"));
}

TEST(WasmReader, GivesTheOffsetAndTheCause) {
  EXPECT_EQ(refusal_of_bytes(assemble_wat("(func $f (result i32) i64.const 1 i32.eqz)")),
            "m.wasm: byte 0x1a in f: error[InvalidModule]: i32.eqz: expected i32, and found i64\n");
  EXPECT_EQ(refusal_of_hex("0061736d010000000105ffffffff0f"),
            "m.wasm: byte 0xe: error[MalformedModule]: a length of 4294967295 is more than the 0 "
            "bytes that are left\n");
  EXPECT_THAT(refusal_of_hex("0061736d01000000010401600000030201000a0a010801ffffffff0f7f0b"),
              HasSubstr("4294967295 locals in a function"));
}

constexpr const char* kWithFrame = R"(
void use(int *);
__attribute__((export_name("f"))) int f(int i) {
  int cells[8] = {0};
  use(cells);
  return cells[i];
})";

TEST(WasmReader, FindsTheStackPointerWithoutNames) {
  for (const char* level : {"-O0", "-O2"}) {
    const lift::Module module = compile_c(kWithFrame, {level, "-Wl,-s,--allow-undefined"});
    EXPECT_EQ(module.stack_pointer, 0U);
    EXPECT_EQ(module.globals[0].name, "");
  }
  const auto has_pointer = [](const std::string& code) {
    return read_wat("(global (mut i32) (i32.const 1024)) (func (local i32) global.get 0 " + code +
                    ")")
        .stack_pointer.has_value();
  };
  EXPECT_TRUE(has_pointer("i32.const -64 i32.add local.set 0"));
  EXPECT_FALSE(has_pointer("i32.const 1 i32.sub local.set 0"));
  EXPECT_FALSE(has_pointer("i32.const 16 i32.sub local.tee 0 global.set 0"));
}

TEST(WasmReader, GivesSourceLinesAlsoAfterLinking) {
  for (const char* version : {"-gdwarf-4", "-gdwarf-5"}) {
    const lift::Module module = lift::read_module(
        lift::link(compile_c(kWithFrame, {version, "-Wl,--allow-undefined"}), {}, {}));
    std::vector<std::string> calls;
    for (const lift::WasmFunction& function : module.functions) {
      for (lift::Cursor code = code_of(function); !code.at_end();) {
        const lift::WasmInstruction next = read_instruction(code);
        if (next.opcode != lift::Opcode::Call || module.function_name(next.index) != "use")
          continue;
        const Place place = lift::SourceLines(module).place(next.offset);
        calls.push_back(fmt::format("{}:{}:{}", place.file, place.line, place.column));
      }
    }
    EXPECT_EQ(calls, std::vector<std::string>{"in.c:5:3"}) << version;
  }
}

TEST(WasmReader, WhatItTakesOfADamagedModuleLinksToAValidOne) {
  const Bytes whole =
      *compile_c(kWithFrame, {"-g", "-nostdlib", "-Wl,--no-entry,--allow-undefined"}).bytes;
  std::mt19937 random(1);
  int taken = 0;
  for (int round = 0; round < 3000; ++round) {
    Bytes bytes = whole;
    bytes[random() % bytes.size()] = static_cast<std::uint8_t>(random());
    lift::Module module;
    if (!refusal_of([&] { module = lift::read_module(bytes); }).empty()) continue;
    ++taken;
    lift::SourceLines(module).place(100);
    ASSERT_EQ(refusal_of_bytes(lift::link(module, {}, {})), "") << round;
  }
  EXPECT_GT(taken, 1000);
}

}  // namespace
}  // namespace stagecraft::testing
