#include <gtest/gtest.h>

#include "agreement.h"
#include "residual/erasure.h"
#include "support/files.h"
#include "wasm/emit.h"

namespace stagecraft::testing {
namespace {

/// Finds brackets by scanning, and shares nothing with the example. A stray head appends "!".
std::string reference_brainfuck(const std::string& program, const std::string& input) {
  std::vector<unsigned char> tape(65536);
  std::string output;
  std::size_t head = 0;
  std::size_t read = 0;
  for (std::size_t pc = 0; pc < program.size(); ++pc) {
    const char command = program[pc];
    if (command == '>') ++head;
    if (command == '<') --head;
    if (std::string_view("+-.,[]").find(command) == std::string_view::npos) continue;
    if (head >= tape.size()) return output + "!";
    if (command == '+') ++tape[head];
    if (command == '-') --tape[head];
    if (command == '.') output += static_cast<char>(tape[head]);
    if (command == ',') tape[head] = read < input.size() ? input[read++] : 0;
    int depth = command == '[' && tape[head] == 0 ? 1 : command == ']' && tape[head] != 0 ? -1 : 0;
    for (const int step = depth; depth != 0;) {
      pc += step;
      depth += program[pc] == '[' ? 1 : program[pc] == ']' ? -1 : 0;
    }
  }
  return output;
}

HostScript typing(const std::string& input) {
  HostScript host;
  for (const char c : input) host.replies.push_back(static_cast<unsigned char>(c));
  return host;
}

std::string printed_by(const Outcome& outcome) {
  std::string output;
  for (const HostEvent& call : outcome.host_calls) {
    if (call.import == "putchar") output += static_cast<char>(call.arguments[0].bits());
  }
  const bool strayed = outcome.kind == Outcome::Kind::Raised && outcome.error == ErrorTag::Bounds;
  return strayed ? output + "!" : output;
}

TEST(BrainfuckExample, AgreesWithAnIndependentInterpreter) {
  const Unit unit = compile_example("brainfuck");
  const std::string input = "ab\xFF";
  Agreement agreement(false);
  for (const std::string program :
       {"", "no commands", ",[.,]", ">,[>,]<[.<]", "-.+.", "<>+.", "+.<+.", "+[>+]", ",,,.,.",
        "++++++++[>++++[>++>+++<<-]<-]>>+.>+.", ",>,<[->[->+>+<<]>>[-<<+>>]<<<]>>.",
        "[[.]+].+[-]."}) {
    const Value text = bytes_argument(unit, 0, program);
    const Outcome outcome = agreement.add(program, unit, {text}, {{{text}, typing(input)}})[0];
    EXPECT_EQ(printed_by(outcome), reference_brainfuck(program, input)) << program;
    EXPECT_EQ(find_remaining_dispatch(unit.program, {text}, agreement.residual()), std::nullopt);
  }
  agreement.check_on_engines();
}

TEST(BrainfuckExample, RejectsAnUnmatchedBracket) {
  const Unit unit = compile_example("brainfuck");
  EXPECT_TRUE(
      is_rejected_with(unit, bytes_argument(unit, 0, "+[[-]"), "UnmatchedBracket(offset: 1)"));
  EXPECT_TRUE(
      is_rejected_with(unit, bytes_argument(unit, 0, "[]]"), "UnmatchedBracket(offset: 2)"));
}

using BrainfuckCorpus = ::testing::TestWithParam<std::string>;

TEST_P(BrainfuckCorpus, GivesItsOutputAsWasm) {
  const std::string stem = "corpus/brainfuck/" + GetParam();
  const std::optional<std::string> program = read_shared(stem + ".b");
  if (!program) GTEST_SKIP() << "the corpus is absent";
  const Unit unit = compile_example("brainfuck");
  const Slots slots{bytes_argument(unit, 0, *program)};
  const Program residual = residual_of(unit, slots);
  EXPECT_EQ(find_remaining_dispatch(unit.program, slots, residual), std::nullopt);
  const EngineCall call{.host = typing(read_shared(stem + ".in").value_or(""))};
  const Outcome outcome =
      run_on_engine(Engine::Deno, {{&residual, emit_module(residual), {call}}})[0][0];
  EXPECT_EQ(outcome.kind, Outcome::Kind::Returned);
  EXPECT_EQ(printed_by(outcome), read_shared(stem + ".out"));
}

INSTANTIATE_TEST_SUITE_P(Programs, BrainfuckCorpus,
                         ::testing::Values("Hello", "Mandelbrot", "Factor", "Long", "Counter"),
                         [](const auto& each) { return each.param; });

}  // namespace
}  // namespace stagecraft::testing
