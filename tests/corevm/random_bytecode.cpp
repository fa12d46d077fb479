#include "random_bytecode.h"

#include <algorithm>
#include <array>
#include <limits>
#include <random>

#include "corevm/image.h"

namespace stagecraft::corevm {
namespace {

using Stack = std::vector<VmType>;

/// The standard distributions differ between libraries, so they are not used.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  std::size_t below(std::size_t bound) { return engine_() % bound; }
  bool one_in(std::size_t odds) { return below(odds) == 0; }
  template <class Items>
  auto pick(const Items& items) {
    return items[below(items.size())];
  }

  Bits integer() {
    constexpr std::array<std::int64_t, 6> kCorners{
        -1, 7, std::int64_t{1} << 32, (std::int64_t{1} << 32) + 1, INT64_MAX, INT64_MIN};
    return one_in(6) ? static_cast<Bits>(pick(kCorners)) : below(3);
  }

  Bits real() {
    using Limits = std::numeric_limits<double>;
    constexpr std::array<double, 6> kCorners{
        0.0, -0.0, -0.0, 1e308, Limits::infinity(), Limits::quiet_NaN()};
    return std::bit_cast<Bits>(one_in(5) ? pick(kCorners)
                                         : static_cast<double>(below(1000)) / 7 - 50);
  }

 private:
  std::mt19937_64 engine_;
};

/// Writes a row of blocks. Each may branch to any block that starts with the stack of the next one.
class BytecodeGenerator {
 public:
  explicit BytecodeGenerator(Dice& dice) : dice_(dice) {}

  Bytecode generate() {
    declare();
    const Stack carried = random_types(3);
    entries_.resize(2 + dice_.below(4));
    for (Stack& entry : entries_) entry = dice_.one_in(4) ? Stack{} : carried;
    prologue();
    std::vector<std::size_t> starts;
    for (std::size_t block = 0; block < entries_.size(); ++block) {
      starts.push_back(code_.instructions.size());
      write_block(block);
    }
    for (const std::size_t jump : jumps_)
      code_.instructions[jump].immediate = starts[code_.instructions[jump].immediate];
    code_.max_stack = deepest_stack(code_);
    return code_;
  }

 private:
  static constexpr std::size_t kCounter = 0;
  static constexpr std::size_t kTotal = 1;

  Stack random_types(std::size_t most) {
    constexpr std::array kWeighted{VmType::I64, VmType::I64,  VmType::F64,
                                   VmType::F64, VmType::Bool, VmType::ArrayF64};
    Stack types(dice_.below(most + 1));
    for (VmType& type : types) type = dice_.pick(kWeighted);
    return types;
  }

  void declare() {
    code_.arguments = random_types(kMaxArguments - 2);
    for (const VmType type : {VmType::ArrayF64, VmType::I64}) {
      code_.arguments.insert(code_.arguments.begin() + dice_.below(code_.arguments.size() + 1),
                             type);
    }
    code_.locals = {VmType::I64, VmType::F64,  VmType::I64,
                    VmType::F64, VmType::Bool, VmType::ArrayF64};
    for (const VmType type : random_types(dice_.one_in(4) ? 10 : 2)) code_.locals.push_back(type);
  }

  void prologue() {
    for (std::size_t local = 0; local < code_.locals.size(); ++local) {
      if (local > kTotal && (local > 5 || dice_.one_in(2))) continue;
      local == kCounter ? emit(Opcode::ConstI64, 0) : push(code_.locals[local], 0);
      store(local);
    }
    always_stored_ = stored_;
    reshape(entries_[0]);
  }

  void emit(Opcode opcode, std::uint64_t immediate = 0) {
    code_.instructions.push_back({opcode, immediate});
    stack_.resize(stack_.size() - (opcode == Opcode::StoreLocal ? 1 : info(opcode).pops.size()));
    for (const VmType type : info(opcode).pushes) stack_.push_back(type);
    if (opcode == Opcode::LoadArg) stack_.push_back(code_.arguments[immediate]);
    if (opcode == Opcode::LoadLocal) stack_.push_back(code_.locals[immediate]);
  }

  void store(std::size_t local) {
    emit(Opcode::StoreLocal, local);
    stored_.push_back(local);
  }

  void store_top() {
    std::vector<std::size_t> choices;
    for (std::size_t local = kCounter + 1; local < code_.locals.size(); ++local) {
      if (code_.locals[local] == stack_.back()) choices.push_back(local);
    }
    store(dice_.pick(choices));
  }

  void push(VmType type, int depth) {
    std::vector<VmInstruction> choices;
    for (std::size_t i = 0; i < code_.arguments.size(); ++i) {
      if (code_.arguments[i] == type) choices.push_back({Opcode::LoadArg, i});
    }
    for (const std::size_t local : stored_) {
      if (code_.locals[local] == type) choices.insert(choices.end(), 2, {Opcode::LoadLocal, local});
    }
    if (type == VmType::I64) choices.push_back({Opcode::ConstI64, dice_.integer()});
    if (type == VmType::F64) choices.push_back({Opcode::ConstF64, dice_.real()});
    for (const OpcodeInfo& opcode : opcodes()) {
      if (!opcode.primitive || opcode.pushes[0] != type || (depth <= 0 && type != VmType::Bool))
        continue;
      choices.insert(choices.end(), 2, {opcode.opcode});
    }
    const VmInstruction chosen = dice_.pick(choices);
    for (const VmType operand : info(chosen.opcode).pops) push(operand, depth - 1);
    emit(chosen.opcode, chosen.immediate);
  }

