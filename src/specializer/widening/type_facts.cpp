#include "specializer/widening/type_facts.h"

#include <algorithm>

namespace stagecraft::widening {

TypeFacts::TypeFacts(const TypeTable& types, std::uint64_t leaves_told_apart)
    : types_(types),
      last_leaf_(static_cast<unsigned>(leaves_told_apart - 1)),
      facts_(types.size()) {
  // A type is interned after its parts, except for a recursive sum, which is one leaf anyway.
  for (std::size_t at = 0; at < types.size(); ++at) describe(id_at<TypeId>(at));
}

void TypeFacts::describe(TypeId id) {
  Facts& facts = facts_[index_of(id)];
  const Type& type = types_[id];
  const bool is_sum = type.kind == TypeKind::Sum;
  if (types_.is_recursive(id) || (!is_sum && type.kind != TypeKind::Tuple)) {
    facts.keys = types_.holds_tree(id) ? 1 : 0;
    return;
  }
  facts.leaves = is_sum ? 1 : 0;
  facts.offsets.resize(is_sum ? type.constructors.size() : 1);
  for (std::uint32_t constructor = 0; constructor < facts.offsets.size(); ++constructor) {
    const std::vector<Field>& fields = types_.fields(id, constructor);
    for (std::uint32_t at = 0; at < fields.size(); ++at) {
      const TypeId part = fields[at].type;
      facts.offsets[constructor].push_back(
          static_cast<std::uint8_t>(std::min(facts.leaves, last_leaf_)));
      facts.leaves = std::min(facts.leaves + facts_[index_of(part)].leaves, last_leaf_ + 1);
      facts.keys |=
          to_whole(id, constructor, at, fields[at].pinned ? all_leaves(part) : key_leaves(part));
    }
  }
  if (is_sum && facts.keys != 0) facts.keys |= 1;
}

LeafMask TypeFacts::all_leaves(TypeId type) const {
  const unsigned leaves = facts_[index_of(type)].leaves;
  return leaves == 64 ? ~LeafMask{0} : (LeafMask{1} << leaves) - 1;
}

LeafMask TypeFacts::to_whole(TypeId whole, std::uint32_t constructor, std::uint32_t field,
                             LeafMask mask) const {
  if (types_.is_recursive(whole)) return mask != 0 ? 1 : 0;
  const unsigned offset = facts_[index_of(whole)].offsets[constructor][field];
  const LeafMask last = LeafMask{1} << last_leaf_;
  return (mask << offset & (last - 1)) | ((mask >> (last_leaf_ - offset)) != 0 ? last : 0);
}

LeafMask TypeFacts::to_field(TypeId whole, std::uint32_t constructor, std::uint32_t field,
                             LeafMask mask) const {
  const LeafMask all = all_leaves(types_.fields(whole, constructor)[field].type);
  if (types_.is_recursive(whole)) return mask != 0 ? all : 0;
  const unsigned offset = facts_[index_of(whole)].offsets[constructor][field];
  // The arithmetic shift spreads the shared last bit over the leaves that it stands for.
  const unsigned spare = 63 - last_leaf_;
  return static_cast<LeafMask>(static_cast<std::int64_t>(mask << spare) >> (spare + offset)) & all;
}

}  // namespace stagecraft::widening
