#include <gtest/gtest.h>

#include <cstddef>

#include "artifacts/witness_file.h"
#include "engines/process.h"
#include "fixtures.h"
#include "support/files.h"
#include "support/scratch.h"

namespace stagecraft::tasks {
namespace {

class TaskCommand : public ::testing::Test {
 protected:
  TaskCommand() { folder_.copy_from_source("examples/tasks"); }

  /// Runs `specialize`, expects this status and each of these texts, and gives its standard output.
  std::string expect(std::vector<std::string> words, int status,
                     const std::vector<std::string>& texts = {}) const {
    words.insert(words.begin(), testing::binary_path("bin/specialize"));
    const ProcessResult result =
        run_process({.arguments = words, .directory = folder_.path("examples/tasks")});
    const std::string all = result.output + result.errors;
    EXPECT_EQ(result.status, status) << all;
    for (const std::string& text : texts)
      EXPECT_NE(all.find(text), all.npos) << text << "\n" << all;
    return result.output;
  }

  void write(const std::string& name, std::string_view contents) const {
    folder_.write("examples/tasks/" + name, contents);
  }
  std::string read(const std::string& name) const {
    return testing::read_text(folder_.path("examples/tasks/" + name));
  }

 private:
  testing::ScratchFolder folder_;
};

TEST_F(TaskCommand, ExploreGivesVerdictStatesAndSchedules) {
  expect({"tasks", "explore", "bakery.stage", "--static", "n=2", "--json"}, 0,
         {R"("verdict": "holds", "states": 239, "schedules": "204605")"});
  expect({"tasks", "explore", "bakery_no_tie_break.stage", "--static", "0=2", "--json"}, 1,
         {R"("verdict": "fails")", R"("schedules": "162129")", "customers[0] awaits ticket[1]"});
  expect({"tasks", "explore", "bakery.stage", "--static", "n=2", "--max-states", "9", "--json"}, 1,
         {R"("verdict": "incomplete")"});
  expect({"tasks", "explore", "bakery.stage"}, 1, {"MissingStaticValue", "--static n=VALUE"});
  expect({"tasks", "explore", "bakery.stage", "--static", "m=2"}, 1, {"UnknownParameter"});
  expect({"tasks", "run", "workers.stage", "--arg", "[1]", "--arg", "[1,2,3,4]"}, 1,
         {"WrongLength"});
}

TEST_F(TaskCommand, P10_InverseSucceedsInANewProcessFromTheFileAlone) {
  expect({"tasks", "run", "bakery.stage", "--static", "n=3", "--arg", "[7,8,9]", "--seed", "4",
          "-o", "w"},
         0, {"Filled"});
  write("bakery.stage", "");
  expect({"tasks", "inverse", "w", "--json"}, 0, {R"("status": "Clean")", R"("turns": [7, 8, 9])"});
  expect({"tasks", "unwind", "w"}, 1, {"WrongStatus", "tasks inverse"});
}

TEST_F(TaskCommand, AWitnessOfTheFirstReleaseStillReplays) {
  const std::string stored = testing::source_path("tests/tasks/version1.witness");
  expect({"audit", stored}, 0);
  expect({"tasks", "replay", stored, "--engine", "eval"}, 0, {"CheckFailed", "balance = 120"});
}

TEST_F(TaskCommand, APauseResumesAndANormalFormReplays) {
  expect({"tasks", "run", "bakery.stage", "--static", "n=2", "-o", "whole"}, 0);
  expect({"tasks", "inverse", "whole", "--keep", "9", "--source", "bakery.stage", "-o", "part"}, 0,
         {"Paused"});
  expect({"tasks", "run", "part", "--engine", "eval", "-o", "resumed"}, 0);
  EXPECT_EQ(read("resumed"), read("whole"));
  expect({"tasks", "rollback", "whole", "--event", "9"}, 0, {"Paused"});

  write("plan.txt",
        "\xEF\xBB\xBF"
        "0, 0\r\n1\r\n\r\n");
  expect({"tasks", "run", "lost_update.stage", "--schedule", "@plan.txt", "--json"}, 0,
         {R"("events": 3)"});
  expect({"tasks", "run", "lost_update.stage", "--schedule", "0,2"}, 1,
         {"DisabledTask", "event 1"});

  expect({"tasks", "explore", "lost_update.stage", "-o", "lost"}, 1);
  const std::string shown = expect({"tasks", "show", "lost"}, 0, {"load balance: 120 (from #9)"});
  const std::size_t form = shown.find("normal form") + sizeof("normal form");
  const std::string line = shown.substr(form, shown.find('\n', form) - form);
  expect({"tasks", "replay", "lost_update.stage", "--form", line}, 0, {"CheckFailed"});
  expect({"tasks", "replay", "lost_update_fixed.stage", "--form", line}, 1, {"WrongScope"});
}

TEST_F(TaskCommand, ADamagedWitnessIsRefusedWithItsEventAndCause) {
  const Scope scope = example("lost_update");
  ScopeRun run = failing_run(scope);
  std::string bytes(as_text(encode_witness(scope, run)));
  bytes[bytes.size() / 2] ^= 1;
  write("flipped", bytes);
  expect({"audit", "flipped"}, 1, {"link `file`"});
  expect({"tasks", "show", "flipped"}, 1, {"CorruptFile"});

  // This one is sealed properly, so only running it backwards can tell.
  ++entry_word(scope, run, 6, offsetof(Entry, value));
  write("forged", as_text(encode_witness(scope, run)));
  expect({"audit", "forged"}, 1, {"ValueMismatch at event 6"});
  for (const char* command : {"show", "replay", "unwind", "run"}) {
    expect({"tasks", command, "forged"}, 1, {"ValueMismatch", "event 6"});
  }
  expect({"tasks", "unwind", "forged", "--engine", "node"}, 1, {"ValueMismatch", "event 6"});
}

TEST_F(TaskCommand, AuditsTieWitnessesBundlesModulesAndSourcesTogether) {
  expect({"tasks", "run", "bakery.stage", "--static", "n=1", "-o", "w"}, 0);
  expect({"bakery.stage", "--static", "n=1", "--wasm", "one.wasm", "-o", "one.bundle"}, 0);
  expect({"lost_update.stage", "--wasm", "other.wasm"}, 0);
  expect({"audit", "w", "--source", "bakery.stage", "--wasm", "one.wasm"}, 0, {"binding"});
  expect({"audit", "one.bundle", "--source", "bakery.stage"}, 0);
  expect({"audit", "w", "--wasm", "other.wasm"}, 1, {"deployed module"});
  expect({"audit", "one.bundle", "--source", "w"}, 1, {"another scope or path"});
  write("bakery.stage", replaced(read("bakery.stage"), "mine += 1", "mine += 2"));
  expect({"audit", "w", "--source", "bakery.stage"}, 1, {"another scope"});
  expect({"audit", "one.bundle", "--source", "bakery.stage"}, 1);
}

}  // namespace
}  // namespace stagecraft::tasks
