#include "lift/run/routine.h"

#include <fmt/core.h>

#include <algorithm>

#include "lift/validator.h"

namespace stagecraft::lift {
namespace {

std::uint32_t size_of(const auto& list) { return static_cast<std::uint32_t>(list.size()); }

RoutineStep plain_step(const WasmInstruction& instruction) {
  using enum RoutineStep::Kind;
  const OpcodeInfo& info = instruction.info();
  const Opcode opcode = instruction.opcode;
  RoutineStep step{.width = info.width,
                   .opcode = opcode,
                   .index = instruction.index,
                   .second = instruction.second,
                   .offset = instruction.offset,
                   .immediate = {instruction.bits, instruction.high_bits}};
  if (static_cast<unsigned>(opcode) >> 8 == 0xfd) {
    step.kind = Vector;
  } else if (info.width > 0) {
    step.kind = info.type.results.empty() ? Store : Load;
    if (info.text.ends_with("_s")) {
      step.scalar =
          scalar_operation(fmt::format("{}.extend{}_s", info.text.substr(0, 3), 8 * info.width));
    }
  } else if (info.text.ends_with(".const") || opcode == Opcode::RefNull) {
    step.kind = Constant;
  } else if (info.is_plain || opcode == Opcode::RefIsNull) {
    step.scalar = scalar_operation(info.is_plain ? info.text : "i64.eqz");
    if (step.scalar != nullptr) step.kind = info.type.parameters.size() == 2 ? Binary : Unary;
  }
  return step;
}

class RoutineBuilder {
 public:
  RoutineBuilder(const Module& module, const WasmFunction& function)
      : module_(module), function_(function) {}

  Routine run() {
    const FunctionType& type = module_.signatures[function_.signature];
    out_.parameters = size_of(type.parameters);
    out_.results = size_of(type.results);
    first_saved_ = out_.parameters + size_of(function_.locals);
    out_.locals = first_saved_;
    for (Cursor code = code_of(function_); !code.at_end();) {
      if (read_instruction(code).opcode == Opcode::Try) ++out_.locals;
    }
    const std::vector<std::uint32_t> heights = stack_heights(module_, function_);
    // A handler may put one value more above a block than its label then holds.
    out_.frame_size = out_.locals + std::ranges::max(heights) + 1;
    labels_.push_back({.landing = add_landing(out_.locals, out_.results)});
    Cursor code = code_of(function_);
    for (const std::uint32_t height : heights) add(read_instruction(code), out_.locals + height);
    out_.steps.push_back({.opcode = Opcode::Return});
    return std::move(out_);
  }

 private:
  struct Label {
    Opcode opcode = Opcode::Block;
    std::uint32_t landing = 0;
    std::uint32_t region = 0;                  ///< Of the code that is directly inside.
    std::optional<std::uint32_t> otherwise{};  ///< The landing of an if whose test fails.
    std::uint32_t try_region = 0;
    std::uint32_t saved_in = 0;
  };

  std::uint32_t add_landing(std::uint32_t height, std::size_t arity) {
    const auto kept = static_cast<std::uint32_t>(arity);
    out_.landings.push_back({size_of(out_.steps), height, kept});
    out_.frame_size = std::max(out_.frame_size, height + kept + 1);
    return size_of(out_.landings) - 1;
  }

  void land(std::uint32_t landing) { out_.landings[landing].step = size_of(out_.steps); }
  Label& label(std::uint32_t depth) { return labels_[labels_.size() - 1 - depth]; }
  void jump(Opcode opcode, std::uint32_t landing) {
    out_.steps.push_back({.opcode = opcode, .index = landing});
  }

  void open(const WasmInstruction& instruction, std::uint32_t height) {
    const Opcode opcode = instruction.opcode;
    const FunctionType type = instruction.block.in(module_);
    const std::uint32_t floor = height - size_of(type.parameters);
    const auto& carried = opcode == Opcode::Loop ? type.parameters : type.results;
    Label added{opcode, add_landing(floor, carried.size()), label(0).region};
    if (opcode == Opcode::If) {
      added.otherwise = add_landing(height, 0);
      jump(opcode, *added.otherwise);
    }
    if (opcode == Opcode::Try || opcode == Opcode::TryTable) {
      Region region{added.region};
      for (const CatchClause& clause : instruction.catches) {
        region.handlers.push_back(
            {clause.tag, clause.gives_reference, label(clause.label).landing});
      }
      added.try_region = added.region = size_of(out_.regions);
      if (opcode == Opcode::Try) added.saved_in = first_saved_++;
      out_.regions.push_back(region);
    }
    labels_.push_back(added);
  }

  /// An else, a catch or a catch_all.
  void next_arm(const WasmInstruction& instruction, std::uint32_t height) {
    Label& top = label(0);
    jump(Opcode::Br, top.landing);
    if (top.otherwise) return land(*std::exchange(top.otherwise, std::nullopt));
    const std::uint32_t floor = out_.landings[top.landing].height;
    Handler handler{.landing = add_landing(floor, height - floor), .saved_in = top.saved_in};
    if (instruction.opcode == Opcode::Catch) handler.tag = instruction.index;
    out_.regions[top.try_region].handlers.push_back(handler);
    top.region = out_.regions[top.try_region].parent;
  }

  void close(const WasmInstruction& instruction) {
    const Label top = label(0);
    labels_.pop_back();
    if (top.otherwise) land(*top.otherwise);
    if (top.opcode != Opcode::Loop) land(top.landing);
    if (instruction.opcode == Opcode::Delegate) {
      out_.regions[top.try_region].parent = label(instruction.index).region;
    }
  }

  void add(const WasmInstruction& instruction, std::uint32_t height) {
    using enum Opcode;
    RoutineStep step = plain_step(instruction);
    step.region = label(0).region;
    // clang-format off
    switch (instruction.opcode) {
      case Nop: return;
      case Block: case Loop: case If: case Try: case TryTable: return open(instruction, height);
      case Else: case Catch: case CatchAll: return next_arm(instruction, height);
      case End: case Delegate: return close(instruction);
      case Br: case BrIf: step.index = label(step.index).landing; break;
      case Rethrow: step.index = label(step.index).saved_in; break;
      case BrTable:
        step.index = size_of(out_.switches);
        step.second = size_of(instruction.labels);
        for (const auto depth : instruction.labels) out_.switches.push_back(label(depth).landing);
        break;
      default: break;
    }
    // clang-format on
    out_.steps.push_back(step);
  }

  const Module& module_;
  const WasmFunction& function_;
  Routine out_;
  std::vector<Label> labels_;
  std::uint32_t first_saved_ = 0;
};

}  // namespace

Routine translate_function(const Module& module, const WasmFunction& function) {
  return RoutineBuilder(module, function).run();
}

Routine translate_straight(std::span<const WasmInstruction> code, const FunctionType& type) {
  Routine routine{size_of(type.parameters), size_of(type.results)};
  routine.locals = routine.parameters;
  std::ranges::transform(code, std::back_inserter(routine.steps), plain_step);
  for (RoutineStep& step : routine.steps) step.offset = 0;
  routine.frame_size = routine.parameters + routine.results + size_of(routine.steps);
  routine.steps.push_back({.opcode = Opcode::Return});
  return routine;
}

}  // namespace stagecraft::lift
