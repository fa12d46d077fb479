#include <gtest/gtest.h>

#include <thread>

#include "artifacts/files.h"
#include "audit/audit.h"
#include "audit/check.h"
#include "audit/vectors/vectors.h"
#include "driver/failure.h"
#include "driver/pipeline.h"
#include "driver/request.h"
#include "support/files.h"
#include "support/scratch.h"

namespace stagecraft {
namespace {

constexpr std::string_view kClamp =
    "fn main(limit: i64, x: i64) -> i64 { if x < limit { x } else { 0 } }";

Bytes clamp_bundle(const std::string& limit) {
  return *bundle(*specialize(*load_contents("clamp.stage", kClamp), {{{"limit", limit}}}));
}

Bytes corevm_bundle(const std::string& name, std::string_view policy) {
  return *bundle(*specialize(*load(testing::source_path("examples/corevm/" + name), policy)));
}

std::string broken_link(const Bundle& forged, const AuditSettings& settings = {}) {
  const AuditReport report = audit_contents(encode_bundle(forged), settings);
  return report.passed() ? "none" : report.broken->link;
}

TEST(Audit, EveryChangedByteAndEveryTruncationFails) {
  Bytes file = clamp_bundle("100");
  ASSERT_TRUE(audit(file).passed());
  for (std::size_t i = 0; i < file.size(); ++i) {
    EXPECT_FALSE(audit(ByteSpan(file).first(i)).passed()) << i;
    file[i] ^= 1U << (i % 8);
    EXPECT_FALSE(audit(file).passed()) << i;
    file[i] ^= 1U << (i % 8);
  }
}

struct Forgery {
  const char* link;
  void (*forge)(Bundle& ours, const Bundle& other);
};

const std::vector<Forgery> kForgeries{
    {"none", [](Bundle&, const Bundle&) {}},
    {"policy", [](Bundle& ours, const Bundle&) { ours.policy = "R1-S2"; }},
    {"source", [](Bundle& ours, const Bundle& other) { ours.source = other.source; }},
    {"binding", [](Bundle& ours, const Bundle& other) { ours.statics = other.statics; }},
    {"binding", [](Bundle& ours, const Bundle& other) { ours.binding = other.binding; }},
    {"binding", [](Bundle& ours, const Bundle&) { ours.binding->binding_hash[0] ^= 1; }},
    {"request", [](Bundle& ours, const Bundle&) { --ours.budgets.r1[Counter::Work]; }},
    {"residual", [](Bundle& ours, const Bundle& other) { ours.residual = other.residual; }},
    {"residual",
     [](Bundle& ours, const Bundle& other) {
       ours.residual = other.residual;
       ours.residual_hash = other.residual_hash;
       ours.usage = other.usage;
       ours.module = other.module;
     }},
    {"usage", [](Bundle& ours, const Bundle& other) { ours.usage = other.usage; }},
    {"usage", [](Bundle& ours, const Bundle&) { ours.meter_version = 0; }},
    {"dispatch", [](Bundle& ours, const Bundle&) { ours.dispatch_erased = !ours.dispatch_erased; }},
    {"module", [](Bundle& ours, const Bundle& other) { ours.module = other.module; }},
    {"module", [](Bundle& ours, const Bundle&) { ours.options.fuel = 9; }},
    {"module", [](Bundle& ours, const Bundle&) { ours.emitter_version = 0; }},
    {"module", [](Bundle& ours, const Bundle&) { ++ours.emitter_version; }}};

TEST(Audit, ASealedForgeryFailsAtItsLink) {
  for (const std::string_view policy : {"r1-s3", "r1-s4"}) {
    const Bytes ours = corevm_bundle("branch_mix.cvm", policy);
    const Bytes other = corevm_bundle("bounds.cvm", policy);
    for (const Forgery& forgery : kForgeries) {
      Bundle forged = decode_bundle(ours);
      forgery.forge(forged, decode_bundle(other));
      EXPECT_EQ(broken_link(forged), forgery.link) << policy << " " << &forgery - &kForgeries[0];
    }
  }
}

TEST(Audit, FollowsTheChainToAForgedParent) {
  const Bytes first = clamp_bundle("100");
  const Bytes second = *bundle(*specialize(*load_contents("a", as_text(first)), {{{"x", "3"}}}));
  EXPECT_EQ(audit(second).stages, 2U);
  Bundle child = decode_bundle(second);
  EXPECT_EQ(broken_link(child), "none");
  Bundle parent = decode_bundle(first);
  ++parent.usage[Counter::Work];
  const Bytes forged = encode_bundle(parent);
  child.parent = forged;
  EXPECT_EQ(broken_link(child), "usage");
  const Bytes stranger = clamp_bundle("2");
  child.parent = stranger;
  EXPECT_EQ(broken_link(child), "source");
}

std::string released_file(const std::string& name) {
  return testing::source_path("examples/bundles/first_release/" + name);
}

/// The links that a forgery leaves unchecked. A strict audit must fail at the first of them.
std::vector<std::string> unchecked_in(const Bundle& forged, AuditSettings settings = {}) {
  const AuditReport report = audit_contents(encode_bundle(forged), settings);
  EXPECT_TRUE(report.passed()) << report.broken->message;
  std::vector<std::string> links;
  for (const UncheckedLink& each : report.unchecked) links.push_back(each.link);
  settings.strict = true;
  EXPECT_EQ(broken_link(forged, settings), links.empty() ? "none" : links.front());
  settings.expected_hash = report.hash;
  EXPECT_EQ(broken_link(forged, settings), "none");
  return links;
}

TEST(Audit, AModuleThatClaimsAnEarlierEmitterIsUnchecked) {
  const Bytes file = clamp_bundle("100");
  const Bytes other = clamp_bundle("2");
  Bundle forged = decode_bundle(file);
  forged.emitter_version = 1;
  EXPECT_EQ(unchecked_in(forged), std::vector<std::string>{});
  const Bytes marked = emit_module(restore_program(decode_bundle(other).residual), forged.options);
  forged.module = marked;
  EXPECT_EQ(unchecked_in(forged), std::vector<std::string>{"module"});
  forged.emitter_version = kEmitterVersion;
  EXPECT_EQ(broken_link(forged), "module");
  forged.emitter_version = 1;
  forged.module = decode_bundle(other).module;
  EXPECT_EQ(broken_link(forged), "module");
}

TEST(Audit, OtherCoreFromAnEarlierFrontEndMustComputeTheSame) {
  const testing::ScratchFolder folder;
  const AuditSettings settings{{folder.write("clamp.stage", kClamp)}, {}, {}, {}, {{"0", "9"}}};
  const Bytes honest = clamp_bundle("9");
  for (const std::string body : {"if x >= limit { 0 } else { x }", "x"}) {
    const std::string text = "fn main(limit: i64, x: i64) -> i64 { " + body + " }";
    const Bytes file = *bundle(*specialize(*load_contents("a.stage", text), {{{"limit", "9"}}}));
    Bundle forged = decode_bundle(file);
    forged.files = decode_bundle(honest).files;
    EXPECT_EQ(broken_link(forged, settings), "source file");
    const AuditReport later = audit_contents(encode_bundle(forged), settings, kFrontEndVersion + 1);
    if (body == "x") {
      EXPECT_EQ(later.broken.value_or(BrokenLink{}).link, "source file");
    } else {
      ASSERT_TRUE(later.passed() && later.unchecked.size() == 1);
      EXPECT_EQ(later.unchecked[0].link, "front end");
    }
    forged.front_end_version = 0;
    EXPECT_EQ(broken_link(forged, settings), "source file");
  }
}

TEST(Audit, AComputedTableMayCountAsDispatchAsInTheFirstRelease) {
  const testing::ScratchFolder folder;
  const std::string source = folder.write("table.stage", R"(fn main(static n: i64, x: i64) -> i64 {
    let mut table = [0; 16];
    for pin i in 0..16 { table[i] = i * i; }
    table[x] + n
  })");
  const Bytes file = *bundle(*specialize(*load(source), {{{"n", "3"}}}));
  Bundle stored = decode_bundle(file);
  EXPECT_TRUE(stored.dispatch_erased);
  EXPECT_TRUE(audit(file).passed());
  stored.dispatch_erased = false;
  EXPECT_TRUE(audit(encode_bundle(stored)).passed());
}

TEST(Audit, FromR1S6OnAnEarlierReleaseMayHaveNamedAndJudgedOtherwise) {
  for (const std::string_view policy : {"r1-s5", "r1-s6"}) {
    const auto bundle_with = [&](const std::string& name) {
      const std::string text = "fn main(" + name + ": i64) -> i64 { " + name + " }";
      return *bundle(*specialize(*load_contents("a.stage", text, policy)));
    };
    const Bytes ours = bundle_with("x");
    const Bytes other = bundle_with("y");
    Bundle forged = decode_bundle(ours);
    forged.dispatch_erased = !forged.dispatch_erased;
    EXPECT_EQ(broken_link(forged), "dispatch");
    forged.residual.names = decode_bundle(other).residual.names;
    EXPECT_EQ(broken_link(forged), "residual");
    forged.emitter_version = 1;
    if (policy == "r1-s5") {
      EXPECT_EQ(broken_link(forged), "residual");
    } else {
      EXPECT_EQ(unchecked_in(forged), (std::vector<std::string>{"names", "dispatch"}));
    }
  }
}

TEST(Audit, ANameThatIsNotUtf8IsStoredAsValidText) {
  const testing::ScratchFolder folder;
  folder.write("caf\xe9.stage", "fn one() -> i64 { 1 }");
  const std::string main =
      folder.write("a.stage", R"(import "caf\xe9.stage"; fn main() -> i64 { one() })");
  const Bytes file = *bundle(*specialize(*load(main)));
  EXPECT_EQ(decode_bundle(file).files.at(1).name, "caf\xef\xbf\xbd.stage");
  EXPECT_TRUE(audit(file, {.source_files = {main}, .strict = true}).passed());
  EXPECT_TRUE(audit(read_file(released_file("latin.bundle")), {.source_files = {main}}).passed());
}

TEST(Audit, EachStaticValueNeedsItsOwnVoucher) {
  const testing::ScratchFolder folder;
  const std::string source = folder.write("clamp.stage", kClamp);
  const Bytes file = *bundle(*specialize(*load(source), {{{"limit", "5"}, {"x", "3"}}}));
  const Bundle both = decode_bundle(file);
  const std::string five = folder.write("five", "5");
  EXPECT_EQ(audit(file, {.source_files = {source, five}}).notes,
            std::vector<std::string>{"nothing vouches for the static value of `x`"});
  EXPECT_EQ(broken_link(both, {.source_files = {five, folder.write("three", "3")}}), "none");
  EXPECT_EQ(broken_link(both, {.source_files = {five, folder.write("copy", "5")}}), "source file");
  EXPECT_EQ(broken_link(both, {.statics = {{"limit", "5"}, {"1", "3"}}}), "none");
  EXPECT_EQ(broken_link(both, {.statics = {{"limit", "3"}, {"x", "5"}}}), "static value");
  EXPECT_EQ(broken_link(both, {.statics = {{"limit", "5"}}}), "static value");
  EXPECT_EQ(broken_link(both, {.source_files = {five}, .statics = {{"x", "3"}}}), "none");
}

TEST(Audit, AParameterMarkedStaticMayNotBeLeftOpen) {
  const testing::ScratchFolder folder;
  const std::string source =
      folder.write("a.stage", "fn main(static limit: i64, x: i64) -> i64 { limit + x }");
  Input input = load_input(source, read_input_file(source));
  input.core.static_parameters.clear();
  const Derivation open = derive(input, make_request(input, {}));
  const Bytes file = make_bundle(input, open, {}, emit_residual(open, {}));
  EXPECT_TRUE(audit(file).passed());
  EXPECT_FALSE(audit(file, {.source_files = {source}}).passed());
}

TEST(Audit, ALaterStageCannotHideDispatch) {
  const Source lookup =
      *load_contents("a.stage", "fn main(code: bytes, at: i64, x: u8) -> u8 { code[at] +% x }");
  const Bytes first = *bundle(*specialize(lookup, {{{"code", "abc"}}}));
  const Source parent = *load_contents("a", as_text(first));
  const Residual still = *specialize(parent, {{{"x", "1"}}});
  EXPECT_EQ(still.dispatch_erased(), false);
  EXPECT_TRUE(audit(*bundle(still)).passed());
  EXPECT_EQ(specialize(parent, {{{"at", "1"}}})->dispatch_erased(), true);
}

TEST(Audit, TheExampleBundlesPass) {
  const auto audits = audit_paths({testing::source_path("examples/bundles")}, {});
  EXPECT_GE(audits.size(), 4U);
  for (const AuditedFile& each : audits) {
    EXPECT_TRUE(each.report.passed()) << each.path << ": " << each.report.broken->message;
  }
}

TEST(Check, ShrinksToTheSmallestDisagreement) {
  const Bytes file = clamp_bundle("1000");
  const Bytes other = clamp_bundle("7");
  for (const bool in_module : {false, true}) {
    Bundle forged = decode_bundle(file);
    if (in_module) forged.module = decode_bundle(other).module;
    if (!in_module) forged.residual = decode_bundle(other).residual;
    const CheckResult result =
        check_bundle(load_input("forged", encode_bundle(forged)),
                     {.engine = in_module ? std::optional(Engine::Node) : std::nullopt});
    ASSERT_TRUE(result.smallest);
    EXPECT_EQ(result.smallest->call.arguments[0].as_i64(), 7);
  }
}

TEST(Check, KeepsTheCallsThatLeadToADisagreement) {
  const auto bundle_of = [](const std::string& step) {
    const std::string_view text =
        "state is_armed: bool = false; state sum: i64 = 0; export fn idle() {}"
        "export fn arm() { is_armed = true; }"
        "export fn add(static step: i64) { if is_armed { sum += step; } }";
    return *bundle(*specialize(*load_contents("armed.stage", text), {{{"step", step}}}));
  };
  const Bytes file = bundle_of("1");
  const Bytes other = bundle_of("2");
  Bundle forged = decode_bundle(file);
  forged.module = decode_bundle(other).module;
  const CheckResult result =
      check_bundle(load_input("forged", encode_bundle(forged)), {.engine = Engine::Node});
  ASSERT_TRUE(result.smallest);
  ASSERT_EQ(result.smallest->earlier.size(), 1U);
  EXPECT_EQ(result.smallest->earlier[0].entry, 1U);
  EXPECT_EQ(result.smallest->call.entry, 2U);
}

TEST(Check, RefusesABundleWhosePartsDoNotFit) {
  const auto bundle_of = [](std::string_view text) {
    return *bundle(*specialize(*load_contents("a.stage", text)));
  };
  const auto refusal_of = [](const Bundle& forged) {
    const auto faults = attempt([&] { check_bundle(load_input("a", encode_bundle(forged)), {}); });
    return faults.empty() ? "none" : faults.front().code;
  };
  const Bytes pair = bundle_of("fn main(x: (i64, i64)) -> i64 { x.0 }");
  const Bytes triple = bundle_of("fn main(x: (i64, i64, i64)) -> i64 { x.2 }");
  const Bytes constant = bundle_of("fn main() -> i64 { 1 }");
  const Bytes bound = corevm_bundle("bounds.cvm", "r1-s4");
  for (const Bytes* ours : {&pair, &triple, &constant}) {
    for (const Bytes* other : {&pair, &triple, &constant}) {
      Bundle forged = decode_bundle(*ours);
      forged.residual = decode_bundle(*other).residual;
      EXPECT_EQ(refusal_of(forged), ours == other ? "none" : "InconsistentBundle");
    }
    Bundle forged = decode_bundle(*ours);
    forged.binding = decode_bundle(bound).binding;
    EXPECT_EQ(refusal_of(forged), "InconsistentBundle");
  }
}

void expect_vectors_pass(const std::string& path) {
  for (const VectorFileResult& file : run_vectors({path}, false)) {
    EXPECT_EQ(render_all(file.failures), "");
    EXPECT_GT(file.passed, 0U);
  }
}

// vectors/policies.json makes this fail when a released record is edited, removed or reordered.
TEST(Vectors, ReleasedPoliciesAndTheirResultsAreUnchanged) {
  expect_vectors_pass(testing::source_path("vectors"));
}

TEST(Vectors, TheNauxProjectsFilesPass) {
  const testing::ScratchFolder folder;
  for (const std::string name : {"specializer.json", "identities.json"}) {
    const std::optional<std::string> text = testing::read_shared("vectors/" + name);
    if (!text) GTEST_SKIP() << name << " is absent";
    expect_vectors_pass(folder.write(name, *text));
  }
}

TEST(Api, ErrorsAreValues) {
  const Result<Source> source = load_contents("a.stage", "fn main() -> i64 {\n  nothing\n}");
  ASSERT_FALSE(source);
  EXPECT_EQ(source.error().file, "a.stage");
  EXPECT_EQ(source.error().line, 2U);
  EXPECT_EQ(load("absent.stage").error().code, "CannotRead");
  EXPECT_EQ(specialize(*load_contents("a.stage", kClamp), {.budgets = {{"work", 0}}}).error().code,
            "ZeroBudget");
}

TEST(Api, DoesWhatTheCommandsDo) {
  const Source source = *load_contents("clamp.stage", kClamp);
  const Residual residual = *specialize(source, {.statics = {{"limit", "5"}}, .explain = true});
  EXPECT_EQ(to_hex(sha256(residual.canonical_bytes())), residual.residual_hash());
  EXPECT_NE(emit_text(residual, Format::Wat)->find("i64.const 5"), std::string::npos);
  EXPECT_NE(emit_text(residual, Format::PythonLoader)->find("def main("), std::string::npos);
  EXPECT_EQ(emit_text(residual, Format::C).error().code, "WrongUsage");
  EXPECT_NE(*emit_unspecialized(source, {{{"limit", "5"}}}), *emit(residual));
  EXPECT_EQ(emit(residual, {.disabled_passes = {"no such"}}).error().code, "UnknownPass");
  for (const char* engine : {"eval", "cc"}) {
    const auto outcomes = *run(residual, {.calls = {"main(4)", "main(6)"}, .engine = engine});
    EXPECT_NE(outcomes.at(0).find(R"("result": 4)"), std::string::npos) << outcomes[0];
    EXPECT_NE(outcomes.at(1).find(R"("result": 0)"), std::string::npos) << outcomes[1];
  }
  EXPECT_EQ(*check(clamp_bundle("5")), 100U);
  EXPECT_EQ(diff(clamp_bundle("5"), clamp_bundle("6"))->front().part, "static limit");
  EXPECT_EQ(policy_names().front(), "R1-S1");
}

TEST(Audit, ABundleBindsItsC) {
  const Residual residual = *specialize(*load_contents("clamp.stage", kClamp), {{{"limit", "5"}}});
  const Bytes file = *bundle(residual, {.c_prefix = "clamp"});
  Bundle forged = decode_bundle(file);
  EXPECT_EQ(broken_link(forged), "none");
  forged.c = {"other", text_hash(*emit_text(residual, Format::C, {.c_prefix = "clamp"}))};
  EXPECT_EQ(broken_link(forged), "c");
}

TEST(Api, WarningsComeWithTheirCall) {
  const Result<Source> source = load_contents("a.stage", "fn main(a: bytes) { len(\"\xe9\"); }");
  ASSERT_EQ(source.warnings().size(), 1U);
  EXPECT_EQ(source.warnings()[0].code, "InvalidUtf8");
  EXPECT_TRUE(specialize(*source).warnings().empty());
}

TEST(Api, TheSourceNamesThePolicyUnlessTheCallerDoes) {
  const auto policy_of = [](std::string_view text, std::string_view given) {
    return audit(*bundle(*specialize(*load_contents("a.stage", text, given)))).policy;
  };
  EXPECT_EQ(policy_of("fn main() {}", ""), "R1-S5");
  EXPECT_EQ(policy_of("fn main(x: u32) -> u32 { rotl(x, 1) }", ""), "R1-S6");
  EXPECT_EQ(policy_of(R"(policy "r1-s4"; fn main() {})", ""), "R1-S4");
  EXPECT_EQ(policy_of(R"(policy "r1-s4"; fn main() {})", "r1-s5"), "R1-S5");
}

TEST(Api, ALaterStageKeepsItsParentsModuleSettings) {
  const Bytes first = *bundle(*specialize(*load_contents("a.stage", kClamp)), {.fuel = 7});
  const Residual second = *specialize(*load_contents("a", as_text(first)), {{{"x", "3"}}});
  const Bytes kept = *bundle(second);
  const Bytes cleared = *bundle(second, {});
  EXPECT_EQ(decode_bundle(kept).options.fuel, 7U);
  EXPECT_EQ(decode_bundle(cleared).options.fuel, 0U);
}

TEST(Api, ThreadsShareASourceAndGetEqualBytes) {
  const Source source = *load(testing::source_path("examples/brainfuck.stage"));
  const auto build = [&] { return *bundle(*specialize(source, {{{"program", ",[>+<-]>."}}})); };
  std::vector<Bytes> results(8);
  std::vector<std::jthread> threads;
  for (Bytes& result : results) {
    threads.emplace_back([&build, into = &result] {
      *into = build();
      EXPECT_TRUE(audit(*into).passed());
    });
  }
  threads.clear();
  for (const Bytes& result : results) EXPECT_EQ(result, build());
}

}  // namespace
}  // namespace stagecraft
