#include "engines/process.h"

#include <gtest/gtest.h>

#include "core/diagnostic.h"

namespace stagecraft {
namespace {

TEST(Process, ArgumentsStayText) {
  const std::string awkward = "$(echo no); 'a' \"b\"\n*";
  EXPECT_EQ(run_process({.arguments = {"printf", "%s", awkward}}).output, awkward);
}

TEST(Process, StreamsLargerThanAPipeDoNotBlock) {
  EXPECT_EQ(run_process({.arguments = {"head", "-c1000000", "/dev/zero"}}).output.size(),
            1'000'000U);
}

TEST(Process, PassesEnvironmentAndFolderAndGivesStatusAndErrors) {
  const ProcessResult result =
      run_process({.arguments = {"sh", "-c", "echo $HOME $(pwd) >&2; exit 3"},
                   .environment = {{"HOME", "elsewhere"}},
                   .directory = "/"});
  EXPECT_EQ(result.status, 3);
  EXPECT_EQ(result.errors, "elsewhere /\n");
}

TEST(Process, IsKilledAtTheTimeLimit) {
  EXPECT_TRUE(run_process({.arguments = {"sleep", "600"}, .time_limit_seconds = 0}).timed_out);
}

TEST(Process, RefusesAMissingProgram) {
  EXPECT_THROW(run_process({.arguments = {"no-such-program"}}), Refusal);
  EXPECT_THROW(run_process({.arguments = {"true"}, .directory = "/no/such/folder"}), Refusal);
}

}  // namespace
}  // namespace stagecraft
