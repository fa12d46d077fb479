// Where a module's code came from, by the line tables of DWARF 2 to 5.
#pragma once

#include "lift/module.h"

namespace stagecraft::lift {

class SourceLines {
 public:
  /// Takes what it can: tables that are absent or damaged give no lines.
  explicit SourceLines(const Module& module);

  /// A file offset as a source line and a function, or else as Module::place gives it.
  Place place(std::uint32_t offset) const;

 private:
  /// It holds up to the next. Line 0 is none.
  struct Row {
    Bits address = 0;
    std::uint32_t file = 0;
    std::uint32_t line = 0;
    std::uint32_t column = 0;
  };
  class UnitReader;

  const Module& module_;
  std::vector<std::string> files_;
  std::vector<Row> rows_;
};

}  // namespace stagecraft::lift
