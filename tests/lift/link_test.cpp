#include "lift/link.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

#include "lift/constants.h"
#include "lift/encoder.h"
#include "lift/modules.h"
#include "support/engines.h"

namespace stagecraft::testing {
namespace {

/// Legacy exception code of type [i32] -> [i32], in which the argument's bits choose the path.
class RandomTries {
 public:
  std::string function() {
    catches_ = {false};
    return "local.get 0 " + sequence();
  }

 private:
  unsigned below(std::size_t count) { return static_cast<unsigned>(random_() % count); }

  std::string sequence() {
    std::string code = fmt::format("i32.const 31 i32.mul i32.const {} i32.add ", below(100));
    for (unsigned left = below(3) + 1; left > 0; --left)
      code += catches_.size() < 5 && below(3) > 0 ? nested() : exit();
    return code;
  }

  std::string inside(bool is_catch) {
    catches_.push_back(is_catch);
    std::string code = sequence();
    catches_.pop_back();
    return code;
  }

  std::string test() { return fmt::format("local.get 0 i32.const {} i32.and ", 1U << below(8)); }

  std::string exit() {
    const unsigned label = below(catches_.size());
    std::string action = fmt::format("br {}", label + 1);
    switch (below(6)) {
      case 0: action = "throw $one"; break;
      case 1: action = "call $thrower"; break;
      case 2: action = "throw $none"; break;
      case 3: action = fmt::format("local.get 0 br_table {} 0 1", label + 1); break;
      default:
        if (catches_[catches_.size() - 1 - label]) action = fmt::format("rethrow {}", label + 1);
    }
    return fmt::format("{} if (type $step) {} end ", test(), action);
  }

  std::string nested() {
    const unsigned shape = below(8);
    if (shape == 0) return "block (type $step) " + inside(false) + "end ";
    std::string code = "try (type $step) " + inside(false);
    if (shape < 3) return code + fmt::format("delegate {} ", below(catches_.size()));
    if (below(2) == 0) code += "catch $one " + inside(true);
    if (below(2) == 0) code += "catch $two i32.wrap_i64 i32.add " + inside(true);
    if (below(2) == 0) code += "catch_all i32.const 5 " + inside(true);
    return code + "end ";
  }

