// The claim about a Core program: each entry of the module, under the ABI, against the source's.
#include "prove/abi_module.h"
#include "prove/compare.h"
#include "prove/core_machine.h"

namespace stagecraft::prove {
namespace {

/// Thrown when static memory that was taken for constant turns out to be written.
struct FewerConstants {};

class AbiWorld : public World {
 public:
  AbiWorld(const AbiModule& abi, Boundary& boundary, Bits& constant_end)
      : World(abi.t, boundary.endings, abi.module),
        abi_(abi),
        boundary_(boundary),
        constant_end_(constant_end) {
    initial = abi.store;
    for (const SharedArray& array : arguments()) initial.memories.push_back(array.initial);
    constants = {{0, constant_end}};
    image = t.data(abi.image);
  }

  /// Where the module fills or copies something, which is how it makes an array.
  std::vector<std::pair<Location, Term>> made;

  Location locate(Path&, WasmStore& store, const Access& access) override {
    const auto [location, is_inside] = find_region(store, access);
    store.has_strayed = t.either(store.has_strayed, t.invert(is_inside));
    if (!access.writes) return location;
    const Term offset = location.offset;
    if (location.region == kStaticRegion && (offset->is_constant() || offset->kind == Kind::Sum) &&
        offset->bits >= abi_.image.size() && offset->bits < constant_end_) {
      constant_end_ = offset->bits;
      throw FewerConstants{};
    }
    const auto is_same = [&, own = location](const auto& each) {
      return each.first.region == own.region && each.first.offset == offset;
    };
    if (access.is_bulk && location.region < kFirstArrayRegion && !offset->has(kOpen) &&
        std::ranges::none_of(made, is_same))
      made.emplace_back(location, access.size);
    return location;
  }

  WasmExit call_import(Path& path, WasmStore& store, std::uint32_t function,
                       const TermList& leaves) override {
    const std::uint32_t index = abi_.imports.at(function);
    const Import& import = abi_.program.imports[index];
    Lent lent;
    const TermList passed = gather(path, store, import.parameters, leaves, lent);
    const Term call = boundary_.call_host(store.log, index, passed, storage_of(lent));
    for (std::size_t i = 0; i < passed.size(); ++i) {
      if (abi_.program.types[import.parameters[i]].mutability != Mutability::Unique) continue;
      Access access = lent[passed[i]->at(0)->at(0)->bits].first;
      access.writes = true;
      const Location at = locate(path, store, access);
      store.memories[at.region] =
          t.patch(store.memories[at.region], at.offset, t.resize(access.size, 32),
                  t.shifted(boundary_.host_writes(call, i), t.scale(at.offset, ~Bits{0})));
    }
    if (path.decide(boundary_.host_throws(call))) return {WasmExit::Way::Threw, {call}};
    if (import.result == kUnit) return {};
    return {.values = {boundary_.host_reply(call, import.result)}};
  }

  void finish(Path& path, WasmStore& store, const WasmExit& exit) override {
    const Bits code = status_of(path, store, exit);
    const bool has_payload =
        code >= status::kRaise + index_of(ErrorTag::FirstUser) && code < status::kTrap;
    const std::vector<TypeId> types = boundary_.outcome_types(code);
    Lent lent;
    const TermList outcome = gather(
        path, store, types, has_payload ? payload(path, store, exit, types) : exit.values, lent);
    Term is_restored = abi_.entries_grow_memory ? leaves_last_page(t, store) : t.truth(true);
    if (abi_.top_global)
      is_restored = t.both(is_restored, t.equal(store.globals[*abi_.top_global], abi_.top));
    store.has_strayed = t.either(store.has_strayed, t.invert(is_restored));
    TermList memories;
    for (std::size_t i = 0; i < boundary_.arrays.size(); ++i) {
      const Location at = location_of(i);
      memories.push_back(t.shifted(store.memories[at.region], at.offset));
    }
    boundary_.halt(code, t.tuple(outcome), storage_of(lent), store.log, memories,
                   store.has_strayed);
  }

  /// Of one of the boundary's arrays.
  Location location_of(std::size_t array) const {
    if (array >= boundary_.first_state) return {kStaticRegion, boundary_.arrays[array].address};
    return {kFirstArrayRegion + array, t.number(32, 0)};
  }

 private:
  /// The arrays that the host is shown, each with a memory that starts with it.
  using Lent = std::vector<std::pair<Access, Term>>;

  std::span<const SharedArray> arguments() const {
    return std::span(boundary_.arrays).first(boundary_.first_state);
  }

  static Values::Storage storage_of(const Lent& lent) {
    return [&lent](Term array) { return lent[array->at(0)->at(0)->bits].second; };
  }

