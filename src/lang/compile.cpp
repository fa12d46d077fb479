// Lowers a checked program callees first, so that a constant can run the functions that it calls
// and a caller knows what its callees do to storage.
#include "lang/compile.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/effects.h"
#include "core/evaluator.h"
#include "core/graph.h"
#include "core/verifier.h"
#include "lang/cleanup.h"
#include "lang/front_end.h"
#include "lang/lowering.h"
#include "lang/state.h"
#include "rewrite/to_p1v0.h"

namespace stagecraft::lang {
namespace {

constexpr std::uint64_t kConstantSteps = 20'000'000;  ///< For all constants together.
constexpr std::uint64_t kConstantParts = 1 << 22;     ///< Likewise.

class ProgramLowering {
 public:
  ProgramLowering(Syntax& syntax, Semantics& semantics, Compiled& out)
      : module_{syntax, semantics, out.unit.program}, program_(out.unit.program), out_(out) {
    module_.items.resize(syntax.functions.size());
    module_.bindings.resize(semantics.variables.size());
    program_.error_type = semantics.types.owned(semantics.error_type);
  }

  void run() {
    declare();
    std::vector<Digraph::Edge> uses;
    for (std::uint32_t item = 0; item < module_.items.size(); ++item) {
      for (const Use& use : module_.semantics.functions[item].uses)
        uses.emplace_back(item, use.function);
    }
    const Components components = strong_components(Digraph(module_.items.size(), uses));
    std::vector<std::vector<std::uint32_t>> members(components.is_cyclic.size());
    for (std::uint32_t item = 0; item < module_.items.size(); ++item) {
      if (syntax_of(item).kind == FunctionItem::Kind::Template) continue;
      if (syntax_of(item).body != kNo<ExprId>) members[components.of_node[item]].push_back(item);
    }
    for (std::size_t i = 0; i < members.size(); ++i) lower(members[i], components.is_cyclic[i]);
    module_.syntax.sources.stop_on_errors();
    std::sort(out_.unit.pins.begin(), out_.unit.pins.end());
    module_.lost_writes.warn(module_.syntax);
    program_.state = std::move(module_.state);
  }

  void export_entry(std::uint32_t item) {
    const std::vector<Parameter>& parameters = syntax_of(item).parameters;
    Export& entry =
        program_.exports.emplace_back(Export{syntax_of(item).name.text, out_.functions[item]});
    for (std::uint32_t i = 0; i < parameters.size(); ++i, ++slots_) {
      const Ty type = module_.semantics.functions[item].parameter_types[i];
      if (parameters[i].is_static || module_.semantics.types[type].holds_tree)
        out_.unit.static_parameters.push_back(slots_);
      if (module_.is_written_back(item, i)) entry.written_back.push_back(i);
    }
  }

 private:
  const FunctionItem& syntax_of(std::uint32_t item) const { return module_.syntax.functions[item]; }

  void declare() {
    out_.functions.assign(module_.items.size(), kNo<FunctionId>);
    TypeSystem& types = module_.semantics.types;
    for (std::uint32_t item = 0; item < module_.items.size(); ++item) {
      const FunctionFacts& signature = module_.semantics.functions[item];
      if (syntax_of(item).kind == FunctionItem::Kind::Defined) {
        out_.functions[item] = program_.functions.add({.blocks = {Block{}}});
        module_.items[item].index = index_of(out_.functions[item]);
      } else if (syntax_of(item).kind == FunctionItem::Kind::Host && signature.definition == item) {
        module_.items[item].index = static_cast<std::uint32_t>(program_.imports.size());
        Import import{.name = syntax_of(item).name.text, .result = types.owned(signature.result)};
        for (const Ty type : signature.parameter_types) {
          const bool is_inout = syntax_of(item).parameters[import.parameters.size()].is_inout;
          import.parameters.push_back(is_inout ? types.owned(type) : types.view(type));
        }
        program_.imports.push_back(std::move(import));
      }
    }
  }

