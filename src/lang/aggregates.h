// Operations on whole tuples, sums and arrays.
//
// The Core type of an operand says who owns its arrays: Unique ones are owned, and Read ones are a
// view of a parameter, a constant or a part of a tree.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "lang/function_builder.h"

namespace stagecraft::lang {

/// A loop that counts from `first` up to `last`.
struct Count {
  Operand first{};
  Operand last{};
  bool is_inclusive = false;
  Name name{};
  bool is_pinned = false;
  std::vector<std::size_t> assigned{};  ///< The slots that the body assigns.
};

/// `body` gets the counter and the join that leads to the next round, and must end its path.
void emit_count(FunctionBuilder& builder, Count count, Join& done, Span span,
                const std::function<void(const Operand&, Join&)>& body);

class Aggregates {
 public:
  /// What a local was built from.
  struct Parts {
    std::uint32_t constructor = 0;
    std::vector<Operand> fields{};
    std::optional<Value> constant{};
  };

  Aggregates(Module& module, FunctionBuilder& builder)
      : module_(module), types_(module.program.types), builder_(builder) {}

  /// The fields must have exactly the types that `type` asks for.
  Operand construct(TypeId type, std::uint32_t constructor, std::vector<Operand> fields, Span span);
  /// A value of the owned type `type`, or of its view if no field owns an array.
  Operand assemble(TypeId type, std::uint32_t constructor, std::vector<Operand> fields, Span span);
  Operand array(TypeId type, const std::vector<Operand>& elements, Span span);
  Operand repeat(TypeId type, const Operand& element, const Operand& length, Span span);
  Operand project(const Operand& tuple, std::uint32_t field, Span span);
  Operand with_field(const Operand& tuple, std::uint32_t field, const Operand& value, Span span);
  const Parts* parts_of(const Operand& operand) const;

  bool owns_arrays(const Operand& operand);
  /// Whether it holds an array that `own` would refuse to copy.
  bool is_borrowed(const Operand& operand);
  /// Whether operands that must agree on access can all be views, and one of them has to be.
  bool are_views(const std::vector<Operand>& operands);
  Operand view(const Operand& operand, Span span);
  Operand copy(const Operand& operand, Span span);
  /// Copies literals, and reports any other view.
  Operand own(const Operand& operand, Span span);
  /// For a tree or an element to hold: a view that nobody can write through any more.
  Operand freeze(const Operand& operand, Span span);

  // arrays.cpp
  /// A vector that takes over an owned array.
  Operand vector(TypeId type, const Operand& array, Span span);
  /// Those of a vector as an array, and any other array as it is. `writes` asks for a Unique one.
  Operand elements(const Operand& array, bool writes, Span span);
  Operand length(const Operand& array, Span span);
  /// With `writes`, the arrays within the element are owned, if the array lets them be written.
  Operand element(const Operand& array, const Operand& index, bool writes, Span span);
  void push(const Operand& vector, const Operand& element, Span span);
  Operand pop(const Operand& vector, Span span);
  void truncate(const Operand& vector, const Operand& length, Span span);
  void extend(const Operand& vector, const Operand& source, Span span);
  /// For vectors that are state, and so stay in their places. The first gives one the elements of
  /// another, and the second gives the value with a new vector that shares those of each.
  void take_over(const Operand& vector, const Operand& source, Span span);
  Operand detached(const Operand& operand, Span span) {
    return convert_arrays(operand, Op::ArrayOpen, span);
  }
  bool is_vector(TypeId type) const { return types_[types_[type].element].name == kVectorHeader; }
  /// The type of the array that a vector of this type takes over.
  TypeId items_type(TypeId vector);

  /// The position of a sum's constructor, as an I64.
  Operand tag(const Operand& sum, Span span);
  /// Goes on if the two are equal, and otherwise to `differ`.
  void require_equal(const Operand& left, const Operand& right, Join& differ, Span span);
  /// Goes on if the condition holds, and otherwise to `otherwise`.
  void require(const Operand& condition, Join& otherwise, Span span);

 private:
  /// Whether it is known to be a variant without arrays, whatever the others of its type hold.
  bool has_no_arrays(const Operand& operand) const;
  std::optional<Value> constant_of(const Operand& operand) const;
  std::optional<Operand> reassembled(TypeId type, const std::vector<Operand>& fields) const;
  /// What an element of such an array holds of a value that moves there.
  Operand stored(TypeId array, const Operand& element, Span span);
  /// For the unused elements of such an array: a value that keeps no storage alive.
  Operand blank(TypeId array, const Operand& like, Span span);
  Operand copy_array(const Operand& array, Span span);
  void for_each_index(const Operand& first, const Operand& end, Span span,
                      const std::function<void(const Operand&)>& body);
  /// Of a vector that is about to change: its Unique items, and its length.
  std::pair<Operand, Operand> open_vector(const Operand& vector, Span span);
  Operand vector_header(TypeId vector, const Operand& items, const Operand& length, Span span);
  void set_vector(const Operand& vector, const Operand& items, const Operand& length, Span span);
  Operand grown(const Operand& items, const Operand& like, Span span);
  Operand convert_arrays(const Operand& operand, Op op, Span span);
  void require_equal_arrays(const Operand& left, const Operand& right, Join& differ, Span span);

  Module& module_;
  TypeTable& types_;
  FunctionBuilder& builder_;
  std::map<LocalId, Parts> parts_;
  std::map<LocalId, std::pair<Operand, std::uint32_t>> projections_;
};

}  // namespace stagecraft::lang
