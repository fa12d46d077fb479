// Follows imports from one file to the next.
#include <fmt/format.h>

#include <filesystem>
#include <map>
#include <optional>
#include <set>

#include "lang/front_end.h"
#include "lang/parser.h"

namespace stagecraft::lang {
namespace {

constexpr std::string_view kLibraryFolder = "<std>/";

const std::map<std::string_view, std::string_view>& standard_library() {
  static const std::map<std::string_view, std::string_view> kFiles{
#include "standard_library.inc"
  };
  return kFiles;
}

class ImportWalk {
 public:
  ImportWalk(Syntax& syntax, const ReadSource& read) : syntax_(syntax), read_(read) {}

  /// Recursion is bounded by kMaxFiles.
  std::uint32_t load(const SourceFile& source) {
    const std::filesystem::path path = std::filesystem::path(source.path).lexically_normal();
    const std::uint32_t file = syntax_.sources.add(source);
    loaded_.emplace(path.generic_string(), file);
    syntax_.files.push_back({.tokens = tokenize(syntax_.sources, file)});
    Parser(syntax_, file).items();

    open_.insert(file);
    std::set<std::uint32_t> visible;
    const auto see = [&](std::optional<std::uint32_t> imported) {
      if (!imported || !visible.insert(*imported).second) return;
      const std::vector<std::uint32_t>& indirect = syntax_.files[*imported].visible;
      visible.insert(indirect.begin(), indirect.end());
    };
    for (const Name& import : syntax_.files[file].library_imports) see(from_library(import));
    for (const Name& import : syntax_.files[file].imports) {
      const std::filesystem::path target = (path.parent_path() / import.text).lexically_normal();
      see(follow(target.generic_string(), import.span));
    }
    open_.erase(file);
    syntax_.files[file].visible.assign(visible.begin(), visible.end());
    return file;
  }

 private:
  std::optional<std::uint32_t> from_library(const Name& name) {
    const std::string path = fmt::format("{}{}.stage", kLibraryFolder, name.text);
    if (const auto found = loaded_.find(path); found != loaded_.end()) return found->second;
    if (const auto file = standard_library().find(name.text); file != standard_library().end()) {
      return load({path, std::string(file->second)});
    }
    std::vector<std::string_view> names;
    for (const auto& file : standard_library()) names.push_back(file.first);
    syntax_.sources.error("ImportNotFound",
                          fmt::format("the standard library has no `{}`", name.text), name.span,
                          fmt::format("it has {}", fmt::join(names, ", ")));
    return std::nullopt;
  }

  std::optional<std::uint32_t> follow(const std::string& path, Span span) {
    if (const auto found = loaded_.find(path); found != loaded_.end()) {
      if (!open_.contains(found->second)) return found->second;
      syntax_.sources.error("ImportCycle", fmt::format("{} imports itself through here", path),
                            span, "move what both files need into a third");
      return std::nullopt;
    }
    SourceFile source{path};
    try {
      if (!read_) refuse("ImportNotFound", "no files can be read here");
      source.text = read_(path);
    } catch (const Refusal& refusal) {
      syntax_.sources.error("ImportNotFound",
                            fmt::format("cannot import this file: {}", refusal.what()), span);
      return std::nullopt;
    }
    return load(source);
  }

  Syntax& syntax_;
  const ReadSource& read_;
  std::map<std::string, std::uint32_t> loaded_;
  std::set<std::uint32_t> open_;
};

}  // namespace

std::uint32_t load_file(Syntax& syntax, const SourceFile& file, const ReadSource& read) {
  return ImportWalk(syntax, read).load(file);
}

std::string remedy_from_library(const std::string& name) {
  for (const auto& [part, text] : standard_library()) {
    for (const std::string& start : {"\nfn " + name + "(", "\nfn " + name + "<",
                                     "\nstruct " + name + "<", "\nenum " + name + "<"}) {
      if (text.find(start) != text.npos) return fmt::format("add `import std::{};`", part);
    }
  }
  return {};
}

}  // namespace stagecraft::lang

namespace stagecraft {

bool is_library_file(const SourceFile& file) { return file.path.starts_with(lang::kLibraryFolder); }

std::optional<NamedPolicy> named_policy(const SourceFile& file) {
  if (file.text.find("policy") == std::string::npos) return std::nullopt;
  lang::Syntax syntax;
  syntax.files.push_back({.tokens = tokenize(syntax.sources, syntax.sources.add(file))});
  lang::Parser(syntax, 0).items();
  const lang::Name& policy = syntax.files[0].policy;
  if (policy.text.empty()) return std::nullopt;
  return NamedPolicy{policy.text, syntax.sources.place(policy.span)};
}

}  // namespace stagecraft
