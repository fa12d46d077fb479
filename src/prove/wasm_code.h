// A function's body, decoded for a machine: where its branches lead, and what is live.
#pragma once

#include "lift/instructions.h"

namespace stagecraft::prove {

inline constexpr std::uint32_t kBody = UINT32_MAX;

struct Operation {
  lift::WasmInstruction instruction{};
  /// These are the positions of instructions that open a block, or kBody.
  std::uint32_t parent = kBody;
  std::vector<std::uint32_t> labels{};  ///< Of a branch, or of the clauses of a try_table.

  // Of an instruction that opens a block.
  std::uint32_t landing = 0;    ///< Where a branch to it goes on.
  std::uint32_t otherwise = 0;  ///< Where an `if` goes on that is not taken.
  std::uint32_t takes = 0;
  std::uint32_t carries = 0;  ///< The values that a branch to it passes.

  std::uint32_t ways_in = 0;
  bool is_loop_head = false;
};

class WasmCode {
 public:
  WasmCode(const lift::Module& module, std::uint32_t function);

  bool is_live(std::uint32_t position, std::size_t local) const {
    return (live_[position * words_ + local / 64] >> local % 64 & 1) != 0;
  }

  std::vector<Operation> operations;
  std::vector<lift::ValueType> locals;  ///< With the parameters.

 private:
  std::vector<std::uint32_t> successors(std::uint32_t position) const;
  void find_live_locals();

  std::size_t words_ = 0;
  std::vector<Bits> live_;
};

}  // namespace stagecraft::prove
