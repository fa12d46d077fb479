#pragma once

#include <string>

#include "core/diagnostic.h"
#include "hashing/reader.h"

namespace stagecraft {

inline Place place_of_byte(std::size_t offset) {
  return {.description = "byte " + std::to_string(offset)};
}

/// Runs a decoder, and turns the faults that its Reader finds into refusals.
template <class Decode>
auto refusing_malformed(Decode decode) {
  try {
    return decode();
  } catch (const MalformedBytes& fault) {
    refuse("MalformedBytes", fault.what(), place_of_byte(fault.offset()),
           "the data is cut short or damaged; produce it again");
  }
}

}  // namespace stagecraft
