// `prove` for a bundle: gives the prover its source, its module and Z3, and replays what it finds.
#pragma once

#include "audit/replay.h"
#include "prove/prove.h"

namespace stagecraft {

inline constexpr unsigned kDefaultProofSeconds = 120;

struct ProofResult {
  prove::Proof proof{};
  Refutation refutation{};  ///< Of Refuted.

  std::string_view verdict() const;
  /// One line for a reader.
  std::string meaning() const;
};

/// Z3 is the program that STAGECRAFT_Z3 names, or else `z3` on PATH. Refuses with SolverMissing.
prove::RunSolver find_solver();

/// `input` is a bundle, and `module` its own or any other with that ABI.
ProofResult prove_bundle(const Input& input, const lift::Module& module, unsigned seconds);
/// The same for a program whose entries take just the dynamic parameters.
ProofResult prove_program(const Program& source, const std::vector<Pin>& pins,
                          const lift::Module& module, unsigned seconds);

}  // namespace stagecraft
