#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "tasks/describe.h"
#include "tasks/expressions.h"
#include "tasks/link.h"
#include "tasks/source/scope_source.h"

namespace stagecraft::tasks {
namespace {

/// Bounds the unrolling of loops that emit nothing.
constexpr std::size_t kMaxBuildSteps = 500'000;

Opcode opposite(Opcode opcode) {
  switch (opcode) {
    case Opcode::Add: return Opcode::Sub;
    case Opcode::Sub: return Opcode::Add;
    case Opcode::Local: return Opcode::Retire;
    case Opcode::Retire: return Opcode::Local;
    default: return opcode;
  }
}

/// Keeps the entry and what the expressions reach, so that nothing else touches the scope id.
Program reached_functions(const Program& source, IdVector<ExpressionId, Expression>& expressions) {
  Program reached;
  reached.debug = source.debug;
  FunctionCopier copier(source, reached, /*keeps_debug_info=*/true);
  reached.entry = copier.copy(source.entry);
  for (Expression& expression : expressions) {
    if (expression.function != kNo<FunctionId>)
      expression.function = copier.copy(expression.function);
  }
  return reached;
}

/// Applies a scope's static arguments: unrolls counted loops, inlines calls, picks the arm of each
/// static branch, and gives every variable its words.
class ImageBuilder {
 public:
  ImageBuilder(const TaskTree& tree, const lang::Compiled& compiled)
      : tree_(tree),
        compiled_(compiled),
        conduct_(find_conduct(compiled.unit.program)),
        debug_(compiled.unit.program.debug) {}

  /// `statics` has a value for each static parameter, in order. Call it once.
  Image build(const Routine& scope, const Words& statics) {
    image_.disjoint = scope.is_disjoint;
    image_.labels.scope = scope.name.text;
    Frame frame{&scope};
    std::vector<std::string> assignments;
    auto next_static = statics.begin();
    for (std::size_t index = 0; index < scope.parameter_count; ++index) {
      const auto id = id_at<SymbolId>(index);
      if (scope.symbols[id].role == Role::Constant) {
        const Word value = *next_static++;
        frame.bindings[id] = {value};
        assignments.push_back(scope.symbols[id].name.text + "=" +
                              print_word(scope.symbols[id].is_bool, value));
      } else {
        image_.parameters.push_back(declare_variable(id, frame));
        image_.labels.parameters.push_back(scope.symbols[id].name.text);
      }
    }
    image_.labels.statics = fmt::to_string(fmt::join(assignments, " "));
    task_body(frame, "root", scope.name.span);
    assemble();
    image_.functions = reached_functions(compiled_.unit.program, image_.expressions);
    return std::move(image_);
  }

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

  // Expressions and places.

  Place place_at(lang::Span span) { return debug_.place(debug_.origins.add(span)); }

  [[noreturn]] void reject(std::string code, std::string message, lang::Span span,
                           std::string remedy = {}) {
    refuse(std::move(code), std::move(message), place_at(span), std::move(remedy));
  }

  void cap(std::uint64_t count, std::uint64_t limit, const char* what, lang::Span span) {
    if (count > limit) check_cap(count, limit, what, place_at(span));
  }

  /// Gives a constant if the arguments are constants and the function returns.
  Expression apply(FormulaId id, const Frame& frame) {
    const Formula& formula = tree_.formulas[id];
    Expression applied{compiled_.functions[formula.item]};
    if (const std::optional<Diagnostic> objection = object_to(conduct_[applied.function])) {
      reject(objection->code, objection->message, formula.span, objection->remedy);
    }
    Words constants;
    for (const Capture& capture : formula.captures) {
      spend(formula.span);
      if (capture.kind == Capture::Kind::Observed) {
        applied.arguments.push_back({Argument::Kind::Observed});
        continue;
      }
      Binding bound = static_place(capture.place, frame);
      if (capture.kind == Capture::Kind::Length) bound = {.constant = bound.range.length};
      const bool is_array = frame.routine->symbols[capture.place.symbol].is_array &&
                            capture.place.index == kNoFormula;
      if (bound.constant) {
        constants.push_back(*bound.constant);
        applied.arguments.push_back({Argument::Kind::Constant, *bound.constant});
      } else {
        applied.arguments.push_back(
            {is_array ? Argument::Kind::Array : Argument::Kind::Scalar, 0, bound.range});
      }
    }
    if (constants.size() != applied.arguments.size()) return applied;
    const ScalarResult value = call_function(compiled_.unit.program, applied, constants);
    return value.error ? applied : Expression{.constant = static_cast<Word>(value.bits)};
  }

  ExpressionId keep(Expression applied, lang::Span span) {
    argument_words_ += applied.arguments.size();
    cap(argument_words_, kMaxArgumentWords, "words in its expressions", span);
    return image_.expressions.add(std::move(applied));
  }