  void lower(const std::vector<std::uint32_t>& component, bool is_cyclic) {
    bool uses_state = false;
    for (const std::uint32_t item : component) {
      for (const Use& use : module_.semantics.functions[item].uses)
        uses_state |= syntax_of(use.function).is_state || module_.items[use.function].uses_state;
    }
    for (const std::uint32_t item : component) {
      const FunctionItem& member = syntax_of(item);
      module_.items[item].uses_state = uses_state;
      if (member.kind != FunctionItem::Kind::Constant) continue;
      if (uses_state) {
        module_.syntax.sources.fatal(
            "InvalidConstant", fmt::format("computing `{}` uses state", member.name.text),
            member.name.span, "state exists only at run time: share a `const` between the two");
      }
      if (!is_cyclic) return compute_constant(item);
      module_.syntax.sources.fatal("InvalidConstant",
                                   fmt::format("`{}` depends on itself", member.name.text),
                                   member.name.span);
    }
    std::vector<Draft> drafts = draft(component, is_cyclic);
    if (module_.syntax.sources.has_errors()) return;
    std::vector<FunctionId> functions;
    for (std::size_t i = 0; i < component.size(); ++i) {
      functions.push_back(out_.functions[component[i]]);
      drop_scaffolding(drafts[i]);
      program_.functions[functions[i]] = std::move(drafts[i].function);
    }
    prune_impossible_errors(program_, functions);
    for (std::size_t i = 0; i < component.size(); ++i) {
      for (const LocalId pinned : compact(program_.functions[functions[i]], drafts[i].pinned)) {
        out_.unit.pins.push_back({functions[i], pinned});
      }
    }
  }

  /// Functions that call each other share one StorageUse, and are lowered again when it grows.
  std::vector<Draft> draft(const std::vector<std::uint32_t>& component, bool is_cyclic) {
    StorageUse found;
    while (true) {
      const StorageUse assumed = found;
      std::vector<Draft> drafts;
      for (const std::uint32_t item : component) {
        drafts.push_back(Lowering(module_, item).run());
        found.allocates |= drafts.back().storage.allocates;
        found.leaves |= drafts.back().storage.leaves;
        found.replaces |= drafts.back().storage.replaces;
      }
      for (const std::uint32_t item : component) module_.items[item].storage = found;
      if (!is_cyclic || found == assumed) return drafts;
    }
  }

  void compute_constant(std::uint32_t item) {
    Sources& sources = module_.syntax.sources;
    Draft computation = Lowering(module_, item).run();
    sources.stop_on_errors();
    drop_scaffolding(computation);
    const FunctionId function = program_.functions.add(std::move(computation.function));
    const Outcome outcome = evaluate(program_, function, {}, {.steps = kConstantSteps - steps_});
    program_.functions.pop_back();
    steps_ += outcome.steps;
    const Name& name = syntax_of(item).name;
    const std::string problem = problem_with(outcome, syntax_of(item).is_state);
    if (!problem.empty()) {
      sources.fatal("InvalidConstant", fmt::format("computing `{}` {}", name.text, problem),
                    name.span);
    }
    if (!syntax_of(item).is_state) {
      module_.items[item].constant = module_.add_constant(outcome.value, false);
      return;
    }
    // Files may each have a state of one name, which the host must tell apart.
    std::string unique = name.text;
    while (!state_names_.insert(unique).second) unique += '_';
    const TypeId type = module_.semantics.types.owned(module_.semantics.functions[item].result);
    module_.items[item].state = add_state(module_, unique, type, outcome.value);
  }

  std::string problem_with(const Outcome& outcome, bool is_state) {
    if (!outcome.host_calls.empty()) return "calls the host";
    if (outcome.kind == Outcome::Kind::Raised)
      return "raises " + error_name(program_, outcome.error);
    if (outcome.kind == Outcome::Kind::Exhausted) return "runs out of " + outcome.exhausted;
    if (is_state) return {};
    // A value shares its parts, but its encoding spells each one out.
    for (std::vector<Value> open{outcome.value}; !open.empty();) {
      const Value value = std::move(open.back());
      open.pop_back();
      const Type& type = program_.types[value.type()];
      if (type.kind == TypeKind::Cell) return "gives a cell";
      if (with_canonical_nan(value.type(), value.bits()) != value.bits())
        return "gives a NaN with bits of its own, which only an integer constant can keep";
      if (type.kind < TypeKind::Tuple) continue;
      const bool is_array = type.kind == TypeKind::Array;
      parts_ += is_array ? value.length() : value.fields().size();
      if (parts_ > kConstantParts)
        return fmt::format("passes {} elements and fields", kConstantParts);
      if (!is_array) open.insert(open.end(), value.fields().begin(), value.fields().end());
      for (std::size_t i = 0; is_array && !is_integer(type.element) && i < value.length(); ++i) {
        open.push_back(value.element(i));
      }
    }
    return {};
  }

