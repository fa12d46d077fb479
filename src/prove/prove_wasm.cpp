// The claim about an interpreter that came as Wasm: the new export against the old one.
//
// Both start from any memory that has the constants, and from any globals. The frames of the call
// are a region of their own, since specializing moves them. An address is in it if it is made from
// the stack pointer, so none such may get out.
#include "core/text.h"
#include "prove/boundary.h"
#include "prove/compare.h"
#include "prove/wasm_machine.h"

namespace stagecraft::prove {
namespace {

constexpr std::size_t kSharedRegion = 0, kFrameRegion = 1;
constexpr Bits kMostFrameBytes = 1 << 24, kWidestTable = 1 << 16, kLongestBuffer = 1 << 16;

constexpr std::uint8_t kStackAlignmentBits = 4;

/// What both sides start from.
struct SharedStart {
  Term memory = nullptr;
  Term pages = nullptr;
  Term stack_top = nullptr;
  Term position = nullptr;  ///< Any address.
  TermList globals{};       ///< The source's.
};

class LinkedWorld : public World {
 public:
  LinkedWorld(Terms& terms, Endings& own, const WasmClaim& claim, const WasmSide& side,
              const SharedStart& start, Term data)
      : World(terms, own, side.module), source_(claim.source.module), start_(start) {
    initial = {{start.memory, t.variable(0)},
               start.globals,
               start.pages,
               HostLog::empty(t),
               t.truth(false)};
    for (const lift::WasmGlobal& added : std::span(module.globals).subspan(start.globals.size())) {
      const unsigned width = width_of(added.type);
      initial.globals.push_back(width == 0 ? t.absent() : t.variable(width));
    }
    for (const ConstantMemory& each : claim.constants)
      constants.emplace_back(each.address, each.address + each.bytes.size());
    image = data;
    table = side.table;
    chooses_nans = can_grow = false;
    is_interpreter = true;
  }

  Location locate(Path& path, WasmStore& store, const Access& access) override {
    if (base_of(access.address) == start_.stack_top) {
      const Term offset =
          t.add(t.sub(access.address, start_.stack_top), access.offset + kMostFrameBytes);
      const Term is_inside =
          t.at_most(t.add(t.resize(offset, 64), access.size), t.number(64, kMostFrameBytes));
      store.has_strayed = t.either(store.has_strayed, t.invert(is_inside));
      return {kFrameRegion, offset};
    }
    require_no_frames({access.address});
    const Term start = t.add(t.resize(access.address, 64), access.offset),
               end = t.add(start, access.size);
    const bool is_always_there = end->high <= source_.memory->limits.initial * kPageBytes ||
                                 std::ranges::any_of(constants, [&](const auto& range) {
                                   return end->high <= range.second;
                                 });
    if (!is_always_there &&
        !path.decide(t.at_most(end, t.scale(t.resize(store.pages, 64), kPageBytes))))
      finish(path, store, {WasmExit::Way::Trapped});
    return {kSharedRegion, t.resize(start, 32)};
  }

  /// The memory has the constants too, so knowing them is only a help, and for any pointer none.
  Term view(Path& path, const WasmStore& store, const Location& location, Term size) override {
    const Term address = location.offset;
    const bool is_anchored =
        address->kind == Kind::Sum && std::ranges::any_of(constants, [&](const auto& range) {
          return address->bits >= range.first && address->bits < range.second;
        });
    const bool may_be_constant =
        !address->has(kInput) || is_anchored || address->high - address->low < kWidestTable;
    return may_be_constant ? World::view(path, store, location, size)
                           : store.memories[location.region];
  }

  WasmExit call_import(Path& path, WasmStore& store, std::uint32_t function,
                       const TermList& arguments) override {
    const lift::WasmImport& import = *module.import_of(function);
    const auto known = std::ranges::find_if(source_.imports, [&](const lift::WasmImport& each) {
      return each.module == import.module && each.field == import.field &&
             each.kind == import.kind && source_.type_of(each.index) == module.type_of(function);
    });
    if (known == source_.imports.end())
      endings.stuck("the module calls " + printable_name(import.field) +
                    ", which the source does not import");
    const Term call = store.log.add(t, known->index, observe(store, arguments));
    // The host may write memory, make it grow, and call back.
    store.memories[kSharedRegion] = t.make(Kind::Given, 0, 0, {call});
    const Term more = t.apply(kThrowsFunction + 1, 32, {call});
    store.pages =
        t.ite(t.both(t.below(store.pages, more), t.at_most(more, t.like(more, lift::kMaxPages))),
              more, store.pages);
    for (std::size_t i = 0; i < start_.globals.size(); ++i) {
      if (is_shared(i))
        store.globals[i] = t.apply(kThrowsFunction + 2 + i, store.globals[i]->width, {call});
    }
    if (path.decide(t.apply(kThrowsFunction, 1, {call}))) return {WasmExit::Way::Threw, {call}};
    const std::vector<lift::ValueType>& results = module.type_of(function).results;
    if (results.empty()) return {};
    if (results.size() > 1 || !lift::is_number(results[0]))
      endings.unmodelled("an import that gives more than a number");
    return {.values = {t.apply(kReplyFunction, width_of(results[0]), {call})}};
  }

