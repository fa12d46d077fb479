#include "docs/transcript.h"

#include <boost/algorithm/string.hpp>
#include <sstream>

namespace stagecraft::testing {
namespace {

constexpr std::string_view kFence = "```", kPrompt = "$ ", kFileKey = " file=", kAnything = "...";

using Lines = std::vector<std::string>;

void read_console_block(const Lines& block, int first_line, std::vector<PageStep>& steps) {
  std::vector<PageStep> commands;
  for (std::size_t at = 0; at < block.size(); ++at) {
    const std::string& line = block[at];
    if (line == "$ echo $?" && !commands.empty()) {
      commands.back().status = std::stoi(block.at(++at));
    } else if (line.starts_with(kPrompt)) {
      commands.push_back({first_line + static_cast<int>(at), line.substr(kPrompt.size())});
      while (commands.back().command.ends_with('\\'))
        commands.back().command += "\n" + block.at(++at);
    } else {
      commands.at(commands.size() - 1).lines.push_back(line);
    }
  }
  steps.insert(steps.end(), commands.begin(), commands.end());
}

bool line_matches(std::string_view pattern, std::string_view line) {
  const std::size_t gap = pattern.find(kAnything);
  if (gap == std::string_view::npos) return pattern == line;
  if (!line.starts_with(pattern.substr(0, gap))) return false;
  for (std::size_t rest = gap; rest <= line.size(); ++rest) {
    if (line_matches(pattern.substr(gap + kAnything.size()), line.substr(rest))) return true;
  }
  return false;
}

void trim_ends(Lines& lines) {
  for (std::string& line : lines) boost::trim_right(line);
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
}

}  // namespace

std::vector<PageStep> read_page_steps(const std::string& markdown) {
  std::vector<PageStep> steps;
  std::istringstream page(markdown);
  int number = 0;
  for (std::string opening; std::getline(page, opening);) {
    const int opening_line = ++number;
    if (!opening.starts_with(kFence)) continue;
    Lines block;
    for (std::string line; ++number, std::getline(page, line) && line != kFence;)
      block.push_back(line);

    if (const std::size_t key = opening.find(kFileKey); key != std::string::npos) {
      steps.push_back(
          {.line = opening_line, .file = opening.substr(key + kFileKey.size()), .lines = block});
    } else if (opening.substr(kFence.size()) == "console") {
      read_console_block(block, opening_line + 1, steps);
    }
  }
  return steps;
}

bool output_matches(Lines expected, const std::string& output) {
  Lines lines;
  boost::split(lines, output, boost::is_any_of("\n"));
  trim_ends(lines);
  trim_ends(expected);

  // Whether the patterns so far can match exactly the first so many lines.
  std::vector<bool> reached(lines.size() + 1);
  reached[0] = true;
  for (const std::string& pattern : expected) {
    const bool any_lines = boost::trim_copy(pattern) == kAnything;
    std::vector<bool> next(reached.size());
    next[0] = any_lines && reached[0];
    for (std::size_t count = 1; count <= lines.size(); ++count) {
      next[count] = any_lines ? reached[count] || next[count - 1]
                              : reached[count - 1] && line_matches(pattern, lines[count - 1]);
    }
    reached = std::move(next);
  }
  return reached.back();
}

}  // namespace stagecraft::testing
