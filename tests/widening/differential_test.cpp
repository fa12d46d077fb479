#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "core/codec.h"
#include "core/printer.h"
#include "policy/policy.h"
#include "specializer/specializer.h"
#include "support/random_core.h"

namespace stagecraft {
namespace {

using testing::CoreFeatures;

/// Makes a random part of the arguments static and, for some seeds, pins a few parameters.
Request random_request(const Program& program, const Policy& policy, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  Request request{.budgets = policy.defaults};
  for (const Value& argument : testing::random_arguments(program, seed)) {
    const Type& type = program.types[argument.type()];
    const bool is_written = type.kind == TypeKind::Array && type.mutability == Mutability::Unique;
    const bool fits =
        program.profile == Profile::Wide || !program.types.holds_array(argument.type());
    const bool is_static = random() % 4 < seed % 5 && !is_written && fits;
    request.slots.push_back(is_static ? std::optional(argument) : std::nullopt);
  }
  for (const FunctionId function : program.functions.ids()) {
    for (const Block& block : program.functions[function].blocks) {
      for (const LocalId parameter : block.parameters) {
        if (seed % 3 == 0 && random() % 24 == 0) request.pins.push_back({function, parameter});
      }
      if (program.profile == Profile::P1V0) break;  // It has no join points.
    }
  }
  std::ranges::sort(request.pins);
  if (!request.pins.empty()) request.budgets.r1[Counter::Variants] = 20'000;
  return request;
}

/// A random pin may well be on a value that turns dynamic or never repeats.
std::optional<Program> try_specializing(const Program& source, const Policy& policy,
                                        const Request& request) {
  try {
    return specialize_program(source, policy, request).residual;
  } catch (const Refusal& refusal) {
    const bool blames_pin =
        refusal.code() == "PinnedValueDynamic" || refusal.code() == "VariantBudgetExceeded";
    EXPECT_TRUE((blames_pin && !request.pins.empty()) || refusal.code() == "NotStatic" ||
                refusal.code() == "GuestRejected")
        << render(refusal.diagnostics().front());
    return std::nullopt;
  }
}

void expect_agreement(const Policy& policy, const CoreFeatures& features, std::uint64_t seeds) {
  std::uint64_t compared = 0;
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const Program source = testing::random_program(seed, features);
    const Request request = random_request(source, policy, seed);
    const std::optional<Program> residual = try_specializing(source, policy, request);
    if (!residual) continue;
    ASSERT_EQ(residual->profile,
              policy.allowances.p1v0_residuals != 0 ? source.profile : Profile::Wide);
    for (std::uint64_t run = 0; run < 4; ++run) {
      std::vector<Value> all = testing::random_arguments(source, seed * 4 + run);
      std::vector<Value> dynamic;
      const Function& entry = residual->functions[residual->entry];
      for (std::size_t at = 0; at < all.size(); ++at) {
        if (request.slots[at]) {
          all[at] = *request.slots[at];
        } else {
          const TypeId type = entry.locals[entry.parameters()[dynamic.size()]].type;
          dynamic.push_back(retype(all[at], residual->types, type));
        }
      }
      const HostScript host =
          testing::random_host(seed + run, features.handlers || features.transactions);
      const Outcome expected = evaluate(source, all, {}, host);
      const Outcome found = evaluate(*residual, dynamic, {}, host);
      if (expected.inconclusive()) continue;
      ++compared;
      ASSERT_TRUE(same_outcome(expected, found))
          << print_outcome(source, expected) << " became " << print_outcome(*residual, found)
          << "\n"
          << print_program(source) << print_program(*residual);
    }
  }
  EXPECT_GT(compared, 2 * seeds);
}

void expect_agreement(std::string_view released, const CoreFeatures& features) {
  expect_agreement(policy_named(released), features, 600);
  expect_agreement(policies().back(), features, 300);
}

TEST(WideningDifferential, P1V0) { expect_agreement("r1-s4", {.profile = Profile::P1V0}); }

TEST(WideningDifferential, Wide) { expect_agreement("r1-s5", {}); }

TEST(WideningDifferential, Handlers) { expect_agreement("r1-s5", {.handlers = true}); }

TEST(WideningDifferential, Transactions) { expect_agreement("r1-s5", {.transactions = true}); }

TEST(WideningDifferential, Data) {
  expect_agreement(policies().back(), {.handlers = true, .data = true}, 400);
}

TEST(WideningDifferential, ResidualIsTheSameFromDecodedBytes) {
  const Policy& policy = policy_named("r1-s5");
  for (std::uint64_t seed = 1; seed < 300; seed += 3) {
    const Program source = testing::random_program(seed, {.transactions = true});
    const Program decoded = decode_program(encode_program(source));
    const auto first = try_specializing(source, policy, random_request(source, policy, seed));
    const auto second = try_specializing(decoded, policy, random_request(decoded, policy, seed));
    ASSERT_EQ(first.has_value(), second.has_value()) << "seed " << seed;
    if (first) {
      EXPECT_EQ(artifact_hash(*first), artifact_hash(*second)) << "seed " << seed;
    }
  }
}

}  // namespace
}  // namespace stagecraft
