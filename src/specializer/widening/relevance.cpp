#include "specializer/widening/relevance.h"

#include <algorithm>

namespace stagecraft::widening {

/// Carries masks backwards, from uses to definitions, until nothing changes.
class Analyses::Propagation {
 public:
  Propagation(Analyses& analyses, Relevance& relevance, LeafMask result)
      : analyses_(analyses),
        types_(analyses.types_),
        function_(relevance.plan->function),
        relevance_(relevance),
        result_(result) {}

  void run() {
    for (const LocalId local : function_.locals.ids()) {
      const TypeId type = function_.locals[local].type;
      relevance_.masks[local] = relevance_.plan->key_leaves(types_, local, type);
      if (relevance_.plan->pins_variant[local]) relevance_.masks[local] |= 1;
    }
    do {
      changed_ = false;
      for (std::size_t at = function_.blocks.size(); at-- > 0;) visit(id_at<BlockId>(at));
    } while (changed_);
  }

 private:
  TypeId type(const Operand& operand) const {
    return type_of(analyses_.program_, function_, operand);
  }

  void need(const Operand& operand, LeafMask mask) {
    if (!operand.is_local()) return;
    LeafMask& known = relevance_.masks[operand.local_id()];
    changed_ |= (mask & ~known) != 0;
    known |= mask;
  }

  void need_whole(const Operand& operand) { need(operand, types_.all_leaves(type(operand))); }

  void visit(BlockId id) {
    const Block& block = function_.blocks[id];
    visit(block.terminator);
    for (auto at = block.instructions.rbegin(); at != block.instructions.rend(); ++at) {
      if (at->op == Op::Call) {
        visit_call(id, *at);
      } else {
        visit(*at);
      }
    }
  }

  void visit(const Terminator& exit) {
    if (exit.kind == Exit::Return) need(exit.operands[0], result_);
    if (exit.kind != Exit::Jump && exit.kind != Exit::Case) return;
    for (std::uint32_t arm = 0; arm < exit.targets.size(); ++arm) {
      const std::vector<LocalId>& parameters = function_.blocks[exit.targets[arm]].parameters;
      for (std::uint32_t at = 0; at < parameters.size(); ++at) {
        const LeafMask mask = relevance_.masks[parameters[at]];
        if (exit.kind == Exit::Jump) {
          need(exit.operands[at], mask);
        } else if (mask != 0) {
          need(exit.operands[0], 1 | types_.to_whole(type(exit.operands[0]), arm, at, mask));
        }
      }
    }
  }

  void visit_call(BlockId block, const Instruction& call) {
    if (analyses_.depth_ >= analyses_.allowances_.traced_calls) return;
    const Relevance& callee =
        analyses_.relevance(id_at<FunctionId>(call.index), relevance_.masks[call.result]);
    relevance_.callees[block] = &callee;
    for (std::size_t at = 0; at < call.operands.size(); ++at) {
      need(call.operands[at], callee.masks[callee.plan->function.parameters()[at]]);
    }
  }

  void visit(const Instruction& instruction) {
    const std::vector<Operand>& operands = instruction.operands;
    const TypeId result_type = function_.locals[instruction.result].type;
    const LeafMask mask = relevance_.masks[instruction.result];
    if (is_split(instruction.op)) {
      need_whole(Operand::local(instruction.result));
      for (const Operand& cases : std::span(operands).subspan(1)) need_whole(cases);
    } else if (instruction.op == Op::AssertStatic || instruction.op == Op::Context) {
      need_whole(operands[0]);
    } else if (instruction.op == Op::Peek &&
               relevance_.plan->steering[instruction.result] >= Steering::Table) {
      need_whole(operands[0]);
    } else if (instruction.op == Op::Poke) {
      if (relevance_.plan->pinning[instruction.result] == Pinning::Found) need_whole(operands[1]);
    } else if (mask == 0 || instruction.op == Op::HostCall || instruction.op == Op::Foreign ||
               instruction.op == Op::Dynamic) {
      return;
    } else if (instruction.op == Op::Use || instruction.op == Op::Variant) {
      need(operands[0], mask);
    } else if (instruction.op == Op::Project) {
      need(operands[0], types_.to_whole(type(operands[0]), 0, instruction.index, mask));
    } else if (instruction.op == Op::Tuple || instruction.op == Op::Construct) {
      const std::uint32_t constructor = instruction.op == Op::Tuple ? 0 : instruction.index;
      for (std::uint32_t at = 0; at < operands.size(); ++at) {
        need(operands[at], types_.to_field(result_type, constructor, at, mask));
      }
    } else {
      for (const Operand& operand : operands) need_whole(operand);
    }
  }

  Analyses& analyses_;
  const TypeFacts& types_;
  const Function& function_;
  Relevance& relevance_;
  LeafMask result_;
  bool changed_ = false;
};

bool Relevance::has_relevant_parameter() const {
  return std::ranges::any_of(plan->function.parameters(),
                             [&](LocalId parameter) { return masks[parameter] != 0; });
}

Analyses::Analyses(const Program& program, const std::vector<Pin>& pins, const std::set<Pin>& found,
                   const Allowances& allowances, SourceCache* cache)
    : program_(program),
      pins_(pins),
      found_(found),
      allowances_(allowances),
      cache_(cache),
      types_(program.types, allowances.leaves_told_apart),
      calls_(find_call_facts(program, allowances)),
      plans_(program.functions.size()) {}

void Analyses::forget_plans() {
  relevances_.clear();
  for (std::shared_ptr<const Plan>& made : plans_) made.reset();
}

const Plan& Analyses::plan(FunctionId function) {
  std::shared_ptr<const Plan>& made = plans_[function];
  if (made) return *made;
  const auto make = [&] {
    return std::make_shared<const Plan>(
        make_plan(program_, types_, pins_, found_, function, allowances_.loop_nesting));
  };
  if (cache_ == nullptr) return *(made = make());
  const std::lock_guard lock(cache_->guard);
  std::shared_ptr<const Plan>& kept = cache_->plans[{pins_, function}];
  if (!kept) kept = make();
  return *(made = kept);
}

const Relevance& Analyses::relevance(FunctionId function, LeafMask result) {
  const auto [found, is_new] = relevances_.try_emplace({function, result});
  Relevance& made = found->second;
  // A recursive call sees the masks as they stand so far.
  if (!is_new) return made;
  made.plan = &plan(function);
  made.masks.resize(made.plan->function.locals.size());
  made.callees.resize(made.plan->function.blocks.size());
  ++depth_;
  Propagation(*this, made, result).run();
  --depth_;
  return made;
}

}  // namespace stagecraft::widening
