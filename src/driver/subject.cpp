#include "driver/subject.h"

#include "driver/request.h"

namespace stagecraft {

Subject Subject::unspecialized(Input input, const Settings& settings) {
  check_unused_settings(input, settings);
  const Slots slots = bind_statics(input, settings.statics);
  Subject subject;
  if (!input.stages.empty() && settings.statics.empty()) {
    subject.provenance_ = input.stages.back().options.provenance;
  }
  Unit& unit = input.package ? input.package->interpreter : input.core;
  subject.program_ = apply_slots(std::move(unit.program), slots);
  return subject;
}

Subject Subject::specialized(const Input& input, const Settings& settings) {
  Specialization result = derive(input, make_request(input, settings)).result;
  Subject subject;
  subject.provenance_ = provenance_of(result.identity, result.residual_hash);
  subject.program_ = std::move(result.residual);
  return subject;
}

EmitOptions Subject::marked(EmitOptions options) const {
  options.provenance = provenance_;
  return options;
}

}  // namespace stagecraft
