#include "prove/abi_module.h"

#include <set>

#include "core/analysis.h"
#include "core/state.h"
#include "core/text.h"
#include "lift/instructions.h"
#include "prove/system.h"

namespace stagecraft::prove {
namespace {

using lift::ItemKind;
using lift::ValueType;

std::vector<ValueType> wasm_types(const TypeTable& types, const std::vector<TypeId>& all) {
  std::vector<ValueType> found;
  for (const TypeId type : all) {
    for (const TypeId leaf : abi::flatten(types, type)) {
      const bool is_wide = byte_width(leaf) == 8;
      found.push_back(is_float(leaf) ? (is_wide ? ValueType::F64 : ValueType::F32)
                                     : (is_wide ? ValueType::I64 : ValueType::I32));
    }
  }
  return found;
}

std::string signature_text(const lift::FunctionType& type) {
  return "(" + comma_list(type.parameters, lift::type_name) + ") -> (" +
         comma_list(type.results, lift::type_name) + ")";
}

void require_signature(const lift::Module& module, std::uint32_t function, const std::string& name,
                       const lift::FunctionType& wanted) {
  if (module.type_of(function) == wanted) return;
  refuse_abi(module, printable_name(name) + " has the type " +
                         signature_text(module.type_of(function)) + ", but the bundle's has " +
                         signature_text(wanted));
}

std::uint32_t require_item(const lift::Module& module, std::string_view name, ItemKind kind) {
  const std::optional<std::uint32_t> found = module.find_export(name, kind);
  if (!found) refuse_abi(module, "the module does not export " + printable_name(std::string(name)));
  if (kind == ItemKind::Global && module.globals[*found].type != ValueType::I32)
    refuse_abi(module, "the global " + std::string(name) + " is not an i32");
  return *found;
}

/// Visits the instructions of these functions, and of all that they call.
void visit_code(const lift::Module& module, std::vector<std::uint32_t> pending,
                const std::function<void(const lift::WasmInstruction&)>& visit) {
  for (std::set<std::uint32_t> seen; !pending.empty();) {
    const std::uint32_t function = pending.back();
    pending.pop_back();
    if (!seen.insert(function).second) continue;
    for (lift::Cursor code = lift::code_of(module.functions[function]); !code.at_end();) {
      const lift::WasmInstruction next = lift::read_instruction(code);
      if (next.opcode == lift::Opcode::Call) pending.push_back(next.index);
      visit(next);
    }
  }
}

/// For `alloc` and `reset`, which have no business with memory's contents or with the host.
class AllocatorWorld : public World {
 public:
  using Duty = std::function<Term(const WasmStore&, const WasmExit&)>;

  AllocatorWorld(const AbiModule& abi, Endings& own, Duty duty)
      : World(abi.t, own, abi.module), duty_(std::move(duty)) {
    initial = abi.store;
  }

  Location locate(Path&, WasmStore&, const Access&) override {
    throw Undecided("it does not model a module with a heap");
  }
  WasmExit call_import(Path&, WasmStore&, std::uint32_t, const TermList&) override {
    endings.halt(status::kTrap);
  }
  void finish(Path&, WasmStore& store, const WasmExit& exit) override {
    endings.halt(status::kReturn, {t.both(duty_(store, exit), leaves_last_page(t, store))});
  }