  void combine_top() {
    const bool is_real = stack_.back() == VmType::F64;
    push(stack_.back(), 1);
    emit(dice_.pick(is_real ? std::array{Opcode::AddF64, Opcode::SubF64}
                            : std::array{Opcode::AddI64, Opcode::SubI64}));
  }

  void swap_locals() {
    const std::size_t first = dice_.pick(stored_);
    const std::size_t second = dice_.pick(stored_);
    if (first == kCounter || second == kCounter || code_.locals[first] != code_.locals[second])
      return;
    emit(Opcode::LoadLocal, first);
    emit(Opcode::LoadLocal, second);
    store(first);
    store(second);
  }

  void statement() {
    const bool top_is_number =
        !stack_.empty() && (stack_.back() == VmType::I64 || stack_.back() == VmType::F64);
    if (top_is_number && dice_.one_in(3)) return combine_top();
    if (!stack_.empty() && dice_.one_in(4)) return store_top();
    if (dice_.one_in(2)) return swap_locals();
    if (dice_.one_in(2)) {
      push(dice_.pick(code_.locals), 1);
      return store_top();
    }
    emit(Opcode::LoadLocal, kTotal);
    combine_top();
    store(kTotal);
  }

  void reshape(const Stack& wanted) {
    while (std::ranges::mismatch(stack_, wanted).in1 != stack_.end()) store_top();
    while (stack_.size() < wanted.size()) push(wanted[stack_.size()], 0);
  }

  void jump(Opcode opcode, std::size_t block) {
    jumps_.push_back(code_.instructions.size());
    emit(opcode, block);
  }

  /// Pushes whether a count of trips has reached its limit.
  void count_trip() {
    emit(Opcode::LoadLocal, kCounter);
    emit(Opcode::ConstI64, 1);
    emit(Opcode::AddI64);
    emit(Opcode::StoreLocal, kCounter);
    emit(Opcode::LoadLocal, kCounter);
    dice_.one_in(2) ? emit(Opcode::ConstI64, dice_.below(12)) : push(VmType::I64, 0);
    emit(Opcode::CmpGeI64);
  }

  void write_block(std::size_t block) {
    stored_ = always_stored_;
    for (std::size_t count = dice_.below(3); count > 0; --count) statement();
    if (block + 1 == entries_.size()) return write_return();
    reshape(entries_[block + 1]);
    const std::size_t target = dice_.below(entries_.size());
    if (entries_[target] != stack_) return;
    target <= block && !dice_.one_in(6) ? count_trip() : push(VmType::Bool, 1);
    if (target <= block || dice_.one_in(2)) return jump(Opcode::JumpIfFalse, target);
    jump(Opcode::JumpIfFalse, block + 1);
    jump(Opcode::Jump, target);
  }

  void write_return() {
    while (!stack_.empty() && stack_ != Stack{VmType::F64}) store_top();
    if (stack_.empty()) push(VmType::F64, 1);
    emit(Opcode::LoadLocal, kTotal);
    emit(Opcode::AddF64);
    emit(Opcode::ReturnF64);
  }

  Dice& dice_;
  Bytecode code_;
  std::vector<Stack> entries_;
  Stack stack_;
  std::vector<std::size_t> stored_;
  std::vector<std::size_t> always_stored_;
  std::vector<std::size_t> jumps_;  ///< Their immediates are block numbers until the end.
};

}  // namespace

Bytecode random_bytecode(std::uint64_t seed) {
  Dice dice(seed);
  while (true) {
    Bytecode bytecode = BytecodeGenerator(dice).generate();
    if (bytecode.instructions.size() <= kMaxInstructions) return bytecode;
  }
}

std::vector<Value> random_vm_arguments(TypeTable& types, const Bytecode& bytecode,
                                       std::uint64_t seed) {
  Dice dice(seed);
  std::vector<Value> arguments;
  for (const VmType type : bytecode.arguments) {
    if (type == VmType::Bool) arguments.push_back(Value::boolean(dice.one_in(2)));
    if (type == VmType::I64) arguments.emplace_back(kI64, dice.integer());
    if (type == VmType::F64) arguments.emplace_back(kF64, dice.real());
    if (type != VmType::ArrayF64) continue;
    std::vector<Value> elements(dice.one_in(8) ? 0 : 2 + dice.below(12));
    for (Value& element : elements) element = {kF64, dice.real()};
    arguments.push_back(Value::array(types, core_type(types, type), std::move(elements)));
  }
  return arguments;
}

}  // namespace stagecraft::corevm
