#include "audit/audit_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/locale/encoding_utf.hpp>
#include <set>

#include "driver/failure.h"

namespace stagecraft {
namespace {

/// The names of the unchecked links that `--expect` pins, or of the others.
std::set<std::string> unchecked_links(const AuditReport& report, bool are_pinned) {
  std::set<std::string> links;
  for (const UncheckedLink& each : report.unchecked) {
    if (each.is_pinned == are_pinned) links.insert(each.link);
  }
  return links;
}

std::string_view status_of(const AuditReport& report) {
  if (!report.passed()) return "failed";
  if (!unchecked_links(report, false).empty()) return "partial";
  return report.unchecked.empty() ? "ok" : "pinned";
}

std::size_t count_status(const std::vector<AuditedFile>& audits, std::string_view status) {
  return std::ranges::count(audits, status,
                            [](const auto& each) { return status_of(each.report); });
}

/// Such as " (unchecked: front end, module)".
std::string unchecked_text(const AuditReport& report) {
  std::string text;
  for (const bool are_pinned : {false, true}) {
    const std::set<std::string> links = unchecked_links(report, are_pinned);
    if (links.empty()) continue;
    text +=
        fmt::format(" ({}: {})", are_pinned ? "by --expect" : "unchecked", fmt::join(links, ", "));
  }
  return text;
}

std::string broken_text(const BrokenLink& broken) {
  std::string text = fmt::format("broken link `{}`: {}", broken.link, broken.message);
  if (broken.expected.empty()) return text;
  return fmt::format("{}\n  expected {}\n  found    {}", text, broken.expected, broken.found);
}

/// XML 1.0 cannot hold most control characters, even as references.
std::string xml_text(const std::string& text) {
  std::string escaped;
  for (const char32_t point : boost::locale::conv::utf_to_utf<char32_t>(to_utf8(text))) {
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
    text += report.passed() ? fmt::format("{:<5} {} {} {}{}\n", status_of(report), printable(path),
                                          report.policy, report.hash, unchecked_text(report))
                            : fmt::format("FAIL  {} ({})\n", printable(path), report.broken->link);
    for (const std::string& note : report.notes) text += fmt::format("      note: {}\n", note);
  }
  const std::size_t failed = count_status(audits, "failed");
  const std::size_t partial = count_status(audits, "partial");
  return text + fmt::format("{} passed{}, {} failed\n", audits.size() - failed,
                            partial == 0 ? "" : fmt::format(" ({} only in part)", partial), failed);
}

Json audits_json(const std::vector<AuditedFile>& audits) {
  Json list = Json::array();
  for (const auto& [path, report] : audits) {
    Json notes = Json::array();
    for (const std::string& note : report.notes) notes.push(note);
    Json unchecked = Json::array();
    for (const auto& [link, message, is_pinned] : report.unchecked) {
      unchecked.push(
          Json::object().set("link", link).set("message", message).set("pinned", is_pinned));
    }
    Json one = Json::object();
    one.set("file", path)
        .set("ok", report.passed())
        .set("status", status_of(report))
        .set("hash", report.hash)
        .set("policy", report.policy)
        .set("stages", report.stages)
        .set("module_rederived", report.module_rederived)
        .set("unchecked", unchecked)
        .set("notes", notes);
    if (!report.proof.empty()) one.set("proof", report.proof);
    if (const std::optional<BrokenLink>& broken = report.broken) {
      one.set("link", broken->link).set("message", broken->message);
      if (!broken->expected.empty())
        one.set("expected", broken->expected).set("found", broken->found);
    }
    list.push(one);
  }
  const std::size_t failed = count_status(audits, "failed");
  return Json::object()
      .set("passed", audits.size() - failed)
      .set("failed", failed)
      .set("partial", count_status(audits, "partial"))
      .set("audits", list);
}

std::string audits_junit(const std::vector<AuditedFile>& audits) {
  std::string xml = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      "  <testsuite name=\"specialize audit\" tests=\"{}\" failures=\"{}\" errors=\"0\" "
      "skipped=\"{}\">\n",
      audits.size(), count_status(audits, "failed"), count_status(audits, "partial"));
  for (const auto& [path, report] : audits) {
    xml += fmt::format("    <testcase classname=\"audit\" name=\"{}\">\n", xml_text(path));
    if (!report.proof.empty()) {
      xml += fmt::format("      <properties><property name=\"proof\" value=\"{}\"/></properties>\n",
                         report.proof);
    }
    if (const std::optional<BrokenLink>& broken = report.broken) {
      xml += fmt::format("      <failure type=\"{}\" message=\"{}\">{}</failure>\n", broken->link,
                         xml_text(broken->message), xml_text(broken_text(*broken)));
    } else if (status_of(report) == "partial") {
      xml += fmt::format("      <skipped message=\"passed only in part{}\"/>\n",
                         unchecked_text(report));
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