 private:
  Duty duty_;
};

}  // namespace

AbiModule::AbiModule(Terms& terms, const Program& source, const lift::Module& code)
    : t(terms), program(source), module(code) {
  const TypeTable& types = program.types;
  bool needs_memory = !program.state.empty();
  for (const Export& entry : entries_of(program)) {
    const Function& function = program.functions[entry.function];
    entries.push_back(require_item(module, entry.name, ItemKind::Function));
    require_signature(
        module, entries.back(), entry.name,
        {wasm_types(types, parameter_types(function)), wasm_types(types, {function.result})});
    for (const TypeId type : parameter_types(function))
      needs_memory = needs_memory || types.holds_array(type);
  }
  for (const lift::WasmImport& import : module.imports) {
    const auto found = std::ranges::find(program.imports, import.field, &Import::name);
    if (import.kind != ItemKind::Function || import.module != "env" ||
        found == program.imports.end())
      refuse_abi(module, "the module imports " +
                             printable_name(import.module + "." + import.field) +
                             ", which the source does not");
    require_signature(module, import.index, import.field,
                      {wasm_types(types, found->parameters), wasm_types(types, {found->result})});
    imports[import.index] = static_cast<std::uint32_t>(found - program.imports.begin());
  }
  error = require_item(module, "error", ItemKind::Global);
  error_id = require_item(module, "error_id", ItemKind::Global);
  const auto first_value = [&](std::uint32_t global) {
    return module.globals[global].initial->bits;
  };
  if (!program.state.empty())
    state_address = first_value(require_item(module, abi::kStateAddress, ItemKind::Global));
  image = initial_memory(module);

  if (needs_memory || module.memory) {
    require_item(module, "memory", ItemKind::Memory);
    require_signature(module, require_item(module, "alloc", ItemKind::Function), "alloc",
                      {{ValueType::I32}, {ValueType::I32}});
    const std::uint32_t reset = require_item(module, "reset", ItemKind::Function);
    require_signature(module, reset, "reset", {});
    visit_code(module, {reset}, [&](const lift::WasmInstruction& next) {
      if (next.opcode == lift::Opcode::GlobalSet &&
          module.globals[next.index].type == ValueType::I32)
        top_global = next.index;
    });
    if (top_global) static_end = first_value(*top_global);
  }
  visit_code(module, entries, [&](const auto& next) {
    entries_grow_memory |= next.opcode == lift::Opcode::MemoryGrow;
  });

  std::vector<std::uint32_t> exported;
  std::set<std::uint32_t> changing{error, error_id};
  for (const lift::WasmExport& each : module.exports) {
    if (each.kind == ItemKind::Function) exported.push_back(each.index);
  }
  visit_code(module, exported, [&](const lift::WasmInstruction& next) {
    if (next.opcode == lift::Opcode::GlobalSet) changing.insert(next.index);
  });
  top = t.variable(32, kInput | kAddress);
  store = {{t.variable(0), t.variable(0)}, {}, t.variable(32), HostLog::empty(t), t.truth(false)};
  for (std::uint32_t i = 0; i < module.globals.size(); ++i) {
    const unsigned width = width_of(module.globals[i].type);
    store.globals.push_back(i == top_global        ? top
                            : width == 0           ? t.absent()
                            : changing.contains(i) ? t.variable(width)
                                                   : t.number(width, first_value(i)));
  }
  const Bits fewest = module.memory ? module.memory->limits.initial : 0;
  const Bits most = module.memory ? module.memory->limits.maximum.value_or(lift::kMaxPages) : 0;
  const Term pages = t.resize(store.pages, 64);
  is_between_calls = t.truth(true);
  for (const Term fact :
       {t.at_most(t.like(pages, fewest), pages), t.at_most(pages, t.like(pages, most)),
        leaves_last_page(t, store), t.at_most(t.like(top, static_end), top),
        t.invert(t.nonzero(t.resize(top, 4))),
        t.at_most(t.resize(top, 64), t.scale(pages, kPageBytes))}) {
    is_between_calls = t.both(is_between_calls, fact);
  }
}

void AbiModule::check_start_and_allocator(Solver& solver) {
  if (module.start || !module.elements.empty())
    throw Undecided("it does not model a start function or a table");
  if (!module.memory) return;
  // It would leave no room for any input, and so every claim would hold.
  if (module.memory->limits.initial > lift::kMaxPages / 2)
    throw Undecided("the module starts with more than 2 GiB of memory");
  const Term wide_top = t.resize(top, 64);
  const auto keeps_duty = [&](const char* name, TermList arguments,
                              const AllocatorWorld::Duty& duty) {
    Endings endings(t, 1);
    AllocatorWorld world(*this, endings, duty);
    const System system =
        make_system(t, wasm_machine(world, *module.find_export(name, ItemKind::Function),
                                    std::move(arguments), 1));
    const auto done = system[0].transitions.find(kReturned);
    if (!top_global || done == system[0].transitions.end() ||
        !solver.is_impossible(
            t.both(is_between_calls,
                   t.invert(t.both(done->second.guard, t.nonzero(done->second.values->at(2))))))) {
      throw Undecided(std::string("the module's `") + name +
                      "` is not shown to do what the ABI says");
    }
  };
  const Term bytes = t.variable(32);
  keeps_duty("alloc", {bytes}, [&](const WasmStore& after, const WasmExit& exit) {
    if (!top_global) return t.truth(false);
    const Term new_top = after.globals[*top_global];
    if (exit.way != WasmExit::Way::Returned) {
      const Term is_too_much =
          t.below(t.number(64, kMemoryLimit), t.add(wide_top, t.resize(bytes, 64)));
      const Term says_so =
          t.equal(after.globals[error], t.number(32, index_of(abi::ErrorCode::Memory)));
      return t.both(t.both(is_too_much, says_so), t.equal(new_top, top));
    }
    const Term start = exit.values[0], end = t.add(t.resize(start, 64), t.resize(bytes, 64));
    const Term are_aligned = t.invert(t.nonzero(t.resize(t.either(start, new_top), 4)));
    const Term is_new = t.both(t.at_most(top, start), t.at_most(end, t.resize(new_top, 64)));
    return t.both(t.both(are_aligned, is_new),
                  t.at_most(t.resize(new_top, 64), t.scale(t.resize(after.pages, 64), kPageBytes)));
  });
  keeps_duty("reset", {}, [&](const WasmStore& after, const WasmExit& exit) {
    return t.both(t.truth(exit.way == WasmExit::Way::Returned),
                  t.equal(after.globals[*top_global], t.like(top, static_end)));
  });

  const Bits state_bytes = lay_out_state(program).bytes;
  if (static_end % abi::kAllocAlignment != 0 ||
      static_end > module.memory->limits.initial * kPageBytes ||
      state_address + state_bytes > static_end)
    throw Undecided("the module's static memory does not lie below what `alloc` gives");
  for (const lift::WasmExport& each : module.exports) {
    const bool is_known =
        each.name == "alloc" || each.name == "reset" || std::ranges::count(entries, each.index) > 0;
    if (each.kind == ItemKind::Function && !is_known)
      throw Undecided("the module also exports " + printable_name(each.name) +
                      ", which could change it");
  }
  if (program.state.empty()) return;
  Bytes wanted = encode_initial_state(program), found = image;
  wanted.resize(state_bytes);
  found.resize(state_address + state_bytes);
  const auto is_exported_as = [&](std::string_view name, Bits value) {
    return store.globals[require_item(module, name, ItemKind::Global)]->is(value);
  };
  if (!std::equal(wanted.rbegin(), wanted.rend(), found.rbegin()) ||
      !is_exported_as(abi::kStateAddress, state_address) ||
      !is_exported_as(abi::kStateBytes, state_bytes)) {
    throw Undecided("the module starts with another state than the source");
  }
}

}  // namespace stagecraft::prove
