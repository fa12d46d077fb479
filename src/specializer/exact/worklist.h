#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "hashing/key_table.h"
#include "specializer/exact/folder.h"
#include "specializer/exact/residual_builder.h"

namespace stagecraft::exact {

struct Variant {
  FunctionId function{};
  std::uint64_t key_size = 0;
  std::uint64_t residual_terms = 0;
};

/// Builds one residual function for each version key that is requested, first in, first out. Until
/// they are renumbered, residual calls name a variant by its place in that queue.
class Worklist {
 public:
  Worklist(const Context& context, ResidualBuilder& residual)
      : context_(context),
        residual_(residual),
        folder_(context),
        writer_(context),
        reader_(context) {}

  const std::vector<Variant>& variants() const { return variants_; }
  std::string_view key(std::size_t variant) const { return keys_[variant]; }
  /// The source function being specialized.
  FunctionId current() const { return current_; }

  std::uint32_t request(FunctionId function, std::span<const Partial> arguments);
  void build(std::size_t variant);

 private:
  void build_term(BlockId from, BlockId into);
  void emit_let(const Instruction& let, BlockId into);
  void emit_branch(const Terminator& exit, BlockId into);
  void emit_return(const Terminator& exit, BlockId into);
  Partial materialize(const Partial& value, OriginId origin, BlockId into);
  std::uint32_t fresh_local();

  Context context_;
  ResidualBuilder& residual_;
  Folder folder_;
  KeyWriter writer_;
  KeyReader reader_;
  KeyTable keys_;
  std::vector<Variant> variants_;
  FunctionId current_ = context_.source.entry;
  Frame frame_;
  std::uint64_t next_fresh_ = 0;
  std::vector<Partial> materialized_;  ///< The fields of the aggregates being materialized.
};

}  // namespace stagecraft::exact
