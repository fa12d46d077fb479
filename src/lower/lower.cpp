#include "lower/lower.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <set>

#include "core/analysis.h"
#include "lower/arrays.h"
#include "lower/boundary.h"
#include "lower/lowering_context.h"
#include "lower/runtime.h"

namespace stagecraft::flow {
namespace {

/// What the reachable code needs. Taking it refuses what no module can hold.
class Survey {
 public:
  Survey(const Program& program, const TailGroups& groups, bool exceptions)
      : program_(program), exceptions_(exceptions) {
    for (const FunctionId id : groups.reachable()) {
      for (const stagecraft::Block& block : program.functions[id].blocks) visit(id, block);
    }
  }

  std::set<std::size_t> constants;
  bool has_cells = false;

 private:
  void visit(FunctionId id, const stagecraft::Block& block) {
    for (const LocalId parameter : block.parameters) visit(id, Operand::local(parameter), {});
    for (const stagecraft::Instruction& instruction : block.instructions) {
      has_cells = has_cells || is_cell_op(instruction.op);
      for (const Operand& operand : instruction.operands) visit(id, operand, instruction.origin);
      visit(id, Operand::local(instruction.result), instruction.origin);
    }
    const stagecraft::Terminator& exit = block.terminator;
    for (const Operand& operand : exit.operands) visit(id, operand, exit.origin);
    if (exit.kind != stagecraft::Exit::Try || exceptions_) return;
    const stagecraft::Instruction& last = block.instructions.back();
    if (!has_trait(last.op, OpTrait::Calls | OpTrait::Host) && last.op != Op::Foreign) return;
    refuse("ExceptionsRequired",
           "this call stays inside an error handler, which a module can do only with --exceptions",
           place_in_function(program_, id, last.origin),
           "move the call out of the `try` or `atomically`, or pass --exceptions; the module then "
           "needs an engine with Wasm 3.0 exception handling");
  }

  void visit(FunctionId id, const Operand& operand, OriginId origin) {
    if (operand.kind == Operand::Kind::Constant) constants.insert(operand.bits);
    const stagecraft::Function& function = program_.functions[id];
    const TypeId type = type_of(program_, function, operand);
    if (!program_.types.holds_tree(type)) return;
    if (origin == OriginId{} && operand.is_local())
      origin = function.locals[operand.local_id()].origin;
    const std::string& name = program_.types[type].name;
    refuse("DynamicTree",
           fmt::format("a value of {} would exist at run time, but syntax trees must be static",
                       program_.types.is_recursive(type) ? "the recursive type " + name
                                                         : "a type that holds a recursive one"),
           place_in_function(program_, id, origin),
           "specialize the program with the tree given by --static, so that it folds away");
  }

  const Program& program_;
  bool exceptions_;
};

/// A mark from the host could move the arena anywhere, and a host's exception is no plain value.
void require_plain_interface(const Program& program, FunctionId entry) {
  std::vector<TypeId> types = parameter_types(program.functions[entry]);
  types.insert(types.begin(), program.functions[entry].result);
  for (const TypeId type : types) {
    for (const TypeId leaf : abi::flatten(program.types, type)) {
      if (leaf != kMark && leaf != kHostError) continue;
      refuse("UnsupportedType", "the entry cannot take or return a caught error or an arena mark",
             place_in_function(program, entry));
    }
  }
}

void place_constants(LoweringContext& context, const std::set<std::size_t>& used) {
  const abi::PlaceArray place = [&](const Value& array) {
    return context.runtime.place_constant(context.shapes.encode(array, place));
  };
  for (const std::size_t index : used) {
    context.constants[index] = context.shapes.flatten(context.program.constants[index], place);
  }
}

void declare_imports(const Program& program, Shapes& shapes, Module& module) {
  for (const stagecraft::Import& source : program.imports) {
    Import& import = module.imports.emplace_back(Import{.name = source.name});
    for (const TypeId parameter : source.parameters)
      std::ranges::copy(shapes.leaves(parameter), std::back_inserter(import.parameters));
    for (const TypeId leaf : shapes.leaves(source.result))
      import.results.push_back(host_type(leaf));
  }
  if (!program.linkage) return;
  for (const Foreign& foreign : program.linkage->foreigns)
    module.imports.push_back({foreign.name, leaves_of(foreign.takes), leaves_of(foreign.gives)});
}

void declare_errors(const Program& program, Shapes& shapes, Module& module) {
  const std::size_t declared = program.types[program.error_type].constructors.size();
  module.errors.resize(std::max<std::size_t>(declared, index_of(ErrorTag::FirstUser)));
  module.errors[index_of(ErrorTag::Host)].payload = {kHostError};
  for (std::uint32_t tag = 0; tag < module.errors.size(); ++tag) {
    module.errors[tag].name = error_name(program, id_at<ErrorTag>(tag));
    if (tag < index_of(ErrorTag::FirstUser)) continue;
    for (const Field& field : program.types.fields(program.error_type, tag)) {
      const std::vector<TypeId>& leaves = shapes.leaves(field.type);
      std::ranges::copy(leaves, std::back_inserter(module.errors[tag].payload));
    }
  }
}

Overlay signature_of(const LoweringContext& context, const std::vector<FunctionId>& heads) {
  std::vector<std::vector<TypeId>> lists;
  for (const FunctionId head : heads) {
    const stagecraft::Function& function = context.program.functions[head];
    const auto out = std::back_inserter(lists.emplace_back());
    for (const LocalId parameter : function.parameters()) {
      std::ranges::copy(context.shapes.leaves(function.locals[parameter].type), out);
    }
  }
  return Overlay::of(lists, heads.size() > 1, true);
}

Function declare_function(const LoweringContext& context, FunctionId source) {
  return {.name = function_name(context.program, source),
          .results = context.shapes.leaves(context.program.functions[source].result)};
}

Function lower_called_group(LoweringContext& context, std::uint32_t group) {
  Function function = declare_function(context, context.groups.heads()[group].front());
  Builder builder(function);
  const Overlay& signature = context.signatures[group];
  for (const TypeId type : signature.leaves) builder.add_parameter(kEntry, type);
  Terminator start{.kind = Exit::Jump};
  for (const BlockId block : lower_group(context, builder, group)) {
    const auto head = static_cast<std::uint32_t>(start.edges.size());
    if (head != 0) start.cases.push_back(head - 1);
    start.edges.push_back({block, signature.unpack(head, function.parameters())});
  }
  if (start.edges.size() > 1) {
    start.kind = Exit::Switch;
    start.operands = {function.parameters()[0]};
  }
  function.blocks[kEntry].terminator = std::move(start);
  return function;
}

/// Its prologue waits until all is lowered, since it starts the run-time support that is in use.
class EntryLowering {
 public:
  EntryLowering(LoweringContext& context, FunctionId source)
      : context_(context), source_(source), function_(declare_function(context, source)) {
    for (const TypeId type : parameter_types(context.program.functions[source])) {
      std::ranges::copy(accept_argument(builder_, context.runtime, context.shapes, type),
                        std::back_inserter(arguments_));
    }
    const std::uint32_t group = context.groups.place_of(source).first;
    if (group >= context.groups.entry_groups()) return;
    const BlockId prologue = builder_.block();
    start_ = lower_group(context, builder_, group).front();
    builder_.move_to(prologue);
  }

