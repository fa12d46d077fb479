// The vectors that lock the hash chain. Each hash is computed from the vector's inputs; a preimage
// is read only where it is itself the input, as a program's is.
#include <fmt/core.h>

#include "artifacts/image_file.h"
#include "audit/samples.h"
#include "audit/vectors/tally.h"
#include "core/codec.h"
#include "core/decoding.h"
#include "core/verifier.h"
#include "corevm/image.h"
#include "driver/request.h"
#include "hashing/reader.h"
#include "policy/budgets.h"
#include "policy/identity.h"

namespace stagecraft::vectors {
namespace {

Digest digest_field(const Document& object, const char* key) {
  check_shape(object, {{key, JsonType::string, true}}, OtherKeys::Allowed);
  const std::optional<Digest> digest = digest_from_hex(object.at(key).get<std::string>());
  if (!digest) refuse("InvalidVectorFile", fmt::format("a field \"{}\" is not a hash", key));
  return *digest;
}

const Policy& stage_policy(const Document& inputs) {
  return policy_named("R1-" + inputs.at("stage").get<std::string>());
}

void set_budgets(const Policy& policy, Budgets& budgets, const std::string& prefix,
                 const Document& inputs) {
  for (const auto& field : inputs.at("budget").items()) {
    set_budget_field(policy, budgets, prefix + field.key(), field.value().get<std::uint64_t>());
  }
}

/// Value bytes are decoded against a type, which for tuples, scalars and arrays they imply.
TypeId implied_type(Reader& value, TypeTable& types, unsigned depth) {
  constexpr std::uint8_t kTupleTag = 4, kArrayTag = 6;
  constexpr std::array<TypeId, 4> kScalars{kUnit, kBool, kI64, kF64};
  const std::uint8_t tag = value.u8();
  if (tag < kScalars.size()) {
    value.raw(byte_width(kScalars[tag]));
    return kScalars[tag];
  }
  if (tag == kArrayTag) {
    value.raw(std::size_t{8} * value.u32());
    return types.array(kF64);
  }
  if (tag != kTupleTag || depth == 0) {
    refuse("InvalidVectorFile", "a value vector holds only scalars, arrays and shallow tuples");
  }
  std::vector<TypeId> fields;
  for (std::uint32_t left = value.u32(); left > 0; --left) {
    fields.push_back(implied_type(value, types, depth - 1));
  }
  return types.tuple(fields);
}

Digest value_hash(const Bytes& bytes) {
  const auto after_domain =
      static_cast<std::size_t>(std::ranges::find(bytes, 0) - bytes.begin()) + 1;
  Reader reader(bytes);
  TypeTable types;
  const TypeId type = refusing_malformed([&] {
    reader.raw(after_domain);
    return implied_type(reader, types, 64);
  });
  return sha256(encode_value(types, decode_value(bytes, types, type)));
}

Digest binding_from_hashes(const Document& inputs) {
  const auto version = inputs.at("construction_version").get<std::array<std::uint16_t, 3>>();
  return binding_hash(
      policy_named("R1-S3"),
      corevm::Binding{
          {version[0], version[1], version[2]},
          digest_field(inputs, "vm_program_hash"),
          digest_field(inputs, "image_hash"),
          digest_field(inputs, "semantics_hash"),
          {digest_field(inputs, "artifact_hash"), digest_field(inputs, "s3_policy_hash"),
           digest_field(inputs, "s3_request_hash"), digest_field(inputs, "r0a_request_hash")},
          digest_field(inputs, "residual_hash")});
}

Digest stage_request_hash(const Document& inputs, const Digest& artifact, const Digest& upstream,
                          std::uint32_t entry) {
  const Policy& policy = stage_policy(inputs);
  Budgets budgets = policy.defaults;
  set_budgets(policy, budgets, "", inputs);
  return exact_request_hash(policy, artifact, upstream, entry, budgets.r1);
}

class IdentityRunner {
 public:
  explicit IdentityRunner(const Document& all) : all_(all) {}

