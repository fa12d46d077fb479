#include "driver/subject.h"

#include <fmt/core.h>

#include "driver/failure.h"
#include "driver/request.h"

namespace stagecraft {

Subject Subject::unspecialized(Input input, const Settings& settings) {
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

std::string describe_bundle(const Input& input) {
  std::string text = fmt::format("bundle    {}\n", to_hex(sha256(*input.bundle_file)));
  for (std::size_t i = 0; i < input.stages.size(); ++i) {
    const Bundle& stage = input.stages[i];
    text += fmt::format("stage {}   {}, {} static values, {} pins\n", i + 1,
                        printable(stage.policy), stage.statics.size(), stage.pins.size());
    text += fmt::format("  source    {}\n  request   {}\n  residual  {}\n",
                        to_hex(stage.identity.artifact), to_hex(stage.identity.request),
                        to_hex(stage.residual_hash));
    text += fmt::format("  module    {}, {} bytes, emitter {}\n", to_hex(sha256(stage.module)),
                        stage.module.size(), stage.emitter_version);
  }
  return text;
}

}  // namespace stagecraft
