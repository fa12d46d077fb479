#include <fmt/format.h>

#include <map>
#include <span>

#include "core/analysis.h"
#include "core/p1v0.h"
#include "core/printer.h"
#include "core/text.h"
#include "rewrite/p1v0_steps.h"

namespace stagecraft::p1v0_rewrite {
namespace {

constexpr std::size_t kMaxTableLength = 65'536;

Operand i64_literal(std::int64_t value) { return Operand::literal(kI64, static_cast<Bits>(value)); }
Operand bool_literal(bool value) { return Operand::literal(kBool, value ? 1 : 0); }

/// The keys from `first` up to the next range's go to `target`, with the element if there is one.
struct KeyRange {
  std::int64_t first;
  BlockId target;
  std::optional<Value> element{};
};

class Expander {
 public:
  Expander(const Program& program, FunctionId id, TwinTypes& types,
           const IdVector<FunctionId, Placement>& placements)
      : program_(program),
        source_(program.functions[id]),
        types_(types),
        placements_(placements),
        borrows_array_(placements[id].borrows_array),
        array_(array_parameter(program, source_)),
        uses_(count_uses(source_)),
        meaning_(source_.locals.size()) {}

  Function run() {
    out_ = {.locals = source_.locals, .name = source_.name, .origin = source_.origin};
    out_.blocks.resize(source_.blocks.size());
    if (borrows_array_) array_ = fresh(types_.array());
    for (const LocalId local : source_.locals.ids()) meaning_[local] = Operand::local(local);
    // Definitions come before uses in this order, so `meaning_` is ready when it is read.
    for (const BlockId id : blocks_in_order(source_)) expand_block(id);
    if (borrows_array_) out_.blocks[kEntryBlock].parameters.push_back(array_);
    out_.result = types_.twin_of(source_.result, source_.origin);
    return std::move(out_);
  }

 private:
  [[noreturn]] void refuse_here(const std::string& feature) const {
    refuse_wide_feature(program_, origin_, feature);
  }

  void locate(OriginId origin) {
    if (origin != OriginId{}) origin_ = origin;
  }

  void expand_block(BlockId id) {
    const Block& block = source_.blocks[id];
    block_ = id;
    origin_ = source_.origin;
    out_.blocks[id].label = block.label;
    for (const LocalId parameter : block.parameters)
      out_.blocks[id].parameters.push_back(declare(parameter));
    Terminator exit = block.terminator;
    std::span<const Instruction> instructions = block.instructions;
    // Branching on a negation is branching the other way, which saves a join point.
    if (ends_in_negated_condition(block)) {
      exit.operands = instructions.back().operands;
      std::swap(exit.targets[0], exit.targets[1]);
      instructions = instructions.first(instructions.size() - 1);
    }
    for (const Instruction& instruction : instructions) {
      locate(instruction.origin);
      expand(instruction);
    }
    locate(exit.origin);
    expand(exit);
  }

  bool ends_in_negated_condition(const Block& block) const {
    if (block.terminator.kind != Exit::If || block.instructions.empty()) return false;
    const Instruction& last = block.instructions.back();
    return last.op == Op::Not && block.terminator.operands[0] == Operand::local(last.result) &&
           uses_[last.result] == 1;
  }

  // Building.

  LocalId declare(LocalId local) {
    const Local& wide = source_.locals[local];
    out_.locals[local].type =
        types_.twin_of(wide.type, wide.origin == OriginId{} ? origin_ : wide.origin);
    return local;
  }

  Operand emit(LocalId result, Op op, std::vector<Operand> operands, Mode mode = Mode::Wrapping,
               std::uint32_t index = 0) {
    out_.blocks[block_].instructions.push_back(
        {op, mode, false, false, result, index, std::move(operands), origin_});
    return Operand::local(result);
  }

  LocalId fresh(TypeId type) { return out_.add_local(type, {}, origin_); }
  BlockId new_block() { return out_.blocks.add({}); }

  void end(Exit kind, std::vector<Operand> operands, std::vector<BlockId> targets = {},
           std::uint32_t index = 0) {
    out_.blocks[block_].terminator = {kind, index, std::move(operands), std::move(targets),
                                      origin_};
  }

  BlockId new_join(LocalId result) { return out_.blocks.add({.parameters = {result}}); }

  Operand select(LocalId result, const Operand& condition, const Operand& if_true,
                 const Operand& if_false) {
    const std::vector<BlockId> arms{new_block(), new_block()};
    const BlockId join = new_join(result);
    end(Exit::If, {condition}, arms);
    for (const BlockId arm : arms) {
      block_ = arm;
      end(Exit::Jump, {arm == arms[0] ? if_true : if_false}, {join});
    }
    block_ = join;
    return Operand::local(result);
  }

