// Store-to-load forwarding and dead stores. A word is what one load or store touches, of any width.
#include <algorithm>
#include <utility>

#include "optimizer/editing.h"
#include "optimizer/forms.h"
#include "optimizer/passes.h"

namespace stagecraft::optimizer {
namespace {

/// Remembering more words would cost time here and registers at run time.
constexpr std::size_t kMaxKnownWords = 24;
constexpr std::size_t kMaxTranslatedParameters = 16;
constexpr std::size_t kMaxLoopWords = 64;

struct KnownWord {
  Location location;
  ValueId value;
};

using KnownWords = std::vector<KnownWord>;

/// A set of alias classes, in which those that are equal modulo 64 count as one.
using ClassSet = std::uint64_t;

ClassSet class_set(std::uint32_t alias_class) { return ClassSet{1} << alias_class % 64; }

ClassSet classes_written(const Instruction& instruction) {
  switch (instruction.kind) {
    case Kind::Store:
    case Kind::Fill:
    case Kind::Copy: return class_set(instruction.index);
    case Kind::Call:
    case Kind::SetGlobal: return ~ClassSet{0};
    case Kind::HostCall: return instruction.is_wild ? ~ClassSet{0} : 0;
    case Kind::Constant:
    case Kind::Parameter:
    case Kind::Scalar:
    case Kind::Select:
    case Kind::Check:
    case Kind::Load:
    case Kind::MemorySize:
    case Kind::MemoryGrow:
    case Kind::GetGlobal:
    case Kind::Result:
    case Kind::Caught: break;
  }
  return 0;
}

ValueId content_of(const KnownWords& words, const Location& location) {
  for (const KnownWord& word : words) {
    if (word.location.is_same(location)) return word.value;
  }
  return kNoValue;
}

void forget(KnownWords& words, ClassSet classes) {
  std::erase_if(words, [&](const KnownWord& word) {
    return (class_set(word.location.alias_class) & classes) != 0;
  });
}

/// What a loop writes: a few words at constant addresses, and anything in some classes.
struct Writes {
  ClassSet classes = 0;
  std::vector<Location> words{};

  void add(const Location& word) {
    const auto is_word = [&](const Location& other) { return other.is_same(word); };
    if ((classes & class_set(word.alias_class)) != 0 || std::ranges::any_of(words, is_word)) return;
    if (word.base == kNoValue && word.position.root == kNoValue && words.size() < kMaxLoopWords) {
      words.push_back(word);
    } else {
      classes |= class_set(word.alias_class);
    }
  }
};

class Forwarder {
 public:
  Forwarder(Function& function, const Context& context)
      : function_(function),
        cfg_(context.cfg(function)),
        may_carry_(context.may_carry_words),
        at_end_(function.blocks.size()),
        waiting_(function.blocks.size()),
        written_(cfg_.loops().size()) {
    for (const BlockId block : cfg_.order()) {
      waiting_[block] = function.blocks[block].terminator.edges.size();
      if (cfg_.loop_of(block) == kNoLoop) continue;
      for (const ValueId value : function.blocks[block].instructions) {
        const Instruction& instruction = function.values[value];
        Writes& writes = written_[cfg_.loop_of(block)];
        const ClassSet classes = classes_written(instruction);
        if ((classes & ~writes.classes) == 0) continue;
        if (instruction.kind == Kind::Store) writes.add(location_of(function, instruction));
        if (instruction.kind != Kind::Store) writes.classes |= classes;
      }
    }
    for (const LoopId loop : cfg_.loops().ids()) {
      const LoopId parent = cfg_.loops()[loop].parent;
      if (parent == kNoLoop) continue;
      written_[parent].classes |= written_[loop].classes;
      for (const Location& word : written_[loop].words) written_[parent].add(word);
    }
  }

