#include "prove/core_machine.h"

#include <memory>
#include <set>

#include "core/analysis.h"
#include "core/p1v0.h"

namespace stagecraft::prove {
namespace {

constexpr std::size_t kMostPinnedValues = 1 << 16;
constexpr Bits kMostCases = 1 << 12, kMostListedElements = 1 << 16;
/// Of frames that paths share, and so of a recursion whose known arguments keep changing.
constexpr std::size_t kMostSharedFrames = 300;

class CoreMachine {
 public:
  CoreMachine(Boundary& boundary, CoreSettings settings)
      : boundary_(boundary),
        settings_(std::move(settings)),
        constants_(program_.constants.size()) {}

  Stop run(Term state, Path& path) {
    path_ = &path;
    frames_.clear();
    state == nullptr ? start() : resume(state);
    for (may_meet_ = false; !may_meet_; t_.check_limits()) {
      Frame& frame = frames_.back();
      const Block& code = block(frame);
      if (frame.next == 0) wish_pinned_parameters();
      if (frame.next == code.instructions.size()) {
        leave(code.terminator);
      } else {
        run_instruction(code.instructions[frame.next++]);
      }
    }
    return suspend();
  }

 private:
  struct Frame {
    FunctionId function{};
    BlockId block{};
    std::size_t next = 0;
    Bits known_arguments = 0;  ///< A hash of them.
    TermList locals{};
    bool is_dynamic = false;  ///< Until it is, its loops simply run.
  };

  struct Facts {
    IdVector<BlockId, std::vector<LocalId>> live_in{};
    IdVector<BlockId, std::uint32_t> jumps_to{};
    std::map<std::pair<BlockId, std::size_t>, std::set<LocalId>> live_at{};
  };

  const Function& function() const { return program_.functions[frames_.back().function]; }
  const Block& block(const Frame& frame) const {
    return program_.functions[frame.function].blocks[frame.block];
  }

  Facts& facts(FunctionId id) {
    const auto [found, is_new] = facts_.try_emplace(id);
    if (!is_new) return found->second;
    const Function& code = program_.functions[id];
    found->second.live_in = live_in(code);
    found->second.jumps_to.resize(code.blocks.size());
    for (const Block& each : code.blocks) {
      for (const BlockId target : each.terminator.targets) ++found->second.jumps_to[target];
    }
    return found->second;
  }

  // States.

  void start() {
    heap_.clear();
    for (const SharedArray& array : boundary_.arrays)
      heap_.push_back(object(array.initial, array.length, array.element));
    log_ = HostLog::empty(t_);
    arena_bytes_ = t_.number(64, 0);
    shared_frames_ = 0;
    if (!decide(boundary_.are_valid)) finish(status::kRaise + index_of(ErrorTag::Bounds), {});
    frames_.emplace_back();
    enter_function(boundary_.entry.function, boundary_.arguments);
  }

  void resume(Term state) {
    heap_ = state->at(0)->operands;
    log_ = {state->at(1), state->at(2)};
    arena_bytes_ = state->at(3);
    for (std::size_t at = 5; at < state->operands.size(); at += 2) {
      const Term saved = state->at(at), place = saved->at(0)->at(0);
      Frame& frame = frames_.emplace_back(Frame{id_at<FunctionId>(state->at(at - 1)->bits),
                                                id_at<BlockId>(place->at(1)->bits),
                                                place->at(2)->bits,
                                                place->at(3)->bits,
                                                {},
                                                true});
      frame.locals.resize(function().locals.size());
      for (std::size_t i = 1; i < saved->operands.size(); i += 2)
        frame.locals[saved->at(i)->bits] = saved->at(i + 1);
    }
    shared_frames_ = frames_.size();
  }

