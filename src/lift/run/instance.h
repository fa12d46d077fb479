// An interpreter for modules, which runs start-up and is the reference in a check.
#pragma once

#include <functional>

#include "lift/preparation.h"
#include "lift/run/routine.h"

namespace stagecraft::lift {

using SlotList = std::vector<Slot>;

/// The interpreter has run out of steps, stack or memory, where an engine might not.
struct Exhaustion : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// An exception that leaves a call.
struct Thrown : std::exception {
  explicit Thrown(Slot thrown) : reference(thrown) {}

  Slot reference;
};

class Instance {
 public:
  struct Exception {
    std::uint32_t tag = 0;
    SlotList values{};
  };

  /// Runs an imported function. If it gives nothing for an intrinsic, the substitute runs.
  using Host = std::function<std::optional<SlotList>(std::uint32_t, std::span<const Slot>)>;

  /// In the state in which the linked module would start, but without running a start function.
  /// Imported memory, tables and globals are as small and as empty as they may be.
  Instance(const Module& module, Host host, const Preparation& preparation = {});

  /// These, and the constructor, throw Trap, Thrown or Exhaustion.
  SlotList call(std::uint32_t function, std::span<const Slot> arguments);
  /// For an instruction that has an `instruction_type`.
  SlotList execute(const WasmInstruction& instruction, std::span<const Slot> operands);

  /// Traps if they are not all within the memory.
  std::span<std::uint8_t> bytes_at(Bits address, Bits size);
  Bits load(Bits address, std::size_t size);
  void store(Bits address, std::size_t size, Bits value);

  void spend(std::uint64_t steps);

  Slot make_exception(Exception exception);
  const Exception& exception(Slot reference) const { return exceptions_[reference.low - 1]; }
  /// The file offsets of the calls that were open when the last run failed, innermost first.
  std::vector<std::uint32_t> backtrace() const;
  Snapshot snapshot() const;

  Bytes memory;
  SlotList globals;
  std::vector<std::vector<Bits>> tables;
  std::uint64_t steps_left = UINT64_MAX;

 private:
  struct Frame {
    const Routine* routine;
    const RoutineStep* next;
    std::size_t base;
  };

  Slot evaluate(const Initializer& value) const;
  void apply(const Preparation& preparation);
  SlotList run(const Routine& routine, std::span<const Slot> arguments);
  void run_frame();
  void enter(const Routine& routine);
  void invoke(std::uint32_t function);
  std::uint32_t function_in_table(const RoutineStep& step, Bits slot) const;
  void raise(Slot reference);
  void run_vector(const RoutineStep& step);
  void run_on_state(const RoutineStep& step);
  Bits grow_memory(Bits pages);
  Bits grow_table(std::uint32_t table, Bits count, Bits value);
  void init_memory(std::uint32_t segment, Bits to, Bits from, Bits count);
  void init_table(std::uint32_t table, std::uint32_t segment, Bits to, Bits from, Bits count);

  const Module& module_;
  Host host_;
  std::vector<std::unique_ptr<Routine>> routines_;
  std::vector<bool> dropped_data_;
  std::vector<bool> dropped_elements_;
  std::uint32_t added_pages_ = 0;
  std::vector<Exception> exceptions_;
  std::vector<Frame> frames_;
  SlotList stack_;
  std::size_t height_ = 0;
};

}  // namespace stagecraft::lift
