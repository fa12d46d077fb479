#include "optimizer/fixed_words.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "optimizer/forms.h"

namespace stagecraft::optimizer {
namespace {

struct Extent {
  Bits start = 0;
  Bits end = 0;

  bool holds(const Extent& other) const { return start <= other.start && other.end <= end; }
  bool overlaps(const Extent& other) const { return start < other.end && other.start < end; }
};

Extent extent_of(const FixedWord& word) {
  return {word.address, Bits{word.address} + byte_width(word.type)};
}

/// The bytes of a Fill or Copy from the address in one of its operands.
std::optional<Extent> extent_of(const Function& function, const Instruction& bulk, int operand) {
  const auto start = constant_of(function, bulk.inputs[operand]);
  const auto size = constant_of(function, bulk.inputs[2]);
  if (!start || !size) return std::nullopt;
  return Extent{*start, *start + *size};
}

bool is_bulk(const Instruction& instruction) {
  return instruction.kind == Kind::Fill || instruction.kind == Kind::Copy;
}

std::optional<FixedWord> word_of(const Function& function, const Instruction& access) {
  const Location location = location_of(function, access);
  if (location.base != kNoValue || location.position.root != kNoValue) return std::nullopt;
  return FixedWord{location.alias_class, location.position.offset, location.type};
}

class WordSurvey {
 public:
  explicit WordSurvey(const Module& module) : module_(module) {
    for (const std::uint32_t hidden : module.hidden_classes) candidates_.try_emplace(hidden);
    for (const FunctionId id : flow::reachable_functions(module)) {
      const Function& function = module.functions[id];
      for (const BlockId block : flow::reachable_blocks(function)) {
        for (const ValueId value : function.blocks[block].instructions) {
          const Instruction& instruction = function.values[value];
          if (instruction.kind == Kind::Copy) candidates_.erase(instruction.bits);
          if (!is_access(instruction) && !is_bulk(instruction)) continue;
          const auto found = candidates_.find(instruction.index);
          if (found != candidates_.end() && !admits(found->second, function, instruction)) {
            candidates_.erase(found);
          }
        }
      }
    }
  }

  std::vector<FixedWord> words() const {
    std::vector<FixedWord> words;
    for (const auto& [alias_class, candidate] : candidates_) {
      if (words.size() + candidate.words.size() > kMaxFixedWords || !is_sound(candidate)) continue;
      for (const auto& [address, word] : candidate.words) words.push_back(word);
    }
    return words;
  }

 private:
  struct Candidate {
    std::map<std::uint32_t, FixedWord> words{};  ///< By address.
    std::vector<Extent> filled{};
  };

  bool admits(Candidate& candidate, const Function& function, const Instruction& instruction) {
    if (is_bulk(instruction)) {
      const auto target = extent_of(function, instruction, 0);
      const auto source = extent_of(function, instruction, 1);
      if (!target || !source) return false;
      candidate.filled.push_back(*target);
      return instruction.kind == Kind::Fill || source->end <= module_.constant_bytes();
    }
    const std::optional<FixedWord> touched = word_of(function, instruction);
    if (!touched) return false;
    FixedWord& word = candidate.words.try_emplace(touched->address, *touched).first->second;
    ++(instruction.kind == Kind::Load ? word.loads : word.stores);
    return word.type == touched->type && candidate.words.size() <= kMaxFixedWords;
  }

  bool is_sound(const Candidate& candidate) const {
    Extent previous;
    for (const auto& [address, word] : candidate.words) {
      const Extent bytes = extent_of(word);
      const auto overlaps = [&](const Extent& other) { return other.overlaps(bytes); };
      const auto cuts = [&](const Extent& other) { return overlaps(other) && !other.holds(bytes); };
      if (overlaps(std::exchange(previous, bytes)) || std::ranges::any_of(candidate.filled, cuts)) {
        return false;
      }
    }
    return true;
  }

  const Module& module_;
  std::map<Bits, Candidate> candidates_;  ///< By class.
};

}  // namespace

FixedWords::FixedWords(const Module& module)
    : module_(module), words_(WordSurvey(module).words()) {}

std::optional<std::size_t> FixedWords::accessed_by(const Function& function,
                                                   const Instruction& access) const {
  const auto wanted = is_access(access) ? word_of(function, access) : std::nullopt;
  if (!wanted) return std::nullopt;
  const auto key = [](const FixedWord& word) { return std::pair(word.alias_class, word.address); };
  const auto found = std::ranges::lower_bound(words_, key(*wanted), {}, key);
  if (found == words_.end() || key(*found) != key(*wanted)) return std::nullopt;
  return found - words_.begin();
}

WordSet FixedWords::written_by(const Function& function, const Instruction& instruction) const {
  WordSet written;
  if (instruction.kind == Kind::Store) {
    if (const auto word = accessed_by(function, instruction)) written.set(*word);
  } else if (const auto target =
                 is_bulk(instruction) ? extent_of(function, instruction, 0) : std::nullopt) {
    for (std::size_t i = 0; i < words_.size(); ++i) {
      written[i] =
          words_[i].alias_class == instruction.index && target->holds(extent_of(words_[i]));
    }
  }
  return written;
}

Bits FixedWords::content_after(const Function& function, const Instruction& bulk,
                               std::size_t word) const {
  const Bits source = function.values[bulk.inputs[1]].bits;
  const Bits distance = words_[word].address - function.values[bulk.inputs[0]].bits;
  std::array<std::uint8_t, sizeof(Bits)> filler{};
  filler.fill(static_cast<std::uint8_t>(source));
  return load_scalar(words_[word].type,
                     bulk.kind == Kind::Fill ? filler.data() : &module_.data[source + distance],
                     false);
}

}  // namespace stagecraft::optimizer