  Operand less(const Operand& left, const Operand& right) {
    return emit(fresh(kBool), Op::Lt, {left, right});
  }

  Operand negation(LocalId result, const Operand& flag) {
    return select(result, flag, bool_literal(false), bool_literal(true));
  }

  /// A balanced tree of comparisons.
  void dispatch(const Operand& key, std::span<const KeyRange> ranges) {
    if (ranges.size() == 1) {
      std::vector<Operand> arguments;
      if (ranges[0].element) arguments.push_back(construct(*ranges[0].element));
      return end(Exit::Jump, std::move(arguments), {ranges[0].target});
    }
    const std::size_t half = ranges.size() / 2;
    const std::vector<BlockId> arms{new_block(), new_block()};
    end(Exit::If, {less(key, i64_literal(ranges[half].first))}, arms);
    block_ = arms[0];
    dispatch(key, ranges.first(half));
    block_ = arms[1];
    dispatch(key, ranges.subspan(half));
  }

  // Operands.

  Operand resolve(const Operand& wide) const {
    return wide.is_local() ? meaning_[wide.local_id()] : wide;
  }

  const Value* constant(const Operand& wide) const {
    const Operand resolved = resolve(wide);
    return resolved.kind == Operand::Kind::Constant ? &program_.constants[resolved.bits] : nullptr;
  }

  Operand operand(const Operand& wide) {
    if (const Value* value = constant(wide)) return construct(*value);
    if (!wide.is_local()) types_.twin_of(wide.type, origin_);
    return resolve(wide);
  }

  std::vector<Operand> operands(const std::vector<Operand>& wide) {
    std::vector<Operand> all;
    for (const Operand& each : wide) all.push_back(operand(each));
    return all;
  }

  Operand construct(const Value& value) {
    std::map<std::pair<const Value*, TypeId>, Operand> built;
    return construct(value, built);
  }

  /// Builds each shared part once. The type gets its twin first, which bounds the recursion.
  Operand construct(const Value& value, std::map<std::pair<const Value*, TypeId>, Operand>& built) {
    const TypeKind kind = program_.types[value.type()].kind;
    if (kind == TypeKind::Array) refuse_here("a constant array that is used as a value");
    const TypeId type = types_.twin_of(value.type(), origin_);
    if (is_leaf(type)) return Operand::literal(type, type == kUnit ? 0 : value.bits());
    const std::pair key{value.fields().data(), type};
    if (key.first != nullptr && built.contains(key)) return built[key];
    std::vector<Operand> fields;
    for (const Value& field : value.fields()) fields.push_back(construct(field, built));
    return built[key] = emit(fresh(type), kind == TypeKind::Sum ? Op::Construct : Op::Tuple,
                             std::move(fields), Mode::Wrapping, value.constructor());
  }

  // Instructions.

  void expand(const Instruction& instruction) {
    const Op op = instruction.op;
    const LocalId result = instruction.result;
    const Value* known = instruction.operands.empty() ? nullptr : constant(instruction.operands[0]);
    const bool is_copy = op == Op::Use || op == Op::AssertStatic;
    if (instruction.is_kept || op_info(op).feature != Feature::Wide) {
      refuse_wide_feature(program_, origin_,
                          instruction.is_kept ? "a kept call" : describe(instruction), "r1-s6");
    }
    if (op == Op::ArenaMark || op == Op::ArenaRelease) {
      meaning_[result] = Operand::literal(kUnit, 0);
    } else if (known != nullptr && (is_copy || op == Op::ArrayView) &&
               program_.types.holds_array(known->type())) {
      meaning_[result] = resolve(instruction.operands[0]);
    } else if (known != nullptr && op == Op::ArrayLen) {
      meaning_[result] = Operand::literal(kI64, known->length());
    } else if (known != nullptr && op == Op::ArrayGet) {
      read_table(result, *known, operand(instruction.operands[1]));
    } else if (is_scalar_op(op)) {
      expand_scalar(instruction);
    } else if (is_copy || p1v0::is_structural(op) || op == Op::ArrayLen || op == Op::ArrayGet) {
      std::vector<Operand> arguments = operands(instruction.operands);
      const std::uint32_t index =
          op == Op::Call ? link(instruction.index, arguments) : instruction.index;
      emit(declare(result), is_copy ? Op::Use : op, std::move(arguments), Mode::Wrapping, index);
    } else {
      refuse_here(describe(instruction));
    }
  }

