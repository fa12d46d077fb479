// Calls, branches and exceptions. The guest's depth is not the native stack's.
#include <algorithm>
#include <ranges>

#include "lift/intrinsics.h"
#include "lift/run/instance.h"

namespace stagecraft::lift {
namespace {

constexpr std::size_t kMostFrames = 100'000;
constexpr std::size_t kMostSlots = std::size_t{1} << 24;

}  // namespace

SlotList Instance::call(std::uint32_t function, std::span<const Slot> arguments) {
  return execute({.opcode = Opcode::Call, .index = function}, arguments);
}

SlotList Instance::execute(const WasmInstruction& instruction, std::span<const Slot> operands) {
  const FunctionType type = instruction_type(module_, instruction).value_or(FunctionType{});
  return run(translate_straight(std::span(&instruction, 1), type), operands);
}

SlotList Instance::run(const Routine& routine, std::span<const Slot> arguments) {
  const std::size_t base = height_;
  const std::size_t outer = std::exchange(outer_frames_, frames_.size());
  const auto leave = [&] {
    frames_.resize(std::exchange(outer_frames_, outer));
    height_ = base;
  };
  try {
    stack_.resize(std::max(stack_.size(), height_ += arguments.size()));
    std::ranges::copy(arguments, stack_.data() + base);
    enter(routine);
    while (frames_.size() > outer_frames_) run_frame();
  } catch (...) {
    backtrace_.clear();
    for (const Frame& frame : frames_ | std::views::reverse) {
      const bool has_begun = frame.next != frame.routine->steps.data();
      if (has_begun && frame.next[-1].offset != 0) backtrace_.push_back(frame.next[-1].offset);
    }
    leave();
    throw;
  }
  leave();
  return {stack_.data() + base, stack_.data() + base + routine.results};
}

void Instance::enter(const Routine& routine) {
  const std::size_t base = height_ - routine.parameters;
  const std::size_t needed = base + routine.frame_size;
  if (frames_.size() == kMostFrames || needed > kMostSlots) {
    throw Exhaustion("call stack exhausted");
  }
  if (needed > stack_.size()) stack_.resize(needed);
  std::fill_n(stack_.data() + height_, routine.locals - routine.parameters, Slot{});
  spend(routine.locals / 8);
  height_ = base + routine.locals;
  frames_.push_back({&routine, routine.steps.data(), base});
}

void Instance::invoke(std::uint32_t function) {
  const WasmImport* import = module_.import_of(function);
  const FunctionType& type = module_.type_of(function);
  if (import != nullptr) {
    const std::size_t base = height_ - type.parameters.size();
    std::optional<SlotList> results;
    try {
      results = host_(*this, function, {stack_.data() + base, stack_.data() + height_});
    } catch (const Thrown& thrown) {
      return raise(thrown.reference);
    }
    if (results) {
      std::ranges::copy(*results, stack_.data() + base);
      height_ = base + results->size();
      return;
    }
    if (!is_intrinsic(*import)) {
      throw Trap("it calls the import " + module_.function_name(function));
    }
  }
  std::unique_ptr<Routine>& routine = routines_[function];
  if (!routine && import == nullptr) {
    routine = std::make_unique<Routine>(translate_function(module_, module_.functions[function]));
  } else if (!routine) {
    const Bytes code = substitute_for(module_, function).code;
    std::vector<WasmInstruction> instructions;
    for (Cursor in(code); !in.at_end();) instructions.push_back(read_instruction(in));
    routine = std::make_unique<Routine>(translate_straight(instructions, type));
  }
  enter(*routine);
}

std::uint32_t Instance::function_in_table(const RoutineStep& step, Bits slot) const {
  const std::vector<Bits>& table = tables[step.second];
  if (slot >= table.size()) throw Trap("undefined element");
  if (table[slot] == 0) throw Trap("uninitialized element");
  const auto function = static_cast<std::uint32_t>(table[slot] - 1);
  if (module_.type_of(function) != module_.signatures[step.index]) {
    throw Trap("indirect call type mismatch");
  }
  return function;
}

void Instance::raise(Slot reference) {
  if (reference.low == 0) throw Trap("null exception reference");
  const Exception& thrown = exception(reference);
  for (; frames_.size() > outer_frames_; frames_.pop_back()) {
    Frame& frame = frames_.back();
    const Routine& routine = *frame.routine;
    for (auto region = frame.next[-1].region; region != 0;
         region = routine.regions[region].parent) {
      for (const Handler& handler : routine.regions[region].handlers) {
        if (handler.tag && handler.tag != thrown.tag) continue;
        const Landing& landing = routine.landings[handler.landing];
        height_ = frame.base + landing.height;
        if (handler.tag) {
          for (const Slot value : thrown.values) stack_[height_++] = value;
        }
        if (handler.gives_reference) stack_[height_++] = reference;
        if (handler.saved_in) stack_[frame.base + *handler.saved_in] = reference;
        frame.next = &routine.steps[landing.step];
        return;
      }
    }
  }
  throw Thrown(reference);
}

/// Runs until another frame may be on top.
void Instance::run_frame() {
  using enum Opcode;
  using Kind = RoutineStep::Kind;
  Frame& frame = frames_.back();
  const Routine& routine = *frame.routine;
  Slot* const locals = stack_.data() + frame.base;
  Slot* top = stack_.data() + height_;
  const auto save = [&] { height_ = static_cast<std::size_t>(top - stack_.data()); };
  const auto keep = [&](std::uint32_t height, std::uint32_t count) {
    const Slot* from = top - count;
    top = locals + height;
    for (std::uint32_t i = 0; i < count; ++i) *top++ = from[i];
  };
  const auto branch = [&](std::uint32_t index) {
    const Landing& landing = routine.landings[index];
    keep(landing.height, landing.arity);
    frame.next = &routine.steps[landing.step];
  };
  while (true) {
    const RoutineStep& step = *frame.next++;
    if (steps_left == 0) spend(1);
    --steps_left;
    // clang-format off
    switch (step.kind) {
      case Kind::Constant: *top++ = step.immediate; continue;
      case Kind::Unary: top[-1].low = step.scalar(top[-1].low, 0); continue;
      case Kind::Binary: --top; top[-1].low = step.scalar(top[-1].low, top->low); continue;
      case Kind::Load:
        top[-1].low = load(top[-1].low + step.index, step.width);
        if (step.scalar != nullptr) top[-1].low = step.scalar(top[-1].low, 0);
        continue;
      case Kind::Store: top -= 2; store(top->low + step.index, step.width, top[1].low); continue;
      case Kind::Vector: save(); return run_vector(step);
      case Kind::ByOpcode: break;
    }
    switch (step.opcode) {
      case LocalGet: *top++ = locals[step.index]; break;
      case LocalSet: locals[step.index] = *--top; break;
      case LocalTee: locals[step.index] = top[-1]; break;
      case GlobalGet: *top++ = globals[step.index]; break;
      case GlobalSet:
        globals[step.index] = *--top;
        if (step.index == module_.stack_pointer) {
          lowest_stack_pointer = std::min(lowest_stack_pointer, top->low);
        }
        break;
      case Drop: --top; break;
      case Select: case SelectTyped: top -= 2; if (top[1].low == 0) top[-1] = *top; break;
      case If: if ((--top)->low == 0) branch(step.index); break;
      case BrIf: if ((--top)->low != 0) branch(step.index); break;
      case Br: branch(step.index); break;
      case BrTable:
        branch(routine.switches[step.index + std::min<Bits>((--top)->low, step.second - 1)]);
        break;
      case Return: keep(0, routine.results); save(); return frames_.pop_back();
      case Call: save(); return invoke(step.index);
      case CallIndirect: --top; save(); return invoke(function_in_table(step, top->low));
      case Throw: {
        const auto& type = module_.signatures[module_.tags[step.index].signature];
        return raise(make_exception({step.index, {top - type.parameters.size(), top}}));
      }
      case ThrowRef: return raise(top[-1]);
      case Rethrow: return raise(locals[step.index]);
      case Unreachable: throw Trap("unreachable");
      default: save(); return run_on_state(step);
    }
    // clang-format on
  }
}

}  // namespace stagecraft::lift