  void finish(Path&, WasmStore& store, const WasmExit& exit) override {
    if (exit.tag) endings.unmodelled("an exception that leaves the module");
    TermList seen = observe(store, exit.values);
    seen.insert(seen.begin(), store.log.trace);
    const bool has_returned = exit.way == WasmExit::Way::Returned;
    if (has_returned && source_.stack_pointer)
      seen.push_back(t.sub(store.globals[*source_.stack_pointer], start_.stack_top));
    endings.halt(has_returned                       ? status::kReturn
                 : exit.way == WasmExit::Way::Threw ? status::kRaise
                                                    : status::kTrap,
                 seen, store.has_strayed);
  }

 private:
  bool is_shared(std::size_t global) const {
    return source_.globals[global].is_mutable && global != source_.stack_pointer &&
           start_.globals[global]->width != 0;
  }

  void require_no_frames(const TermList& terms) {
    if (std::ranges::any_of(terms, [](Term each) { return each->has(kAddress); }))
      endings.unmodelled("an address in a frame that the host is shown, or that it cannot follow");
  }

  TermList observe(const WasmStore& store, TermList seen) {
    if (std::ranges::count(seen, 0, &Node::width) > 0)
      endings.unmodelled("references that the host sees");
    for (std::size_t i = 0; i < start_.globals.size(); ++i) {
      if (is_shared(i)) seen.push_back(store.globals[i]);
    }
    require_no_frames(seen);
    require_no_frames({store.memories[kSharedRegion]});
    seen.push_back(t.load(store.memories[kSharedRegion], start_.position, 8));
    return seen;
  }

  const lift::Module& source_;
  const SharedStart& start_;
};

/// Gives the memory of a new instance, once both are seen to start alike.
Bytes common_image(const WasmClaim& claim) {
  const lift::Module &source = claim.source.module, &output = claim.output.module;
  Bytes image = initial_memory(source), found = initial_memory(output);
  for (const ConstantMemory& each : claim.constants) {
    image.resize(std::max(image.size(), each.address + each.bytes.size()));
    std::ranges::copy(each.bytes, image.begin() + each.address);
  }
  image.resize(std::max(image.size(), found.size()));
  found.resize(image.size());
  bool is_alike = image == found && output.globals.size() >= source.globals.size() &&
                  source.memory.has_value() == output.memory.has_value();
  for (std::size_t i = 0; is_alike && i < source.globals.size(); ++i) {
    const lift::WasmGlobal &ours = source.globals[i], &theirs = output.globals[i];
    const Bits first = ours.initial ? ours.initial->bits : 0,
               now = theirs.initial ? theirs.initial->bits : 0;
    // Static bytes may have taken the top of the stack.
    const bool has_moved = i == source.stack_pointer && now < first &&
                           std::ranges::count(claim.constants, now, &ConstantMemory::address) > 0;
    is_alike = ours.type == theirs.type && ours.initial.has_value() == theirs.initial.has_value() &&
               (first == now || has_moved) && ours.is_mutable == theirs.is_mutable;
  }
  if (const auto pointer = source.stack_pointer;
      is_alike && pointer && output.globals[*pointer].initial)
    is_alike = (output.globals[*pointer].initial->bits & ones(kStackAlignmentBits)) == 0;
  if (!is_alike) throw Undecided("the module starts with other memory or globals than the source");
  if (source.start || output.start) throw Undecided("it does not model a start function");
  return image;
}

/// A parameter that loads start from is given a buffer, since a replay cannot write elsewhere.
class WasmReplay {
 public:
  WasmReplay(Terms& terms, const WasmClaim& claim, const SharedStart& start,
             const TermList& parameters, Term image)
      : t_(terms), claim_(claim), start_(start), parameters_(parameters), image_(image) {}

  TermList replayable(Term formula) {
    const auto& memory = claim_.output.module.memory;
    Bits pages = memory ? memory->limits.initial : 0;
    Term condition = t_.truth(true);
    pointers_.clear();
    for (const Term input : inputs_of(formula)) {
      if (input->kind == Kind::Apply && input->bits == kThrowsFunction)
        condition = t_.both(condition, t_.invert(input));
      if (input->kind != Kind::Load || input->at(0) != start_.memory) continue;
      const Term address = input->at(1);
      const TermList addends = address->kind == Kind::Sum ? address->operands : TermList{address};
      const auto pointer = std::ranges::find_first_of(parameters_, addends);
      if (pointer != parameters_.end() && lift::host_can_reach_memory(claim_.output.module)) {
        pointers_[static_cast<std::size_t>(pointer - parameters_.begin())] = 0;
      } else {
        condition = t_.both(condition, t_.equal(input, t_.load(image_, address, input->width)));
      }
    }
    for (auto& [index, address] : pointers_) {
      address = pages++ * kPageBytes;
      condition = t_.both(condition, t_.equal(parameters_[index], t_.number(32, address)));
    }
    condition = t_.both(condition, t_.equal(start_.pages, t_.number(32, pages)));
    for (std::size_t i = 0; i < start_.globals.size(); ++i) {
      const auto& initial = claim_.output.module.globals[i].initial;
      if (initial && start_.globals[i]->width != 0 && start_.globals[i] != start_.stack_top)
        condition = t_.both(condition,
                            t_.equal(start_.globals[i], t_.like(start_.globals[i], initial->bits)));
    }
    return {condition};
  }

