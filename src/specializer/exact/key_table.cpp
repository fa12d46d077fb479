#include "specializer/exact/key_table.h"

namespace stagecraft::exact {

std::uint32_t KeyTable::number(std::string_view key) {
  const auto fresh = static_cast<std::uint32_t>(size());
  const std::uint32_t found = index_.find_or_add(
      table_hash(as_bytes(key)), fresh, [&](std::uint32_t other) { return (*this)[other] == key; });
  if (found == fresh) starts_.push_back(bytes_.append(key).size());
  return found;
}

}  // namespace stagecraft::exact
