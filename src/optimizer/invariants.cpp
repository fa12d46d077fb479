// Moves out of each innermost loop what is the same on every iteration: computations, checks, and
// the memory words at fixed addresses, which become variables.
#include <algorithm>
#include <utility>

#include "optimizer/editing.h"
#include "optimizer/passes.h"

namespace stagecraft::optimizer {
namespace {

/// A loop of one block may turn out to have a closed form, and then needs no registers at all.
constexpr std::size_t kMaxWordsOfOneBlock = 64;
constexpr std::size_t kMaxWords = 8;

/// What may move from the start of a loop's header to before the loop, given what stays behind.
class HeaderStart {
 public:
  bool admits(const Function& function, const Instruction& instruction) const {
    if (instruction.kind == Kind::Check) {
      return errors_may_pass_ && error_.value_or(instruction.index) == instruction.index;
    }
    return errors_may_pass_ && !error_ && !instruction.is_call_output() &&
           effects_of(function, instruction).is_pure();
  }

  void leave(const Function& function, const Context& context, const Instruction& instruction) {
    if (instruction.kind == Kind::Check) {
      errors_may_pass_ = admits(function, instruction);
      error_ = instruction.index;
    } else {
      errors_may_pass_ &= context.error_may_pass(function, instruction);
    }
  }

 private:
  bool errors_may_pass_ = true;
  std::optional<std::uint32_t> error_;  ///< Of the checks that stay.
};

bool hoist_from(Function& function, const Context& context, const Cfg& cfg, const Loop& loop,
                IdVector<ValueId, BlockId>& homes) {
  const BlockId preheader = preheader_of(cfg, loop);
  std::size_t hoisted = 0;
  HeaderStart start;
  for (const BlockId block : cfg.blocks_of(loop)) {
    hoisted += std::erase_if(function.blocks[block].instructions, [&](ValueId value) {
      const Instruction& instruction = function.values[value];
      const auto operands = function.operands(value);
      const bool may_move = effects_of(function, instruction).is_speculable() ||
                            (block == loop.header && start.admits(function, instruction));
      if (may_move && std::none_of(operands.begin(), operands.end(), [&](ValueId operand) {
            return cfg.holds(loop, homes[operand]);
          })) {
        function.blocks[preheader].instructions.push_back(value);
        homes[value] = preheader;
        return true;
      }
      start.leave(function, context, instruction);
      return false;
    });
  }
  return hoisted != 0;
}

struct LoopWord {
  Instruction access;
  Location location;
  bool is_invariant;
  bool is_valid = false;  ///< Whether it can be read before the loop.
  bool is_written = false;
};

struct Promotion {
  const Loop* loop;
  std::vector<LoopWord> words{};
  bool may_leave = false;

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
    RangeAnalysis& ranges = context_.ranges(function_);
    std::vector<Promotion> promotions;
    for (const BlockId block : cfg_.order()) {
      ranges.walk(block);
      const Loop* loop = innermost_loop_after(block);
      if (loop == nullptr) continue;
      Promotion promotion{loop};
      if (!list_words(promotion, ranges)) continue;
      choose_words(promotion);
      if (!promotion.words.empty()) promotions.push_back(std::move(promotion));
    }
    for (const Promotion& promotion : promotions) promote(promotion);
    replacements_.apply(function_);
    return !promotions.empty();
  }

 private:
  const Loop* innermost_loop_after(BlockId block) const {
    const Terminator& terminator = function_.blocks[block].terminator;
    if (terminator.kind != Exit::Jump) return nullptr;
    const BlockId next = terminator.edges[0].target;
    if (cfg_.loop_of(next) == kNoLoop) return nullptr;
    const Loop& loop = cfg_.loops()[cfg_.loop_of(next)];
    return loop.height == 1 && !cfg_.holds(loop, block) ? &loop : nullptr;
  }