  std::pair<Location, Term> find_region(const WasmStore& store, const Access& access) {
    const Term base = base_of(access.address);
    const Term start = t.add(t.resize(access.address, 64), access.offset);
    if (base == nullptr) {
      const Term is_allowed =
          t.either(t.truth(!access.writes), t.either(t.at_most(t.like(start, constant_end_), start),
                                                     t.invert(t.nonzero(access.size))));
      return {
          {kStaticRegion, t.resize(start, 32)},
          t.both(is_allowed, t.at_most(t.add(start, access.size), t.like(start, abi_.static_end)))};
    }
    const Term offset = t.add(t.sub(access.address, base), access.offset);
    const Term end = t.add(t.resize(offset, 64), access.size);
    // Every base is at least `static_end`, so a smaller offset cannot carry an address past 32
    // bits.
    const Term is_whole = access.offset <= abi_.static_end
                              ? t.truth(true)
                              : t.at_most(start, t.like(start, ones(32)));
    if (base == abi_.top) {
      const Term size = t.scale(t.resize(store.pages, 64), kPageBytes);
      return {{kArenaRegion, offset},
              t.both(is_whole, t.at_most(t.add(end, t.resize(base, 64)), size))};
    }
    const auto index = static_cast<std::size_t>(
        std::ranges::find(arguments(), base, &SharedArray::address) - arguments().begin());
    const SharedArray& array = boundary_.arrays.at(index);
    const Term is_allowed = t.both(array.is_active, t.truth(array.is_writable || !access.writes));
    return {{kFirstArrayRegion + index, offset},
            t.both(t.both(is_whole, is_allowed), t.at_most(end, array.size))};
  }

  /// Leaves stay as they are, so that a narrow one must be properly extended.
  TermList gather(Path& path, WasmStore& store, const std::vector<TypeId>& types,
                  std::span<const Term> leaves, Lent& lent) {
    auto leaf = leaves.begin();
    const auto next = [&](TypeId type, Term is_active) {
      if (is_leaf(type)) return *leaf++;
      const abi::ElementLayout* layout = boundary_.values.layout(abi_.program.types[type].element);
      if (layout == nullptr) endings.unmodelled("arrays of arrays that the host sees");
      const Term address = *leaf++, length = *leaf++;
      const Access access{address, 0, t.scale(t.resize(length, 64), layout->stride)};
      const auto [at, is_inside] = find_region(store, access);
      store.has_strayed = t.either(store.has_strayed, t.both(is_active, t.invert(is_inside)));
      lent.emplace_back(access, t.shifted(view(path, store, at, access.size), at.offset));
      return boundary_.values.array(t.label(lent.size() - 1), length);
    };
    TermList found;
    Term ignored = t.truth(true);
    for (const TypeId type : types) found.push_back(boundary_.values.assemble(type, next, ignored));
    return found;
  }

  Bits status_of(Path& path, const WasmStore& store, const WasmExit& exit) {
    const auto has_code = [&](abi::ErrorCode code) {
      return path.decide(t.equal(store.globals[abi_.error], t.number(32, index_of(code))));
    };
    if (exit.way == WasmExit::Way::Returned)
      return has_code(abi::ErrorCode::None) ? status::kReturn : status::kTrap;
    if (exit.way == WasmExit::Way::Threw && !exit.tag)
      return has_code(abi::ErrorCode::None) ? status::kRaise + index_of(ErrorTag::Host)
                                            : status::kTrap;
    if (has_code(abi::ErrorCode::Stack) || has_code(abi::ErrorCode::Fuel) ||
        has_code(abi::ErrorCode::Memory))
      return status::kExhausted;
    const Program& program = abi_.program;
    const auto first_user = index_of(ErrorTag::FirstUser);
    const std::size_t count =
        std::max<std::size_t>(first_user, program.types[program.error_type].constructors.size());
    for (std::uint32_t tag = 0; tag < count; ++tag) {
      const ErrorTag error = id_at<ErrorTag>(tag);
      if (error == ErrorTag::Host || !has_code(abi::error_code(error))) continue;
      if (tag >= first_user &&
          !path.decide(t.equal(store.globals[abi_.error_id], t.number(32, tag - first_user))))
        continue;
      // A module that has the error's tag must throw it, and any other must trap.
      const auto own = module.find_export(std::string(abi::kTagPrefix) + error_name(program, error),
                                          lift::ItemKind::Tag);
      return exit.tag == own ? status::kRaise + tag : status::kTrap;
    }
    return status::kTrap;
  }

  /// It is in the globals, and also in the exception if there is one.
  TermList payload(Path& path, const WasmStore& store, const WasmExit& exit,
                   const std::vector<TypeId>& types) {
    TermList leaves;
    for (const TypeId type : types) {
      for (const TypeId leaf : abi::flatten(abi_.program.types, type)) {
        const std::size_t at = leaves.size();
        const auto global =
            module.find_export(abi::payload_global(at, leaf), lift::ItemKind::Global);
        const Term thrown = at < exit.values.size() ? exit.values[at] : nullptr;
        const Term value = leaves.emplace_back(global ? store.globals[*global] : thrown);
        if (value == nullptr) endings.stuck("the module does not show the payload of an error");
        const bool is_whole = value->width == std::max(32U, width_of(leaf)) &&
                              (!exit.tag || (thrown != nullptr && thrown->width == value->width));
        if (!is_whole || (exit.tag && !path.decide(t.equal(value, thrown))))
          endings.halt(status::kTrap);
      }
    }
    return leaves;
  }

