#include "wasm/assembler.h"

namespace stagecraft::wasm {
namespace {

/// V8 accepts 65,520 targets, but its optimizer takes seconds over a table of that size.
constexpr Bits kMaxTableTargets = 8'192;
constexpr std::size_t kMinTableRuns = 5;
constexpr Bits kMaxTargetsPerRun = 10;

constexpr int code_of(Opcode opcode) { return static_cast<int>(opcode); }

}  // namespace

void Assembler::emit_integer(Opcode for_i32, TypeId type) {
  if (abi::wasm_type(type) == ValueType::I32) return emit(for_i32);
  const int distance = for_i32 < Opcode::I32Clz ? code_of(Opcode::I64Eqz) - code_of(Opcode::I32Eqz)
                                                : code_of(Opcode::I64Clz) - code_of(Opcode::I32Clz);
  emit(static_cast<Opcode>(code_of(for_i32) + distance));
}

void Assembler::get_local(std::uint32_t local) {
  if (!body_.code.empty() && body_.code.back().opcode == Opcode::LocalSet &&
      body_.code.back().index == local) {
    body_.code.back().opcode = Opcode::LocalTee;
  } else {
    emit(Opcode::LocalGet, local);
  }
}

std::uint32_t Assembler::open(Opcode opcode, std::uint32_t signature) {
  emit(opcode, signature);
  return height_++;
}

// The labels of catch clauses are counted from outside the try_table.
void Assembler::open_try_table(std::vector<Catch> catches) {
  for (Catch& clause : catches) clause.depth = depth_of(clause.depth);
  open(Opcode::TryTable, static_cast<std::uint32_t>(body_.catch_lists.size()));
  body_.catch_lists.push_back(std::move(catches));
}

void Assembler::close() {
  emit(Opcode::End);
  --height_;
}

void Assembler::compare(std::uint32_t local, TypeId type, Opcode comparison, Bits key) {
  get_local(local);
  constant(type, key);
  emit_integer(comparison, type);
}

// Each level halves the runs, so the recursion is shallow.
void Assembler::branch_on(std::uint32_t local, TypeId type, std::span<const Run> runs) {
  if (runs.size() == 1) return branch(Opcode::Br, runs[0].target);
  const Bits span = runs.back().first - runs[1].first;
  if (runs.size() >= kMinTableRuns && span <= kMaxTableTargets &&
      span <= kMaxTargetsPerRun * runs.size()) {
    return branch_by_table(local, type, runs);
  }
  if (runs.size() == 3 && span == 1 && runs[0].target == runs[2].target) {
    compare(local, type, Opcode::I32Eq, runs[1].first);
    branch(Opcode::BrIf, runs[1].target);
    return branch(Opcode::Br, runs[0].target);
  }
  const std::size_t half = runs.size() / 2;
  compare(local, type, Opcode::I32LtU, runs[half].first);
  if (half == 1) {
    branch(Opcode::BrIf, runs[0].target);
  } else {
    open(Opcode::If);
    branch_on(local, type, runs.first(half));
    close();
  }
  branch_on(local, type, runs.subspan(half));
}

/// The last run is the table's default. The first is in the table if it is short.
void Assembler::branch_by_table(std::uint32_t local, TypeId type, std::span<const Run> runs) {
  const Run& last = runs.back();
  const bool starts_at_zero = runs[1].first <= kMaxTargetsPerRun;
  const Bits low = starts_at_zero ? 0 : runs[1].first;
  if (!starts_at_zero && runs[0].target != last.target) {
    compare(local, type, Opcode::I32LtU, low);
    branch(Opcode::BrIf, runs[0].target);
  }
  const auto push_position = [&] {
    get_local(local);
    if (low == 0) return;
    constant(type, low);
    emit_integer(Opcode::I32Sub, type);
  };
  push_position();
  if (abi::wasm_type(type) == ValueType::I64) {
    constant(type, last.first - low);
    emit(Opcode::I64GeU);
    branch(Opcode::BrIf, last.target);
    push_position();
    emit(Opcode::I32WrapI64);
  }
  std::vector<std::uint32_t> depths;
  for (std::size_t index = starts_at_zero ? 0 : 1; index + 1 < runs.size(); ++index) {
    depths.resize(runs[index + 1].first - low, depth_of(runs[index].target));
  }
  depths.push_back(depth_of(last.target));
  emit(Opcode::BrTable, static_cast<std::uint32_t>(body_.label_lists.size()));
  body_.label_lists.push_back(std::move(depths));
}

}  // namespace stagecraft::wasm
