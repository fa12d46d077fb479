#include "tasks/state_set.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace stagecraft::tasks {
namespace {

/// Stands before a word that does not fit one byte.
constexpr std::uint8_t kWideWord = 255;

}  // namespace

ByteSpan StateSet::packed(std::uint32_t state) const {
  return ByteSpan(packed_).subspan(ends_[state], ends_[state + 1] - ends_[state]);
}

ByteSpan StateSet::pack(std::span<const Word> words, std::uint8_t tag) {
  scratch_.resize(words.size() * (1 + sizeof(Word)) + 1);
  std::uint8_t* out = scratch_.data();
  for (const Word word : words) {
    if (word >= 0 && word < kWideWord) {
      *out++ = static_cast<std::uint8_t>(word);
    } else {
      *out++ = kWideWord;
      std::memcpy(out, &word, sizeof(Word));
      out += sizeof(Word);
    }
  }
  *out++ = tag;
  return {scratch_.data(), out};
}

void StateSet::read(std::uint32_t state, std::span<Word> words) const {
  const std::uint8_t* in = packed(state).data();
  for (Word& word : words) {
    word = *in++;
    if (word != kWideWord) continue;
    std::memcpy(&word, in, sizeof(Word));
    in += sizeof(Word);
  }
}

std::optional<std::uint32_t> StateSet::intern(std::span<const Word> words, std::uint8_t tag,
                                              bool may_add) {
  const ByteSpan key = pack(words, tag);
  const auto hash = static_cast<std::uint32_t>(table_hash(key));
  const std::size_t mask = slots_.size() - 1;
  std::size_t at = hash & mask;
  for (; slots_[at].state_after != 0; at = (at + 1) & mask) {
    const std::uint32_t state = slots_[at].state_after - 1;
    if (slots_[at].hash == hash && as_text(packed(state)) == as_text(key)) return state;
  }
  if (!may_add) return std::nullopt;
  packed_.insert(packed_.end(), key.begin(), key.end());
  ends_.push_back(packed_.size());
  slots_[at] = {hash, size()};
  if (size() > slots_.size() / 2) grow();
  return size() - 1;
}

void StateSet::grow() {
  const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(slots_.size() * 2));
  const std::size_t mask = slots_.size() - 1;
  for (const Slot slot : old) {
    if (slot.state_after == 0) continue;
    std::size_t at = slot.hash & mask;
    while (slots_[at].state_after != 0) at = (at + 1) & mask;
    slots_[at] = slot;
  }
}

}  // namespace stagecraft::tasks
