
#include <deque>
#include <unordered_map>

#include "core/effects.h"
#include "core/graph.h"
#include "lower/lower_instruction.h"
#include "lower/lowering_context.h"

namespace stagecraft::flow {
namespace {

using CoreBlock = stagecraft::Block;
using CoreExit = stagecraft::Exit;
using CoreTerminator = stagecraft::Terminator;

/// The blocks of all members are the nodes of one graph, whose node 0 leads to the heads. They are
/// lowered in reverse postorder, so that a local has its leaves before any use.
class GroupLowering {
 public:
  GroupLowering(LoweringContext& context, Builder& builder) : context_(context), b_(builder) {}

  std::vector<BlockId> lower(const std::vector<FunctionId>& heads, bool is_entry) {
    const Digraph graph = discover(heads);
    const Components cycles = strong_components(graph);
    std::vector<BlockId> starts;
    for (const FunctionId head : heads) starts.push_back(block_of(first_node(head)));
    for (const std::uint32_t node : reverse_postorder(graph)) {
      if (node != 0) lower_block(node, is_entry && !cycles.is_cyclic[cycles.of_node[node]]);
    }
    return starts;
  }

 private:
  struct Member {
    FunctionId function;
    std::uint32_t first_node;
    InstructionLowering code;
  };
  struct Node {
    Member* member = nullptr;
    const CoreBlock* source = nullptr;
    std::uint32_t predecessors = 0;
    BlockId block = kNo<BlockId>;  ///< Where its code starts.
  };

  std::uint32_t first_node(FunctionId function) {
    const auto next = static_cast<std::uint32_t>(nodes_.size());
    const auto [found, is_new] = first_nodes_.try_emplace(function, next);
    if (is_new) {
      members_.push_back({function, next, InstructionLowering(context_, b_, function)});
      for (const CoreBlock& block : members_.back().code.source().blocks) {
        nodes_.push_back({&members_.back(), &block});
      }
    }
    return found->second;
  }

  bool jumps_to_function(const Member& member, const CoreTerminator& exit) const {
    return exit.kind == CoreExit::TailCall &&
           context_.groups.is_jump(member.function, id_at<FunctionId>(exit.index));
  }

  Digraph discover(const std::vector<FunctionId>& heads) {
    std::vector<Digraph::Edge> edges;
    nodes_.emplace_back();
    for (const FunctionId head : heads) edges.emplace_back(0, first_node(head));
    for (std::uint32_t node = 1; node < nodes_.size(); ++node) {
      const Member& member = *nodes_[node].member;
      const CoreTerminator& exit = nodes_[node].source->terminator;
      for (const BlockId target : exit.targets) {
        edges.emplace_back(node, member.first_node + index_of(target));
      }
      if (jumps_to_function(member, exit)) {
        edges.emplace_back(node, first_node(id_at<FunctionId>(exit.index)));
      }
    }
    for (const Digraph::Edge& edge : edges) ++nodes_[edge.second].predecessors;
    return {nodes_.size(), edges};
  }

  /// A block with a parameter for each leaf of the node's.
  BlockId block_of(std::uint32_t index) {
    Node& node = nodes_[index];
    if (node.block != kNo<BlockId>) return node.block;
    node.block = b_.add_block();
    InstructionLowering& code = node.member->code;
    for (const LocalId parameter : node.source->parameters) {
      for (const TypeId leaf : context_.shapes.leaves(code.source().locals[parameter].type)) {
        b_.add_parameter(node.block, leaf);
      }
    }
    code.bind(node.source->parameters, b_.function().blocks[node.block].parameters);
    return node.block;
  }

  /// For a node with one way in: its parameters are the arguments, and need no new values.
  BlockId start_at(std::uint32_t index, BlockId block, std::span<const ValueId> arguments) {
    Node& node = nodes_[index];
    node.member->code.bind(node.source->parameters, arguments);
    return node.block = block;
  }

