#include "specializer/widening/remarks.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

namespace stagecraft::widening {

std::vector<Remark> make_remarks(const Attempt& attempt, const Survey& survey) {
  const DebugInfo& debug = attempt.job.source.debug;
  std::vector<Remark> remarks;
  const auto add = [&](Remark::Kind kind, OriginId origin, std::string message) {
    remarks.push_back({kind, debug.place(origin), std::move(message)});
  };
  const auto called = [&](NameId name, std::string_view otherwise) {
    return debug.names[name].empty() ? std::string(otherwise)
                                     : fmt::format("`{}`", debug.names[name]);
  };

  for (const auto& [origin, count] : survey.versions) {
    add(Remark::Kind::Versions, origin,
        fmt::format("{} version{} of this point", count, count == 1 ? "" : "s"));
  }
  for (const auto& [origin, name] : survey.widened) {
    add(Remark::Kind::Widened, origin,
        called(name, "a value") + " is not pinned, and changes from one trip or call to the next");
  }
  for (const auto& [origin, name] : survey.merged) {
    add(Remark::Kind::Widened, origin,
        called(name, "a value") + " differs between the sides of a dynamic branch");
  }
  for (const auto& [origin, stayed] : attempt.not_folded) {
    add(Remark::Kind::NotFolded, origin,
        fmt::format("{} does not finish at specialization time: {}", stayed.what, stayed.reason));
  }
  for (const Pin& fetch : attempt.job.findings.fetches) {
    add(Remark::Kind::Versions,
        attempt.job.source.functions[fetch.function].locals[fetch.parameter].origin,
        "the program counter is what this is computed from");
  }
  for (const OriginId origin : attempt.tracking.ways_out) {
    add(Remark::Kind::NotFolded, origin,
        "a copy of the interpreter takes over if the guest has left its bytes here, or its program "
        "counter has been overwritten");
  }
  for (const Placement::Move& move : attempt.job.placement.moves()) {
    if (move.site.type == kMark) continue;
    add(Remark::Kind::NotFolded, move.site.origin,
        move.site.type == kCell ? fmt::format("transactional cells live in memory: {}", move.reason)
                                : fmt::format("{} lives in memory: {}",
                                              called(move.site.name, "this array"), move.reason));
  }
  std::ranges::stable_sort(remarks, {}, [](const Remark& remark) {
    return std::tie(remark.kind, remark.place.file, remark.place.line, remark.place.column);
  });
  return remarks;
}

}  // namespace stagecraft::widening
