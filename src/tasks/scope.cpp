#include "tasks/scope.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/codec.h"
#include "core/verifier.h"
#include "hashing/writer.h"

namespace stagecraft::tasks {
namespace {

enum class Need : std::uint8_t { No, Maybe, Yes };

/// Which fields of a Statement an opcode uses.
struct Fields {
  Need target = Need::No;
  Need other = Need::No;
  Need first = Need::No;
  Need second = Need::No;
  bool may_log = false;
};

Fields fields_of(Opcode opcode) {
  using enum Need;
  switch (opcode) {
    case Opcode::Load: return {Maybe, Yes};
    case Opcode::Await:
    case Opcode::Store: return {No, Yes, Yes};
    case Opcode::Exchange:
    case Opcode::FetchAdd:
    case Opcode::FetchSub:
    case Opcode::FetchXor: return {Maybe, Yes, Yes};
    case Opcode::CompareExchange: return {Maybe, Yes, Yes, Yes};
    case Opcode::Add:
    case Opcode::Sub:
    case Opcode::Xor:
    case Opcode::Local:
    case Opcode::Retire: return {Yes, No, Yes};
    case Opcode::Swap: return {Yes, Yes};
    case Opcode::Overwrite:
    case Opcode::Loop: return {Yes, No, Yes, No, true};
    case Opcode::Drop: return {Yes, No, No, No, true};
    case Opcode::Check: return {No, No, Yes};
    case Opcode::If: return {No, No, Yes, Maybe, true};
    default: return {};
  }
}

bool meets(Need need, bool present) {
  return need == Need::Maybe || present == (need == Need::Yes);
}

/// Checks that every index is in range and every bracket closed, and derives the bounds.
class ShapeBuilder {
 public:
  explicit ShapeBuilder(const Image& image) : image_(image) {}

  Shape build() {
    lay_out_state();
    for (const Expression& expression : image_.expressions) check_expression(expression);
    lay_out_tasks();
    for (TaskId task = 0; task < shape_.tasks.size(); ++task) scan_task(task);
    check_task_order();
    return std::move(shape_);
  }

 private:
  struct OpenBracket {
    Bracket bracket{};
    std::uint64_t outer_trips = 0;
  };

  void expect(bool condition, const char* cause) const {
    if (!condition) refuse("MalformedImage", cause, place_of(image_, at_));
  }

  [[noreturn]] void reject(const char* code, const char* message, const char* remedy) const {
    refuse(code, message, place_of(image_, at_), remedy);
  }

  void cap(std::uint64_t count, std::uint64_t limit, const char* what) const {
    if (count > limit) check_cap(count, limit, what, place_of(image_, at_));
  }

  Range words_after(Range previous, std::uint64_t length) const {
    cap(previous.end() + length, kMaxPlaceWords, "words of state");
    return {static_cast<std::uint32_t>(previous.end()), static_cast<std::uint32_t>(length)};
  }

  std::uint64_t words_in(const std::vector<Variable>& variables) const {
    std::uint64_t total = 0;
    for (const Variable& variable : variables) {
      expect(variable.is_array || variable.length == 1, "a scalar is not one word long");
      total += variable.length;
    }
    return total;
  }

  void lay_out_state() {
    cap(image_.tasks.size(), kMaxTasks, "tasks");
    cap(image_.code.size(), kMaxStatements, "statements");
    shape_.parameters = words_after({}, words_in(image_.parameters));
    shape_.atomics = words_after(shape_.parameters, words_in(image_.atomics));
    shape_.locals = words_after(shape_.atomics, image_.local_words);
    shape_.positions = words_after(shape_.locals, image_.tasks.size());
  }

  void check_range(Range range) {
    expect(range.end() <= shape_.locals.end(), "a place lies outside the state");
    argument_words_ += range.length;
    cap(argument_words_, kMaxArgumentWords, "words in its expressions");
  }

  void check_expression(const Expression& expression) {
    if (expression.function == kNo<FunctionId>) {
      return expect(expression.arguments.empty(), "a constant has arguments");
    }
    const Program& program = image_.functions;
    expect(program.functions.contains(expression.function), "an expression has no function");
    const Function& function = program.functions[expression.function];
    const auto is_word = [](TypeId type) { return type == kI64 || type == kBool; };
    expect(is_word(function.result) && function.parameters().size() == expression.arguments.size(),
           "an expression does not fit its function");
    for (std::size_t i = 0; i < expression.arguments.size(); ++i) {
      const Argument& argument = expression.arguments[i];
      const TypeId type = function.locals[function.parameters()[i]].type;
      const Type& array = program.types[type];
      const std::uint32_t words = argument.kind == Argument::Kind::Scalar ? 1 : 0;
      expect(argument.kind == Argument::Kind::Array
                 ? array.kind == TypeKind::Array && array.mutability == Mutability::Read &&
                       is_word(array.element)
                 : argument.kind <= Argument::Kind::Observed && is_word(type) &&
                       argument.range.length == words,
             "an argument does not fit its parameter");
      check_range(argument.range);
    }
  }

