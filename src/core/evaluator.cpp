#include "core/evaluator.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <span>
#include <unordered_set>
#include <utility>

#include "core/cell_heap.h"
#include "core/p1v0.h"
#include "core/printer.h"
#include "core/state.h"
#include "core/value_check.h"

namespace stagecraft {
namespace {

constexpr std::uint64_t kMaxArenaBytes = std::uint64_t{1} << 30;
constexpr std::size_t kMaxRegisters = std::size_t{1} << 24;
constexpr std::size_t kMaxCellFootprint = std::size_t{1} << 24;
constexpr std::uint64_t kMaxHostCalls = std::uint64_t{1} << 22;
constexpr std::uint64_t kMaxTreeNodes = std::uint64_t{1} << 23;
/// Filling, copying or searching this much of an array costs one more step, so that steps bound the
/// time.
constexpr std::uint64_t kBytesPerStep = 256;

/// Ends the run, past every handler.
struct OutOf {
  const char* resource;
};

class Evaluator {
 public:
  Evaluator(const Program& program, const EvaluationLimits& limits, HostScript host, LiveHost live)
      : program_(program),
        host_(std::move(host)),
        live_(std::move(live)),
        step_limit_(limits.steps),
        depth_limit_(program.profile == Profile::P1V0
                         ? std::min(limits.call_depth, p1v0::kMaxCallDepth)
                         : limits.call_depth) {}

  /// Sees each array when it is made.
  std::function<void(const Value&)> on_array{};

  Outcome run(FunctionId function, const std::vector<Value>& arguments,
              const std::vector<Value>& state = {}) {
    if (state.empty()) outcome_.state = initial_state(program_);
    for (const Value& variable : state) outcome_.state.push_back(variable.deep_copy());
    moving_ = arguments;
    try {
      enter_function(index_of(function));
      while (running_) step();
    } catch (const OutOf& out) {
      outcome_.kind = Outcome::Kind::Exhausted;
      outcome_.exhausted = out.resource;
    }
    return std::move(outcome_);
  }

 private:
  struct Frame {
    const Function* function = nullptr;
    const Block* block = nullptr;
    std::size_t next = 0;  ///< The instruction to run; in a caller, the one after its Call.
    std::size_t base = 0;  ///< Of its locals in `registers_`.
  };

  void step() {
    charge(1);
    if (frame_.next == frame_.block->instructions.size()) return leave(frame_.block->terminator);
    charge(1);  // A Let is a term and an rvalue.
    run_instruction(frame_.block->instructions[frame_.next++]);
  }

  void charge(std::uint64_t steps) {
    if (step_limit_ - outcome_.steps < steps) throw OutOf{"steps"};
    outcome_.steps += steps;
  }

  // Operands and results.

  Value& slot(LocalId local) { return registers_[frame_.base + index_of(local)]; }
  Bits bits(const Operand& operand) {
    return operand.is_local() ? slot(operand.local_id()).bits() : operand.bits;
  }
  TypeId type(const Operand& operand) const { return type_of(program_, *frame_.function, operand); }
  TypeId result_type(const Instruction& instruction) const {
    return frame_.function->locals[instruction.result].type;
  }
  void give(const Instruction& instruction, Value value) {
    slot(instruction.result) = std::move(value);
  }

  /// An operand that is not a literal, without a copy.
  const Value& stored(const Operand& operand) {
    return operand.is_local() ? slot(operand.local_id()) : program_.constants[operand.bits];
  }

  Value value(const Operand& operand) {
    return operand.kind == Operand::Kind::Literal ? Value(operand.type, operand.bits)
                                                  : stored(operand);
  }

  std::vector<Value> values(const std::vector<Operand>& operands) {
    std::vector<Value> all;
    all.reserve(operands.size());
    for (const Operand& operand : operands) all.push_back(value(operand));
    return all;
  }

  // Instructions.

  void run_scalar(const Instruction& instruction) {
    const Operand& left = instruction.operands.front();
    const TypeId result = result_type(instruction);
    const ScalarResult answer = apply_scalar(instruction.op, instruction.mode, type(left), result,
                                             bits(left), bits(instruction.operands.back()));
    if (answer.error) return fail(*answer.error);
    give(instruction, {result, answer.bits});
  }

