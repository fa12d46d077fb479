#include "specializer/widening/finish.h"

#include "core/effects.h"
#include "specializer/widening/guest_place.h"
#include "specializer/widening/pruning.h"

namespace stagecraft::widening {
namespace {

class Finisher {
 public:
  explicit Finisher(Attempt& attempt)
      : attempt_(attempt),
        draft_(attempt.draft),
        pruning_(attempt.draft),
        program_(finished_.program),
        function_numbers_(draft_.functions.size(), kNone),
        constant_numbers_(draft_.constants.size(), kNone),
        block_numbers_(draft_.blocks.size(), kNo<BlockId>) {}

  Finished run() {
    const Program& source = attempt_.job.source;
    program_.types = source.types;
    program_.error_type = source.error_type;
    program_.imports = source.imports;
    if (source.linkage) program_.linkage = {source.linkage->foreigns};
    program_.debug = source.debug;
    program_.state = source.state;
    if (!source.exports.empty()) program_.exports = draft_.entries;
    for (const Export& entry : draft_.entries) function_number(index_of(entry.function));
    for (std::size_t next = 0; next < functions_.size(); ++next) {
      program_.functions.add(finish_function(draft_.functions[functions_[next]]));
      program_.functions.back().wire_id = static_cast<std::uint32_t>(next);
    }
    infer_effects(program_);
    return std::move(finished_);
  }

 private:
  std::uint32_t function_number(std::uint32_t index) {
    if (function_numbers_[index] == kNone) {
      function_numbers_[index] = static_cast<std::uint32_t>(functions_.size());
      functions_.push_back(index);
    }
    return function_numbers_[index];
  }

  Function finish_function(const DraftFunction& draft) {
    const Function& source = attempt_.job.source.functions[draft.source];
    function_ = {.result = source.result, .name = source.name, .origin = source.origin};
    if (const NameId pins =
            attempt_.job.notes_guest ? label_of(draft_.blocks[draft.entry]) : NameId{};
        pins != NameId{} && program_.functions.size() >= draft_.entries.size()) {
      function_.name = program_.debug.names.add(function_name(attempt_.job.source, draft.source) +
                                                "[" + program_.debug.names[pins] + "]");
    }
    std::vector<BlockId> order = pruning_.run(draft.entry, attempt_.job.allowances.pruning_sweeps);
    local_numbers_.resize(draft_.locals.size(), kNo<LocalId>);
    visited_.resize(draft_.locals.size());
    for (const BlockId id : order) survey(id);
    std::erase_if(order, [&](BlockId id) { return pruning_.continues_predecessor(id); });
    for (std::size_t at = 0; at < order.size(); ++at)
      block_numbers_[order[at]] = id_at<BlockId>(at);
    function_.blocks.reserve(order.size());
    for (const BlockId id : order) function_.blocks.add(finish_chain(id));
    return std::move(function_);
  }

  void survey(BlockId id) {
    const DraftBlock& block = draft_.blocks[id];
    Survey& found = finished_.survey;
    if (block.point != kNone) ++found.versions[draft_.points[block.point].origin];
    for (LocalId parameter : draft_.parameters[block.parameters]) {
      if (!pruning_.is_live(parameter)) continue;
      // A version that widened again carries its old parameters in new ones.
      while (draft_.locals[parameter].cause == Cause::Carried && !visited_[parameter]) {
        visited_[parameter] = true;
        parameter = draft_.locals[parameter].source;
      }
      const DraftLocal& local = draft_.locals[parameter];
      if (local.cause == Cause::Widened) found.widened.emplace(local.origin, local.name);
      if (local.cause == Cause::Merged) found.merged.emplace(local.origin, local.name);
    }
  }

  LocalId define(LocalId id) {
    const DraftLocal& local = draft_.locals[id];
    return local_numbers_[id] = function_.add_local(local.type, local.name, local.origin);
  }

  Operand translate(const Operand& drafted) {
    const Operand operand = pruning_.resolve(drafted);
    if (operand.is_local()) return Operand::local(local_numbers_[operand.local_id()]);
    if (operand.kind == Operand::Kind::Literal) return operand;
    std::uint32_t& number = constant_numbers_[operand.bits];
    if (number == kNone) {
      number = static_cast<std::uint32_t>(program_.constants.size());
      program_.constants.push_back(attempt_.store.to_value(draft_.constants[operand.bits]));
    }
    return Operand::constant(number);
  }