  Module module_;
  Program& program_;
  Compiled& out_;
  std::uint64_t steps_ = 0;
  std::uint64_t parts_ = 0;
  std::uint32_t slots_ = 0;
  std::set<std::string> state_names_;
};

bool has_handlers(const Program& program) {
  for (const Function& function : program.functions) {
    const auto is_error = [&](const Local& local) { return local.type == program.error_type; };
    if (std::any_of(function.locals.begin(), function.locals.end(), is_error)) return true;
  }
  return false;
}

/// The first file's `main`, if it has one, and then the exports of all files.
std::vector<std::size_t> find_entries(Syntax& syntax) {
  std::vector<std::size_t> entries;
  std::map<std::string, Span> taken;
  for (std::size_t item = 0; item < syntax.functions.size(); ++item) {
    const FunctionItem& function = syntax.functions[item];
    const Name& name = function.name;
    const bool is_plain = function.kind == FunctionItem::Kind::Defined;
    const bool is_main = name.text == "main" && name.span.file == 0 && is_plain;
    if (!is_main && !function.is_exported) continue;
    if (!is_plain || name.text.find(':') != std::string::npos) {
      syntax.sources.error("InvalidEntry", "an export has a plain name and no type parameters",
                           name.span, "export a function that calls this one");
    } else if (const auto [other, is_new] = taken.emplace(name.text, name.span); is_new) {
      entries.insert(is_main ? entries.begin() : entries.end(), item);
    } else if (other->second.file != name.span.file) {
      syntax.sources.error("DuplicateName", fmt::format("two files export `{}`", name.text),
                           name.span, "rename one of them", {{other->second, "the other one"}});
    }
  }
  syntax.sources.stop_on_errors();
  if (!entries.empty()) return entries;
  syntax.sources.fatal("MissingEntry", "this file has no `fn main` and no `export fn`", {0, 0, 1},
                       syntax.task_items.empty() ? "" : "run a task scope with `specialize tasks`");
}

}  // namespace

Compiled compile_syntax(Syntax& syntax, const std::vector<std::size_t>& entries) {
  for (const std::size_t item : entries) syntax.functions[item].is_entry = true;
  syntax.sources.stop_on_errors();
  Compiled out;
  Program& program = out.unit.program;
  Semantics semantics = check_program(syntax, program.types);
  if (!syntax.effects.empty()) pass_handlers(syntax, semantics);
  lend_state_in_place(syntax, semantics);
  ProgramLowering lowering(syntax, semantics, out);
  lowering.run();
  for (const std::size_t item : entries) lowering.export_entry(static_cast<std::uint32_t>(item));

  const Export& first = program.exports.front();
  program.entry = first.function;
  if (entries.size() == 1 && (first.name == "main" || !syntax.functions[entries[0]].is_exported) &&
      first.written_back.empty()) {
    program.exports.clear();
  }
  if (syntax.errors.empty() && !has_handlers(program)) program.error_type = kUnit;
  program.debug.files.assign(syntax.sources.files().begin(), syntax.sources.files().end());
  infer_effects(program);
  verify(program);
  return out;
}

}  // namespace stagecraft::lang

namespace stagecraft {

Unit compile_stage(const SourceFile& main, Profile profile, const ReadSource& read,
                   const ExtensionHook& on_extension) {
  lang::Syntax syntax;
  lang::load_file(syntax, main, read);
  syntax.sources.stop_on_errors();
  if (const lang::Name& first = syntax.extension; on_extension && !first.text.empty()) {
    on_extension(first.text, syntax.sources.place(first.span));
  }
  Unit unit = lang::compile_syntax(syntax, lang::find_entries(syntax)).unit;
  if (profile == Profile::P1V0) return to_p1v0(unit);
  return unit;
}

}  // namespace stagecraft
