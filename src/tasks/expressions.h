#pragma once

#include <span>
#include <vector>

#include "tasks/image.h"

namespace stagecraft::tasks {

/// What a function can do, by itself or through those that it calls.
struct Conduct {
  bool calls_host = false;
  bool uses_transactions = false;
  bool recurses = false;
};

IdVector<FunctionId, Conduct> find_conduct(const Program& program);

/// Why such a function cannot be an expression of a scope, if it cannot. It has no place yet.
std::optional<Diagnostic> object_to(Conduct conduct);

/// Calls a function whose arguments are words, on the Core evaluator.
/// `words` holds the arguments back to back, an array's elements in order.
ScalarResult call_function(const Program& program, const Expression& expression,
                           std::span<const Word> words);

/// Evaluates expressions and remembers recent answers. That is sound because they have no effects,
/// and it pays because a search meets the same few arguments millions of times.
class ExpressionCache {
 public:
  explicit ExpressionCache(const Image& image)
      : image_(image), tables_(image.functions.functions.size()) {}

  ScalarResult evaluate(ExpressionId id, std::span<const Word> state, Word observed = 0) {
    const Expression& expression = image_.expressions[id];
    if (expression.function == kNo<FunctionId>) return {static_cast<Bits>(expression.constant)};
    return look_up(id, state, observed);
  }

 private:
  struct Answer {
    ExpressionId asked = kNoExpression;
    Words arguments{};
    ScalarResult value{};
  };

  ScalarResult look_up(ExpressionId id, std::span<const Word> state, Word observed);

  const Image& image_;
  IdVector<FunctionId, std::vector<Answer>> tables_;  ///< Direct-mapped.
  Words arguments_;
};

}  // namespace stagecraft::tasks
