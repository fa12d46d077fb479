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

  Frame enter_version(const Function& function, std::span<const Partial> arguments);
  void bind(const Frame& frame, LocalId local, const Partial& value) {
    locals_[frame.base + index_of(local)] = value;
  }

  /// Charges for a term and its operands, which `operands` then gives.
  void visit_exit(const Frame& frame, const Terminator& exit);
  /// The operands of the form that was visited last.
  const std::vector<Partial>& operands() const { return operands_; }

  /// Visits a Let. Binds it if it vanishes, or else gives false with its operands at hand.
  bool fold_let(const Frame& frame, const Instruction& let);
  /// The target of the If or Case just visited, with its bindings bound, unless it tests a hole.
  std::optional<BlockId> fold_branch(const Frame& frame, const Terminator& exit);

 private:
  void enter(const Frame& frame, std::span<const Partial> arguments);
  /// Gives the number of literals among them.
  std::uint64_t load_operands(const Frame& frame, const std::vector<Operand>& operands);
  std::optional<Partial> fold_rvalue(const Frame& frame, const Instruction& let);
  std::optional<Partial> fold_projection(std::uint32_t index);
  std::optional<Partial> fold_primitive(const Instruction& let, TypeId result);
  std::optional<Partial> unfold(const Frame& caller, FunctionId callee);
  std::optional<Partial> run_helper(const Frame& frame);

  Context context_;
  std::vector<Partial> locals_;
  std::vector<Partial> operands_;
};

}  // namespace stagecraft::exact
