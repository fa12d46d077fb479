// Policies are data, and are only ever appended: a released record never changes, so a hash that
// names one keeps its meaning.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hashing/writer.h"
#include "policy/allowances.h"
#include "policy/request.h"

namespace stagecraft {

enum class Strategy : std::uint8_t {
  Exact,  ///< One version per distinct set of known values. Its request goes through B0 and R0-A.
  Widening,  ///< Versions are keyed by pinned values, and other values widen.
};

/// The programs that a policy takes. Each switch adds to scalar P1V0 without effects.
struct Admits {
  bool aggregates = false;          ///< Tuples and sums.
  bool arrays = false;              ///< Dynamic arrays, region 0 and the effect Bounds.
  bool whole_profile = false;       ///< Any region and effect, and static arrays too.
  Profile profile = Profile::P1V0;  ///< Wide takes P1V0 as well.
  std::optional<std::uint32_t> recursive_components{};  ///< At most; nothing means any number.
  std::vector<Feature> features{};                      ///< Of the wide profile.
};

/// The helpers that the exact strategy tries to unfold.
enum class Unfolding : std::uint8_t { None, StraightLine, Branching };

/// What steers the exact strategy.
struct ExactRules {
  /// Holes of one identity share a residual parameter, which takes a fresh local.
  bool shares_aliases = false;
  Unfolding unfolding = Unfolding::None;
  std::uint64_t helper_depth = 0;
  /// Static aggregates from a slot or a key are not folded into one constant.
  bool keeps_static_open = false;
  /// Work is the terms and rvalues visited, rather than the full cost schedule.
  bool counts_steps_only = false;
};

struct BudgetField {
  Counter counter = Counter::Work;
  std::string_view name{};     ///< In `--budget` and in reported usage.
  std::string_view refusal{};  ///< The code for exceeding it.
};

struct Policy {
  std::string_view name{};     ///< Such as "R1-S3".
  std::string_view summary{};  ///< What it admits and does, in a sentence or two.
  Version version{};
  Strategy strategy = Strategy::Exact;
  Admits admits{};
  ExactRules rules{};
  Allowances allowances{};
  std::size_t hashed_allowances = 0;  ///< The first so many of kAllowanceFields.
  bool hashes_names = false;          ///< Its hash lists its features, and names each allowance.
  std::vector<BudgetField> budget_fields{};  ///< In wire order.
  Counters caps{};
  Budgets defaults{};
  std::vector<std::string_view> capabilities{};
};

/// In order of release.
std::span<const Policy> policies();

/// By name, in either letter case. Refuses with UnknownPolicy.
const Policy& policy_named(std::string_view name);

Digest policy_hash(const Policy& policy);

/// The hash domain of one of a policy's records, such as "NAUX:corevm0:r1-s3:binding:v1" for
/// `before` "corevm0" and `after` ":binding". Each owner of a format has a prefix of its own.
std::string policy_domain(const Policy& policy, std::string_view before,
                          std::string_view after = {});

/// The name as it is typed after `--policy`.
std::string policy_flag_name(const Policy& policy);

}  // namespace stagecraft
