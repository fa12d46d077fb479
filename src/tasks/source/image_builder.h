#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "lang/front_end.h"
#include "tasks/conduct.h"
#include "tasks/source/tree.h"

namespace stagecraft::tasks {

/// Applies a scope's static arguments: unrolls counted loops, inlines calls, picks the arm of each
/// static branch, and gives every variable its words.
class ImageBuilder {
 public:
  ImageBuilder(const TaskTree& tree, const lang::Compiled& compiled);

  /// `statics` has a value for each static parameter, in order. Call it once.
  Image build(const Routine& scope, const Words& statics);

 private:
  /// What a symbol stands for in one call of its routine.
  struct Binding {
    std::optional<Word> constant{};
    Range range{};
  };

  struct Frame {
    const Routine* routine = nullptr;
    std::map<SymbolId, Binding> bindings{};
    std::map<std::pair<SymbolId, Word>, TaskId> handles{};
  };

  struct Line {
    Statement statement{};
    lang::Span span{};
  };

  struct TaskDraft {
    std::vector<Line> lines{};
    std::multimap<std::uint32_t, Range> free_words{};  ///< By length.
  };

  // bind_values.cpp
  Place place_at(lang::Span span);
  [[noreturn]] void reject(std::string code, std::string message, lang::Span span,
                           std::string remedy = {});
  void cap(std::uint64_t count, std::uint64_t limit, const char* what, lang::Span span);
  Expression apply(FormulaId id, const Frame& frame);
  ExpressionId keep(Expression applied, lang::Span span);
  ExpressionId expression(FormulaId id, const Frame& frame);
  Word static_value(FormulaId id, const Frame& frame);
  Binding static_place(const PlaceSyntax& place, const Frame& frame);
  Reference reference(const PlaceSyntax& place, const Frame& frame);
  std::uint32_t length_of(const Symbol& symbol, const Frame& frame);
  Range fresh_words(std::uint32_t length, lang::Span span);
  Range local_words(std::uint32_t length, lang::Span span);
  Variable declare_variable(SymbolId id, Frame& frame);
  Frame bind_arguments(const Clause& clause, const Frame& caller);

  // image_builder.cpp
  void emit(Statement statement, lang::Span span);
  void spend(lang::Span span);
  void block(const std::vector<Clause>& clauses, Frame& frame);
  void clause(const Clause& clause, Frame& frame);
  void plain(const Clause& clause, Frame& frame);
  void each_word(const Clause& clause, const Frame& frame);
  void branch(const Clause& clause, Frame& frame);
  void while_loop(const Clause& clause, Frame& frame);
  void counted_loop(const Clause& clause, Frame& frame);
  void inline_body(Frame& callee, lang::Span span);
  void uncall(const Clause& clause, const Frame& frame);
  void task_body(Frame& frame, std::string name, lang::Span span);
  void spawn(const Clause& clause, Frame& frame);
  void join(const Clause& clause, Frame& frame);
  void assemble();

  const TaskTree& tree_;
  const lang::Compiled& compiled_;
  IdVector<FunctionId, Conduct> conduct_;
  DebugInfo debug_;
  Image image_;
  std::vector<TaskDraft> drafts_;
  std::vector<const Routine*> calls_;
  TaskId task_ = 0;
  std::uint32_t words_ = 0;
  std::size_t statements_ = 0;
  std::size_t argument_words_ = 0;
  std::size_t work_ = 0;
  std::size_t depth_ = 0;
};

}  // namespace stagecraft::tasks
