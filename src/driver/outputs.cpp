#include "driver/outputs.h"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <filesystem>

#include "driver/request.h"
#include "native/names.h"
#include "wasm/loader.h"

namespace stagecraft {
namespace {

Bytes text_bytes(std::string_view text) { return {text.begin(), text.end()}; }

std::string makefile_path(const std::string& path) {
  // Make gives these a meaning, and has no escape for them that holds everywhere.
  if (path.find_first_of("\n\r\t;|\\") != path.npos) {
    refuse("CannotWrite",
           "a dependency file cannot name a path with a tab, a line break or one of ; | \\",
           {.file = path});
  }
  std::string escaped;
  for (const char byte : path) {
    if (byte == ' ' || byte == '#' || byte == ':') escaped += '\\';
    if (byte == '$') escaped += '$';
    // Make looks for an assignment before it expands.
    escaped += byte == '=' ? "$(strip =)" : std::string(1, byte);
  }
  return escaped;
}

}  // namespace

void Outputs::add(const std::string& path, Bytes contents) {
  if (!path.empty()) files_.emplace_back(path, std::move(contents));
}

void Outputs::add_loader(const std::string& path, const Program& program) {
  if (path.empty()) return;
  if (program.linkage) {
    refuse("WrongUsage", "--loader is not for a Wasm module", {},
           "the output is loaded as the input was");
  }
  if (path.ends_with(".py")) return add(path, text_bytes(emit_python_loader(program)));
  const Loader loader = emit_loader(program);
  add(path, text_bytes(loader.javascript));
  if (is_standard_output(path)) return;
  std::filesystem::path declarations = path;
  declarations.replace_extension(path.ends_with(".mjs") ? ".d.mts" : ".d.ts");
  add(declarations, text_bytes(loader.declarations));
}

void Outputs::add_c(const std::string& path, const CFiles& files) {
  add(path, text_bytes(files.source));
  if (!is_standard_output(path)) add(header_beside(path), text_bytes(files.header));
}

std::string header_beside(const std::string& path) {
  return std::filesystem::path(path).replace_extension(".h");
}

std::string default_prefix(const std::string& path) {
  return is_standard_output(path)
             ? "guest"
             : native::as_identifier(std::filesystem::path(path).stem().string());
}

void Outputs::add_depfile(const std::string& path) {
  if (path.empty()) return;
  if (files_.empty()) refuse("WrongUsage", "--depfile needs an output for its rule to name");
  // A build tool knows a file only by its own spelling. One that spells the target in full may be
  // at work in another folder.
  const std::string& target = files_.front().first;
  std::string rule = boost::replace_all_copy(makefile_path(target), "%", "\\%") + ":";
  std::string empty_rules;  // By these a source that is gone means "build again".
  for (const std::string& source : sources_) {
    if (source == "-") continue;
    const std::string name = makefile_path(
        target.starts_with('/') ? std::filesystem::absolute(source).string() : source);
    rule += " " + name;
    empty_rules += name + ":\n";
  }
  add(path, text_bytes(rule + "\n" + empty_rules));
}

bool Outputs::uses_standard_output() const {
  return std::ranges::any_of(files_,
                             [](const auto& file) { return is_standard_output(file.first); });
}

void Outputs::write() const {
  std::vector<OutputFile> files;
  for (const auto& [path, contents] : files_) {
    for (const std::string& source : sources_) {
      // A later stage holds its parent, so it may take that file's place.
      const bool is_later_stage = has_magic(contents, kBundleFile) &&
                                  &source == &sources_.front() &&
                                  has_magic(peek_file(source, 64), kBundleFile);
      if (is_same_file(path, source) && !is_later_stage) {
        refuse("CannotWrite", "this output would replace an input", {.file = path});
      }
    }
    files.push_back({path, contents});
  }
  write_files(files);
}

std::vector<std::string> files_read(const std::string& path, const Input& input,
                                    const Settings& settings) {
  std::vector<std::string> paths{path};
  paths.insert(paths.end(), input.import_paths.begin(), input.import_paths.end());
  std::ranges::move(static_files(input.own_statics), std::back_inserter(paths));
  std::ranges::move(static_files(settings.statics), std::back_inserter(paths));
  return paths;
}

}  // namespace stagecraft
