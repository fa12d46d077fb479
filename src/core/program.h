// Core: typed, call-by-value, first-order functions made of blocks in SSA form.
//
// Only Jump passes arguments and only Jump may share a target: the targets of every other
// terminator have that one predecessor. A function without Jump is thus a tree of Let chains, which
// is the frozen profile P1V0; the wide profile adds join points and loops, and more of ops.def.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/diagnostic.h"
#include "core/ids.h"
#include "core/linkage.h"
#include "core/ops.h"
#include "core/types.h"
#include "core/value.h"

namespace stagecraft {

enum class Profile : std::uint8_t { P1V0, Wide };

struct Operand {
  enum class Kind : std::uint8_t {
    Local,
    Literal,   ///< A scalar.
    Constant,  ///< An entry of Program::constants. Wide only.
  };

  Kind kind = Kind::Literal;
  TypeId type = kUnit;  ///< Of a literal; `type_of` gives that of any operand.
  Bits bits = 0;        ///< The literal, or the index of the local or constant.

  static Operand local(LocalId id) { return {Kind::Local, kUnit, index_of(id)}; }
  static Operand literal(TypeId of, Bits value) { return {Kind::Literal, of, value}; }
  static Operand constant(std::size_t index) { return {Kind::Constant, kUnit, index}; }

  bool is_local() const { return kind == Kind::Local; }
  LocalId local_id() const { return id_at<LocalId>(bits); }
  bool operator==(const Operand&) const = default;
};

/// A Let. Every instruction binds a local, whose type is the result's.
struct Instruction {
  Op op = Op::Use;
  Mode mode = Mode::Wrapping;
  /// On a Call: static work, which the specializer runs to its end whatever its allowance.
  bool is_static = false;
  bool is_kept = false;  ///< On a Call: the specializer never unfolds it.
  LocalId result{};
  std::uint32_t index = 0;  ///< Field, constructor, function or import, as ops.def says.
  std::vector<Operand> operands{};
  OriginId origin{};
};

enum class Exit : std::uint8_t {
  Return,    ///< operands[0].
  TailCall,  ///< Function `index` on the operands.
  If,        ///< On operands[0], to targets[0] or else targets[1].
  Case,      ///< On the sum operands[0]. One target per constructor; its parameters are the fields.
  Jump,      ///< To targets[0], whose parameters take the operands.
  /// On the integer operands[0]. operands[1..] are increasing literals, each with the target of its
  /// position less one; the last target is the default.
  Switch,
  /// Protects the block's last instruction. If it succeeds, control goes to targets[0], and only
  /// there and below is its result in scope. If it raises, control goes to targets[1], whose one
  /// parameter takes the error as a value of Program::error_type.
  Try,
  Raise,  ///< Leaves the function with the error whose tag is `index` and payload the operands.
  Unreachable,  ///< No run gets here.
};

struct Terminator {
  Exit kind = Exit::Unreachable;
  std::uint32_t index = 0;
  std::vector<Operand> operands{};
  std::vector<BlockId> targets{};
  OriginId origin{};
};

/// The position of the target that a Switch takes on a value of the type.
std::size_t switch_position(const Terminator& exit, TypeId type, Bits value);

struct Block {
  std::vector<LocalId> parameters{};
  std::vector<Instruction> instructions{};
  Terminator terminator{};
  NameId label{};  ///< For reading only, such as "pc=12".

  /// Whether an error of one of its instructions goes to the handler of its Try.
  bool protects(const Instruction& instruction) const {
    return terminator.kind == Exit::Try && &instruction == &instructions.back();
  }
};

struct Local {
  TypeId type{};
  std::uint32_t wire_id = 0;  ///< Its number in P1V0 bytes, which may be sparse.
  NameId name{};
  OriginId origin{};
};

inline constexpr BlockId kEntryBlock{0};

struct Function {
  std::uint32_t wire_id = 0;             ///< Its number in P1V0 bytes, which may be sparse.
  std::vector<std::uint32_t> regions{};  ///< P1V0 only.
  /// The errors that may leave it, increasing. StackExhausted may strike anywhere and is not
  /// listed.
  std::vector<ErrorTag> effects{};
  TypeId result = kUnit;
  IdVector<LocalId, Local> locals{};
  IdVector<BlockId, Block> blocks{};  ///< Nothing jumps to kEntryBlock.
  NameId name{};
  OriginId origin{};

  const std::vector<LocalId>& parameters() const { return blocks[kEntryBlock].parameters; }