  Function finish() {
    context_.runtime.start_call(builder_);
    if (start_ != kNo<BlockId>) {
      builder_.jump({start_, std::move(arguments_)});
    } else {
      function_.name += ".entry";
      const ValueId call = context_.call(builder_, source_, arguments_);
      builder_.give_back(builder_.results(call, function_.results));
    }
    return std::move(function_);
  }

 private:
  LoweringContext& context_;
  FunctionId source_;
  Function function_;
  Builder builder_{function_};
  Values arguments_;
  BlockId start_ = kNo<BlockId>;
};

}  // namespace

Module lower(const Program& program, const Target& target) {
  const TailGroups groups(program);
  const Survey survey(program, groups, target.exceptions);
  const std::vector<stagecraft::Export> entries = entries_of(program);
  Module module{.names = program.debug.names};
  for (const stagecraft::Export& entry : entries) {
    require_plain_interface(program, entry.function);
    module.exports.push_back({entry.name, id_at<FunctionId>(module.exports.size())});
  }

  const auto group_count = static_cast<std::uint32_t>(groups.heads().size());
  const auto first_group = static_cast<std::uint32_t>(entries.size() - groups.entry_groups());
  module.functions.resize(first_group + group_count);
  Shapes shapes(program, target.exceptions);
  Runtime runtime(module, survey.has_cells, target);
  const StoragePlan storage = plan_storage(program, groups.reachable());
  for (const TypeId container : storage.containers) shapes.keep_arrays_apart(container);
  LoweringContext context{program, groups, shapes, runtime, storage, first_group};
  for (const auto& heads : groups.heads())
    context.signatures.push_back(signature_of(context, heads));
  declare_imports(program, shapes, module);
  declare_errors(program, shapes, module);
  place_constants(context, survey.constants);
  if (storage.has_heap) runtime.start_heap();
  const abi::PlaceArray place_block = [&](const Value& array) {
    const TypeId element = program.types[array.type()].element;
    return runtime.place_block(shapes.encode(array, place_block), block_kind(shapes, element));
  };
  context.state = runtime.place_state(program, place_block);

  for (std::uint32_t group = groups.entry_groups(); group < group_count; ++group) {
    Function function = lower_called_group(context, group);
    module.functions[id_at<FunctionId>(first_group + group)] = std::move(function);
  }
  std::deque<EntryLowering> lowered;
  for (const stagecraft::Export& entry : entries) lowered.emplace_back(context, entry.function);
  for (std::size_t at = 0; at < entries.size(); ++at)
    module.functions[id_at<FunctionId>(at)] = lowered[at].finish();
  runtime.finish();
  const auto first_runtime = id_at<FunctionId>(first_group + group_count);
  if (storage.has_heap) track_owners(module, runtime, first_runtime);
  if (program.linkage) {
    module.is_linked = module.has_memory = true;
  } else {
    assign_alias_classes(program, module, first_runtime);
  }
  return module;
}

}  // namespace stagecraft::flow
