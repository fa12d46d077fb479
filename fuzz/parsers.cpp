#include <algorithm>

#include "core/codec.h"
#include "core/printer.h"
#include "core/verifier.h"
#include "corevm/assembly.h"
#include "corevm/image.h"
#include "lang/compile.h"
#include "stagecraft/stagecraft.h"
#include "targets.h"

namespace stagecraft::fuzz {
namespace {

void check_bytecode(const corevm::Bytecode& bytecode) {
  require(corevm::assemble(corevm::disassemble(bytecode)) == bytecode,
          "the disassembly assembles to the same program");
}

void check_verified_program(const Program& program) {
  require(!print_program(program).empty(), "a verified program prints");
  const Bytes bytes = encode_program(program);
  require(encode_program(decode_program(bytes)) == bytes, "a program survives its encoding");
}

}  // namespace

void fuzz_canonical(ByteSpan input) {
  constexpr std::string_view kOneEncoding = "only canonical bytes are accepted";
  if (corevm::looks_like_image(input)) {
    require(std::ranges::equal(corevm::encode_image(corevm::decode_image(input)), input),
            kOneEncoding);
  } else if (corevm::looks_like_bytecode(input)) {
    const corevm::Bytecode bytecode = corevm::decode_bytecode(input);
    require(std::ranges::equal(corevm::encode_bytecode(bytecode), input), kOneEncoding);
    corevm::verify_bytecode(bytecode);
    check_bytecode(bytecode);
  } else {
    const Program program = decode_program(input);
    verify(program);
    require(std::ranges::equal(encode_program(program), input), kOneEncoding);
    check_verified_program(program);
  }
}

void fuzz_stage(ByteSpan input) {
  const ReadSource read_import = [](const std::string&) { return "fn imported() -> i64 { 1 }"; };
  const SourceFile file{"fuzz.stage", std::string(as_text(input))};
  for (const Profile profile : {Profile::Wide, Profile::P1V0}) {
    check_verified_program(compile_stage(file, profile, read_import).program);
  }
}

void fuzz_cvm(ByteSpan input) { check_bytecode(corevm::assemble(as_text(input), "fuzz.cvm")); }

Bytes resealed(ByteSpan file) {
  const ByteSpan sealed = file.first(file.size() - std::min(file.size(), sizeof(Digest)));
  Bytes bytes(sealed.begin(), sealed.end());
  for (const std::uint8_t byte : sha256(sealed)) bytes.push_back(byte);
  return bytes;
}

void fuzz_bundle(ByteSpan input) {
  const AuditReport report = audit(resealed(input));
  require(report.passed() || !report.broken->message.empty(), "a failed audit says why");
}

}  // namespace stagecraft::fuzz
