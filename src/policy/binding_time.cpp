#include "policy/binding_time.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/analysis.h"
#include "policy/budgets.h"

namespace stagecraft::b0 {
namespace {

Time join(Time left, Time right) { return std::max(left, right); }

Position child_of(const Position& parent, Edge edge, std::size_t index = 0) {
  return {parent.depth + 1, edge, static_cast<std::uint32_t>(index)};
}

Edge operand_edge(Op op) {
  switch (op) {
    case Op::Use: return Edge::UseOperand;
    case Op::Tuple: return Edge::TupleField;
    case Op::Project: return Edge::ProjectTuple;
    case Op::Construct: return Edge::ConstructField;
    case Op::Call: return Edge::CallArgument;
    default: return Edge::PrimitiveArgument;
  }
}

/// The usage is hashed, so the schedule is fixed: each round judges every reachable function, and
/// reads only the summaries of the round before. Recursion follows terms, at most 256 deep.
class Analyzer {
 public:
  Analyzer(const Program& program, const B0Budget& budget) : program_(program), budget_(budget) {}

  Analysis run(const std::vector<Time>& manifest) {
    analysis_.judgments.resize(program_.functions.size());
    for (const Function& function : program_.functions) {
      next_.add({.parameters = std::vector<Time>(function.parameters().size())});
    }
    next_[program_.entry] = {.reachable = true, .parameters = manifest};
    analysis_.summaries = next_;
    reachable_.insert(program_.entry);
    current_ = program_.entry;
    do {
      charge(kB0Fields[2], "FixpointBudgetExceeded");
      for (const FunctionId function : std::set(reachable_)) judge_function(function);
    } while (publish_summaries());
    return std::move(analysis_);
  }

 private:
  void charge(const UpstreamField<B0Budget>& field, const char* code) {
    const std::uint64_t limit = budget_.*field.member;
    if (++(analysis_.usage.*field.member) <= limit) return;
    const std::string name = fmt::format("b0.{}", field.name);
    refuse(code, fmt::format("the binding-time analysis exceeds budget {} of {}", name, limit),
           place_in_function(program_, current_),
           advice_on_raising(name, limit, field.cap) + "; --policy r1-s4 needs no such analysis");
  }

  bool publish_summaries() {
    bool changed = false;
    for (const FunctionId function : reachable_) {
      changed = changed || analysis_.summaries[function] != next_[function];
      analysis_.summaries[function] = next_[function];
    }
    return changed;
  }

  const Function& function() const { return program_.functions[current_]; }

  void judge_function(FunctionId id) {
    current_ = id;
    analysis_.judgments[id].clear();
    const Summary& summary = analysis_.summaries[id];
    times_.resize(function().locals.size());
    for (std::size_t i = 0; i < summary.parameters.size(); ++i) {
      times_[function().parameters()[i]] = summary.parameters[i];
    }
    const Verdict body = judge_term(kEntryBlock, 0, {}, summary.control);
    Verdict& result = next_[id].result;
    result = {join(result.time, body.time), result.denied || body.denied};
  }

  /// A parent precedes its children but depends on them, so its verdict is filled in by `close`.
  std::size_t open(const Position& position, NodeKind kind) {
    charge(kB0Fields[0], "NodeBudgetExceeded");
    analysis_.judgments[current_].push_back({position, kind});
    return analysis_.judgments[current_].size() - 1;
  }

  Verdict close(std::size_t judgment, Verdict verdict) {
    verdict.denied = verdict.denied || verdict.time == Time::Dynamic;
    return analysis_.judgments[current_][judgment].verdict = verdict;
  }

  Time time_of(const Operand& operand, Time control) const {
    return operand.is_local() ? join(control, times_[operand.local_id()]) : control;
  }

  /// The join of the operands and the control.
  Time judge_operands(const std::vector<Operand>& operands, const Position& parent, Edge edge,
                      Time control) {
    Time all = control;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const Time time = time_of(operands[i], control);
      close(open(child_of(parent, edge, i), NodeKind::Operand), {time});
      all = join(all, time);
    }
    return all;
  }

  Verdict judge_call(FunctionId callee, const std::vector<Operand>& arguments,
                     const Position& position, Edge edge, Time control) {
    charge(kB0Fields[1], "CallEdgeBudgetExceeded");
    const Time passed = judge_operands(arguments, position, edge, control);
    reachable_.insert(callee);
    Summary& summary = next_[callee];
    summary.reachable = true;
    summary.control = join(summary.control, control);
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      summary.parameters[i] = join(summary.parameters[i], time_of(arguments[i], control));
    }
    const Verdict& result = analysis_.summaries[callee].result;
    return {join(control, result.time), result.denied || passed == Time::Dynamic};
  }

  Verdict judge_rvalue(const Instruction& let, const Position& position, Time control) {
    const std::size_t judgment = open(position, NodeKind::RValue);
    const Edge edge = operand_edge(let.op);
    if (let.op == Op::Call) {
      return close(judgment,
                   judge_call(id_at<FunctionId>(let.index), let.operands, position, edge, control));
    }
    const bool may_raise = let.mode == Mode::Checked || let.op == Op::ArrayGet;
    return close(judgment, {judge_operands(let.operands, position, edge, control), may_raise});
  }

  /// The term that starts at instruction `start` of the block.
  Verdict judge_term(BlockId id, std::size_t start, const Position& position, Time control) {
    const Block& block = function().blocks[id];
    const std::size_t judgment = open(position, NodeKind::Term);
    if (start == block.instructions.size()) {
      return close(judgment, judge_exit(block.terminator, position, control));
    }
    const Instruction& let = block.instructions[start];
    const Verdict value = judge_rvalue(let, child_of(position, Edge::LetValue), control);
    times_[let.result] = value.time;
    const Verdict next = judge_term(id, start + 1, child_of(position, Edge::LetNext), control);
    return close(judgment, {next.time, value.denied || next.denied});
  }

  Verdict judge_exit(const Terminator& exit, const Position& position, Time control) {
    if (exit.kind == Exit::Return) {
      return {judge_operands(exit.operands, position, Edge::ReturnOperand, control)};
    }
    if (exit.kind == Exit::TailCall) {
      return judge_call(id_at<FunctionId>(exit.index), exit.operands, position,
                        Edge::TailCallArgument, control);
    }
    const bool is_if = exit.kind == Exit::If;
    const Time tested = judge_operands(exit.operands, position,
                                       is_if ? Edge::IfCondition : Edge::CaseScrutinee, control);
    Verdict all{Time::Static, tested == Time::Dynamic};
    for (std::size_t i = 0; i < exit.targets.size(); ++i) {
      for (const LocalId binding : function().blocks[exit.targets[i]].parameters) {
        times_[binding] = tested;
      }
      const Position branch = is_if ? child_of(position, i == 0 ? Edge::IfThen : Edge::IfElse)
                                    : child_of(position, Edge::CaseArm, i);
      const Verdict arm = judge_term(exit.targets[i], 0, branch, tested);
      all = {join(all.time, arm.time), all.denied || arm.denied};
    }
    return all;
  }

  const Program& program_;
  const B0Budget& budget_;
  Analysis analysis_;
  IdVector<FunctionId, Summary> next_;
  std::set<FunctionId> reachable_;
  FunctionId current_{};
  IdVector<LocalId, Time> times_;
};

}  // namespace

Analysis analyze(const Program& program, const std::vector<Time>& manifest,
                 const B0Budget& budget) {
  return Analyzer(program, budget).run(manifest);
}

}  // namespace stagecraft::b0
