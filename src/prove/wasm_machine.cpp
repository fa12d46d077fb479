#include "prove/wasm_machine.h"

#include <memory>

#include "prove/scalars.h"
#include "prove/wasm_code.h"

namespace stagecraft::prove {
namespace {

using lift::Opcode;

constexpr std::size_t kMostWasmFrames = 5'000, kMostSharedWasmFrames = 300;
constexpr Bits kMostImageBytes = Bits{1} << 28;
constexpr Bits kHostTag = UINT32_MAX;

class WasmMachine {
 public:
  WasmMachine(World& world, std::uint32_t function, TermList arguments, unsigned depth)
      : world_(world), function_(function), arguments_(std::move(arguments)), depth_(depth) {}

  Stop run(Term state, Path& path) {
    path_ = &path;
    frames_.clear();
    state == nullptr ? start() : resume(state);
    for (;;) {
      t_.check_limits();
      has_rejoined_ = false;
      Frame& frame = frames_.back();
      execute(frame.routine->code.operations[frame.next++]);
      const Frame& top = frames_.back();
      const Operation& next = top.routine->code.operations[top.next];
      const bool is_open = top.is_dynamic || frames_.size() <= shared_frames_;
      if (!has_rejoined_ && (!is_open || next.ways_in < 2)) continue;
      // A run that never ends has no ending to tell of it.
      if (next.is_loop_head && decide(store_.has_strayed)) world_.endings.stuck(kStrayCause);
      if (next.is_loop_head) store_.has_strayed = t_.truth(false);
      return suspend();
    }
  }

 private:
  struct Routine {
    WasmCode code;
    /// Of the stack below each block. It is the same on every path, and noted on the first.
    std::vector<std::size_t> heights = std::vector<std::size_t>(code.operations.size());
  };

  struct Frame {
    std::uint32_t function = 0;
    Routine* routine = nullptr;
    std::uint32_t next = 0;
    Bits known_arguments = 0;  ///< A hash of them.
    TermList locals{};
    TermList stack{};
    bool is_dynamic = false;  ///< Until it is, its loops simply run.
  };

  Routine* routine(std::uint32_t function) {
    if (!routines_.contains(function))
      routines_.emplace(function, Routine{WasmCode(module_, function)});
    return &routines_.at(function);
  }

  // States.

  void start() {
    store_ = world_.initial;
    shared_frames_ = 0;
    if (module_.import_of(function_) != nullptr)
      world_.endings.unmodelled("an entry that is an import");
    enter(function_, arguments_);
  }

  void resume(Term state) {
    store_ = {state->at(0)->operands,
              state->at(1)->operands,
              state->at(2),
              {state->at(3), state->at(4)},
              state->at(5)};
    for (std::size_t at = 7; at < state->operands.size(); at += 2) {
      const auto function = static_cast<std::uint32_t>(state->at(at - 1)->bits);
      const Term saved = state->at(at), place = saved->at(0)->at(0);
      Frame& frame = frames_.emplace_back(Frame{function,
                                                routine(function),
                                                static_cast<std::uint32_t>(place->at(1)->bits),
                                                place->at(2)->bits,
                                                {},
                                                saved->at(1)->operands,
                                                true});
      frame.locals.resize(frame.routine->code.locals.size());
      for (std::size_t i = 2; i < saved->operands.size(); i += 2)
        frame.locals[saved->at(i)->bits - 2] = saved->at(i + 1);
    }
    shared_frames_ = frames_.size();
  }

  Stop suspend() {
    TermList state{t_.tuple(store_.memories), t_.tuple(store_.globals), store_.pages,
                   store_.log.trace,          store_.log.calls,         store_.has_strayed};
    for (const Frame& frame : frames_) {
      TermList saved{t_.key(t_.tuple({t_.number(32, frame.function), t_.number(32, frame.next),
                                      t_.number(64, frame.known_arguments)})),
                     t_.tuple(frame.stack)};
      // A caller may go on in a handler, too.
      const std::uint32_t position = frame.next - (&frame == &frames_.back() ? 0 : 1);
      for (std::size_t local = 0; local < frame.locals.size(); ++local) {
        if (frame.routine->code.is_live(position, local))
          saved.insert(saved.end(), {t_.label(2 + local), frame.locals[local]});
      }
      state.insert(state.end(), {t_.label(frame.function), t_.tuple(std::move(saved))});
    }
    return {t_.tuple(std::move(state)), mix(frames_.back().function, frames_.back().next)};
  }

  bool decide(Term condition) {
    if (!condition->is_constant()) shared_frames_ = frames_.size();
    return path_->decide(condition);
  }