  void jump_to(std::uint32_t node, Values arguments) {
    if (nodes_[node].predecessors == 1) {
      start_at(node, b_.block(), arguments);
    } else {
      b_.jump({block_of(node), std::move(arguments)});
    }
  }

  void lower_block(std::uint32_t index, bool once) {
    const Node& node = nodes_[index];
    b_.move_to(node.block);
    NameId& label = b_.function().blocks[node.block].label;
    if (label == NameId{}) label = node.source->label;
    std::span<const stagecraft::Instruction> instructions = node.source->instructions;
    const bool is_try = node.source->terminator.kind == CoreExit::Try;
    for (const auto& instruction : instructions.first(instructions.size() - (is_try ? 1 : 0))) {
      if (context_.runtime.target().debug) {
        lower_for_debugging(node.member->code, instruction, once);
      } else {
        node.member->code.lower(instruction, once);
      }
    }
    const CoreTerminator& exit = node.source->terminator;
    if (context_.program.debug.places_error(exit)) context_.runtime.set_site(b_, exit.origin);
    if (is_try) {
      lower_try(*node.member, *node.source, once);
    } else {
      lower_exit(*node.member, exit);
    }
    mark_new_values(is_try ? instructions.back().origin : exit.origin);
  }

  /// A failed check sets the site on its way out, so that a run without errors pays nothing for it,
  /// and no pass can take one check's error for another's.
  void lower_for_debugging(InstructionLowering& code, const stagecraft::Instruction& instruction,
                           bool once) {
    using enum OpTrait;
    if (has_trait(instruction.op, Calls | Host | Allocates) || instruction.op == Op::CellNew)
      context_.runtime.set_site(b_, instruction.origin);
    b_.set_handler([&](ErrorTag error) {
      const BlockId checking = b_.block();
      const BlockId failed = b_.add_block();
      context_.runtime.set_site(b_.move_to(failed), instruction.origin);
      b_.finish({.kind = Exit::Raise, .error = error});
      b_.move_to(checking);
      return Edge{failed};
    });
    code.lower(instruction, once);
    b_.set_handler({});
    mark_new_values(instruction.origin);
  }

  void mark_new_values(OriginId origin) {
    Function& function = b_.function();
    if (context_.runtime.target().debug) function.origins.resize(function.values.size(), origin);
  }

  void lower_exit(Member& member, const CoreTerminator& exit) {
    const auto target = [&](std::size_t position) {
      return member.first_node + index_of(exit.targets[position]);
    };
    switch (exit.kind) {
      case CoreExit::Return: return b_.give_back(member.code.leaves(exit.operands));
      case CoreExit::TailCall: return lower_tail_call(member, exit);
      case CoreExit::Jump: return jump_to(target(0), member.code.leaves(exit.operands));
      case CoreExit::If: {
        const BlockId if_true = block_of(target(0));
        const BlockId if_false = block_of(target(1));
        return b_.branch(member.code.first_leaf(exit.operands[0]), {if_true}, {if_false});
      }
      case CoreExit::Case:
      case CoreExit::Switch: return lower_choice(member, exit);
      case CoreExit::Raise:
        if (exit.index == index_of(ErrorTag::Host) && !context_.shapes.has_exceptions())
          return b_.finish({});
        return b_.finish({.kind = Exit::Raise,
                          .error = id_at<ErrorTag>(exit.index),
                          .operands = member.code.leaves(exit.operands)});
      case CoreExit::Try:  // Lowered with its instruction.
      case CoreExit::Unreachable: return b_.finish({});
    }
  }

  void lower_tail_call(Member& member, const CoreTerminator& exit) {
    const auto callee = id_at<FunctionId>(exit.index);
    Values arguments = member.code.leaves(exit.operands);
    if (jumps_to_function(member, exit)) return jump_to(first_node(callee), std::move(arguments));
    context_.runtime.set_site(b_, exit.origin);
    b_.give_back(b_.results(context_.call(b_, callee, arguments), b_.function().results));
  }

