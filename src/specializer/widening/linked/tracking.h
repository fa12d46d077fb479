// The state that specializing a lifted program adds to a job and to an attempt.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <unordered_map>

#include "specializer/widening/draft.h"
#include "specializer/widening/linked/memory.h"
#include "specializer/widening/plan.h"
#include "specializer/widening/trail.h"

namespace stagecraft::widening {

/// Where the interpreter keeps its pc. It only grows, and each growth starts the job again.
struct Findings {
  /// Block parameters that key versions, and stores whose values paths are kept apart for.
  std::set<Pin> pins{};
  std::set<Word> words{};                    ///< In memory, and key versions too.
  std::set<Pin> fetches{};                   ///< The loads that read the guest's instructions.
  Steering fetch_steering = Steering::None;  ///< The closest of theirs.
  /// The calls and loads that give the address of the interpreter's state, each with its region.
  std::map<Trail, std::uint32_t> pointers{};

  std::size_t size() const { return pins.size() + words.size() + fetches.size() + pointers.size(); }
};

struct HoleNote {
  std::uint32_t definition = kNone;  ///< Into Draft::instructions.
  /// The hole points into this region, at the offset that another hole holds.
  std::uint32_t region = kAbsolute;
  LocalId offset{};
  bool may_reach_registers = false;  ///< It may point into them, though that is not its region.
  std::optional<Word> word{};        ///< The hole is what lay there.
};

/// The residual branch that leads to a block.
struct Guard {
  LocalId condition{};
  bool holds = false;
  BlockId from{};
};

/// A pinned word that a store or call may have changed, and the value that it should still have.
struct Doubt {
  Word word{};
  Partial value{};
};

struct FrameStore {
  std::uint32_t instruction = 0;
  Word first{};
  std::uint32_t size = 0;
};

struct Context {
  std::uint32_t outer = 0;
  Partial key{};
};

struct Tracking {
  IdVector<LocalId, HoleNote> notes{};
  std::unordered_map<BlockId, Guard> guards{};
  std::vector<Doubt> doubts{};
  std::vector<Context> contexts{Context{}};
  std::map<std::pair<std::uint32_t, Bits>, std::uint32_t> context_numbers{};

  std::map<std::uint32_t, DraftLocal> region_starts{};  ///< For explanations.
  std::vector<FrameStore> frame_stores{};
  /// By region, the offsets that the residual may read.
  std::map<std::uint32_t, std::vector<std::pair<std::uint64_t, std::uint64_t>>> frame_reads{};

  std::map<Trail, const ConstantMemory*> guest_sites{};  ///< Loads that have read the guest.
  std::map<LocalId, Trail> sole_results{};  ///< Of calls and loads that run at most once.
  std::set<Word> guest_words{};             ///< Those that have held the address of a guest.
  std::set<LocalId> guest_reads{};          ///< Residual instructions that read it.
  std::set<std::string> large_calls{};      ///< Those that were not worth unfolding.
  std::set<OriginId> ways_out{};            ///< Where the guest may be given up.
  std::set<std::pair<FunctionId, std::uint32_t>>
      guest_loops{};  ///< Those that have read the guest.
  /// A Switch on memory in a later loop, so the guest may have been decoded into that memory.
  std::optional<OriginId> late_dispatch{};
  /// A loop waits for a DynamicFetch, unless the residual has this many forks by then.
  std::uint64_t probes_until = 0;

  HoleNote note(LocalId hole) const { return notes.contains(hole) ? notes[hole] : HoleNote{}; }
  HoleNote& edit_note(LocalId hole) {
    if (!notes.contains(hole)) notes.resize(index_of(hole) + 1);
    return notes[hole];
  }
};

}  // namespace stagecraft::widening
