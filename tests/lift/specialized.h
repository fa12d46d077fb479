// A module's export beside its specialized form, both on the interpreter.
#pragma once

#include <string>
#include <vector>

#include "lift/modules.h"
#include "stagecraft/stagecraft.h"

namespace stagecraft::testing {

class Specialized {
 public:
  /// The first parameter points to `guest`. With `fixes_length`, the second is its length.
  Specialized(const lift::Module& module, const std::string& entry, const Bytes& guest,
              bool fixes_length = false);

  const Residual& residual() const { return residual_; }
  /// The result or trap, after the arguments of each host call. The arguments are the dynamic ones.
  std::string run_original(const std::vector<Bits>& arguments) const;
  std::string run_new(const std::vector<Bits>& arguments) const;
  /// What `check` finds with the engine, or nothing.
  std::string disagreement_on(Engine engine, const std::vector<Bits>& arguments) const;

 private:
  const lift::Module& module_;
  std::string entry_;
  Bytes guest_;
  bool fixes_length_;
  Residual residual_;
  lift::Module output_;
};

/// One of examples/wasm-input.
lift::Module build_example_interpreter(const std::string& name);

}  // namespace stagecraft::testing
