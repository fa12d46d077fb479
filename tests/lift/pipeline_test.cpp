// The public interface on a module, and bundles that are not what they claim.
#include <gmock/gmock.h>

#include "audit/wasm_check.h"
#include "lift/modules.h"
#include "stagecraft/stagecraft.h"

namespace stagecraft::testing {
namespace {

/// It adds the static byte to its argument, and does `action` with the sum.
Bytes bundle_of(const std::string& action, const std::string& guest = "\x05") {
  const Bytes module = assemble_wat(R"((import "env" "f" (func (param i32)))
      (memory (export "memory") 1) (func (export "run") (param i32 i32) (result i32)
      (local.set 1 (i32.add (i32.load8_u (local.get 0)) (local.get 1))))" +
                                    action + "(local.get 1))");
  const Result<Source> source = load_contents("m.wasm", as_text(module));
  return *bundle(*specialize(*source, {.statics = {{"0", guest}}, .wasm = {.entry = "run"}}));
}

/// The bundle, with one part of another.
template <class Part>
Bytes mixed(const Bytes& ours, const Bytes& theirs, Part Bundle::* part) {
  Bundle forged = decode_bundle(ours);
  forged.*part = decode_bundle(theirs).*part;
  return encode_bundle(forged);
}

std::string verdict_on(const Bytes& file, std::optional<Engine> engine) {
  const WasmCheckResult result = check_wasm_bundle(
      load_input("b", file), {.calls = {{"main", {{lift::Argument::Kind::Number, 1}}}}},
      {.cases = 1, .engine = engine});
  if (!result.first) return result.agreed == 1 ? "agree" : "inconclusive";
  const auto& [name, outcome] = result.first->outcomes.back();
  return name + ": " + outcome;
}

TEST(WasmBundles, CheckSeesEachKindOfDifference) {
  const Bytes honest = bundle_of("");
  EXPECT_EQ(verdict_on(honest, Engine::Node), "agree");
  for (const auto& [action, outcome] : std::vector<std::pair<std::string, std::string>>{
           {"(local.set 1 (i32.const 9))", "returned 9"},
           {"unreachable", "trapped"},
           {"(call 0 (local.get 1))", "host call 0 is f(6)"},
           {"(i32.store8 (i32.const 16) (local.get 1))", "memory at 0x10 is 6"}}) {
    const Bytes other = bundle_of(action);
    EXPECT_EQ(verdict_on(mixed(honest, other, &Bundle::residual), {}), "residual: " + outcome);
    EXPECT_EQ(verdict_on(mixed(honest, other, &Bundle::module), Engine::Node),
              "module: " + outcome);
  }
}

TEST(WasmBundles, AnAuditNamesTheForgedPart) {
  const Bytes honest = bundle_of("");
  const auto broken_link = [](const Bytes& file) {
    return audit(file).broken.value_or(BrokenLink{}).link;
  };
  EXPECT_EQ(broken_link(honest), "");
  EXPECT_EQ(broken_link(mixed(honest, bundle_of("", "\x06"), &Bundle::wasm_recipe)), "source");
  const Bytes other = bundle_of("(call 0 (local.get 1))");
  EXPECT_EQ(broken_link(mixed(honest, other, &Bundle::wasm_module)), "source");
  EXPECT_EQ(broken_link(mixed(honest, other, &Bundle::residual)), "residual");
  EXPECT_EQ(broken_link(mixed(honest, other, &Bundle::module)), "module");
}

TEST(WasmBundles, SettingsForAModuleAreRefusedElsewhere) {
  const Result<Source> source = load_contents("a.stage", "fn main() -> i64 { 1 }");
  EXPECT_EQ(specialize(*source, {.wasm = {.entry = "main"}}).error().code, "WrongUsage");
}

}  // namespace
}  // namespace stagecraft::testing
