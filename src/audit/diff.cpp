#include "audit/diff.h"

#include <fmt/format.h>

#include <map>

#include "core/codec.h"
#include "core/printer.h"
#include "core/text.h"
#include "driver/derivation_report.h"
#include "driver/failure.h"
#include "driver/pipeline.h"
#include "driver/request.h"
#include "driver/task_input.h"
#include "driver/wasm_input.h"
#include "policy/admission.h"

namespace stagecraft {
namespace {

/// All that a bundle says, as named texts in the order of cause and effect.
class Facts {
 public:
  using Key = std::pair<std::size_t, std::string>;  ///< A rank in that order, and the part.

  explicit Facts(const std::vector<Bundle>& stages) {
    add("stages", std::to_string(stages.size()));
    for (std::size_t i = 0; i < stages.size(); ++i) {
      if (i > 0) prefix_ = fmt::format("stage {} ", i + 1);
      const Policy& policy = policy_named(stages[i].policy);
      const Program source = restore_program(stages[i].source);
      const Request request = restore_request(stages[i], source);
      // A scope's static values come first, since its Core and its image are made from them.
      next_step();
      for (const StaticValue& given : recorded_statics(stages[i], source)) {
        add("static " + printable_name(given.name), printable(given.text));
      }
      if (!stages[i].wasm_module.empty()) add_recipe(stages[i]);
      add_source(stages[i]);
      add_request(stages[i], policy, source, request);
      add_result(stages[i], policy);
    }
  }

  const std::map<Key, std::string>& all() const { return facts_; }

 private:
  /// Every bundle takes the same steps, whatever it has to say in each.
  void next_step() { ++rank_; }

  void add(const std::string& part, const std::string& text) {
    std::string name = prefix_ + part;
    if (const int seen = ++uses_[name]; seen > 1) name += fmt::format(" #{}", seen);
    facts_[{rank_, name}] = text;
  }

  static std::string short_hash(ByteSpan bytes) { return to_hex(sha256(bytes)).substr(0, 12); }

  void add_functions(const std::string& kind, const Program& program) {
    next_step();
    for (const FunctionId id : program.functions.ids()) {
      add(kind + " function " + printable_name(function_name(program, id)),
          fmt::format("{} nodes, text {}", count_nodes(program.functions[id]),
                      short_hash(as_bytes(print_function(program, id)))));
    }
  }

  void add_recipe(const Bundle& bundle) {
    const WasmRecipe recipe = decode_recipe(bundle.wasm_recipe);
    add("input module", to_hex(sha256(bundle.wasm_module)));
    add("entry", printable(recipe.entry));
    add("export", printable(recipe.export_name));
    add("init", printable(recipe.init));
    for (std::size_t i = 0; i < recipe.arguments.size(); ++i) {
      add(fmt::format("static {}", i),
          wasm_argument_text(recipe.arguments[i], lift::ValueType::I64));
    }
    for (const std::string& folder : recipe.folders) add("folder", printable(folder));
    for (const std::string& variable : recipe.variables) add("variable", printable(variable));
    for (const auto& [path, entry] : recipe.files) {
      if (entry) add("file " + printable(recipe.path_name(path)), to_hex(sha256(entry->contents)));
    }
  }

  void add_source(const Bundle& bundle) {
    next_step();
    for (const Bundle::File& file : bundle.files) {
      add(file.name.empty() ? "source file" : "import " + printable(file.name), to_hex(file.hash));
    }
    if (bundle.binding) add("CoreVM0 program", to_hex(bundle.binding->program_hash));
    add("front end version", std::to_string(bundle.front_end_version));
    next_step();
    add("source Core", to_hex(bundle.identity.artifact));
  }

  void add_request(const Bundle& bundle, const Policy& policy, const Program& source,
                   const Request& request) {
    constexpr std::size_t kLongestShown = 48;
    if (bundle.parent.empty()) add_functions("source", source);
    next_step();
    add("policy", std::string(policy.name));
    for (const Bundle::Static& given : bundle.statics) {
      const std::string text = print_value(source.types, *request.slots[given.position]);
      const bool shown = text.size() <= kLongestShown && text.find("...") == text.npos;
      add("static " + printable_name(parameter_name(source, given.position)),
          shown ? text : "value " + to_hex(sha256(given.value)));
    }
    check_request(source, request);
    for (const Pin& pin : bundle.pins) add("pin " + printable(pin_name(source, pin)), "pinned");
    for (const BudgetValue& budget : named_budgets(policy, bundle.budgets)) {
      add("budget " + budget.field, std::to_string(budget.value));
    }
    add("option exceptions", Json(bundle.options.exceptions).text());
    add("option stack-budget", std::to_string(bundle.options.stack_budget));
    add("option fuel", std::to_string(bundle.options.fuel));
    add("option debug", Json(bundle.options.debug).text());
    add("option simd", Json(bundle.options.simd).text());
    for (const std::string& pass : bundle.options.disabled_passes) {
      add("pass " + printable(pass), "disabled");
    }
    add("emitter version", std::to_string(bundle.emitter_version));
    add("meter version", std::to_string(bundle.meter_version));
  }

  void add_result(const Bundle& bundle, const Policy& policy) {
    next_step();
    add("request", to_hex(bundle.identity.request));
    add("residual", to_hex(sha256(bundle.residual.core)));
    add_functions("residual", restore_program(bundle.residual));
    next_step();
    for (const BudgetValue& used : named_counters(policy, bundle.usage)) {
      add("usage " + used.field, std::to_string(used.value));
    }
    next_step();
    add("dispatch erased", Json(bundle.dispatch_erased).text());
    add("module", to_hex(sha256(bundle.module)));
    if (bundle.c) add("c", to_hex(bundle.c->source_hash));
  }

  std::map<Key, std::string> facts_;
  std::map<std::string, int> uses_;
  std::string prefix_;
  std::size_t rank_ = 0;
};

}  // namespace

std::vector<Difference> diff_bundles(const std::vector<Bundle>& left,
                                     const std::vector<Bundle>& right) {
  const std::string absent = "(none)";
  const Facts left_facts(left);
  const Facts right_facts(right);
  std::map<Facts::Key, Difference> paired;
  for (const auto& [key, text] : left_facts.all()) paired[key] = {key.second, text, absent};
  for (const auto& [key, text] : right_facts.all()) {
    paired.try_emplace(key, Difference{key.second, absent}).first->second.right = text;
  }
  std::vector<Difference> differences;
  for (auto& [key, pair] : paired) {
    if (pair.left != pair.right) differences.push_back(std::move(pair));
  }
  return differences;
}

}  // namespace stagecraft
