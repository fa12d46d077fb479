// An instance of a module as its host sees it, whether it is interpreted or on an engine.
#pragma once

#include "lift/run/numerics.h"

namespace stagecraft::lift {

using SlotList = std::vector<Slot>;

/// A run has met a limit on steps, stack or memory, which another way of running it might not.
struct Exhaustion : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// An exception that leaves a call.
struct Thrown : std::exception {
  explicit Thrown(Slot thrown) : reference(thrown) {}

  Slot reference;
};

/// Its functions throw Trap, Thrown or Exhaustion, and pass on what the host throws.
class Guest {
 public:
  /// Runs an imported function. If it gives nothing for an intrinsic, the substitute runs.
  using Host = std::function<std::optional<SlotList>(Guest&, std::uint32_t function, SlotList)>;

  Guest() = default;
  Guest(const Guest&) = delete;
  Guest& operator=(const Guest&) = delete;
  virtual ~Guest() = default;

  virtual SlotList call(std::uint32_t function, std::span<const Slot> arguments) = 0;
  virtual Bytes read(Bits address, Bits size) = 0;
  virtual void write(Bits address, ByteSpan bytes) = 0;
  /// As memory.grow.
  virtual Bits grow_memory(Bits pages) = 0;
};

}  // namespace stagecraft::lift
