// Spawn and join stand under no branch or loop, so one pass over a task's code in order knows
// exactly who holds each word at each statement.
#include <span>

#include "tasks/checks.h"

namespace stagecraft::tasks {
namespace {

enum class Right : std::uint8_t { None, Read, Write };

/// One task's hold on one word.
struct Hold {
  Right right = Right::None;
  bool moved = false;
  std::uint32_t readers = 0;  ///< Running children that share it.
  Position declared = 0;      ///< Where it came to life, if it is a live local.
  Position block = 0;         ///< The If, Else or Loop that it came to life under.
};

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
    if (range.overlaps(shape_.cells)) {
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
        if (is_atomic(statement.opcode)) check_cell(statement.other.range);
    }
    use(statement.target.range, Right::Write);
  }

  const Statement& opener() const { return image_.code[shape_.brackets[at_].opener]; }

  void check_cell(Range range) {
    if (range.first < shape_.cells.first || range.end() > shape_.cells.end()) {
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

void check_ownership(const Image& image, const Shape& shape, Findings& findings) {
  OwnershipChecker checker(image, shape, findings);
  for (TaskId task = 0; task < shape.tasks.size(); ++task) checker.check_task(task);
}

}  // namespace stagecraft::tasks
