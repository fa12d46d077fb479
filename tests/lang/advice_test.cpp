// What each annotation does to the residual. The files in advice/ check that results stay the same.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include "agreement.h"
#include "core/printer.h"

namespace stagecraft::testing {
namespace {

/// How often `word` stands in the printed residual.
std::size_t count_in_residual(const std::string& word, const std::string& text) {
  const std::string printed = print_program(residual_of(compile_text(text), {}, "r1-s6"));
  std::size_t count = 0;
  for (auto at = printed.find(word); at != std::string::npos; at = printed.find(word, at + 1))
    ++count;
  return count;
}

TEST(Advice, DynamicKeepsAnOperationAndAnArray) {
  constexpr const char* kScalar = "fn main() -> i64 {{ {}(6) * 7 }}";
  EXPECT_EQ(count_in_residual("= mul", fmt::format(kScalar, "")), 0U);
  EXPECT_EQ(count_in_residual("= mul", fmt::format(kScalar, "dynamic")), 1U);
  constexpr const char* kArray =
      "fn main(x: i64) -> i64 {{ let mut a = {}([0; 8]); a[1] = x; a[1] + a[2] }}";
  EXPECT_EQ(count_in_residual("= new", fmt::format(kArray, "")), 0U);
  EXPECT_EQ(count_in_residual("= new", fmt::format(kArray, "dynamic")), 1U);
}

TEST(Advice, AKeptCallStaysEvenInTailPosition) {
  constexpr const char* kText =
      "{} fn f(x: i64) -> i64 {{ x +% 1 }} fn main(x: i64) -> i64 {{ {} f({}) }}";
  EXPECT_EQ(count_in_residual("\nfn ", fmt::format(kText, "", "", "x")), 1U);
  EXPECT_EQ(count_in_residual("\nfn ", fmt::format(kText, "dynamic", "", "x")), 2U);
  EXPECT_EQ(count_in_residual("\nfn ", fmt::format(kText, "", "dynamic", "x")), 2U);
  EXPECT_EQ(count_in_residual("\nfn ", fmt::format(kText, "static", "dynamic", "x")), 2U);
  EXPECT_EQ(count_in_residual("\nfn ", fmt::format(kText, "dynamic", "static", "1")), 1U);
}

TEST(Advice, APinnedVariantIsNeverTested) {
  constexpr const char* kText = R"(enum Number {{ Int(i64), Float(f64) }}
    fn real(n: Number) -> f64 {{ match n {{ Int(i) => i as f64, Float(f) => f }} }}
    fn main(n: i64) -> f64 {{
      let mut total = Number::Int(0);
      for _ in 0..n {{ total = {}(Number::Float(real(total) + 0.5)); }}
      real(total)
    }})";
  EXPECT_GT(count_in_residual("case ", fmt::format(kText, "")), 0U);
  EXPECT_EQ(count_in_residual("case ", fmt::format(kText, "pin_variant")), 0U);
}

TEST(Advice, ALoopMayReplaceAnArrayOfPinnedVariants) {
  EXPECT_GT(count_in_residual("new ", R"(enum Number { Int(i64), Float(f64) }
    fn main(n: i64) -> i64 {
      let mut all = [Number::Int(0); 2];
      for i in 0..n { all = pin_variant([Number::Int(i); 2]); }
      match all[1] { Int(i) => i, _ => -1 }
    })"),
            0U);
}

TEST(Advice, TheVariantsInAnArrayArePinnedToo) {
  constexpr const char* kText = R"(enum Number {{ Int(i64), Float(f64) }}
    struct Frame {{ slots: [Number] }}
    fn real(n: Number) -> f64 {{ match n {{ Int(i) => i as f64, Float(f) => f }} }}
    fn main(n: i64) -> f64 {{
      let mut frame = {}(Frame {{ slots: [Number::Int(0); 2] }});
      for _ in 0..n {{ frame.slots[1] = Number::Float(real(frame.slots[1]) + 0.5); }}
      real(frame.slots[1])
    }})";
  EXPECT_GT(count_in_residual("case ", fmt::format(kText, "")), 0U);
  EXPECT_EQ(count_in_residual("case ", fmt::format(kText, "pin_variant")), 0U);
}

TEST(Advice, ASparseSplitFeedsAPin) {
  constexpr const char* kText = R"(host fn note(x: i64);
    fn main(mut x: i64) {{
      let pin mut pc = 0;
      while pc != -1 {{ note(pc); x /= 2; {} }}
    }})";
  for (const char* jump :
       {"pc = split(x, [5, 1 << 40]) else { -1 };", "pc = split(x, [5, 1 << 40]) else { return; };",
        "let to = split(x, [5, 1 << 40]) else { -1 }; pc = to;"}) {
    EXPECT_EQ(count_in_residual("= host note", fmt::format(kText, jump)), 3U) << jump;
  }
}

TEST(Advice, P1v0NamesThePolicyThatHasIt) {
  for (const char* body : {"dynamic(x)", "rotl(x, 1)", "dynamic main(x)", "split(x, [1])"}) {
    try {
      compile_text(fmt::format("fn main(x: i64) -> i64 {{ {} }}", body), Profile::P1V0);
      ADD_FAILURE() << body;
    } catch (const Refusal& refusal) {
      EXPECT_EQ(refusal.diagnostics().front().remedy, "use --policy r1-s6") << body;
    }
  }
}

}  // namespace
}  // namespace stagecraft::testing
