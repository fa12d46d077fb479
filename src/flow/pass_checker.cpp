#include "flow/pass_checker.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <random>

#include "core/abi.h"
#include "flow/printer.h"
#include "flow/syntax.h"
#include "flow/verifier.h"

namespace stagecraft::flow {
namespace {

constexpr std::uint64_t kSamples = 8;
/// An input that takes longer before the passes is dropped. After them it may take ten times that.
constexpr std::uint64_t kSampleSteps = 50'000;
constexpr Bits kLongestArray = 24;
constexpr Bits kCallsPerThrow = 16;

/// Mostly small, so that indices are in range and loops end.
Bits seeded_leaf(std::mt19937_64& random, TypeId type) {
  const std::array choices{random() % 2,  random() % 5,   random() % 5,    random() % 20,
                           random() % 20, random() % 300, -(random() % 3), random()};
  const Bits bits = choices[random() % choices.size()];
  if (is_float(type))
    return float_bits(type, static_cast<double>(std::bit_cast<std::int64_t>(bits)) / 2);
  return type == kBool ? bits % 2 : normalize(type, bits);
}

/// Makes arguments as a host would, with each array in its own space from `alloc`.
struct ArgumentMaker {
  const TypeTable& types;
  const Module& module;
  Instance& instance;
  std::mt19937_64 random;

  /// Recurses only as deep as a verified type nests.
  void add(TypeId id, std::vector<Bits>& leaves) {
    const Type& type = types[id];
    if (is_leaf(id) && id != kUnit) leaves.push_back(seeded_leaf(random, id));
    if (type.kind == TypeKind::Array) add_array(type.element, leaves);
    if (type.kind == TypeKind::Sum)
      leaves.push_back(random() % std::max<Bits>(type.constructors.size(), 1));
    for (const Field& field : type.fields) add(field.type, leaves);
    for (const Constructor& constructor : type.constructors) {
      for (const Field& field : constructor.fields) add(field.type, leaves);
    }
  }

  void add_array(TypeId element, std::vector<Bits>& leaves) {
    const abi::ElementLayout layout = abi::element_layout(types, element);
    const Bits length = random() % (kLongestArray + 1);
    const FunctionId alloc = std::ranges::find(module.exports, "alloc", &Export::name)->function;
    const Bits address =
        evaluate(module, instance, alloc, {length * layout.stride}, UINT64_MAX).values.at(0);
    for (Bits index = 0; index < length; ++index) {
      std::vector<Bits> fields;
      add(element, fields);
      for (std::size_t leaf = 0; leaf < fields.size(); ++leaf) {
        store_scalar(layout.leaves[leaf], fields[leaf],
                     &instance.memory[address + index * layout.stride + layout.offsets[leaf]],
                     false);
      }
    }
    leaves.insert(leaves.end(), {address, length});
  }
};

Trace run_entry(const Module& module, std::size_t entry, Instance& instance,
                const std::vector<Bits>& arguments, std::uint64_t seed, std::uint64_t steps) {
  std::mt19937_64 random(~seed);
  const Host host = [&](const HostRequest& request) -> std::optional<Bits> {
    if (seed % 2 == 1 && random() % kCallsPerThrow == 0) return std::nullopt;
    const std::vector<TypeId>& results = module.imports[request.import].results;
    return results.empty() ? 0 : seeded_leaf(random, results[0]);
  };
  return evaluate(module, instance, module.exports[entry].function, arguments, steps, host);
}

/// Leaves out the host calls that both begin with, and all but the next.
std::string trace_difference(const Module& module, std::size_t entry, Trace before, Trace after) {
  if (before == after) return "";
  const auto same =
      std::ranges::mismatch(before.host_calls, after.host_calls).in1 - before.host_calls.begin();
  for (std::vector<HostRequest>* calls : {&before.host_calls, &after.host_calls}) {
    calls->erase(calls->begin(), calls->begin() + same);
    if (calls->size() > 1) calls->resize(1);
  }
  return fmt::format("{}`{}` became `{}`",
                     same == 0 ? "" : fmt::format("after {} host calls, ", same),
                     print_trace(module, before, entry), print_trace(module, after, entry));
}

}  // namespace

std::string visible_difference(const Module& module, const Instance& before,
                               const Instance& after) {
  for (std::size_t index = 0; index < before.globals.size(); ++index) {
    if (before.globals[index] == after.globals[index]) continue;
    return fmt::format("global {} holds {} instead of {}", module.globals[index].name,
                       after.globals[index], before.globals[index]);
  }
  if (before.memory == after.memory) return "";
  if (before.memory.size() != after.memory.size()) return "memory has another size";
  for (std::size_t at = 0; at < before.memory.size(); ++at) {
    if (before.memory[at] == after.memory[at] || (before.is_hidden[at] | after.is_hidden[at]) != 0)
      continue;
    return fmt::format("byte {} holds {} instead of {}", at, after.memory[at], before.memory[at]);
  }
  return "";
}

PassChecker::PassChecker(const Program& program, const Module& lowered) {
  check("lower", lowered);
  const std::vector<stagecraft::Export> entries = entries_of(program);
  for (std::uint64_t seed = 0; seed < kSamples * entries.size(); ++seed) {
    const std::size_t index = seed / kSamples;
    const stagecraft::Function& entry = program.functions[entries[index].function];
    const std::vector<TypeId> leaves =
        parameter_types(lowered.functions[lowered.exports[index].function]);
    Instance start(lowered);
    std::vector<Bits> arguments;
    ArgumentMaker maker{program.types, lowered, start, std::mt19937_64(seed)};
    for (const LocalId parameter : entry.parameters())
      maker.add(entry.locals[parameter].type, arguments);
    std::ranges::transform(leaves, arguments, arguments.begin(), normalize);
    Instance end = start;
    Trace trace = run_entry(lowered, index, end, arguments, seed, kSampleSteps);
    if (trace.ending == Ending::Undefined) {
      refuse("WrongPass", "the pass 'lower' is wrong: " + trace.broken_promise);
    }
    if (trace.ending == Ending::OutOfSteps) continue;
    samples_.push_back(
        {seed, std::move(arguments), std::move(start), std::move(end), std::move(trace)});
  }
}

void PassChecker::check(std::string_view pass, const Module& module) const {
  const auto blame = [&](std::string_view cause, Place place) {
    refuse("WrongPass", fmt::format("the pass '{}' is wrong: {}", pass, cause), std::move(place),
           "this is a fault in Stagecraft; --disable-pass may avoid it");
  };
  try {
    verify(module);
  } catch (const Refusal& refusal) {
    blame(refusal.what(), refusal.diagnostics().front().place);
  }
  for (const Sample& sample : samples_) {
    Instance end = sample.start;
    for (std::size_t added = end.globals.size(); added < module.globals.size(); ++added) {
      end.globals.push_back(module.globals[added].initial);
    }
    const std::size_t entry = sample.seed / kSamples;
    Trace trace = run_entry(module, entry, end, sample.arguments, sample.seed, 10 * kSampleSteps);
    std::string cause = trace_difference(module, entry, sample.trace, std::move(trace));
    if (cause.empty()) cause = visible_difference(module, sample.end, end);
    if (cause.empty()) continue;
    blame(cause, {.description = fmt::format("{}({:#x})", module.exports[entry].name,
                                             fmt::join(sample.arguments, ", "))});
  }
}

}  // namespace stagecraft::flow