  bool run() {
    for (const BlockId block : cfg_.order()) {
      KnownWords words = cfg_.starts_cycle(block) ? enter_cycle(block) : enter(block);
      std::erase_if(function_.blocks[block].instructions,
                    [&](ValueId value) { return is_redundant(value, words); });
      if (waiting_[block] != 0) at_end_[block] = std::move(words);
      if (cfg_.starts_cycle(block)) continue;
      for (const EdgeRef edge : cfg_.predecessors(block)) {
        if (--waiting_[edge.from] == 0) at_end_[edge.from] = KnownWords();
      }
    }
    for (const Loop& loop : cfg_.loops()) {
      if (may_carry_) carry_into_header(loop.header);
    }
    replacements_.apply(function_);
    return changed_;
  }

 private:
  KnownWords enter_cycle(BlockId block) const {
    const LoopId loop = cfg_.loop_of(block);
    const auto edges = cfg_.predecessors(block);
    const bool has_one_entry = std::all_of(edges.begin() + 1, edges.end(), [&](EdgeRef edge) {
      return cfg_.dominates(block, edge.from);
    });
    if (!has_one_entry) return {};
    KnownWords words = at_end_[edges[0].from];
    forget(words, written_[loop].classes);
    for (const Location& written : written_[loop].words) {
      std::erase_if(words,
                    [&](const KnownWord& word) { return word.location.may_overlap(written); });
    }
    return words;
  }

  KnownWords enter(BlockId block) {
    if (block == kEntry) return {};
    const EdgeRef first = cfg_.predecessors(block)[0];
    if (cfg_.predecessors(block).size() == 1) return at_end_[first.from];
    KnownWords words;
    for (const Location& location : locations_after(first)) {
      if (words.size() == kMaxKnownWords) break;
      const ValueId value = merged_content(block, location);
      if (value != kNoValue) words.push_back({location, value});
    }
    return words;
  }

  /// The words known before the edge, both as they are and in terms of its target's parameters.
  std::vector<Location> locations_after(EdgeRef reference) {
    const Edge& edge = edge_at(function_, reference);
    const std::vector<ValueId>& parameters = function_.blocks[edge.target].parameters;
    std::vector<Location> locations;
    for (const KnownWord& word : at_end_[reference.from]) locations.push_back(word.location);
    for (std::size_t i = 0; i < std::min(parameters.size(), kMaxTranslatedParameters); ++i) {
      const TypeId type = function_.values[parameters[i]].type;
      if (!is_integer(type) || bit_width(type) < 32) continue;
      const Scaled argument = as_scaled(function_, replacements_(edge.arguments[i]));
      for (const KnownWord& word : at_end_[reference.from]) {
        Location location = word.location;
        if (argument.scale != 1 || location.position.root != argument.root) continue;
        location.position.root = parameters[i];
        location.position.offset -= argument.offset * location.position.scale;
        locations.push_back(location);
      }
    }
    return locations;
  }

  /// The same word in terms of the edge's arguments.
  Location location_before(EdgeRef reference, Location location) {
    const Edge& edge = edge_at(function_, reference);
    const std::vector<ValueId>& parameters = function_.blocks[edge.target].parameters;
    Scaled& position = location.position;
    const auto found = std::find(parameters.begin(), parameters.end(), position.root);
    if (found == parameters.end()) return location;
    const Scaled argument =
        as_scaled(function_, replacements_(edge.arguments[found - parameters.begin()]));
    position = {argument.root, position.scale * argument.scale,
                position.offset + position.scale * argument.offset};
    return location;
  }

  /// What the word holds on entry to the block, as a new parameter if the edges differ.
  ValueId merged_content(BlockId block, const Location& location) {
    const auto edges = cfg_.predecessors(block);
    contents_.clear();
    for (const EdgeRef edge : edges) {
      const ValueId value = content_of(at_end_[edge.from], location_before(edge, location));
      if (value == kNoValue) return kNoValue;
      contents_.push_back(value);
    }
    if (std::equal(contents_.begin() + 1, contents_.end(), contents_.begin())) return contents_[0];
    if (!may_carry_) return kNoValue;
    for (std::size_t i = 0; i < edges.size(); ++i) {
      edge_at(function_, edges[i]).arguments.push_back(contents_[i]);
    }
    return add_parameter(function_, block, location.type);
  }

