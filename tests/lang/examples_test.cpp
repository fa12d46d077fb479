// The formula language, and the examples of exceptions and transactions.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "agreement.h"
#include "residual/erasure.h"
#include "support/engines.h"
#include "support/files.h"
#include "wasm/emit.h"

namespace stagecraft::testing {
namespace {

using Column = std::vector<double>;

/// A formula as JSON, with its values computed a column at a time as it is built.
struct WorkedFormula {
  std::string json;
  Column values;
};

double least(double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return NAN;
  return a < b || (a == b && std::signbit(a)) ? a : b;
}

WorkedFormula random_formula(std::mt19937_64& random, const std::vector<Column>& table, int depth) {
  const std::size_t choice = random() % table.size();
  if (depth == 0 && random() % 3 != 0)
    return {fmt::format(R"({{"Column": {}}})", choice), table[choice]};
  if (depth == 0) {
    return {fmt::format(R"({{"Number": {}.5}})", choice),
            Column(table[0].size(), static_cast<double>(choice) + 0.5)};
  }
  struct Form {
    const char* name;
    std::size_t arity;
    double (*apply)(const Column&);
  };
  const std::vector<Form> forms{
      {"Sum", 3, [](const Column& x) { return x[0] + x[1] + x[2]; }},
      {"Product", 2, [](const Column& x) { return x[0] * x[1]; }},
      {"Subtract", 2, [](const Column& x) { return x[0] - x[1]; }},
      {"Divide", 2, [](const Column& x) { return x[0] / x[1]; }},
      {"Min", 2, [](const Column& x) { return least(x[0], x[1]); }},
      {"Max", 2, [](const Column& x) { return -least(-x[0], -x[1]); }},
      {"Negate", 1, [](const Column& x) { return -x[0]; }},
      {"Abs", 1, [](const Column& x) { return std::fabs(x[0]); }},
      {"Sqrt", 1, [](const Column& x) { return std::sqrt(x[0]); }},
      {"IfLess", 4, [](const Column& x) { return x[0] < x[1] ? x[2] : x[3]; }}};
  const Form& form = forms[random() % forms.size()];
  std::vector<std::string> parts;
  std::vector<Column> rows(table[0].size());
  while (parts.size() < form.arity) {
    const WorkedFormula part = random_formula(random, table, depth - 1);
    parts.push_back(part.json);
    for (std::size_t row = 0; row < rows.size(); ++row) rows[row].push_back(part.values[row]);
  }
  const std::string fields =
      form.arity == 1 ? parts[0] : fmt::format("[{}]", fmt::join(parts, ","));
  WorkedFormula whole{fmt::format(R"({{"{}": {}}})", form.name, fields), {}};
  for (const Column& row : rows) whole.values.push_back(form.apply(row));
  return whole;
}

TEST(FormulaExample, AgreesWithColumnArithmetic) {
  const Unit unit = compile_example("formula");
  const std::vector<Column> table{{3, -1.5, 0}, {4, 8, 1e300}, {1, -2, 0.25}};
  const Value cells = stage_argument(unit, 1, "[3, -1.5, 0, 4, 8, 1e300, 1, -2, 0.25]");
  std::mt19937_64 random(1);
  std::vector<WorkedFormula> formulas{
      {read_text(source_path("examples/formula.json")), {5, 0, INFINITY}}};
  for (int i = 0; i < 30; ++i) formulas.push_back(random_formula(random, table, i % 5));
  Agreement agreement(false);
  for (const WorkedFormula& formula : formulas) {
    const Slots slots{stage_argument(unit, 0, formula.json), {}, {}};
    const EngineCall call{{*slots[0], cells, stage_argument(unit, 2, "[0, 0, 0]")}};
    const Value results = agreement.add(formula.json, unit, slots, {call})[0].written_arrays[0];
    for (std::size_t row = 0; row < formula.values.size(); ++row) {
      EXPECT_TRUE(same_value(results.element(row), Value::f64(formula.values[row])))
          << formula.json;
    }
    EXPECT_EQ(find_remaining_dispatch(unit.program, slots, agreement.residual()), std::nullopt);
  }
  agreement.check_on_engines();
  EXPECT_TRUE(
      is_rejected_with(unit, stage_argument(unit, 0, R"({"Column": -1})"), "NoSuchColumn(-1)"));
}

struct ExampleRun {
  std::string example;
  std::vector<Value> arguments;
  std::string outcome;
};

TEST(HandlerExamples, GiveTheirResultsEverywhere) {
  const std::vector<ExampleRun> runs{
      {"transactions/txn0", {}, "9"},
      {"transactions/txn1", {}, "70"},
      {"transactions/txn2", {}, "7"},
      {"transactions/txn3", {}, "10"},
      {"transactions/txn4", {}, "100"},
      {"transactions/txn5", {}, "42"},
      {"transactions/bank_transfer", {Value::i64(30)}, "(0, 70, 50, 3)"},
      {"transactions/bank_transfer", {Value::i64(130)}, "(30, 100, 20, 2)"},
      {"exceptions/deep_recursion", {Value::i64(100)}, "100"},
      {"exceptions/deep_recursion", {Value::i64(1'000'000'000)}, "-1"},
      {"exceptions/check_throws", {Value::i64(5)}, "5"},
      {"exceptions/check_throws", {Value::i64(6)}, "error DidNotThrow(5, 5)"}};
  std::deque<Program> programs;
  std::vector<EngineJob> jobs;
  for (const ExampleRun& run : runs) {
    const Unit unit = compile_example(run.example);
    for (const Program& version : {unit.program, residual_of(unit, {})}) {
      const Program& program = programs.emplace_back(version);
      EXPECT_EQ(print_outcome(program, evaluate(program, run.arguments)), run.outcome)
          << run.example;
      jobs.push_back({&program, emit_module(program, {.exceptions = true}), {{run.arguments}}});
    }
  }
  for (const Engine engine : engines_with_exceptions()) {
    const std::vector<std::vector<Outcome>> results = run_on_engine(engine, jobs);
    for (std::size_t i = 0; i < jobs.size(); ++i) {
      EXPECT_EQ(print_outcome(programs[i], results[i][0]), runs[i / 2].outcome)
          << runs[i / 2].example << " on " << engine_name(engine);
    }
  }
}

TEST(HandlerExamples, TheBankShowsAMissingRestore) {
  Program broken = compile_example("transactions/bank_transfer").program;
  for (Block& block : broken.functions[broken.entry].blocks) {
    for (Instruction& instruction : block.instructions) {
      if (instruction.op == Op::TxnRollback) instruction.op = Op::TxnCommit;
    }
  }
  EXPECT_EQ(print_outcome(broken, evaluate(broken, {Value::i64(130)})), "(30, -30, 150, 3)");
}

TEST(InterpreterExamples, StayShort) {
  for (const auto& [name, limit] : {std::pair("brainfuck", 70), std::pair("bpf", 250)}) {
    const std::string text = read_text(source_path(fmt::format("examples/{}.stage", name)));
    EXPECT_LT(std::count(text.begin(), text.end(), '\n'), limit) << name;
  }
}

}  // namespace
}  // namespace stagecraft::testing
