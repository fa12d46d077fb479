#pragma once

#include <optional>
#include <span>
#include <vector>

#include "tasks/image.h"

namespace stagecraft::tasks {

/// Calls a function whose arguments are words, on the Core evaluator. Gives nothing if it raises.
/// `words` holds the arguments back to back, an array's elements in order.
std::optional<Word> call_function(const Program& program, const Expression& expression,
                                  std::span<const Word> words);

/// Evaluates expressions and remembers recent answers. That is sound because they have no effects,
/// and it pays because a search meets the same few arguments millions of times.
class ExpressionCache {
 public:
  explicit ExpressionCache(const Image& image)
      : image_(image), tables_(image.functions.functions.size()) {}

  /// Nothing if the expression raises a typed error.
  std::optional<Word> evaluate(ExpressionId id, std::span<const Word> state, Word observed = 0) {
    const Expression& expression = image_.expressions[id];
    if (expression.function == kNo<FunctionId>) return expression.constant;
    return look_up(id, state, observed);
  }

 private:
  struct Answer {
    ExpressionId asked = kNoExpression;
    Words arguments{};
    std::optional<Word> value{};
  };

  std::optional<Word> look_up(ExpressionId id, std::span<const Word> state, Word observed);

  const Image& image_;
  IdVector<FunctionId, std::vector<Answer>> tables_;  ///< Direct-mapped.
  Words arguments_;
};

}  // namespace stagecraft::tasks
