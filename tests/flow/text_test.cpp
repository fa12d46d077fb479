// The printer, the parser and the verifier.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include "flow/parser.h"
#include "flow/pass_checker.h"
#include "flow/printer.h"
#include "lower/lower.h"
#include "optimizer/optimize.h"
#include "support/random_core.h"

namespace stagecraft::testing {
namespace {

constexpr std::string_view kEveryForm = R"(import "a \"b\"\\\x0a\xff"(u8, f64) -> (u32)
global top: i64 = -5
error Stuck(i64, bool)
memory 2048
data 1024 "07ff00"
array 1040 100
hidden 1, 3
export main @start

fn start -> (f64, f64)
b0(v0: u32): "first one"
  v1: bool = lt 1i8, -2i8
  check v1 else OutOfFuel
  store 1040, v0, 7u16 offset 2 class 3
  fill 1040, 9, v0 class 3
  copy 1040, 1024, 3 class 3 from 0
  v2: i32 = memory_grow 1
  v3: u32 = memory_size
  v4: i64 = get @top
  set 3 @top
  v5: u64 = reinterpret NaN.fff8000000000001
  v6: f64 = select v1, -0.0, 1e+100
  v7 = host 1, -inf @"a \"b\"\\\x0a\xff"
  v8: HostError = caught v7 Host #0
  try v7
    Host b2(v8)
    ok b1
b1:
  switch 5i64
    -1 b2(null)
    else b3
b2(v9: HostError):
  raise Stuck -1, true
b3:
  return NaN, v6
)";

TEST(FlowText, EveryFormPrintsAsItWasRead) {
  EXPECT_EQ(flow::print_module(flow::parse_module(kEveryForm)), kEveryForm);
  std::string untidy = "\xef\xbb\xbf";
  for (const char letter : kEveryForm)
    untidy += letter == '\n' ? "\t// note\r\n\r\n\t" : std::string(1, letter);
  EXPECT_EQ(flow::print_module(flow::parse_module(untidy)), kEveryForm);
}

TEST(FlowText, RandomGraphsKeepTheirTextAndTheirMeaning) {
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    const Program program =
        random_program(seed, {.handlers = true, .transactions = true, .data = seed % 2 == 0});
    flow::Module module = flow::lower(program, {.exceptions = true});
    const flow::PassChecker checker(program, module);
    if (seed % 2 == 0) optimizer::optimize(module);
    for (flow::Function& function : module.functions) {
      if (seed % 3 == 0) function.name = "twin";
    }
    const std::string text = flow::print_module(module);
    const flow::Module parsed = flow::parse_module(text);
    ASSERT_EQ(flow::print_module(parsed), text);
    ASSERT_NO_THROW(checker.check("parse", parsed));
  }
}

std::string complaint_about(std::string_view text) {
  try {
    flow::parse_module(text);
  } catch (const Refusal& refusal) {
    const Place& place = refusal.diagnostics().front().place;
    return fmt::format("{}:{} {}", place.line, place.column, refusal.what());
  }
  return "";
}

TEST(FlowText, AFaultHasItsPlaceAndItsCause) {
  const std::pair<std::string, std::string> faults[] = {
      {"return y", "4:8 there is no value y"},
      {"return 256", "4:8 256 is no u8"},
      {"return 1u9", "4:8 this suffix is no type"},
      {"jump c", "4:6 there is no block c"},
      {"jump \"c", "4:6 these quotes are not closed"},
      {"jump \"\\q\"", R"(4:6 the escapes are \", \\ and \x with two digits)"},
      {"return x x", "4:10 expected the end of the line, found \"x\""},
      {"y: u8 = frob x", "4:9 there is no instruction frob"},
      {"x: u8 = not x", "4:1 the value x is defined twice"},
      {"y: u8 = not x\nc:", "5:1 the block before this one has no terminator"},
      {"y: u8 = cast 1\nreturn y", "4:14 nothing implies a type here: add one, as in 7u8"},
      {"y: u16 = not x\nreturn x", "4:1 an instruction has wrong operands or a wrong type"},
      {"y: u8 = not y\nreturn y", "4:1 a value is used where its definition does not dominate"},
      {"return", "4:1 a terminator has wrong operands or edges"},
      {"jump b(x)", "4:1 an edge leads to the entry"},
      {"jump c\nc(y: u8):\nreturn y",
       "4:1 an edge's arguments do not match its target's parameters"},
      {"c = host @f\ny: u8 = not x\ntry c\nok d\nd:\nreturn x",
       "6:1 a protected region is not exactly the call that ends its block"},
      {"c = host @f\ntry c\nOutOfFuel d\nok d\nd:\nreturn x",
       "5:1 a Try catches what cannot be caught"},
  };
  for (const auto& [body, expected] : faults) {
    EXPECT_EQ(complaint_about("import f() -> ()\nfn main -> (u8)\nb(x: u8):\n" + body), expected);
  }
}

TEST(FlowText, DamagedTextIsReadOrRefusedAtALine) {
  for (std::size_t at = 0; at < kEveryForm.size(); ++at) {
    EXPECT_FALSE(complaint_about(kEveryForm.substr(0, at)).starts_with("0:"));
    EXPECT_FALSE(complaint_about(std::string(kEveryForm).erase(at, 1 + at % 4)).starts_with("0:"));
  }
}

}  // namespace
}  // namespace stagecraft::testing
