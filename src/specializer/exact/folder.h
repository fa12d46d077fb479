// The part of specialization that emits nothing: folding forms, and unfolding helpers.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "specializer/exact/version_key.h"

namespace stagecraft::exact {

/// The locals of one function in progress.
struct Frame {
  const Function* function = nullptr;
  std::size_t base = 0;
  std::uint64_t helper_depth = 0;  ///< 0 in the body of a version.
};

class Folder {
 public:
  explicit Folder(const Context& context) : context_(context) {}

  Frame enter_version(const Function& function, std::span<const Partial> arguments) {
    const Frame frame{&function};
    enter(frame, arguments);
    return frame;
  }

  void bind(const Frame& frame, LocalId local, const Partial& value) {
    locals_[frame.base + index_of(local)] = value;
  }

  /// Charges for a term and its operands, which `operands` then gives.
  void visit_exit(const Frame& frame, const Terminator& exit) {
    context_.meter.visit();
    context_.meter.work(exit.operands.size(), load_operands(frame, exit.operands));
  }

  /// The operands of the form that was visited last.
  const std::vector<Partial>& operands() const { return operands_; }

  /// Visits a Let. Binds it if it vanishes, or else gives false with its operands at hand.
  bool fold_let(const Frame& frame, const Instruction& let) {
    context_.meter.visit();
    const bool is_call = let.op == Op::Call;
    // The frozen schedule does not charge for the rvalue of a Call inside a helper.
    if (!is_call || frame.helper_depth == 0) context_.meter.visit();
    context_.meter.work(let.operands.size(), load_operands(frame, let.operands));
    if (const std::optional<Partial> value = fold_rvalue(frame, let)) {
      bind(frame, let.result, *value);
      return true;
    }
    // The abandoned helper has overwritten them.
    if (is_call) load_operands(frame, let.operands);
    return false;
  }

  /// The target of the If or Case just visited, with its bindings bound, unless it tests a hole.
  std::optional<BlockId> fold_branch(const Frame& frame, const Terminator& exit) {
    const Partial& tested = operands_[0];
    if (tested.is_hole()) return std::nullopt;
    if (exit.kind == Exit::If) return exit.targets[tested.bits != 0 ? 0 : 1];
    const PartialStore& store = context_.store;
    if (tested.is_constant()) context_.meter.work(0, store.size(tested) - 1);
    const BlockId arm = exit.targets[store.constructor(tested)];
    const std::vector<LocalId>& bindings = frame.function->blocks[arm].parameters;
    for (std::uint32_t i = 0; i < bindings.size(); ++i)
      bind(frame, bindings[i], store.field(tested, i));
    return arm;
  }

 private:
  // A local is always bound before it is read, so a frame needs no clearing.
  void enter(const Frame& frame, std::span<const Partial> arguments) {
    locals_.resize(std::max(locals_.size(), frame.base + frame.function->locals.size()));
    const std::vector<LocalId>& parameters = frame.function->parameters();
    for (std::size_t i = 0; i < arguments.size(); ++i) bind(frame, parameters[i], arguments[i]);
  }

  /// Gives the number of literals among them.
  std::uint64_t load_operands(const Frame& frame, const std::vector<Operand>& operands) {
    std::uint64_t literals = 0;
    operands_.clear();
    for (const Operand& operand : operands) {
      if (operand.is_local()) {
        operands_.push_back(locals_[frame.base + operand.bits]);
      } else {
        operands_.push_back(Partial::scalar(operand.type, operand.bits));
        ++literals;
      }
    }
    return literals;
  }

  std::optional<Partial> fold_rvalue(const Frame& frame, const Instruction& let) {
    const TypeId type = frame.function->locals[let.result].type;
    switch (let.op) {
      case Op::Use: return operands_[0];
      case Op::Project: return fold_projection(let.index);
      case Op::Call: return unfold(frame, id_at<FunctionId>(let.index));
      case Op::Tuple:
      case Op::Construct: {
        const Partial value = context_.store.aggregate(type, let.index, operands_, true);
        context_.meter.work(operands_.size(), context_.store.making_cost(value));
        return value;
      }
      default: return fold_primitive(let, type);
    }
  }

  std::optional<Partial> fold_projection(std::uint32_t index) {
    const Partial& tuple = operands_[0];
    if (tuple.is_hole()) return std::nullopt;
    const Partial field = context_.store.field(tuple, index);
    if (tuple.is_constant()) context_.meter.work(0, context_.store.size(field));
    return field;
  }

  // An array is always a hole, and admission keeps Checked arithmetic out, so nothing here can
  // raise.
  std::optional<Partial> fold_primitive(const Instruction& let, TypeId result) {
    const Partial& left = operands_.front();
    const Partial& right = operands_.back();
    if (left.is_hole() || right.is_hole()) return std::nullopt;
    context_.meter.work(0, 1);
    return Partial::scalar(
        result, apply_scalar(let.op, let.mode, left.type, result, left.bits, right.bits).bits);
  }

  // The policy's helper depth bounds this recursion.
  std::optional<Partial> unfold(const Frame& caller, FunctionId callee) {
    const FunctionFacts& facts = context_.facts.functions[callee];
    if (!facts.may_be_helper || caller.helper_depth >= context_.rules.helper_depth) {
      return std::nullopt;
    }
    context_.meter.work(facts.terms);
    if (!facts.has_helper_terms) return std::nullopt;
    context_.meter.charge(Counter::HelperUnfolds, 1);
    const Frame frame{&context_.source.functions[callee],
                      caller.base + caller.function->locals.size(), caller.helper_depth + 1};
    enter(frame, operands_);
    return run_helper(frame);
  }

  std::optional<Partial> run_helper(const Frame& frame) {
    std::optional<BlockId> next = kEntryBlock;
    while (next) {
      const Block& block = frame.function->blocks[*next];
      for (const Instruction& let : block.instructions) {
        if (!fold_let(frame, let)) return std::nullopt;
      }
      visit_exit(frame, block.terminator);
      if (block.terminator.kind == Exit::Return) return operands_[0];
      next = fold_branch(frame, block.terminator);
    }
    return std::nullopt;
  }

  Context context_;
  std::vector<Partial> locals_;
  std::vector<Partial> operands_;
};

}  // namespace stagecraft::exact
