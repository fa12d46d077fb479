#include "core/linkage.h"

namespace stagecraft {

std::vector<TypeId> leaves_of(const std::vector<ForeignType>& types) {
  std::vector<TypeId> leaves;
  for (const ForeignType type : types) {
    switch (type) {
      case ForeignType::I32:
      case ForeignType::F32: leaves.push_back(kU32); continue;
      case ForeignType::V128: leaves.push_back(kU64); [[fallthrough]];
      case ForeignType::I64: leaves.push_back(kU64); continue;
      case ForeignType::F64: leaves.push_back(kF64); continue;
      case ForeignType::ExnRef: leaves.push_back(kHostError); continue;
      case ForeignType::FuncRef:
      case ForeignType::ExternRef: break;
    }
    return {};
  }
  return leaves;
}

TypeId result_of(TypeTable& table, const std::vector<ForeignType>& types) {
  const std::vector<TypeId> leaves = leaves_of(types);
  if (leaves.empty()) return kUnit;
  return leaves.size() == 1 ? leaves[0] : table.tuple(leaves);
}

}  // namespace stagecraft
