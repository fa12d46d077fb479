// Runs the commands in the README, the docs and tests/cli, each page in a folder of its own.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>

#include "docs/transcript.h"
#include "engines/process.h"
#include "support/files.h"
#include "support/scratch.h"

namespace stagecraft::testing {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> all_pages() {
  std::vector<std::string> pages{"README.md"};
  for (const char* folder : {"docs", "tests/cli"}) {
    for (const fs::directory_entry& entry : fs::directory_iterator(source_path(folder))) {
      if (entry.path().extension() == ".md") pages.push_back(folder / entry.path().filename());
    }
  }
  std::sort(pages.begin(), pages.end());
  return pages;
}

void expect_step_passes(const std::string& page, const PageStep& step,
                        const ScratchFolder& folder) {
  const std::string text = fmt::format("{}\n", fmt::join(step.lines, "\n"));
  if (step.command.empty()) {
    folder.write(step.file, text);
    return;
  }
  const ProcessResult result =
      run_process({.arguments = {"bash", "-c", "exec 2>&1\n" + step.command},
                   .directory = folder.path(),
                   .time_limit_seconds = 120});
  EXPECT_TRUE(result.status == step.status && output_matches(step.lines, result.output))
      << fmt::format("{}:{}: {}\nexpected status {} and\n{}found status {} and\n{}", page,
                     step.line, step.command, step.status, text, result.status, result.output);
}

class Docs : public ::testing::TestWithParam<std::string> {};

TEST_P(Docs, CommandsPrintWhatIsShown) {
  const ScratchFolder folder;
  folder.copy_from_source("examples");
  folder.copy_from_source("include");
  folder.copy_from_source("vectors");
  fs::create_directory(folder.path("build"));
  fs::create_directory_symlink(binary_path("bin"), folder.path("build/bin"));
  fs::create_directory_symlink(binary_path("lib"), folder.path("build/lib"));
  for (const PageStep& step : read_page_steps(read_text(source_path(GetParam())))) {
    expect_step_passes(GetParam(), step, folder);
  }
}

TEST_P(Docs, LinksLeadToFiles) {
  const fs::path page = source_path(GetParam());
  const std::string text = read_text(page);
  for (auto at = text.find("]("); at != std::string::npos; at = text.find("](", at + 1)) {
    const std::string target = text.substr(at + 2, text.find_first_of("#)", at) - at - 2);
    if (target.find_first_of(": ") != std::string::npos) continue;
    EXPECT_TRUE(fs::exists(page.parent_path() / target)) << GetParam() << " links to " << target;
  }
}

INSTANTIATE_TEST_SUITE_P(Pages, Docs, ::testing::ValuesIn(all_pages()), [](const auto& page) {
  std::string name = fs::path(page.param).stem();
  std::replace(name.begin(), name.end(), '-', '_');
  return name;
});

TEST(Transcript, ReadsFilesCommandsAndStatuses) {
  const std::vector<PageStep> steps = read_page_steps(
      "```c file=a.c\nint a;\n```\n"
      "```console skip\n$ never\n```\n"
      "```console\n$ one \\\n  two\nout\n$ echo $?\n1\n```\n");
  ASSERT_EQ(steps.size(), 2U);
  EXPECT_EQ(steps[0].file, "a.c");
  EXPECT_EQ(steps[1].line, 8);
  EXPECT_EQ(steps[1].command, "one \\\n  two");
  EXPECT_EQ(steps[1].lines, std::vector<std::string>{"out"});
  EXPECT_EQ(steps[1].status, 1);
}

TEST(Transcript, DotsStandForTextOrLines) {
  EXPECT_TRUE(output_matches({"hash 3e...", "...", "end"}, "hash 3ec4\na\nb\nend\n"));
  EXPECT_TRUE(output_matches({"...", "end"}, "end"));
  EXPECT_FALSE(output_matches({"hash 3e..."}, "hash 3ec4\nmore\n"));
  EXPECT_FALSE(output_matches({"a...z"}, "a to y\n"));
  EXPECT_FALSE(output_matches({}, "noise\n"));
}

}  // namespace
}  // namespace stagecraft::testing
