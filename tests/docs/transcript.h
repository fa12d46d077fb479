// The runnable parts of a Markdown page.
//
// In a ```console block, `$ command` is a bash command, which a trailing backslash continues, and
// the lines after it are its output. Its status is 0, unless `$ echo $?` follows and shows another.
// A block opened with `file=NAME` after its language is the contents of that file. Any other block,
// ```console skip among them, is only for reading.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace stagecraft::testing {

struct PageStep {
  int line = 0;
  std::string command{};  ///< Empty for a step that writes a file.
  std::string file{};
  std::vector<std::string> lines{};  ///< The output to expect, or the contents of the file.
  int status = 0;
};

std::vector<PageStep> read_page_steps(const std::string& markdown);

/// `...` stands for any text within a line and, alone on its line, for any number of lines.
/// Spaces at the end of a line and blank lines at the end of the output do not count.
bool output_matches(std::vector<std::string> expected, const std::string& output);

}  // namespace stagecraft::testing