  void lower_choice(Member& member, const CoreTerminator& exit) {
    const Values subject = member.code.leaves({exit.operands.data(), 1});
    const Shape& shape = context_.shapes.of(member.code.type_of(exit.operands[0]));
    Terminator choice{.kind = Exit::Switch, .operands = {subject[0]}};
    for (std::size_t position = 0; position < exit.targets.size(); ++position) {
      const Values fields =
          exit.kind == CoreExit::Case ? shape.unpack(position, subject) : Values();
      const std::uint32_t node = member.first_node + index_of(exit.targets[position]);
      choice.edges.push_back({start_at(node, b_.add_block(), fields)});
      if (position + 1 == exit.targets.size()) break;
      choice.cases.push_back(exit.kind == CoreExit::Case ? position
                                                         : exit.operands[position + 1].bits);
    }
    if (choice.edges.size() == 2) {
      b_.branch(b_.binary(Op::Eq, subject[0], choice.cases[0]), choice.edges[0], choice.edges[1]);
    } else {
      b_.finish(choice.edges.empty() ? Terminator{} : std::move(choice));
    }
  }

  /// Only calls need Wasm's handlers. A protected primitive branches instead of checking.
  void lower_try(Member& member, const CoreBlock& block, bool once) {
    const stagecraft::Instruction& instruction = block.instructions.back();
    const BlockId handler = block_of(member.first_node + index_of(block.terminator.targets[1]));
    context_.runtime.set_site(b_, instruction.origin);
    if (instruction.op == Op::Call || instruction.op == Op::HostCall ||
        instruction.op == Op::Foreign) {
      lower_protected_call(member.code, instruction, handler);
    } else {
      b_.set_handler([&](ErrorTag error) { return to_handler(handler, error, {}); });
      member.code.lower(instruction, once);
      b_.set_handler({});
    }
    jump_to(member.first_node + index_of(block.terminator.targets[0]), {});
  }

  Edge to_handler(BlockId handler, ErrorTag error, const Values& payload) const {
    return {handler,
            context_.shapes.of(context_.program.error_type).pack(b_, index_of(error), payload)};
  }

  void lower_protected_call(InstructionLowering& code, const stagecraft::Instruction& instruction,
                            BlockId handler) {
    std::vector<ErrorTag> errors = effects_of(context_.program, code.source(), instruction);
    if (instruction.op == Op::Call) errors.push_back(ErrorTag::StackExhausted);
    const ValueId call = code.start_call(instruction);
    Values results = code.call_results(instruction, call);
    Terminator exit{.kind = Exit::Try, .operands = {call}};
    for (const ErrorTag error : errors) {
      exit.cases.push_back(index_of(error));
      exit.edges.push_back(to_handler(handler, error, caught_payload(call, error)));
    }
    const BlockId returned = b_.add_block();
    exit.edges.push_back({returned});
    b_.finish(std::move(exit));
    b_.move_to(returned);
    code.finish_call(instruction, std::move(results));
  }

  Values caught_payload(ValueId call, ErrorTag error) {
    const Shape& shape = context_.shapes.of(context_.program.error_type);
    Values payload;
    for (const std::uint32_t leaf : shape.slots[index_of(error)]) {
      payload.push_back(b_.append({.kind = Kind::Caught,
                                   .count = 1,
                                   .type = shape.leaves[leaf],
                                   .inputs = {call},
                                   .index = static_cast<std::uint32_t>(payload.size()),
                                   .bits = index_of(error)}));
    }
    return payload;
  }

  LoweringContext& context_;
  Builder& b_;
  std::deque<Member> members_;
  std::vector<Node> nodes_;
  std::unordered_map<FunctionId, std::uint32_t> first_nodes_;
};

}  // namespace

std::vector<BlockId> lower_group(LoweringContext& context, Builder& builder, std::uint32_t group) {
  const bool is_entry = group < context.groups.entry_groups();
  return GroupLowering(context, builder).lower(context.groups.heads()[group], is_entry);
}

}  // namespace stagecraft::flow