  /// Completes the arguments of a call, and gives the callee's new number.
  std::uint32_t link(std::uint32_t callee, std::vector<Operand>& arguments) const {
    const Placement& placement = placements_[id_at<FunctionId>(callee)];
    if (placement.borrows_array) arguments.push_back(array_for_bounds());
    return index_of(placement.id);
  }

  std::string describe(const Instruction& instruction) const {
    if (instruction.op == Op::HostCall)
      return "the host function " + printable_name(program_.imports[instruction.index].name);
    if (is_cell_op(instruction.op)) return "a transaction";
    if (has_trait(instruction.op, OpTrait::Allocates)) return "making an array";
    if (instruction.op == Op::ArraySet) return "writing to an array";
    return fmt::format(
        "`{}` on {}", spelling(instruction.op),
        print_type(program_.types, type_of(program_, source_, instruction.operands[0])));
  }

  void expand_scalar(const Instruction& instruction) {
    const Op op = instruction.op;
    const TypeId on = type_of(program_, source_, instruction.operands[0]);
    const Operand left = operand(instruction.operands.front());
    const Operand right = operand(instruction.operands.back());
    const LocalId result = declare(instruction.result);
    const TypeId to = out_.locals[result].type;
    if (p1v0::primitive_tag(op, on)) {
      emit(result, op, {left, right}, instruction.mode);
    } else if (op == Op::Cast && on == to) {
      emit(result, Op::Use, {left});
    } else if (op == Op::Cast && on == kBool) {
      const Value one = to == kF64 ? Value::f64(1) : Value::i64(1);
      select(result, left, Operand::literal(to, one.bits()), Operand::literal(to, 0));
    } else if (op == Op::Neg) {
      // -0.0 - x flips the sign of both zeros, where 0.0 - x would not.
      const Value zero = on == kF64 ? Value::f64(-0.0) : Value::i64(0);
      emit(result, Op::Sub, {Operand::literal(on, zero.bits()), left}, instruction.mode);
    } else if (on == kUnit) {
      emit(result, Op::Use, {bool_literal(op == Op::Eq)});
    } else if (on == kBool) {
      expand_logic(instruction, result, left, right);
    } else if (on == kI64) {
      expand_integer(instruction, left, right);
    } else {
      refuse_here(describe(instruction));
    }
  }

  // P1V0 is frozen, so these two refuse whatever they do not list.

  Operand expand_logic(const Instruction& instruction, LocalId result, const Operand& left,
                       const Operand& right) {
    switch (instruction.op) {
      case Op::Not: return negation(result, left);
      case Op::And: return select(result, left, right, bool_literal(false));
      case Op::Or: return select(result, left, bool_literal(true), right);
      case Op::Eq: return select(result, left, right, negation(fresh(kBool), right));
      case Op::Ne:
      case Op::Xor: return select(result, left, negation(fresh(kBool), right), right);
      default: refuse_here(describe(instruction));
    }
  }

  Operand expand_integer(const Instruction& instruction, const Operand& left,
                         const Operand& right) {
    const LocalId result = instruction.result;
    switch (instruction.op) {
      case Op::Gt: return emit(result, Op::Lt, {right, left});
      case Op::Le: return emit(result, Op::Ge, {right, left});
      case Op::Eq:
      case Op::Ne:
        return emit(result, instruction.op == Op::Eq ? Op::Lt : Op::Ge,
                    {biased_difference(left, right), i64_literal(INT64_MIN + 1)});
      case Op::Not: return emit(result, Op::Sub, {i64_literal(-1), left});
      case Op::Min: return select(result, less(left, right), left, right);
      case Op::Max: return select(result, less(left, right), right, left);
      case Op::Abs: {
        const Operand negated =
            emit(fresh(kI64), Op::Sub, {i64_literal(0), left}, instruction.mode);
        return select(result, less(left, i64_literal(0)), negated, left);
      }
      default: refuse_here(describe(instruction));
    }
  }

  /// The least I64 exactly when the two are equal, so that equality needs no branch.
  Operand biased_difference(Operand left, Operand right) {
    if (!left.is_local()) std::swap(left, right);
    const Operand bias = i64_literal(INT64_MIN);
    if (!right.is_local())
      return emit(fresh(kI64), Op::Add, {left, Operand::literal(kI64, bias.bits - right.bits)});
    const Operand difference = emit(fresh(kI64), Op::Sub, {left, right});
    return emit(fresh(kI64), Op::Add, {difference, bias});
  }

