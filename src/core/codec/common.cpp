#include "core/codec/common.h"

#include <fmt/format.h>

#include "core/decoding.h"
#include "core/printer.h"

namespace stagecraft::codec {

void check_room(const Writer& writer, std::size_t more) {
  if (writer.bytes().size() + more <= kMaxEncodedBytes) return;
  refuse("StructuralLimit", fmt::format("the encoding would exceed {} MiB", kMaxEncodedBytes >> 20),
         {}, "look for a type or value that repeats its parts at each level");
}

void refuse_value_type(const TypeTable& types, TypeId expected, std::size_t offset) {
  refuse("StaticValueTypeMismatch", "expected a value of type " + print_type(types, expected),
         place_of_byte(offset));
}

}  // namespace stagecraft::codec
