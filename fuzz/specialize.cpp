// Whatever is static, the residual must do what the source does.
#include <fmt/core.h>

#include "core/codec.h"
#include "core/verifier.h"
#include "corevm/package.h"
#include "lang/compile.h"
#include "support/random_core.h"
#include "targets.h"
#include "wasm/emit.h"

namespace stagecraft::fuzz {
namespace {

constexpr EvaluationLimits kShortRun{.steps = 20'000};
constexpr std::uint64_t kWorkBudget = 100'000;

struct Subject {
  Unit unit{};
  std::optional<Value> guest{};  ///< For the first parameter.
};

Subject stage_subject(std::string_view input) {
  const std::string_view text = input.substr(0, input.find('\0'));
  Subject subject{compile_stage({"fuzz.stage", std::string(text)}, Profile::Wide)};
  Program& program = subject.unit.program;
  const Function& entry = program.functions[program.entry];
  const TypeId bytes = program.types.array(kU8);
  if (text.size() < input.size() && !entry.parameters().empty() &&
      entry.locals[entry.parameters().front()].type == bytes) {
    const std::string_view guest = input.substr(text.size() + 1);
    subject.guest = Value::packed_array(program.types, bytes, {guest.begin(), guest.end()});
  }
  return subject;
}

Subject read_subject(ByteSpan input, std::uint64_t seed) {
  if (corevm::looks_like_bytecode(input)) {
    const corevm::Package package = corevm::make_package(corevm::decode_bytecode(input));
    return {package.interpreter, package.image};
  }
  if (looks_like_program(input)) {
    Subject subject{{decode_program(input)}};
    verify(subject.unit.program);
    return subject;
  }
  if (input.size() > sizeof(seed)) return stage_subject(as_text(input));
  const bool wide = seed % 4 != 0;
  return {{testing::random_program(seed, {.profile = wide ? Profile::Wide : Profile::P1V0,
                                          .transactions = wide && seed % 2 == 0})}};
}

/// Random values of recursive types need not be finite.
bool takes_trees(const Program& program) {
  const Function& entry = program.functions[program.entry];
  return std::ranges::any_of(entry.parameters(), [&](LocalId parameter) {
    return program.types.holds_tree(entry.locals[parameter].type);
  });
}

/// The bits of `choice` pick the static parameters, beyond those that must be.
Request choose_request(const Subject& subject, const std::vector<Value>& arguments,
                       const Policy& policy, std::uint64_t choice) {
  Request request{.pins = subject.unit.pins, .budgets = policy.defaults};
  request.budgets.r1[Counter::Work] = std::min(request.budgets.r1[Counter::Work], kWorkBudget);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const bool required =
        (i == 0 && subject.guest) || std::ranges::count(subject.unit.static_parameters, i) != 0;
    const bool written =
        subject.unit.program.types[arguments[i].type()].mutability == Mutability::Unique;
    const bool chosen = !written && ((choice >> (i % 64)) & 1) != 0;
    request.slots.push_back(required || chosen ? std::optional(arguments[i]) : std::nullopt);
  }
  return request;
}

void compare_runs(const Program& source, const Program& residual, const Request& request,
                  const std::vector<Value>& arguments, const HostScript& host) {
  const Function& entry = residual.functions[residual.entry];
  std::vector<Value> dynamic;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (request.slots[i]) continue;
    const TypeId type = entry.locals[entry.parameters().at(dynamic.size())].type;
    dynamic.push_back(retype(arguments[i], residual.types, type));
  }
  const Outcome expected = evaluate(source, arguments, kShortRun, host);
  const Outcome found = evaluate(residual, dynamic, kShortRun, host);
  if (expected.inconclusive() || found.inconclusive()) return;
  require(same_outcome(expected, found),
          fmt::format("the source's outcome, {}, is the residual's, {}",
                      print_outcome(source, expected), print_outcome(residual, found)));
}

}  // namespace

void fuzz_specialize(ByteSpan input) {
  const std::uint64_t seed = table_hash(input);
  const Subject subject = read_subject(input, seed);
  const Program& source = subject.unit.program;
  if (takes_trees(source)) return;

  std::vector<Value> arguments = testing::random_arguments(source, seed);
  if (subject.guest) arguments.front() = *subject.guest;
  const Policy& policy = policy_named(source.profile == Profile::Wide ? "r1-s5"
                                      : (seed >> 8) % 4 == 0          ? "r1-s3"
                                                                      : "r1-s4");
  const Request request = choose_request(subject, arguments, policy, seed >> 16);
  const Program residual = specialize_program(source, policy, request).residual;
  compare_runs(source, residual, request, arguments, testing::random_host(seed, true));
  require(!emit_module(residual, {.exceptions = true}).empty(), "a residual has a module");
}

}  // namespace stagecraft::fuzz
