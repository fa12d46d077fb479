// A program's state as values, and as the one block of memory that a module keeps it in.
#pragma once

#include <cstdint>
#include <vector>

#include "core/abi.h"
#include "core/program.h"

namespace stagecraft {

inline constexpr std::uint64_t kMaxStateBytes = std::uint64_t{1} << 30;

/// Whether it is made of scalars, tuples and sums alone.
bool is_plain_data(const TypeTable& types, TypeId type);

/// Plain data, or an array of that, or of values that hold such arrays.
bool can_be_state(const TypeTable& types, TypeId type);

/// Spells out the elements of an array only up to the run of equal ones that ends it, unless
/// they hold arrays.
StateVariable make_state_variable(const TypeTable& types, std::string name, const Value& initial);
std::vector<Value> initial_state(const Program& program);

/// Without inner arrays the block holds no address, so it means the same in every module with these
/// variables.
struct StateLayout {
  std::vector<std::uint32_t> offsets{};  ///< Distinct, also for a variable without bytes.
  std::vector<std::uint32_t> sizes{};
  std::uint32_t bytes = 0;
};

/// Refuses state past kMaxStateBytes.
StateLayout lay_out_state(const Program& program);
/// The block's first contents, without the zeros that end it.
Bytes encode_initial_state(const Program& program, const abi::PlaceArray& place = {});
std::vector<Value> decode_state(const Program& program, ByteSpan block,
                                const abi::FetchArray& fetch = {});

}  // namespace stagecraft
