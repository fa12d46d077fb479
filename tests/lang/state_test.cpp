// Seeded programs that lend their state as `inout`, against twins whose functions name it instead.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <boost/algorithm/string/replace.hpp>
#include <random>

#include "agreement.h"
#include "support/engines.h"
#include "wasm/emit.h"

namespace stagecraft::testing {
namespace {

constexpr std::string_view kStateDeclarations = R"(
  error Stop(i64);
  struct Pair { a: i64, b: i64 }
  struct Store { pair: Pair, rows: [Pair], cells: [i64], top: i64 }
  state store: Store = Store { pair: Pair { a: 1, b: 2 }, rows: [Pair { a: 3, b: 4 }; 3], cells: [5; 4], top: 0 };
  fn mix(inout p: Pair, x: i64) { p.a +%= x; if p.a % 4 == 0 { raise Stop(p.b); } p.b ^= p.a; }
)";

/// In its text `$` is the store, `%%` what passes it on, and `<PLACE>` a call of `mix`.
class StateWriter {
 public:
  explicit StateWriter(std::uint64_t seed) : random_(seed) {
    for (unsigned function = 0; function < 3; ++function)
      text_ += fmt::format("fn f{}(@@x: i64) {{ {}}}\n", function, statements(function, 0));
    text_ +=
        "export fn one(x: i64) -> i64 { f2(##x); store.top }\n"
        "export fn two(x: i64) { try { f1(##x); } catch Stop(n) { store.top -%= n; } }";
  }

  std::string lending() const {
    return spelled({"$", "s", "@@", "inout s: Store, ", "%%", "inout s, ", "##", "inout store, ",
                    "<", "mix(inout ", ">", ", x);"});
  }

  std::string naming() const {
    std::string text = spelled({"$", "store", "@@", "", "%%", "", "##", ""});
    for (const std::string place : {"store.pair", "store.rows[x & 3]"}) {
      boost::replace_all(
          text, "<" + place + ">",
          fmt::format("{0}.a +%= x; if {0}.a % 4 == 0 {{ raise Stop({0}.b); }} {0}.b ^= {0}.a;",
                      place));
    }
    return text;
  }

 private:
  std::string spelled(const std::vector<std::string>& pairs) const {
    std::string text = boost::replace_all_copy(text_, "->", "~");
    for (std::size_t at = 0; at < pairs.size(); at += 2)
      boost::replace_all(text, pairs[at], pairs[at + 1]);
    return std::string(kStateDeclarations) + boost::replace_all_copy(text, "~", "->");
  }

  std::string place() {
    constexpr std::array kPlaces{"$.top", "$.pair.a", "$.pair.b", "$.cells[x & 3]",
                                 "$.rows[$.top & 1].b"};
    return kPlaces[random_() % kPlaces.size()];
  }

  std::string statements(unsigned function, unsigned depth) {
    std::string text;
    for (std::uint64_t left = 1 + random_() % 4; left > 0; --left)
      text += statement(function, depth) + " ";
    return text;
  }

  std::string statement(unsigned function, unsigned depth) {
    const std::string first = place();
    const std::string second = place();
    switch (random_() % (depth < 2 ? 9 : 6)) {
      case 0: return "<$.pair>";
      case 1: return "<$.rows[x & 3]>";
      case 2: return fmt::format("$.pair = Pair {{ a: {}, b: {} }};", first, second);
      case 3: return function == 0 ? "" : fmt::format("f{}(%%{});", random_() % function, first);
      case 6: return fmt::format("for i in 0..x & 3 {{ {}}}", statements(function, depth + 1));
      case 7: return fmt::format("if {} & 1 == 0 {{ {}}}", first, statements(function, depth + 1));
      case 8:
        return fmt::format("try {{ {}}} catch {{ {} +%= 1; }}", statements(function, depth + 1),
                           first);
      default: return fmt::format("{} = {} *% 3 +% x;", first, second);
    }
  }

  std::mt19937_64 random_;
  std::string text_;
};

std::vector<Outcome> run_session(const Program& program, const std::vector<EngineCall>& calls) {
  std::vector<Outcome> outcomes;
  for (const EngineCall& call : calls) {
    outcomes.push_back(evaluate(program, program.exports[call.entry].function, call.arguments, {},
                                {}, {},
                                outcomes.empty() ? std::vector<Value>() : outcomes.back().state));
  }
  return outcomes;
}

TEST(StageState, LendingItIsTheSameAsNamingIt) {
  std::vector<EngineCall> calls;
  for (std::int64_t x = 0; x < 12; ++x)
    calls.push_back({.arguments = {Value::i64(x / 2)}, .entry = calls.size() % 2});
  std::deque<Program> residuals;
  std::vector<EngineJob> jobs;
  std::vector<std::vector<Outcome>> expected;
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    const StateWriter writer(seed);
    expected.push_back(run_session(compile_text(writer.naming()).program, calls));
    const Unit unit = compile_text(writer.lending());
    EXPECT_TRUE(std::ranges::equal(run_session(unit.program, calls), expected.back(), same_outcome))
        << writer.lending();
    residuals.push_back(residual_of(unit, {}, "r1-s6"));
    jobs.push_back({&residuals.back(), emit_module(residuals.back(), {.exceptions = true}), calls});
  }
  const auto found = run_on_engine(engines_with_exceptions().front(), jobs);
  for (std::size_t seed = 0; seed < jobs.size(); ++seed)
    EXPECT_TRUE(std::ranges::equal(found[seed], expected[seed], same_outcome)) << "seed " << seed;
}

}  // namespace
}  // namespace stagecraft::testing
