// The module gains an import for each of the program's entries, and a function for each foreign
// instruction. So calls pass between the evaluator and the interpreter in both directions.
#include "lift/run/lifted_instance.h"

#include <algorithm>

#include "core/analysis.h"
#include "lift/encoder.h"
#include "lift/intrinsics.h"
#include "lift/validator.h"

namespace stagecraft::lift {
namespace {

/// Each level is on the native stack.
constexpr std::uint32_t kMostNestedEvaluations = 200;

template <class To, class From>
std::vector<To> same_codes(const std::vector<From>& types) {
  std::vector<To> converted;
  converted.reserve(types.size());
  for (const From type : types) converted.push_back(static_cast<To>(type));
  return converted;
}

std::vector<Bits> to_leaves(const std::vector<ValueType>& types, std::span<const Slot> slots) {
  std::vector<Bits> leaves;
  for (std::size_t i = 0; i < types.size(); ++i) {
    leaves.push_back(slots[i].low);
    if (types[i] == ValueType::V128) leaves.push_back(slots[i].high);
  }
  return leaves;
}

SlotList from_leaves(const std::vector<ValueType>& types, const std::vector<Bits>& leaves) {
  SlotList slots;
  std::size_t next = 0;
  for (const ValueType type : types) {
    slots.push_back({leaves.at(next++)});
    if (type == ValueType::V128) slots.back().high = leaves.at(next++);
  }
  return slots;
}

[[noreturn]] void refuse_misfit(const std::string& cause) {
  refuse("InconsistentBundle", "the residual does not fit the module: " + cause);
}

}  // namespace

LiftedInstance::LiftedInstance(const Module& module, const Preparation& preparation,
                               const Program* program, Guest::Host host)
    : module_(module), preparation_(preparation), program_(program) {
  first_answer_ = static_cast<std::uint32_t>(module.functions.size());
  module_.globals.resize(module.globals.size() + intrinsic_global_count(module),
                         {ValueType::I64, true, Initializer{.type = ValueType::I64}});
  add_requests();
  first_foreign_ = static_cast<std::uint32_t>(module_.functions.size());
  if (program != nullptr && program->linkage) add_foreigns();
  // Substitutes then name the globals by their first indices.
  module_.globals.resize(module.globals.size());
  instance_ = std::make_unique<Instance>(
      module_,
      [this, outer = std::move(host)](Guest& guest, std::uint32_t function, SlotList arguments) {
        return function < first_answer_ ? outer(guest, function, std::move(arguments))
                                        : answer(function - first_answer_, arguments);
      },
      preparation);

  // A generic function that uses weval's registers can only be specialized, and never run.
  const bool can_run = std::ranges::none_of(module.imports, [&](const WasmImport& import) {
    return is_intrinsic(import) && substitute_for(module, import.index).code == Bytes{0};
  });
  for (std::size_t i = 0; i < preparation.destinations.size(); ++i) {
    const auto address = preparation.destinations[i].result_address;
    if (!address || (program == nullptr && !can_run)) continue;
    instance_->store(*address, 4, instance_->tables[0].size());
    instance_->tables[0].push_back(first_answer_ + i + 1);
  }
}

std::uint32_t LiftedInstance::add_function(const FunctionType& type, const Bytes& code) {
  module_.signatures.push_back(type);
  module_.functions.push_back(
      {.signature = static_cast<std::uint32_t>(module_.signatures.size() - 1),
       .code = *codes_.emplace_back(std::make_unique<Bytes>(code))});
  return static_cast<std::uint32_t>(module_.functions.size() - 1);
}

void LiftedInstance::add_requests() {
  const std::vector<FunctionRequest>& requests = preparation_.requests.functions;
  if (program_ != nullptr) entries_ = entries_of(*program_);
  if (program_ != nullptr && entries_.size() < requests.size())
    refuse_misfit("entries are missing");
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const FunctionRequest& request = requests[i];
    const FunctionType generic = module_.type_of(request.function);
    FunctionType type{.results = generic.results};
    Encoder code;
    for (std::size_t k = 0; k < generic.parameters.size(); ++k) {
      const Argument& argument = request.arguments[k];
      const bool is_known = argument.kind == Argument::Kind::Number;
      if (is_known) code.constant({.type = generic.parameters[k], .bits = argument.bits});
      if (!is_known) code.op(Opcode::LocalGet, type.parameters.size());
      if (!is_known || request.keeps_signature) type.parameters.push_back(generic.parameters[k]);
    }
    const std::uint32_t function =
        add_function(type, code.op(Opcode::Call, request.function).op(Opcode::End).bytes);
    if (program_ != nullptr) {
      module_.functions.back().import = static_cast<std::uint32_t>(module_.imports.size());
      module_.imports.push_back({.index = function});
    }
    const std::string& name = preparation_.destinations[i].export_name;
    if (!name.empty()) module_.exports.push_back({name, ItemKind::Function, function});
  }
}

