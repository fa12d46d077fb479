#include "lift/lift.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/effects.h"
#include "lift/encoder.h"
#include "lift/intrinsics.h"
#include "lift/lift_code.h"

namespace stagecraft::lift {
namespace {

/// A helper that is further than this many calls from a request is left as it is.
constexpr unsigned kMaxCallDepth = 6;

bool is_parameter(const FunctionRequest& request, const Argument& argument) {
  return request.keeps_signature || argument.kind != Argument::Kind::Number;
}

Operand buffer_at(Code& code, const Operand& address, const Bytes& bytes) {
  Program& program = code.lifting.program;
  program.constants.push_back(Value::packed_array(program.types, program.types.array(kU8), bytes));
  return code.apply(Op::Buffer, kU32, {address, Operand::constant(program.constants.size() - 1)});
}

void set_weval_globals(Code& code, const std::vector<Argument>& globals) {
  for (std::uint32_t at = 0; at < globals.size(); ++at) {
    const Argument& global = globals[at];
    if (global.kind == Argument::Kind::Dynamic) continue;
    const Operand value = global.kind == Argument::Kind::Number
                              ? Operand::literal(kU64, global.bits)
                              : buffer_at(code, u32_literal(global.bits), global.bytes);
    code.apply(Op::Poke, kUnit,
               {code.variable_address(kWevalGlobals, u32_literal(at)), code.cast(value, kU64)});
  }
}

/// Calls the requested function with what is known of its arguments.
Function lift_request(Lifting& lifting, const FunctionRequest& request) {
  const Module& module = lifting.module;
  const FunctionType& type = module.type_of(request.function);
  Code code(lifting);
  code.origin = lifting.origin(module.functions[request.function].offset);
  set_weval_globals(code, request.globals);
  Operands arguments;
  for (std::uint32_t at = 0; at < type.parameters.size(); ++at) {
    const Argument& argument = request.arguments[at];
    for (const TypeId leaf : leaves_of({type.parameters[at]})) {
      Operand value;
      if (is_parameter(request, argument))
        value = code.add_parameter(kEntryBlock, leaf, lifting.name(fmt::format("local{}", at)));
      if (argument.kind == Argument::Kind::Number) {
        value = leaf == kF64 ? code.f64_constant(argument.bits)
                             : Operand::literal(leaf, normalize(leaf, argument.bits));
      } else if (argument.kind == Argument::Kind::Buffer && leaf == kU32) {
        value = buffer_at(code, value, argument.bytes);
      } else if (type.parameters[at] == ValueType::I32) {
        value = code.apply(Op::Region, kU32, {value, u32_literal(0)},
                           region_index(RegionKind::Pointee, 1 + at));
      }
      arguments.push_back(value);
    }
  }
  const TypeId result = result_of(lifting.program.types, type.results);
  const Operand value =
      code.apply(Op::Call, result, std::move(arguments), index_of(lifting.root(request.function)));
  code.finish({.kind = Exit::Return, .operands = {value}});
  const OriginId origin = code.origin;
  Function function = std::move(code).complete();
  function.result = result;
  function.name = lifting.name(request.name);
  function.origin = origin;
  return function;
}

}  // namespace

Lifting::Lifting(const Module& source, const Requests& requests)
    : module(source), surveys(survey_functions(source)) {
  program.linkage = {.constants = requests.constants};
  // An annotated interpreter does its dispatch itself, and its table holds a whole library.
  if (std::ranges::none_of(module.imports, is_intrinsic)) unlifted_table_ = requests.table;
  program.linkage->table.resize(unlifted_table_.size(), kNo<FunctionId>);
  program.error_type = make_error_type(program.types, {{"Trap"}});
}

FunctionId Lifting::schedule(std::uint32_t function, bool has_original) {
  const auto [found, is_new] = functions_.try_emplace({function, has_original});
  if (!is_new) return found->second;
  found->second = program.functions.add({});
  pending_.push_back({function, found->second, depth_ + 1});
  if (has_original) program.linkage->originals.push_back({found->second, call_of(function)});
  return found->second;
}

FunctionId Lifting::callee(std::uint32_t function) {
  const Role role = surveys[function].role;
  if (role == Role::Required) return schedule(function, false);
  const bool is_near = depth_ < kMaxCallDepth || functions_.contains({function, true});
  return role == Role::Optional && is_near ? schedule(function, true) : kNo<FunctionId>;
}

FunctionId Lifting::root(std::uint32_t function) {
  const std::string name = module.function_name(function);
  if (module.import_of(function) != nullptr)
    refuse("NotLiftable", fmt::format("{} is an import, so it has no code to specialize", name));
  if (const std::optional<std::uint32_t> obstacle = surveys[function].obstacle) {
    refuse("NotLiftable", fmt::format("{} holds a reference or a try_table", name),
           module.place(*obstacle),
           "move that part into a function of its own, which specialized code will call");
  }
  return schedule(function, false);
}

void Lifting::lift_table(const FunctionType& type) {
  for (std::size_t slot = 0; slot < unlifted_table_.size(); ++slot) {
    std::optional<std::uint32_t>& function = unlifted_table_[slot];
    if (function && module.type_of(*function) == type)
      program.linkage->table[slot] = callee(*std::exchange(function, std::nullopt));
  }
}

void Lifting::lift_pending() {
  for (std::size_t next = 0; next < pending_.size(); ++next) {
    const Pending each = pending_[next];
    depth_ = each.depth;
    Function function = lift_function(*this, each.function);
    program.functions[each.id] = std::move(function);
  }
}

std::uint32_t Lifting::foreign(Foreign instruction) {
  std::vector<Foreign>& all = program.linkage->foreigns;
  const auto [found, is_new] = foreigns_.try_emplace({instruction.code, instruction.effect},
                                                     static_cast<std::uint32_t>(all.size()));
  if (is_new) all.push_back(std::move(instruction));
  return found->second;
}

std::uint32_t Lifting::foreign(Opcode opcode, std::uint32_t index, const FunctionType& type,
                               Foreign::Effect effect, std::string_view subject) {
  return foreign({fmt::format("{} {}", opcode_info(opcode).text, subject),
                  Encoder().op(opcode, index).bytes, type.parameters, type.results, effect});
}

std::uint32_t Lifting::call_of(std::uint32_t function, Foreign::Effect effect) {
  return foreign(Opcode::Call, function, module.type_of(function), effect,
                 module.function_name(function));
}

NameId Lifting::name(const std::string& text) {
  const auto [found, is_new] = names_.try_emplace(text);
  if (is_new) found->second = program.debug.names.add(text);
  return found->second;
}

FunctionType type_of_answer(const Module& module, const FunctionRequest& request) {
  const FunctionType& whole = module.type_of(request.function);
  FunctionType type{{}, whole.results};
  for (std::size_t at = 0; at < whole.parameters.size(); ++at) {
    if (is_parameter(request, request.arguments[at]))
      type.parameters.push_back(whole.parameters[at]);
  }
  return type;
}

Unit lift(const Module& module, const Requests& requests) {
  Lifting lifting(module, requests);
  Program& program = lifting.program;
  for (const FunctionRequest& request : requests.functions) {
    Function entry = lift_request(lifting, request);
    program.exports.push_back({request.name, program.functions.add(std::move(entry))});
  }
  if (requests.functions.empty()) {
    // A program has an entry, even if nothing calls it.
    Code nothing(lifting);
    nothing.finish({.kind = Exit::Return, .operands = {Operand::literal(kUnit, 0)}});
    program.entry = program.functions.add(std::move(nothing).complete());
  } else {
    program.entry = program.exports.front().function;
  }
  lifting.lift_pending();
  for (const FunctionId id : program.functions.ids()) program.functions[id].wire_id = index_of(id);
  infer_effects(program);
  return {std::move(program)};
}

}  // namespace stagecraft::lift
