// An instance's state, and the instructions that work on it.
#include "lift/run/instance.h"

#include <algorithm>
#include <cstring>

#include "lift/intrinsics.h"

namespace stagecraft::lift {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr Bits kMostInterpretedPages = 16384;
constexpr Bits kMostInterpretedElements = 10'000'000;
constexpr std::size_t kMostExceptions = std::size_t{1} << 22;

template <class Item>
std::span<Item> part_of(std::span<Item> whole, Bits start, Bits count, const char* kind) {
  if (start > whole.size() || count > whole.size() - start)
    throw Trap(std::string("out of bounds ") + kind + " access");
  return whole.subspan(start, count);
}

std::span<Bits> elements_at(std::vector<Bits>& table, Bits start, Bits count) {
  return part_of(std::span(table), start, count, "table");
}

template <class Item>
void move_items(std::span<Item> to, const Item* from) {
  if (!to.empty()) std::memmove(to.data(), from, to.size_bytes());
}

}  // namespace

Instance::Instance(const Module& module, Host host, const Preparation& preparation)
    : tables(module.tables.size()),
      module_(module),
      host_(std::move(host)),
      routines_(module.functions.size()),
      dropped_data_(module.data.size()),
      dropped_elements_(module.elements.size()) {
  for (const WasmGlobal& global : module.globals) {
    globals.push_back(global.initial ? evaluate(*global.initial) : Slot{});
  }
  globals.resize(globals.size() + intrinsic_global_count(module));
  if (module.memory) Instance::grow_memory(module.memory->limits.initial);
  for (std::uint32_t i = 0; i < tables.size(); ++i) {
    grow_table(i, module.tables[i].limits.initial, 0);
  }
  for (std::uint32_t i = 0; i < module.elements.size(); ++i) {
    const ElementSegment& segment = module.elements[i];
    if (segment.offset) {
      init_table(segment.table, i, evaluate(*segment.offset).low, 0, segment.items.size());
    }
    dropped_elements_[i] = segment.offset || segment.is_declaration;
  }
  for (std::uint32_t i = 0; i < module.data.size(); ++i) {
    const DataSegment& segment = module.data[i];
    if (segment.offset) init_memory(i, evaluate(*segment.offset).low, 0, segment.bytes.size());
    dropped_data_[i] = segment.offset.has_value();
  }
  apply(preparation);
}

void Instance::apply(const Preparation& preparation) {
  if (const auto& state = preparation.snapshot) {
    memory = state->memory;
    std::ranges::transform(state->globals, globals.begin(),
                           [&](const Initializer& value) { return evaluate(value); });
    dropped_data_ = state->dropped_data;
    dropped_elements_ = state->dropped_elements;
  }
  if (const auto& placed = preparation.static_bytes) {
    added_pages_ = placed->pages;
    Instance::grow_memory(added_pages_);
    Instance::write(placed->address, placed->bytes);
    if (added_pages_ == 0 && module_.stack_pointer) {
      globals[*module_.stack_pointer].low = placed->address;
    }
  }
}

Snapshot Instance::snapshot() const {
  using enum Initializer::Kind;
  Snapshot state{memory, {}, dropped_data_, dropped_elements_};
  for (std::size_t i = 0; i < globals.size(); ++i) {
    const ValueType type = i < module_.globals.size() ? module_.globals[i].type : ValueType::I64;
    const auto [low, high] = globals[i];
    if (!is_reference(type)) {
      state.globals.push_back({is_number(type) ? Number : Vector, type, low, high});
    } else if (low == 0 || type == ValueType::FuncRef) {
      state.globals.push_back(low == 0 ? Initializer{Null, type}
                                       : Initializer{Function, type, low - 1});
    } else {
      throw Trap("a global holds an exception, which a snapshot cannot keep");
    }
  }
  return state;
}

Slot Instance::evaluate(const Initializer& value) const {
  if (value.kind == Initializer::Kind::Global) return globals[value.bits];
  return {value.bits + (value.kind == Initializer::Kind::Function ? 1 : 0), value.high_bits};
}

std::span<std::uint8_t> Instance::bytes_at(Bits address, Bits size) {
  return part_of(std::span(memory), address, size, "memory");
}

Bytes Instance::read(Bits address, Bits size) {
  const ByteSpan bytes = bytes_at(address, size);
  return {bytes.begin(), bytes.end()};
}

void Instance::write(Bits address, ByteSpan bytes) {
  move_items(bytes_at(address, bytes.size()), bytes.data());
}

Bits Instance::load(Bits address, std::size_t size) {
  Bits value = 0;
  std::memcpy(&value, bytes_at(address, size).data(), size);
  return value;
}