  const std::set<LocalId>& live_locals(const Frame& frame) {
    Facts& known = facts(frame.function);
    const auto [found, is_new] = known.live_at.try_emplace({frame.block, frame.next});
    std::set<LocalId>& live = found->second;
    if (!is_new) return live;
    const Block& code = block(frame);
    const auto read = [&](const std::vector<Operand>& operands) {
      for (const Operand& operand : operands) {
        if (operand.is_local()) live.insert(operand.local_id());
      }
    };
    for (const BlockId target : code.terminator.targets)
      live.insert(known.live_in[target].begin(), known.live_in[target].end());
    read(code.terminator.operands);
    for (std::size_t i = code.instructions.size(); i-- > frame.next;) {
      live.erase(code.instructions[i].result);
      read(code.instructions[i].operands);
    }
    return live;
  }

  Stop suspend() {
    TermList state{nullptr, log_.trace, log_.calls, arena_bytes_};
    std::vector<bool> is_reached(heap_.size());
    std::fill_n(is_reached.begin(), boundary_.arrays.size(), true);
    for (const Frame& frame : frames_) {
      const Term name = t_.label(index_of(frame.function));
      TermList saved{
          t_.key(t_.tuple({t_.number(32, name->bits), t_.number(32, index_of(frame.block)),
                           t_.number(64, frame.next), t_.number(64, frame.known_arguments)}))};
      for (const LocalId local : live_locals(frame)) {
        if (&frame != &frames_.back() && local == block(frame).instructions[frame.next - 1].result)
          continue;
        saved.insert(saved.end(), {t_.label(index_of(local)), frame.locals[index_of(local)]});
        mark(saved.back(), is_reached);
      }
      state.insert(state.end(), {name, t_.tuple(std::move(saved))});
    }
    for (std::size_t i = 0; i < heap_.size(); ++i)
      heap_[i] = is_reached[i] ? heap_[i] : t_.absent();
    while (!heap_.empty() && heap_.back() == t_.absent()) heap_.pop_back();
    state[0] = t_.tuple(heap_);
    const Frame& top = frames_.back();
    return {t_.tuple(std::move(state)),
            mix(mix(index_of(top.function), index_of(top.block)), top.next)};
  }

  void mark(Term value, std::vector<bool>& is_reached) {
    if (!value->has(kKeyed)) return;
    const auto [found, is_new] = labels_.try_emplace(value);
    TermList& labels = found->second;
    if (is_new) {
      for (const Term part : parts_of({value}, kKeyed)) {
        if (part->kind == Kind::Key && part->at(0)->kind == Kind::Label)
          labels.push_back(part->at(0));
      }
    }
    for (const Term label : labels) {
      if (is_reached[label->bits]) continue;
      is_reached[label->bits] = true;
      mark(heap_[label->bits]->at(0), is_reached);
    }
  }

  bool decide(Term condition) {
    if (!condition->is_constant()) shared_frames_ = frames_.size();
    return path_->decide(condition);
  }

  /// One path for each value below the count.
  Bits enumerate(Term value, Bits count) {
    if (value->is_constant()) return value->bits;
    if (count > kMostCases)
      boundary_.endings.unmodelled("an unknown index among so many trees or arrays");
    std::vector<Bits> starts;
    while (starts.size() < count) starts.push_back(starts.size());
    shared_frames_ = frames_.size();
    return path_->search(t_, value, starts);
  }

  // Operands and results.

  Term value(const Operand& operand) {
    if (operand.is_local()) return frames_.back().locals[operand.bits];
    if (operand.kind == Operand::Kind::Literal)
      return values_.constant({operand.type, operand.bits});
    Term& known = constants_[operand.bits];
    return known = known != nullptr ? known : values_.constant(program_.constants[operand.bits]);
  }

  TermList all_values(const std::vector<Operand>& operands) {
    TermList all;
    for (const Operand& operand : operands) all.push_back(value(operand));
    return all;
  }

  TypeId type(const Operand& operand) const { return type_of(program_, function(), operand); }