  void lay_out_tasks() {
    const std::vector<Statement>& code = image_.code;
    expect(!image_.tasks.empty() && code.size() > kJoined &&
               code[kAbsent].opcode == Opcode::Absent && code[kJoined].opcode == Opcode::Joined,
           "the image has no root task");
    shape_.task_of.resize(kJoined + 1);
    shape_.brackets.resize(code.size());
    for (const Task& task : image_.tasks) {
      const auto start = static_cast<Position>(shape_.task_of.size());
      expect(task.length >= 2 && task.length <= code.size() - start, "a task's code is cut short");
      shape_.task_of.resize(start + task.length, static_cast<TaskId>(shape_.tasks.size()));
      shape_.tasks.push_back({.start = start, .end = start + task.length - 1});
      for (const Range range : task.owned) check_range(range);
      for (const Range range : task.shared) check_range(range);
    }
    expect(shape_.task_of.size() == code.size(), "some code belongs to no task");
  }

  void check_use(ExpressionId id, Need need, bool may_observe = false) {
    expect(meets(need, id != kNoExpression), "a statement has the wrong operands");
    if (id == kNoExpression) return;
    expect(image_.expressions.contains(id), "a statement names an unknown expression");
    for (const Argument& argument : image_.expressions[id].arguments) {
      expect(may_observe || argument.kind != Argument::Kind::Observed, "only an await observes");
      check_range(argument.range);
    }
  }

  void check_reference(const Reference& reference, Need need, bool may_index) {
    const bool present = reference.range.length != 0;
    expect(meets(need, present), "a statement has the wrong places");
    expect(reference.range.length <= 1 || reference.index != kNoExpression, "an index is missing");
    check_use(reference.index, present && may_index ? Need::Maybe : Need::No);
    check_range(reference.range);
  }

  void check_fields(const Statement& statement) {
    const Opcode opcode = statement.opcode;
    expect(opcode >= Opcode::Start && opcode <= Opcode::Repeat, "an opcode is unknown");
    const Fields fields = fields_of(opcode);
    const bool whole = opcode == Opcode::Local || opcode == Opcode::Retire ||
                       opcode == Opcode::Drop || opcode == Opcode::Loop;
    check_reference(statement.target, fields.target, !whole);
    check_reference(statement.other, fields.other, true);
    check_use(statement.first, fields.first, opcode == Opcode::Await);
    check_use(statement.second, statement.logged ? Need::No : fields.second);
    expect(fields.may_log || !statement.logged, "a statement has no logged form");
    expect(statement.number == 0 || opcode == Opcode::Spawn || opcode == Opcode::Join ||
               opcode == Opcode::Loop,
           "a statement has a stray number");
  }

  void scan_task(TaskId id) {
    TaskShape& task = shape_.tasks[id];
    task.log.first = shape_.log_words;
    for (at_ = task.start; at_ <= task.end; ++at_) {
      const Statement& statement = image_.code[at_];
      check_fields(statement);
      expect((statement.opcode == Opcode::Start) == (at_ == task.start), "a Start is misplaced");
      if (statement.opcode == Opcode::End && at_ != task.end) {
        reject("EarlyExit", "a task cannot leave a block early, since that could not be undone",
               "put the rest of the block under an `if`");
      }
      count(statement);
      if (statement.opcode == Opcode::Spawn || statement.opcode == Opcode::Join) link_child(id);
      match_brackets(statement);
    }
    at_ = task.end;
    expect(image_.code[at_].opcode == Opcode::End && open_.empty(), "a task does not end");
    task.log.length = shape_.log_words - task.log.first;
  }

  /// `trips_` is how often the current statement can run.
  void count(const Statement& statement) {
    steps_ += trips_;
    cap(steps_, kMaxSteps, "steps in one run");
    const auto trips = static_cast<std::uint32_t>(trips_);
    if (is_operation(statement.opcode)) shape_.max_events += trips;
    if (statement.logged) {
      shape_.log_words += trips;
      ++shape_.logged_forms;
    }
    cap(shape_.max_events, kMaxEvents, "events in one run");
    cap(shape_.log_words, kMaxLogWords, "words of control log");
  }

