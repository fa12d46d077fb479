#include "lower/runtime.h"

#include <algorithm>

#include "core/abi.h"
#include "core/diagnostic.h"
#include "core/state.h"

namespace stagecraft::flow {
namespace {

constexpr std::string_view kHostTop = "host_top", kArenaTop = "arena_top",
                           kArenaFloor = "arena_floor";

/// Leaves room below every array, so that an address less a small constant is still one.
constexpr std::uint32_t kFirstAddress = 1024;
constexpr Bits kMaxConstantBytes = Bits{1} << 30;
/// Larger arrays wait for the arena, so that a run which never makes them never pays.
constexpr Bits kMaxStaticBytes = Bits{1} << 26;
/// One page short of all that 32 bits reach, so that the end of every array is a U32.
constexpr Bits kMaxMemoryBytes = (Bits{1} << 32) - kPageBytes;

constexpr Bits kAlignmentSlack = abi::kAllocAlignment - 1;

std::uint32_t aligned(Bits size) {
  return static_cast<std::uint32_t>((size + kAlignmentSlack) & ~kAlignmentSlack);
}

void grow_memory_to(Builder& builder, ValueId end, ValueId size) {
  builder.require(builder.binary(Op::Le, end, kMaxMemoryBytes), kOutOfMemory);
  const ValueId missing = builder.binary(Op::Sub, end, size);
  const ValueId pages =
      builder.binary(Op::Div, builder.binary(Op::Add, missing, kPageBytes - 1), kPageBytes);
  const ValueId before = builder.append(
      {.kind = Kind::MemoryGrow, .count = 1, .type = kI32, .inputs = {builder.cast(kU32, pages)}});
  builder.require(builder.binary(Op::Ge, before, 0), kOutOfMemory);
}

}  // namespace

Runtime::Runtime(Module& module, bool has_cells, const Target& target)
    : module_(module), has_cells_(has_cells), target_(target) {
  module_.static_bytes = kFirstAddress;
  if (target.debug) global(abi::kErrorSite);
}

void Runtime::set_site(Builder& builder, OriginId origin) {
  if (!target_.debug) return;
  module_.sites.insert(origin);
  set(builder, abi::kErrorSite, builder.constant(kU32, index_of(origin)));
}

std::uint32_t Runtime::place_constant(const Bytes& bytes) {
  const std::uint32_t address = module_.static_bytes;
  if (address + bytes.size() > kMaxConstantBytes) {
    refuse("ModuleTooLarge", "the program's constant arrays take more than 1 GiB", {},
           "pass large data as a dynamic argument");
  }
  module_.has_memory = true;
  module_.data.resize(address);
  module_.data.insert(module_.data.end(), bytes.begin(), bytes.end());
  module_.static_bytes = aligned(module_.data.size());
  return address;
}

std::uint32_t Runtime::place_block(const Bytes& elements, const BlockKind& kind) {
  if (elements.empty()) return 0;
  return place_constant(heap_->first_block(elements, kind)) + Heap::kHeaderBytes;
}

std::vector<std::uint32_t> Runtime::place_state(const Program& program,
                                                const abi::PlaceArray& inner) {
  if (program.state.empty()) return {};
  const StateLayout layout = lay_out_state(program);
  module_.state_address = place_constant(encode_initial_state(program, inner));
  module_.state_bytes = layout.bytes;
  module_.static_bytes = aligned(module_.state_address + layout.bytes);
  std::vector<std::uint32_t> addresses;
  for (const std::uint32_t offset : layout.offsets) {
    module_.static_arrays.push_back(
        {module_.state_address + offset, layout.sizes[addresses.size()]});
    addresses.push_back(module_.state_address + offset);
  }
  return addresses;
}

std::optional<std::uint32_t> Runtime::place_array(Bits bytes) {
  const std::uint32_t address = module_.static_bytes;
  if (address - module_.constant_bytes() - module_.state_bytes + bytes > kMaxStaticBytes)
    return std::nullopt;
  module_.has_memory = true;
  module_.static_arrays.push_back({address, static_cast<std::uint32_t>(bytes)});
  module_.static_bytes = aligned(address + std::max<Bits>(bytes, 1));
  return address;
}

std::uint32_t Runtime::global(std::string_view name) {
  const auto found = std::ranges::find(module_.globals, name, &Global::name);
  const auto index = static_cast<std::uint32_t>(found - module_.globals.begin());
  if (found == module_.globals.end()) module_.globals.push_back({.name = std::string(name)});
  return index;
}

ValueId Runtime::get(Builder& builder, std::string_view variable) {
  return builder.get_global(kU32, global(variable));
}

void Runtime::set(Builder& builder, std::string_view variable, ValueId value) {
  builder.set_global(global(variable), value);
}

FunctionId Runtime::define(const std::string& name, const std::vector<TypeId>& parameters,
                           const std::vector<TypeId>& results, const Body& body) {
  if (const auto found = functions_.find(name); found != functions_.end()) return found->second;
  Function function{.name = "runtime." + name, .results = results};
  Builder builder(function);
  for (const TypeId type : parameters) builder.add_parameter(kEntry, type);
  body(builder, Values(function.parameters()));
  return functions_[name] = module_.functions.add(std::move(function));
}

Values Runtime::call(Builder& builder, const std::string& name, Values arguments,
                     const std::vector<TypeId>& results, const Body& body) {
  std::vector<TypeId> parameters;
  for (const ValueId argument : arguments) parameters.push_back(builder.type(argument));
  const FunctionId callee = define(name, parameters, results, body);
  return builder.results(builder.call(Kind::Call, index_of(callee), std::move(arguments)), results);
}

ValueId Runtime::memory_bytes(Builder& builder) {
  module_.has_memory = true;
  const ValueId pages = builder.append({.kind = Kind::MemorySize, .type = kU32});
  return builder.binary(Op::Mul, builder.cast(kU64, pages), kPageBytes);
}

void Runtime::start_heap() {
  module_.heap_address = place_constant(Heap::first_variables());
  heap_ = {module_.heap_address};
}

ValueId Runtime::heap_base(Builder& builder) { return get(builder, kHostTop); }

ValueId Runtime::reach(Builder& builder, ValueId start, ValueId bytes) {
  const ValueId padded =
      builder.binary(Op::And, builder.binary(Op::Add, bytes, kAlignmentSlack), ~kAlignmentSlack);
  const ValueId end = builder.binary(Op::Add, builder.cast(kU64, start), padded);
  const ValueId size = memory_bytes(builder);
  builder.when(builder.binary(Op::Gt, end, size), [&] { grow_memory_to(builder, end, size); });
  return builder.cast(kU32, end);
}

ValueId Runtime::bump(Builder& builder, std::string_view top, ValueId bytes) {
  if (heap_) {
    return HeapCode(builder, *this)
        .make_listed(top == kHostTop ? HeapCode::List::Allocated : HeapCode::List::Run, bytes);
  }
  const ValueId start = get(builder, top);
  set(builder, top, reach(builder, start, bytes));
  return start;
}

ValueId Runtime::allocate(Builder& builder, ValueId bytes) {
  return call(builder, "allocate", {bytes}, {kU32}, [this](Builder& body, const Values& size) {
    body.give_back({bump(body, kArenaTop, size[0])});
  })[0];
}

ValueId Runtime::mark(Builder& builder) {
  return heap_ ? builder.constant(kU64, 0) : builder.cast(kU64, get(builder, kArenaTop));
}

void Runtime::release(Builder& builder, ValueId mark) {
  if (heap_) return;
  ValueId top = builder.cast(kU32, mark);
  if (has_cells_) top = builder.binary(Op::Max, top, get(builder, kArenaFloor));
  set(builder, kArenaTop, top);
}

void Runtime::keep_arena(Builder& builder) {
  if (!heap_) set(builder, kArenaFloor, get(builder, kArenaTop));
}

void Runtime::start_call(Builder& entry) {
  const auto variables = static_cast<std::uint32_t>(module_.globals.size());
  for (std::uint32_t index = 0; index < variables; ++index) {
    if (module_.globals[index].name == kHostTop) continue;
    const bool is_arena = module_.globals[index].name == kArenaTop;
    entry.set_global(index, is_arena ? get(entry, kHostTop) : entry.constant(kU32, 0));
  }
  if (heap_ && has_cells_) HeapCode(entry, *this).free_all(HeapCode::List::Run);
}

void Runtime::finish() {
  if (!module_.has_memory) return;
  module_.globals[global(kHostTop)].initial = module_.static_bytes;
  if (target_.borrows_arrays) return;
  const FunctionId alloc =
      define("alloc", {kU32}, {kU32}, [this](Builder& body, const Values& size) {
        body.give_back({bump(body, kHostTop, body.cast(kU64, size[0]))});
      });
  const FunctionId reset = define("reset", {}, {}, [this](Builder& body, const Values&) {
    if (heap_) {
      HeapCode(body, *this).free_all(HeapCode::List::Allocated);
    } else {
      set(body, kHostTop, body.constant(kU32, module_.static_bytes));
    }
    body.give_back({});
  });
  module_.exports.push_back({"alloc", alloc});
  module_.exports.push_back({"reset", reset});
}

}  // namespace stagecraft::flow
