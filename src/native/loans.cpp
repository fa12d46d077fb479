// The code is right wherever the caller's arrays lie. So an address that owes nothing to theirs is
// in its own memory, and one that is always one of theirs plus such a value is in that array.
#include "native/loans.h"

#include "flow/analysis.h"

namespace stagecraft::native {
namespace {

using flow::Kind;
using flow::ValueId;

class LenderSearch {
 public:
  LenderSearch(const flow::Module& module, bool are_nested)
      : module_(module), are_nested_(are_nested) {
    auto size = static_cast<std::uint32_t>(module.globals.size());
    for (const flow::Function& function : module.functions) {
      starts_.push_back(size);
      size += static_cast<std::uint32_t>(function.values.size() + function.results.size());
    }
    lenders_.assign(size, kOwnMemory);
    for (const FunctionId id : flow::reachable_functions(module)) {
      for (const BlockId block : flow::reachable_blocks(module.functions[id]))
        link(id, module.functions[id].blocks[block]);
    }
  }

  Lenders run(const std::vector<std::vector<std::size_t>>& addresses) {
    const Digraph graph(lenders_.size(), edges_);
    for (std::size_t entry = 0; entry < addresses.size(); ++entry) {
      const FunctionId id = module_.exports[entry].function;
      for (Lender array = 0; array < addresses[entry].size(); ++array) {
        const ValueId parameter = module_.functions[id].parameters()[addresses[entry][array]];
        spread(graph, node(id, parameter), are_nested_ ? kAnyLender : array);
      }
    }
    for (const Rule& rule : rules_) {
      const bool is_lent = lenders_[rule.witness] != kOwnMemory;
      if (lenders_[rule.node] != kOwnMemory && is_lent != rule.must_be_lent &&
          lenders_[rule.unless] != kOwnMemory) {
        spread(graph, rule.node, kAnyLender);
      }
    }
    Lenders found;
    for (const FunctionId id : module_.functions.ids()) {
      const auto first = lenders_.begin() + starts_[id];
      found.emplace_back(first, first + std::ssize(module_.functions[id].values));
    }
    return found;
  }

 private:
  /// `node` stays within one array only if `witness` is as required, or `unless` is not lent.
  struct Rule {
    std::uint32_t node;
    std::uint32_t witness;
    bool must_be_lent;
    std::uint32_t unless = node;
  };

  std::uint32_t node(FunctionId id, ValueId value) const { return starts_[id] + index_of(value); }
  std::uint32_t result(FunctionId id, std::size_t position) const {
    return node(id, id_at<ValueId>(module_.functions[id].values.size() + position));
  }

  void copy(std::uint32_t from, std::uint32_t to) {
    edges_.emplace_back(from, to);
    rules_.push_back({to, from, true});
  }

  void link(FunctionId id, const flow::Block& block) {
    const flow::Function& function = module_.functions[id];
    for (const ValueId value : block.instructions) link(id, value);
    const flow::Terminator& exit = block.terminator;
    for (const flow::Edge& edge : exit.edges) {
      for (std::size_t at = 0; at < edge.arguments.size(); ++at)
        copy(node(id, edge.arguments[at]), node(id, function.blocks[edge.target].parameters[at]));
    }
    for (std::size_t at = 0; exit.kind == flow::Exit::Return && at < exit.operands.size(); ++at)
      copy(node(id, exit.operands[at]), result(id, at));
  }

  void link(FunctionId id, ValueId value) {
    const flow::Function& function = module_.functions[id];
    const flow::Instruction& code = function.values[value];
    const std::span<const ValueId> operands = function.operands(value);
    const std::uint32_t own = node(id, value);
    const auto input = [&](std::size_t at) { return node(id, operands[at]); };
    if (code.kind == Kind::Scalar) {
      for (std::size_t at = 0; at < operands.size(); ++at) edges_.emplace_back(input(at), own);
      rules_.push_back(code.op == Op::Add ? Rule{own, input(1), false, input(0)}
                                          : Rule{own, own, false});
    } else if (code.kind == Kind::Select) {
      copy(input(1), own);
      copy(input(2), own);
    } else if (code.kind == Kind::Load && code.type == kU32 && are_nested_) {
      copy(input(0), own);
    } else if (code.kind == Kind::GetGlobal) {
      copy(code.index, own);
    } else if (code.kind == Kind::SetGlobal) {
      copy(input(0), code.index);
    } else if (code.kind == Kind::Call) {
      const auto callee = id_at<FunctionId>(code.index);
      for (std::size_t at = 0; at < operands.size(); ++at)
        copy(input(at), node(callee, module_.functions[callee].parameters()[at]));
    } else if (code.kind == Kind::Result && function.values[operands[0]].kind == Kind::Call) {
      copy(result(id_at<FunctionId>(function.values[operands[0]].index), code.index), own);
    }
  }

  void spread(const Digraph& graph, std::uint32_t start, Lender lender) {
    for (std::vector<std::pair<std::uint32_t, Lender>> pending{{start, lender}};
         !pending.empty();) {
      const auto [next, arriving] = pending.back();
      pending.pop_back();
      Lender& known = lenders_[next];
      if (known == arriving || known == kAnyLender) continue;
      known = known == kOwnMemory ? arriving : kAnyLender;
      for (const std::uint32_t user : graph.successors(next)) pending.emplace_back(user, known);
    }
  }

  const flow::Module& module_;
  bool are_nested_;
  /// The nodes are the globals, and then each function's values and results.
  IdVector<FunctionId, std::uint32_t> starts_;
  std::vector<Lender> lenders_;
  std::vector<Digraph::Edge> edges_;
  std::vector<Rule> rules_;
};

}  // namespace

Lenders find_lenders(const flow::Module& module,
                     const std::vector<std::vector<std::size_t>>& addresses, bool are_nested) {
  return LenderSearch(module, are_nested).run(addresses);
}

}  // namespace stagecraft::native
