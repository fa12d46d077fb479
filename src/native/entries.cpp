// An entry lends the caller's arrays, calls its function, and stores the results.
#include <fmt/format.h>

#include "core/abi.h"
#include "lower/runtime.h"
#include "native/plan.h"

namespace stagecraft::native {
namespace {

using fmt::format;

/// Recurses only as deep as a verified type nests.
class EntryWriter {
 public:
  explicit EntryWriter(Plan& plan) : plan_(plan), types_(plan.surface.program.types) {}

  std::string write() {
    std::string entries;
    for (std::size_t at = 0; at < plan_.surface.entries.size(); ++at) entries += write_entry(at);
    return converters_ + entries;
  }

 private:
  std::string write_entry(std::size_t index) {
    const Signature& entry = plan_.surface.entries[index];
    const std::string& prefix = plan_.surface.prefix;
    const std::string no_memory =
        format("return {}_describe(in, {});", prefix, status_of(flow::kOutOfMemory));
    std::string text =
        format("{0}_API int {1}({0}_instance *in{2}) {{\n", prefix, entry.name, entry.defined);
    if (plan_.is_debug) text += "  in->own.g0 = 0;\n";
    if (plan_.has_scraps) text += "  freeScraps(&in->own.scraps);\n";
    if (plan_.most_loans != 0 || plan_.has_scraps) {
      text += format(
          "  struct Loan first[{0}] = {{{{0}}}};\n  struct Loans loans[1] = {{{{first, 0, {0}, "
          "{1:#x}u}}}};\n",
          std::max<std::size_t>(plan_.most_loans, 1), 0U - flow::kPageBytes);
    }
    std::string arguments = plan_.context();
    for (std::size_t at = 0; at < entry.takes.size(); ++at) {
      const Part& part = entry.takes[at];
      if (part.is_array()) {
        text += format("  if (!({})) {}\n  const uint32_t p{} = loans->lowest;\n", lend(part),
                       no_memory, at);
        arguments += format(", p{}, (uint32_t){}", at, count_of(part));
      } else {
        arguments += ", " + part.value;
      }
    }
    const FunctionId function = plan_.module.exports[index].function;
    text += format(
        "  const {} r = {}({});\n  if (STAGECRAFT_RARELY(r.error != 0)) return {}_describe(in, "
        "r.error);\n",
        plan_.outcome_type(plan_.module.functions[function].results), plan_.names[function],
        arguments, prefix);
    text += give(entry.gives, no_memory, [](std::size_t leaf) { return format("r.r{}", leaf); });
    return text + "  return 0;\n}\n\n";
  }

  /// The fields of the variants that an enum does not have may hold anything.
  static std::string count_of(const Part& array) {
    return array.guard.empty() ? array.count : format("({} ? {} : 0)", array.guard, array.count);
  }

  /// Tells whether it could. The array's address is then `loans->lowest`.
  std::string lend(const Part& array) {
    if (types_.is_nested(array.type))
      return format("{}(in, loans, {}, {})", lender_of(array.type), array.value, count_of(array));
    return lend_flat(array.value, count_of(array),
                     abi::element_layout(types_, types_[array.type].element).stride);
  }

  std::string lend_flat(const std::string& pointer, const std::string& count,
                        std::uint32_t stride) const {
    return format("{}lend(loans, {}, {}, {}, {})",
                  plan_.takes_nested ? "makeRoom(loans, &in->own.scraps) && " : "",
                  plan_.memory == Memory::Growing ? "in->own.pages * 65536"
                                                  : std::to_string(plan_.module.static_bytes),
                  pointer, count, stride);
  }

