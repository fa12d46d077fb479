#include "flow/verifier.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "core/signature.h"
#include "flow/analysis.h"
#include "flow/syntax.h"

namespace stagecraft::flow {
namespace {

using Types = std::vector<TypeId>;

class FunctionCheck {
 public:
  FunctionCheck(const Module& module, FunctionId id, const Locate& locate)
      : module_(module),
        id_(id),
        locate_(locate),
        function_(module.functions[id]),
        definitions_(function_.values.size()) {}

  void run() {
    require(!function_.blocks.empty(), "the function has no blocks");
    const DominatorTree dominators(block_graph(function_));
    dominators_ = &dominators;
    for (const std::uint32_t block : dominators.preorder()) check_block(id_at<BlockId>(block));
  }

 private:
  void require(bool holds, std::string_view rule) const {
    if (holds) return;
    if (locate_) refuse("InvalidFlowGraph", std::string(rule), locate_(id_, block_, value_));
    std::string where = fmt::format("function {}, block {}", function_.name, index_of(block_));
    if (value_ != kNo<ValueId>) where += fmt::format(", value {}", index_of(value_));
    refuse("InvalidFlowGraph", std::string(rule), {.description = where},
           "this is a fault in Stagecraft; switching clean-up passes off may avoid it");
  }

  void define(ValueId value) {
    require(function_.values.contains(value), "a block lists no value");
    require(!definitions_[value], "a value is listed twice");
    definitions_[value] = block_;
  }

  /// Blocks are checked after those that dominate them, so a definition in scope has been seen.
  Types use(std::span<const ValueId> values) const {
    Types types;
    for (const ValueId id : values) {
      require(function_.values.contains(id), "an operand is no value");
      const Instruction& value = function_.values[id];
      if (value.kind == Kind::Constant) {
        require(value.bits == normalize(value.type, value.bits) &&
                    (value.type != kBool || value.bits <= 1),
                "a constant is not normalized");
      } else {
        require(definitions_[id] &&
                    dominators_->dominates(index_of(*definitions_[id]), index_of(block_)),
                "a value is used where its definition does not dominate");
      }
      types.push_back(value.type);
    }
    return types;
  }

  void check_block(BlockId id) {
    block_ = id;
    open_call_ = kNo<ValueId>;
    const Block& block = function_.blocks[id];
    for (const ValueId parameter : block.parameters) {
      define(parameter);
      const Instruction& value = function_.values[parameter];
      require(value.kind == Kind::Parameter && value.type != kUnit, "a parameter is malformed");
    }
    for (const ValueId value : block.instructions) {
      value_ = value;
      require(function_.values.contains(value), "a block lists no value");
      check_instruction(value);
      define(value);
    }
    value_ = kNo<ValueId>;
    check_terminator(block.terminator);
  }

  void check_instruction(ValueId id) {
    const Instruction& value = function_.values[id];
    require(!value.is_call() || value.bits < function_.argument_lists.size(), "no arguments");
    const Types operands = use(function_.operands(id));
    if (value.is_call_output()) return check_output(value);
    open_call_ = value.is_call() ? id : kNo<ValueId>;
    outputs_.clear();
    require(is_well_typed(value, operands), "an instruction has wrong operands or a wrong type");
  }

  bool is_well_typed(const Instruction& value, const Types& operands) const {
    const auto is = [&](const Types& inputs, TypeId result) {
      return operands == inputs && value.type == result;
    };
    const auto is_stored = [&](TypeId type) {
      return is_number(type) && value.bits <= UINT32_MAX && module_.has_memory;
    };
    const bool writes = value.index != kReadOnly && module_.has_memory;
    const bool is_global = value.index < module_.globals.size();
    switch (value.kind) {
      case Kind::Scalar: return is_well_typed_scalar(value, operands);
      case Kind::Select: return is({kBool, value.type, value.type}, value.type);
      case Kind::Check: return is({kBool}, kUnit) && payload(id_at<ErrorTag>(value.index)).empty();
      case Kind::Load: return is({kU32, kU32}, value.type) && is_stored(value.type);
      case Kind::Store:
        return operands.size() == 3 && is({kU32, kU32, operands[2]}, kUnit) &&
               is_stored(operands[2]) && writes;
      case Kind::Fill: return is({kU32, kU8, kU32}, kUnit) && writes;
      case Kind::Copy: return is({kU32, kU32, kU32}, kUnit) && writes;
      case Kind::MemorySize: return is({}, kU32);
      case Kind::MemoryGrow: return is({kU32}, kI32);
      case Kind::GetGlobal: return is_global && is({}, module_.globals[value.index].type);
      case Kind::SetGlobal: return is_global && is({module_.globals[value.index].type}, kUnit);
      case Kind::Call: return is(parameter_types(callee(value), kEntry), kUnit);
      case Kind::HostCall:
        return value.index < module_.imports.size() &&
               is(module_.imports[value.index].parameters, kUnit);
      default: return false;
    }
  }

