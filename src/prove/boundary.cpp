#include "prove/boundary.h"

#include "core/analysis.h"
#include "core/state.h"

namespace stagecraft::prove {
namespace {

constexpr std::uint64_t kMostTrialSteps = 10'000'000;

Bits value_in(const Model& model, Term term) {
  const auto found = model.find(term);
  return found == model.end() ? 0 : found->second;
}

/// The nearest that a HostScript can give.
std::int64_t as_reply(TypeId type, Bits bits) {
  if (type == kBool) return bits != 0 ? 1 : 0;
  if (is_float(type)) bits = apply_scalar(Op::Cast, Mode::Saturating, type, kI64, bits, 0).bits;
  return static_cast<std::int64_t>(normalize(type, bits));
}

}  // namespace

Boundary::Boundary(Terms& terms, const Program& source, std::size_t position, Term own_memory,
                   Bits state_address)
    : t(terms),
      program(source),
      entry(entries_of(source)[position]),
      position_(position),
      own_memory_(own_memory) {
  for (const TypeId type : parameter_types(program.functions[entry.function]))
    arguments.push_back(
        values.assemble(type, std::bind_front(&Boundary::next_input, this), are_valid));
  first_state = arrays.size();
  const StateLayout layout = lay_out_state(program);
  for (std::size_t i = 0; i < program.state.size(); ++i) {
    const TypeId type = program.state[i].initial.type();
    const bool is_array = program.types[type].kind == TypeKind::Array;
    const Term address = t.number(32, state_address + layout.offsets[i]);
    arrays.push_back({is_array ? program.types[type].element : type, address,
                      t.number(32, is_array ? program.state[i].length : 1),
                      t.number(64, layout.sizes[i]), t.shifted(own_memory, address), t.truth(true),
                      true});
    if (values.layout(arrays.back().element) == nullptr)
      throw Undecided("it does not model state in the heap");
  }

  TermList seen{nullptr};
  observe_memories(TermList(arrays.size(), t.zeros()), seen);
  const std::size_t errors = std::max<std::size_t>(
      program.types[program.error_type].constructors.size(), index_of(ErrorTag::FirstUser));
  for (Bits code = status::kReturn; code < status::kRaise + errors; ++code) {
    TermList all = seen;
    for (const TypeId type : outcome_types(code)) values.observe(type, nullptr, {}, all);
    endings.make_room(all.size());
  }
}

Term Boundary::next_input(TypeId type, Term is_active) {
  if (is_leaf(type)) {
    const Term raw = leaves.emplace_back(t.variable(std::max(32U, width_of(type))));
    const Term accepted = values.accept(type, raw);
    if (!is_scalar(type)) throw Undecided("it does not model cells that the host sees");
    are_normal_ =
        t.both(are_normal_, t.equal(raw, t.resize(accepted, raw->width, is_signed(type))));
    return accepted;
  }
  const Type& described = program.types[type];
  const abi::ElementLayout* layout = values.layout(described.element);
  if (layout == nullptr)
    throw Undecided("it does not model arrays of arrays or cells that the host sees");
  const Term address = leaves.emplace_back(t.variable(32, kInput | kAddress));
  const Term count = leaves.emplace_back(t.variable(32));
  const Term length = t.ite(is_active, count, t.like(count, 0));
  arrays.push_back({described.element, address, length,
                    t.scale(t.resize(length, 64), layout->stride), t.variable(0), is_active,
                    described.mutability == Mutability::Unique});
  return values.array(t.label(arrays.size() - 1), count);
}

std::vector<TypeId> Boundary::outcome_types(Bits code) const {
  if (code == status::kReturn) return {program.functions[entry.function].result};
  if (code == status::kRaise + index_of(ErrorTag::Host)) return {kHostError};
  std::vector<TypeId> types;
  if (code < status::kRaise + index_of(ErrorTag::FirstUser) || code >= status::kTrap) return types;
  for (const Field& field :
       program.types.fields(program.error_type, static_cast<std::uint32_t>(code - status::kRaise)))
    types.push_back(field.type);
  return types;
}

void Boundary::observe_memories(const TermList& memories, TermList& seen) {
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (arrays[i].is_writable)
      values.observe_elements(arrays[i].element, memories[i], arrays[i].length, seen);
  }
}

void Boundary::halt(Bits code, Term outcome, const Values::Storage& storage, const HostLog& log,
                    const TermList& memories, Term has_strayed) {
  TermList seen{log.trace};
  observe_memories(memories, seen);
  std::size_t index = 0;
  for (const TypeId type : outcome_types(code))
    values.observe(type, outcome->at(index++), storage, seen);
  endings.halt(code, seen, has_strayed);
}

Term Boundary::call_host(HostLog& log, std::uint32_t import, const TermList& passed,
                         const Values::Storage& storage) {
  TermList seen;
  for (std::size_t i = 0; i < passed.size(); ++i)
    values.observe(program.imports[import].parameters[i], passed[i], storage, seen);
  return log.add(t, import, seen);
}

