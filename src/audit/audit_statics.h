// Which of a bundle's static values the caller of an audit has vouched for.
#pragma once

#include <string>
#include <vector>

#include "audit/chain.h"
#include "driver/input.h"

namespace stagecraft {

/// Holds `--static` values against the static arguments that a task scope records, and takes those
/// that it has out of `given`.
Finding compare_scope_statics(const std::vector<StaticValue>& recorded,
                              std::vector<StaticValue>& given);

class StaticLedger {
 public:
  explicit StaticLedger(const std::vector<Bundle>& stages);

  /// The static arguments of the task scope that the first stage was made from, if it was.
  const std::vector<StaticValue>& scope_statics() const { return scope_statics_; }

  /// The values that the program itself fixes in the first stage, such as a CoreVM0 image.
  void vouch_for_bound(const Slots& bound);
  /// The file must be a static value that no other file has stood for.
  Finding vouch_by_file(const std::string& path, const Bytes& contents);
  /// The parameter must have this value. A position names the earliest value there that is not
  /// vouched for.
  Finding vouch_by_name(const StaticValue& given);

  /// The names of the parameters that nothing has vouched for, from this stage on.
  std::vector<std::string> unvouched(std::size_t first_stage) const;

 private:
  struct Entry {
    std::size_t stage = 0;
    Bundle::Static stored{};
    bool is_vouched = false;
    std::string file{};  ///< The one that stands for it.
  };

  std::string name_of(const Entry& entry) const;
  Finding compare(const Entry& entry, const StaticValue& given, const std::string& label) const;

  std::vector<Program> sources_;
  std::vector<Entry> entries_;
  std::vector<StaticValue> scope_statics_;
};

}  // namespace stagecraft