  void match_brackets(const Statement& statement) {
    const Opcode opcode = statement.opcode;
    if (opcode == Opcode::If || opcode == Opcode::Loop) {
      open_.push_back({{.opener = at_}, trips_});
      if (opcode == Opcode::Loop) trips_ *= std::max(statement.number, 1U);
      return;
    }
    if (opcode != Opcode::Else && opcode != Opcode::EndIf && opcode != Opcode::Repeat) return;
    expect(!open_.empty(), "a block closes but never opened");
    Bracket& bracket = open_.back().bracket;
    expect((image_.code[bracket.opener].opcode == Opcode::Loop) == (opcode == Opcode::Repeat) &&
               (bracket.middle != 0) == (opcode == Opcode::EndIf),
           "blocks do not nest");
    if (opcode == Opcode::Else) {
      bracket.middle = at_;
      return;
    }
    bracket.closer = at_;
    shape_.brackets[bracket.opener] = shape_.brackets[at_] = bracket;
    if (bracket.middle != 0) shape_.brackets[bracket.middle] = bracket;
    trips_ = open_.back().outer_trips;
    open_.pop_back();
  }

  void link_child(TaskId parent) {
    const Statement& statement = image_.code[at_];
    if (!open_.empty()) {
      reject("DynamicTaskTree", "spawn and join cannot depend on data: the task tree is static",
             "move it out of the branch or loop, and test the condition inside the child");
    }
    expect(statement.number < shape_.tasks.size(), "a statement names an unknown task");
    TaskShape& child = shape_.tasks[statement.number];
    if (statement.opcode == Opcode::Spawn) {
      if (statement.number <= parent) {
        reject("Recursion", "a task cannot spawn itself or an earlier task", "");
      }
      expect(child.spawn == 0, "a task is spawned twice");
      child.parent = parent;
      child.spawn = at_;
      return;
    }
    if (child.spawn == 0 || child.parent != parent) {
      reject("EscapingHandle", "only the task that spawned a child can join it", "");
    }
    if (child.join != 0) reject("HandleNotJoinedOnce", "this task is already joined", "");
    child.join = at_;
  }

  /// Task numbers must follow the lexicographic order of the paths of spawn sites.
  void check_task_order() {
    std::vector<std::vector<Position>> paths(1);
    for (TaskId id = 1; id < shape_.tasks.size(); ++id) {
      const TaskShape& task = shape_.tasks[id];
      at_ = task.spawn;
      expect(task.spawn != 0, "a task is never spawned");
      if (task.join == 0) {
        reject("HandleNotJoinedOnce", "this task is never joined", "add a `join` of its handle");
      }
      std::vector<Position> path = paths[task.parent];
      path.push_back(task.spawn);
      expect(paths.back() < path, "the tasks are not in the order of their ids");
      paths.push_back(std::move(path));
    }
  }

  const Image& image_;
  Shape shape_;
  Position at_ = 0;
  std::vector<OpenBracket> open_;
  std::uint64_t trips_ = 1;
  std::uint64_t steps_ = 0;
  std::uint64_t argument_words_ = 0;
};

Word word_of(const Digest& digest, std::size_t index) {
  return static_cast<Word>(load_scalar(kI64, digest.data() + 8 * index, /*big_endian=*/true));
}

Digest hash_scope(const Image& image) {
  Writer writer("STAGECRAFT:task-scope");
  writer.u64(kMachineVersion).hash(artifact_hash(image.functions));
  for (const Word word : encode_image(image)) writer.u64(word);
  return writer.digest();
}

Word hash_tree(const Shape& shape) {
  Writer writer("STAGECRAFT:task-tree");
  for (const TaskShape& task : shape.tasks) writer.u32(task.parent);
  return word_of(writer.digest(), 0);
}

Writer& write_variables(Writer& writer, const std::vector<Variable>& variables) {
  writer.count(variables.size());
  for (const Variable& variable : variables) writer.u32(variable.length).boolean(variable.is_bool);
  return writer;
}

Identity identify(const Image& image, const Shape& shape, const Digest& id) {
  Writer layout("STAGECRAFT:task-layout");
  const Word entry = word_of(write_variables(layout, image.parameters).digest(), 0);
  write_variables(layout, image.atomics).u32(shape.locals.length).u32(shape.positions.length);
  return {kMachineVersion, word_of(id, 0),   word_of(id, 1), word_of(id, 2),
          word_of(id, 3),  hash_tree(shape), entry,          word_of(layout.digest(), 0)};
}

}  // namespace

void check_cap(std::uint64_t count, std::uint64_t cap, const char* what, const Place& place) {
  if (count <= cap) return;
  refuse("ScopeTooLarge", fmt::format("the scope needs more than {} {}", cap, what), place,
         "lower a static argument, a range or a loop limit");
}

Scope::Scope(Image image) : image_(std::move(image)) {
  verify(image_.functions);
  shape_ = ShapeBuilder(image_).build();
  check_rules();
  id_ = hash_scope(image_);
  identity_ = identify(image_, shape_, id_);
}

}  // namespace stagecraft::tasks
