// An instance in which the functions that were requested run on Core's evaluator.
#pragma once

#include "core/evaluator.h"
#include "lift/run/instance.h"

namespace stagecraft::lift {

class LiftedInstance {
 public:
  /// The program's entries answer the requests, in order. If it is null, the generic functions do.
  /// Refuses a program that does not fit the module.
  LiftedInstance(const Module& module, const Preparation& preparation, const Program* program,
                 Guest::Host host);
  LiftedInstance(const LiftedInstance&) = delete;

  Instance& instance() { return *instance_; }
  /// The module as the instance has it, with the exports that linking would give it.
  const Module& module() const { return module_; }

 private:
  std::uint32_t add_function(const FunctionType& type, const Bytes& code);
  void add_requests();
  void add_foreigns();
  SlotList answer(std::size_t request, const SlotList& arguments);
  ForeignOutcome run_foreign(std::uint32_t foreign, const std::vector<Bits>& leaves);

  Module module_;
  const Preparation& preparation_;
  const Program* program_;
  std::vector<Export> entries_;
  std::vector<std::unique_ptr<Bytes>> codes_;
  std::uint32_t first_answer_ = 0;
  std::uint32_t first_foreign_ = 0;
  std::unique_ptr<Instance> instance_;
  std::uint32_t depth_ = 0;
};

}  // namespace stagecraft::lift