TermList Boundary::replayable(Term formula, Term image) {
  Term is_new = t.both(are_normal_, are_valid);
  Term zeros_beyond = t.truth(true);
  for (const Term input : inputs_of(formula)) {
    if (input->kind != Kind::Load) continue;
    const Term address = input->at(1);
    if (input->at(0) == own_memory_)
      is_new = t.both(is_new, t.equal(input, t.load(image, address, input->width)));
    const auto array = std::ranges::find(arrays, input->at(0), &SharedArray::initial);
    for (unsigned byte = 0; array != arrays.end() && byte < input->width / 8U; ++byte) {
      const Term is_inside = t.below(t.resize(t.add(address, byte), 64), array->size);
      zeros_beyond = t.both(
          zeros_beyond, t.either(is_inside, t.invert(t.nonzero(t.extract(input, 8 * byte, 8)))));
    }
  }
  TermList conditions;
  for (const Bits longest : {Bits{128}, Bits{4096}, Bits{1} << 20}) {
    Term condition = t.both(is_new, zeros_beyond);
    for (const SharedArray& array : std::span(arrays).first(first_state))
      condition = t.both(condition, t.at_most(array.length, t.number(32, longest)));
    if (conditions.empty() || conditions.back() != condition) conditions.push_back(condition);
  }
  return conditions;
}

Bytes bytes_in_model(const Model& model, const std::function<bool(Term)>& is_wanted, Bits first,
                     Bits count) {
  Bytes bytes(count);
  for (const auto& [term, value] : model) {
    if (term->kind != Kind::Load || !model.contains(term->at(1)) || !is_wanted(term->at(0)))
      continue;
    for (unsigned byte = 0; byte < term->width / 8U; ++byte) {
      const Bits at = (model.at(term->at(1)) + byte - first) & ones(32);
      if (at < count) bytes[at] = static_cast<std::uint8_t>(value >> 8 * byte);
    }
  }
  return bytes;
}

Trial Boundary::trial(const Model& model) {
  const TypeTable& types = program.types;
  Trial trial{.entry = position_};
  std::vector<Bits> given;
  for (const Term leaf : leaves) {
    const auto array = std::ranges::find(arrays, leaf, &SharedArray::address);
    given.push_back(array == arrays.end() ? value_in(model, leaf)
                                          : static_cast<Bits>(array - arrays.begin()));
  }
  const abi::FetchArray fetch = [&](TypeId type, std::uint32_t array, std::uint32_t length) {
    const auto is_own = [&](Term memory) { return memory == arrays[array].initial; };
    const Bits size = Bits{length} * values.layout(arrays[array].element)->stride;
    return abi::decode_array(types, type, length, bytes_in_model(model, is_own, 0, size));
  };
  std::span rest(given);
  for (const TypeId type : parameter_types(program.functions[entry.function])) {
    trial.arguments.push_back(abi::unflatten_value(types, type, rest, fetch));
    rest = rest.subspan(abi::flatten(types, type).size());
  }

  // A script lists replies in the order in which they are taken, which only a run can tell.
  std::map<Bits, Bits> replies;
  for (const auto& [term, value] : model) {
    if (term->kind != Kind::Apply || term->bits == kEventFunction) continue;
    if (term->bits == kReplyFunction) replies[value_in(model, term->at(0))] |= value;
    if (term->bits == kThrowsFunction && value != 0)
      trial.host.throwing_calls.push_back(value_in(model, term->at(0)));
  }
  std::ranges::sort(trial.host.throwing_calls);
  Bits calls = 0;
  std::vector<std::int64_t> next;
  const auto prepare = [&](const HostEvent& event) {
    const Bits call = calls++;
    const Import& import = *std::ranges::find(program.imports, event.import, &Import::name);
    next.clear();
    for (std::size_t i = 0; i < event.arguments.size(); ++i) {
      const Type& type = types[import.parameters[i]];
      if (type.mutability != Mutability::Unique || !is_packable(type.element)) continue;
      const auto is_written = [&](Term memory) {
        return memory->kind == Kind::Given && memory->bits == i &&
               value_in(model, memory->at(0)) == call;
      };
      const unsigned size = byte_width(type.element);
      const Bytes bytes = bytes_in_model(model, is_written, 0, size * event.arguments[i].length());
      for (std::size_t at = 0; at < bytes.size(); at += size)
        next.push_back(as_reply(type.element, load_scalar(type.element, &bytes[at], false)));
    }
    if (import.result != kUnit) next.push_back(as_reply(import.result, replies[call]));
    return true;
  };
  const auto take = [&] {
    trial.host.replies.insert(trial.host.replies.end(), next.begin(), next.end());
    return std::exchange(next, {});
  };
  if (program.imports.empty()) return trial;
  evaluate(program, entry.function, trial.arguments, {.steps = kMostTrialSteps}, trial.host,
           {take, prepare});
  std::erase_if(trial.host.throwing_calls, [&](Bits call) { return call >= calls; });
  return trial;
}

}  // namespace stagecraft::prove