  ExpressionId expression(FormulaId id, const Frame& frame) {
    return id == kNoFormula ? kNoExpression : keep(apply(id, frame), tree_.formulas[id].span);
  }

  Word static_value(FormulaId id, const Frame& frame) {
    if (id == kNoFormula) return 0;
    const Expression applied = apply(id, frame);
    if (applied.function != kNo<FunctionId>) {
      reject("StaticError", "this static value raises an error", tree_.formulas[id].span);
    }
    return applied.constant;
  }

  Binding static_place(const PlaceSyntax& place, const Frame& frame) {
    const Binding& whole = frame.bindings.at(place.symbol);
    if (place.index == kNoFormula) return whole;
    const Word length = whole.range.length;
    const Word first = static_value(place.index, frame);
    const bool is_slice = place.end != kNoFormula;
    const Word end = is_slice ? static_value(place.end, frame) : std::min(first, length) + 1;
    if (first < 0 || end < first || end > length) {
      reject("IndexOutOfRange",
             fmt::format("{} is outside this array of length {}",
                         is_slice ? fmt::format("{}..{}", first, end) : fmt::format("{}", first),
                         length),
             place.span, "put the statement under an `if` on static values");
    }
    return {.range = {whole.range.first + static_cast<std::uint32_t>(first),
                      static_cast<std::uint32_t>(end - first)}};
  }

  Reference reference(const PlaceSyntax& place, const Frame& frame) {
    if (place.symbol == kNoSymbol) return {};
    if (place.index != kNoFormula) {
      Expression index = apply(place.index, frame);
      const Range array = frame.bindings.at(place.symbol).range;
      if (array.length == 0) reject("IndexOutOfRange", "this array is empty", place.span);
      if (index.function != kNo<FunctionId>) return {array, keep(std::move(index), place.span)};
    }
    return {static_place(place, frame).range};
  }

  std::uint32_t length_of(const Symbol& symbol, const Frame& frame) {
    if (!symbol.is_array) return 1;
    const Word length = static_value(symbol.length, frame);
    const lang::Span span = tree_.formulas[symbol.length].span;
    if (length < 0) reject("NegativeLength", fmt::format("this length is {}", length), span);
    cap(length, kMaxPlaceWords, "words of state", span);
    return static_cast<std::uint32_t>(length);
  }

  Range fresh_words(std::uint32_t length, lang::Span span) {
    words_ += length;
    cap(words_, kMaxPlaceWords, "words of state", span);
    return {words_ - length, length};
  }

  /// Reusing the words of ended locals keeps the explorer's states short.
  Range local_words(std::uint32_t length, lang::Span span) {
    auto& free_words = drafts_[task_].free_words;
    if (const auto found = free_words.lower_bound(length);
        found != free_words.end() && found->first == length) {
      return free_words.extract(found).mapped();
    }
    image_.local_words += length;
    return fresh_words(length, span);
  }

  Variable declare_variable(SymbolId id, Frame& frame) {
    const Symbol& symbol = frame.routine->symbols[id];
    const std::uint32_t length = length_of(symbol, frame);
    frame.bindings[id] = {.range = fresh_words(length, symbol.name.span)};
    return {length, symbol.is_array, symbol.is_bool, symbol.role != Role::ReadOnly};
  }

  Frame bind_arguments(const Clause& clause, const Frame& caller) {
    Frame callee{&tree_.routines[clause.callee]};
    for (const CallArgument& argument : clause.arguments) {
      const auto id = id_at<SymbolId>(callee.bindings.size());
      const Binding bound = argument.value != kNoFormula
                                ? Binding{static_value(argument.value, caller)}
                                : static_place(argument.place, caller);
      for (const auto& [earlier, other] : callee.bindings) {
        spend(clause.span);
        const bool writes = callee.routine->symbols[id].role == Role::Writable ||
                            callee.routine->symbols[earlier].role == Role::Writable;
        if (writes && bound.range.overlaps(other.range)) {
          reject("OverlappingPlaces", "this argument overlaps another, and one of them is `inout`",
                 argument.place.span);
        }
      }
      callee.bindings[id] = bound;
    }
    return callee;
  }

  // Statements.

  void emit(Statement statement, lang::Span span) {
    cap(++statements_, kMaxStatements, "statements", span);
    drafts_[task_].lines.push_back({statement, span});
  }

  void spend(lang::Span span) { cap(++work_, kMaxBuildSteps, "steps to unroll", span); }

