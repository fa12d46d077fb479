#include "corevm/package.h"

#include <fmt/core.h>

#include "core/codec.h"
#include "corevm/image.h"
#include "corevm/interpreter.h"

namespace stagecraft::corevm {
namespace {

constexpr Version kBindingVersion{1, 0, 0};

void check_hash(const char* code, const char* what, const Digest& expected, const Digest& found) {
  if (found == expected) return;
  refuse(code, fmt::format("{} is not the package's: expected {}, found {}", what, to_hex(expected),
                           to_hex(found)));
}

}  // namespace

Package make_package(const Bytecode& bytecode) {
  verify_bytecode(bytecode);
  Package package{.bytecode = bytecode,
                  .interpreter = build_interpreter(bytecode.arguments),
                  .program_hash = program_hash(bytecode),
                  .semantics_hash = semantics_hash(),
                  .construction = kConstructionVersion};
  Program& interpreter = package.interpreter.program;
  package.image = make_image(interpreter.types, bytecode);
  package.image_hash = sha256(encode_value(interpreter.types, package.image));
  package.artifact_hash = artifact_hash(interpreter);
  return package;
}

Request request_for(const Package& package, const Budgets& budgets) {
  Request request{{package.image}, package.interpreter.pins, budgets};
  request.slots.resize(1 + package.bytecode.arguments.size());
  return request;
}

void check_binding(const Package& package, const Program& source, const Request& request) {
  if (&source != &package.interpreter.program) {
    check_hash("ArtifactMismatch", "the interpreter", package.artifact_hash, artifact_hash(source));
  }
  const std::size_t slots = 1 + package.bytecode.arguments.size();
  if (request.slots.size() != slots) {
    refuse("EntryShapeMismatch",
           fmt::format("the request has {} slots, but the image and the arguments make {}",
                       request.slots.size(), slots));
  }
  if (!request.slots[0]) refuse("ProgramImageSlotMismatch", "the image's slot is not static");
  check_hash("ProgramImageSlotMismatch", "the image", package.image_hash,
             sha256(encode_value(source.types, *request.slots[0])));
  for (std::size_t slot = 1; slot < slots; ++slot) {
    if (!request.slots[slot]) continue;
    refuse("DynamicSlotMismatch",
           fmt::format("argument {} is static, but a CoreVM0 binding keeps all arguments dynamic",
                       slot - 1),
           {}, "write a bundle with -o, then specialize that bundle with --static");
  }
}

Binding bind(const Package& package, const Specialization& specialization) {
  return {package.construction,   package.program_hash,    package.image_hash,
          package.semantics_hash, specialization.identity, specialization.residual_hash};
}

Digest binding_hash(const Policy& policy, const Binding& binding) {
  const RequestIdentity& identity = binding.identity;
  Writer writer(policy_domain(policy, "corevm0", ":binding"));
  writer.version(kBindingVersion).version(binding.construction).hash(identity.artifact);
  writer.hash(binding.program).hash(binding.image).hash(binding.semantics);
  if (identity.upstream_request) writer.hash(*identity.upstream_request);
  writer.hash(identity.policy).hash(identity.request).hash(binding.residual);
  return writer.digest();
}

}  // namespace stagecraft::corevm
