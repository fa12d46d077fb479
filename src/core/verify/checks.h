// The passes of the verifier. All may rely on the first having found nothing.
#pragma once

#include <string>
#include <vector>

#include "core/program.h"

namespace stagecraft::verification {

/// Collects violations, each at the function, block and source location last visited.
class Findings {
 public:
  explicit Findings(const Program& program) : program_(program) {}

  void visit(FunctionId function, BlockId block = kNo<BlockId>, OriginId origin = {}) {
    function_ = function;
    block_ = block;
    origin_ = origin;
  }

  /// Refuses at once when there are more violations than anyone would read.
  void add(const char* code, std::string message);
  std::size_t count() const { return diagnostics_.size(); }
  void refuse_if_any();

 private:
  const Program& program_;
  FunctionId function_ = kNo<FunctionId>;
  BlockId block_ = kNo<BlockId>;
  OriginId origin_{};
  std::vector<Diagnostic> diagnostics_;
};

/// Every handle names something that exists, and every terminator has the lists its kind needs.
void check_references(const Program& program, Findings& findings);
/// Types, rows, constants, imports and the error sum are well formed.
void check_declarations(const Program& program, Findings& findings);
/// The program stays within the forms, numbering and limits of P1V0.
void check_p1v0_profile(const Program& program, Findings& findings);
/// Blocks are reachable and rightly entered, and each local is bound once, before all its uses.
void check_structure(const Program& program, FunctionId id, Findings& findings);
/// Operands and results have the right types, and the row covers all that may be raised.
void check_typing(const Program& program, FunctionId id, Findings& findings);

}  // namespace stagecraft::verification
