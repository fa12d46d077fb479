// Test vectors: files of locked results that this build must reproduce.
#pragma once

#include <string>
#include <vector>

#include "core/diagnostic.h"

namespace stagecraft {

struct VectorFileResult {
  std::string path{};
  std::size_t passed = 0;
  std::size_t recorded = 0;
  std::vector<Diagnostic> failures{};  ///< Each names its vector and the first differing field.
};

/// Runs the files, and the `.json` files in the folders. `record` adds the expectations that a file
/// lacks, and never changes one that it has.
std::vector<VectorFileResult> run_vectors(const std::vector<std::string>& paths, bool record);

}  // namespace stagecraft
