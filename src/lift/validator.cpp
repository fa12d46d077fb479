#include "lift/validator.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <ranges>

#include "lift/instructions.h"

namespace stagecraft::lift {
namespace {

using Types = std::span<const ValueType>;

/// What unreachable code finds on the stack.
constexpr ValueType kAnyType{0};  // NOLINT(*EnumCastOutOfRange)
constexpr std::size_t kMaxOperands = std::size_t{1} << 20;

class BodyValidator {
 public:
  /// `declared` marks the functions that ref.func may name. If it is empty, all are.
  BodyValidator(const Module& module, const WasmFunction& function,
                const std::vector<bool>& declared)
      : module_(module), function_(function), declared_(declared), code_(code_of(function)) {
    open(Opcode::Block, {}, module.signatures[function.signature].results);
  }

  std::vector<std::uint32_t> run() {
    std::vector<std::uint32_t> heights;
    while (!blocks_.empty()) {
      now_ = read_instruction(code_);
      check_immediates();
      step();
      code_.limit(stack_.size(), kMaxOperands, "values on the operand stack");
      heights.push_back(static_cast<std::uint32_t>(stack_.size()));
    }
    if (!code_.at_end()) code_.malformed("there is code after the function's last end");
    return heights;
  }

 private:
  struct OpenBlock {
    Opcode opcode;
    Types parameters;
    Types results;
    std::size_t height;
    bool is_unreachable = false;
  };

  [[noreturn]] void fail(const std::string& message) const {
    throw ModuleFault("InvalidModule", now_.offset,
                      fmt::format("{}: {}", now_.info().text, message));
  }

  void need(bool condition, const char* message) const {
    if (!condition) fail(message);
  }

  void need_index(std::size_t index, std::size_t count, std::string_view kind) const {
    if (index >= count) fail(fmt::format("there is no {} {}", kind, index));
  }

  ValueType pop(ValueType expected = kAnyType) {
    if (stack_.size() == blocks_.back().height) {
      if (blocks_.back().is_unreachable) return kAnyType;
      fail(fmt::format("expected {}, and the stack is empty", type_name(expected)));
    }
    const ValueType found = stack_.back();
    stack_.pop_back();
    if (found != expected && found != kAnyType && expected != kAnyType) {
      fail(fmt::format("expected {}, and found {}", type_name(expected), type_name(found)));
    }
    return found;
  }

  void pop(Types types) {
    // A call of two bytes may take a thousand values, so those that match go at once.
    const Types own = Types(stack_).subspan(blocks_.back().height);
    const std::size_t count = std::min(own.size(), types.size());
    if (count > 0 && std::memcmp(own.last(count).data(), types.last(count).data(), count) == 0) {
      stack_.resize(stack_.size() - count);
      types = types.first(types.size() - count);
    }
    if (stack_.size() == blocks_.back().height && blocks_.back().is_unreachable) return;
    for (const ValueType type : types | std::views::reverse) pop(type);
  }

  void push(Types types) { stack_.insert(stack_.end(), types.begin(), types.end()); }

  void apply(const FunctionType& type) {
    pop(type.parameters);
    push(type.results);
  }

  void open(Opcode opcode, Types parameters, Types results) {
    blocks_.push_back({opcode, parameters, results, stack_.size()});
    push(parameters);
  }

  void open_typed() {
    static constexpr std::array kSingles = {
        ValueType::I32,  ValueType::I64,     ValueType::F32,       ValueType::F64,
        ValueType::V128, ValueType::FuncRef, ValueType::ExternRef, ValueType::ExnRef};
    if (const auto result = now_.block.result) {
      return open(now_.opcode, {}, {std::ranges::find(kSingles, *result), 1});
    }
    if (!now_.block.signature) return open(now_.opcode, {}, {});
    need_index(*now_.block.signature, module_.signatures.size(), "type");
    const FunctionType& type = module_.signatures[*now_.block.signature];
    pop(type.parameters);
    open(now_.opcode, type.parameters, type.results);
  }

