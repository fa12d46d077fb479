// How Core's values and errors look from outside a module. The emitter, the loader and the engine
// runner all take it from here.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/ops.h"
#include "core/value.h"

namespace stagecraft::abi {

/// The values of the exported global `error`.
enum class ErrorCode : std::uint8_t {
  None,  ///< Also when a host function's exception leaves `main`.
  Overflow,
  Bounds,
  DivisionByZero,
  User,  ///< `error_id` holds the tag less ErrorTag::FirstUser.
  Stack,
  Fuel,
  StaleCell,
  Memory,
};

/// In code built for debugging, this global holds the OriginId of an error.
inline constexpr std::string_view kErrorSite = "debug.site";

ErrorCode error_code(ErrorTag tag);

/// With exceptions, an error's tag is exported under this prefix and the error's name.
inline constexpr std::string_view kTagPrefix = "error.";
/// No entry may have one of these names, nor a dot in its own.
inline constexpr std::array<std::string_view, 5> kOwnExports{"alloc", "reset", "memory", "error",
                                                             "error_id"};
/// The globals that say where the state's block lies.
inline constexpr std::string_view kStateAddress = "state.address", kStateBytes = "state.bytes";
inline constexpr std::uint32_t kAllocAlignment = 16;
/// The most fields, at all depths together, that a type may have when spelled out.
inline constexpr std::size_t kMaxFlatFields = 20'000;

/// The leaf types that stand for a value, left to right. Unit has none. An array is two U32s,
/// address and length. A sum is a U32 tag and then the fields of every constructor. Refuses trees,
/// and types past kMaxFlatFields.
std::vector<TypeId> flatten(const TypeTable& types, TypeId type);

enum class WasmType : std::uint8_t { I32, I64, F64, F32, ExnRef, V128 };

WasmType wasm_type(TypeId leaf);

/// The exported global that holds this leaf of a payload, such as "payload.0.i64".
std::string payload_global(std::size_t position, TypeId leaf);

/// An array element in memory: its leaves in order, little-endian, each aligned to its width.
struct ElementLayout {
  std::vector<TypeId> leaves{};
  std::vector<std::uint32_t> offsets{};
  std::uint32_t stride = 0;
};

ElementLayout lay_out(std::vector<TypeId> leaves);
ElementLayout element_layout(const TypeTable& types, TypeId element);

/// Puts an array into memory and gives its address.
using PlaceArray = std::function<std::uint32_t(const Value& array)>;
/// Gives the array of that type which lies at an address.
using FetchArray = std::function<Value(TypeId type, std::uint32_t address, std::uint32_t length)>;

/// One entry for each leaf of `flatten`. The fields of the constructors not chosen are zero.
std::vector<Bits> flatten_value(const TypeTable& types, const Value& value,
                                const PlaceArray& place);
/// The inverse. It ignores the bits above each leaf's width, and refuses a tag out of range.
Value unflatten_value(const TypeTable& types, TypeId type, std::span<const Bits> leaves,
                      const FetchArray& fetch);

/// The memory image of an array. `place` is called only if its elements hold arrays.
Bytes encode_array(const TypeTable& types, const Value& array, const PlaceArray& place = {});
/// The inverse, from `length` times the element's stride bytes.
Value decode_array(const TypeTable& types, TypeId type, std::size_t length, ByteSpan bytes,
                   const FetchArray& fetch = {});

/// Likewise for one value without arrays.
Bytes encode_element(const TypeTable& types, const Value& value);
Value decode_element(const TypeTable& types, TypeId type, ByteSpan bytes);

}  // namespace stagecraft::abi