  void give(LocalId local, Term result) {
    frames_.back().locals[index_of(local)] = result;
    frames_.back().is_dynamic |= !result->is_static();
  }

  /// Whether it holds. If not, the error has been raised.
  bool require(Term condition, ErrorTag error = ErrorTag::Bounds) {
    const bool holds = decide(condition);
    if (!holds) raise(error, {});
    return holds;
  }

  // Instructions.

  void run_instruction(const Instruction& instruction) {
    if (instruction.op == Op::Call) return call(instruction);
    if (const Term result = compute(instruction, all_values(instruction.operands)))
      give(instruction.result, result);
  }

  /// Null if it has raised an error.
  Term compute(const Instruction& instruction, TermList in) {
    const TypeId result = function().locals[instruction.result].type;
    switch (instruction.op) {
      case STAGECRAFT_ANY(SCALAR):
        return compute_scalar(instruction, result, in.front(), in.back());
      case STAGECRAFT_ANY(ARRAY): return compute_on_array(instruction, result, in);
      case Op::Use:
      case Op::Dynamic: return in[0];
      case Op::Variant:
      case Op::AssertStatic:
        if (in[0]->width != 0 || !in[0]->operands.empty())
          path_->wish(in[0]->width != 0 ? in[0] : in[0]->at(0), kMostPinnedValues);
        return in[0];
      case Op::Project: return in[0]->at(instruction.index);
      case Op::Tuple:
      case Op::Construct:
        for (std::size_t i = 0; i < in.size(); ++i) {
          if (program_.types.fields(result, instruction.index)[i].pinned)
            path_->wish(in[i], kMostPinnedValues);
        }
        if (instruction.op == Op::Tuple) return t_.tuple(std::move(in));
        return values_.construct(result, instruction.index, std::move(in));
      case Op::HostCall: return call_host(instruction, in);
      case Op::StateGet:
      case Op::StateSet: {
        const std::size_t slot = boundary_.first_state + instruction.index;
        const SharedArray& variable = boundary_.arrays[slot];
        const Term array = values_.array(t_.label(slot), variable.length);
        if (program_.types[result].kind == TypeKind::Array) return array;
        if (instruction.op == Op::StateGet) return get(variable.element, array, t_.number(32, 0));
        return set(variable.element, array, t_.number(32, 0), in[0]);
      }
      case Op::ArenaMark: return arena_bytes_;
      case Op::ArenaRelease:
        arena_bytes_ = t_.ite(t_.below(in[0], arena_bytes_), in[0], arena_bytes_);
        return t_.tuple({});
      case Op::Split: return split(type(instruction.operands[0]), in);
      case Op::Among: return among(type(instruction.operands[0]), in[0], in[1]);
      case STAGECRAFT_ANY(CELL): boundary_.endings.unmodelled("cells and transactions");
      case STAGECRAFT_ANY(MEMORY):
      case Op::Call: break;
    }
    boundary_.endings.unmodelled("`" + std::string(spelling(instruction.op)) + "`");
  }

  Term compute_scalar(const Instruction& instruction, TypeId result, Term left, Term right) {
    const TypeId operand = type(instruction.operands[0]);
    if (left->is_static() && right->is_static() && instruction.op != Op::Reinterpret) {
      const ScalarResult answer =
          apply_scalar(instruction.op, instruction.mode, operand, result,
                       normalize(operand, left->bits), normalize(operand, right->bits));
      if (!answer.error) return values_.constant({result, answer.bits});
      raise(*answer.error, {});
      return nullptr;
    }
    const Computed computed =
        encode_scalar(t_, instruction.op, instruction.mode, operand, result, left, right);
    if (computed.value == nullptr)
      boundary_.endings.unmodelled("`" + std::string(spelling(instruction.op)) + "`");
    for (const auto& [fails, error] : computed.faults) {
      if (!require(t_.invert(fails), error)) return nullptr;
    }
    return computed.value;
  }

