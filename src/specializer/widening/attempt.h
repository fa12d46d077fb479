#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "specializer/widening/dispatchers.h"
#include "specializer/widening/keys.h"
#include "specializer/widening/linked/tracking.h"
#include "specializer/widening/meter.h"
#include "specializer/widening/speculation.h"

namespace stagecraft::widening {

/// A call that is being unfolded, or the residual function that is being built.
struct Frame {
  const Relevance& relevance;
  const Plan& plan;
  IdVector<LocalId, Partial> values;
  Trail call_path{};
  bool is_protected = false;  ///< An unfolded caller has a handler for its errors.
};

struct ArenaMark {
  Site site{};
  std::uint32_t height = 0;  ///< Of Heap::arrays.
  std::uint32_t enclosing = kNone;
  std::uint64_t allocations = 0;    ///< Storage::allocations when it was taken.
  LocalId residual = kNo<LocalId>;  ///< Set if the residual takes the mark too.
};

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
  Findings& findings;
  Analyses analyses;
  Dispatchers dispatchers;
  bool is_annotated = false;  ///< A lifted program that pins or keeps contexts itself.
  bool notes_guest = false;   ///< SpecializeOptions::debug.
  Placement placement{allowances};
  std::uint64_t version_limit = 0;  ///< For one loop or function.
};

/// Where the walk is. calls.cpp and loops.cpp push and pop; refusals read it.
struct Nesting {
  std::uint32_t depth = 0;
  IdVector<FunctionId, const Frame*> innermost_frames{};
  /// The loop headers and function entries that the walk is inside of, outermost first.
  std::vector<std::pair<const Frame*, BlockId>> trips{};
  IdVector<FunctionId, std::vector<IdVector<LocalId, Partial>>> spare_values{};
};

/// The residual functions. calls.cpp owns them.
struct Functions {
  std::map<std::pair<FunctionId, Key>, FunctionVersion> versions{};
  IdVector<FunctionId, std::uint64_t> version_counts{};
  IdVector<FunctionId, Edge> last_requests{};
  std::deque<FunctionVersion> unbuilt{};
};

/// The first run of known elements that was read: in a trip, the guest's instruction.
struct Fetch {
  std::optional<Partial> array{};
  std::uint64_t first = 0;
  std::uint64_t end = 0;

  void note(const Partial& from, std::uint64_t index, std::uint64_t width) {
    if (!array) *this = {from, index, index};
    // Operands need not be read in order, so a gap of one read is bridged.
    if (same(*array, from) && index <= end + width) end = std::max(end, index + width);
  }
};

/// What all paths share of arrays and cells. fold_arrays.cpp and fold_cells.cpp own it.
struct Storage {
  std::vector<ArenaMark> marks{};
  std::uint64_t allocations = 0;  ///< Residual instructions that may allocate.
  std::uint64_t epoch = 0;        ///< Numbers the visit to a loop version that is in progress.
  std::uint64_t epochs = 0;
  /// Counts the rollbacks of all paths. No program can see a generation, so any fresh one will do.
  std::uint32_t cell_generation = 1;
  Fetch fetch{};
  /// The call paths of the arrays for which a constant stands in a slice or an inner array.
  std::set<Trail> lent{};
  std::uint64_t restart_at = UINT64_MAX;  ///< The tick at which the search for more moves ends.
};

struct Attempt;

/// Places the meter's refusal at the loop or call in progress.
[[noreturn]] void refuse_over_budget(const Attempt& attempt, const Diagnostic& excess);

/// One run over the source, under one placement.
struct Attempt {
  Job& job;
  const TypeTable& types = job.source.types;
  Store store{types, job.allowances.value_depth};
  Keys keys{store, job.analyses.types(), job.source.error_type, job.findings.words};
  std::vector<Partial> source_constants{};
  Draft draft{};
  Speculation speculation{job.allowances};
  Nesting nesting{};
  Functions functions{};
  Storage storage{};
  Tracking tracking{};
  std::map<OriginId, NotFolded> not_folded{};
  std::uint64_t widest_split = job.allowances.least_split_cases;

  std::uint64_t most_paths() const { return job.allowances.paths_per_split_case * widest_split; }

  void charge(Counter counter, std::uint64_t amount = 1) {
    if (!job.meter.charge(counter, amount)) refuse_over_budget(*this, job.meter.excess(counter));
  }
  void count_instructions(std::uint64_t count) {
    speculation.now.ticks += count;
    if (speculation.static_depth > 0) speculation.static_ticks += count;
    charge(Counter::Work, count);
    if (speculation.now.ticks > storage.restart_at) throw Restart{};
  }
  void count_bookkeeping(std::uint64_t values) {
    speculation.now.ticks += values * job.allowances.bookkeeping_ticks;
    charge(Counter::Work, values);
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

/// Keeps an entry on Nesting::trips until the end of the scope.
class Trip {
 public:
  Trip(Attempt& attempt, const Frame& frame, BlockId header) : attempt_(attempt) {
    attempt.nesting.trips.emplace_back(&frame, header);
  }
  Trip(const Trip&) = delete;
  Trip& operator=(const Trip&) = delete;
  ~Trip() { attempt_.nesting.trips.pop_back(); }

 private:
  Attempt& attempt_;
};

}  // namespace stagecraft::widening
