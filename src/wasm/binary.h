#pragma once

#include <optional>
#include <string_view>

#include "lift/encoder.h"
#include "wasm/image.h"

namespace stagecraft::wasm {

/// With a name section. Refuses a module that some engine would. `marks` gets those of all bodies,
/// by their position in the bytes.
Bytes encode_binary(const Image& image, std::vector<Mark>& marks);
void encode_instruction(const Code& code, const Body& body, lift::Encoder& out);

void append_custom_section(Bytes& module, std::string_view name, ByteSpan contents);
/// Nothing if the bytes are not a module with exactly one section of that name.
std::optional<ByteSpan> find_custom_section(ByteSpan module, std::string_view name);

}  // namespace stagecraft::wasm
