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

/// A scope of a `.stage` file, checked as far as it can be without its static arguments.
class ScopeSource {
 public:
  /// `name` may be empty if the file has only one scope.
  explicit ScopeSource(const SourceFile& file, const ReadSource& read = {},
                       const std::string& name = {});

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
