// The loader's passes, in order. Each relies on those before it.
#pragma once

#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "tasks/scope.h"

namespace stagecraft::tasks {

/// Collects refusals, once for each source place however often its statement was unrolled.
class Findings {
 public:
  explicit Findings(const Image& image) : image_(image) {}

  void add(Position position, std::string code, std::string message, std::string remedy = {});
  void throw_if_any() const;

 private:
  const Image& image_;
  std::set<std::tuple<std::uint32_t, std::uint32_t, std::string>> seen_;
  std::vector<Diagnostic> diagnostics_;
};

/// Refuses with ScopeTooLarge if `count` is above `cap`.
void check_cap(std::uint64_t count, std::uint64_t cap, const char* what, const Place& place);

/// Checks that every index is in range and every bracket closed, and derives the bounds.
Shape derive_shape(const Image& image);
/// Checks that each statement can be undone, and that expressions have no effects.
void check_reversibility(const Image& image, const Shape& shape, Findings& findings);
/// The frame analysis: no word is written by one task while another can reach it.
void check_ownership(const Image& image, const Shape& shape, Findings& findings);

}  // namespace stagecraft::tasks
