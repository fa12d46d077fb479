#pragma once

#include <string>
#include <vector>

#include "lang/front_end.h"
#include "tasks/scope.h"
#include "tasks/source/tree.h"

namespace stagecraft::tasks {

struct StaticParameter {
  std::string name{};
  std::size_t position = 0;  ///< Among all the scope's parameters.
  bool is_bool = false;
  Place place{};
};

/// Whether the file has a `scope` and no `fn main`.
bool is_scope_file(const SourceFile& file);

/// The scope of a `.stage` file, checked as far as it can be without its static arguments.
class ScopeSource {
 public:
  explicit ScopeSource(const SourceFile& file, const ReadSource& read = {});

  /// Every file read, the given one first.
  const std::vector<SourceFile>& files() const { return compiled_.unit.program.debug.files; }
  std::vector<StaticParameter> static_parameters() const;
  /// Takes one value for each static parameter. The image is not checked yet.
  Image build_image(const Words& statics) const;
  Scope apply(const Words& statics) const { return Scope(build_image(statics)); }

 private:
  TaskTree tree_;
  lang::Compiled compiled_;
  std::size_t scope_ = 0;
};

}  // namespace stagecraft::tasks
