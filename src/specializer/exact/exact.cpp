#include "specializer/exact/exact.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "core/analysis.h"
#include "policy/admission.h"
#include "policy/budgets.h"
#include "specializer/exact/worklist.h"

namespace stagecraft {
namespace exact {
namespace {

constexpr std::size_t kVariantsPerProgressReport = 4096;

class ExactRun {
 public:
  ExactRun(const Program& source, const Policy& policy, const Request& request,
           std::uint64_t node_limit)
      : source_(source),
        policy_(policy),
        request_(request),
        facts_(measure_source(source, policy.rules)),
        meter_(policy.rules, request.budgets.r1),
        residual_(node_limit),
        worklist_({source, policy.rules, facts_, meter_, store_}, residual_) {}

  Specialization run(const SpecializeOptions& options) {
    try {
      admit_source();
      request_entry();
      drain(options);
    } catch (const BudgetExceeded& exceeded) {
      throw Refusal(explain_excess(exceeded.counter));
    }
    Specialization result{.residual = number_functions(), .usage = meter_.usage()};
    result.usage[Counter::ResidualNodes] = residual_.nodes();
    if (options.explain) result.remarks = remarks();
    return result;
  }

 private:
  const std::vector<Variant>& variants() const { return worklist_.variants(); }

  void admit_source() {
    const AdmissionProgress charges{
        [&](FunctionId function) { meter_.work(facts_.functions[function].admission_work); },
        [&](const CallStructure& found) {
          meter_.work(1 + 2 * found.reachable.size() + 2 * found.distinct_edges);
        }};
    const CallStructure calls = admit(source_, policy_, request_, charges);
    for (const FunctionId function : calls.reachable) {
      facts_.functions[function].may_be_helper =
          !calls.is_recursive[function] && source_.functions[function].effects.empty();
    }
  }

  void request_entry() {
    const Function& entry = source_.functions[source_.entry];
    const bool stays_open = policy_.rules.keeps_static_open;
    std::vector<Partial> arguments;
    for (std::size_t i = 0; i < request_.slots.size(); ++i) {
      if (const std::optional<Value>& slot = request_.slots[i]) {
        const std::uint64_t size =
            store_.size(arguments.emplace_back(store_.from_value(*slot, !stays_open)));
        meter_.work(stays_open ? 1 + size : 1, size);
      } else {
        arguments.push_back(store_.new_hole(entry.locals[entry.parameters()[i]].type, {}));
        meter_.work(1, 1);
      }
    }
    worklist_.request(source_.entry, arguments);
  }

  void drain(const SpecializeOptions& options) {
    for (std::size_t next = 0; next < variants().size(); ++next) {
      worklist_.build(next);
      if (options.progress && (next + 1) % kVariantsPerProgressReport == 0) {
        options.progress(meter_.usage());
      }
    }
    for (const Variant& variant : variants()) {
      meter_.work(3 + variant.key_size + variant.residual_terms);
    }
  }

  Program number_functions() {
    Program residual{.profile = source_.profile,
                     .types = source_.types,
                     .error_type = source_.error_type,
                     .debug = source_.debug};
    std::vector<Function> built = residual_.take_functions();
    if (built.empty()) return residual;

    std::vector<std::uint32_t> order(built.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::uint32_t variant) { return worklist_.key(variant); });
    std::vector<std::uint32_t> numbers(order.size());
    for (std::uint32_t number = 0; number < order.size(); ++number) numbers[order[number]] = number;

    const IdVector<FunctionId, std::uint64_t> counts = version_counts();
    for (const std::uint32_t variant : order) {
      Function& function = built[variant];
      function.wire_id = numbers[variant];
      for_each_callee(function, [&](std::uint32_t& callee) { callee = numbers[callee]; });
      if (function.name != NameId{} && counts[variants()[variant].function] > 1) {
        function.name = residual.debug.names.add(
            fmt::format("{}_{}", source_.debug.names[function.name], function.wire_id));
      }
      residual.functions.add(std::move(function));
    }
    residual.entry = id_at<FunctionId>(numbers.front());
    return residual;
  }

