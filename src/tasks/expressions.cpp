#include "tasks/expressions.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <vector>

#include "core/analysis.h"
#include "core/evaluator.h"

namespace stagecraft::tasks {
namespace {

/// About how many words of arguments one function's table may hold, and all tables together.
constexpr std::size_t kTableWords = 4096;
constexpr std::size_t kAllTableWords = 1U << 20;

Value value_of_word(TypeId type, Word word) {
  return type == kBool ? Value::boolean(word != 0) : Value::i64(word);
}

}  // namespace

IdVector<FunctionId, Conduct> find_conduct(const Program& program) {
  const Digraph callers = call_graph(program).reversed();
  const Components cycles = strong_components(callers);
  IdVector<FunctionId, Conduct> conduct(callers.size());
  const auto spread = [&](FunctionId from, bool Conduct::* deed) {
    for (std::vector pending{index_of(from)}; !pending.empty();) {
      const std::uint32_t function = pending.back();
      pending.pop_back();
      if (std::exchange(conduct[FunctionId{function}].*deed, true)) continue;
      std::ranges::copy(callers.successors(function), std::back_inserter(pending));
    }
  };
  for (const FunctionId id : program.functions.ids()) {
    if (cycles.is_cyclic[cycles.of_node[index_of(id)]]) spread(id, &Conduct::recurses);
    for (const Block& block : program.functions[id].blocks) {
      for (const Instruction& instruction : block.instructions) {
        if (instruction.op == Op::HostCall) spread(id, &Conduct::calls_host);
        if (is_cell_op(instruction.op)) spread(id, &Conduct::uses_transactions);
      }
    }
  }
  return conduct;
}

std::optional<Diagnostic> object_to(Conduct conduct) {
  if (conduct.calls_host || conduct.uses_transactions) {
    const std::string effect = conduct.calls_host ? "calls the host" : "uses a transaction";
    return Diagnostic{.code = "EffectInExpression",
                      .message = "this expression " + effect + ", which the inverse could not undo",
                      .remedy = "pass the result in as a parameter of the scope"};
  }
  if (!conduct.recurses) return std::nullopt;
  return Diagnostic{.code = "Recursion",
                    .message = "this expression calls a recursive function",
                    .remedy = "use a loop"};
}

ScalarResult call_function(const Program& program, const Expression& expression,
                           std::span<const Word> words) {
  const Function& function = program.functions[expression.function];
  std::vector<Value> values;
  auto next = words.begin();
  for (const Argument& argument : expression.arguments) {
    const TypeId type = function.locals[function.parameters()[values.size()]].type;
    if (argument.kind != Argument::Kind::Array) {
      values.push_back(value_of_word(type, *next++));
      continue;
    }
    std::vector<Value> elements(argument.range.length);
    for (Value& element : elements) element = value_of_word(program.types[type].element, *next++);
    values.push_back(Value::array(program.types, type, std::move(elements)));
  }
  const Outcome outcome = evaluate(program, expression.function, values);
  if (outcome.inconclusive()) {
    refuse("ExpressionExhausted", "an expression of the scope ran out of " + outcome.exhausted,
           program.debug.place(function.origin), "make sure that every function it calls ends");
  }
  if (outcome.kind == Outcome::Kind::Raised) return {.error = outcome.error};
  return {outcome.value.bits()};
}

ScalarResult ExpressionCache::look_up(ExpressionId id, std::span<const Word> state, Word observed) {
  const Expression& expression = image_.expressions[id];
  arguments_.clear();
  for (const Argument& argument : expression.arguments) {
    if (argument.kind == Argument::Kind::Constant) arguments_.push_back(argument.constant);
    if (argument.kind == Argument::Kind::Observed) arguments_.push_back(observed);
    for (const Word word : state.subspan(argument.range.first, argument.range.length)) {
      arguments_.push_back(word);
    }
  }
  std::vector<Answer>& table = tables_[expression.function];
  if (table.empty()) {
    const std::size_t words = std::min(kTableWords, kAllTableWords / tables_.size());
    table.resize(std::bit_ceil(words / (arguments_.size() + 1)));
  }
  const ByteSpan bytes(reinterpret_cast<const std::uint8_t*>(arguments_.data()),
                       arguments_.size() * sizeof(Word));
  Answer& answer = table[(table_hash(bytes) + index_of(id)) & (table.size() - 1)];
  if (answer.asked != id || answer.arguments != arguments_) {
    answer = {id, arguments_, call_function(image_.functions, expression, arguments_)};
  }
  return answer.value;
}

}  // namespace stagecraft::tasks
