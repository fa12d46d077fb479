#include <algorithm>
#include <random>

#include "lang/compile.h"
#include "lang/random_stage.h"
#include "lock/cases.h"
#include "specializer/specializer.h"
#include "support/files.h"
#include "support/random_core.h"

namespace stagecraft::lock {
namespace {

std::string hashes_or_refusal(const std::function<Specialization()>& specialize) {
  try {
    const Specialization result = specialize();
    return to_hex(result.identity.request).substr(0, 6) + to_hex(result.residual_hash).substr(0, 6);
  } catch (const Refusal& refusal) {
    return refusal.code();
  }
}

/// With a random part of the arguments static and, for some seeds, a few random pins.
std::string result_on_random_request(const Program& program, const Policy& policy,
                                     std::uint64_t seed) {
  std::mt19937_64 random(seed);
  Request request{.budgets = policy.defaults};
  for (const Value& argument : testing::random_arguments(program, seed)) {
    const bool is_written = program.types[argument.type()].mutability == Mutability::Unique;
    const bool is_static = random() % 4 < seed % 5 && !is_written;
    request.slots.push_back(is_static ? std::optional(argument) : std::nullopt);
  }
  for (const FunctionId function : program.functions.ids()) {
    for (const Block& block : program.functions[function].blocks) {
      for (const LocalId parameter : block.parameters) {
        if (seed % 3 == 0 && random() % 40 == 0) request.pins.push_back({function, parameter});
      }
      if (program.profile == Profile::P1V0) break;
    }
  }
  std::ranges::sort(request.pins);
  request.budgets.r1[Counter::Variants] = 20'000;
  return hashes_or_refusal([&] { return specialize_program(program, policy, request); });
}

Family core_family(const std::string& name, const std::string& policy,
                   const testing::CoreFeatures& features) {
  return {name, 500, [=](std::uint64_t seed) {
            return result_on_random_request(testing::random_program(seed, features),
                                            policy_named(policy), seed);
          }};
}

std::string stage_result(std::uint64_t seed) {
  const Unit unit =
      compile_stage({"a.stage", testing::random_stage(seed, seed % 2 == 0)}, Profile::Wide);
  return result_on_random_request(unit.program, policy_named("r1-s5"), seed);
}

std::string guest_result(std::uint64_t seed) {
  static const std::string machine =
      testing::read_text(testing::source_path("tests/lock/machine.stage"));
  std::mt19937_64 random(seed);
  Case program{machine};
  const std::uint64_t length = 3 * (4 + seed % 40);
  while (program.guest.size() < length)
    program.guest.push_back(static_cast<std::uint8_t>(random()));
  return result_of(program, policy_named("r1-s5"));
}

}  // namespace

std::string result_of(const Case& program, const Policy& policy) {
  return hashes_or_refusal([&] {
    const Unit unit = compile_stage({"a.stage", program.text}, policy.admits.profile);
    const Program& source = unit.program;
    Request request{.pins = unit.pins, .budgets = policy.defaults};
    request.slots.resize(entry_of(source).parameters().size());
    if (!unit.static_parameters.empty()) {
      request.slots[0] =
          Value::packed_array(source.types, parameter_type(source, 0), program.guest);
    }
    return specialize_program(source, policy, request);
  });
}

std::vector<Family> families() {
  return {core_family("p1v0", "r1-s4", {.profile = Profile::P1V0}),
          core_family("wide", "r1-s5", {}),
          core_family("handlers", "r1-s5", {.handlers = true}),
          core_family("transactions", "r1-s5", {.transactions = true}),
          {"stage", 400, stage_result},
          {"guests", 600, guest_result}};
}

}  // namespace stagecraft::lock
