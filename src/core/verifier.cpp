#include "core/verifier.h"

#include <fmt/format.h>

#include <utility>

#include "core/text.h"
#include "core/verify/checks.h"

namespace stagecraft {
namespace verification {

void Findings::add(const char* code, std::string message) {
  constexpr std::size_t kMaxFindings = 100;
  Place place = program_.debug.place(origin_);
  if (function_ != kNo<FunctionId>) {
    place.description = "function " + printable_name(function_name(program_, function_));
  }
  if (block_ != kNo<BlockId> && program_.profile == Profile::Wide) {
    place.description += fmt::format(", block b{}", index_of(block_));
  }
  diagnostics_.push_back({code, std::move(message), std::move(place)});
  if (diagnostics_.size() == kMaxFindings) refuse_if_any();
}

void Findings::refuse_if_any() {
  if (!diagnostics_.empty()) throw Refusal(std::move(diagnostics_));
}

}  // namespace verification

void verify(const Program& program) {
  verification::Findings findings(program);
  verification::check_references(program, findings);
  findings.refuse_if_any();

  verification::check_declarations(program, findings);
  if (program.profile == Profile::P1V0) verification::check_p1v0_profile(program, findings);
  for (const FunctionId id : program.functions.ids()) {
    verification::check_structure(program, id, findings);
    verification::check_typing(program, id, findings);
  }
  findings.refuse_if_any();
}

}  // namespace stagecraft
