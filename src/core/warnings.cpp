#include "core/warnings.h"

#include <algorithm>
#include <boost/algorithm/string/erase.hpp>
#include <tuple>
#include <utility>

namespace stagecraft {
namespace {

constexpr std::ptrdiff_t kMostWarningsOfACode = 20;

thread_local WarningLog* innermost_log = nullptr;

auto identity_of(const Diagnostic& warning) {
  return std::tie(warning.message, warning.place.file, warning.place.line, warning.place.column);
}

}  // namespace

void warn(std::string code, std::string message, Place place, std::string remedy) {
  if (innermost_log == nullptr) return;
  innermost_log->add({std::move(code), std::move(message), std::move(place), std::move(remedy)});
}

WarningLog::WarningLog(Listener listener)
    : listener_(std::move(listener)), outer_(std::exchange(innermost_log, this)) {}

WarningLog::~WarningLog() { innermost_log = outer_; }

void WarningLog::add(Diagnostic warning) {
  if (std::ranges::count(warnings_, warning.code, &Diagnostic::code) == kMostWarningsOfACode ||
      std::ranges::count(warnings_, identity_of(warning), identity_of) > 0) {
    return;
  }
  warnings_.push_back(std::move(warning));
  if (listener_) listener_(warnings_.back());
}

std::string render_warning(const Diagnostic& warning) {
  return "warning: " + boost::erase_first_copy(render(warning), "error[" + warning.code + "]: ");
}

}  // namespace stagecraft
