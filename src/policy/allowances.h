#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace stagecraft {

struct Allowances {
#define STAGECRAFT_ALLOWANCE(name, value) std::uint64_t name = (value);
#include "policy/allowances.def"
#undef STAGECRAFT_ALLOWANCE
};

struct AllowanceField {
  std::string_view name;
  std::uint64_t Allowances::* member;
};

inline constexpr std::array kAllowanceFields{
#define STAGECRAFT_ALLOWANCE(name, value) AllowanceField{#name, &Allowances::name},
#include "policy/allowances.def"
#undef STAGECRAFT_ALLOWANCE
};

}  // namespace stagecraft
