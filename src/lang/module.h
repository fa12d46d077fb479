// What the lowerings of all functions share.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "lang/lost_writes.h"
#include "lang/semantics.h"

namespace stagecraft::lang {

/// Of instructions, blocks and steps of pattern compilation together.
inline constexpr std::uint64_t kMaxLoweringWork = 3'000'000;

/// What a call does to the arena of arrays.
struct StorageUse {
  bool allocates = false;  ///< An error may leave arrays behind.
  bool leaves = false;     ///< A return may leave arrays behind.
  bool replaces = false;   ///< It may put a new array into an `inout` argument.

  bool operator==(const StorageUse&) const = default;
};

/// A variable of Module::state, or a tuple of such parts.
struct StatePart {
  TypeId type{};
  std::uint32_t index = 0;
  std::vector<StatePart> fields{};
};

/// The Core form of an item of Syntax::functions.
struct LoweredItem {
  std::uint32_t index = 0;  ///< Of the function or the import.
  Operand constant{};
  StorageUse storage{};
  StatePart state{};
  bool uses_state = false;
};

/// Where the value of a source variable is.
struct Binding {
  Operand value{};
  std::optional<std::size_t> slot{};  ///< For one that can be assigned or moved.
  bool is_boxed = false;              ///< The slot holds an array, whose one element is the value.
  bool is_captured = false;  ///< It belongs to the function in which this clause's handler stands.
};

struct Module {
  Syntax& syntax;
  Semantics& semantics;
  Program& program;
  std::vector<LoweredItem> items{};
  IdVector<VariableId, Binding> bindings{};
  std::unordered_map<std::string, NameId> names{};
  std::map<std::string, Operand> strings{};
  std::set<Bits> literal_constants{};  ///< Those that may be copied without a `copy`.
  /// It joins the program last, so that computing a constant does not set it up.
  std::vector<StateVariable> state{};
  LostWrites lost_writes{};
  std::uint64_t work = 0;
  std::size_t pattern_depth = 0;  ///< Of the decision trees being built, which nest through guards.

  NameId name(const std::string& text);
  OriginId origin(Span span) { return program.debug.origins.add(span); }
  void charge(std::uint64_t amount, Span span);
  Operand add_constant(Value value, bool is_literal);
  Operand string(const std::string& bytes);

  bool is_written_back(std::uint32_t item, std::size_t parameter) const;
  /// The declared result unless it is `()`, then the written-back parameters.
  std::vector<TypeId> results(std::uint32_t item);
  /// Those as one type.
  TypeId result_type(std::uint32_t item);
};

}  // namespace stagecraft::lang
