#include "engines/arguments.h"

#include <fmt/core.h>

#include "core/abi.h"

namespace stagecraft::engines {

std::vector<TypeId> entry_parameter_types(const Program& program) {
  const Function& entry = program.functions[program.entry];
  std::vector<TypeId> types;
  for (const LocalId parameter : entry.parameters()) types.push_back(entry.locals[parameter].type);
  return types;
}

ArgumentLayout lay_out_arguments(const Program& program, const std::vector<Value>& arguments,
                                 std::uint32_t base) {
  const TypeTable& types = program.types;
  const std::vector<TypeId> parameters = entry_parameter_types(program);
  if (arguments.size() != parameters.size()) {
    refuse("WrongArgumentCount", fmt::format("the entry takes {} arguments, but {} were given",
                                             parameters.size(), arguments.size()));
  }

  ArgumentLayout layout;
  const abi::PlaceArray place = [&](const Value& array) {
    const Bytes bytes = abi::encode_array(types, array, place);
    Bytes& image = layout.image;
    const auto address = static_cast<std::uint32_t>(base + image.size());
    image.insert(image.end(), bytes.begin(), bytes.end());
    image.resize(image.size() + (-image.size() % abi::kAllocAlignment));
    layout.has_arrays = true;
    if (types[array.type()].mutability == Mutability::Unique) {
      layout.unique_arrays.push_back(
          {array.type(), address, static_cast<std::uint32_t>(array.length())});
    }
    return address;
  };
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Value argument = retype(arguments[i], types, parameters[i]);
    for (const Bits leaf : abi::flatten_value(types, argument, place))
      layout.leaves.push_back(leaf);
  }
  return layout;
}

}  // namespace stagecraft::engines
