#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/program.h"
#include "policy/request.h"

namespace stagecraft {

struct Policy;

/// One line of `--explain`.
struct Remark {
  enum class Kind : std::uint8_t {
    Versions,   ///< How many versions a program point has.
    Widened,    ///< A known value that became dynamic, and why.
    NotFolded,  ///< A loop, call or array that stays at run time, and why.
  };

  Kind kind = Kind::Versions;
  Place place{};
  std::string message{};
};

namespace widening {
struct Plan;
}

/// What one source, under one policy, need not have worked out for each request. Threads may share
/// it. It starts empty.
struct SourceCache {
  std::mutex guard{};
  std::optional<Digest> artifact{};  ///< Set once the source has been verified.
  std::map<std::pair<std::vector<Pin>, FunctionId>, std::shared_ptr<const widening::Plan>> plans{};
};

struct SpecializeOptions {
  bool explain = false;
  /// Called now and then during a long run, with the usage so far.
  std::function<void(const Counters&)> progress{};
  /// Adds pinned values to the residual's origins and function names, which no hash covers.
  bool debug = false;
  SourceCache* cache = nullptr;
};

/// The hashes that name a request.
struct RequestIdentity {
  Digest artifact{};
  Digest policy{};
  Digest request{};
  std::optional<Digest> upstream_request{};  ///< The R0-A request, under R1-S1 to R1-S3.
};

struct Specialization {
  Program residual{};  ///< Verified. Its entry takes the dynamic parameters, with their names.
  Bytes residual_bytes{};
  Digest residual_hash{};
  RequestIdentity identity{};
  Counters usage{};
  std::vector<Remark> remarks{};
  /// Of a lifted program: where the residual still reads the guest, if it does.
  std::optional<Place> remaining_dispatch{};
};

/// Verifies and admits `source`, validates the request, and specializes. Gives a verified residual
/// or refuses.
Specialization specialize_program(const Program& source, const Policy& policy,
                                  const Request& request, const SpecializeOptions& options = {});

}  // namespace stagecraft
