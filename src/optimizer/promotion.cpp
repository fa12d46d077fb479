// Keeps in variables the words of memory whose addresses do not change while a loop runs.
#include <algorithm>
#include <utility>

#include "optimizer/editing.h"
#include "optimizer/loop_view.h"
#include "optimizer/passes.h"

namespace stagecraft::optimizer {
namespace {

/// A loop of one block may turn out to have a closed form, and then needs no registers at all. So
/// may a nest that keeps no word in memory.
constexpr std::size_t kMaxWordsToClose = 64;
constexpr std::size_t kMaxWords = 8;
constexpr std::size_t kMaxNestBlocks = 400;

struct LoopWord {
  Instruction access;
  Location location;
  bool is_invariant;
  bool is_valid = false;  ///< Whether it can be read before the loop.
  bool is_written = false;
};

struct Promotion {
  LoopView view;
  std::vector<LoopWord> words{};
  bool may_leave = false;

  bool is_nest() const { return view.loop.height > 1; }
  std::size_t position_of(const Location& location) const {
    const auto is_here = [&](const LoopWord& word) { return word.location.is_same(location); };
    return std::find_if(words.begin(), words.end(), is_here) - words.begin();
  }
};

class WordPromoter {
 public:
  WordPromoter(Function& function, const Context& context)
      : function_(function),
        context_(context),
        cfg_(context.cfg_with_preheaders(function)),
        homes_(defining_blocks(function, cfg_)) {}

  bool run() {
    std::vector<Promotion> promotions;
    IdVector<LoopId, bool> is_taken(cfg_.loops().size());
    for (const BlockId block : cfg_.order()) {
      const LoopId id = cfg_.loop_of(block);
      if (id == kNoLoop || cfg_.loops()[id].header != block) continue;
      const Loop& loop = cfg_.loops()[id];
      is_taken[id] = loop.parent != kNoLoop && is_taken[loop.parent];
      Promotion promotion{{function_, cfg_, loop, homes_}};
      if (is_taken[id] || !list_words(promotion) || !choose_words(promotion)) continue;
      is_taken[id] = true;
      promotions.push_back(std::move(promotion));
    }
    for (const Promotion& promotion : promotions) promote(promotion);
    replacements_.apply(function_);
    return !promotions.empty();
  }

 private:
  /// False if the loop touches memory in other ways, or in too many places.
  bool list_words(Promotion& promotion) const {
    const Loop& loop = promotion.view.loop;
    if (promotion.is_nest() &&
        (!context_.promotes_nests || promotion.view.is_cold() || loop.blocks > kMaxNestBlocks))
      return false;
    for (const BlockId block : cfg_.blocks_of(loop)) {
      for (const ValueId value : function_.blocks[block].instructions) {
        const Instruction& instruction = function_.values[value];
        if (instruction.is_wild) return false;
        if (instruction.kind == Kind::Check || instruction.kind == Kind::HostCall) {
          promotion.may_leave = true;
        } else if (effects_of(function_, instruction).is_pure()) {
          continue;
        } else if (is_access(instruction) && promotion.words.size() <= kMaxWordsToClose) {
          LoopWord& word = word_of(promotion, instruction);
          if (promotion.is_nest() && !word.is_invariant) return false;
          word.is_written |= instruction.kind == Kind::Store;
          word.is_valid |= block == loop.header && !promotion.may_leave;
        } else {
          return false;
        }
      }
    }
    return true;
  }

  LoopWord& word_of(Promotion& promotion, const Instruction& access) const {
    const Location location = location_of(function_, access);
    const std::size_t position = promotion.position_of(location);
    if (position == promotion.words.size()) {
      const bool is_invariant = promotion.view.is_invariant(access.inputs[0]) &&
                                promotion.view.is_invariant(access.inputs[1]);
      promotion.words.push_back({access, location, is_invariant});
    }
    return promotion.words[position];
  }

  /// A nest takes all its words or none, which leaves the rest to its inner loops.
  bool choose_words(Promotion& promotion) {
    const std::size_t limit =
        promotion.view.loop.blocks == 1 || promotion.is_nest() ? kMaxWordsToClose : kMaxWords;
    const std::vector<LoopWord> all = std::exchange(promotion.words, {});
    for (const LoopWord& word : all) {
      const auto is_alias = [&](const LoopWord& other) {
        return &other != &word && (word.is_written || other.is_written) &&
               word.location.may_overlap(other.location);
      };
      const bool is_seen_stale = word.is_written && promotion.may_leave &&
                                 !context_.dies_with_error(word.location.alias_class);
      if (word.is_invariant && !is_seen_stale && promotion.words.size() < limit &&
          std::ranges::none_of(all, is_alias) &&
          (word.is_valid || ranges_.after(promotion.view.preheader())
                                .is_always_valid(word.access, context_.module))) {
        promotion.words.push_back(word);
      } else if (promotion.is_nest()) {
        return false;
      }
    }
    return !promotion.words.empty();
  }

  // Every block of the loop takes every word as a parameter, and the needless ones go later.
  void promote(const Promotion& promotion) {
    const LoopView& view = promotion.view;
    Algebra builder(function_);
    builder.move_to(view.preheader());
    std::vector<Instruction> loads;
    for (const LoopWord& word : promotion.words) {
      Instruction& load = loads.emplace_back(load_at(function_, word.access));
      for (const std::size_t i : {0, 1}) load.inputs[i] = view.remake(builder, load.inputs[i]);
      const ValueId first = builder.append(load);
      view.entry().arguments.push_back(first);
    }
    for (const BlockId block : cfg_.blocks_of(view.loop)) {
      std::vector<ValueId> contents;
      for (const LoopWord& word : promotion.words) {
        contents.push_back(add_parameter(function_, block, word.location.type));
      }
      std::erase_if(function_.blocks[block].instructions, [&](ValueId value) {
        const Instruction& access = function_.values[value];
        if (!is_access(access)) return false;
        const std::size_t word = promotion.position_of(location_of(function_, access));
        if (word == contents.size()) return false;
        if (access.kind == Kind::Store) contents[word] = access.inputs[2];
        if (access.kind == Kind::Load) replacements_.set(value, contents[word]);
        return true;
      });
      for (std::uint32_t i = 0; i < function_.blocks[block].terminator.edges.size(); ++i) {
        pass_on(promotion, loads, {block, i}, contents);
      }
    }
  }

  void pass_on(const Promotion& promotion, const std::vector<Instruction>& loads, EdgeRef reference,
               const std::vector<ValueId>& contents) {
    if (Edge& edge = edge_at(function_, reference); cfg_.holds(promotion.view.loop, edge.target)) {
      edge.arguments.insert(edge.arguments.end(), contents.begin(), contents.end());
      return;
    }
    const BlockId exit = split_edge(function_, reference);
    for (std::size_t i = 0; i < contents.size(); ++i) {
      if (promotion.words[i].is_written) append(function_, exit, store_at(loads[i], contents[i]));
    }
  }

  Function& function_;
  const Context& context_;
  const Cfg& cfg_;
  IdVector<ValueId, BlockId> homes_;
  LazyRanges ranges_{function_, context_};
  Replacements replacements_;
};

}  // namespace

bool promote_words(Function& function, const Context& context) {
  return context.module.has_memory && !context.cfg(function).loops().empty() &&
         WordPromoter(function, context).run();
}

}  // namespace stagecraft::optimizer
