// What the runners of the several kinds of vector file share. Only they include it.
#pragma once

#include <functional>
#include <initializer_list>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "audit/vectors/vectors.h"
#include "hashing/digest.h"

namespace stagecraft::vectors {

using Document = nlohmann::ordered_json;
using JsonType = Document::value_t;

/// The results of one file.
class Tally {
 public:
  Tally(std::string path, bool record) : result_{std::move(path)}, record_(record) {}

  /// Passes if `found` has every field of `expected`, with the same value.
  void compare(const std::string& name, const Document& expected, const Document& found);
  /// The same for an expectation that may be missing, and is then recorded or reported.
  void compare_or_record(const std::string& name, Document& expected, const Document& found);
  void fail(const std::string& name, std::string message, std::string remedy = {});

  bool is_recording() const { return record_; }
  const VectorFileResult& result() const { return result_; }

 private:
  VectorFileResult result_;
  bool record_;
};

Bytes hex_field(const Document& object, const char* key);

/// Our own cases, each under every policy.
void run_case_file(Document& file, Tally& tally);
/// The released policy records, in order.
void run_policy_file(Document& file, Tally& tally);
/// One vector of each of the Naux project's two formats.
void run_specializer_vector(const Document& vector, Tally& tally);
void run_identity_vector(const Document& vector, const Document& all, Tally& tally);

/// The keys of an object are checked so that a fault names its entry and its key.
struct KeyShape {
  std::string_view key;
  JsonType type;
  bool required = false;
};

/// The Naux project's formats may gain keys. In ours, another key is a mistake.
enum class OtherKeys : std::uint8_t { Refused, Allowed };

void check_shape(const Document& object, std::initializer_list<KeyShape> shapes, OtherKeys others);

/// The library's message, without the name of its exception.
std::string cause_of(const Document::exception& error);

/// Runs `work` on each entry of the list, and places a refusal at that entry's name or number.
void for_each_entry(Document& list, const std::function<void(Document&)>& work);

}  // namespace stagecraft::vectors