  /// One path for each run of equal items. An index past the end takes the last.
  template <class Item>
  Item choose(Term index, const std::vector<Item>& items) {
    if (index->is_constant()) return items[std::min<Bits>(index->bits, items.size() - 1)];
    path_->wish(index, items.size() + 1);
    std::vector<Bits> starts;
    for (std::size_t i = 0; i < items.size(); ++i) {
      if (i == 0 || items[i] != items[i - 1]) starts.push_back(i);
    }
    shared_frames_ = frames_.size();
    return items[starts[path_->search(t_, index, starts)]];
  }

  // The stack.

  void push(Term value) {
    frames_.back().stack.push_back(value);
    frames_.back().is_dynamic |= !value->is_static();
  }

  Term pop() {
    const Term value = frames_.back().stack.back();
    frames_.back().stack.pop_back();
    return value;
  }

  TermList pop(std::size_t count) {
    TermList& stack = frames_.back().stack;
    TermList values(stack.end() - static_cast<std::ptrdiff_t>(count), stack.end());
    stack.resize(stack.size() - count);
    return values;
  }

  /// A reference is a tuple: the key of its exception's tag, or of nothing, then the values.
  Term null_reference() { return t_.tuple({t_.key(t_.absent())}); }

  // Instructions.

  void execute(const Operation& operation) {
    const lift::WasmInstruction& instruction = operation.instruction;
    Frame& frame = frames_.back();
    const auto open_block = [&] {
      frame.routine->heights[frame.next - 1] = frame.stack.size() - operation.takes;
    };
    switch (instruction.opcode) {
      case Opcode::Unreachable: return finish({WasmExit::Way::Trapped});
      case Opcode::Nop: return;
      case Opcode::Block:
      case Opcode::Loop:
      case Opcode::TryTable: return open_block();
      case Opcode::If: {
        const bool is_taken = decide(t_.nonzero(pop()));
        open_block();
        if (!is_taken) frame.next = operation.otherwise;
        return;
      }
      case Opcode::End:
        return frame.next == frame.routine->code.operations.size() ? branch(kBody) : void();
      case Opcode::Else:
      case Opcode::Br: return branch(operation.labels[0]);
      case Opcode::BrIf: return decide(t_.nonzero(pop())) ? branch(operation.labels[0]) : void();
      case Opcode::BrTable: return branch(choose(pop(), operation.labels));
      case Opcode::Return: return branch(kBody);
      case Opcode::Call: return call(instruction.index);
      case Opcode::CallIndirect: return call_indirect(instruction);
      case Opcode::Throw:
        return raise(
            instruction.index,
            pop(module_.signatures[module_.tags[instruction.index].signature].parameters.size()));
      case Opcode::ThrowRef: {
        const Term thrown = pop();
        if (thrown == null_reference()) return finish({WasmExit::Way::Trapped});
        return raise(thrown->at(0)->at(0)->bits,
                     {thrown->operands.begin() + 1, thrown->operands.end()});
      }
      case Opcode::RefNull: return push(null_reference());
      case Opcode::RefIsNull: return push(t_.number(32, pop() == null_reference() ? 1 : 0));
      case Opcode::Drop: return void(pop());
      case Opcode::Select:
      case Opcode::SelectTyped: {
        const Term condition = t_.nonzero(pop()), otherwise = pop(), then = pop();
        if (then->width == 0 || base_of(then) != base_of(otherwise))
          return push(decide(condition) ? then : otherwise);
        // A choice between two constants may be a branch of the guest.
        if (world_.is_interpreter && !then->has(kInput) && !otherwise->has(kInput))
          return push(decide(condition) ? then : otherwise);
        const Term base = base_of(then) != nullptr ? base_of(then) : t_.like(then, 0);
        return push(t_.add(base, t_.ite(condition, t_.sub(then, base), t_.sub(otherwise, base))));
      }
      case Opcode::LocalGet: return push(frame.locals[instruction.index]);
      case Opcode::LocalSet: frame.locals[instruction.index] = pop(); return;
      case Opcode::LocalTee: frame.locals[instruction.index] = frame.stack.back(); return;
      case Opcode::GlobalGet:
      case Opcode::GlobalSet:
        if (store_.globals[instruction.index]->kind == Kind::Absent) break;
        if (instruction.opcode == Opcode::GlobalGet) return push(store_.globals[instruction.index]);
        store_.globals[instruction.index] = pop();
        return;
      case Opcode::I32Const:
      case Opcode::F32Const: return push(t_.number(32, instruction.bits));
      case Opcode::I64Const:
      case Opcode::F64Const: return push(t_.number(64, instruction.bits));
      case Opcode::MemorySize: return push(store_.pages);
      case Opcode::MemoryGrow:
        if (!world_.can_grow) break;
        return grow();
      case Opcode::MemoryFill:
      case Opcode::MemoryCopy: return write_in_bulk(instruction.opcode);
      default:
        if (!instruction.info().is_plain || instruction.opcode >= Opcode::MemoryInit) break;
        return instruction.info().width > 0 ? access(instruction) : compute(instruction.info());
    }
    world_.endings.unmodelled("`" + std::string(instruction.info().text) + "` in " +
                              module_.function_name(frame.function));
  }

