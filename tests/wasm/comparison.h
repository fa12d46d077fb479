#pragma once

#include <deque>
#include <string>
#include <vector>

#include "support/engines.h"
#include "wasm/emit.h"

namespace stagecraft::testing {

/// Collects programs, and then checks on engines that their modules do what the evaluator does.
class Comparison {
 public:
  /// Emits the program once with all clean-up passes and once with none.
  void add(const std::string& name, Program program, const std::vector<EngineCall>& calls,
           EmitOptions options = {});
  /// Emits it only as the options say.
  void add_one(const std::string& name, Program program, const std::vector<EngineCall>& calls,
               const EmitOptions& options);
  /// Gives the number of runs compared. One that exhausts the evaluator is left out.
  std::size_t expect_agreement(const std::vector<Engine>& on) const;
  /// The same for the C of some of the programs, as `run_as_c` chooses them.
  std::size_t expect_agreement_as_c(std::size_t one_in = 1) const;

 private:
  std::size_t compare(Engine engine, const std::vector<std::vector<Outcome>>& found) const;

  std::vector<EmitOptions> options_;
  std::deque<Program> programs_;
  std::vector<EngineJob> jobs_;
  std::vector<std::string> names_;
  std::vector<std::vector<Outcome>> expected_;
};

Program compile_text(const std::string& source);

/// A call for each of the numbers, with it as the one argument.
std::vector<EngineCall> calls_on(const std::vector<std::int64_t>& numbers);

}  // namespace stagecraft::testing