  void run_instruction(const Instruction& instruction) {
    const std::vector<Operand>& operands = instruction.operands;
    const TypeId result = result_type(instruction);
    switch (instruction.op) {
      case STAGECRAFT_ANY(SCALAR): return run_scalar(instruction);
      case STAGECRAFT_ANY(CELL): return run_cell_op(instruction);
      case Op::Use:
      case Op::Dynamic:
      case Op::Variant:
      case Op::Region:
      case Op::Buffer:
      case Op::Forget:
      case Op::Context:
      case Op::AssertStatic: return give(instruction, value(operands[0]));
      case Op::Tuple: return give(instruction, Value::aggregate(result, 0, values(operands)));
      case Op::Project: return give(instruction, stored(operands[0]).fields()[instruction.index]);
      case Op::Construct:
        if (program_.types.is_recursive(result) && ++tree_nodes_ > kMaxTreeNodes)
          throw OutOf{"memory"};
        return give(instruction, Value::aggregate(result, instruction.index, values(operands)));
      case Op::Call: return call(instruction);
      case Op::HostCall: return call_host(instruction);
      case Op::Peek:
      case Op::Poke: return access_memory(instruction);
      case Op::Foreign: return run_foreign(instruction);
      case Op::StateGet: return give(instruction, outcome_.state[instruction.index]);
      case Op::StateSet:
        outcome_.state[instruction.index] = value(operands[0]);
        return give(instruction, {});
      case Op::ArrayLen: return give(instruction, {kI64, stored(operands[0]).length()});
      case Op::ArraySlice: return slice(instruction);
      case Op::ArrayFill: return fill(instruction);
      case Op::ArrayMove: return move(instruction);
      case Op::ArrayOpen:
      case Op::ArrayGet:
      case Op::ArraySet: return access_element(instruction);
      case Op::LoadLe:
      case Op::LoadBe:
      case Op::StoreLe:
      case Op::StoreBe: return access_bytes(instruction);
      case Op::ArrayNew: return new_array(instruction);
      case Op::ArrayCopy: return copy_array(instruction);
      case Op::ArrayOwn:
      case Op::ArrayView: return give(instruction, stored(operands[0]).viewed_as(result));
      case Op::ArenaMark: return give(instruction, {kMark, arena_bytes_});
      case Op::ArenaRelease:
        arena_bytes_ = std::min(arena_bytes_, bits(operands[0]));
        return give(instruction, {});
      case Op::Split:
        if (is_less(operands[0], operands[1]) || !is_less(operands[0], operands[2]))
          return fail(ErrorTag::Bounds);
        return give(instruction, value(operands[0]));
      case Op::Among: return give(instruction, search(stored(operands[1]), bits(operands[0])));
    }
  }

  Value search(const Value& array, Bits wanted) {
    charge(array.packed().size() / kBytesPerStep);
    for (std::size_t index = 0; index < array.length(); ++index) {
      if (array.element(index).bits() == wanted) return {kI64, index};
    }
    return Value::i64(-1);
  }

  bool is_less(const Operand& left, const Operand& right) {
    return number_of(type(left), bits(left)) < number_of(type(right), bits(right));
  }

  // Here and below, a negative index or length is a huge unsigned one.
  void access_element(const Instruction& instruction) {
    const Value& array = stored(instruction.operands[0]);
    const Bits index = bits(instruction.operands[1]);
    if (index >= array.length()) return fail(ErrorTag::Bounds);
    if (instruction.op != Op::ArraySet) return give(instruction, array.element(index));
    array.set_element(index, value(instruction.operands[2]));
    give(instruction, {});
  }

  void access_bytes(const Instruction& instruction) {
    const bool is_load = has_trait(instruction.op, OpTrait::Reads);
    const bool big_endian = instruction.op == Op::LoadBe || instruction.op == Op::StoreBe;
    const TypeId number = is_load ? result_type(instruction) : type(instruction.operands[2]);
    const std::span<std::uint8_t> bytes = stored(instruction.operands[0]).packed();
    const Bits offset = bits(instruction.operands[1]);
    if (offset > bytes.size() || bytes.size() - offset < byte_width(number))
      return fail(ErrorTag::Bounds);
    if (is_load)
      return give(instruction, {number, load_scalar(number, &bytes[offset], big_endian)});
    store_scalar(number, bits(instruction.operands[2]), &bytes[offset], big_endian);
    give(instruction, {});
  }