  OpenBlock close() {
    const OpenBlock block = blocks_.back();
    pop(block.results);
    need(stack_.size() == block.height, "the block leaves more values than its type says");
    blocks_.pop_back();
    return block;
  }

  void stop() {
    stack_.resize(blocks_.back().height);
    blocks_.back().is_unreachable = true;
  }

  const OpenBlock& block_at(std::uint32_t label) const {
    need_index(label, blocks_.size(), "label");
    return blocks_[blocks_.size() - 1 - label];
  }

  Types label_types(std::uint32_t label) const {
    const OpenBlock& block = block_at(label);
    return block.opcode == Opcode::Loop ? block.parameters : block.results;
  }

  Types payload(std::uint32_t tag) const {
    need_index(tag, module_.tags.size(), "tag");
    return module_.signatures[module_.tags[tag].signature].parameters;
  }

  ValueType local() const {
    const auto& parameters = module_.signatures[function_.signature].parameters;
    need_index(now_.index, parameters.size() + function_.locals.size(), "local");
    return now_.index < parameters.size() ? parameters[now_.index]
                                          : function_.locals[now_.index - parameters.size()];
  }

  ValueType table(std::uint32_t index) const {
    need_index(index, module_.tables.size(), "table");
    return module_.tables[index].type;
  }

  void check_immediates() const {
    using enum Opcode;
    const OpcodeInfo& info = now_.info();
    const std::uint32_t index = now_.index;
    if (info.width > 0 || info.text.starts_with("memory.")) {
      need(module_.memory.has_value(), "the module has no memory");
    }
    need(info.width == 0 || (now_.second < 5 && 1U << now_.second <= info.width),
         "the alignment is larger than the access");
    if (info.lanes > 0) need_index(now_.bits, info.lanes, "lane");
    // clang-format off
    switch (now_.opcode) {
      case Call: case RefFunc:
        need_index(index, module_.functions.size(), "function");
        return need(now_.opcode == Call || declared_.empty() || declared_[index],
                    "no export, global or element segment declares the function");
      case CallIndirect:
        need_index(index, module_.signatures.size(), "type");
        return need(table(now_.second) == ValueType::FuncRef, "the table does not hold functions");
      case GlobalGet: case GlobalSet:
        need_index(index, module_.globals.size(), "global");
        return need(now_.opcode == GlobalGet || module_.globals[index].is_mutable,
                    "the global is immutable");
      case TableGet: case TableSet: case TableGrow: case TableSize: case TableFill:
        table(index);
        return;
      case TableCopy: return need(table(index) == table(now_.second), "the tables differ in type");
      case TableInit: case ElemDrop:
        need_index(index, module_.elements.size(), "element segment");
        return need(now_.opcode == ElemDrop || module_.elements[index].type == table(now_.second),
                    "the segment and the table differ in type");
      case MemoryInit: case DataDrop:
        need(has_data_count(), "the module has no data count section");
        return need_index(index, module_.data.size(), "data segment");
      case Shuffle:
        return need(((now_.bits | now_.high_bits) & 0xe0e0e0e0e0e0e0e0) == 0, "a lane is above 31");
      default: return;
    }
    // clang-format on
  }

  bool has_data_count() const { return module_.find_section(SectionId::DataCount) != nullptr; }

  void branch_table() {
    pop(ValueType::I32);
    const Types last = label_types(now_.labels.back());
    for (const std::uint32_t label : now_.labels) {
      const Types types = label_types(label);
      need(types.size() == last.size(), "the labels take different numbers of values");
      if (types.data() == last.data()) continue;
      std::vector<ValueType> found(types.size());
      for (std::size_t i = types.size(); i-- > 0;) found[i] = pop(types[i]);
      push(found);
    }
    pop(last);
    stop();
  }

