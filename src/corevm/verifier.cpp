#include <fmt/core.h>

#include <algorithm>
#include <bitset>
#include <map>
#include <optional>

#include "corevm/bytecode.h"

namespace stagecraft::corevm {
namespace {

std::string describe_stack(std::span<const VmType> stack) {
  std::string text;
  for (const VmType type : stack)
    text += fmt::format("{}{}", text.empty() ? "" : " ", type_name(type));
  return "[" + text + "]";
}

std::vector<Diagnostic> check_header(const Bytecode& bytecode, std::span<const Place> places) {
  std::vector<Diagnostic> found;
  const Place header{.file = places.empty() ? "" : places.front().file, .description = "header"};
  const auto check_count = [&](const char* code, std::size_t count, std::size_t most,
                               const char* what, const Place& place) {
    if (count <= most) return;
    found.push_back({code,
                     fmt::format("the program has {} {}, and CoreVM0 allows {}", count, what, most),
                     place});
  };
  const Version& schema = bytecode.schema;
  if (schema != kSchema) {
    found.push_back(
        {"UnsupportedSchema",
         fmt::format("the schema is {}.{}.{}, not 1.0.0", schema.major, schema.minor, schema.patch),
         header});
  }
  if (bytecode.instructions.empty()) {
    found.push_back({"EmptyProgram", "the program has no instructions", header});
  }
  check_count("ProgramTooLarge", bytecode.instructions.size(), kMaxInstructions, "instructions",
              places.size() > kMaxInstructions ? places[kMaxInstructions] : header);
  check_count("TooManyArguments", bytecode.arguments.size(), kMaxArguments, "arguments", header);
  check_count("TooManyLocals", bytecode.locals.size(), kMaxLocals, "locals", header);
  if (bytecode.max_stack < 1 || bytecode.max_stack > kMaxStack) {
    found.push_back(
        {"InvalidMaxStack",
         fmt::format("max stack is {}, and must be 1 to {}", bytecode.max_stack, kMaxStack),
         header});
  }
  return found;
}

/// What all paths bring to an instruction.
struct FlowState {
  std::vector<VmType> stack{};
  std::bitset<kMaxLocals> stored{};
};

/// Follows every path of a program whose counts are in range.
class FlowCheck {
 public:
  FlowCheck(const Bytecode& bytecode, std::span<const Place> places)
      : bytecode_(bytecode), places_(places), states_(bytecode.instructions.size()) {
    reach(0, {});
    while (!pending_.empty()) {
      const std::size_t pc = pending_.back();
      pending_.pop_back();
      const bool followed = follow(pc, *states_[pc]);
      all_followed_ = all_followed_ && followed;
    }
  }

  std::uint32_t deepest() const { return static_cast<std::uint32_t>(deepest_); }

  std::vector<Diagnostic> violations() const {
    std::vector<Diagnostic> found;
    for (const auto& [key, fault] : faults_) found.push_back(fault);
    const std::size_t last = bytecode_.instructions.size() - 1;
    const Opcode ending = bytecode_.instructions[last].opcode;
    if (ending != Opcode::Jump && ending != Opcode::ReturnF64) {
      found.push_back({"Fallthrough", "control can run past the last instruction", place_of(last),
                       "end the program with Jump or ReturnF64"});
    }
    // After a path has been cut short, the remaining rules would only echo its fault.
    if (!all_followed_) return found;
    if (!returns_)
      found.push_back({"MissingReturn", "no ReturnF64 can be reached", place_of(last)});
    for (std::size_t pc = 1; pc <= last; ++pc) {
      if (states_[pc] || !states_[pc - 1]) continue;
      found.push_back({"UnreachableInstruction", "no path reaches this instruction", place_of(pc)});
    }
    if (bytecode_.max_stack != deepest_) {
      found.push_back({"MaxStackMismatch",
                       fmt::format("max stack is {}, but the greatest depth is {}",
                                   bytecode_.max_stack, deepest_),
                       place_of(deepest_at_)});
    }
    return found;
  }

 private:
  Place place_of(std::size_t pc) const {
    return pc < places_.size() ? places_[pc]
                               : Place{.description = fmt::format("instruction {}", pc)};
  }

  /// Gives false, for a caller whose path ends here.
  bool fault(std::size_t pc, const char* code, const std::string& message) {
    const std::string_view name = info(bytecode_.instructions[pc].opcode).name;
    faults_.try_emplace({pc, code},
                        Diagnostic{code, fmt::format("{} {}", name, message), place_of(pc)});
    return false;
  }