  void compute(const lift::OpcodeInfo& info) {
    const TermList in = pop(info.type.parameters.size());
    const Computed computed = encode_instruction(t_, info.text, in.front(), in.back());
    if (computed.value == nullptr) world_.endings.unmodelled("`" + std::string(info.text) + "`");
    for (const auto& fault : computed.faults) {
      if (decide(fault.first)) finish({WasmExit::Way::Trapped});
    }
    const unsigned width = computed.value->width;
    if (!computed.is_rounded || !world_.chooses_nans) return push(computed.value);
    push(t_.make(Kind::Loose, width, 0, {computed.value, path_->choice(width)}));
  }

  void access(const lift::WasmInstruction& instruction) {
    const lift::OpcodeInfo& info = instruction.info();
    const Term stored = info.type.results.empty() ? pop() : nullptr;
    const Term size = t_.number(64, info.width);
    const Location at =
        world_.locate(*path_, store_, {pop(), instruction.index, size, stored != nullptr});
    if (stored == nullptr) {
      const Term loaded =
          t_.load(world_.view(*path_, store_, at, size), at.offset, 8U * info.width);
      return push(t_.resize(loaded, width_of(info.type.results[0]), info.text.ends_with("_s")));
    }
    Term& memory = store_.memories[at.region];
    memory = t_.store(memory, at.offset, t_.resize(stored, 8U * info.width));
  }

  void write_in_bulk(Opcode opcode) {
    const Term count = pop(), from = pop(), size = t_.resize(count, 64);
    const Location to = world_.locate(*path_, store_, {pop(), 0, size, true, true});
    Term bytes = t_.repeat(t_.store(t_.zeros(), t_.number(32, 0), t_.resize(from, 8)), 1);
    if (opcode == Opcode::MemoryCopy) {
      const Location source = world_.locate(*path_, store_, {from, 0, size, false, true});
      bytes =
          t_.shifted(world_.view(*path_, store_, source, size), t_.sub(source.offset, to.offset));
    }
    store_.memories[to.region] = t_.patch(store_.memories[to.region], to.offset, count, bytes);
  }

  void grow() {
    const Term more = pop(), before = store_.pages;
    const Term most = t_.number(64, module_.memory->limits.maximum.value_or(lift::kMaxPages));
    const Term fits = t_.at_most(t_.add(t_.resize(before, 64), t_.resize(more, 64)), most);
    store_.pages = t_.ite(fits, t_.add(before, more), before);
    push(t_.ite(fits, before, t_.like(before, ~Bits{0})));
  }

  // Control.

  void branch(std::uint32_t label) {
    if (label != kBody)
      return land(label, pop(frames_.back().routine->code.operations[label].carries));
    const TermList results = pop(module_.type_of(frames_.back().function).results.size());
    if (frames_.size() == 1) finish({.values = results});
    pop_frame();
    for (const Term result : results) push(result);
  }

  void land(std::uint32_t label, const TermList& values) {
    Frame& frame = frames_.back();
    frame.stack.resize(frame.routine->heights[label]);
    frame.next = frame.routine->code.operations[label].landing;
    for (const Term value : values) push(value);
  }

  void call_indirect(const lift::WasmInstruction& instruction) {
    if (world_.table.empty() || instruction.second != 0)
      world_.endings.unmodelled("a call through a table that can change");
    std::vector<std::optional<std::uint32_t>> callees = world_.table;
    for (auto& callee : callees) {
      if (callee && module_.type_of(*callee) != module_.signatures[instruction.index])
        callee.reset();
    }
    callees.emplace_back();
    const std::optional<std::uint32_t> callee = choose(pop(), callees);
    callee ? call(*callee) : finish({WasmExit::Way::Trapped});
  }

  void call(std::uint32_t function) {
    const TermList arguments = pop(module_.type_of(function).parameters.size());
    if (module_.import_of(function) == nullptr) return enter(function, arguments);
    shared_frames_ = frames_.size();
    const WasmExit exit = world_.call_import(*path_, store_, function, arguments);
    if (exit.way == WasmExit::Way::Threw) return raise(kHostTag, exit.values);
    for (const Term result : exit.values) push(result);
  }

