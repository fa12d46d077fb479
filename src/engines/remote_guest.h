// Runs any module on an engine, with this process as its host.
//
// Each request of protocol.h's conversation is {"guest": [METHOD, ARGUMENTS...]} and a frame. Its
// answer is `value` or `failure`, and a frame. Before that the runner may send `import` with its
// `arguments`, and then serves requests until {"return": VALUES}, where null means "throw".
#pragma once

#include <memory>

#include "engines/engines.h"
#include "lift/run/guest.h"

namespace stagecraft {

class Conversation;

class RemoteGuest : public lift::Guest {
 public:
  /// Only exported functions can be called, and only an exported or imported memory be reached.
  bool has_memory() const;

  /// Compiles the module, which must outlast its use, in place of any other.
  void load(const lift::Module& module);
  /// A fresh instance, whose start function has run. Other imports than functions are as for
  /// lift::Instance.
  void instantiate(Host host);

  lift::SlotList call(std::uint32_t function, std::span<const lift::Slot> arguments) override;
  Bytes read(Bits address, Bits size) override;
  void write(Bits address, ByteSpan bytes) override;
  Bits grow_memory(Bits pages) override;

  RemoteGuest(Conversation& runner, Engine engine) : runner_(runner), engine_(engine) {}

 private:
  struct Exchange;
  Exchange ask(const Exchange& request);

  Conversation& runner_;
  Engine engine_;
  const lift::Module* module_ = nullptr;
  Host host_;
};

/// Starts the engine for the length of `work`. Refuses as `run_on_engine` does.
void with_remote_guest(Engine engine, unsigned time_limit_seconds,
                       const std::function<void(RemoteGuest&)>& work);

}  // namespace stagecraft
