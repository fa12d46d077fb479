// The standard library against the C++ one. Each program also runs on the engines, where it must
// give the very same bits.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>
#include <map>
#include <random>

#include "agreement.h"

namespace stagecraft::testing {
namespace {

using DoubleLimits = std::numeric_limits<double>;

Value float_argument(double x) { return {kF64, std::bit_cast<Bits>(x)}; }

/// `exact` has more bits than a double wherever `long double` has.
void expect_within_one_ulp(const Value& found, long double exact, const std::string& call) {
  const auto actual = std::bit_cast<double>(found.bits());
  const auto rounded = static_cast<double>(exact);
  if (std::isnan(rounded)) {
    EXPECT_TRUE(std::isnan(actual)) << call;
  } else if (std::isinf(rounded) || exact == 0) {
    EXPECT_EQ(found.bits(), std::bit_cast<Bits>(rounded)) << call;
  } else {
    const long double unit = std::ldexp(1.0L, std::max(std::ilogb(rounded), -1022) - 52);
    EXPECT_LE(std::abs(actual - exact) / unit, 1) << call;
    if (exact == rounded && std::numeric_limits<long double>::digits > 53) {
      EXPECT_EQ(actual, rounded) << call;
    }
  }
}

TEST(StandardLibrary, ExpLogAndPowAreWithinOneUlp) {
  std::vector<double> corners{0, 0.5, 1, 2, 3, 10, 709.78, 745.1, 1074, 1e300, 1 + 0x1p-52};
  corners.insert(corners.end(), {DoubleLimits::denorm_min(), DoubleLimits::max(),
                                 DoubleLimits::infinity(), DoubleLimits::quiet_NaN()});
  for (const double x : std::vector(corners)) corners.push_back(-x);
  std::vector<std::pair<double, double>> inputs;
  for (const double x : corners) {
    for (const double y : corners) inputs.emplace_back(x, y);
  }
  std::mt19937_64 random(1);
  const auto between = [&](double low, double high) {
    return low + (high - low) * std::ldexp(static_cast<double>(random() >> 11), -53);
  };
  for (int i = 0; i < 600; ++i) {
    const double x = i % 2 == 0 ? between(0.5, 2) : std::exp(between(-744, 709));
    inputs.emplace_back(x, between(-750, 750) / (i % 3 == 0 ? 1 : std::log(x)));
  }

  std::vector<EngineCall> calls;
  for (const auto& [x, y] : inputs) calls.push_back({{float_argument(x), float_argument(y)}});
  const Unit unit = compile_text(
      "import std::math; fn main(x: f64, y: f64) -> (f64, f64, f64) { (exp(y), log(x), pow(x, y)) "
      "}");
  Agreement agreement(false, "r1-s6");
  const std::vector<Outcome> outcomes = agreement.add("math", unit, {}, calls);
  EXPECT_TRUE(entry_of(agreement.residual()).effects.empty());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto [x, y] = std::pair<long double, long double>(inputs[i]);
    const std::string given = fmt::format(" at {}, {}", inputs[i].first, inputs[i].second);
    expect_within_one_ulp(outcomes[i].value.fields()[0], std::exp(y), "exp" + given);
    expect_within_one_ulp(outcomes[i].value.fields()[1], std::log(x), "log" + given);
    expect_within_one_ulp(outcomes[i].value.fields()[2], std::pow(x, y), "pow" + given);
  }
  agreement.check_on_engines();
}

TEST(StandardLibrary, FloatsParseAsByStrtod) {
  const std::string tie = "1.00000000000000011102230246251565404236316680908203125";
  std::vector<std::string> texts{"0",
                                 "-0.0",
                                 ".5",
                                 "5.",
                                 "+1E+2",
                                 "1e22",
                                 "1e23",
                                 "1e309",
                                 "1e99999999999999999999",
                                 "0e999",
                                 "1e-99999999999999999999",
                                 "9007199254740993",
                                 "9007199254740995",
                                 "1.7976931348623158e308",
                                 "1.7976931348623159e308",
                                 "2.2250738585072011e-308",
                                 "4.9e-324",
                                 "2.4703282292062327e-324",
                                 "2.4703282292062328e-324",
                                 tie,
                                 tie + std::string(800, '0') + "1",
                                 "0." + std::string(400, '0') + "1e401"};
  std::mt19937_64 random(2);
  for (int i = 0; i < 200; ++i) {
    const int range = i % 2 == 0 ? 20 : 330;
    texts.push_back(fmt::format("{}.{}e{}", random() >> random() % 64, random() >> (40 + i % 24),
                                static_cast<int>(random() % (2 * range)) - range - 9));
  }
  // As many digits as a program prints, and ties that so few can spell.
  for (int i = 0; i < 200; ++i) {
    texts.push_back(fmt::format("{}e-{}", random() >> (1 + i % 14), random() % 29));
    if (i < 20) texts.push_back(fmt::format("{}.5", (Bits{1} << 52) + (random() >> 12)));
  }
  const Unit unit =
      compile_text("import std::parse; fn main(text: bytes) -> f64 { parse_float(text).or(-1.0) }");
  std::vector<EngineCall> calls;
  for (const std::string& text : texts) calls.push_back({{bytes_argument(unit, 0, text)}});
  Agreement agreement(false, "r1-s6");
  const std::vector<Outcome> outcomes = agreement.add("floats", unit, {}, calls);
  for (std::size_t i = 0; i < texts.size(); ++i) {
    EXPECT_EQ(outcomes[i].value.bits(), std::bit_cast<Bits>(std::strtod(texts[i].c_str(), nullptr)))
        << texts[i];
  }
  agreement.check_on_engines();
}

TEST(StandardLibrary, AMapAgreesWithStdMap) {
  const Unit unit = compile_text(R"(
    import std::map;
    fn main(steps: bytes) -> u64 {
      let mut map: Map<i64, u64> = Map::new();
      let mut seen = 0;
      for i in 0..len(steps) / 2 {
        let key = steps[2 * i + 1] as i64 << 40;
        match steps[2 * i] {
          0 => map.clear(),
          1..=120 => map.insert(key, i as u64),
          121..=200 => seen +%= map.remove(key).or(1),
          _ => seen +%= map.get(key).or(2),
        }
        seen = seen *% 31 +% map.len() as u64;
      }
      seen
    })");
  std::mt19937_64 random(3);
  std::vector<EngineCall> calls;
  std::vector<Bits> expected;
  for (const unsigned keys : {3U, 16U, 70U, 256U}) {
    std::string steps;
    std::map<Bits, Bits> map;
    Bits seen = 0;
    for (Bits i = 0; i < 1000; ++i) {
      const Bits action = random() % 256;
      const Bits key = random() % keys;
      steps += {static_cast<char>(action), static_cast<char>(key)};
      if (action > 120) seen += map.contains(key) ? map[key] : action <= 200 ? 1 : 2;
      if (action > 120 && action <= 200) map.erase(key);
      if (action <= 120) map[key] = i;
      if (action == 0) map.clear();
      seen = seen * 31 + map.size();
    }
    calls.push_back({{bytes_argument(unit, 0, steps)}});
    expected.push_back(seen);
  }
  Agreement agreement(false, "r1-s6");
  const std::vector<Outcome> outcomes = agreement.add("map", unit, {}, calls);
  for (std::size_t i = 0; i < calls.size(); ++i) EXPECT_EQ(outcomes[i].value.bits(), expected[i]);
  agreement.add("static map", unit, {calls[2].arguments[0]}, {calls[2]});
  agreement.check_on_engines();
}

}  // namespace
}  // namespace stagecraft::testing