  Term split(TypeId number, const TermList& in) {
    const auto less = [&](Term a, Term b) {
      return is_signed(number) ? t_.less(a, b) : t_.below(a, b);
    };
    if (!require(t_.both(t_.invert(less(in[0], in[1])), less(in[0], in[2])))) return nullptr;
    const Term count = t_.sub(in[2], in[1]);
    if (!count->is_constant() || !in[1]->is_constant() || count->bits > kMostCases) return in[0];
    return t_.add(in[1], enumerate(t_.sub(in[0], in[1]), count->bits));
  }

  Term among(TypeId element, Term wanted, Term array) {
    if (!array->at(2)->is_constant())
      boundary_.endings.unmodelled("a search of an array of unknown length");
    for (Bits index = 0; index < array->at(2)->bits; ++index) {
      if (decide(t_.equal(wanted, get(element, array, t_.number(32, index)))))
        return t_.number(64, index);
    }
    return t_.number(64, ~Bits{0});
  }

  Term call_host(const Instruction& instruction, const TermList& in) {
    const Import& import = program_.imports[instruction.index];
    const Term call = boundary_.call_host(log_, instruction.index, in, storage_of_);
    for (std::size_t i = 0; i < in.size(); ++i) {
      const Type& array = program_.types[import.parameters[i]];
      if (array.mutability == Mutability::Unique)
        overwrite(array.element, in[i], boundary_.host_writes(call, i));
    }
    if (decide(boundary_.host_throws(call))) {
      raise(ErrorTag::Host, {call});
      return nullptr;
    }
    if (import.result == kUnit) return t_.tuple({});
    return values_.accept(import.result, boundary_.host_reply(call, import.result));
  }

  // Arrays.

  Term object(Term contents, Term length, TypeId element) {
    const Bits listed = contents->kind == Kind::Tuple ? contents->operands.size() : 0;
    return t_.tuple({contents, length, t_.key(t_.number(64, listed << 32 | index_of(element)))});
  }

  Term storage(Term array) const {
    const Term named = array->at(0)->at(0);
    return named->kind == Kind::Label ? heap_[named->bits]->at(0) : named;
  }

  Term set_storage(Term array, Term contents) {
    const Term named = array->at(0)->at(0);
    if (named->kind != Kind::Label) boundary_.endings.unmodelled("a write to a constant array");
    Term& slot = heap_[named->bits];
    slot = t_.tuple({contents, slot->at(1), slot->at(2)});
    return t_.tuple({});
  }

  Term address_of(TypeId element, Term array, Term index) {
    return t_.scale(t_.add(array->at(1), index), values_.layout(element)->stride);
  }

  /// A memory that starts with the array, or the tuple of its elements.
  Term contents_of(TypeId element, Term array) {
    if (values_.layout(element) != nullptr)
      return t_.shifted(storage(array), address_of(element, array, t_.number(32, 0)));
    TermList parts;
    const Bits length = listed_length(array->at(2));
    while (parts.size() < length) parts.push_back(get(element, array, t_.number(32, parts.size())));
    return t_.tuple(std::move(parts));
  }

  Bits listed_length(Term length) {
    path_->wish(length, kMostPinnedValues);
    if (length->is_constant() && length->bits <= kMostListedElements) return length->bits;
    boundary_.endings.unmodelled("an array of arrays whose length is unknown or large");
  }

  std::size_t listed_position(Term array, Term index) {
    const Term position = t_.add(array->at(1), index);
    const std::size_t count = storage(array)->operands.size();
    if (count == 0) boundary_.endings.stuck("an empty array is read");
    path_->wish(position, count + 2);
    return std::min<Bits>(enumerate(position, count), count - 1);
  }

  Term get(TypeId element, Term array, Term index) {
    if (values_.layout(element) == nullptr)
      return storage(array)->at(listed_position(array, index));
    wish_index(array, index);
    Term is_valid = t_.truth(true);
    const Term found =
        values_.load(element, storage(array), address_of(element, array, index), is_valid);
    // No array holds an enum with a tag out of range.
    if (!decide(is_valid)) boundary_.endings.halt(status::kExcluded);
    return found;
  }

