#include "rewrite/tail_calls.h"

#include <unordered_map>
#include <utility>

#include "core/analysis.h"

namespace stagecraft {
namespace {

class TailCallJoiner {
 public:
  explicit TailCallJoiner(const Program& program) : program_(program) {}

  JoinedFunction run(FunctionId root) {
    const Function& source = program_.functions[root];
    Function& function = joined_.function;
    function.wire_id = source.wire_id;
    function.effects = source.effects;
    function.result = source.result;
    function.name = source.name;
    function.origin = source.origin;

    // The root may be tail-called too, and nothing may jump to an entry block.
    Block entry;
    for (const LocalId parameter : source.parameters()) {
      entry.parameters.push_back(copy_local(root, parameter));
      entry.terminator.operands.push_back(Operand::local(entry.parameters.back()));
    }
    function.blocks.add({});
    entry.terminator.kind = Exit::Jump;
    entry.terminator.origin = source.origin;
    entry.terminator.targets = {start_of(root)};
    function.blocks[kEntryBlock] = std::move(entry);

    for (std::size_t next = 0; next < members_.size(); ++next) copy_body(members_[next]);
    return std::move(joined_);
  }

 private:
  LocalId copy_local(FunctionId owner, LocalId local) {
    const Local& source = program_.functions[owner].locals[local];
    joined_.sources.add({owner, local});
    return joined_.function.add_local(source.type, source.name, source.origin);
  }

  /// Reserves the blocks of `member` on first sight.
  BlockId start_of(FunctionId member) {
    auto& blocks = joined_.function.blocks;
    const auto [found, is_new] = starts_.try_emplace(member, id_at<BlockId>(blocks.size()));
    if (is_new) {
      blocks.resize(blocks.size() + program_.functions[member].blocks.size());
      members_.push_back(member);
    }
    return found->second;
  }

  void copy_body(FunctionId member) {
    const Function& source = program_.functions[member];
    const std::uint32_t first_block = index_of(start_of(member));
    const std::size_t first_local = joined_.function.locals.size();
    for (const LocalId local : source.locals.ids()) copy_local(member, local);

    const auto shifted = [&](LocalId local) {
      return id_at<LocalId>(first_local + index_of(local));
    };
    for (const BlockId id : source.blocks.ids()) {
      Block block = source.blocks[id];
      for_each_binder(block, [&](LocalId& local) { local = shifted(local); });
      for_each_read(block, [&](Operand& operand) {
        if (operand.is_local()) operand = Operand::local(shifted(operand.local_id()));
      });
      Terminator& exit = block.terminator;
      for (BlockId& target : exit.targets) target = id_at<BlockId>(first_block + index_of(target));
      if (exit.kind == Exit::TailCall) {
        exit.kind = Exit::Jump;
        exit.targets = {start_of(id_at<FunctionId>(std::exchange(exit.index, 0)))};
      }
      joined_.function.blocks[id_at<BlockId>(first_block + index_of(id))] = std::move(block);
    }
  }

  const Program& program_;
  JoinedFunction joined_;
  std::vector<FunctionId> members_;
  std::unordered_map<FunctionId, BlockId> starts_;
};

}  // namespace

JoinedFunction join_tail_calls(const Program& program, FunctionId root) {
  return TailCallJoiner(program).run(root);
}

}  // namespace stagecraft