void Instance::store(Bits address, std::size_t size, Bits value) {
  std::memcpy(bytes_at(address, size).data(), &value, size);
}

Slot Instance::make_exception(Exception exception) {
  if (exceptions_.size() == kMostExceptions) throw Exhaustion("too many exceptions are thrown");
  spend(64 * exception.values.size());
  exceptions_.push_back(std::move(exception));
  return {exceptions_.size()};
}

void Instance::spend(std::uint64_t steps) {
  if (steps > steps_left) throw Exhaustion("it takes too many steps");
  steps_left -= steps;
}

Bits Instance::grow_memory(Bits pages) {
  const Bits before = memory.size() / kPageSize;
  const auto maximum = module_.memory ? module_.memory->limits.maximum : 0;
  if (before + pages > std::min(maximum.value_or(kMaxPages) + added_pages_, kMaxPages)) {
    return UINT32_MAX;
  }
  if (before + pages > kMostInterpretedPages) throw Exhaustion("it needs over 1 GiB of memory");
  memory.resize((before + pages) * kPageSize);
  return before;
}

Bits Instance::grow_table(std::uint32_t table, Bits count, Bits value) {
  const Bits before = tables[table].size();
  if (before + count > module_.tables[table].limits.maximum.value_or(UINT32_MAX)) return UINT32_MAX;
  if ((before + count) * tables.size() > kMostInterpretedElements) {
    throw Exhaustion("its tables are too large");
  }
  tables[table].resize(before + count, value);
  return before;
}

void Instance::init_memory(std::uint32_t segment, Bits to, Bits from, Bits count) {
  const ByteSpan bytes = dropped_data_[segment] ? ByteSpan{} : module_.data[segment].bytes;
  move_items(bytes_at(to, count), part_of(bytes, from, count, "memory").data());
}

void Instance::init_table(std::uint32_t table, std::uint32_t segment, Bits to, Bits from,
                          Bits count) {
  std::span<const Initializer> items = module_.elements[segment].items;
  if (dropped_elements_[segment]) items = {};
  std::ranges::transform(part_of(items, from, count, "table"),
                         elements_at(tables[table], to, count).begin(),
                         [&](const Initializer& item) { return evaluate(item).low; });
}

void Instance::run_vector(const RoutineStep& step) {
  const FunctionType& type = opcode_info(step.opcode).type;
  height_ -= type.parameters.size();
  Slot* const operands = &stack_[height_];
  std::span<std::uint8_t> touched;
  if (step.width > 0) {
    touched = bytes_at(operands->low + step.index, step.width);
    *operands = {};
    std::memcpy(static_cast<void*>(operands), touched.data(), step.width);
  }
  const Slot result = vector_operation(step.opcode)(operands, step.immediate);
  if (type.results.empty()) {
    std::memcpy(touched.data(), &result, step.width);
  } else {
    stack_[height_++] = result;
  }
}

void Instance::run_on_state(const RoutineStep& step) {
  using enum Opcode;
  const auto pop = [&] { return stack_[--height_].low; };
  const auto push = [&](Bits value) { stack_[height_++] = {value}; };
  const std::uint32_t index = step.index;
  switch (step.opcode) {
    case MemorySize: {
      const Bits pages = memory.size() / kPageSize;
      const Bits initial = module_.memory ? module_.memory->limits.initial : 0;
      return push(pages == initial + added_pages_ ? initial : pages);
    }
    case MemoryGrow: return push(grow_memory(pop()));
    case DataDrop: dropped_data_[index] = true; return;
    case ElemDrop: dropped_elements_[index] = true; return;
    case RefFunc: return push(Bits{index} + 1);
    case TableSize: return push(tables[index].size());
    case TableGet: return push(elements_at(tables[index], pop(), 1)[0]);
    default: break;
  }
  const Bits last = pop();
  const Bits middle = pop();
  if (step.opcode == TableGrow) return push(grow_table(index, last, middle));
  if (step.opcode == TableSet) {
    elements_at(tables[index], middle, 1)[0] = last;
    return;
  }
  const Bits to = pop();
  switch (step.opcode) {
    case MemoryInit: init_memory(index, to, middle, last); break;
    case MemoryCopy: move_items(bytes_at(to, last), bytes_at(middle, last).data()); break;
    case MemoryFill:
      std::ranges::fill(bytes_at(to, last), static_cast<std::uint8_t>(middle));
      break;
    case TableInit: init_table(step.second, index, to, middle, last); break;
    case TableFill: std::ranges::fill(elements_at(tables[index], to, last), middle); break;
    default:
      move_items(elements_at(tables[index], to, last),
                 elements_at(tables[step.second], middle, last).data());
  }
  spend(last / 8);
}

}  // namespace stagecraft::lift
