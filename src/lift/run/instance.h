// An interpreter for modules, which runs start-up and is the reference in a check.
#pragma once

#include "lift/preparation.h"
#include "lift/run/guest.h"
#include "lift/run/routine.h"

namespace stagecraft::lift {

class Instance : public Guest {
 public:
  struct Exception {
    std::uint32_t tag = 0;
    SlotList values{};
  };

  /// In the state in which the linked module would start, but without running a start function.
  /// Imported memory, tables and globals are as small and as empty as they may be.
  Instance(const Module& module, Host host, const Preparation& preparation = {});

  /// The host may call these while a call is open.
  SlotList call(std::uint32_t function, std::span<const Slot> arguments) override;
  /// For an instruction that has an `instruction_type`.
  SlotList execute(const WasmInstruction& instruction, std::span<const Slot> operands);

  Bytes read(Bits address, Bits size) override;
  void write(Bits address, ByteSpan bytes) override;
  Bits grow_memory(Bits pages) override;
  /// Traps if they are not all within the memory.
  std::span<std::uint8_t> bytes_at(Bits address, Bits size);
  Bits load(Bits address, std::size_t size);
  void store(Bits address, std::size_t size, Bits value);

  Slot make_exception(Exception exception);
  const Exception& exception(Slot reference) const { return exceptions_.at(reference.low - 1); }
  /// The file offsets of the calls that were open when the last run failed, innermost first.
  const std::vector<std::uint32_t>& backtrace() const { return backtrace_; }
  Snapshot snapshot() const;

  Bytes memory;
  SlotList globals;
  std::vector<std::vector<Bits>> tables;
  std::uint64_t steps_left = UINT64_MAX;
  Bits lowest_stack_pointer = UINT32_MAX;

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
  void spend(std::uint64_t steps);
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
  std::size_t outer_frames_ = 0;  ///< Those of the calls that are waiting for the host.
  std::vector<std::uint32_t> backtrace_;
};

}  // namespace stagecraft::lift
