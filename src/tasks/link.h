#pragma once

#include <map>
#include <vector>

#include "tasks/image.h"

namespace stagecraft::tasks {

/// Copies functions from one program into another, with all that they reach. The destination takes
/// the source's errors, so its own functions must not name any but the built-in ones.
class FunctionCopier {
 public:
  /// Names and origins can be kept only if the destination has the source's DebugInfo.
  FunctionCopier(const Program& source, Program& destination, bool keeps_debug_info);

  FunctionId copy(FunctionId function);

 private:
  void copy_types();
  std::vector<Constructor> translated(std::vector<Constructor> constructors) const;
  FunctionId reserve(FunctionId function);
  void translate(Function& function);
  void translate(Instruction& instruction);
  void translate(Operand& operand);
  void forget_unless_kept(auto& debug_id) const {
    if (!keeps_debug_info_) debug_id = {};
  }

  const Program& source_;
  Program& destination_;
  bool keeps_debug_info_;
  IdVector<TypeId, TypeId> types_;
  std::map<FunctionId, FunctionId> functions_;
  std::map<Bits, std::size_t> constants_;
  std::map<std::uint32_t, std::size_t> imports_;
  std::vector<FunctionId> pending_;
};

/// Adds the image's functions to `machine`, and makes its function `selector` call them by number.
/// That function has the type `(number: i64, observed: i64, state: [i64]) -> (i64, bool)`; the
/// second result says whether the expression raised an error.
void link_selector(const Image& image, Program& machine, FunctionId selector);

}  // namespace stagecraft::tasks
