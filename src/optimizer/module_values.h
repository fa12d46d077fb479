#pragma once

#include <cstdint>

#include "optimizer/cfg.h"

namespace stagecraft::optimizer {

/// Numbers the values and the results of all functions together, for analyses that follow calls.
class ModuleValues {
 public:
  explicit ModuleValues(const Module& module) {
    for (const Function& function : module.functions) {
      first_results_.push_back(size_);
      size_ += static_cast<std::uint32_t>(function.results.size());
      first_values_.push_back(size_);
      size_ += static_cast<std::uint32_t>(function.values.size());
    }
  }

  std::uint32_t size() const { return size_; }
  std::uint32_t of(FunctionId function, ValueId value) const {
    return first_values_[function] + index_of(value);
  }
  std::uint32_t of_result(FunctionId function, std::size_t position) const {
    return first_results_[function] + static_cast<std::uint32_t>(position);
  }

 private:
  IdVector<FunctionId, std::uint32_t> first_results_;
  IdVector<FunctionId, std::uint32_t> first_values_;
  std::uint32_t size_ = 0;
};

inline FunctionId callee_of(const Instruction& call) { return id_at<FunctionId>(call.index); }

/// The function whose result the instruction is. Absent for all else, also for a host's result.
inline FunctionId giver_of(const Function& function, const Instruction& instruction) {
  if (instruction.kind != Kind::Result) return kNo<FunctionId>;
  const Instruction& call = function.values[instruction.inputs[0]];
  return call.kind == Kind::Call ? callee_of(call) : kNo<FunctionId>;
}

}  // namespace stagecraft::optimizer
