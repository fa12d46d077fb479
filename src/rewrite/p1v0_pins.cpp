// P1V0 types carry no pins. So wherever a struct is passed, each pinned field also travels as a
// pinned parameter of its own, and the receiver rebuilds the struct around it.
#include <algorithm>
#include <utility>

#include "rewrite/p1v0_steps.h"

namespace stagecraft::p1v0_rewrite {
namespace {

constexpr std::uint32_t kMaxPinnedFields = 256;

/// For each type, its pinned fields, also those of the structs and tuples inside it.
IdVector<TypeId, std::uint32_t> count_pinned_fields(const TypeTable& types) {
  IdVector<TypeId, std::uint32_t> counts(types.size(), 0);
  for (const TypeId id : counts.ids()) {
    for (const Field& field : types[id].fields) {
      counts[id] =
          std::min(counts[id] + (field.pinned ? 1 : counts[field.type]), kMaxPinnedFields + 1);
    }
  }
  return counts;
}

class FieldPinExposer {
 public:
  FieldPinExposer(Unit& unit, const std::vector<Pin>& source_pins,
                  const IdVector<TypeId, std::uint32_t>& counts, FunctionId id)
      : unit_(unit),
        source_pins_(source_pins),
        program_(unit.program),
        counts_(counts),
        id_(id),
        function_(unit.program.functions[id]) {}

  void run() {
    const IdVector<BlockId, bool> is_join = find_joins(function_);
    for (const BlockId id : function_.blocks.ids()) {
      Block& block = function_.blocks[id];
      if (is_join[id] || (id == kEntryBlock && is_internal(index_of(id_))))
        receive(block.parameters);
      for (Instruction& instruction : block.instructions) {
        if (instruction.op == Op::Call && is_internal(instruction.index))
          send(instruction.operands);
        code_.push_back(std::move(instruction));
      }
      Terminator& exit = block.terminator;
      if (exit.kind == Exit::Jump || (exit.kind == Exit::TailCall && is_internal(exit.index)))
        send(exit.operands);
      block.instructions = std::exchange(code_, {});
    }
  }

 private:
  /// The entry's signature belongs to the user.
  bool is_internal(std::uint32_t function) const { return function != index_of(program_.entry); }

  const std::vector<Field>& fields_of(const Operand& whole) const {
    const TypeId type = type_of(program_, function_, whole);
    if (counts_[type] > kMaxPinnedFields) {
      refuse_wide_feature(
          program_, function_.origin,
          "a struct with over " + std::to_string(kMaxPinnedFields) + " pinned fields");
    }
    return program_.types[type].fields;
  }

  Operand project(const Operand& whole, std::uint32_t index) {
    const LocalId part = function_.add_local(fields_of(whole)[index].type);
    code_.push_back({.op = Op::Project, .result = part, .index = index, .operands = {whole}});
    return Operand::local(part);
  }

  void send(std::vector<Operand>& arguments) {
    for (const Operand& argument : std::vector(arguments))
      append_pinned_fields(argument, arguments);
  }

  void append_pinned_fields(const Operand& whole, std::vector<Operand>& arguments) {
    const std::vector<Field>& fields = fields_of(whole);
    for (std::uint32_t index = 0; index < fields.size(); ++index) {
      if (fields[index].pinned) {
        arguments.push_back(project(whole, index));
      } else if (counts_[fields[index].type] > 0) {
        append_pinned_fields(project(whole, index), arguments);
      }
    }
  }

  void receive(std::vector<LocalId>& parameters) {
    for (std::size_t index = 0, count = parameters.size(); index < count; ++index) {
      const LocalId original = parameters[index];

      if (counts_[function_.locals[original].type] == 0) continue;
      const LocalId passed = parameters[index] = function_.locals.add(function_.locals[original]);
      if (std::ranges::binary_search(source_pins_, Pin{id_, original}))
        unit_.pins.push_back({id_, passed});
      rebuild(original, Operand::local(passed), parameters);
    }
  }

  /// Binds `result` to `passed` with its pinned fields taken from new parameters.
  Operand rebuild(LocalId result, const Operand& passed, std::vector<LocalId>& parameters) {
    std::vector<Operand> parts;
    for (const Field& field : fields_of(passed)) {
      if (field.pinned) {
        parameters.push_back(function_.add_local(field.type, program_.debug.names.add(field.name),
                                                 function_.locals[result].origin));
        unit_.pins.push_back({id_, parameters.back()});
        parts.push_back(Operand::local(parameters.back()));
        continue;
      }
      const Operand part = project(passed, static_cast<std::uint32_t>(parts.size()));
      parts.push_back(counts_[field.type] == 0
                          ? part
                          : rebuild(function_.add_local(field.type), part, parameters));
    }
    code_.push_back({.op = Op::Tuple, .result = result, .operands = std::move(parts)});
    return Operand::local(result);
  }

  Unit& unit_;
  const std::vector<Pin>& source_pins_;
  Program& program_;
  const IdVector<TypeId, std::uint32_t>& counts_;
  FunctionId id_;
  Function& function_;
  std::vector<Instruction> code_;  ///< The new instructions of the current block.
};

}  // namespace

std::optional<Unit> expose_field_pins(const Unit& unit) {
  const IdVector<TypeId, std::uint32_t> counts = count_pinned_fields(unit.program.types);
  if (std::ranges::max(counts) == 0) return std::nullopt;
  Unit exposed = unit;
  for (const FunctionId id : exposed.program.functions.ids())
    FieldPinExposer(exposed, unit.pins, counts, id).run();
  return exposed;
}

}  // namespace stagecraft::p1v0_rewrite