  void enter(std::uint32_t function, const TermList& arguments) {
    Frame callee{.function = function, .routine = routine(function), .locals = arguments};
    for (const Term argument : arguments) {
      callee.is_dynamic |= !argument->is_static();
      if (argument->is_static() && world_.is_interpreter)
        callee.known_arguments = mix(callee.known_arguments, argument->id);
    }
    const auto alike =
        std::ranges::count_if(std::span(frames_).first(shared_frames_), [&](const Frame& frame) {
          return frame.function == function && frame.known_arguments == callee.known_arguments;
        });
    if (alike >= depth_ || shared_frames_ > kMostSharedWasmFrames ||
        frames_.size() > kMostWasmFrames)
      world_.endings.halt(status::kTooDeep);
    for (const lift::ValueType type : module_.functions[function].locals) {
      if (type == lift::ValueType::V128) world_.endings.unmodelled("vectors");
      callee.locals.push_back(lift::is_number(type) ? t_.number(width_of(type), 0)
                                                    : null_reference());
    }
    frames_.push_back(std::move(callee));
  }

  void pop_frame() {
    has_rejoined_ = has_rejoined_ || frames_.size() <= shared_frames_;
    frames_.pop_back();
    shared_frames_ = std::min(shared_frames_, frames_.size());
  }

  void raise(Bits tag, const TermList& values) {
    for (; !frames_.empty(); pop_frame()) {
      const std::vector<Operation>& code = frames_.back().routine->code.operations;
      for (std::uint32_t at = code[frames_.back().next - 1].parent; at != kBody;
           at = code[at].parent) {
        const std::vector<lift::CatchClause>& clauses = code[at].instruction.catches;
        const auto clause = std::ranges::find_if(
            clauses, [&](const auto& each) { return !each.tag || *each.tag == tag; });
        if (clause == clauses.end()) continue;
        if (clause->tag) std::ranges::for_each(values, [&](Term value) { push(value); });
        if (clause->gives_reference) {
          TermList parts = values;
          parts.insert(parts.begin(), t_.key(t_.number(32, tag)));
          push(t_.tuple(std::move(parts)));
        }
        return branch(code[at].labels[clause - clauses.begin()]);
      }
    }
    finish({WasmExit::Way::Threw, values,
            tag == kHostTag ? std::nullopt : std::optional(static_cast<std::uint32_t>(tag))});
  }

  [[noreturn]] void finish(const WasmExit& exit) {
    world_.finish(*path_, store_, exit);
    throw std::logic_error("a run went on after its end");
  }

  World& world_;
  Terms& t_ = world_.t;
  const lift::Module& module_ = world_.module;
  std::uint32_t function_;
  TermList arguments_;
  unsigned depth_;
  std::map<std::uint32_t, Routine> routines_;

  Path* path_ = nullptr;
  WasmStore store_;
  std::vector<Frame> frames_;
  std::size_t shared_frames_ = 0;  ///< Other paths may have these too.
  bool has_rejoined_ = false;      ///< It has left such a frame.
};

}  // namespace

Term World::view(Path& path, const WasmStore& store, const Location& location, Term size) {
  Term memory = store.memories[location.region];
  if (location.region != 0) return memory;
  const Term address = location.offset;
  const std::optional<Bits> example = path.example(address);
  for (const auto& [first, end] : constants) {
    // An address in static data is likely to be a pc.
    if (example && *example >= first && *example < end)
      path.wish(address, std::min<Bits>(end - first + 2, 1 << 16));
    if (address->low >= first && address->high + size->high <= end) return image;
    if (address->low >= end || address->high + size->high <= first) continue;
    memory = t.patch(memory, t.number(32, first), t.number(32, end - first), image);
  }
  return memory;
}

Machine wasm_machine(World& world, std::uint32_t function, TermList arguments, unsigned depth) {
  return std::bind_front(&WasmMachine::run, std::make_shared<WasmMachine>(
                                                world, function, std::move(arguments), depth));
}

Bytes initial_memory(const lift::Module& module) {
  Bytes image;
  for (const lift::DataSegment& segment : module.data) {
    if (!segment.offset) continue;
    if (!segment.offset->number()) throw Undecided("it does not model data at an imported address");
    const Bits first = *segment.offset->number(), end = first + segment.bytes.size();
    if (end > Bits{module.memory->limits.initial} * lift::kPageSize)
      refuse_abi(module, "a data segment lies outside the memory, so no instance can be made");
    if (end > kMostImageBytes) throw Undecided("the module's data reaches too high");
    image.resize(std::max<Bits>(image.size(), end));
    std::ranges::copy(segment.bytes, image.begin() + static_cast<std::ptrdiff_t>(first));
  }
  return image;
}

unsigned width_of(lift::ValueType type) {
  if (!lift::is_number(type)) return 0;
  return type == lift::ValueType::I32 || type == lift::ValueType::F32 ? 32 : 64;
}

void refuse_abi(const lift::Module& module, const std::string& message) {
  refuse("WrongAbi", message, {.file = module.file},
         "give a module that was made from this bundle's source and static values");
}

}  // namespace stagecraft::prove
