// The rules of the task language, on an image of the right shape.
#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "tasks/expressions.h"
#include "tasks/scope.h"

namespace stagecraft::tasks {
namespace {

constexpr std::size_t kMaxFindings = 20;

/// Collects refusals, once for each source place however often its statement was unrolled.
class Findings {
 public:
  explicit Findings(const Image& image) : image_(image) {}

  void add(Position position, std::string code, std::string message, std::string remedy = {}) {
    if (diagnostics_.size() == kMaxFindings) return;
    Place place = place_of(image_, position);
    if (!seen_.emplace(place.line, place.column, code).second) return;
    diagnostics_.push_back(
        {std::move(code), std::move(message), std::move(place), std::move(remedy)});
  }

  void throw_if_any() const {
    if (!diagnostics_.empty()) throw Refusal(diagnostics_);
  }

 private:
  const Image& image_;
  std::set<std::tuple<std::uint32_t, std::uint32_t, std::string>> seen_;
  std::vector<Diagnostic> diagnostics_;
};

/// Checks that each statement can be undone, and that expressions have no effects.
class ReversibilityChecker {
 public:
  ReversibilityChecker(const Image& image, const Shape& shape, Findings& findings)
      : image_(image),
        shape_(shape),
        findings_(findings),
        conduct_(find_conduct(image.functions)),
        last_write_(shape.locals.end(), 0) {}

  void check() {
    if (image_.disjoint && !image_.atomics.empty()) {
      report("CellInDisjointScope", "the tasks of a disjoint scope share no cells",
             "remove `disjoint`, or give each task its own place");
    }
    for (at_ = kJoined + 1; at_ < image_.code.size(); ++at_) {
      const Statement& statement = image_.code[at_];
      for (const ExpressionId id :
           {statement.target.index, statement.other.index, statement.first, statement.second}) {
        check_effects(id, statement.opcode == Opcode::Await && id == statement.first);
      }
      check_operands(statement);
      check_logging(statement);
      note_write(statement.target.range);
      if (statement.opcode == Opcode::Swap) note_write(statement.other.range);
    }
  }

 private:
  void report(const char* code, std::string message, const char* remedy) {
    findings_.add(at_, code, std::move(message), remedy);
  }

  void check_effects(ExpressionId id, bool is_predicate) {
    if (id == kNoExpression || image_.expressions[id].function == kNo<FunctionId>) return;
    const FunctionId function = image_.expressions[id].function;
    const std::vector<ErrorTag>& errors = image_.functions.functions[function].effects;
    if (const std::optional<Diagnostic> objection = object_to(conduct_[function])) {
      findings_.add(at_, objection->code, objection->message, objection->remedy);
    } else if (is_predicate && !errors.empty()) {
      report("EffectInExpression",
             fmt::format("an await predicate cannot fail, but this one may raise {}",
                         error_name(image_.functions, errors.front())),
             "compute the value into a local first, or use wrapping arithmetic");
    }
  }

  bool reads(ExpressionId id, Range range) const {
    return std::ranges::any_of(reads_of(image_, id),
                               [&](Range read) { return read.overlaps(range); });
  }

  void check_operands(const Statement& statement) {
    const Range target = statement.target.range;
    bool circular = reads(statement.target.index, target);
    if (statement.opcode == Opcode::Swap) {
      circular |= reads(statement.other.index, target) ||
                  reads(statement.other.index, statement.other.range) ||
                  reads(statement.target.index, statement.other.range);
    } else if (statement.opcode >= Opcode::Add && statement.opcode <= Opcode::Retire) {
      circular |= reads(statement.first, target);
    }
    if (circular) {
      report("UpdateReadsTarget", "this statement reads the place that it changes",
             "copy the value into a local first, or use a `logged` overwrite");
    }
  }