  IdVector<FunctionId, std::uint64_t> version_counts() const {
    IdVector<FunctionId, std::uint64_t> counts(source_.functions.size());
    for (const Variant& variant : variants()) ++counts[variant.function];
    return counts;
  }

  /// The patterns of a variant's arguments, found outside the run's meter.
  std::vector<std::string> patterns_of(std::size_t variant) const {
    Counters unlimited;
    unlimited.values.fill(UINT64_MAX);
    Meter meter(policy_.rules, unlimited);
    PartialStore store;
    const Context context{source_, policy_.rules, facts_, meter, store};
    KeyReader reader(context);
    KeyWriter writer(context);
    reader.read(worklist_.key(variant));
    writer.write(variants()[variant].function, reader.arguments());
    std::vector<std::string> patterns;
    for (std::size_t i = 0; i < reader.arguments().size(); ++i)
      patterns.emplace_back(writer.pattern(i));
    return patterns;
  }

  /// Says how many versions a function has, and in which parameters its latest two differ.
  std::string describe_versions(FunctionId id, std::uint64_t count) const {
    std::string text = fmt::format("function {} has {} version{}", function_name(source_, id),
                                   count, count == 1 ? "" : "s");
    if (count == 1) return text;
    std::vector<std::vector<std::string>> latest;
    for (std::size_t variant = variants().size() - 1; latest.size() < 2; --variant) {
      if (variants()[variant].function == id) latest.push_back(patterns_of(variant));
    }
    const Function& function = source_.functions[id];
    const char* separator = ", the last two differing in ";
    for (std::size_t i = 0; i < latest[0].size(); ++i) {
      if (latest[0][i] == latest[1][i]) continue;
      text += separator + local_name(source_, function, function.parameters()[i]);
      separator = " and ";
    }
    return text;
  }

  Diagnostic explain_excess(Counter counter) const {
    const BudgetField& field =
        *std::ranges::find(policy_.budget_fields, counter, &BudgetField::counter);
    const std::uint64_t limit = request_.budgets.r1[counter];
    std::string message = fmt::format("budget {} of {} ran out in function {}", field.name, limit,
                                      function_name(source_, worklist_.current()));
    const IdVector<FunctionId, std::uint64_t> counts = version_counts();
    const auto most = std::ranges::max_element(counts);
    std::string remedy = advice_on_raising(field.name, limit, policy_.caps[counter]);
    if (*most > 1) {
      message += fmt::format("; {}. {} never widens a known value that keeps changing; R1-S4 does",
                             describe_versions(id_at<FunctionId>(most - counts.begin()), *most),
                             policy_.name);
      remedy = "pass --policy r1-s4; otherwise, " + remedy;
    }
    return {std::string(field.refusal), message, place_in_function(source_, worklist_.current()),
            remedy};
  }

  std::vector<Remark> remarks() const {
    std::vector<Remark> found;
    const IdVector<FunctionId, std::uint64_t> counts = version_counts();
    for (const FunctionId function : counts.ids()) {
      if (counts[function] == 0) continue;
      found.push_back({Remark::Kind::Versions, place_in_function(source_, function),
                       describe_versions(function, counts[function])});
    }
    return found;
  }

  const Program& source_;
  const Policy& policy_;
  const Request& request_;
  SourceFacts facts_;
  Meter meter_;
  PartialStore store_;
  ResidualBuilder residual_;
  Worklist worklist_;
};

}  // namespace
}  // namespace exact

Specialization specialize_exactly(const Program& source, const Policy& policy,
                                  const Request& request, std::uint64_t node_limit,
                                  const SpecializeOptions& options) {
  return exact::ExactRun(source, policy, request, node_limit).run(options);
}

}  // namespace stagecraft