  void slice(const Instruction& instruction) {
    const Value& array = stored(instruction.operands[0]);
    const Bits first = bits(instruction.operands[1]);
    const Bits end = bits(instruction.operands[2]);
    if (first > end || end > array.length()) return fail(ErrorTag::Bounds);
    give(instruction, array.slice(first, end - first));
  }

  static std::uint64_t own_bytes(const Value& value) {
    return value.fields().size_bytes() + value.packed().size();
  }

  void fill(const Instruction& instruction) {
    const Value& array = stored(instruction.operands[0]);
    const Value element = value(instruction.operands[1]);
    charge(own_bytes(array) / kBytesPerStep);
    for (std::size_t index = 0; index < array.length(); ++index) array.set_element(index, element);
    give(instruction, {});
  }

  void move(const Instruction& instruction) {
    const Value& target = stored(instruction.operands[0]);
    const Value& source = stored(instruction.operands[1]);
    if (target.length() != source.length()) return fail(ErrorTag::Bounds);
    charge(own_bytes(source) / kBytesPerStep);
    if (const ByteSpan bytes = source.packed(); !bytes.empty())
      std::memmove(target.packed().data(), bytes.data(), bytes.size());
    const std::vector<Value> items(source.fields().begin(), source.fields().end());
    for (std::size_t index = 0; index < items.size(); ++index)
      target.set_element(index, items[index]);
    give(instruction, {});
  }

  /// Of all that the run can still reach. An array that was replaced is gone without a Release.
  std::uint64_t reachable_bytes() const {
    std::uint64_t total = 0;
    std::unordered_set<const void*> seen;
    std::vector<const Value*> pending;
    for (const Value& each : registers_) pending.push_back(&each);
    for (const Value& each : outcome_.state) {
      if (program_.types.is_nested(each.type())) pending.push_back(&each);
    }
    while (!pending.empty()) {
      const Value& next = *pending.back();
      pending.pop_back();
      const void* const bytes = next.packed().data();
      if (!seen.insert(bytes != nullptr ? bytes : next.fields().data()).second) continue;
      total += own_bytes(next);
      for (const Value& part : next.fields()) {
        if (!is_leaf(part.type())) pending.push_back(&part);
      }
    }
    return total;
  }

  void allocate(std::uint64_t bytes) {
    arena_bytes_ += bytes;
    if (arena_bytes_ > kMaxArenaBytes) {
      arena_bytes_ = reachable_bytes() + bytes;
      // With less room than this, the run would spend its time counting.
      if (arena_bytes_ > kMaxArenaBytes / 4 * 3) throw OutOf{"memory"};
    }
    charge(bytes / kBytesPerStep);
  }

  void give_new(const Instruction& instruction, Value array) {
    if (on_array) on_array(array);
    give(instruction, std::move(array));
  }

  void new_array(const Instruction& instruction) {
    const Bits length = bits(instruction.operands[0]);
    if (length > Bits{kMaxArrayLength}) return fail(ErrorTag::Bounds);
    const Value fill = value(instruction.operands[1]);
    const TypeId result = result_type(instruction);
    if (!is_packable(fill.type())) {
      allocate(length * sizeof(Value));
      return give_new(instruction,
                      Value::array(program_.types, result, std::vector<Value>(length, fill)));
    }
    const std::uint64_t size = length * byte_width(fill.type());
    allocate(size);
    Value array = Value::packed_array(program_.types, result, Bytes(size));
    for (Bits index = 0; fill.bits() != 0 && index < length; ++index)
      array.set_element(index, fill);
    give_new(instruction, std::move(array));
  }

