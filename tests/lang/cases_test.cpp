// Each file under runs/, advice/ and refusals/ holds programs, separated by lines that start with
// `// ---`.
//
//   // run ARGUMENT; ARGUMENT => OUTCOME     JSON arguments, and what `print_outcome` gives
//   some code //~ Code part of the message   a diagnostic on this line
#include <gtest/gtest.h>

#include <boost/algorithm/string.hpp>
#include <filesystem>
#include <set>

#include "agreement.h"
#include "support/files.h"

namespace stagecraft::testing {
namespace {

struct StageCase {
  std::string name;
  std::string text;
};

std::vector<std::string> split_at(const std::string& text, const std::string& separator) {
  std::vector<std::string> parts;
  boost::iter_split(parts, text, boost::first_finder(separator));
  return parts;
}

std::vector<StageCase> cases_in(const std::string& folder) {
  const std::set<std::filesystem::path> paths(
      std::filesystem::directory_iterator(source_path("tests/lang/" + folder)), {});
  std::vector<StageCase> cases;
  for (const std::filesystem::path& path : paths) {
    for (const std::string& text : split_at(read_text(path.string()), "// ---")) {
      if (text.empty()) continue;
      cases.push_back({path.stem().string() + ":" + text.substr(0, text.find('\n')), "//" + text});
    }
  }
  return cases;
}

void add_runs(Agreement& agreement, const StageCase& each) {
  const Unit unit = compile_text(each.text);
  std::vector<EngineCall> calls;
  std::vector<std::string> expected;
  for (const std::string& line : split_at(each.text, "\n")) {
    if (!line.starts_with("// run")) continue;
    const std::vector<std::string> sides = split_at(line.substr(6), " => ");
    std::vector<Value>& arguments = calls.emplace_back().arguments;
    for (const std::string& json : split_at(sides[0], ";")) {
      if (!json.empty()) arguments.push_back(stage_argument(unit, arguments.size(), json));
    }
    expected.push_back(sides[1]);
  }
  ASSERT_FALSE(calls.empty()) << each.name;
  Slots slots(calls[0].arguments.size());
  for (const std::uint32_t position : unit.static_parameters) {
    slots[position] = calls[0].arguments[position];
  }
  const std::vector<Outcome> outcomes = agreement.add(each.name, unit, slots, calls);
  for (std::size_t i = 0; i < calls.size(); ++i) {
    const std::string printed = print_outcome(unit.program, outcomes[i]);
    EXPECT_EQ(boost::replace_all_copy(printed, "\n", "; "), expected[i]) << each.name;
  }
}

void check_runs(const std::string& folder, const std::string& policy) {
  Agreement agreement(true, policy);
  for (const StageCase& each : cases_in(folder)) {
    try {
      add_runs(agreement, each);
    } catch (const Refusal& refusal) {
      ADD_FAILURE() << each.name << "\n" << rendered(refusal);
    }
  }
  agreement.check_on_engines();
  agreement.check_as_c(23);
}

TEST(StageCases, RunsGiveTheirOutcomesEverywhere) { check_runs("runs", "r1-s5"); }
TEST(StageCases, AdviceAndRotatesGiveTheirOutcomesEverywhere) { check_runs("advice", "r1-s6"); }
TEST(StageCases, ExtensionsGiveTheirOutcomesEverywhere) { check_runs("extensions", "r1-s6"); }
TEST(StageCases, DataGivesItsOutcomesEverywhere) { check_runs("data", "r1-s6"); }

void expect_marked_diagnostics(const StageCase& each, const Refusal& refusal) {
  const std::vector<Diagnostic>& found = refusal.diagnostics();
  const std::vector<std::string> lines = split_at(each.text, "\n");
  std::size_t next = 0;
  SCOPED_TRACE(each.name + "\n" + rendered(refusal));
  for (std::size_t line = 0; line < lines.size(); ++line) {
    const std::vector<std::string> sides = split_at(lines[line], "//~ ");
    if (sides.size() == 1) continue;
    ASSERT_LT(next, found.size());
    const Diagnostic& diagnostic = found[next++];
    const std::string code = sides[1].substr(0, sides[1].find(' '));
    EXPECT_EQ(diagnostic.place.line, line + 1);
    EXPECT_EQ(diagnostic.code, code);
    EXPECT_TRUE(boost::contains(" " + diagnostic.message, sides[1].substr(code.size())))
        << sides[1];
  }
  EXPECT_EQ(next, found.size());
}

TEST(StageCases, RefusalsAreThoseMarked) {
  for (const StageCase& each : cases_in("refusals")) {
    try {
      compile_text(each.text);
      ADD_FAILURE() << each.name << " was accepted";
    } catch (const Refusal& refusal) {
      expect_marked_diagnostics(each, refusal);
    }
  }
}

}  // namespace
}  // namespace stagecraft::testing
