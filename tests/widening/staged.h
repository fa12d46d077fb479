#pragma once

#include <gtest/gtest.h>

#include <algorithm>

#include "core/codec.h"
#include "core/evaluator.h"
#include "core/printer.h"
#include "lang/compile.h"
#include "policy/policy.h"
#include "residual/erasure.h"
#include "specializer/specializer.h"

namespace stagecraft {

/// A source specialized, by default under R1-S5. If there is a guest, it is the first parameter.
class Staged {
 public:
  explicit Staged(const std::string& text, const std::optional<std::string>& guest = {},
                  const Policy& policy = policy_named("r1-s5"))
      : unit_(compile_stage({"test.stage", text}, Profile::Wide)) {
    const Program& source = unit_.program;
    const Function& entry = source.functions[source.entry];
    request_ = {.pins = unit_.pins, .budgets = policy.defaults};
    request_.slots.resize(entry.parameters().size());
    if (guest) {
      request_.slots[0] =
          Value::packed_array(source.types, entry.locals[entry.parameters()[0]].type,
                              Bytes(guest->begin(), guest->end()));
    }
    result_ = specialize_program(source, policy, request_, {.explain = true});
  }

  const Program& residual() const { return result_.residual; }
  std::uint64_t nodes() const { return count_nodes(residual()); }
  std::uint64_t work() const { return result_.usage[Counter::Work]; }
  std::uint64_t usage(Counter counter) const { return result_.usage[counter]; }
  bool is_erased() const {
    return !find_remaining_dispatch(unit_.program, request_.slots, residual());
  }

  std::size_t count(Op op) const {
    std::size_t total = 0;
    for (const Function& function : residual().functions) {
      for (const Block& block : function.blocks) {
        total += std::ranges::count(block.instructions, op, &Instruction::op);
      }
    }
    return total;
  }

  std::size_t count(Exit exit) const {
    std::size_t total = 0;
    for (const Function& function : residual().functions) {
      for (const Block& block : function.blocks) total += block.terminator.kind == exit ? 1 : 0;
    }
    return total;
  }

  /// The residual's outcome on one i64, which must be the source's too.
  Outcome outcome(std::int64_t argument) const {
    std::vector<Value> all;
    for (const auto& slot : request_.slots) all.push_back(slot.value_or(Value::i64(argument)));
    Outcome found = evaluate(residual(), {Value::i64(argument)});
    EXPECT_TRUE(same_outcome(evaluate(unit_.program, all), found)) << print_program(residual());
    return found;
  }
  std::int64_t run(std::int64_t argument) const { return outcome(argument).value.as_i64(); }

  std::string remarks() const {
    std::string text;
    for (const Remark& remark : result_.remarks) {
      text += std::to_string(remark.place.line) + ": " + remark.message + "\n";
    }
    return text;
  }

 private:
  Unit unit_;
  Request request_;
  Specialization result_;
};

}  // namespace stagecraft
