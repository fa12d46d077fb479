// Runs each pass alone on the cases in cases/PASS.flow. docs/optimizer.md describes the files.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <set>
#include <sstream>

#include "flow/parser.h"
#include "flow/pass_checker.h"
#include "flow/printer.h"
#include "flow/syntax.h"
#include "flow/verifier.h"
#include "optimizer/optimize.h"
#include "support/files.h"

namespace stagecraft::testing {
namespace {

constexpr std::string_view kFires = "== fires: ", kStays = "== stays: ", kBecomes = "-- becomes";
constexpr std::string_view kTimes = " times ";
constexpr std::uint64_t kCaseSteps = 100'000;
constexpr std::size_t kCasePieceWeight = 16;

struct PassCase {
  std::string heading{};
  std::string written{};  ///< All but the graph that it becomes.
  std::string graph{};  ///< With empty lines for what is above it, so that errors have their line.
  std::vector<std::string> runs{};
};

/// Takes the text from `separator` on off the end, and gives what followed it.
std::string cut_at(std::string& text, std::string_view separator) {
  const std::size_t at = text.find(separator);
  if (at == std::string::npos) return "";
  return std::exchange(text, text.substr(0, at)).substr(at + separator.size());
}

std::vector<PassCase> read_cases(const std::string& text) {
  std::vector<PassCase> cases;
  std::istringstream lines(text);
  bool is_result = false;
  std::size_t number = 0;
  for (std::string line; std::getline(lines, line); ++number) {
    if (line.starts_with("==") || cases.empty()) {
      cases.push_back({line, line + '\n', std::string(number + 1, '\n')});
      is_result = false;
      continue;
    }
    is_result = is_result || line == kBecomes;
    if (is_result) continue;
    PassCase& last = cases.back();
    last.written += line + '\n';
    if (line.starts_with("run ")) last.runs.push_back(std::exchange(line, {}).substr(3));
    const std::string repeated = line.find("//") == std::string::npos ? cut_at(line, kTimes) : "";
    if (repeated.empty()) last.graph += line + '\n';
    for (int left = repeated.empty() ? 0 : std::stoi(line); left > 0; --left) {
      last.graph += repeated + '\n';
    }
  }
  return cases;
}

/// Without the declarations, and with a row of equal lines written once.
std::string print_functions(const flow::Module& module) {
  const std::string text = '\n' + flow::print_module(module);
  std::vector<std::string> lines;
  boost::split(lines, text.substr(text.find("\nfn ") + 1), boost::is_any_of("\n"));
  std::string result;
  for (auto line = lines.begin(); line != lines.end();) {
    const auto end =
        std::find_if(line, lines.end(), [&](const auto& next) { return next != *line; });
    result +=
        end - line == 1 ? *line : fmt::format("  {}{}{}", end - line, kTimes, line->substr(2));
    result += '\n';
    line = end;
  }
  return result;
}

std::vector<std::string> words_of(std::string list) {
  std::ranges::replace(list, ',', ' ');
  std::istringstream words(list);
  return {std::istream_iterator<std::string>(words), {}};
}

/// `run` is ARGUMENTS, and perhaps `host REPLIES`, of which the last repeats.
std::string outcome_of(const flow::Module& module, flow::Instance& instance, std::string run) {
  const std::vector<std::string> replies = words_of(cut_at(run, " host "));
  const FunctionId main = module.exports.front().function;
  const std::vector<TypeId> types = flow::parameter_types(module.functions[main]);
  std::vector<Bits> arguments;
  for (const std::string& word : words_of(run)) {
    arguments.push_back(flow::parse_constant(types.at(arguments.size()), word).value());
  }
  if (arguments.size() < types.size()) return "too few arguments";
  std::size_t calls = 0;
  const flow::Host host = [&](const flow::HostRequest& request) -> std::optional<Bits> {
    if (replies.empty()) return 0;
    const std::string& reply = replies[std::min(calls++, replies.size() - 1)];
    if (reply == "throw") return std::nullopt;
    const std::vector<TypeId>& results = module.imports[request.import].results;
    return results.empty() ? 0 : flow::parse_constant(results[0], reply).value();
  };
  return flow::print_trace(module,
                           flow::evaluate(module, instance, main, arguments, kCaseSteps, host));
}

/// Gives the case as it should be written.
std::string check_case(std::string_view pass, const std::string& path, const PassCase& one) {
  const bool fires = one.heading.starts_with(kFires);
  EXPECT_TRUE((fires || one.heading.starts_with(kStays)) && one.heading.ends_with('.'))
      << "a case starts with `" << kFires << "` or `" << kStays << "` and a sentence";
  EXPECT_FALSE(one.runs.empty());
  const flow::Module before = flow::parse_module(one.graph, path);
  flow::Module after = before;
  EXPECT_EQ(optimizer::run_pass(after, pass, kCasePieceWeight), fires);
  flow::verify(after);
  EXPECT_EQ(print_functions(after) != print_functions(before), fires) << print_functions(after);
  for (std::string run : one.runs) {
    SCOPED_TRACE("run" + run);
    const std::string expected = cut_at(run, " => ");
    flow::Instance old_state(before);
    flow::Instance new_state(after);
    EXPECT_EQ(outcome_of(before, old_state, run), expected) << "before the pass";
    EXPECT_EQ(outcome_of(after, new_state, run), expected) << "after the pass";
    if (expected.ends_with("out of steps")) continue;
    EXPECT_EQ(flow::visible_difference(before, old_state, new_state), "");
  }
  return fires ? fmt::format("{}{}\n{}", one.written, kBecomes, print_functions(after))
               : one.written;
}

class PassCases : public ::testing::TestWithParam<std::string_view> {};

TEST_P(PassCases, Hold) {
  const std::string path = source_path(fmt::format("tests/optimizer/cases/{}.flow", GetParam()));
  const std::string text = read_text(path);
  EXPECT_NE(text.find(kFires), std::string::npos) << "a pass needs a case in which it fires";
  EXPECT_NE(text.find(kStays), std::string::npos) << "a pass needs a case in which it must not";
  std::string wanted;
  for (const PassCase& one : read_cases(text)) {
    SCOPED_TRACE(one.heading);
    try {
      wanted += check_case(GetParam(), path, one);
    } catch (const Refusal& refusal) {
      FAIL() << render(refusal.diagnostics().front());
    }
  }
  wanted = boost::trim_right_copy(wanted) + '\n';
  if (std::getenv("STAGECRAFT_UPDATE_EXPECTED") != nullptr) std::ofstream(path) << wanted;
  EXPECT_EQ(read_text(path), wanted);
}

INSTANTIATE_TEST_SUITE_P(Each, PassCases, ::testing::ValuesIn(optimizer::pass_names()),
                         [](const auto& row) {
                           return boost::replace_all_copy(std::string(row.param), "-", "_");
                         });

TEST(PassCaseFiles, AreThoseOfThePasses) {
  std::set<std::string> files;
  for (const auto& file :
       std::filesystem::directory_iterator(source_path("tests/optimizer/cases"))) {
    files.insert(file.path().stem());
  }
  const std::vector<std::string_view> names = optimizer::pass_names();
  EXPECT_EQ(files, std::set<std::string>(names.begin(), names.end()));
}

TEST(PassOrder, AHoistThatLeavesNoDeadCodeIsTidiedBeforeTheLoopIsCopied) {
  flow::Module module = flow::parse_module(R"(
    fn main -> (u32)
    entry(a: u32, start: u32):
      jump head(start)
    head(x: u32):
      large: bool = gt x, 99
      branch large then arm else latch(x)
    arm:
      small: bool = lt a, 50
      check small else Bounds
      square: u32 = mul a, a
      y: u32 = xor x, square
      jump latch(y)
    latch(z: u32):
      next: u32 = shr z, 1
      again: bool = gt next, 9
      branch again then head(next) else done
    done:
      twin: u32 = mul a, a
      sum: u32 = add next, twin
      return sum)");
  std::string order;
  const auto observer = [&](auto pass, const auto&) { order += fmt::format("{} ", pass); };
  optimizer::optimize(module, {.observer = observer});
  EXPECT_NE(order.find("hoist simplify version"), std::string::npos) << order;
}

}  // namespace
}  // namespace stagecraft::testing
