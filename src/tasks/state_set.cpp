#include "tasks/state_set.h"

#include <cstring>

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
  const auto is_equal = [&](std::uint32_t state) { return as_text(packed(state)) == as_text(key); };
  const std::uint32_t state =
      index_.find_or_add(table_hash(key), may_add ? size() : HashIndex::kNone, is_equal);
  if (state == HashIndex::kNone) return std::nullopt;
  if (state == size()) {
    packed_.insert(packed_.end(), key.begin(), key.end());
    ends_.push_back(packed_.size());
  }
  return state;
}

}  // namespace stagecraft::tasks