  std::vector<Operand> translate(Span operands) {
    std::vector<Operand> translated;
    translated.reserve(operands.count);
    for (const Operand& operand : draft_.operands[operands])
      translated.push_back(translate(operand));
    return translated;
  }

  /// The block, and those after it that nothing else leads to.
  Block finish_chain(BlockId id) {
    Block block;
    for (const LocalId parameter : draft_.parameters[draft_.blocks[id].parameters]) {
      if (!pruning_.is_jump_target(id) || pruning_.is_live(parameter)) {
        block.parameters.push_back(define(parameter));
      }
    }
    for (auto error = draft_.new_errors.end();;) {
      const DraftBlock& part = draft_.blocks[id];
      if (draft_.new_errors.contains(id)) error = draft_.new_errors.find(id);
      if (block.label == NameId{} && block.instructions.empty()) block.label = label_of(part);
      for (std::uint32_t at = part.first; at != kNone; at = draft_.instructions[at].next) {
        if (pruning_.is_needed(draft_.instructions[at])) {
          block.instructions.push_back(finish_instruction(draft_.instructions[at]));
        }
      }
      if (part.exit == Exit::Jump) id = draft_.targets[part.targets][0];
      if (part.exit != Exit::Jump || !pruning_.continues_predecessor(id)) {
        block.terminator = finish_terminator(part);
        if (error != draft_.new_errors.end())
          block.terminator.origin =
              placed(error->second.first, error->second.second, Origin::Role::StartsError);
        return block;
      }
    }
  }

  NameId label_of(const DraftBlock& block) {
    if (block.point == kNone || draft_.points[block.point].pins.count == 0) return {};
    return program_.debug.names.add(
        print_pins(program_.types, draft_.pins[draft_.points[block.point].pins]));
  }

  Instruction finish_instruction(const DraftInstruction& drafted) {
    Instruction instruction{.op = drafted.op,
                            .mode = drafted.mode,
                            .index = drafted.index,
                            .operands = translate(drafted.operands),
                            .origin = draft_.locals[drafted.result].origin};
    instruction.result = define(drafted.result);
    if (!finished_.survey.guest_read && attempt_.tracking.guest_reads.contains(drafted.result))
      finished_.survey.guest_read = instruction.origin;
    if (drafted.op == Op::Call) instruction.index = function_number(drafted.index);
    if (const auto guest = draft_.guests_of_results.find(drafted.result);
        guest != draft_.guests_of_results.end())
      instruction.origin = placed(instruction.origin, guest->second, Origin::Role::Plain);
    return instruction;
  }

  OriginId placed(OriginId origin, const std::string& guest, Origin::Role role) {
    const auto [found, is_new] = placed_origins_.try_emplace({origin, guest, role});
    if (is_new) {
      Origin both = origin == OriginId{} ? Origin{.file = kNone} : program_.debug.origins[origin];
      if (!guest.empty()) both.guest = program_.debug.names.add(guest);
      both.role = role;
      found->second = program_.debug.origins.add(both);
    }
    return found->second;
  }

  Terminator finish_terminator(const DraftBlock& block) {
    Terminator exit{.kind = block.exit, .index = block.index, .origin = block.origin};
    const std::span<const BlockId> targets = draft_.targets[block.targets];
    for (const BlockId target : targets) exit.targets.push_back(block_numbers_[target]);
    if (block.exit != Exit::Jump) {
      exit.operands = translate(block.operands);
      return exit;
    }
    const std::span<const LocalId> parameters =
        draft_.parameters[draft_.blocks[targets[0]].parameters];
    for (std::size_t at = 0; at < parameters.size(); ++at) {
      if (pruning_.is_live(parameters[at])) {
        exit.operands.push_back(translate(draft_.operands[block.operands][at]));
      }
    }
    return exit;
  }

  Attempt& attempt_;
  const Draft& draft_;
  Pruning pruning_;
  Finished finished_;
  Program& program_;
  Function function_;
  std::vector<std::uint32_t> functions_;
  std::vector<std::uint32_t> function_numbers_;
  std::vector<std::uint32_t> constant_numbers_;
  IdVector<BlockId, BlockId> block_numbers_;
  IdVector<LocalId, LocalId> local_numbers_;
  IdVector<LocalId, bool> visited_;
  std::map<std::tuple<OriginId, std::string_view, Origin::Role>, OriginId> placed_origins_;
};

}  // namespace

Finished finish_draft(Attempt& attempt) { return Finisher(attempt).run(); }

}  // namespace stagecraft::widening