  /// Sets the parts from the leaves of a result or of an element.
  template <class Leaf>
  std::string give(const Parts& parts, const std::string& on_failure, const Leaf& leaf) {
    std::string text;
    std::size_t next = 0;
    for (const Part& part : parts) {
      const std::string first = leaf(next++);
      if (!part.is_array()) {
        text += format("  {} = ({}){};\n", part.value, plan_.surface.type_name(part.type), first);
        continue;
      }
      text += format("  {} = {};\n", part.count, leaf(next++));
      if (types_.is_nested(part.type)) {
        text += format("  {0} = {1}(in, loans, {2}, {3});\n  if ({0} == NULL) {4}\n", part.value,
                       fetcher_of(part.type), first, part.count, on_failure);
      } else if (plan_.surface.has_no_bytes(part.type)) {
        text += format("  {} = in;\n", part.value);
      } else {
        text +=
            format("  {} = {} == 0 ? (void *)in : {};\n", part.value, part.count, pointer(first));
      }
    }
    return text;
  }

  std::string pointer(const std::string& address) const {
    return plan_.most_loans == 0 ? format("{} + {}", plan_.memory_start(), address)
                                 : format("resolve({}, loans, {})", plan_.memory_start(), address);
  }

  // Arrays whose elements hold arrays. Only the outer one is converted.

  const std::string& lender_of(TypeId array) {
    if (const auto found = lenders_.find(array); found != lenders_.end()) return found->second;
    const abi::ElementLayout layout = abi::element_layout(types_, types_[array].element);
    std::string body;
    std::size_t leaf = 0;
    for (const Part& part : plan_.surface.parts(types_[array].element, "from[i]")) {
      const std::uint32_t offset = layout.offsets[leaf];
      leaf += part.is_array() ? 2 : 1;
      body += part.is_array()
                  ? format(
                        "    if (!({})) return false;\n    store32(row + {}, loans->lowest);\n    "
                        "store32(row + {}, (uint32_t){});\n",
                        lend(part), offset, offset + 4, count_of(part))
                  : format("    memcpy(row + {0}, &{1}, sizeof {1});\n", offset, part.value);
    }
    const std::string name = plan_.surface.global("lend");
    converters_ +=
        format(R"(static bool {0}({1}_instance *in, struct Loans *loans, {2}from, size_t count) {{
  unsigned char *const rows = count > UINT32_MAX ? NULL : scratch(&in->own.scraps, count, {3});
  if (rows == NULL) return false;
  for (size_t i = 0; i < count; ++i) {{
    unsigned char *const row = rows + i * {3};
{4}  }}
  return {5};
}}

)",
               name, plan_.surface.prefix, plan_.surface.pointer_type(array), layout.stride, body,
               lend_flat("rows", "count", layout.stride));
    return lenders_[array] = name;
  }

  const std::string& fetcher_of(TypeId array) {
    if (const auto found = fetchers_.find(array); found != fetchers_.end()) return found->second;
    const TypeId element = types_[array].element;
    const abi::ElementLayout layout = abi::element_layout(types_, element);
    const std::string body =
        give(plan_.surface.parts(element, "to[i]"), "return NULL;", [&](std::size_t leaf) {
          const unsigned width = 8 * byte_width(layout.leaves[leaf]);
          if (width == 8) return format("row[{}]", layout.offsets[leaf]);
          const std::string bits = format("load{}(row + {})", width, layout.offsets[leaf]);
          return is_float(layout.leaves[leaf]) ? format("fromBits{}({})", width, bits) : bits;
        });
    const std::string name = plan_.surface.global("fetch");
    converters_ += format(
        R"(static {2} *{0}({1}_instance *in, struct Loans *loans, uint32_t address, size_t count) {{
  {2} *const to = scratch(&in->own.scraps, count, sizeof *to);
  for (size_t i = 0; to != NULL && i < count; ++i) {{
  const unsigned char *const row = {5} + i * {3};
{4}  }}
  return to;
}}

)",
        name, plan_.surface.prefix, plan_.surface.type_name(element), layout.stride, body,
        pointer("address"));
    return fetchers_[array] = name;
  }

  Plan& plan_;
  const TypeTable& types_;
  std::string converters_;
  std::map<TypeId, std::string> lenders_;
  std::map<TypeId, std::string> fetchers_;
};

}  // namespace

std::string write_entries(Plan& plan) { return EntryWriter(plan).write(); }

}  // namespace stagecraft::native
