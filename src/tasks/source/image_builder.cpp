#include "tasks/source/image_builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "tasks/describe.h"
#include "tasks/link.h"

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

}  // namespace

ImageBuilder::ImageBuilder(const TaskTree& tree, const lang::Compiled& compiled)
    : tree_(tree),
      compiled_(compiled),
      conduct_(find_conduct(compiled.unit.program)),
      debug_(compiled.unit.program.debug) {}

Image ImageBuilder::build(const Routine& scope, const Words& statics) {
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

void ImageBuilder::assemble() {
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

void ImageBuilder::emit(Statement statement, lang::Span span) {
  cap(++statements_, kMaxStatements, "statements", span);
  drafts_[task_].lines.push_back({statement, span});
}

void ImageBuilder::spend(lang::Span span) { cap(++work_, kMaxBuildSteps, "steps to unroll", span); }

void ImageBuilder::block(const std::vector<Clause>& clauses, Frame& frame) {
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

void ImageBuilder::clause(const Clause& clause, Frame& frame) {
  const SymbolId symbol = clause.target.symbol;
  switch (clause.kind) {
    case Clause::Kind::Plain: return plain(clause, frame);
    case Clause::Kind::For: return counted_loop(clause, frame);
    case Clause::Kind::Uncall: return uncall(clause, frame);
    case Clause::Kind::Constant:
      frame.bindings[symbol] = {static_value(clause.first, frame)};
      break;
    case Clause::Kind::Cell:
      image_.cells.push_back(declare_variable(symbol, frame));
      image_.cells.back().start = static_value(clause.first, frame);
      image_.labels.cells.push_back(frame.routine->symbols[symbol].name.text);
      break;
    case Clause::Kind::Call: {
      Frame callee = bind_arguments(clause, frame);
      inline_body(callee, clause.span);
    }
  }
}

void ImageBuilder::plain(const Clause& clause, Frame& frame) {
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
void ImageBuilder::each_word(const Clause& clause, const Frame& frame) {
  const Range range = static_place(clause.target, frame).range;
  const bool starts_at_zero = clause.opcode == Opcode::Local && clause.first == kNoFormula;
  const ExpressionId value =
      starts_at_zero ? keep({}, clause.span) : expression(clause.first, frame);
  for (std::uint32_t word = range.first; word < range.end(); ++word) {
    emit({clause.opcode, clause.logged, {{word, 1}}, {}, value}, clause.span);
  }
}

void ImageBuilder::branch(const Clause& clause, Frame& frame) {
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

void ImageBuilder::while_loop(const Clause& clause, Frame& frame) {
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

void ImageBuilder::counted_loop(const Clause& clause, Frame& frame) {
  const Word first = static_value(clause.first, frame);
  const Word end = static_value(clause.second, frame);
  for (Word index = first; index < end || (index == end && clause.is_inclusive); ++index) {
    spend(clause.span);
    frame.bindings[clause.target.symbol] = {index};
    block(clause.body, frame);
    if (index == end) break;
  }
}

void ImageBuilder::inline_body(Frame& callee, lang::Span span) {
  if (std::ranges::count(calls_, callee.routine) != 0) {
    reject("Recursion", fmt::format("`{}` runs inside itself", callee.routine->name.text), span,
           "use a `for` loop: the code of every task is finite");
  }
  calls_.push_back(callee.routine);
  block(callee.routine->body, callee);
  calls_.pop_back();
}

void ImageBuilder::uncall(const Clause& clause, const Frame& frame) {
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
      throw Refusal(Diagnostic{"IrreversibleUncall",
                               "only a procedure with no logged form and no event can be uncalled",
                               place_at(clause.span),
                               "",
                               {{place_at(line->span), "this cannot run backwards by itself"}}});
    }
    statement.opcode = opposite(statement.opcode);
    if (statement.opcode == Opcode::EndIf || statement.opcode == Opcode::Else) open.push_back(line);
    if (statement.opcode != Opcode::If) continue;
    if (statement.second != kNoExpression) std::swap(statement.first, statement.second);
    const auto middle = open.back();
    const auto head = *(open.end() - 2);
    open.resize(open.size() - 2);
    std::iter_swap(head, line);
    std::rotate(std::rotate(head + 1, middle + 1, line), line - 1, line);
  }
}

void ImageBuilder::task_body(Frame& frame, std::string name, lang::Span span) {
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

void ImageBuilder::spawn(const Clause& clause, Frame& frame) {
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
    if (role == Role::Cell || bound.range.length == 0) continue;
    (role == Role::Writable ? places.owned : places.shared).push_back(bound.range);
  }
  task_body(callee, std::move(name), clause.span);
  image_.tasks[child] = std::move(places);
}

void ImageBuilder::join(const Clause& clause, Frame& frame) {
  const Word index = static_value(clause.target.index, frame);
  const auto found = frame.handles.find({clause.target.symbol, index});
  if (found == frame.handles.end()) {
    reject("HandleNotJoinedOnce", "no task was spawned with this handle", clause.target.span);
  }
  emit({.opcode = Opcode::Join, .number = found->second}, clause.span);
}

}  // namespace stagecraft::tasks
