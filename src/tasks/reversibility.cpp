#include <fmt/format.h>

#include <algorithm>

#include "tasks/checks.h"
#include "tasks/conduct.h"

namespace stagecraft::tasks {
namespace {

class ReversibilityChecker {
 public:
  ReversibilityChecker(const Image& image, const Shape& shape, Findings& findings)
      : image_(image),
        shape_(shape),
        findings_(findings),
        conduct_(find_conduct(image.functions)),
        last_write_(shape.locals.end(), 0) {}

  void check() {
    if (image_.disjoint && !image_.cells.empty()) {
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

}  // namespace

void check_reversibility(const Image& image, const Shape& shape, Findings& findings) {
  ReversibilityChecker(image, shape, findings).check();
}

}  // namespace stagecraft::tasks
