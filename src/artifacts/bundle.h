// A bundle: one specialization, with all that is needed to derive it again. bundle.capnp describes
// the fields. Decoding checks only the file's shape; its claims are for an audit to check.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "artifacts/file_kind.h"
#include "hashing/writer.h"
#include "specializer/specializer.h"
#include "wasm/emit.h"

namespace stagecraft {

inline constexpr FileKind kBundleFile{"bundle", "SCBUNDLE", 1};
inline constexpr std::size_t kMaxStages = 1000;

/// Changes whenever a request under R1-S4 or later takes other effort than in the last release, or
/// one under R1-S6 or later gets another verdict on its dispatch.
inline constexpr std::uint32_t kMeterVersion = 1;

/// Its spans are views of the file that it was decoded from, or of what is about to be encoded.
struct Bundle {
  struct StoredProgram {
    ByteSpan core{};
    ByteSpan names{};
  };

  struct File {
    std::string name{};
    Digest hash{};

    bool operator==(const File&) const = default;
  };

  struct Binding {
    ByteSpan program{};
    Version construction{};
    Digest program_hash{};
    Digest image_hash{};
    Digest semantics_hash{};
    Digest binding_hash{};
  };

  struct C {
    std::string prefix{};
    Digest source_hash{};
    Digest header_hash{};
  };

  struct Static {
    std::uint32_t position = 0;
    ByteSpan value{};
  };

  StoredProgram source{};
  std::uint32_t front_end_version = 0;
  std::vector<File> files{};
  std::optional<Binding> binding{};
  ByteSpan wasm_module{};
  ByteSpan wasm_recipe{};

  std::string policy{};
  std::vector<Static> statics{};
  std::vector<Pin> pins{};
  Budgets budgets{};
  RequestIdentity identity{};

  StoredProgram residual{};
  Digest residual_hash{};
  Counters usage{};
  std::uint32_t meter_version = kMeterVersion;
  bool dispatch_erased = false;

  std::uint32_t emitter_version = kEmitterVersion;
  EmitOptions options{};  ///< Its provenance follows from the hashes above and is not stored.
  ByteSpan module{};
  std::optional<C> c{};
  ByteSpan parent{};
};

Bytes encode_bundle(const Bundle& bundle);
Bundle decode_bundle(ByteSpan file);

/// The bundle and its ancestors, first stage first, each with its source filled in.
std::vector<Bundle> decode_stages(ByteSpan file);

Provenance provenance_of(const RequestIdentity& identity, const Digest& residual_hash);

/// Decoded, verified and named.
Program restore_program(const Bundle::StoredProgram& stored);

}  // namespace stagecraft