  void reach(std::size_t pc, const FlowState& state) {
    if (pc >= states_.size()) return;
    std::optional<FlowState>& known = states_[pc];
    if (!known) {
      known = state;
    } else if (known->stack != state.stack) {
      fault(pc, "StackJoinMismatch",
            fmt::format("is reached with the stack {} on one path and {} on another",
                        describe_stack(known->stack), describe_stack(state.stack)));
      return;
    } else if ((known->stored & state.stored) != known->stored) {
      known->stored &= state.stored;
    } else {
      return;
    }
    pending_.push_back(pc);
  }

  bool check_immediate(std::size_t pc) {
    const VmInstruction& instruction = bytecode_.instructions[pc];
    const auto check = [&](const char* code, const char* what, std::size_t count) {
      return instruction.immediate < count ||
             fault(pc, code,
                   fmt::format("names {} {}, but the program has {}", what, instruction.immediate,
                               count));
    };
    switch (info(instruction.opcode).immediate) {
      case Immediate::Argument:
        return check("InvalidArgument", "argument", bytecode_.arguments.size());
      case Immediate::Local: return check("InvalidLocal", "local", bytecode_.locals.size());
      case Immediate::Target: return check("InvalidBranchTarget", "instruction", states_.size());
      default: return true;
    }
  }

  bool pop(std::size_t pc, std::vector<VmType>& stack, const std::vector<VmType>& wanted) {
    const bool enough = stack.size() >= wanted.size();
    if (!enough || !std::equal(wanted.rbegin(), wanted.rend(), stack.rbegin())) {
      return fault(pc, enough ? "StackTypeMismatch" : "StackUnderflow",
                   fmt::format("takes {}, but the stack is {}", describe_stack(wanted),
                               describe_stack(stack)));
    }
    stack.resize(stack.size() - wanted.size());
    return true;
  }

  bool apply(std::size_t pc, FlowState& state) {
    const auto [opcode, immediate] = bytecode_.instructions[pc];
    switch (opcode) {
      case Opcode::LoadArg: state.stack.push_back(bytecode_.arguments[immediate]); return true;
      case Opcode::LoadLocal:
        if (!state.stored[immediate]) {
          fault(pc, "LocalUninitialized",
                fmt::format("reads local {}, which some path has not stored", immediate));
        }
        state.stack.push_back(bytecode_.locals[immediate]);
        return true;
      case Opcode::StoreLocal:
        state.stored[immediate] = true;
        return pop(pc, state.stack, {bytecode_.locals[immediate]});
      default:
        if (!pop(pc, state.stack, info(opcode).pops)) return false;
        for (const VmType type : info(opcode).pushes) state.stack.push_back(type);
        return true;
    }
  }

  bool follow(std::size_t pc, FlowState state) {
    if (!check_immediate(pc) || !apply(pc, state)) return false;
    if (state.stack.size() > deepest_) {
      deepest_ = state.stack.size();
      deepest_at_ = pc;
    }
    const auto [opcode, immediate] = bytecode_.instructions[pc];
    if (info(opcode).immediate == Immediate::Target) reach(immediate, state);
    if (opcode == Opcode::ReturnF64) {
      returns_ = true;
      if (!state.stack.empty()) {
        fault(pc, "ReturnStackMismatch",
              fmt::format("leaves {} under its result", describe_stack(state.stack)));
      }
    } else if (opcode != Opcode::Jump) {
      reach(pc + 1, state);
    }
    return true;
  }

  const Bytecode& bytecode_;
  std::span<const Place> places_;
  std::vector<std::optional<FlowState>> states_;
  std::vector<std::size_t> pending_;
  std::map<std::pair<std::size_t, std::string>, Diagnostic> faults_;
  std::size_t deepest_ = 0;
  std::size_t deepest_at_ = 0;
  bool returns_ = false;
  bool all_followed_ = true;
};

}  // namespace

void verify_bytecode(const Bytecode& bytecode, std::span<const Place> places) {
  std::vector<Diagnostic> found = check_header(bytecode, places);
  if (found.empty()) found = FlowCheck(bytecode, places).violations();
  if (!found.empty()) throw Refusal(std::move(found));
}

std::uint32_t deepest_stack(const Bytecode& bytecode) {
  const bool too_large =
      bytecode.instructions.size() > kMaxInstructions || bytecode.locals.size() > kMaxLocals;
  return too_large ? 0 : FlowCheck(bytecode, {}).deepest();
}

}  // namespace stagecraft::corevm
