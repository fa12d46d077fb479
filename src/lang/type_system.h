// The types of the source language, their inference, and the Core types that stand for them.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "core/types.h"

namespace stagecraft::lang {

/// A leaf has the number of its TypeId.
enum class Ty : std::uint32_t {};

constexpr Ty leaf(TypeId type) { return static_cast<Ty>(type); }

/// Of an expression that does not finish. It fits wherever a value is wanted.
inline constexpr Ty kNever{index_of(kHostError) + 1};
/// Of an expression whose error is reported. It fits anywhere, so that one error stays one.
inline constexpr Ty kPoison{index_of(kHostError) + 2};
/// No type is asked for.
inline constexpr Ty kAny = kNo<Ty>;

inline constexpr std::uint64_t kMaxTypeFields = 16'384;  ///< When spelled out.

/// Stands for the declaration of `Vec<T>`, which is an Array to the checker.
inline constexpr std::uint32_t kVectorItem = UINT32_MAX;
/// In Core a vector is an array of one such struct: the array `items`, and the `length` in use.
inline constexpr std::string_view kVectorHeader = "Vec.header";

struct Member {
  std::string name{};
  Ty type{};
  bool is_pinned = false;
};

struct Variant {
  std::string name{};
  std::vector<Member> fields{};

  std::optional<std::uint32_t> field_named(std::string_view field) const;
};

struct TyNode {
  enum class Kind : std::uint8_t { Leaf, Never, Poison, Integer, Tuple, Struct, Enum, Array };

  Kind kind = Kind::Leaf;
  std::string name{};
  /// A tuple and a struct have one. An array has one, whose field is the element.
  std::vector<Variant> variants{};
  std::map<std::string, std::uint32_t, std::less<>> variant_by_name{};
  /// An Integer is the unknown type of a literal: this is what it was unified with.
  Ty link = kAny;
  TypeId fallback = kI64;     ///< What an Integer is if nothing decides.
  std::uint32_t members = 1;  ///< How many unknowns an Integer stands for.
  TypeId core = kNo<TypeId>;
  bool is_tree = false;
  bool holds_tree = false;
  bool holds_array = false;  ///< Outside of trees.
  bool holds_vector = false;
  bool is_comparable = true;
  std::uint32_t depth = 0;
  std::uint64_t size = 1;
  /// The declaration of a generic struct or enum. Without `arguments` this node stands for the
  /// declaration itself, and only its names mean anything.
  std::optional<std::uint32_t> generic{};
  std::vector<Ty> arguments{};
  bool is_open = false;  ///< It was made of an unknown.

  bool is_template() const { return generic && arguments.empty(); }
  bool is_vector() const { return generic == kVectorItem; }
  const std::vector<Member>& fields() const { return variants.front().fields; }
  Ty element() const { return fields().front().type; }
  bool is_plain_enum() const { return kind == Kind::Enum && is_comparable; }
};

class TypeSystem {
 public:
  explicit TypeSystem(TypeTable& table);

  /// Sees through the unknowns that are decided.
  const TyNode& operator[](Ty type) const { return nodes_[index_of(resolve(type))]; }
  Ty resolve(Ty type) const;

  Ty unknown_integer(TypeId fallback);
  Ty tuple(const std::vector<Ty>& fields);
  Ty array(Ty element);
  Ty vector(Ty element);
  Ty declare(TyNode::Kind kind, std::string name, bool is_tree);
  void set_generic(Ty declared, std::uint32_t item, std::vector<Ty> arguments);
  /// Every type in the variants must be defined, or be a tree.
  void define(Ty declared, std::vector<Variant> variants);
  /// Completes the Core types of the new trees, once every type is defined.
  void close_trees();
  void set_core(Ty type, TypeId core) { nodes_[index_of(type)].core = core; }

  bool unify(Ty left, Ty right);
  /// Decides the unknowns that are left, and gives the same number for all equal types.
  Ty settle(Ty type);
  bool is_integer(Ty type) const;
  bool is_float(Ty type) const { return type == leaf(kF64) || type == leaf(kF32); }
  /// Never and Poison, about which nothing more is reported.
  bool is_vacuous(Ty type) const { return type == kNever || type == kPoison; }
  std::string describe(Ty type) const;
  /// Such as `name<i64, bool>`.
  std::string describe(const std::string& name, const std::vector<Ty>& arguments) const;

  /// The Core type of a value that owns its arrays. It decides the unknowns that are left.
  TypeId owned(Ty type);
  /// The same type with its arrays Read or Unique. Elements and trees hold only Read arrays.
  TypeId with_access(TypeId type, Mutability access);
  TypeId view(Ty type) { return with_access(owned(type), Mutability::Read); }
  std::vector<Constructor> read_only_constructors(const std::vector<Variant>& variants);

 private:
  Ty add(TyNode node);
  void describe_into(std::string& text, Ty type) const;
  void describe_arguments(std::string& text, const std::vector<Ty>& arguments) const;
  std::vector<Field> core_fields(const Variant& variant, Mutability access);

  TypeTable& table_;
  std::deque<TyNode> nodes_;
  std::map<std::pair<TypeId, Mutability>, TypeId> accessed_;
  std::vector<Ty> open_trees_;
  std::map<Ty, Ty> settled_;
  std::map<std::tuple<TyNode::Kind, std::optional<std::uint32_t>, std::vector<Ty>>, Ty> shapes_;
};

}  // namespace stagecraft::lang