  /// Replaces the first loads of an iteration by what the previous one already had in hand.
  void carry_into_header(BlockId header) {
    bool is_at_start = true;
    std::erase_if(function_.blocks[header].instructions, [&](ValueId value) {
      const Instruction instruction = function_.values[value];
      is_at_start &= classes_written(instruction) == 0;
      if (!is_at_start || instruction.kind != Kind::Load) return false;
      const ValueId content = merged_content(header, location_of(function_, instruction));
      if (content == kNoValue) return false;
      replacements_.set(value, content);
      return changed_ = true;
    });
  }

  bool is_redundant(ValueId value, KnownWords& words) {
    for (ValueId& operand : function_.operands(value)) operand = replacements_(operand);
    const Instruction& instruction = function_.values[value];
    if (!is_access(instruction) || instruction.index == flow::kReadOnly) {
      if (const ClassSet classes = classes_written(instruction)) forget(words, classes);
      return false;
    }
    const Location location = location_of(function_, instruction);
    const ValueId content = content_of(words, location);
    if (instruction.kind == Kind::Store) {
      value = instruction.inputs[2];
      if (content == value) return changed_ = true;
      std::erase_if(words,
                    [&](const KnownWord& word) { return word.location.may_overlap(location); });
    } else if (content != kNoValue) {
      replacements_.set(value, content);
      return changed_ = true;
    }
    if (words.size() == kMaxKnownWords) words.erase(words.begin());
    words.push_back({location, value});
    return false;
  }

  Function& function_;
  const Cfg& cfg_;
  bool may_carry_;
  IdVector<BlockId, KnownWords> at_end_;
  IdVector<BlockId, std::size_t> waiting_;  ///< The edges that still need `at_end_`.
  IdVector<LoopId, Writes> written_;
  std::vector<ValueId> contents_;
  Replacements replacements_;
  bool changed_ = false;
};

/// Steps backwards over an instruction, given the words that are written before anyone reads them.
bool is_dead_store(const Function& function, const Context& context, const Instruction& instruction,
                   std::vector<Location>& overwritten) {
  if (instruction.is_wild) overwritten.clear();
  if (instruction.kind == Kind::Store) {
    const Location location = location_of(function, instruction);
    for (const Location& later : overwritten) {
      if (later.is_same(location)) return true;
    }
    if (overwritten.size() == kMaxKnownWords) overwritten.erase(overwritten.begin());
    overwritten.push_back(location);
  } else if (instruction.kind == Kind::Load) {
    const Location location = location_of(function, instruction);
    std::erase_if(overwritten, [&](const Location& later) { return later.may_overlap(location); });
  } else if (instruction.kind == Kind::Check || instruction.kind == Kind::HostCall) {
    std::erase_if(overwritten, [&](const Location& later) {
      return !context.dies_with_error(later.alias_class);
    });
  } else if (!effects_of(function, instruction).is_pure()) {
    overwritten.clear();
  }
  return false;
}

}  // namespace

bool forward_memory(Function& function, const Context& context) {
  return context.module.has_memory && Forwarder(function, context).run();
}

bool remove_dead_stores(Function& function, const Context& context) {
  bool changed = false;
  std::vector<Location> overwritten;
  for (Block& block : function.blocks) {
    overwritten.clear();
    for (auto value = block.instructions.rbegin(); value != block.instructions.rend(); ++value) {
      if (is_dead_store(function, context, function.values[*value], overwritten)) *value = kNoValue;
    }
    changed |= std::erase(block.instructions, kNoValue) != 0;
  }
  return changed;
}

}  // namespace stagecraft::optimizer
