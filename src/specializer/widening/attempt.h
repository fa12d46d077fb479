#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "specializer/widening/meter.h"
#include "specializer/widening/path.h"
#include "specializer/widening/relevance.h"

namespace stagecraft::widening {

/// A call that is being unfolded, or the residual function that is being built.
struct Frame {
  const Relevance& relevance;
  const Plan& plan;
  IdVector<LocalId, Partial> values;
  Hash call_path = 0;
  bool is_protected = false;  ///< An unfolded caller has a handler for its errors.
};

struct ArenaMark {
  Site site{};
  std::uint32_t height = 0;  ///< Of Heap::arrays.
  std::uint32_t enclosing = kNone;
  std::uint64_t allocations = 0;    ///< Attempt::allocations when it was taken.
  LocalId residual = kNo<LocalId>;  ///< Set if the residual takes the mark too.
};

/// How far an attempt has come, to measure speculative work against its allowance.
struct Effort {
  std::uint64_t work = 0;
  std::uint64_t emitted = 0;
};

/// Thrown to give up unfolding a recursive call.
struct Abandon {};

/// A residual function, for the calls that share a key.
struct FunctionVersion {
  Edge shape{};
  std::uint32_t index = 0;  ///< Into Draft::functions.
};

/// A loop or call that stays in the residual.
struct NotFolded {
  std::string_view what{};
  std::string_view reason{};
};

/// What is shared by all attempts at one request.
struct Job {
  const Program& source;
  const Allowances& allowances;
  Meter meter;
  Analyses analyses;
  Placement placement{};
  std::uint64_t version_limit = 0;  ///< For one loop or function.
};

struct Attempt;

/// Places the meter's refusal at the loop or call in progress.
[[noreturn]] void refuse_over_budget(const Attempt& attempt, const Diagnostic& excess);

/// One run over the source, under one placement.
struct Attempt {
  explicit Attempt(Job& whole) : job(whole), types(whole.source.types), store(types) {}

  Job& job;
  const TypeTable& types;
  Store store;
  Draft draft{};
  std::vector<Partial> source_constants{};
  std::map<std::pair<Bits, TypeId>, std::uint32_t> residual_constants{};
  std::vector<ArenaMark> marks{};

  std::uint64_t emitted = 0;      ///< Residual instructions and branches.
  std::uint64_t forks = 0;        ///< Residual branches.
  std::uint64_t allocations = 0;  ///< Residual instructions that may allocate.
  std::uint64_t wasted_work = 0;  ///< In speculation that was given up.
  std::uint64_t epoch = 0;        ///< Numbers the visit to a loop version that is in progress.
  std::uint64_t epochs = 0;
  /// Counts the rollbacks of all paths. No program can see a generation, so any fresh one will do.
  std::uint32_t cell_generation = 1;
  std::uint32_t depth = 0;
  std::uint32_t static_depth = 0;  ///< Calls in progress that the source marks as static.

  /// Where the outermost speculative call began.
  std::optional<Effort> speculation{};
  /// For the argument patterns of the speculative calls in progress, `forks` at their start.
  std::unordered_map<Hash, std::uint64_t> speculative_calls{};
  /// The loops and calls, by context, that did not finish at specialization time. A loop's entry
  /// holds what widened, so that a loop nest settles in few visits rather than exponentially many.
  std::unordered_map<Hash, std::optional<Edge>> given_up{};

  IdVector<FunctionId, const Frame*> innermost_frames{};
  /// The loop headers and function entries that the walk is inside of, outermost first.
  std::vector<std::pair<const Frame*, BlockId>> trips{};
  IdVector<FunctionId, std::vector<IdVector<LocalId, Partial>>> spare_values{};

  std::unordered_map<Hash, FunctionVersion> function_versions{};
  IdVector<FunctionId, std::uint64_t> function_version_counts{};
  IdVector<FunctionId, Edge> last_requests{};
  std::deque<FunctionVersion> unbuilt_functions{};

  std::map<OriginId, NotFolded> not_folded{};

  void charge(Counter counter, std::uint64_t amount = 1) {
    if (!job.meter.charge(counter, amount)) refuse_over_budget(*this, job.meter.excess(counter));
  }
  Effort effort() const { return {job.meter.usage()[Counter::Work], emitted}; }

  /// Why work that began at `start` may not go on speculatively, if it may not.
  std::optional<std::string_view> overdrawn(const Effort& start,
                                            bool is_pinned_loop = false) const {
    // A program full of endless loops must not pay the whole allowance for each of them.
    constexpr std::uint64_t kFullAllowances = 32;
    constexpr std::uint64_t kReduction = 256;
    const std::uint64_t full = job.allowances.static_work;
    std::uint64_t allowance = wasted_work < kFullAllowances * full ? full : full / kReduction;
    if (is_pinned_loop) allowance = std::min(allowance, job.allowances.pinned_loop_work);
    if (emitted - start.emitted > job.allowances.unrolled_instructions) {
      return "unrolling it would emit too much code";
    }
    if (static_depth == 0 && effort().work - start.work > allowance) {
      return "it runs past the allowance for work that is not marked static";
    }
    return std::nullopt;
  }

  void check_speculation() const {
    if (speculation && overdrawn(*speculation)) throw Abandon{};
  }
};

/// Gives a variable another value until the end of the scope, however that is left.
template <class T>
class Scoped {
 public:
  Scoped(T& variable, T value)
      : variable_(variable), old_(std::exchange(variable, std::move(value))) {}
  Scoped(const Scoped&) = delete;
  Scoped& operator=(const Scoped&) = delete;
  ~Scoped() { variable_ = std::move(old_); }

 private:
  T& variable_;
  T old_;
};

/// Keeps an entry on Attempt::trips until the end of the scope.
class Trip {
 public:
  Trip(Attempt& attempt, const Frame& frame, BlockId header) : attempt_(attempt) {
    attempt.trips.emplace_back(&frame, header);
  }
  Trip(const Trip&) = delete;
  Trip& operator=(const Trip&) = delete;
  ~Trip() { attempt_.trips.pop_back(); }

 private:
  Attempt& attempt_;
};

}  // namespace stagecraft::widening
