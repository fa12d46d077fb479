#include "audit/vectors/vectors.h"

#include <fmt/core.h>

#include "artifacts/files.h"
#include "artifacts/json_tree.h"
#include "audit/vectors/tally.h"
#include "driver/failure.h"

namespace stagecraft {
namespace vectors {
namespace {

/// The library copies and compares by recursion.
constexpr std::size_t kMaxVectorDepth = 256;

std::string excerpt(const Document& value, std::size_t from = 0) {
  constexpr std::size_t kLongest = 96;
  if (value.is_null()) return "nothing";
  const std::string text = value.is_string() ? value.get<std::string>() : value.dump();
  return printable(text.substr(from, kLongest)) + (text.size() > from + kLongest ? "..." : "");
}

std::string first_difference(const std::string& field, const Document& expected,
                             const Document& found) {
  if (expected.is_object() && found.is_object()) {
    for (const auto& item : expected.items()) {
      const std::string inner = (field.empty() ? "" : field + ".") + item.key();
      std::string text = first_difference(inner, item.value(), found.value(item.key(), Document()));
      if (!text.empty()) return text;
    }
    return "";
  }
  if (expected == found) return "";
  std::size_t from = 0;
  if (field.ends_with("_hex") && expected.is_string() && found.is_string()) {
    const auto& left = expected.get_ref<const std::string&>();
    from =
        (std::ranges::mismatch(left, found.get_ref<const std::string&>()).in1 - left.begin()) & ~1;
  }
  return fmt::format("{} differs{}\n  expected {}\n  found    {}", field,
                     from == 0 ? "" : fmt::format(" from byte {}", from / 2),
                     excerpt(expected, from), excerpt(found, from));
}

void run_document(Document& file, Tally& tally) {
  if (file.contains("version") && file.at("version") != 1) {
    refuse("UnsupportedFormatVersion", "this release reads only vector files of version 1");
  }
  const char* list = file.contains("cases")      ? "cases"
                     : file.contains("policies") ? "policies"
                                                 : "vectors";
  if (!file.contains(list)) {
    refuse("InvalidVectorFile", R"(a vector file has a list of "cases", "policies" or "vectors")");
  }
  const bool is_ours = std::string_view(list) != "vectors";
  check_shape(file,
              {{"version", JsonType::number_unsigned},
               {"about", JsonType::string},
               {list, JsonType::array}},
              is_ours ? OtherKeys::Refused : OtherKeys::Allowed);
  if (file.contains("cases")) return run_case_file(file, tally);
  if (file.contains("policies")) return run_policy_file(file, tally);
  for_each_entry(file.at("vectors"), [&](const Document& vector) {
    if (vector.contains("kind")) {
      run_identity_vector(vector, file.at("vectors"), tally);
    } else {
      run_specializer_vector(vector, tally);
    }
  });
}

void run_file(const std::string& path, Tally& tally) {
  const Bytes text = read_file(path);
  const JsonTree checked(as_text(text), path, kMaxVectorDepth);
  try {
    Document file = Document::parse(text);
    run_document(file, tally);
    const VectorFileResult& result = tally.result();
    if (result.passed + result.recorded + result.failures.size() == 0) {
      refuse("InvalidVectorFile", "the file holds no vector");
    }
    if (result.recorded > 0) write_files({{path, as_bytes(file.dump(1) + "\n")}});
  } catch (const Document::exception& error) {
    refuse("InvalidVectorFile", cause_of(error));
  }
}

}  // namespace

void Tally::compare(const std::string& name, const Document& expected, const Document& found) {
  if (!expected.is_object() || expected.empty()) return fail(name, "it expects nothing");
  // An unforeseen refusal explains every other difference, so it is the one to show.
  if (found.contains("refusal") && !expected.contains("refusal")) {
    return fail(name, first_difference("refusal", nullptr, found.at("refusal")));
  }
  std::string difference = first_difference("", expected, found);
  if (!difference.empty()) return fail(name, std::move(difference));
  ++result_.passed;
}

void Tally::compare_or_record(const std::string& name, Document& expected, const Document& found) {
  if (!expected.is_null()) return compare(name, expected, found);
  if (!record_) return fail(name, "no result is recorded", "run `specialize vectors --record`");
  expected = found;
  ++result_.recorded;
}

void Tally::fail(const std::string& name, std::string message, std::string remedy) {
  result_.failures.push_back({"VectorMismatch",
                              std::move(message),
                              {.file = result_.path, .description = printable(name)},
                              std::move(remedy)});
}

Bytes hex_field(const Document& object, const char* key) {
  check_shape(object, {{key, JsonType::string, true}}, OtherKeys::Allowed);
  std::optional<Bytes> bytes = bytes_from_hex(object.at(key).get<std::string>());
  if (!bytes) refuse("InvalidVectorFile", fmt::format("a field \"{}\" is not hexadecimal", key));
  return std::move(*bytes);
}

}  // namespace vectors

std::vector<VectorFileResult> run_vectors(const std::vector<std::string>& paths, bool record) {
  std::vector<VectorFileResult> results;
  for (const std::string& path : paths) {
    const std::size_t before = results.size();
    for (const std::string& file : list_files(path)) {
      if (file != path && !file.ends_with(".json")) continue;
      vectors::Tally tally(file, record);
      const auto faults = attempt([&] { in_file(file, [&] { vectors::run_file(file, tally); }); });
      std::vector<Diagnostic>& failures = results.emplace_back(tally.result()).failures;
      failures.insert(failures.end(), faults.begin(), faults.end());
    }
    if (results.size() == before) {
      refuse("InvalidVectorFile", "the folder holds no .json file", {.file = path});
    }
  }
  return results;
}

}  // namespace stagecraft
