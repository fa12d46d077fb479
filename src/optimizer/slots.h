#pragma once

#include <map>
#include <span>
#include <vector>

#include "optimizer/cfg.h"

namespace stagecraft::optimizer {

/// One list of typed values that can carry the parameters of any of several blocks across a call
/// or a return.
class Slots {
 public:
  /// Makes room for the parameters of a block.
  void fit(const Function& function, BlockId block);

  const std::vector<TypeId>& types() const { return types_; }

  /// A value for every slot: the given ones, and zeros.
  std::vector<ValueId> pack(Function& function, const std::vector<ValueId>& values) const;
  /// The arguments for a block, out of the values of all the slots.
  std::vector<ValueId> unpack(const Function& function, BlockId block,
                              std::span<const ValueId> slots) const;

 private:
  std::vector<std::size_t> positions_of(const Function& function,
                                        const std::vector<ValueId>& values) const;

  std::vector<TypeId> types_;
  std::map<TypeId, std::vector<std::size_t>> positions_;
};

/// A new block of `callee` that takes what `target` of `source` takes, and returns `label`
/// followed by the slots.
BlockId add_return(Function& callee, const Function& source, BlockId target, std::size_t label,
                   const Slots& slots);

/// Appends a call, and gives its results.
std::vector<ValueId> append_call(Module& module, FunctionId caller, BlockId block,
                                 FunctionId callee, std::vector<ValueId> arguments);

/// Takes the edge whose position is the value of `label`.
Terminator dispatch_on(ValueId label, std::vector<Edge> edges);

}  // namespace stagecraft::optimizer
