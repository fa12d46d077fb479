// Text, and the seeded choices that go into it.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>
#include <string>

namespace stagecraft::testing {

/// Each draw stands in a statement of its own or in a chain of `<<`, which fixes their order.
class SourceWriter {
 public:
  explicit SourceWriter(std::uint64_t seed) : random_(seed) {}

  int between(int low, int high) { return low + static_cast<int>(random_() % (high - low + 1)); }
  bool one_in(int count) { return between(1, count) == 1; }
  std::string pick(std::initializer_list<const char*> choices) {
    return choices.begin()[random_() % choices.size()];
  }

  SourceWriter& operator<<(const std::string& text) {
    text_ += text;
    return *this;
  }
  SourceWriter& operator<<(int number) { return *this << std::to_string(number); }
  const std::string& text() const { return text_; }

 private:
  std::mt19937_64 random_;
  std::string text_;
};

}  // namespace stagecraft::testing
