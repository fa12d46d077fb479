// Values as users write them: JSON, read by the type that is wanted.
#pragma once

#include <string>
#include <string_view>

#include "artifacts/json.h"
#include "core/value.h"

namespace stagecraft {

bool is_byte_array(const TypeTable& types, TypeId type);

/// Refuses with the line and column of the first fault. `file` names the text in that refusal.
Value value_from_json(std::string_view text, const std::string& file, const TypeTable& types,
                      TypeId type);

/// The contents of a file: as they are for bytes, or else canonical value bytes or JSON.
Value value_from_file(Bytes contents, const std::string& file, const TypeTable& types, TypeId type);

/// Text from a command line: JSON, except that bytes also take any text that is not a JSON string
/// or array of numbers. Warns of such text if it may have been meant otherwise.
Value value_from_literal(std::string_view text, const std::string& label, const TypeTable& types,
                         TypeId type);

/// `@FILE` or a literal.
Value read_value(const std::string& argument, const std::string& label, const TypeTable& types,
                 TypeId type);

/// What `value_from_json` reads back as the same value. Refuses with ValueTooLarge.
Json value_to_json(const TypeTable& types, const Value& value);

}  // namespace stagecraft
