// Runs C that Stagecraft wrote: the system's compiler builds it with runners/runner.c.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "engines/engines.h"
#include "engines/process.h"

namespace stagecraft::engines {

/// The program that serves the jobs, in a temporary folder that lasts as long as this object.
class NativeRunner {
 public:
  NativeRunner(const std::string& compiler, const std::vector<EngineJob>& jobs,
               unsigned time_limit_seconds, const EngineTuning& tuning);

  std::string program() const { return folder_.path / "runner"; }
  static std::vector<Outcome> run(Conversation& runner, std::size_t position, const EngineJob& job);

 private:
  struct Folder {
    Folder();
    Folder(const Folder&) = delete;
    ~Folder();
    void write(const std::string& name, std::string_view text) const;

    std::filesystem::path path;
  };

  Folder folder_;
};

}  // namespace stagecraft::engines
