// Runs .stage programs in every way there is, with the evaluator as the oracle.
#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "engines/engines.h"
#include "lang/compile.h"

namespace stagecraft::testing {

using Slots = std::vector<std::optional<Value>>;

Unit compile_text(const std::string& text, Profile profile = Profile::Wide);
Unit compile_example(const std::string& name);
/// Every diagnostic as a terminal shows it.
std::string rendered(const Refusal& refusal);

/// The entry's parameter at `position`, from JSON.
Value stage_argument(const Unit& unit, std::size_t position, const std::string& json);
/// The same for a parameter of type `bytes`, from the bytes themselves.
Value bytes_argument(const Unit& unit, std::size_t position, const std::string& bytes);

Program residual_of(const Unit& unit, Slots slots, const std::string& policy = "r1-s5");
/// Whether the interpreter turns down the guest, its first parameter, with this error.
::testing::AssertionResult is_rejected_with(const Unit& unit, const Value& guest,
                                            const std::string& error,
                                            const std::string& policy = "r1-s5");

class Agreement {
 public:
  explicit Agreement(bool exceptions, std::string policy = "r1-s5")
      : exceptions_(exceptions), policy_(std::move(policy)) {}

  /// Checks the residual at once, and keeps both modules for `check_on_engines`. The calls have
  /// all arguments, and agree with `slots`. Gives the outcomes of the source.
  std::vector<Outcome> add(const std::string& name, const Unit& unit, const Slots& slots,
                           const std::vector<EngineCall>& calls);
  /// Of the last `add`.
  const Program& residual() const { return programs_.back(); }
  void check_on_engines();
  /// On some of the programs, as `run_as_c` chooses them.
  void check_as_c(std::size_t one_in);

 private:
  struct Expectation {
    std::string name;
    std::vector<Outcome> outcomes;
  };

  void compare(Engine engine, const std::vector<std::vector<Outcome>>& results) const;
  void add_module(const std::string& name, std::vector<EngineCall> calls,
                  const std::vector<Outcome>& outcomes);

  bool exceptions_;
  std::string policy_;
  std::deque<Program> programs_;
  std::vector<EngineJob> jobs_;
  std::vector<Expectation> expectations_;
};

}  // namespace stagecraft::testing
