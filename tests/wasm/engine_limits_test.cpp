// A module at a limit loads on the engine that has it, and one just past it is refused.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include "comparison.h"
#include "wasm/binary.h"

namespace stagecraft::testing {
namespace {

/// `encode` makes a module of the size that it is given, for `program`.
void expect_limit(std::size_t most, const std::string& code, const std::vector<Engine>& on,
                  const std::function<Bytes(std::size_t)>& encode, const Program& program) {
  const EngineJob job{&program, encode(most), {{}}};
  for (const Engine engine : on) {
    EXPECT_EQ(run_on_engine(engine, {job})[0][0].kind, Outcome::Kind::Returned);
  }
  try {
    encode(most + 1);
    ADD_FAILURE() << "no refusal past " << most;
  } catch (const Refusal& refusal) {
    EXPECT_EQ(refusal.code(), code);
    EXPECT_LT(refusal.diagnostics().front().message.size(), 200U);
  }
}

/// `grow` adds that many of something to an image with an empty `main`, which comes last.
void expect_image_limit(std::size_t most, const std::string& code, const std::vector<Engine>& on,
                        const std::function<void(wasm::Image&, std::size_t)>& grow) {
  const auto encode = [&](std::size_t count) {
    wasm::Image image{.signatures = {{}}, .functions = {{"main"}}, .bodies = {{}}};
    grow(image, count);
    image.exports.push_back(
        {.name = "main", .index = static_cast<std::uint32_t>(image.functions.size() - 1)});
    std::vector<wasm::Mark> marks;
    return wasm::encode_binary(image, marks);
  };
  expect_limit(most, code, on, encode, compile_text("host fn h(); fn main() { h(); }"));
}

TEST(EngineLimits, Names) {
  Program program = compile_text("error E; host fn h(); fn main() { h(); }");
  expect_limit(
      100'000, "NameTooLong", engines(),
      [&](std::size_t size) {
        program.imports[0].name.assign(size, 'h');
        return emit_module(program);
      },
      program);
  expect_limit(
      100'000 - abi::kTagPrefix.size(), "NameTooLong", engines_with_exceptions(),
      [&](std::size_t size) {
        program = compile_text(fmt::format("error {:E<{}}; fn main() {{}}", "", size));
        return emit_module(program, {.exceptions = true});
      },
      program);
}

TEST(EngineLimits, TheNameOfAFunctionHasNone) {
  Program program = compile_text("fn main() {}");
  program.functions[program.entry].name = program.debug.names.add(std::string(200'000, '\xff'));
  Comparison comparison;
  comparison.add_one("long name", program, {{}}, {});
  EXPECT_EQ(comparison.expect_agreement(engines()), engines().size());
}

TEST(EngineLimits, Imports) {
  expect_image_limit(100'000, "ModuleTooLarge", {Engine::Node}, [](auto& image, std::size_t count) {
    image.functions.assign(count + 1, {"h"});
  });
}

TEST(EngineLimits, Exports) {
  expect_image_limit(100'000, "ModuleTooLarge", {Engine::Node}, [](auto& image, std::size_t count) {
    for (std::size_t i = 1; i < count; ++i) image.exports.push_back({std::to_string(i)});
  });
}

TEST(EngineLimits, ClausesOfOneCall) {
  expect_image_limit(10'000, "FunctionTooLarge", engines_with_exceptions(),
                     [](auto& image, std::size_t count) {
                       image.tags = {{}};
                       image.bodies[0].code = {{wasm::Opcode::TryTable}, {wasm::Opcode::End}};
                       image.bodies[0].catch_lists.emplace_back(count, wasm::Catch{.tag = 0});
                     });
}

// Besides these errors, `main`, two globals and five built-in errors count 14.
TEST(EngineLimits, FieldsOfAllErrors) {
  Program program;
  expect_limit(
      999'998 - 14 - 997 * 1'002, "ModuleTooLarge", engines_with_exceptions(),
      [&](std::size_t size) {
        const auto fields = [](std::size_t count) {
          return fmt::format("{}", fmt::join(std::vector<std::string>(count, "u8"), ","));
        };
        std::string source = fmt::format("type Wide = ({}); error Last({}); fn main() {{}}",
                                         fields(1'000), fields(size - 2));
        for (int i = 0; i < 997; ++i) source += fmt::format("error E{}(Wide);", i);
        program = compile_text(source);
        return emit_module(program, {.exceptions = true});
      },
      program);
}

}  // namespace
}  // namespace stagecraft::testing