  void copy_array(const Instruction& instruction) {
    const Value& source = stored(instruction.operands[0]);
    const std::span<const Value> items = source.fields();
    const ByteSpan bytes = source.packed();
    const TypeId result = result_type(instruction);
    allocate(items.size_bytes() + bytes.size());
    give_new(instruction,
             bytes.empty()
                 ? Value::array(program_.types, result, {items.begin(), items.end()})
                 : Value::packed_array(program_.types, result, {bytes.begin(), bytes.end()}));
  }

  void run_cell_op(const Instruction& instruction) {
    const Op op = instruction.op;
    const Bits first = instruction.operands.empty() ? 0 : bits(instruction.operands[0]);
    if (cells_.footprint() > kMaxCellFootprint) throw OutOf{"memory"};
    if (op == Op::CellAt && first >= cells_.count()) return fail(ErrorTag::Bounds);
    if (has_trait(op, OpTrait::Stale) && !cells_.is_live(first)) return fail(ErrorTag::StaleCell);
    Bits result = 0;
    switch (op) {
      case Op::TxnBegin: cells_.begin(); break;
      case Op::TxnCommit: cells_.commit(); break;
      case Op::TxnRollback: cells_.roll_back(); break;
      case Op::CellNew: result = cells_.allocate(first); break;
      case Op::CellRead: result = cells_.read(first); break;
      case Op::CellWrite: cells_.write(first, bits(instruction.operands[1])); break;
      case Op::CellAt: result = cells_.handle_at(first); break;
      case Op::CellCount: result = cells_.count(); break;
      case STAGECRAFT_ANY(NON_CELL): misrouted(op);
    }
    give(instruction, {result_type(instruction), result});
  }

  void call_host(const Instruction& instruction) {
    const Import& import = program_.imports[instruction.index];
    const std::uint64_t number = host_calls_++;
    if (outcome_.host_calls.size() == kMaxHostCalls) throw OutOf{"memory"};
    HostEvent event{import.name, values(instruction.operands)};
    std::uint64_t copied = 0;
    for (Value& argument : event.arguments) {
      if (is_leaf(argument.type())) continue;
      copied += argument.packed().size() + argument.fields().size_bytes();
      argument = argument.deep_copy();
    }
    charge(copied / kBytesPerStep);
    if (!live_.takes || !live_.takes(event)) {
      recorded_bytes_ += copied;
      if (recorded_bytes_ > kMaxArenaBytes) throw OutOf{"memory"};
      outcome_.host_calls.push_back(std::move(event));
    }
    if (std::ranges::find(host_.throwing_calls, number) != host_.throwing_calls.end()) {
      return fail(ErrorTag::Host, {Value(kHostError, number)});
    }
    for (const Operand& operand : instruction.operands) {
      const Type& array = program_.types[type(operand)];
      if (array.mutability != Mutability::Unique || !is_packable(array.element)) continue;
      for (std::size_t index = 0; index < stored(operand).length(); ++index)
        stored(operand).set_element(index, replies_.next(array.element));
    }
    give(instruction, import.result == kUnit ? Value() : replies_.next(import.result));
  }

  // The module of a lifted program.

  void trap() {
    running_ = false;
    outcome_.kind = Outcome::Kind::Raised;
    outcome_.error = ErrorTag::FirstUser;
  }

  void access_memory(const Instruction& instruction) {
    const bool is_load = instruction.op == Op::Peek;
    const TypeId number = is_load ? result_type(instruction) : type(instruction.operands[1]);
    const Bits address = bits(instruction.operands[0]) + instruction.index;
    const auto memory = live_.memory ? live_.memory() : std::span<std::uint8_t>();
    if (address + byte_width(number) > memory.size()) return trap();
    if (is_load) return give(instruction, {number, load_scalar(number, &memory[address], false)});
    store_scalar(unsigned_type(number), bits(instruction.operands[1]), &memory[address], false);
    give(instruction, {});
  }

  void run_foreign(const Instruction& instruction) {
    if (!live_.foreign) refuse("NeedsModule", "this program runs only within its module");
    std::vector<Bits> leaves;
    for (const Operand& operand : instruction.operands) leaves.push_back(bits(operand));
    const ForeignOutcome done = live_.foreign(instruction.index, leaves);
    if (done.trapped) return trap();
    if (done.thrown) return fail(ErrorTag::Host, {Value(kHostError, *done.thrown)});
    const TypeId result = result_type(instruction);
    if (is_leaf(result)) return give(instruction, {result, result == kUnit ? 0 : done.leaves[0]});
    std::vector<Value> fields;
    for (const Field& field : program_.types.fields(result))
      fields.emplace_back(field.type, done.leaves[fields.size()]);
    give(instruction, Value::aggregate(result, 0, std::move(fields)));
  }