  const AbiModule& abi_;
  Boundary& boundary_;
  Bits& constant_end_;
};

std::vector<MemoryLink> links_between(Boundary& boundary, const AbiWorld& world, Term heap,
                                      Term regions) {
  Terms& t = boundary.t;
  std::vector<MemoryLink> links;
  for (std::size_t slot = 0; slot < heap->operands.size(); ++slot) {
    const Term object = heap->at(slot);
    if (object->kind == Kind::Absent || object->at(0)->kind == Kind::Tuple) continue;
    const Term contents = object->at(0), length = object->at(1);
    const TypeId element = id_at<TypeId>(object->at(2)->at(0)->bits);
    const Term size = t.scale(length, boundary.values.layout(element)->stride);
    const auto link = [&](const Location& at) {
      const auto agree = [&](TypeId type, Term count) {
        TermList ours, theirs;
        boundary.values.observe_elements(type, contents, count, ours);
        boundary.values.observe_elements(type, t.shifted(regions->at(at.region), at.offset), count,
                                         theirs);
        Term same = t.truth(true);
        for (std::size_t i = 0; i < ours.size(); ++i)
          same = t.both(same, t.equal(ours[i], theirs[i]));
        return same;
      };
      links.push_back({contents, regions->at(at.region), at.offset, size, agree(element, length),
                       agree(kU8, size)});
    };
    if (slot < boundary.arrays.size()) {
      link(world.location_of(slot));
      continue;
    }
    for (const auto& [at, bytes] : world.made) {
      if (!size->is_constant() || !bytes->is_constant() || size->bits == bytes->bits) link(at);
    }
  }
  return links;
}

bool holds_enum(const TypeTable& types, TypeId id) {
  return types[id].kind == TypeKind::Sum ||
         std::ranges::any_of(types[id].fields,
                             [&](const Field& field) { return holds_enum(types, field.type); });
}

Proof prove_entry(Session& session, const CoreClaim& claim, const AbiModule& abi, std::size_t entry,
                  Bits& constant_end) {
  Terms& t = session.terms;
  Boundary boundary(t, claim.source, entry, abi.store.memories[kStaticRegion], abi.state_address);
  AbiWorld world(abi, boundary, constant_end);
  Comparison comparison{t, boundary.endings, abi.is_between_calls};
  for (const SharedArray& array : std::span(boundary.arrays).first(boundary.first_state)) {
    const Term is_allocated =
        t.both(t.at_most(t.like(abi.top, abi.static_end), array.address),
               t.at_most(t.add(t.resize(array.address, 64), array.size), t.resize(abi.top, 64)));
    // No formula says that every tag is in range, so the solver finds one that is not.
    if (holds_enum(claim.source.types, array.element))
      comparison.if_not_replayed = "it does not model an array of enums as an argument";
    comparison.assumed =
        t.both(comparison.assumed, t.either(t.invert(array.is_active), is_allocated));
  }
  comparison.make_systems = [&](unsigned depth) {
    System module = make_system(t, wasm_machine(world, abi.entries[entry], boundary.leaves, depth));
    const CoreSettings settings{claim.pins, depth, abi.entries_grow_memory ? abi.top : nullptr};
    return std::pair(make_system(t, core_machine(boundary, settings)), std::move(module));
  };
  comparison.links = [&](Term source, Term module) {
    return links_between(boundary, world, source->at(0), module->at(0));
  };
  comparison.replayable = [&](Term formula) { return boundary.replayable(formula, world.image); };
  comparison.refutes = [&](const Model& model) {
    Trial trial;
    try {
      trial = boundary.trial(model);
    } catch (const Refusal&) {
      // The solver's bytes for an array of enums need not be a value.
      return false;
    }
    return claim.refutes(trial);
  };
  return session.compare(comparison);
}

}  // namespace

Proof prove_core(const CoreClaim& claim, const Means& means) {
  Session session(means);
  return session.conclude([&] {
    AbiModule abi(session.terms, claim.source, claim.module);
    abi.check_start_and_allocator(session.solver);
    // A guess, which only falls. Each proof shows that nothing below it is written.
    for (Bits constant_end = claim.source.state.empty() ? abi.static_end : abi.state_address;;) {
      try {
        Proof weakest;
        for (std::size_t entry = 0;
             entry < abi.entries.size() && weakest.verdict != Verdict::Refuted; ++entry) {
          Proof proof;
          try {
            proof = prove_entry(session, claim, abi, entry, constant_end);
          } catch (const Undecided& undecided) {
            proof = {.verdict = session.samples_refute() ? Verdict::Refuted : Verdict::Unknown,
                     .cause = undecided.what()};
          }
          proof.is_inductive = weakest.is_inductive = proof.is_inductive || weakest.is_inductive;
          if (proof.verdict > weakest.verdict ||
              (proof.verdict == weakest.verdict && proof.trips < weakest.trips))
            weakest = proof;
        }
        return weakest;
      } catch (const FewerConstants&) {
        continue;
      }
    }
  });
}

}  // namespace stagecraft::prove
