#include "audit/audit_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/locale/encoding_utf.hpp>

#include "driver/failure.h"

namespace stagecraft {
namespace {

std::size_t count_failed(const std::vector<AuditedFile>& audits) {
  return std::ranges::count_if(audits, [](const auto& audit) { return !audit.report.passed(); });
}

std::string broken_text(const BrokenLink& broken) {
  std::string text = fmt::format("broken link `{}`: {}", broken.link, broken.message);
  if (broken.expected.empty()) return text;
  return fmt::format("{}\n  expected {}\n  found    {}", text, broken.expected, broken.found);
}

/// XML 1.0 cannot hold most control characters, even as references.
std::string xml_text(const std::string& text) {
  std::string escaped;
  for (const char32_t point : boost::locale::conv::utf_to_utf<char32_t>(text)) {
    const bool is_space = point == '\t' || point == '\n' || point == '\r';
    if (point >= ' ' && point <= '~' && std::u32string_view(U"<>&\"'").find(point) == text.npos) {
      escaped += static_cast<char>(point);
    } else {
      const bool allowed = is_space || (point >= ' ' && point != 0xfffe && point != 0xffff);
      escaped += fmt::format("&#{};", allowed ? std::uint32_t{point} : 0xfffdU);
    }
  }
  return escaped;
}

}  // namespace

std::string audits_text(const std::vector<AuditedFile>& audits) {
  std::string text;
  for (const auto& [path, report] : audits) {
    text += report.passed()
                ? fmt::format("ok    {} {} {}\n", printable(path), report.policy, report.hash)
                : fmt::format("FAIL  {} ({})\n", printable(path), report.broken->link);
    for (const std::string& note : report.notes) text += fmt::format("      note: {}\n", note);
  }
  const std::size_t failed = count_failed(audits);
  return text + fmt::format("{} passed, {} failed\n", audits.size() - failed, failed);
}

Json audits_json(const std::vector<AuditedFile>& audits) {
  Json list = Json::array();
  for (const auto& [path, report] : audits) {
    Json notes = Json::array();
    for (const std::string& note : report.notes) notes.push(note);
    Json one = Json::object();
    one.set("file", path)
        .set("ok", report.passed())
        .set("hash", report.hash)
        .set("policy", report.policy)
        .set("stages", report.stages)
        .set("module_rederived", report.module_rederived)
        .set("notes", notes);
    if (const std::optional<BrokenLink>& broken = report.broken) {
      one.set("link", broken->link).set("message", broken->message);
      if (!broken->expected.empty())
        one.set("expected", broken->expected).set("found", broken->found);
    }
    list.push(one);
  }
  const std::size_t failed = count_failed(audits);
  return Json::object()
      .set("passed", audits.size() - failed)
      .set("failed", failed)
      .set("audits", list);
}

std::string audits_junit(const std::vector<AuditedFile>& audits) {
  std::string xml = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      "  <testsuite name=\"specialize audit\" tests=\"{}\" failures=\"{}\" errors=\"0\">\n",
      audits.size(), count_failed(audits));
  for (const auto& [path, report] : audits) {
    xml += fmt::format("    <testcase classname=\"audit\" name=\"{}\">\n", xml_text(path));
    if (const std::optional<BrokenLink>& broken = report.broken) {
      xml += fmt::format("      <failure type=\"{}\" message=\"{}\">{}</failure>\n", broken->link,
                         xml_text(broken->message), xml_text(broken_text(*broken)));
    }
    if (!report.notes.empty()) {
      xml += fmt::format("      <system-out>{}</system-out>\n",
                         xml_text(fmt::to_string(fmt::join(report.notes, "\n"))));
    }
    xml += "    </testcase>\n";
  }
  return xml + "  </testsuite>\n</testsuites>\n";
}

std::vector<Diagnostic> audit_failures(const std::vector<AuditedFile>& audits) {
  std::vector<Diagnostic> failures;
  for (const auto& [path, report] : audits) {
    if (report.broken)
      failures.push_back({"AuditFailed", broken_text(*report.broken), {.file = path}});
  }
  return failures;
}

}  // namespace stagecraft