  // Control.

  void call(const Instruction& instruction) {
    if (callers_.size() >= depth_limit_) return fail(ErrorTag::StackExhausted);
    start_moving(instruction.operands);
    callers_.push_back(frame_);
    frame_.base += frame_.function->locals.size();
    enter_function(instruction.index);
  }

  /// Reads all arguments before any parameter is written, since they may swap.
  void start_moving(const std::vector<Operand>& operands) {
    for (const Operand& operand : operands) moving_.push_back(value(operand));
  }

  void enter_function(std::uint32_t index) {
    frame_.function = &program_.functions[id_at<FunctionId>(index)];
    // Registers are never cleared: in a verified program each is written before it is read.
    if (const std::size_t needed = frame_.base + frame_.function->locals.size();
        needed > registers_.size()) {
      if (needed > kMaxRegisters) throw OutOf{"memory"};
      registers_.resize(needed);
    }
    enter_block(kEntryBlock);
  }

  void enter_block(BlockId id) {
    frame_.block = &frame_.function->blocks[id];
    frame_.next = 0;
    for (std::size_t index = 0; index < moving_.size(); ++index) {
      slot(frame_.block->parameters[index]) = std::move(moving_[index]);
    }
    moving_.clear();
  }

  void leave(const Terminator& exit) {
    if (program_.debug.places_error(exit)) outcome_.origin = exit.origin;
    switch (exit.kind) {
      case Exit::Return: return return_value(value(exit.operands[0]));
      case Exit::TailCall: start_moving(exit.operands); return enter_function(exit.index);
      case Exit::If: return enter_block(exit.targets[bits(exit.operands[0]) != 0 ? 0 : 1]);
      case Exit::Case: {
        const Value& sum = stored(exit.operands[0]);
        moving_.assign(sum.fields().begin(), sum.fields().end());
        return enter_block(exit.targets[sum.constructor()]);
      }
      case Exit::Jump: start_moving(exit.operands); return enter_block(exit.targets[0]);
      case Exit::Switch: return enter_block(switch_target(exit));
      case Exit::Try: return enter_block(exit.targets[0]);
      case Exit::Raise: return unwind(id_at<ErrorTag>(exit.index), values(exit.operands));
      case Exit::Unreachable:
        refuse("UnreachableReached", "the run reached a block that is marked as unreachable",
               program_.debug.place(exit.origin));
    }
  }

  BlockId switch_target(const Terminator& exit) {
    return exit.targets[switch_position(exit, type(exit.operands[0]), bits(exit.operands[0]))];
  }

  /// Goes back to the caller, or ends the run if there is none.
  bool pop_frame() {
    running_ = !callers_.empty();
    if (running_) {
      frame_ = callers_.back();
      callers_.pop_back();
    }
    return running_;
  }

  void return_value(Value result) {
    if (pop_frame()) return give(frame_.block->instructions[frame_.next - 1], std::move(result));
    outcome_.value = std::move(result);
  }

  /// For the instruction that is running.
  void fail(ErrorTag error, std::vector<Value> payload = {}) {
    outcome_.origin = frame_.block->instructions[frame_.next - 1].origin;
    unwind(error, std::move(payload));
  }

  void unwind(ErrorTag error, std::vector<Value> payload) {
    do {
      const Block& block = *frame_.block;
      if (block.terminator.kind == Exit::Try && frame_.next == block.instructions.size()) {
        if (error == ErrorTag::StackExhausted) outcome_.caught_exhaustion = true;
        moving_.push_back(
            Value::aggregate(program_.error_type, index_of(error), std::move(payload)));
        return enter_block(block.terminator.targets[1]);
      }
    } while (pop_frame());
    if (error == ErrorTag::StackExhausted) throw OutOf{"stack"};
    outcome_.kind = Outcome::Kind::Raised;
    outcome_.error = error;
    // A module may catch the exception again, so it needs to know which it is.
    if (error >= ErrorTag::FirstUser || program_.linkage) outcome_.payload = std::move(payload);
  }