  void block(const std::vector<Clause>& clauses, Frame& frame) {
    for (const Clause& next : clauses) {
      spend(next.span);
      cap(++depth_, lang::kMaxNesting, "levels of blocks and calls", next.span);
      clause(next, frame);
      --depth_;
    }
    for (const Clause& done : clauses) {
      if (done.opcode != Opcode::Local) continue;
      const Range range = frame.bindings[done.target.symbol].range;
      drafts_[task_].free_words.emplace(range.length, range);
    }
  }

  void clause(const Clause& clause, Frame& frame) {
    const SymbolId symbol = clause.target.symbol;
    switch (clause.kind) {
      case Clause::Kind::Plain: return plain(clause, frame);
      case Clause::Kind::For: return counted_loop(clause, frame);
      case Clause::Kind::Uncall: return uncall(clause, frame);
      case Clause::Kind::Constant:
        frame.bindings[symbol] = {static_value(clause.first, frame)};
        break;
      case Clause::Kind::Atomic:
        image_.atomics.push_back(declare_variable(symbol, frame));
        image_.atomics.back().start = static_value(clause.first, frame);
        image_.labels.atomics.push_back(frame.routine->symbols[symbol].name.text);
        break;
      case Clause::Kind::Call: {
        Frame callee = bind_arguments(clause, frame);
        inline_body(callee, clause.span);
      }
    }
  }

  void plain(const Clause& clause, Frame& frame) {
    switch (clause.opcode) {
      case Opcode::Local: {
        const Symbol& symbol = frame.routine->symbols[clause.target.symbol];
        const Range range = local_words(length_of(symbol, frame), clause.span);
        frame.bindings[clause.target.symbol] = {.range = range};
        return each_word(clause, frame);
      }
      case Opcode::Retire:
      case Opcode::Drop: return each_word(clause, frame);
      case Opcode::If: return branch(clause, frame);
      case Opcode::Loop: return while_loop(clause, frame);
      case Opcode::Spawn: return spawn(clause, frame);
      case Opcode::Join: return join(clause, frame);
      default:
        emit({clause.opcode, clause.logged, reference(clause.target, frame),
              reference(clause.other, frame), expression(clause.first, frame),
              expression(clause.second, frame)},
             clause.span);
    }
  }

  /// A local array begins and ends one word at a time.
  void each_word(const Clause& clause, const Frame& frame) {
    const Range range = static_place(clause.target, frame).range;
    const bool starts_at_zero = clause.opcode == Opcode::Local && clause.first == kNoFormula;
    const ExpressionId value =
        starts_at_zero ? keep({}, clause.span) : expression(clause.first, frame);
    for (std::uint32_t word = range.first; word < range.end(); ++word) {
      emit({clause.opcode, clause.logged, {{word, 1}}, {}, value}, clause.span);
    }
  }

  void branch(const Clause& clause, Frame& frame) {
    Expression test = apply(clause.first, frame);
    if (test.function == kNo<FunctionId> && clause.second == kNoFormula) {
      return block(test.constant != 0 ? clause.body : clause.otherwise, frame);
    }
    emit({.opcode = Opcode::If,
          .logged = clause.logged,
          .first = keep(std::move(test), clause.span),
          .second = expression(clause.second, frame)},
         clause.span);
    const lang::Span exit =
        clause.second == kNoFormula ? clause.span : tree_.formulas[clause.second].span;
    block(clause.body, frame);
    emit({Opcode::Else}, exit);
    block(clause.otherwise, frame);
    emit({Opcode::EndIf}, exit);
  }

  void while_loop(const Clause& clause, Frame& frame) {
    const Word limit = std::max<Word>(static_value(clause.second, frame), 0);
    cap(limit, kMaxSteps, "steps in one run", clause.span);
    const Range counter = local_words(1, clause.span);
    emit({.opcode = Opcode::Loop,
          .logged = clause.logged,
          .target = {counter},
          .first = expression(clause.first, frame),
          .number = static_cast<std::uint32_t>(limit)},
         clause.span);
    block(clause.body, frame);
    emit({Opcode::Repeat}, clause.span);
    drafts_[task_].free_words.emplace(1, counter);
  }

  void counted_loop(const Clause& clause, Frame& frame) {
    const Word first = static_value(clause.first, frame);
    const Word end = static_value(clause.second, frame);
    for (Word index = first; index < end || (index == end && clause.is_inclusive); ++index) {
      spend(clause.span);
      frame.bindings[clause.target.symbol] = {index};
      block(clause.body, frame);
      if (index == end) break;
    }
  }

  void inline_body(Frame& callee, lang::Span span) {
    if (std::ranges::count(calls_, callee.routine) != 0) {
      reject("Recursion", fmt::format("`{}` runs inside itself", callee.routine->name.text), span,
             "use a `for` loop: the code of every task is finite");
    }
    calls_.push_back(callee.routine);
    block(callee.routine->body, callee);
    calls_.pop_back();
  }

