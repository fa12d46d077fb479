#include "tasks/expressions.h"

#include <algorithm>
#include <bit>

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