  void read_table(LocalId result, const Value& table, const Operand& index) {
    declare(result);
    if (!index.is_local() && index.bits < table.length()) {
      emit(result, Op::Use, {construct(table.element(index.bits))});
      return;
    }
    const std::size_t length = index.is_local() ? table.length() : 0;
    if (length > kMaxTableLength) {
      refuse_here(fmt::format("a run-time index into a constant array of over {} elements",
                              kMaxTableLength));
    }
    const BlockId found = new_join(result);
    const BlockId missing = new_block();
    std::vector<KeyRange> ranges{{INT64_MIN, missing}};
    for (std::size_t at = 0; at < length; ++at) {
      ranges.push_back({static_cast<std::int64_t>(at), found, table.element(at)});
    }
    ranges.push_back({static_cast<std::int64_t>(length), missing});
    dispatch(index, ranges);
    block_ = missing;
    provoke_bounds();
    end_unreachable();
    block_ = found;
  }

  // Errors. P1V0 raises one only through an operation that fails.

  Operand array_for_bounds() const {
    if (array_ == kNo<LocalId>)
      refuse_here(
          "an index that may be out of bounds, with no array among the run-time arguments,");
    return Operand::local(array_);
  }

  void provoke_bounds() { emit(fresh(kF64), Op::ArrayGet, {array_for_bounds(), i64_literal(-1)}); }

  void provoke(ErrorTag error) {
    if (error == ErrorTag::Bounds) return provoke_bounds();
    if (error != ErrorTag::Overflow)
      refuse_here("the error " + printable_name(error_name(program_, error)));
    emit(fresh(kI64), Op::Add, {i64_literal(INT64_MAX), i64_literal(1)}, Mode::Checked);
  }

  /// Returns any value, since a loop would count as recursion. Only an array cannot be made up.
  void end_unreachable() {
    const TypeId result = types_.twin_of(source_.result, source_.origin);
    if (!types_.target().holds_array(result)) {
      std::map<TypeId, Operand> built;
      return end(Exit::Return, {any_value(result, built)});
    }
    const BlockId loop = new_block();
    end(Exit::Jump, {}, {loop});
    block_ = loop;
    end(Exit::Jump, {}, {loop});
  }

  Operand any_value(TypeId type, std::map<TypeId, Operand>& built) {
    if (is_leaf(type)) return Operand::literal(type, 0);
    if (built.contains(type)) return built[type];
    std::vector<Operand> fields;
    for (const Field& field : types_.target().fields(type))
      fields.push_back(any_value(field.type, built));
    const Op op = types_.target()[type].kind == TypeKind::Sum ? Op::Construct : Op::Tuple;
    return built[type] = emit(fresh(type), op, std::move(fields));
  }

  // Terminators.

  void expand(const Terminator& exit) {
    switch (exit.kind) {
      case Exit::Try: refuse_here("an error handler");
      case Exit::Raise: provoke(id_at<ErrorTag>(exit.index)); [[fallthrough]];
      case Exit::Unreachable: return end_unreachable();
      case Exit::Switch: return expand_switch(exit);
      case Exit::TailCall: {
        std::vector<Operand> arguments = operands(exit.operands);
        const std::uint32_t callee = link(exit.index, arguments);
        return end(exit.kind, std::move(arguments), {}, callee);
      }
      case Exit::Return:
      case Exit::If:
      case Exit::Case:
      case Exit::Jump: return end(exit.kind, operands(exit.operands), exit.targets);
    }
  }

  void expand_switch(const Terminator& exit) {
    const Operand key = operand(exit.operands[0]);
    const BlockId otherwise = exit.targets.back();
    std::vector<KeyRange> ranges{{INT64_MIN, otherwise}};
    for (std::size_t arm = 0; arm + 1 < exit.operands.size(); ++arm) {
      const auto label = static_cast<std::int64_t>(exit.operands[arm + 1].bits);
      if (ranges.back().first == label) ranges.pop_back();
      ranges.push_back({label, exit.targets[arm]});
      if (label != INT64_MAX) ranges.push_back({label + 1, otherwise});
    }
    dispatch(key, ranges);
  }

  const Program& program_;
  const Function& source_;
  TwinTypes& types_;
  const IdVector<FunctionId, Placement>& placements_;
  bool borrows_array_;
  LocalId array_;  ///< The one to read for a Bounds error, or kNo.
  IdVector<LocalId, std::uint32_t> uses_;
  /// What stands for each local: itself, unless its instruction was dropped.
  IdVector<LocalId, Operand> meaning_;
  Function out_;
  BlockId block_{};
  OriginId origin_{};
};

}  // namespace

Function expand_operations(const Program& source, FunctionId id, TwinTypes& types,
                           const IdVector<FunctionId, Placement>& placements) {
  return Expander(source, id, types, placements).run();
}

}  // namespace stagecraft::p1v0_rewrite
