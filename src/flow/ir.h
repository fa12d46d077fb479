// The flow graph: the back end's IR, and this header is its manual.
//
// It is SSA with block parameters over scalars alone. Aggregates are flattened, an array is an
// address and a length, and every error of a primitive is an explicit Check. A value is the
// instruction that defines it. A value's type is Bool, an integer type, a float or HostError; an
// instruction that gives nothing has type Unit.
#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "core/ids.h"
#include "core/ops.h"

namespace stagecraft::flow {

enum class ValueId : std::uint32_t {};

enum class Kind : std::uint8_t {
  /// `bits`, normalized. It is in no block and in scope everywhere; equal ones may be distinct
  /// values. That of type HostError is a placeholder that is never raised.
  Constant,
  /// Listed in Block::parameters, and not among the instructions. The optimizer keeps its range in
  /// the spare fields, so that a copy has it too.
  Parameter,
  /// `apply_scalar(op, Mode::Wrapping, ...)` on one or two operands. It never raises: the divisor
  /// of an integer Div or Rem is not zero wherever the instruction runs.
  Scalar,
  Select,  ///< (Bool, if true, if false).
  /// (Bool). Unless it is true, leaves the function with the payload-free error `index`, an
  /// ErrorTag. No Try of the same function catches that.
  Check,

  // The address of a Load or Store is base + position + `bits`, two U32s and a constant below 2^32,
  // and that sum never wraps. `index` is the alias class: see kReadOnly. The type is not Bool.
  Load,        ///< (base, position).
  Store,       ///< (base, position, value).
  Fill,        ///< (address, U8 value, U32 size). Writes class `index`.
  Copy,        ///< (destination, source, U32 size). Writes class `index`, and reads class `bits`.
  MemorySize,  ///< () -> U32 pages.
  MemoryGrow,  ///< (U32 pages) -> I32, negative on failure.
  GetGlobal,   ///< () -> Module::globals[index].
  SetGlobal,   ///< (value).

  // A call has type Unit, and any number of operands. Its Result and Caught instructions come
  // right after it, in any order. Those that are unused may be left out, and none is repeated.
  Call,      ///< Of function `index`.
  HostCall,  ///< Of import `index`. The host may throw, but changes no memory and no global.
  Result,    ///< (call). Its result `index`.
  Caught,    ///< (call). Leaf `index` of the payload of error `bits`, on that edge of a Try.
};

/// Two errors that no handler catches. They are for Check and Raise.
inline constexpr ErrorTag kOutOfFuel{UINT32_MAX - 1}, kOutOfMemory{UINT32_MAX - 2};

/// The alias class of memory that nothing writes while `main` runs. A Load of any other class sees
/// only the writes of that class. Storage may pass to another class at a Call or a SetGlobal.
inline constexpr std::uint32_t kReadOnly = 0;

/// The one class of a module that the functions will be linked into.
inline constexpr std::uint32_t kLinked = 1;

inline constexpr unsigned kVectorBytes = 16;

struct Instruction {
  Kind kind = Kind::Constant;
  Op op = Op::Use;         ///< Of a Scalar.
  std::uint8_t count = 0;  ///< Of `inputs` in use.
  /// Only in a linked module: the Load or Store may trap, or the HostCall may write memory.
  bool is_wild : 1 = false;
  /// A Scalar, Select, Load or Store that works on the lanes of kVectorBytes at once. An operand
  /// that is no vector stands in every lane, and a Branch on a vector asks if any lane is true. No
  /// edge passes a vector, and only the last pass knows of them.
  bool is_vector : 1 = false;
  TypeId type = kUnit;
  std::array<ValueId, 3> inputs{};  ///< Unused by calls; `Function::operands` serves every kind.
  std::uint32_t index = 0;
  Bits bits = 0;  ///< Of a call, the position of its operands in Function::argument_lists.

  bool is_call() const { return kind == Kind::Call || kind == Kind::HostCall; }
  bool is_call_output() const { return kind == Kind::Result || kind == Kind::Caught; }
  bool is_scalar(Op wanted) const { return kind == Kind::Scalar && op == wanted; }
  bool operator==(const Instruction&) const = default;
};
static_assert(sizeof(Instruction) == 32);

/// Every edge passes one argument for each parameter of its target, all at once. Edges may share a
/// target, also those of one terminator.
struct Edge {
  BlockId target{};
  std::vector<ValueId> arguments{};