  static bool is_well_typed_scalar(const Instruction& value, const Types& operands) {
    const Op op = value.op;
    if (op_info(op).feature == Feature::ExpandedArithmetic) return false;
    if (!is_scalar_op(op) || operands.size() != (is_unary(op) ? 1U : 2U)) return false;
    const TypeId type = operands[0];
    if (operands.back() != type || type == kUnit || !accepts_operand(op, type)) return false;
    return op == Op::Cast ? is_number(value.type) : value.type == scalar_result(op, type);
  }

  const Function& callee(const Instruction& call) const {
    const auto id = id_at<FunctionId>(call.index);
    require(std::ranges::count(module_.exports, id, &Export::function) == 0,
            "an exported function is called");
    return module_.functions[id];
  }

  Types payload(ErrorTag error) const {
    if (error == kOutOfFuel || error == kOutOfMemory) return {};
    require(index_of(error) < module_.errors.size(), "an error is not declared");
    return module_.errors[index_of(error)].payload;
  }

  void check_output(const Instruction& output) {
    require(output.count == 1 && output.inputs[0] == open_call_,
            "an output does not follow its call");
    const Instruction& call = function_.values[open_call_];
    Types types;
    if (output.kind == Kind::Caught) {
      types = payload(id_at<ErrorTag>(output.bits));
    } else {
      types = call.kind == Kind::Call ? callee(call).results : module_.imports[call.index].results;
    }
    require(output.index < types.size() && types[output.index] == output.type,
            "an output has a wrong type");
    require(outputs_.emplace(output.kind, output.bits, output.index).second,
            "an output is repeated");
  }

  void check_terminator(const Terminator& exit) const {
    const Types operands = use(exit.operands);
    for (const Edge& edge : exit.edges) {
      require(edge.target != kEntry, "an edge leads to the entry");
      require(use(edge.arguments) == parameter_types(function_, edge.target),
              "an edge's arguments do not match its target's parameters");
    }
    if (exit.kind == Exit::Try) {
      require(exit.operands == std::vector{open_call_},
              "a protected region is not exactly the call that ends its block");
      for (const Bits error : exit.cases) {
        require(error < module_.errors.size(), "a Try catches what cannot be caught");
      }
    }
    require(is_well_formed(exit, operands), "a terminator has wrong operands or edges");
  }

  bool is_well_formed(const Terminator& exit, const Types& operands) const {
    const bool has_edge_per_case =
        exit.edges.size() == exit.cases.size() + 1 &&
        std::set(exit.cases.begin(), exit.cases.end()).size() == exit.cases.size();
    switch (exit.kind) {
      case Exit::Jump: return operands.empty() && exit.edges.size() == 1;
      case Exit::Branch: return operands == Types{kBool} && exit.edges.size() == 2;
      case Exit::Switch:
        return operands.size() == 1 && is_integer(operands[0]) && has_edge_per_case;
      case Exit::Try: return has_edge_per_case;
      case Exit::Return: return operands == function_.results && exit.edges.empty();
      case Exit::Raise: return operands == payload(exit.error) && exit.edges.empty();
      case Exit::Unreachable: break;
    }
    return exit.edges.empty();
  }

  const Module& module_;
  FunctionId id_;
  const Locate& locate_;
  const Function& function_;
  const DominatorTree* dominators_ = nullptr;
  IdVector<ValueId, std::optional<BlockId>> definitions_;
  BlockId block_ = kEntry;
  ValueId value_ = kNo<ValueId>;
  ValueId open_call_ = kNo<ValueId>;  ///< The call whose outputs may come next.
  std::set<std::tuple<Kind, Bits, std::uint32_t>> outputs_;
};

}  // namespace

void verify(const Module& module, const Locate& locate) {
  for (const FunctionId id : reachable_functions(module)) {
    FunctionCheck(module, id, locate).run();
  }
}

}  // namespace stagecraft::flow
