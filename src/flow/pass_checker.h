#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/program.h"
#include "flow/evaluator.h"

namespace stagecraft::flow {

/// The first global or byte of memory that differs and is not hidden, in words. Empty if none does.
std::string visible_difference(const Module& module, const Instance& before, const Instance& after);

/// Finds the first pass that breaks a graph or changes what it does. It runs `main` on a few seeded
/// inputs, so it can show that a pass is wrong but not that it is right.
class PassChecker {
 public:
  /// `lowered` is the program's graph before any pass.
  PassChecker(const Program& program, const Module& lowered);

  /// Refuses with WrongPass.
  void check(std::string_view pass, const Module& module) const;

 private:
  struct Sample {
    std::uint64_t seed = 0;
    std::vector<Bits> arguments{};
    Instance start;
    Instance end;
    Trace trace{};
  };

  std::vector<Sample> samples_;
};

}  // namespace stagecraft::flow