  void check_logging(const Statement& statement) {
    const Opcode opcode = statement.opcode;
    if (opcode == Opcode::Overwrite && !statement.logged) {
      report("UnloggedOverwrite", "this assignment loses the old value",
             "write `logged` before it, or use +=, -= or ^=");
    } else if (opcode == Opcode::Drop && !statement.logged) {
      report("UnloggedDrop", "this drop loses the value", "write `logged drop`, or `retire` it");
    } else if (opcode == Opcode::Loop && (!statement.logged || statement.number == 0)) {
      report("LoopWithoutLimit", "a while loop needs a log and a limit of at least 1",
             "write `logged while TEST limit N`");
    } else if (opcode == Opcode::EndIf) {
      check_branch(shape_.brackets[at_].opener);
    }
  }

  void check_branch(Position opener) {
    const Statement& branch = image_.code[opener];
    if (branch.logged || branch.second != kNoExpression) return;
    for (const Range read : reads_of(image_, branch.first)) {
      const auto words = std::span(last_write_).subspan(read.first, read.length);
      if (std::ranges::max(words) < opener) continue;
      findings_.add(
          opener, "UnrecoverableBranch",
          "an arm changes what the test reads, so the inverse cannot tell which arm ran",
          "write `logged if`, or end it with `ensure TEST;`, true only after the first arm");
    }
  }

  void note_write(Range range) {
    std::fill_n(last_write_.begin() + range.first, range.length, at_);
  }

  const Image& image_;
  const Shape& shape_;
  Findings& findings_;
  IdVector<FunctionId, Conduct> conduct_;
  std::vector<Position> last_write_;
  Position at_ = 0;
};

enum class Right : std::uint8_t { None, Read, Write };

/// One task's hold on one word.
struct Hold {
  Right right = Right::None;
  bool moved = false;
  std::uint32_t readers = 0;  ///< Running children that share it.
  Position declared = 0;      ///< Where it came to life, if it is a live local.
  Position block = 0;         ///< The If, Else or Loop that it came to life under.
};

/// The frame analysis: no word is written by one task while another can reach it. Spawn and join
/// stand under no branch or loop, so one pass over a task's code in order knows exactly who holds
/// each word at each statement.
class OwnershipChecker {
 public:
  OwnershipChecker(const Image& image, const Shape& shape, Findings& findings)
      : image_(image), shape_(shape), findings_(findings), home_(shape.locals.end(), kNobody) {}

  void check_task(TaskId task) {
    task_ = task;
    holds_.assign(shape_.locals.end(), {});
    blocks_.assign(1, {});
    if (task == 0) {
      grant_parameters();
    } else {
      for (const Range range : image_.tasks[task].shared) grant(range, Right::Read);
      for (const Range range : image_.tasks[task].owned) grant(range, Right::Write);
    }
    for (at_ = shape_.tasks[task].start; at_ <= shape_.tasks[task].end; ++at_) {
      check_statement(image_.code[at_]);
    }
  }

 private:
  static constexpr TaskId kNobody = kMaxTasks;

  struct OpenBlock {
    Position opener = 0;
    std::vector<Range> locals{};
  };

  std::span<Hold> holds(Range range) {
    return std::span(holds_).subspan(range.first, range.length);
  }

  void report(const char* code, const char* message, const char* remedy = "") {
    findings_.add(at_, code, message, remedy);
  }

  void grant(Range range, Right right) {
    for (Hold& hold : holds(range)) hold.right = right;
  }

  void grant_parameters() {
    Range range;
    for (const Variable& parameter : image_.parameters) {
      range = {range.first + range.length, parameter.length};
      grant(range, parameter.writable ? Right::Write : Right::Read);
    }
  }

  /// `conflict` names the refusal for a word that a running child holds.
  void use(Range range, Right needed, const char* conflict = "MovedPlace") {
    if (range.overlaps(shape_.atomics)) {
      return report("EscapingCell", "a cell is reached only through atomic operations and await",
                    "load it into a local first");
    }
    for (const Hold& hold : holds(range)) {
      if (hold.moved) {
        report(conflict, "a running child owns this place", "join that child first");
      } else if (needed == Right::Write && hold.readers != 0) {
        report(conflict, "a running child reads this place", "join that child first");
      } else if (hold.right == Right::None) {
        report("MovedPlace", "this task does not hold the place at this point");
      } else if (hold.right < needed) {
        report("ReadOnlyPlace", "this place is read-only", "declare the parameter `inout`");
      }
    }
  }