  /// An index into static data is likely to be a pc.
  void wish_index(Term array, Term index) {
    const Term contents = storage(array);
    if (contents->is_static() && contents != t_.zeros() && array->at(2)->is_constant())
      path_->wish(index, std::min<Bits>(array->at(2)->bits + 2, kMostPinnedValues));
  }

  Term set(TypeId element, Term array, Term index, Term item) {
    if (values_.layout(element) != nullptr)
      return set_storage(
          array, values_.store(element, storage(array), address_of(element, array, index), item));
    TermList parts = storage(array)->operands;
    parts[listed_position(array, index)] = item;
    return set_storage(array, t_.tuple(std::move(parts)));
  }

  Term overwrite(TypeId element, Term array, Term contents) {
    if (values_.layout(element) == nullptr) {
      for (std::size_t i = 0; i < contents->operands.size(); ++i)
        set(element, array, t_.number(32, i), contents->at(i));
      return t_.tuple({});
    }
    const Term first = address_of(element, array, t_.number(32, 0));
    const Term count = t_.scale(array->at(2), values_.layout(element)->stride);
    return set_storage(array, t_.patch(storage(array), first, count,
                                       t_.shifted(contents, t_.scale(first, ~Bits{0}))));
  }

  Term repeated(TypeId element, Term item, Term length) {
    const abi::ElementLayout* layout = values_.layout(element);
    if (layout == nullptr) return t_.tuple(TermList(listed_length(length), item));
    return t_.repeat(values_.store(element, t_.zeros(), t_.number(32, 0), item), layout->stride);
  }

  Term make_array(TypeId element, Term contents, Term length) {
    const abi::ElementLayout* layout = values_.layout(element);
    const Term size = t_.scale(t_.resize(length, 64), layout == nullptr ? 0 : layout->stride);
    if (settings_.arena != nullptr) {
      arena_bytes_ = t_.add(arena_bytes_, t_.add(size, abi::kAllocAlignment));
      if (!decide(t_.at_most(t_.add(t_.resize(settings_.arena, 64), arena_bytes_),
                             t_.number(64, kMemoryLimit))))
        boundary_.endings.halt(status::kExcluded);
    }
    if (!decide(t_.at_most(size, t_.number(64, kMemoryLimit))))
      boundary_.endings.halt(status::kExcluded);
    const auto slot =
        static_cast<std::size_t>(std::ranges::find(heap_, t_.absent()) - heap_.begin());
    heap_.resize(std::max(heap_.size(), slot + 1));
    heap_[slot] = object(contents, length, element);
    return values_.array(t_.label(slot), length);
  }

