// examples/stack_vm.stage, against closed forms and against a machine written here.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "agreement.h"
#include "residual/erasure.h"
#include "support/files.h"

namespace stagecraft::testing {
namespace {

struct StackOp {
  std::string name;
  std::optional<std::int64_t> operand;
};
using StackCode = std::vector<StackOp>;

struct StackFault {
  std::string error;
};

std::int64_t stack_arithmetic(const std::string& name, std::int64_t left, std::int64_t right) {
  if (name == "Less") return left < right ? 1 : 0;
  if (name == "Div" && right == 0) throw StackFault{"DivisionByZero"};
  std::int64_t result = 0;
  const bool overflows = name == "Add"   ? __builtin_add_overflow(left, right, &result)
                         : name == "Sub" ? __builtin_sub_overflow(left, right, &result)
                         : name == "Mul" ? __builtin_mul_overflow(left, right, &result)
                                         : left == INT64_MIN && right == -1;
  if (overflows) throw StackFault{"Overflow"};
  return name == "Div" ? left / right : result;
}

std::int64_t run_stack_code(const StackCode& code, std::int64_t pc, std::int64_t first,
                            std::int64_t second) {
  std::vector<std::int64_t> slots{first, second};
  slots.resize(32);
  std::int64_t height = 2;
  const auto below = [](std::int64_t limit, std::int64_t index) {
    if (index < 0 || index >= limit) throw StackFault{"Bounds"};
    return index;
  };
  const auto push = [&](std::int64_t value) { slots[below(32, height++)] = value; };
  const auto pop = [&] { return slots[below(32, --height)]; };
  while (true) {
    const auto& [name, operand] = code[pc++];
    if (name == "Return") return pop();
    if (name == "Push") {
      push(*operand);
    } else if (name == "Drop") {
      pop();
    } else if (name == "Get") {
      push(slots[*operand]);
    } else if (name == "Set") {
      slots[*operand] = pop();
    } else if (name == "Jump" || name == "JumpIfZero") {
      if (name == "Jump" || pop() == 0) pc = *operand;
    } else if (name == "Table") {
      pc += below(*operand, pop());
    } else {
      const std::int64_t right = pop();
      const std::int64_t left = pop();
      push(name == "Call" ? run_stack_code(code, *operand, left, right)
                          : stack_arithmetic(name, left, right));
    }
  }
}

std::string stack_outcome(const StackCode& code, std::int64_t first, std::int64_t second) {
  try {
    return std::to_string(run_stack_code(code, 0, first, second));
  } catch (const StackFault& fault) {
    return "error " + fault.error;
  }
}

// Jumps and calls only go forward, so every program ends.
StackCode random_stack_code(std::mt19937_64& random) {
  const auto below = [&](std::int64_t limit) {
    return static_cast<std::int64_t>(random() % limit);
  };
  const std::vector<std::string> plain{"Add", "Sub", "Mul", "Div", "Less", "Drop"};
  StackCode code;
  for (std::int64_t left = 4 + below(20); left > 0; --left) {
    const std::int64_t later = std::ssize(code) + 1 + below(left);
    const std::vector<StackOp> choices{
        {"Push", below(7) - 3},
        {"Get", below(2)},
        {"Get", below(2)},
        {"Get", below(4)},
        {"Set", below(3)},
        {plain[below(6)], std::nullopt},
        {plain[below(6)], std::nullopt},
        {below(4) == 0 ? "Jump" : "JumpIfZero", later},
        below(2) == 0 ? StackOp{"Call", later} : StackOp{"Table", 1 + below(left)}};
    code.push_back(choices[below(std::ssize(choices))]);
  }
  code.push_back({"Return", std::nullopt});
  return code;
}

std::string stack_code_json(const StackCode& code) {
  std::vector<std::string> items;
  for (const auto& [name, operand] : code) {
    items.push_back(operand ? fmt::format(R"({{"{}": {}}})", name, *operand)
                            : fmt::format(R"("{}")", name));
  }
  return fmt::format("[{}]", fmt::join(items, ", "));
}

TEST(StackMachineExample, AgreesWithAnotherMachine) {
  const Unit unit = compile_example("stack_vm");
  const std::vector<std::pair<std::int64_t, std::int64_t>> inputs{
      {0, 0}, {1, 2}, {2, 1}, {-7, 3}, {INT64_MIN, -1}, {INT64_MAX, 0}};
  std::mt19937_64 random(1);
  Agreement agreement(false);
  for (int program = 0; program < 60; ++program) {
    const StackCode code = random_stack_code(random);
    const std::string json = stack_code_json(code);
    const Slots slots{stage_argument(unit, 0, json), {}, {}};
    std::vector<EngineCall> calls;
    for (const auto& [first, second] : inputs)
      calls.push_back({{*slots[0], Value::i64(first), Value::i64(second)}});
    const std::vector<Outcome> outcomes = agreement.add(json, unit, slots, calls);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      EXPECT_EQ(print_outcome(unit.program, outcomes[i]),
                stack_outcome(code, inputs[i].first, inputs[i].second))
          << json;
    }
    EXPECT_EQ(find_remaining_dispatch(unit.program, slots, agreement.residual()), std::nullopt);
  }
  agreement.check_on_engines();
}

TEST(StackMachineExample, AgreesWithClosedForms) {
  const Unit unit = compile_example("stack_vm");
  const Slots slots{
      stage_argument(unit, 0, read_text(source_path("examples/stack_vm.json"))), {}, {}};
  std::vector<EngineCall> calls;
  std::vector<std::string> expected;
  for (const std::int64_t n : {0, 1, 2, 7, 15}) {
    const auto fibonacci = std::llround(std::pow((1 + std::sqrt(5)) / 2, n) / std::sqrt(5));
    for (const std::int64_t which : {0, 1, 2, 3})
      calls.push_back({{*slots[0], Value::i64(which), Value::i64(n)}});
    expected.insert(expected.end(), {std::to_string(fibonacci), std::to_string(2 * n + 3),
                                     std::to_string(n * (n + 1) / 2), "error Bounds"});
  }
  Agreement agreement(false);
  const std::vector<Outcome> outcomes = agreement.add("stack_vm", unit, slots, calls);
  for (std::size_t i = 0; i < calls.size(); ++i)
    EXPECT_EQ(print_outcome(unit.program, outcomes[i]), expected[i]);
  EXPECT_EQ(find_remaining_dispatch(unit.program, slots, agreement.residual()), std::nullopt);
  agreement.check_on_engines();
  EXPECT_TRUE(is_rejected_with(unit, stage_argument(unit, 0, R"([{"Jump": 4}])"),
                               "BadTarget(pc: 0, target: 4)"));
}

}  // namespace
}  // namespace stagecraft::testing