  std::mt19937 random_{1};
  std::vector<bool> catches_;
};

TEST(WasmLinker, LegacyExceptionsKeepTheirMeaning) {
  std::string text = R"((type $step (func (param i32) (result i32)))
      (tag $none) (tag $one (param i32)) (tag $two (param i32 i64))
      (func $thrower (type $step) local.get 0 i64.const 7 throw $two))";
  RandomTries random;
  constexpr std::uint32_t kFunctions = 60;
  for (std::uint32_t i = 1; i <= kFunctions; ++i) {
    text += fmt::format("(func (export \"{}\") (type $step) {})\n", i, random.function());
  }
  const lift::Module legacy = read_wat(text);
  const lift::Module linked = lift::read_module(lift::link(legacy, {}, {}));
  EXPECT_FALSE(
      has_instruction(linked, [](const auto& next) { return next.opcode == lift::Opcode::Try; }));
  const auto endings = [](lift::Guest&& guest) {
    std::vector<std::string> all;
    for (std::uint32_t function = 1; function <= kFunctions; ++function) {
      for (Bits bits = 0; bits < 256; bits += 23)
        all.push_back(ending_of(guest, function, {{bits}}));
    }
    return all;
  };
  const std::vector<std::string> expected = endings(lift::Instance(legacy, no_host));
  EXPECT_GT(std::ranges::count(expected, "exception"), 50);
  EXPECT_EQ(endings(lift::Instance(linked, no_host)), expected);
  for (const Engine engine : engines()) {
    with_remote_guest(engine, 60, [&](RemoteGuest& guest) {
      guest.load(engine == Engine::Node ? legacy : linked);
      guest.instantiate(no_host);
      EXPECT_EQ(endings(std::move(guest)), expected) << engine_name(engine);
    });
  }
}

TEST(WasmLinker, IntrinsicsActAsOutsideSpecializedCode) {
  const lift::Module module = read_wat(R"(
    (import "weval" "specialize.value" (func $value (param i32 i32 i32) (result i32)))
    (import "env" "twice" (func $twice (param i32) (result i32)))
    (import "weval" "write.local" (func $write (param i32 i32 i64)))
    (import "weval" "read.stack" (func $read (param i32 i32) (result i64)))
    (import "weval" "write.global.1" (func $set (param i64)))
    (import "weval" "read.global.1" (func $get (result i64)))
    (import "weval" "read.reg" (func $reg (param i64) (result i64)))
    (import "stagecraft" "pin" (func $pin (param i32) (result i32)))
    (memory 1) (table funcref (elem $pin $twice))
    (func (export "f") (param i32) (result i32 i64)
      (call $write (i32.const 8) (i32.const 0) (i64.const 77))
      (call $set (call $read (i32.const 8) (i32.const 3)))
      (call_indirect (param i32) (result i32)
        (call $twice (call $value (i32.const 5) (i32.const 0) (i32.const 9))) (local.get 0))
      (call $get))
    (func (export "g") (result i64) (call $reg (i64.const 0))))");
  const lift::Module linked = lift::read_module(lift::link(module, {}, {}));
  ASSERT_EQ(linked.imports.size(), 1U);
  EXPECT_EQ(linked.functions[0].name, "twice");
  const auto expect_behaviour = [&](lift::Guest& guest) {
    EXPECT_EQ(ending_of(guest, export_index(module, "f"), {{0}}), "10 77");
    EXPECT_EQ(ending_of(guest, export_index(module, "f"), {{1}}), "20 77");
    EXPECT_EQ(ending_of(guest, export_index(module, "g"), {}), "trap");
  };
  const auto host_of = [](std::uint32_t twice) {
    return [=](lift::Guest&, std::uint32_t function, const lift::SlotList& in) {
      return function == twice ? std::optional(lift::SlotList{{2 * in[0].low}}) : std::nullopt;
    };
  };
  lift::Instance original(module, host_of(1));
  expect_behaviour(original);
  with_remote_guest(Engine::Node, 60, [&](RemoteGuest& guest) {
    guest.load(linked);
    guest.instantiate(host_of(0));
    expect_behaviour(guest);
  });
}

/// The module, with a `main` that passes the static pointer to `function`.
lift::Module with_static_bytes(const lift::Module& module, const Bytes& bytes) {
  const std::uint32_t function = export_index(module, "run");
  const lift::Preparation prepared =
      prepare_entry(module, function, {{lift::Argument::Kind::Buffer, 0, bytes}}, "main");
  const Bits address = prepared.requests.functions[0].arguments[0].bits;
  EXPECT_EQ(address % 16, 0U);
  lift::Encoder body;
  body.locals({}).i32(static_cast<std::uint32_t>(address)).op(lift::Opcode::Call, function);
  const auto signature = static_cast<std::uint32_t>(module.signatures.size());
  return lift::read_module(
      link(module, prepared,
           {.signatures = {{{}, {lift::ValueType::I32}}},
            .functions = {{"main", signature, body.op(lift::Opcode::End).bytes}}}));
}

TEST(WasmLinker, NeitherMallocNorTheHostIsGivenTheStaticBytes) {
  const char* source = R"(
    #include <stdlib.h>
    #include <string.h>
    void *volatile last;
    __attribute__((export_name("run"))) int run(const char *text) {
      for (int i = 0; i < 2000; i++) last = memset(malloc(200), 0, 200);
      return strlen(text);
    })";
  for (const char* layout : {"-Wl,--max-memory=1048576", "-Wl,--stack-first"}) {
    const lift::Module module = compile_c(source, {layout});
    for (const std::size_t size : {100, 4000, 100'000}) {
      const lift::Module linked = with_static_bytes(module, Bytes(size, 'x'));
      lift::Instance instance(linked, no_host);
      EXPECT_EQ(ending_of(instance, export_index(linked, "main"), {}), std::to_string(size));
      instance.write(instance.grow_memory(1) * lift::kPageSize, Bytes(lift::kPageSize));
      EXPECT_EQ(ending_of(instance, export_index(linked, "main"), {}), std::to_string(size));
    }
  }
  const lift::Module importing = compile_c(source, {"-Wl,--import-memory"});
  EXPECT_TRUE(with_static_bytes(importing, Bytes(100)).memory.has_value());
  EXPECT_THAT(refusal_of([&] { with_static_bytes(importing, Bytes(5000)); }),
              ::testing::HasSubstr("NoRoomForStaticBytes"));
}

}  // namespace
}  // namespace stagecraft::testing