  bool operator==(const Edge&) const = default;
};

enum class Exit : std::uint8_t {
  Jump,    ///< Along edges[0].
  Branch,  ///< On the Bool operands[0], along edges[0] or else edges[1].
  /// On the integer operands[0]. Each of the distinct `cases` has the edge of its position, and one
  /// more edge is the default.
  Switch,
  /// The protected region is the call operands[0], which with its outputs ends the block. So a
  /// region has one entry, regions never overlap, and none can be left by a tail call. Each of the
  /// `cases` is an ErrorTag that is caught along the edge of its position. The last edge is taken
  /// on success, and other errors leave the function. One that catches Host must list all that its
  /// call can raise, since Wasm knows a host's exception only as none of the others.
  Try,
  Return,  ///< The operands.
  Raise,   ///< Leaves the function with `error`. The operands are its payload.
  Unreachable,
};

struct Terminator {
  Exit kind = Exit::Unreachable;
  ErrorTag error = ErrorTag::Overflow;
  std::vector<ValueId> operands{};
  std::vector<Edge> edges{};
  std::vector<Bits> cases{};
};

struct Block {
  std::vector<ValueId> parameters{};
  std::vector<ValueId> instructions{};
  Terminator terminator{};
  NameId label{};        ///< Into Module::names, for reading only.
  bool is_cold = false;  ///< In the spare copy of a loop, on which no more code is spent.
};

inline constexpr BlockId kEntry{0};

/// Values that no block lists, and blocks that the entry does not reach, are ignored.
struct Function {
  std::string name{};
  std::vector<TypeId> results{};
  IdVector<ValueId, Instruction> values{};
  IdVector<BlockId, Block> blocks{};  ///< No edge leads to kEntry.
  std::vector<std::vector<ValueId>> argument_lists{};
  IdVector<ValueId, OriginId> origins{};  ///< Only for debugging, and not of the newest values.

  OriginId origin_of(ValueId id) const { return origins.contains(id) ? origins[id] : OriginId{}; }
  void set_origin(ValueId id, OriginId origin) {
    if (origin == OriginId{}) return;
    if (!origins.contains(id)) origins.resize(index_of(id) + 1);
    origins[id] = origin;
  }

  const std::vector<ValueId>& parameters() const { return blocks[kEntry].parameters; }

  /// Valid until a value is added.
  std::span<ValueId> operands(ValueId id) {
    Instruction& value = values[id];
    if (value.is_call()) return argument_lists[value.bits];
    return {value.inputs.data(), value.count};
  }
  std::span<const ValueId> operands(ValueId id) const {
    const Instruction& value = values[id];
    if (value.is_call()) return argument_lists[value.bits];
    return {value.inputs.data(), value.count};
  }
};

struct Import {
  std::string name{};
  std::vector<TypeId> parameters{};
  std::vector<TypeId> results{};
};

/// A mutable global that only the module sees. It keeps its value between calls from the host.
struct Global {
  std::string name{};
  TypeId type = kU32;
  Bits initial = 0;
};

struct Error {
  std::string name{};
  std::vector<TypeId> payload{};
};

/// An exported function keeps its signature, and nothing in the module calls it.
struct Export {
  std::string name{};
  FunctionId function{};

  /// An entry clears `error`, and starts with all its fuel and stack.
  bool is_entry() const { return name != "alloc" && name != "reset"; }
};

/// A variable of the state, or an array that an entry makes at most once in a run.
struct StaticArray {
  std::uint32_t address = 0;
  std::uint32_t bytes = 0;
};

struct Module {
  IdVector<FunctionId, Function> functions{};  ///< Those that no export reaches are ignored.
  std::vector<Export> exports{};               ///< The entries, then `alloc` and `reset`.
  std::vector<Import> imports{};
  std::vector<Global> globals{};
  std::vector<Error> errors{};  ///< By ErrorTag.
  bool has_memory = false;
  /// The memory is another module's, the imports are its instructions, and an error is a trap.
  bool is_linked = false;
  bool may_use_vectors = false;
  bool has_tags = false;           ///< That module has exceptions of its own.
  Bytes data{};                    ///< The constant memory from address 0, of class kReadOnly.
  std::uint32_t static_bytes = 0;  ///< The memory that exists from the start, `data` included.
  /// Where a heap's variables and first blocks start, and where the state does. From either on,
  /// `data` is only what memory holds before the first call.
  std::uint32_t heap_address = UINT32_MAX;
  std::uint32_t state_address = UINT32_MAX;
  std::uint32_t state_bytes = 0;
  std::vector<StaticArray> static_arrays{};
  /// The alias classes that are dead once `main` ends, because the host never sees them.
  /// Increasing.
  std::vector<std::uint32_t> hidden_classes{};
  IdVector<NameId, std::string> names{std::string{}};
  /// Only for debugging: the origins that the global abi::kErrorSite may be given.
  std::set<OriginId> sites{};

  std::size_t constant_bytes() const {
    const std::uint32_t end = heap_address < state_address ? heap_address : state_address;
    return data.size() < end ? data.size() : end;
  }
};

/// Calls `visit` on a reference to each value that the terminator reads.
template <class SomeTerminator, class Visit>
void for_each_use(SomeTerminator& terminator, Visit&& visit) {
  for (auto& operand : terminator.operands) visit(operand);
  for (auto& edge : terminator.edges) {
    for (auto& argument : edge.arguments) visit(argument);
  }
}

}  // namespace stagecraft::flow