  LocalId add_local(TypeId type, NameId called = {}, OriginId from = {}) {
    return locals.add({type, static_cast<std::uint32_t>(locals.size()), called, from});
  }
};

/// A host function. It gives a scalar, and takes scalars and arrays of plain data. It may write to
/// a Unique one.
struct Import {
  std::string name{};
  std::vector<TypeId> parameters{};
  TypeId result = kUnit;
};

/// A function that the host calls by name.
struct Export {
  std::string name{};
  FunctionId function{};
  /// Structs, by increasing position, whose new values end the result. That is a tuple unless it
  /// holds only one value. Only a loader gives this a meaning.
  std::vector<std::uint32_t> written_back{};
};

/// Lasts from one call of an entry to the next. It is plain data, or a Unique array whose elements
/// may hold arrays too. It holds no tree, cell, mark or host's error.
struct StateVariable {
  std::string name{};        ///< Such as "vm.stack".
  Value initial{};           ///< Of an array, the first elements. The last of them fills the rest.
  std::uint32_t length = 0;  ///< Of an array.
};

struct SourceFile {
  std::string path{};
  std::string text{};
};

struct Origin {
  /// Of a terminator, so that an error keeps its place on its way through handlers.
  enum class Role : std::uint8_t {
    Plain,
    StartsError,  ///< It leads to a handler, with an error that was raised here.
    PassesError,  ///< A Raise of an error that was caught.
  };

  std::uint32_t file = 0;    ///< Into DebugInfo::files.
  std::uint32_t offset = 0;  ///< In bytes.
  std::uint32_t length = 0;
  NameId guest{};  ///< In a residual made for debugging: the pinned values there, such as "pc=12".
  Role role = Role::Plain;
};

/// Names and source locations. No hash covers them.
struct DebugInfo {
  IdVector<NameId, std::string> names{std::string{}};
  IdVector<OriginId, Origin> origins{Origin{}};
  std::vector<SourceFile> files{};
  /// If set, an origin's offset is one into a Wasm module, and this gives its place.
  std::function<Place(std::uint32_t)> locate{};

  /// An empty Place for the unknown origin.
  Place place(OriginId origin) const;
  /// Whether an error, now or once it has passed its handlers, is placed at the terminator.
  bool places_error(const Terminator& exit) const {
    const Origin::Role role =
        origins.contains(exit.origin) ? origins[exit.origin].role : Origin::Role::Plain;
    return exit.kind == Exit::Raise ? role != Origin::Role::PassesError
                                    : role == Origin::Role::StartsError;
  }
};

struct Program {
  Profile profile = Profile::Wide;
  TypeTable types{};
  /// The sum of all errors, in the order of ErrorTag, or kUnit if the program declares none and has
  /// no Try. Payloads hold no arrays and no trees.
  TypeId error_type = kUnit;
  std::vector<Value> constants{};  ///< Arrays, tuples and sums. Nothing writes to them.
  std::vector<Import> imports{};
  std::vector<StateVariable> state{};
  /// The entries, of which `entry` is the first. If there are none, that is exported as `main`.
  std::vector<Export> exports{};
  IdVector<FunctionId, Function> functions{};
  FunctionId entry{};
  /// If it was lifted from a module. Its one declared error is then a trap.
  std::optional<Linkage> linkage{};
  DebugInfo debug{};
};

/// A parameter, of the function or of one of its join points, whose known value keys versions.
struct Pin {
  FunctionId function{};
  LocalId parameter{};

  auto operator<=>(const Pin&) const = default;
};

/// A program with the specialization advice that its artifact hash does not cover.
struct Unit {
  Program program{};
  std::vector<Pin> pins{};                         ///< Increasing.
  std::vector<std::uint32_t> static_parameters{};  ///< The slots that must be given a value.
};

inline const Function& entry_of(const Program& program) { return program.functions[program.entry]; }

/// The exports, or the one that goes without saying.
std::vector<Export> entries_of(const Program& program);

/// A request has a slot for each parameter of each entry, one entry after the other.
struct SlotParameter {
  FunctionId function{};
  LocalId id{};
  Local local{};
};

std::vector<SlotParameter> slot_parameters(const Program& program);
/// The export as `function`, which lacks the parameters to which its `slots` give a value.
Export without_slots(Export entry, std::span<const std::optional<Value>> slots,
                     FunctionId function);
/// Of the parameter that has this slot.
TypeId parameter_type(const Program& program, std::size_t slot);

inline TypeId type_of(const Program& program, const Function& function, const Operand& operand) {
  if (operand.is_local()) return function.locals[operand.local_id()].type;
  return operand.kind == Operand::Kind::Literal ? operand.type
                                                : program.constants[operand.bits].type();
}

/// The number of terms, rvalues and operands.
std::uint64_t count_nodes(const Function& function);
std::uint64_t count_nodes(const Program& program);

/// The source's name if it has one, or else "f3" or "l7".
std::string function_name(const Program& program, FunctionId function);
std::string local_name(const Program& program, const Function& function, LocalId local);

/// The error sum: the built-in constructors, then the declared ones. An error that Core gains is
/// declared too, after the user's and only by programs that need it, so no number moves.
TypeId make_error_type(TypeTable& types, std::vector<Constructor> user_errors);
std::string error_name(const Program& program, ErrorTag tag);

}  // namespace stagecraft
