#pragma once

#include <optional>
#include <vector>

#include "support/random_core.h"
#include "support/random_core_values.h"

namespace stagecraft::testing::random_core {

/// What the functions of one random program share.
struct World {
  CoreFeatures features;
  Dice dice;
  Program program{};
  std::vector<TypeId> scalars{};
  std::vector<TypeId> data{};     ///< Scalars, tuples and sums without arrays.
  std::vector<TypeId> carried{};  ///< Data, read-only arrays and a tuple that holds one.
  std::vector<TypeId> elements{};

  bool is_wide() const { return features.profile == Profile::Wide; }
  bool has_wide_data() const { return is_wide() && !features.narrowable; }
};

/// Appends random straight-line code to a function. It keeps the front end's promise that nothing
/// else names an array while it can be written.
///
/// Draws are never two arguments of one call, whose order differs between compilers.
class CodeWriter {
 public:
  CodeWriter(World& world, FunctionId id);

  // Blocks and scope.
  BlockId new_block(const std::vector<TypeId>& parameters = {});
  /// Continues in `block`, seeing its parameters and the first `outer_scope` locals now in scope.
  void enter(BlockId block, std::size_t outer_scope);
  void end(Terminator exit) { function_.blocks[block_].terminator = std::move(exit); }
  void jump(BlockId target, std::vector<Operand> arguments);
  std::size_t scope_size() const { return scope_.size(); }
  void leave_scope(std::size_t outer_scope) { scope_.resize(outer_scope); }
  std::vector<Operand> parameters_of(BlockId block) const;
  TypeId type(const Operand& operand) const { return type_of(world_.program, function_, operand); }

  // Errors go to the innermost handler, a join point that takes the error.
  void push_handler() { handlers_.push_back(kNo<BlockId>); }
  /// Its block, or kNo if nothing can raise to it.
  BlockId pop_handler();
  bool has_handler() const { return !handlers_.empty(); }
  void raise(std::uint32_t tag, std::vector<Operand> payload);

  // Values.
  Operand emit(Op op, TypeId result, std::vector<Operand> operands, std::uint32_t index = 0,
               Mode mode = Mode::Wrapping);
  Operand operand(TypeId wanted);
  std::vector<Operand> operands(const std::vector<TypeId>& wanted);
  std::vector<Operand> fields(TypeId aggregate, std::uint32_t constructor);
  /// Depends on many of the locals in scope, so that a wrong one shows.
  Operand summary(TypeId wanted);
  Operand condition();
  Operand small_number();
  /// A read-only view, which must be used at once, or nothing if no such array can be written here.
  std::optional<Operand> view(TypeId read_only);

  // Statements.
  void arithmetic();
  void aggregate();
  void array_access();
  void byte_access();
  void host_call();
  void state_access();
  void cell_access();
  void advice();

 private:
  template <class Accept>
  std::optional<Operand> find(Accept accept);
  Operand bind(Instruction instruction, TypeId result);
  BlockId handler();
  Operand literal(TypeId of) { return Operand::literal(of, random_scalar(dice_, of)); }
  Operand build(TypeId wanted);
  Operand new_array(TypeId array);
  Operand any_array();
  void slice_access(const Operand& array);
  Operand index();
  Mode mode();
  void scalar_operation(Op op, TypeId on);

  World& world_;
  Dice& dice_;
  TypeTable& types_;
  Function& function_;
  BlockId block_ = kEntryBlock;
  std::vector<LocalId> scope_;
  std::vector<BlockId> handlers_;
};

inline Operand i64(std::int64_t value) { return Operand::literal(kI64, static_cast<Bits>(value)); }

}  // namespace stagecraft::testing::random_core
