// Core's values as terms.
//
//   A leaf    a number; a float is always canonical
//   A tuple   a tuple of its fields
//   A sum     (tag, the fields of each constructor or Absent). That of a tree is a key.
//   An array  (key of its storage, first element, length)
//
// Storage is a memory with the ABI's layout, or for elements that have none, a tuple of them. An
// array names storage that can be written by a Label, which is its place in a heap.
#pragma once

#include <functional>
#include <map>

#include "core/abi.h"
#include "prove/scalars.h"

namespace stagecraft::prove {

inline Term without_key(Term term) { return term->kind == Kind::Key ? term->at(0) : term; }

class Values {
 public:
  Values(Terms& terms, const TypeTable& types) : t_(terms), types_(types) {}

  /// Gives the next leaf or array. It is used only where `is_active` holds.
  using Reader = std::function<Term(TypeId type, Term is_active)>;
  /// Gives the storage of an array.
  using Storage = std::function<Term(Term array)>;

  Term constant(const Value& value);
  Term construct(TypeId type, std::uint32_t constructor, TermList fields);
  Term array(Term storage, Term length) {
    return t_.tuple({t_.key(storage), t_.number(32, 0), length});
  }
  /// From the leaves of `abi::flatten`. Narrows `is_valid` to where each tag is in range.
  Term assemble(TypeId type, const Reader& next, Term& is_valid);
  /// What a program makes of a number that the host has given it.
  Term accept(TypeId leaf, Term raw);

  /// Null if such elements have none.
  const abi::ElementLayout* layout(TypeId element);
  Term load(TypeId element, Term memory, Term address, Term& is_valid);
  Term store(TypeId element, Term memory, Term address, Term value);

  /// Appends what the host can see of a value: each leaf as the ABI passes it, and of an array the
  /// length and the element at `position()`. A null value gives as many zeros.
  void observe(TypeId type, Term value, const Storage& storage, TermList& seen);
  void observe_elements(TypeId element, Term memory, Term length, TermList& seen);
  /// Nothing constrains it, so what holds at this index holds at all.
  Term position() const { return position_; }

 private:
  Term assemble_if(Term is_active, TypeId type, const Reader& next, Term& is_valid);
  void visit_leaves(Term is_active, TypeId type, Term value,
                    const std::function<void(Term is_active, TypeId type, Term leaf)>& visit);

  Terms& t_;
  const TypeTable& types_;
  std::map<TypeId, std::optional<abi::ElementLayout>> layouts_;
  Term position_ = t_.variable(32);
};

}  // namespace stagecraft::prove
