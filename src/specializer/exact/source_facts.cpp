#include "specializer/exact/source_facts.h"

#include "core/analysis.h"
#include "core/codec.h"
#include "core/type_shape.h"
#include "specializer/exact/meter.h"

namespace stagecraft::exact {
namespace {

using TypeSizes = IdVector<TypeId, std::uint64_t>;

/// A P1V0 type is interned after its parts, so one pass in order is enough.
TypeSizes schedule_sizes(const TypeTable& types) {
  TypeSizes sizes(types.size());
  for (const TypeId id : sizes.ids()) {
    const Type& type = types[id];
    std::uint64_t size = type.kind == TypeKind::Sum ? 2 + type.constructors.size() : 1;
    if (type.kind != TypeKind::Array)
      for_each_part(type, [&](TypeId part) { size = add_sizes(size, sizes[part]); });
    sizes[id] = size;
  }
  return sizes;
}

bool helper_may_exit_by(Exit exit, Unfolding unfolding) {
  if (exit == Exit::Return) return true;
  return exit != Exit::TailCall && unfolding == Unfolding::Branching;
}

FunctionFacts measure_function(const Function& function, const TypeSizes& sizes,
                               Unfolding unfolding) {
  FunctionFacts facts;
  facts.has_helper_terms = true;
  std::uint64_t work = count_nodes(function) + sizes[function.result];
  const auto note_binder = [&](LocalId local) {
    facts.first_fresh_local =
        std::max(facts.first_fresh_local, std::uint64_t{function.locals[local].wire_id} + 1);
  };
  for (const LocalId parameter : function.parameters()) {
    work = add_sizes(work, sizes[function.locals[parameter].type]);
  }
  for (const Block& block : function.blocks) {
    for_each_binder(block, note_binder);
    for (const Instruction& let : block.instructions) {
      work =
          add_sizes(work, sizes[function.locals[let.result].type] + (let.op == Op::Call ? 1 : 0));
    }
    const Terminator& exit = block.terminator;
    if (exit.kind == Exit::Case) work += exit.targets.size();
    if (exit.kind == Exit::TailCall) ++work;
    facts.terms += block.instructions.size() + 1;
    facts.has_helper_terms = facts.has_helper_terms && helper_may_exit_by(exit.kind, unfolding);
  }
  facts.admission_work = work;
  return facts;
}

}  // namespace

SourceFacts measure_source(const Program& source, const ExactRules& rules) {
  SourceFacts facts{schedule_sizes(source.types)};
  for (const Function& function : source.functions) {
    facts.functions.add(measure_function(function, facts.type_sizes, rules.unfolding));
  }
  return facts;
}

}  // namespace stagecraft::exact