  bool refutes(const Model& model) const {
    WasmTrial trial;
    for (const Term parameter : parameters_)
      trial.arguments.push_back(model.contains(parameter) ? model.at(parameter) : 0);
    for (const auto& [index, address] : pointers_) {
      Bytes bytes = bytes_in_model(
          model, [&](Term memory) { return memory == start_.memory; }, address, kLongestBuffer - 1);
      while (!bytes.empty() && bytes.back() == 0) bytes.pop_back();
      trial.buffers[index] = std::move(bytes);
    }
    std::map<Bits, Bits> replies;
    for (const auto& [term, value] : model) {
      if (term->kind == Kind::Apply && term->bits == kReplyFunction)
        replies[model.at(term->at(0))] = value;
    }
    for (const auto& [call, reply] : replies)
      trial.replies.push_back(static_cast<std::int64_t>(reply));
    return claim_.refutes(trial);
  }

 private:
  Terms& t_;
  const WasmClaim& claim_;
  const SharedStart& start_;
  const TermList& parameters_;
  Term image_;
  std::map<std::size_t, Bits> pointers_;
};

Proof prove_export(Session& session, const WasmClaim& claim) {
  Terms& t = session.terms;
  const lift::Module &source = claim.source.module, &output = claim.output.module;
  lift::FunctionType wanted{.results = source.type_of(claim.source.function).results};
  TermList all, dynamic;
  for (const lift::ValueType type : source.type_of(claim.source.function).parameters) {
    if (!lift::is_number(type))
      throw Undecided("it does not model vectors or references that the host gives");
    const std::optional<Bits> known = claim.statics[all.size()];
    all.push_back(known ? t.number(width_of(type), *known)
                        : dynamic.emplace_back(t.variable(width_of(type))));
    if (!known) wanted.parameters.push_back(type);
  }
  if (output.type_of(claim.output.function) != wanted)
    refuse_abi(output, "the new export has another type than the bundle's");
  const Term image = t.data(common_image(claim));

  SharedStart start{t.variable(0), t.variable(32),
                    t.variable(32, kInput | kAddress, kStackAlignmentBits), t.variable(32)};
  for (const lift::WasmGlobal& global : source.globals) {
    const unsigned width = width_of(global.type);
    const bool is_fixed = !global.is_mutable && global.initial && global.initial->number();
    start.globals.push_back(start.globals.size() == source.stack_pointer ? start.stack_top
                            : width == 0                                 ? t.absent()
                            : is_fixed ? t.number(width, global.initial->bits)
                                       : t.variable(width));
  }
  const Bits pages = output.memory ? output.memory->limits.initial : 0;
  const auto is_outside = [&](const ConstantMemory& each) {
    return each.address + each.bytes.size() > pages * kPageBytes;
  };
  if ((source.memory && pages < source.memory->limits.initial) ||
      std::ranges::any_of(claim.constants, is_outside))
    throw Undecided("the module starts with less memory than the source");
  Endings endings(t, 4 + wanted.results.size() + source.globals.size());
  LinkedWorld ours(t, endings, claim, claim.source, start, image),
      theirs(t, endings, claim, claim.output, start, image);
  WasmReplay replay(t, claim, start, dynamic, image);

  Comparison comparison{t, endings,
                        t.both(t.at_most(t.number(32, pages), start.pages),
                               t.at_most(start.pages, t.number(32, lift::kMaxPages)))};
  comparison.make_systems = [&](unsigned depth) {
    System before = make_system(t, wasm_machine(ours, claim.source.function, all, depth));
    return std::pair(std::move(before),
                     make_system(t, wasm_machine(theirs, claim.output.function, dynamic, depth)));
  };
  comparison.links = [&](Term before, Term after) {
    const Term one = before->at(0)->at(kSharedRegion), other = after->at(0)->at(kSharedRegion);
    const Term same = t.equal(t.load(one, start.position, 8), t.load(other, start.position, 8));
    return std::vector<MemoryLink>{
        {one, other, t.number(32, 0), t.number(32, ones(32)), same, same}};
  };
  comparison.replayable = std::bind_front(&WasmReplay::replayable, &replay);
  comparison.refutes = std::bind_front(&WasmReplay::refutes, &replay);
  return session.compare(comparison);
}

}  // namespace

Proof prove_wasm(const WasmClaim& claim, const Means& means) {
  Session session(means);
  return session.conclude([&] { return prove_export(session, claim); });
}

}  // namespace stagecraft::prove
