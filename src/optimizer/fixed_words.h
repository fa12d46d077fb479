// The words of memory that the whole module reaches only by their constant addresses, such as the
// registers of a guest.
#pragma once

#include <bitset>
#include <cstdint>
#include <optional>
#include <vector>

#include "optimizer/cfg.h"

namespace stagecraft::optimizer {

inline constexpr std::size_t kMaxFixedWords = 128;

/// By position in FixedWords.
using WordSet = std::bitset<kMaxFixedWords>;

struct FixedWord {
  std::uint32_t alias_class = 0;
  std::uint32_t address = 0;
  TypeId type = kUnit;
  std::size_t loads = 0;
  std::size_t stores = 0;
};

/// An alias class gives all its words or none. It gives them if the host cannot see it, its words
/// do not overlap, nothing copies from them, and a Fill or Copy writes only constants to whole
/// ones.
class FixedWords {
 public:
  explicit FixedWords(const Module& module);

  /// In the order of their classes and addresses.
  const std::vector<FixedWord>& all() const { return words_; }
  /// The word of a Load or Store, if it is one of these.
  std::optional<std::size_t> accessed_by(const Function& function, const Instruction& access) const;
  /// The words that a Store, Fill or Copy writes.
  WordSet written_by(const Function& function, const Instruction& instruction) const;
  /// What a Fill or Copy puts into a word that it writes.
  Bits content_after(const Function& function, const Instruction& bulk, std::size_t word) const;

 private:
  const Module& module_;
  std::vector<FixedWord> words_;
};

}  // namespace stagecraft::optimizer
