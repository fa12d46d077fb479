// A target may refuse its input. Any other exception, a crash, a sanitizer's report or a property
// that does not hold is a finding.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "hashing/digest.h"

namespace stagecraft::fuzz {

void fuzz_canonical(ByteSpan input);
void fuzz_stage(ByteSpan input);
void fuzz_cvm(ByteSpan input);
/// The first byte chooses the type.
void fuzz_value(ByteSpan input);
/// `.stage` text that holds a task scope.
void fuzz_scope(ByteSpan input);
void fuzz_bundle(ByteSpan input);
void fuzz_witness(ByteSpan input);
void fuzz_wasm(ByteSpan bytes);
/// The input is CoreVM0 or Core in canonical bytes, a seed for a random program, or `.stage` text.
/// A zero byte in the text starts the guest program, which its first parameter gets.
void fuzz_specialize(ByteSpan input);

/// Inputs to start from, made from the examples.
std::vector<Bytes> canonical_seeds();
std::vector<Bytes> stage_seeds();
std::vector<Bytes> cvm_seeds();
std::vector<Bytes> value_seeds();
std::vector<Bytes> scope_seeds();
std::vector<Bytes> bundle_seeds();
std::vector<Bytes> witness_seeds();
std::vector<Bytes> wasm_seeds();
std::vector<Bytes> specialize_seeds();

/// The stored file with its seal made anew, so that mutations reach what lies behind the seal.
Bytes resealed(ByteSpan file);

/// Aborts, so that libFuzzer keeps the input.
void require(bool holds, std::string_view property);

}  // namespace stagecraft::fuzz
