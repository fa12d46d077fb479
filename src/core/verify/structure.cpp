#include <fmt/format.h>

#include "core/analysis.h"
#include "core/text.h"
#include "core/verify/checks.h"

namespace stagecraft::verification {
namespace {

class StructureCheck {
 public:
  StructureCheck(const Program& program, FunctionId id, Findings& findings)
      : program_(program),
        id_(id),
        function_(program.functions[id]),
        findings_(findings),
        dominators_(block_graph(function_)),
        scopes_(function_.locals.size()) {}

  void run() {
    const std::size_t before = findings_.count();
    check_edges();
    if (findings_.count() != before) return;
    for (const BlockId block : function_.blocks.ids()) bind_locals(block);
    for (const BlockId block : function_.blocks.ids()) check_uses(block);
  }

 private:
  /// A local is in scope from an instruction of a block on, and in all that the block dominates.
  struct Scope {
    BlockId block = kNo<BlockId>;
    std::uint32_t from = 0;
  };

  void check_edges() {
    IdVector<BlockId, std::uint32_t> predecessors(function_.blocks.size(), 0);
    for (const Block& block : function_.blocks) {
      for (const BlockId target : block.terminator.targets) ++predecessors[target];
    }
    for (const BlockId id : function_.blocks.ids()) {
      const Terminator& exit = function_.blocks[id].terminator;
      findings_.visit(id_, id, exit.origin);
      if (!dominators_.is_reachable(index_of(id)))
        findings_.add("InvalidBlock", "no path reaches the block");
      for (const BlockId target : exit.targets) {
        if (target == kEntryBlock) {
          findings_.add("InvalidBlock", "nothing may branch to the entry block");
        } else if (exit.kind != Exit::Jump && predecessors[target] > 1) {
          findings_.add("InvalidBlock",
                        fmt::format("b{} has several predecessors, so only jumps may enter it",
                                    index_of(target)));
        }
      }
    }
  }

  void bind_locals(BlockId id) {
    const Block& block = function_.blocks[id];
    findings_.visit(id_, id);
    for (const LocalId parameter : block.parameters) bind(parameter, {id, 0});
    std::uint32_t position = 0;
    for (const Instruction& instruction : block.instructions) {
      ++position;
      bind(instruction.result, block.protects(instruction) ? Scope{block.terminator.targets[0], 0}
                                                           : Scope{id, position});
    }
  }

  void bind(LocalId local, Scope scope) {
    if (scopes_[local].block != kNo<BlockId>)
      findings_.add("DuplicateId", name(local) + " is bound twice");
    scopes_[local] = scope;
  }

  void check_uses(BlockId id) {
    const Block& block = function_.blocks[id];
    std::uint32_t position = 0;
    const auto check = [&](const std::vector<Operand>& operands, OriginId origin) {
      for (const Operand& operand : operands) {
        if (!operand.is_local() || is_in_scope(operand.local_id(), id, position)) continue;
        findings_.visit(id_, id, origin);
        findings_.add("UnboundLocal",
                      name(operand.local_id()) + " is not bound on every path to this use");
      }
      ++position;
    };
    for (const Instruction& instruction : block.instructions)
      check(instruction.operands, instruction.origin);
    check(block.terminator.operands, block.terminator.origin);
  }

  bool is_in_scope(LocalId local, BlockId block, std::uint32_t position) const {
    const Scope& scope = scopes_[local];
    if (scope.block == block) return scope.from <= position;
    return scope.block != kNo<BlockId> &&
           dominators_.dominates(index_of(scope.block), index_of(block));
  }

  std::string name(LocalId local) const {
    return printable_name(local_name(program_, function_, local));
  }

  const Program& program_;
  FunctionId id_;
  const Function& function_;
  Findings& findings_;
  DominatorTree dominators_;
  IdVector<LocalId, Scope> scopes_;
};

}  // namespace

void check_structure(const Program& program, FunctionId id, Findings& findings) {
  StructureCheck(program, id, findings).run();
}

}  // namespace stagecraft::verification