  /// False if the loop touches memory in other ways, or in too many places.
  bool list_words(Promotion& promotion, const RangeAnalysis& ranges) const {
    const Loop& loop = *promotion.loop;
    for (const BlockId block : cfg_.blocks_of(loop)) {
      for (const ValueId value : function_.blocks[block].instructions) {
        const Instruction& instruction = function_.values[value];
        if (instruction.is_wild) return false;
        if (instruction.kind == Kind::Check || instruction.kind == Kind::HostCall) {
          promotion.may_leave = true;
        } else if (effects_of(function_, instruction).is_pure()) {
          continue;
        } else if (is_access(instruction) && promotion.words.size() <= kMaxWordsOfOneBlock) {
          LoopWord& word = word_of(promotion, instruction);
          word.is_written |= instruction.kind == Kind::Store;
          word.is_valid |=
              (block == loop.header && !promotion.may_leave) ||
              (word.is_invariant && ranges.is_always_valid(word.access, context_.module));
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
      const bool is_invariant = !cfg_.holds(*promotion.loop, homes_[access.inputs[0]]) &&
                                !cfg_.holds(*promotion.loop, homes_[access.inputs[1]]);
      promotion.words.push_back({access, location, is_invariant});
    }
    return promotion.words[position];
  }

  void choose_words(Promotion& promotion) const {
    const std::size_t limit = promotion.loop->blocks == 1 ? kMaxWordsOfOneBlock : kMaxWords;
    const std::vector<LoopWord> all = std::exchange(promotion.words, {});
    for (const LoopWord& word : all) {
      const bool is_aliased = std::any_of(all.begin(), all.end(), [&](const LoopWord& other) {
        return &other != &word && (word.is_written || other.is_written) &&
               word.location.may_overlap(other.location);
      });
      const bool is_seen_stale = word.is_written && promotion.may_leave &&
                                 !context_.dies_with_error(word.location.alias_class);
      if (word.is_invariant && word.is_valid && !is_aliased && !is_seen_stale &&
          promotion.words.size() < limit) {
        promotion.words.push_back(word);
      }
    }
  }

  // Every block of the loop takes every word as a parameter, and the needless ones go later.
  void promote(const Promotion& promotion) {
    const BlockId preheader = preheader_of(cfg_, *promotion.loop);
    for (const LoopWord& word : promotion.words) {
      const ValueId first = append(function_, preheader, load_at(function_, word.access));
      edge_at(function_, {preheader, 0}).arguments.push_back(first);
    }
    for (const BlockId block : cfg_.blocks_of(*promotion.loop)) {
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
        pass_on(promotion, {block, i}, contents);
      }
    }
  }

  void pass_on(const Promotion& promotion, EdgeRef reference,
               const std::vector<ValueId>& contents) {
    if (Edge& edge = edge_at(function_, reference); cfg_.holds(*promotion.loop, edge.target)) {
      edge.arguments.insert(edge.arguments.end(), contents.begin(), contents.end());
      return;
    }
    const BlockId exit = split_edge(function_, reference);
    for (std::size_t i = 0; i < contents.size(); ++i) {
      const LoopWord& word = promotion.words[i];
      if (word.is_written) append(function_, exit, store_at(word.access, contents[i]));
    }
  }

  Function& function_;
  const Context& context_;
  const Cfg& cfg_;
  IdVector<ValueId, BlockId> homes_;
  Replacements replacements_;
};

}  // namespace

bool hoist_invariants(Function& function, const Context& context) {
  const Cfg& cfg = context.cfg_with_preheaders(function);
  IdVector<ValueId, BlockId> homes = defining_blocks(function, cfg);
  bool changed = false;
  for (const Loop& loop : cfg.loops()) {
    if (loop.height == 1) changed |= hoist_from(function, context, cfg, loop, homes);
  }
  return changed;
}

bool promote_words(Function& function, const Context& context) {
  return context.module.has_memory && !context.cfg(function).loops().empty() &&
         WordPromoter(function, context).run();
}

}  // namespace stagecraft::optimizer
