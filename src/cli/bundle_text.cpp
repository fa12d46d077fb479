#include "cli/bundle_text.h"

#include <fmt/core.h>

#include "driver/failure.h"

namespace stagecraft {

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
