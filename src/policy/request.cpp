#include <fmt/core.h>

#include <algorithm>

#include "core/analysis.h"
#include "core/printer.h"
#include "core/value_check.h"
#include "policy/admission.h"

namespace stagecraft {
namespace {

/// An array fits whatever its region.
bool value_fits(const TypeTable& types, const Value& value, TypeId type) {
  return (value.type() == type || types[type].kind == TypeKind::Array) &&
         has_type(value, types, type);
}

void check_slot_types(const Program& source, const Request& request) {
  const std::vector<SlotParameter> parameters = slot_parameters(source);
  if (request.slots.size() != parameters.size()) {
    refuse("EntrySlotArity",
           fmt::format("the entry has {} parameters, but the request has {} slots",
                       parameters.size(), request.slots.size()),
           place_in_function(source, source.entry));
  }
  for (std::size_t i = 0; i < request.slots.size(); ++i) {
    const auto& [function, id, local] = parameters[i];
    if (!request.slots[i] || value_fits(source.types, *request.slots[i], local.type)) continue;
    refuse("StaticValueTypeMismatch",
           fmt::format("the static value of {} does not have its type, {}",
                       local_name(source, source.functions[function], id),
                       print_type(source.types, local.type)),
           place_in_function(source, function, local.origin));
  }
  std::size_t first = 0;
  for (const Export& entry : source.exports) {
    for (const std::uint32_t position : entry.written_back) {
      if (!request.slots[first + position]) continue;
      refuse("InvalidEntrySlot", "an `inout` parameter cannot be given a static value",
             place_in_function(source, entry.function, parameters[first + position].local.origin),
             "pass it at run time");
    }
    first += source.functions[entry.function].parameters().size();
  }
}

bool is_pinnable(const Program& source, const Pin& pin) {
  if (!source.functions.contains(pin.function)) return false;
  const Function& function = source.functions[pin.function];
  const auto binds_pin = [&](const Block& block) {
    return std::ranges::find(block.parameters, pin.parameter) != block.parameters.end();
  };
  return source.profile == Profile::P1V0 ? binds_pin(function.blocks[kEntryBlock])
                                         : std::ranges::any_of(function.blocks, binds_pin);
}

}  // namespace

void check_request(const Program& source, const Request& request) {
  check_slot_types(source, request);
  for (std::size_t i = 0; i < request.pins.size(); ++i) {
    const Pin& pin = request.pins[i];
    if (!is_pinnable(source, pin)) {
      refuse("InvalidPin", fmt::format("a pin names local {} of function {}, which is no parameter",
                                       index_of(pin.parameter), index_of(pin.function)));
    }
    if (i > 0 && request.pins[i - 1] >= pin) {
      refuse("InvalidPin", "the pins are not in increasing order, or one is repeated");
    }
  }
}

}  // namespace stagecraft