void LiftedInstance::add_foreigns() {
  for (const Foreign& foreign : program_->linkage->foreigns) {
    FunctionType type{same_codes<ValueType>(foreign.takes), same_codes<ValueType>(foreign.gives)};
    Encoder code;
    if (foreign.effect == Foreign::Effect::Matches) code.op(Opcode::Unreachable);
    for (std::size_t i = 0; i < type.parameters.size(); ++i) {
      if (foreign.effect != Foreign::Effect::Matches) code.op(Opcode::LocalGet, i);
    }
    add_function(type, code.raw(foreign.code).op(Opcode::End).bytes);
    try {
      stack_heights(module_, module_.functions.back());
    } catch (const ModuleFault& fault) {
      refuse_misfit(fault.what());
    }
  }
}

ForeignOutcome LiftedInstance::run_foreign(std::uint32_t foreign, const std::vector<Bits>& leaves) {
  const Foreign& instruction = program_->linkage->foreigns[foreign];
  const FunctionType& type = module_.type_of(first_foreign_ + foreign);
  if (instruction.effect == Foreign::Effect::Matches) {
    Cursor code(instruction.code);
    const Instance::Exception& thrown = instance_->exception({leaves.at(0)});
    SlotList given{{1}};
    given.insert(given.end(), thrown.values.begin(), thrown.values.end());
    if (thrown.tag != read_instruction(code).index) given.clear();
    given.resize(type.results.size());
    return {to_leaves(type.results, given)};
  }
  try {
    const SlotList operands = from_leaves(type.parameters, leaves);
    return {to_leaves(type.results, instance_->call(first_foreign_ + foreign, operands))};
  } catch (const Thrown& thrown) {
    return {.thrown = thrown.reference.low};
  }
}

SlotList LiftedInstance::answer(std::size_t request, const SlotList& arguments) {
  const FunctionType& type = module_.type_of(first_answer_ + static_cast<std::uint32_t>(request));
  const std::vector<TypeId> types = leaves_of(same_codes<ForeignType>(type.parameters));
  std::vector<Value> values;
  for (const Bits leaf : to_leaves(type.parameters, arguments)) {
    values.emplace_back(types.at(values.size()), leaf);
  }
  if (depth_ == kMostNestedEvaluations) throw Exhaustion("call stack exhausted");
  ++depth_;
  const std::unique_ptr<std::uint32_t, void (*)(std::uint32_t*)> leave(
      &depth_, [](std::uint32_t* depth) { --*depth; });
  const Outcome outcome = evaluate(
      *program_, entries_[request].function, values, {.steps = instance_->steps_left}, {},
      {.memory = [&] { return std::span(instance_->memory); },
       .foreign = [&](auto foreign, const auto& leaves) { return run_foreign(foreign, leaves); }});
  instance_->steps_left -= std::min(instance_->steps_left, outcome.steps);
  if (outcome.kind == Outcome::Kind::Exhausted)
    throw Exhaustion("it runs out of " + outcome.exhausted);
  if (outcome.kind == Outcome::Kind::Raised) {
    if (outcome.error == ErrorTag::Host) throw Thrown({outcome.payload.at(0).bits()});
    throw Trap("the specialized function traps");
  }
  std::vector<Bits> leaves;
  if (is_leaf(outcome.value.type())) leaves = {outcome.value.bits()};
  if (leaves.empty()) {
    for (const Value& field : outcome.value.fields()) leaves.push_back(field.bits());
  }
  return from_leaves(type.results, leaves);
}

}  // namespace stagecraft::lift
