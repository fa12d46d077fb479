// A scope with its static arguments applied: flat code for each task, over one array of words.
//
// The state holds the parameters, then the atomics, then the tasks' locals, then one position per
// task. An atomic is what the source declares with `cell`; a Cell belongs to transactions. A child
// works on its parent's words in place; rules.cpp proves that this is safe.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/program.h"

/// An enumeration whose members the Core machine also uses: see `machine_numbers`.
#define STAGECRAFT_TASK_ENUM(Name, ...)           \
  enum class Name : std::uint8_t { __VA_ARGS__ }; \
  constexpr std::string_view member_names(Name) { return #__VA_ARGS__; }

namespace stagecraft::tasks {

using Word = std::int64_t;
using Words = std::vector<Word>;
using Position = std::uint32_t;  ///< Into Image::code. A task rests before the statement there.
using TaskId = std::uint32_t;    ///< The rank of a task's path of spawn ordinals; 0 is the root.

/// Changes whenever an image or a witness changes its meaning.
inline constexpr Word kMachineVersion = 1;

inline constexpr std::size_t kMaxTasks = 64;
inline constexpr std::size_t kMaxStatements = 20'000;
inline constexpr std::size_t kMaxPlaceWords = 16'384;
inline constexpr std::size_t kMaxArgumentWords = 200'000;
inline constexpr std::uint64_t kMaxEvents = 1 << 18;
inline constexpr std::uint64_t kMaxLogWords = 1 << 20;
inline constexpr std::uint64_t kMaxSteps = 1 << 24;

// clang-format off
STAGECRAFT_TASK_ENUM(Opcode,
  Absent,  ///< The position of a task that is not spawned.
  Joined,  ///< The position of a task that is joined.

  // Operations. Each begins an event. `other` is the atomic, and `target` takes its old value.
  Start,
  Load,
  Await,  ///< Until `first` holds of the atomic.
  Store,
  Exchange,
  FetchAdd,
  FetchSub,
  FetchXor,
  CompareExchange,  ///< Writes `second` if the atomic holds `first`.
  Spawn,            ///< Task `number`.
  Join,             ///< Task `number`.

  End,
  Add,  ///< `first` into `target`, as are the next two.
  Sub,
  Xor,
  Swap,       ///< `target` with `other`.
  Local,      ///< `target` comes to life as `first`.
  Retire,     ///< `target` must equal `first`, and becomes zero.
  Overwrite,  ///< `target` with `first`.
  Drop,       ///< `target` becomes zero.
  Check,
  If,  ///< On `first`, with `second` as its exit assertion if it has one. Else and EndIf follow.
  Else,
  EndIf,
  Loop,  ///< While `first`, at most `number` times, counting in `target`. Repeat follows.
  Repeat)
// clang-format on

inline constexpr Position kAbsent = 0, kJoined = 1;

constexpr bool is_operation(Opcode code) { return code >= Opcode::Start && code <= Opcode::Join; }
constexpr bool is_atomic(Opcode code) {
  return code >= Opcode::Load && code <= Opcode::CompareExchange;
}

enum class ExpressionId : std::uint32_t {};
inline constexpr ExpressionId kNoExpression = kNo<ExpressionId>;

/// Words of the state.
struct Range {
  std::uint32_t first = 0;
  std::uint32_t length = 0;

  std::uint64_t end() const { return std::uint64_t{first} + length; }
  bool overlaps(Range other) const {
    return length != 0 && other.length != 0 && first < other.end() && other.first < end();
  }
};

/// One word: the only one of the range, or the one that `index` picks. An empty range is no word.
struct Reference {
  Range range{};
  ExpressionId index = kNoExpression;
};

struct Argument {
  enum class Kind : std::uint8_t {
    Constant,
    Scalar,
    Array,
    Observed,  ///< The value of the atomic that an Await watches.
  };

  Kind kind = Kind::Constant;
  Word constant = 0;
  Range range{};
};

/// A call of one of Image::functions, or without a function, a constant.
struct Expression {
  FunctionId function = kNo<FunctionId>;
  std::vector<Argument> arguments{};
  Word constant = 0;
};

struct Statement {
  Opcode opcode = Opcode::End;
  bool logged = false;
  Reference target{};
  Reference other{};
  ExpressionId first = kNoExpression;
  ExpressionId second = kNoExpression;
  std::uint32_t number = 0;
};

struct Task {
  std::uint32_t length = 0;     ///< Of its code, from Start to End.
  std::vector<Range> owned{};   ///< Moved from the parent between spawn and join.
  std::vector<Range> shared{};  ///< Read-only for everyone between spawn and join.
};

/// A parameter or an atomic.
struct Variable {
  std::uint32_t length = 1;
  bool is_array = false;
  bool is_bool = false;
  bool writable = false;
  Word start = 0;  ///< Of each word of an atomic.
};

/// Names and source lines, for reading only. The scope id does not cover them.
struct Labels {
  std::string scope{};
  std::string statics{};  ///< Such as "n=2 fair=true".
  std::vector<std::string> parameters{};
  std::vector<std::string> atomics{};
  std::vector<std::string> tasks{};
  std::vector<Place> places{};
  std::vector<std::uint32_t> place_of{};  ///< For each statement, into `places`.
};

struct Image {
  bool disjoint = false;
  std::vector<Variable> parameters{};
  std::vector<Variable> atomics{};
  std::uint32_t local_words = 0;
  std::vector<Task> tasks{};
  std::vector<Statement> code{};  ///< Absent, Joined, and then each task's code in turn.
  IdVector<ExpressionId, Expression> expressions{};
  Program functions{};
  Labels labels{};
};

/// The canonical form of all but the functions and the labels.
Words encode_image(const Image& image);
/// Refuses words that `encode_image` does not give. It leaves all other checks to `Scope`.
Image decode_image(std::span<const Word> words);

/// The statement's source line, or else its position.
Place place_of(const Image& image, Position position);

/// The ranges that an expression reads; none for kNoExpression.
std::vector<Range> reads_of(const Image& image, ExpressionId expression);

}  // namespace stagecraft::tasks