  const Program& program_;
  HostScript host_;
  LiveHost live_;
  std::uint64_t step_limit_;
  std::uint32_t depth_limit_;

  bool running_ = true;
  Frame frame_;
  std::vector<Frame> callers_;
  std::vector<Value> registers_;
  std::vector<Value> moving_;  ///< Arguments on their way to the next block's parameters.
  CellHeap cells_;
  std::uint64_t arena_bytes_ = 0;
  std::uint64_t tree_nodes_ = 0;
  std::uint64_t host_calls_ = 0;
  std::uint64_t recorded_bytes_ = 0;  ///< Of the arrays in the host calls.
  HostReplies replies_{host_.replies, live_.more_replies};
  Outcome outcome_;
};

std::vector<Value> copy_arguments(const Program& program, FunctionId id,
                                  const std::vector<Value>& arguments) {
  const Function& function = program.functions[id];
  if (arguments.size() != function.parameters().size()) {
    refuse("InvalidArguments",
           fmt::format("{} takes {} arguments, but got {}", function_name(program, id),
                       function.parameters().size(), arguments.size()));
  }
  std::vector<Value> copies;
  for (const LocalId parameter : function.parameters()) {
    const Value& argument = arguments[copies.size()];
    const TypeId type = function.locals[parameter].type;
    if (!has_type(argument, program.types, type)) {
      refuse("InvalidArguments",
             fmt::format("argument {} of {} must be of type {}", copies.size() + 1,
                         function_name(program, id), print_type(program.types, type)));
    }
    copies.push_back(retype(argument.deep_copy(), program.types, type));
  }
  return copies;
}

/// Recurses only through types, whose depth the verifier bounds.
void collect_unique_arrays(const TypeTable& types, const Value& value, std::vector<Value>& found) {
  const Type& type = types[value.type()];
  if (type.kind == TypeKind::Array) {
    if (type.mutability == Mutability::Unique) found.push_back(value);
  } else if (types.holds_array(value.type())) {
    for (const Value& field : value.fields()) collect_unique_arrays(types, field, found);
  }
}

}  // namespace

Value HostReplies::next(TypeId wanted) {
  if (used_ == replies_.size() && more_) {
    replies_ = more_();
    used_ = 0;
    if (replies_.empty()) more_ = nullptr;
  }
  const std::int64_t reply = used_ < replies_.size() ? replies_[used_++] : -1;
  if (wanted == kBool) return Value::boolean((reply & 1) != 0);
  if (is_float(wanted)) return {wanted, float_bits(wanted, static_cast<double>(reply))};
  return {wanted, normalize(wanted, reply)};
}

Outcome evaluate(const Program& program, const std::vector<Value>& arguments,
                 const EvaluationLimits& limits, const HostScript& host) {
  return evaluate(program, program.entry, arguments, limits, host);
}

Outcome evaluate(const Program& program, FunctionId function, const std::vector<Value>& arguments,
                 const EvaluationLimits& limits, const HostScript& host, const LiveHost& live,
                 const std::vector<Value>& state) {
  const std::vector<Value> copies = copy_arguments(program, function, arguments);
  Outcome outcome = Evaluator(program, limits, host, live).run(function, copies, state);
  for (const Value& copy : copies)
    collect_unique_arrays(program.types, copy, outcome.written_arrays);
  return outcome;
}

std::vector<Value> arrays_made(const Program& program, FunctionId function,
                               const std::vector<Value>& arguments, std::size_t length,
                               const EvaluationLimits& limits) {
  constexpr std::size_t kMostElements = std::size_t{1} << 22;
  std::vector<Value> made;
  Evaluator evaluator(program, limits, {}, {});
  evaluator.on_array = [&](const Value& array) {
    if (array.length() == length && made.size() * length < kMostElements) made.push_back(array);
  };
  evaluator.run(function, copy_arguments(program, function, arguments));
  return made;
}

}  // namespace stagecraft
