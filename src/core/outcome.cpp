#include <fmt/format.h>

#include <algorithm>

#include "core/evaluator.h"
#include "core/printer.h"
#include "core/text.h"

namespace stagecraft {
namespace {

bool same_values(const std::vector<Value>& left, const std::vector<Value>& right) {
  return std::ranges::equal(left, right, same_value);
}

bool same_host_event(const HostEvent& left, const HostEvent& right) {
  return left.import == right.import && same_values(left.arguments, right.arguments);
}

bool same_ending(const Outcome& left, const Outcome& right) {
  if (left.kind != right.kind) return false;
  if (left.kind == Outcome::Kind::Returned) return same_value(left.value, right.value);
  if (left.kind == Outcome::Kind::Exhausted) return left.exhausted == right.exhausted;
  return left.error == right.error && same_values(left.payload, right.payload);
}

std::string value_list(const TypeTable& types, const std::vector<Value>& values) {
  return comma_list(values, [&](const Value& value) { return print_value(types, value); });
}

std::string ending_text(const Program& program, const Outcome& outcome) {
  if (outcome.kind == Outcome::Kind::Returned) return print_value(program.types, outcome.value);
  if (outcome.kind == Outcome::Kind::Exhausted) return "out of " + outcome.exhausted;
  std::string error = "error " + printable_name(error_name(program, outcome.error));
  if (outcome.payload.empty()) return error;
  return fmt::format("{}({})", error, value_list(program.types, outcome.payload));
}

}  // namespace

bool same_outcome(const Outcome& left, const Outcome& right) {
  return same_ending(left, right) && same_values(left.written_arrays, right.written_arrays) &&
         same_values(left.state, right.state) &&
         std::ranges::equal(left.host_calls, right.host_calls, same_host_event);
}

std::string print_outcome(const Program& program, const Outcome& outcome) {
  std::string text = ending_text(program, outcome);
  for (const HostEvent& call : outcome.host_calls) {
    text += fmt::format("\nhost {}({})", printable_name(call.import),
                        value_list(program.types, call.arguments));
  }
  for (const Value& array : outcome.written_arrays)
    text += "\nwrote " + print_value(program.types, array);
  for (std::size_t index = 0; index < outcome.state.size(); ++index) {
    text += fmt::format("\nstate {} = {}", printable_name(program.state[index].name),
                        print_value(program.types, outcome.state[index]));
  }
  return text;
}

}  // namespace stagecraft
