// How a program looks from C: its types, functions and their names. docs/c.md describes it.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/program.h"
#include "native/names.h"

namespace stagecraft::native {

/// What an entry returns when a host function has called `raise`. It follows abi::ErrorCode.
inline constexpr unsigned kHostErrorCode = 9;

/// A scalar or an array within a value, as C expressions. They come in the order of abi::flatten.
struct Part {
  TypeId type{};
  std::string value{};  ///< Of an array, its pointer.
  std::string count{};  ///< Of an array.
  std::string guard{};  ///< Within an enum, the condition that it has this variant.

  bool is_array() const { return !is_leaf(type); }
};

using Parts = std::vector<Part>;

/// An entry or a host function.
struct Signature {
  std::string name{};
  std::string
      declared{};  ///< The parameters after the first, each after a comma, as users name them.
  std::string defined{};  ///< The same under the names that the parts use.
  /// For a caller: a variable for each of those parameters, and the arguments that pass them.
  std::string variables{};
  std::string arguments{};
  Parts takes{};
  Parts gives{};  ///< Of an entry: its result, and then its `inout` structs.
};

class Surface {
 public:
  Surface(const Program& source, std::string chosen_prefix);

  /// A new name of the file's, with the prefix.
  std::string global(std::string_view name) {
    return globals_.add(prefix + "_" + std::string(name));
  }
  /// A scalar's type, or a struct that is declared when it is first asked for. `hint` names one
  /// that has no name.
  std::string type_name(TypeId type, const std::string& hint = "value");
  std::string pointer_type(TypeId array, const std::string& hint = "element");
  /// Whether the array's elements are empty, so that the caller's pointer may be anything.
  bool has_no_bytes(TypeId array) const { return parts(program.types[array].element, "").empty(); }
  /// Of an object whose type is `type_name`.
  Parts parts(TypeId type, const std::string& object) const;

  const Program& program;
  const std::string prefix;
  std::vector<Signature> entries;
  std::vector<Signature> imports;
  std::vector<Parts> payloads;  ///< By `error_id`, within the instance `in`.
  std::string payload_members;  ///< Of the union that holds them.
  /// For each variable of the state, the function that gives it. Empty if it lies in the heap.
  std::vector<std::string> state_functions;
  std::string declarations;  ///< Of the types, parts first.

 private:
  Parts parts(const std::vector<Field>& fields, const std::string& object) const;
  std::string members(const Parts& all, const std::string& hint);
  Signature describe(std::string name, const std::vector<Field>& parameters,
                     const std::vector<std::uint32_t>& written_back, TypeId result);

  Scope globals_;
  std::map<TypeId, std::string> structs_;
};

}  // namespace stagecraft::native