  Digest hash_of(const Document& vector) const {
    const std::string kind = vector.at("kind");
    const Document inputs = vector.value("inputs", Document::object());
    if (kind == "semantics") {
      return semantics_hash(
          static_cast<std::uint8_t>(inputs.at("profile").get<std::string>().at(3) - '0'));
    }
    if (kind == "b0-policy") return b0_policy_hash();
    if (kind == "r0-policy") return r0_policy_hash();
    if (kind == "r1-policy") return policy_hash(stage_policy(inputs));
    if (kind == "program") return artifact_hash(program_of(vector));
    if (kind == "value") return value_hash(hex_field(vector, "preimage_hex"));
    if (kind == "b0-request") return chain(inputs).upstream.b0_request;
    if (kind == "b0-certificate")
      return chain(inputs_of(inputs, "b0_request")).upstream.b0_certificate;
    if (kind == "r0a-request") return envelope(inputs).upstream.r0a_request;
    if (kind == "r1-request") {
      const Chain before = envelope(inputs_of(inputs, "r0a_request"));
      return stage_request_hash(inputs, before.artifact, before.upstream.r0a_request, before.entry);
    }
    if (kind == "r1-request-from-hashes") {
      return stage_request_hash(inputs, digest_field(inputs, "artifact_hash"),
                                digest_field(inputs, "r0a_request_hash"), inputs.at("entry"));
    }
    if (kind == "binding") return binding_from_hashes(inputs);
    if (kind == "vm-program") return corevm::program_hash(bytecode_of(vector));
    if (kind == "vm-image") return image_hash(bytecode_of(named(inputs.at("vm_program"))));
    if (kind != "vm-compact-image") refuse("InvalidVectorFile", "unknown kind " + kind);
    TypeTable types;
    const Value image = make_compact_image(types, bytecode_of(named(inputs.at("vm_program"))));
    return sha256(encode_value(types, image));
  }

 private:
  struct Chain {
    Digest artifact;
    std::uint32_t entry;
    UpstreamChain upstream;
  };

  const Document& named(const Document& name) const {
    for (const Document& vector : all_) {
      if (vector.at("name") == name) return vector;
    }
    refuse("InvalidVectorFile", "there is no vector " + name.dump());
  }

  const Document& inputs_of(const Document& inputs, const char* key) const {
    return named(inputs.at(key)).at("inputs");
  }

  static Program program_of(const Document& vector) {
    Program program = decode_program(hex_field(vector, "preimage_hex"));
    verify(program);
    return program;
  }

  static corevm::Bytecode bytecode_of(const Document& vector) {
    return load_bytecode({}, hex_field(vector, "preimage_hex"));
  }

  Chain envelope(const Document& r0a) const {
    return chain(inputs_of(inputs_of(r0a, "b0_certificate"), "b0_request"), &r0a);
  }

  /// B0 looks at no values, so without an envelope any value will do for a static slot.
  Chain chain(const Document& b0, const Document* r0a = nullptr) const {
    const Program program = program_of(named(b0.at("program")));
    const Policy& policy = policy_named("R1-S3");
    Request request{Slots(entry_of(program).parameters().size()), {}, policy.defaults};
    set_budgets(policy, request.budgets, "b0.", b0);
    if (r0a != nullptr) set_budgets(policy, request.budgets, "r0a.", *r0a);
    std::mt19937_64 random;
    for (std::size_t i = 0; i < request.slots.size(); ++i) {
      if (b0.at("manifest").at(i) != "static") continue;
      const TypeId type = parameter_type(program, i);
      request.slots[i] =
          r0a == nullptr
              ? sample_value(program.types, type, random)
              : decode_value(hex_field(r0a->at("slots").at(i), "value_hex"), program.types, type);
    }
    if (program.profile != Profile::P1V0) refuse("UnsupportedProfile", "B0 takes only P1V0");
    const Digest artifact = artifact_hash(program);
    return {artifact, entry_of(program).wire_id, derive_upstream(program, artifact, request)};
  }

  const Document& all_;
};

}  // namespace

void run_identity_vector(const Document& vector, const Document& all, Tally& tally) {
  check_shape(vector,
              {{"name", JsonType::string, true},
               {"kind", JsonType::string},
               {"sha256", JsonType::string, true},
               {"inputs", JsonType::object},
               {"verifies", JsonType::boolean}},
              OtherKeys::Allowed);
  Document expected{{"sha256", vector.at("sha256")}};
  Document found;
  try {
    found = {{"sha256", to_hex(IdentityRunner(all).hash_of(vector))}, {"verifies", true}};
    if (vector.contains("preimage_hex")) {
      found["preimage_sha256"] = to_hex(sha256(hex_field(vector, "preimage_hex")));
      expected["preimage_sha256"] = vector.at("sha256");
    }
  } catch (const Refusal& refusal) {
    found = {{"refusal", refusal.code()}, {"verifies", false}};
  }
  // Forms outside P1V0 have no place in our Core, so such a program need only be refused.
  if (!vector.value("verifies", true)) {
    expected = {{"verifies", false}};
    found.erase("refusal");
  }
  tally.compare(vector.at("name"), expected, found);
}

}  // namespace stagecraft::vectors