  void uncall(const Clause& clause, const Frame& frame) {
    const auto first = std::ssize(drafts_[task_].lines);
    Frame callee = bind_arguments(clause, frame);
    inline_body(callee, clause.span);
    std::vector<Line>& lines = drafts_[task_].lines;
    std::reverse(lines.begin() + first, lines.end());
    // A branch now reads: EndIf, second arm, Else, first arm, If.
    std::vector<std::vector<Line>::iterator> open;
    for (auto line = lines.begin() + first; line != lines.end(); ++line) {
      Statement& statement = line->statement;
      if (statement.logged || is_operation(statement.opcode)) {
        throw Refusal(
            Diagnostic{"IrreversibleUncall",
                       "only a procedure with no logged form and no event can be uncalled",
                       place_at(clause.span),
                       "",
                       {{place_at(line->span), "this cannot run backwards by itself"}}});
      }
      statement.opcode = opposite(statement.opcode);
      if (statement.opcode == Opcode::EndIf || statement.opcode == Opcode::Else)
        open.push_back(line);
      if (statement.opcode != Opcode::If) continue;
      if (statement.second != kNoExpression) std::swap(statement.first, statement.second);
      const auto middle = open.back();
      const auto head = *(open.end() - 2);
      open.resize(open.size() - 2);
      std::iter_swap(head, line);
      std::rotate(std::rotate(head + 1, middle + 1, line), line - 1, line);
    }
  }

  void task_body(Frame& frame, std::string name, lang::Span span) {
    cap(drafts_.size() + 1, kMaxTasks, "tasks", span);
    const TaskId parent = std::exchange(task_, static_cast<TaskId>(drafts_.size()));
    drafts_.emplace_back();
    image_.tasks.emplace_back();
    image_.labels.tasks.push_back(std::move(name));
    emit({Opcode::Start}, frame.routine->name.span);
    inline_body(frame, span);
    emit({Opcode::End}, frame.routine->closing_brace);
    task_ = parent;
  }

  void spawn(const Clause& clause, Frame& frame) {
    const auto child = static_cast<TaskId>(drafts_.size());
    const Word index = static_value(clause.target.index, frame);
    std::string name = frame.routine->symbols[clause.target.symbol].name.text;
    if (clause.target.index != kNoFormula) name += fmt::format("[{}]", index);
    if (task_ != 0) name = image_.labels.tasks[task_] + "." + name;
    frame.handles[{clause.target.symbol, index}] = child;
    emit({.opcode = Opcode::Spawn, .number = child}, clause.span);

    Frame callee = bind_arguments(clause, frame);
    Task places;
    for (const auto& [parameter, bound] : callee.bindings) {
      const Role role = callee.routine->symbols[parameter].role;
      if (role == Role::Atomic || bound.range.length == 0) continue;
      (role == Role::Writable ? places.owned : places.shared).push_back(bound.range);
    }
    task_body(callee, std::move(name), clause.span);
    image_.tasks[child] = std::move(places);
  }

  void join(const Clause& clause, Frame& frame) {
    const Word index = static_value(clause.target.index, frame);
    const auto found = frame.handles.find({clause.target.symbol, index});
    if (found == frame.handles.end()) {
      reject("HandleNotJoinedOnce", "no task was spawned with this handle", clause.target.span);
    }
    emit({.opcode = Opcode::Join, .number = found->second}, clause.span);
  }

  void assemble() {
    Labels& labels = image_.labels;
    std::map<std::tuple<std::uint32_t, std::uint32_t>, std::size_t> known;
    const auto add = [&](const Line& line) {
      const auto [entry, is_new] =
          known.try_emplace({line.span.file, line.span.offset}, known.size());
      if (is_new) labels.places.push_back(place_at(line.span));
      labels.place_of.push_back(static_cast<std::uint32_t>(entry->second));
      image_.code.push_back(line.statement);
    };
    for (const Opcode marker : {Opcode::Absent, Opcode::Joined}) {
      add({{marker}, drafts_.front().lines.front().span});
    }
    for (TaskId task = 0; task < drafts_.size(); ++task) {
      image_.tasks[task].length = static_cast<std::uint32_t>(drafts_[task].lines.size());
      std::ranges::for_each(drafts_[task].lines, add);
    }
  }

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

}  // namespace

Image ScopeSource::build_image(const Words& statics) const {
  if (const std::size_t wanted = static_parameters().size(); statics.size() != wanted) {
    refuse("WrongArgumentCount", fmt::format("the scope takes {} static arguments", wanted));
  }
  return ImageBuilder(tree_, compiled_).build(tree_.routines[scope_], statics);
}

}  // namespace stagecraft::tasks