  void read(ExpressionId expression) {
    for (const Range range : reads_of(image_, expression)) use(range, Right::Read);
  }

  void check_statement(const Statement& statement) {
    read(statement.target.index);
    read(statement.other.index);
    read(statement.first);
    if (statement.opcode != Opcode::If) read(statement.second);
    switch (statement.opcode) {
      case Opcode::Spawn: return lend(image_.tasks[statement.number]);
      case Opcode::Join: return take_back(image_.tasks[statement.number]);
      case Opcode::Local: return declare(statement.target.range, Right::Write);
      case Opcode::Retire:
      case Opcode::Drop: return end_local(statement.target.range);
      case Opcode::Loop: declare(statement.target.range, Right::None); [[fallthrough]];
      case Opcode::If: return blocks_.push_back({at_});
      case Opcode::Else: close_block(); return blocks_.push_back({at_});
      case Opcode::EndIf: close_block(); return read(opener().second);
      case Opcode::Repeat:
        close_block();
        holds_[opener().target.range.first] = {};
        return;
      case Opcode::End: return close_block();
      case Opcode::Swap: use(statement.other.range, Right::Write); break;
      default:
        if (is_atomic(statement.opcode)) check_atomic(statement.other.range);
    }
    use(statement.target.range, Right::Write);
  }

  const Statement& opener() const { return image_.code[shape_.brackets[at_].opener]; }

  void check_atomic(Range range) {
    if (range.first < shape_.atomics.first || range.end() > shape_.atomics.end()) {
      report("NotACell", "atomic operations and await work on cells", "declare it with `cell`");
    }
  }

  void lend(const Task& child) {
    for (const Range range : child.owned) {
      use(range, Right::Write, "OverlappingPlaces");
      for (Hold& hold : holds(range)) hold.moved = true;
    }
    for (const Range range : child.shared) {
      use(range, Right::Read, "OverlappingPlaces");
      for (Hold& hold : holds(range)) ++hold.readers;
    }
  }

  void take_back(const Task& child) {
    for (const Range range : child.owned) {
      for (Hold& hold : holds(range)) hold.moved = false;
    }
    for (const Range range : child.shared) {
      for (Hold& hold : holds(range)) --hold.readers;
    }
  }

  void declare(Range range, Right right) {
    Hold& hold = holds_[range.first];
    TaskId& home = home_[range.first];
    if (range.first < shape_.locals.first || (home != kNobody && home != task_) ||
        hold.right != Right::None || hold.declared != 0) {
      return report("OverlappingPlaces", "this local shares its word with another place");
    }
    home = task_;
    hold = {.right = right, .declared = at_, .block = blocks_.back().opener};
    blocks_.back().locals.push_back(range);
  }

  void end_local(Range range) {
    use(range, Right::Write);
    Hold& hold = holds_[range.first];
    if (hold.declared == 0 || hold.block != blocks_.back().opener) {
      return report("NotALocal", "only the block that declares a local can retire or drop it");
    }
    hold = {.moved = hold.moved, .readers = hold.readers};
  }

  void close_block() {
    for (const Range range : blocks_.back().locals) {
      Hold& hold = holds_[range.first];
      if (hold.declared == 0) continue;
      findings_.add(hold.declared, "UnloggedDrop",
                    "this local still has a value when its block ends",
                    "end it with `retire NAME = VALUE;` or `logged drop NAME;`");
      hold = {};
    }
    blocks_.pop_back();
  }

  const Image& image_;
  const Shape& shape_;
  Findings& findings_;
  std::vector<TaskId> home_;  ///< The task whose frame a word belongs to.
  std::vector<Hold> holds_;
  std::vector<OpenBlock> blocks_;
  TaskId task_ = 0;
  Position at_ = 0;
};

}  // namespace

void Scope::check_rules() const {
  Findings findings(image_);
  ReversibilityChecker(image_, shape_, findings).check();
  OwnershipChecker ownership(image_, shape_, findings);
  for (TaskId task = 0; task < task_count(); ++task) ownership.check_task(task);
  findings.throw_if_any();
}

}  // namespace stagecraft::tasks
