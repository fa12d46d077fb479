#include "artifacts/witness_file.h"
#include "cli/task_actions.h"
#include "targets.h"

namespace stagecraft::fuzz {
namespace {

/// The witness of one seeded run on zeros, with 2 or true for each static parameter.
std::optional<Bytes> witness_of(ByteSpan text, std::uint64_t seed) {
  const tasks::ScopeSource source({"fuzz.stage", std::string(as_text(text))});
  tasks::Words statics;
  for (const tasks::StaticParameter& parameter : source.static_parameters()) {
    statics.push_back(parameter.is_bool ? 1 : 2);
  }
  const tasks::Scope scope = source.apply(statics);
  const tasks::Run start = tasks::clean_run(scope, read_task_arguments(scope, {}));
  const TaskReport report = run_scope(scope, start, tasks::Plan::seeded(seed), {});
  if (!report.witness) return std::nullopt;
  return encode_witness(scope, *report.witness);
}

}  // namespace

void fuzz_scope(ByteSpan input) {
  const std::optional<Bytes> witness = witness_of(input, table_hash(input));
  if (!witness) return;
  try {
    fuzz_witness(*witness);
  } catch (const Refusal& refusal) {
    require(false, std::string("a genuine witness replays: ") + refusal.what());
  }
}

void fuzz_witness(ByteSpan input) {
  const WitnessFile file = decode_witness(resealed(input));
  require(!show_run(file.scope, file.run).text.empty(), "a witness that loads can be shown");
  replay_run(file.scope, file.run, {});
}

std::vector<Bytes> witness_seeds() {
  std::vector<Bytes> seeds;
  for (const Bytes& text : scope_seeds()) {
    if (std::optional<Bytes> witness = witness_of(text, seeds.size()))
      seeds.push_back(std::move(*witness));
  }
  return seeds;
}

}  // namespace stagecraft::fuzz
