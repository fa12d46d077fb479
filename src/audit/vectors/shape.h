// The keys of a vector file's objects, checked so that a fault names its entry and its key.
#pragma once

#include <functional>
#include <initializer_list>
#include <string_view>

#include "audit/vectors/tally.h"

namespace stagecraft::vectors {

struct KeyShape {
  std::string_view key;
  JsonType type;
  bool required = false;
};

/// The Naux project's formats may gain keys. In ours, another key is a mistake.
enum class OtherKeys : std::uint8_t { Refused, Allowed };

void check_shape(const Document& object, std::initializer_list<KeyShape> shapes, OtherKeys others);

/// The library's message, without the name of its exception.
std::string cause_of(const Document::exception& error);

/// Runs `work` on each entry of the list, and places a refusal at that entry's name or number.
void for_each_entry(Document& list, const std::function<void(Document&)>& work);

}  // namespace stagecraft::vectors