  void select() {
    pop(ValueType::I32);
    const ValueType second = pop();
    const ValueType first = pop(second);
    const ValueType type = first == kAnyType ? second : first;
    need(type == kAnyType || !is_reference(type), "references need a select with a type");
    stack_.push_back(type);
  }

  void check_catch(const CatchClause& clause) const {
    const Types values = clause.tag ? payload(*clause.tag) : Types{};
    std::vector<ValueType> given(values.begin(), values.end());
    if (clause.gives_reference) given.push_back(ValueType::ExnRef);
    need(std::ranges::equal(given, label_types(clause.label)),
         "a label does not take what its catch gives");
  }

  void step() {
    using enum Opcode;
    const Opcode inside = blocks_.back().opcode;
    // clang-format off
    switch (now_.opcode) {
      case Nop: return;
      case Unreachable: return stop();
      case If: pop(ValueType::I32); return open_typed();
      case Block: case Loop: case Try: case TryTable:
        for (const CatchClause& clause : now_.catches) check_catch(clause);
        return open_typed();
      case Else: {
        need(inside == If, "there is no if");
        const OpenBlock block = close();
        return open(Else, block.parameters, block.results);
      }
      case Catch: case CatchAll:
        need(inside == Try || inside == Catch, "there is no try");
        return open(now_.opcode, now_.opcode == Catch ? payload(now_.index) : Types{},
                    close().results);
      case Delegate:
        need(inside == Try, "there is no try");
        push(close().results);
        block_at(now_.index);
        return;
      case End: {
        const OpenBlock block = close();
        need(inside != If || std::ranges::equal(block.parameters, block.results),
             "an if without else must give what it takes");
        return push(block.results);
      }
      case Throw: pop(payload(now_.index)); return stop();
      case ThrowRef: pop(ValueType::ExnRef); return stop();
      case Rethrow: {
        const Opcode target = block_at(now_.index).opcode;
        need(target == Catch || target == CatchAll, "the label is not that of a catch");
        return stop();
      }
      case Br: pop(label_types(now_.index)); return stop();
      case BrIf:
        pop(ValueType::I32);
        pop(label_types(now_.index));
        return push(label_types(now_.index));
      case BrTable: return branch_table();
      case Return: pop(blocks_.front().results); return stop();
      case Drop: pop(); return;
      case Select: return select();
      case LocalGet: return stack_.push_back(local());
      case LocalSet: pop(local()); return;
      case LocalTee: pop(local()); return stack_.push_back(local());
      case RefIsNull:
        need(is_reference(pop()), "expected a reference");
        return stack_.push_back(ValueType::I32);
      default:
        if (now_.info().is_plain) return apply(now_.info().type);
        if (const auto type = instruction_type(module_, now_)) apply(*type);
    }
    // clang-format on
  }

  const Module& module_;
  const WasmFunction& function_;
  const std::vector<bool>& declared_;
  Cursor code_;
  WasmInstruction now_;
  std::vector<ValueType> stack_;
  std::vector<OpenBlock> blocks_;
};

}  // namespace

void validate_code(const Module& module) {
  std::vector<bool> declared(module.functions.size());
  const auto declare = [&](const Initializer& value) {
    if (value.kind == Initializer::Kind::Function) declared[value.bits] = true;
  };
  for (const WasmExport& item : module.exports) {
    if (item.kind == ItemKind::Function) declared[item.index] = true;
  }
  for (const WasmGlobal& global : module.globals) {
    if (global.initial) declare(*global.initial);
  }
  for (const ElementSegment& segment : module.elements) {
    std::ranges::for_each(segment.items, declare);
  }
  for (const WasmFunction& function : module.functions) {
    if (!function.import) BodyValidator(module, function, declared).run();
  }
}

std::vector<std::uint32_t> stack_heights(const Module& module, const WasmFunction& function) {
  const std::vector<bool> all;
  return BodyValidator(module, function, all).run();
}

}  // namespace stagecraft::lift