  Term compute_on_array(const Instruction& instruction, TypeId result, const TermList& in) {
    const Op op = instruction.op;
    const auto narrow = [&](Term index) { return t_.resize(index, 32); };
    if (op == Op::ArrayNew) {
      const TypeId element = program_.types[result].element;
      if (!require(t_.at_most(in[0], t_.like(in[0], kMaxArrayLength)))) return nullptr;
      return make_array(element, repeated(element, in[1], narrow(in[0])), narrow(in[0]));
    }
    const TypeId element = program_.types[type(instruction.operands[0])].element;
    const Term array = in[0], length = t_.resize(array->at(2), 64);
    if (op == Op::ArrayLen) return length;
    if (op == Op::ArrayView || op == Op::ArrayOwn) return array;
    if (op == Op::ArrayCopy) return make_array(element, contents_of(element, array), array->at(2));
    if (op == Op::ArrayFill)
      return overwrite(element, array, repeated(element, in[1], array->at(2)));
    if (op == Op::ArrayMove) {
      if (!require(t_.equal(array->at(2), in[1]->at(2)))) return nullptr;
      return overwrite(element, array, contents_of(element, in[1]));
    }
    if (op == Op::ArraySlice) {
      if (!require(t_.at_most(in[2], length)) || !require(t_.at_most(in[1], in[2]))) return nullptr;
      return t_.tuple(
          {array->at(0), t_.add(array->at(1), narrow(in[1])), narrow(t_.sub(in[2], in[1]))});
    }
    if (op == Op::ArrayGet || op == Op::ArrayOpen || op == Op::ArraySet) {
      if (!require(t_.below(in[1], length))) return nullptr;
      return op == Op::ArraySet ? set(element, array, narrow(in[1]), in[2])
                                : get(element, array, narrow(in[1]));
    }
    const bool is_load = op == Op::LoadLe || op == Op::LoadBe;
    if (!is_load && op != Op::StoreLe && op != Op::StoreBe) misrouted(op);
    const TypeId number = is_load ? result : type(instruction.operands[2]);
    if (!require(t_.both(t_.below(in[1], length),
                         t_.below(t_.add(in[1], byte_width(number) - 1), length))))
      return nullptr;
    const auto in_order = [&](Term bits) {
      if (op == Op::LoadLe || op == Op::StoreLe) return bits;
      const TypeId raw = byte_width(number) == 8 ? kU64 : byte_width(number) == 4 ? kU32 : number;
      return encode_scalar(t_, Op::SwapBytes, Mode::Wrapping, raw, raw, bits, bits).value;
    };
    const Term address = address_of(kU8, array, narrow(in[1]));
    if (!is_load) return set_storage(array, t_.store(storage(array), address, in_order(in[2])));
    wish_index(array, in[1]);
    return values_.accept(number, in_order(t_.load(storage(array), address, width_of(number))));
  }

  // Control.

  void wish_pinned_parameters() {
    const Frame& frame = frames_.back();
    if (!frame.is_dynamic) return;
    for (const LocalId parameter : block(frame).parameters) {
      const Term given = frame.locals[index_of(parameter)];
      if (given != nullptr &&
          std::ranges::binary_search(settings_.pins, Pin{frame.function, parameter}))
        path_->wish(given, kMostPinnedValues);
    }
  }

  void call(const Instruction& instruction) {
    const TermList arguments = all_values(instruction.operands);
    Frame callee{.function = id_at<FunctionId>(instruction.index)};
    for (const Term argument : arguments) {
      if (argument->is_static()) callee.known_arguments = mix(callee.known_arguments, argument->id);
    }
    const auto alike =
        std::ranges::count_if(std::span(frames_).first(shared_frames_), [&](const Frame& frame) {
          return frame.function == callee.function &&
                 frame.known_arguments == callee.known_arguments;
        });
    if (alike >= settings_.depth || shared_frames_ > kMostSharedFrames)
      boundary_.endings.halt(status::kTooDeep);
    if (frames_.size() >=
        (program_.profile == Profile::P1V0 ? p1v0::kMaxCallDepth : EvaluationLimits{}.call_depth))
      boundary_.endings.stuck("the source may run out of stack");
    frames_.push_back(callee);
    enter_function(callee.function, arguments);
  }

  void enter_function(FunctionId id, const TermList& arguments) {
    frames_.back().function = id;
    frames_.back().locals.resize(function().locals.size());
    enter_block(kEntryBlock, arguments);
  }

  void enter_block(BlockId id, const TermList& arguments = {}) {
    frames_.back().block = id;
    frames_.back().next = 0;
    for (std::size_t i = 0; i < arguments.size(); ++i)
      give(function().blocks[id].parameters[i], arguments[i]);
  }

  bool is_open() const { return frames_.back().is_dynamic || frames_.size() <= shared_frames_; }

