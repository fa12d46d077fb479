// Every plain instruction, on the interpreter and on an engine. That also checks wabt's table.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <random>

#include "lift/modules.h"

namespace stagecraft::testing {
namespace {

constexpr Bits kResultAddress = 64;

/// It takes its operands from the first 48 bytes of memory, and stores its result after them.
std::string function_for(const lift::OpcodeInfo& info) {
  const auto& [parameters, results] = info.type;
  std::string code = results.empty() ? "" : fmt::format("i32.const {} ", kResultAddress);
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    code += i == 0 && info.width > 0
                ? fmt::format("i32.const {} ", results.empty() ? 61 : 1)
                : fmt::format("i32.const {} {}.load ", 16 * i, lift::type_name(parameters[i]));
  }
  code += info.text;
  if (info.width > 0) code += " offset=3";
  if (info.lanes > 0) code += fmt::format(" {}", info.lanes - 1);
  if (info.text.ends_with("shuffle")) code += " 0 31 2 17 4 5 16 7 8 9 15 11 30 13 14 1";
  if (!results.empty()) code += fmt::format(" {}.store", lift::type_name(results[0]));
  return fmt::format("(func (export \"{}\") {})\n", info.text, code);
}

Bytes random_operands(std::mt19937_64& random) {
  static constexpr std::array<std::uint32_t, 14> kCorners = {
      0,          0,          1,          0xffffffff, 0x80000000, 0x7fffffff, 0x7f800000,
      0x7ff00000, 0x4f000000, 0x41e00000, 0xc3e00000, 0x40200000, 0x80008000, 0x7f80ff01};
  Bytes bytes;
  while (bytes.size() < kResultAddress + 16) {
    const Bits word = random() % 3 == 0 ? random() : kCorners[random() % kCorners.size()];
    for (int shift = 0; shift < 32; shift += 8)
      bytes.push_back(static_cast<std::uint8_t>(word >> shift));
  }
  return bytes;
}

/// The sign and payload of a NaN that arithmetic gives are the engine's choice.
std::string result_text(lift::Guest& guest, std::string_view name) {
  Bytes bytes = guest.read(kResultAddress, 16);
  const std::size_t width = name.starts_with("f32") ? 4 : 8;
  for (std::size_t at = 0; name.starts_with('f') && at < bytes.size(); at += width) {
    const Bits bits = lift::Cursor(ByteSpan(bytes).subspan(at)).little_endian(width);
    const bool is_nan =
        width == 4 ? (bits & INT32_MAX) > 0x7f800000 : (bits & INT64_MAX) > 0x7ffULL << 52;
    if (is_nan) std::ranges::fill(std::span(bytes).subspan(at, width), 0xff);
  }
  return to_hex(bytes);
}

TEST(WasmInterpreter, AgreesWithAnEngineOnEveryInstruction) {
  std::string text = "(memory (export \"memory\") 1)";
  for (unsigned code = 0; code < 0xfe00; code = code == 0xff ? 0xfc00 : code + 1) {
    const lift::OpcodeInfo& info = opcode_info(static_cast<lift::Opcode>(code));
    const bool uses_state = code >= 0xfc08 && code < 0xfd00;
    if (info.is_plain && !uses_state && !info.text.starts_with("memory") &&
        !info.text.ends_with("const")) {
      text += function_for(info);
    }
  }
  const lift::Module module = read_wat(text);
  ASSERT_EQ(module.functions.size(), 394U);
  lift::Instance ours(module, no_host);
  with_remote_guest(Engine::Node, 60, [&](RemoteGuest& theirs) {
    theirs.load(module);
    theirs.instantiate(no_host);
    std::mt19937_64 random(1);
    for (std::uint32_t function = 0; function < module.functions.size(); ++function) {
      const std::string& name = module.functions[function].name;
      for (int round = 0; round < 12; ++round) {
        const Bytes operands = random_operands(random);
        const auto outcome = [&](lift::Guest& guest) {
          guest.write(0, operands);
          const std::string ending = ending_of(guest, function, {});
          return ending + result_text(guest, name);
        };
        EXPECT_EQ(outcome(ours), outcome(theirs)) << name << " of " << to_hex(operands);
      }
    }
  });
}

}  // namespace
}  // namespace stagecraft::testing
