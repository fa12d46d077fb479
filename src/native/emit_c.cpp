#include "native/emit_c.h"

#include <fmt/core.h>

#include "core/text.h"
#include "native/plan.h"
#include "optimizer/optimize.h"

namespace stagecraft {
namespace {

constexpr std::string_view kSupport =
#include "support.c.inc"
    ;

constexpr std::string_view kFirstWords = "/* Written by Stagecraft with --prefix ";

constexpr std::string_view kFloatGuard =
    R"(#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__ || defined(__ASSOCIATIVE_MATH__) || \
    defined(__RECIPROCAL_MATH__) || defined(__NO_SIGNED_ZEROS__) || FLT_EVAL_METHOD == 2
#error "These floats must be exact: compile this file without -ffast-math or the x87's arithmetic."
#endif

)";

/// These find slips in code that a person wrote. Here they would find what the guest says, such as
/// a comparison that always holds, or code behind a check that always fails.
constexpr std::array kIdleWarnings{"pragmas",
                                   "unknown-warning-option",
                                   "array-bounds",
                                   "bool-compare",
                                   "div-by-zero",
                                   "division-by-zero",
                                   "infinite-recursion",
                                   "memset-transposed-args",
                                   "overflow",
                                   "restrict",
                                   "stringop-overflow",
                                   "stringop-overread",
                                   "tautological-compare",
                                   "type-limits",
                                   "unused",
                                   "unused-but-set-parameter",
                                   "unused-but-set-variable",
                                   "unused-const-variable",
                                   "unused-function",
                                   "unused-parameter",
                                   "unused-variable",
                                   "missing-field-initializers",
                                   "self-assign",
                                   "xor-used-as-pow"};

/// Native code has no tiers, and gcc's time grows sooner with a function's size than an engine's.
EmitOptions for_compilers(EmitOptions options) {
  options.disabled_passes.emplace_back("outline");
  options.simd = false;  // A C compiler makes its own vector code.
  if (options.piece_weight == 0) options.piece_weight = optimizer::kPieceWeight / 2;
  return options;
}

std::string banner(const EmitOptions& options, const std::string& prefix) {
  std::string text = fmt::format("{}{}. Do not edit.", kFirstWords, prefix);
  if (const auto& marks = options.provenance) {
    text += fmt::format("\n * policy   {}\n * request  {}\n * residual {}", to_hex(marks->policy),
                        to_hex(marks->request), to_hex(marks->residual));
  }
  return text + " */\n";
}

}  // namespace

CFiles emit_c(const Program& program, const EmitOptions& options, const std::string& prefix) {
  if (program.linkage) {
    refuse("WrongUsage", "C is not written for a Wasm module", {},
           "write the module with --wasm, and translate that with wasm2c");
  }
  if (native::as_identifier(prefix) != prefix) {
    refuse("WrongUsage", fmt::format("the prefix {} is not a letter and then letters, digits and _",
                                     printable_name(prefix)));
  }
  const flow::Module module = finished_flow(program, for_compilers(options), true);
  native::Plan plan(program, module, prefix, options.debug);
  const std::string header = banner(options, prefix) + native::write_header(plan);
  std::string heads, bodies;
  for (const FunctionId id : plan.functions) {
    heads += native::function_head(plan, id) + ";\n";
    bodies += native::write_function(plan, id);
  }
  const std::string entries = native::write_entries(plan);
  std::string source = header + "\n#ifdef __GNUC__\n#pragma GCC diagnostic push\n";
  for (const char* warning : kIdleWarnings)
    source += fmt::format("#pragma GCC diagnostic ignored \"-W{}\"\n", warning);
  source +=
      fmt::format("#endif\n\n{}\n{}{}\n{}\n{}{}", kSupport, plan.has_floats ? kFloatGuard : "",
                  plan.outcome_declarations, heads, native::write_instance(plan), entries);
  // Last, since a `#line` holds for all that follows it.
  source += bodies;
  return {std::move(source) + "#ifdef __GNUC__\n#pragma GCC diagnostic pop\n#endif\n", header};
}

std::optional<std::string> prefix_of_c(std::string_view text) {
  text = without_byte_order_mark(text);
  if (!text.starts_with(kFirstWords)) return std::nullopt;
  text.remove_prefix(kFirstWords.size());
  return std::string(text.substr(0, text.find('.')));
}

}  // namespace stagecraft