  void leave(const Terminator& exit) {
    const TermList in = all_values(exit.operands);
    switch (exit.kind) {
      case Exit::Return:
        if (frames_.size() == 1) finish(status::kReturn, in);
        pop_frame();
        return give(block(frames_.back()).instructions[frames_.back().next - 1].result, in[0]);
      case Exit::TailCall:
        enter_function(id_at<FunctionId>(exit.index), in);
        may_meet_ = is_open();
        return;
      case Exit::If: return enter_block(exit.targets[decide(in[0]) ? 0 : 1]);
      case Exit::Case: return take_case(exit, without_key(in[0]));
      case Exit::Jump:
        enter_block(exit.targets[0], in);
        may_meet_ = is_open() && facts(frames_.back().function).jumps_to[exit.targets[0]] > 1;
        return;
      case Exit::Switch: {
        path_->wish(in[0], in.size() + 1);
        std::size_t position = 0;
        while (position + 1 < in.size() && !decide(t_.equal(in[0], in[position + 1]))) ++position;
        return enter_block(exit.targets[position]);
      }
      case Exit::Try: return enter_block(exit.targets[0]);
      case Exit::Raise: return raise(id_at<ErrorTag>(exit.index), in);
      case Exit::Unreachable:
        boundary_.endings.stuck("the source may reach a block that is marked as unreachable");
    }
  }

  void take_case(const Terminator& exit, Term sum) {
    const Term tag = without_key(sum->at(0));
    std::vector<Bits> present;
    for (std::size_t i = 0; i < exit.targets.size(); ++i) {
      if (sum->at(1 + i)->kind != Kind::Absent && i >= tag->low && i <= tag->high)
        present.push_back(i);
    }
    if (present.empty()) boundary_.endings.stuck("an enum has no variant");
    std::size_t at = 0;
    while (at + 1 < present.size() && !decide(t_.equal(tag, t_.like(tag, present[at])))) ++at;
    enter_block(exit.targets[present[at]], sum->at(1 + present[at])->operands);
  }

  void pop_frame() {
    may_meet_ = may_meet_ || frames_.size() <= shared_frames_;
    frames_.pop_back();
    shared_frames_ = std::min(shared_frames_, frames_.size());
  }

  void raise(ErrorTag error, const TermList& payload) {
    for (; !frames_.empty(); pop_frame()) {
      const Block& code = block(frames_.back());
      if (code.terminator.kind != Exit::Try || frames_.back().next != code.instructions.size())
        continue;
      return enter_block(code.terminator.targets[1],
                         {values_.construct(program_.error_type, index_of(error), payload)});
    }
    if (error == ErrorTag::StackExhausted)
      boundary_.endings.stuck("the source may run out of stack");
    finish(status::kRaise + index_of(error), payload);
  }

  [[noreturn]] void finish(Bits code, const TermList& outcome) {
    TermList memories;
    for (std::size_t i = 0; i < boundary_.arrays.size(); ++i) memories.push_back(heap_[i]->at(0));
    boundary_.halt(code, t_.tuple(outcome), storage_of_, log_, memories);
  }

  Boundary& boundary_;
  Terms& t_ = boundary_.t;
  const Program& program_ = boundary_.program;
  Values& values_ = boundary_.values;
  CoreSettings settings_;
  Values::Storage storage_of_ = [this](Term array) { return storage(array); };
  TermList constants_;
  std::map<FunctionId, Facts> facts_;
  std::unordered_map<Term, TermList> labels_;  ///< Of the arrays in a value.

  Path* path_ = nullptr;
  std::vector<Frame> frames_;
  std::size_t shared_frames_ = 0;  ///< Other paths may have these too.
  bool may_meet_ = false;
  TermList heap_;
  HostLog log_;
  Term arena_bytes_ = nullptr;
};

}  // namespace

Machine core_machine(Boundary& boundary, CoreSettings settings) {
  return std::bind_front(&CoreMachine::run,
                         std::make_shared<CoreMachine>(boundary, std::move(settings)));
}

}  // namespace stagecraft::prove
