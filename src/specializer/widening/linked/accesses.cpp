#include "specializer/widening/linked/accesses.h"

#include <fmt/core.h>

#include <algorithm>

#include "specializer/widening/emit.h"
#include "specializer/widening/linked/addresses.h"
#include "specializer/widening/linked/guest_search.h"
#include "specializer/widening/refusals.h"

namespace stagecraft::widening {
namespace {

/// What is remembered of the memory behind a pointer.
constexpr std::uint32_t kPointeeBytes = 1 << 24;

/// The offsets that an access may touch.
struct Target {
  std::uint32_t region = kAbsolute;
  std::uint64_t first = 0;
  std::uint64_t end = 0;
  bool is_exact = false;   ///< It touches all of them.
  bool is_inside = false;  ///< If not, it may touch other regions too.
  bool may_reach_registers = false;

  Word word() const { return {region, static_cast<std::uint32_t>(first)}; }
};

Memory& edit_memory(Path& path) {
  Heap& heap = unshare(path.heap);
  heap.may_have_holes = true;
  return heap.memory;
}

Target locate(const Attempt& attempt, const Path& path, const Partial& address,
              std::uint64_t offset, const Extent& size) {
  const std::uint32_t region = region_of(attempt, address);
  Extent start{address.bits, address.bits};
  if (address.is_hole()) {
    const LocalId hole = address.local();
    start =
        extent_of(attempt, path.block,
                  Operand::local(region == kAbsolute ? hole : attempt.tracking.note(hole).offset));
  } else if (region != kAbsolute) {
    start.low = start.high = Word::of(address).offset;
  }
  Target target{region, start.low + offset, start.high + offset + size.high};
  const Window* window = path.heap->memory.find(region);
  const std::uint64_t length = window != nullptr ? window->size() : UINT32_MAX;
  target.is_inside = target.end <= length;
  target.is_exact = target.is_inside && !address.is_hole() && size.low == size.high;
  // An index that can reach past the end can also wrap round to the start.
  if (!target.is_inside) target = {region, 0, length};
  target.may_reach_registers = may_reach_registers(attempt, address);
  return target;
}

const Window& window_at(const Path& path, const Target& target) {
  static const Window absolute;
  const Window* window = path.heap->memory.find(target.region);
  return window != nullptr ? *window : absolute;
}

/// Emits the Peek, or with a value the Poke. Offsets into a region go into the instruction.
Partial emit_access(Attempt& attempt, const Path& path, Partial address, std::uint32_t offset,
                    const Target& target, TypeId type, const std::optional<Operand>& stored) {
  const Window& window = window_at(path, target);
  const bool is_valid = target.is_inside && window.kind() != RegionKind::Pointee;
  if (is_valid && target.is_exact) {
    address = window.base;
    offset = target.word().offset;
  }
  const DraftInstruction access{.op = stored ? Op::Poke : Op::Peek,
                                .mode = is_valid ? Mode::Wrapping : Mode::Checked,
                                .is_removable = is_valid && !stored,
                                .index = offset};
  const Operand place = borrow(attempt, path, address);
  if (stored) return emit_extra(attempt, path, access, kUnit, {place, *stored});
  const Partial loaded = emit_extra(attempt, path, access, type, {place});
  if (target.is_exact) attempt.tracking.edit_note(loaded.local()).word = target.word();
  return loaded;
}

bool is_private_frame(const Window& window) {
  return window.is_private && window.kind() == RegionKind::Frame;
}

void note_read(Attempt& attempt, const Path& path, const Target& target) {
  if (is_private_frame(window_at(path, target)))
    attempt.tracking.frame_reads[target.region].emplace_back(target.first, target.end);
}

/// Of the instruction that was emitted last.
void note_store(Attempt& attempt, const Path& path, const Target& target) {
  if (!target.is_exact || !is_private_frame(window_at(path, target))) return;
  attempt.tracking.frame_stores.push_back(
      {static_cast<std::uint32_t>(attempt.draft.instructions.size() - 1), target.word(),
       static_cast<std::uint32_t>(target.end - target.first)});
}

/// Forgets what a write to the target may change.
void disturb(Attempt& attempt, Path& path, const Target& target) {
  const Window& own = window_at(path, target);
  const bool is_public = !own.is_private;
  const bool overruns_frame = !target.is_inside && own.kind() == RegionKind::Frame;
  std::vector<Doubt> pinned;
  for (const Word& word : attempt.job.findings.words) {
    const Partial value = path.heap->memory.fact(word);
    if (!is_unset(value) && !value.is_hole() && !path.heap->memory.is_lost &&
        !(target.is_exact && word.region == target.region)) {
      pinned.push_back({word, value});
    }
  }
  Memory& memory = edit_memory(path);
  for (Window& window : memory.windows) {
    if (window.region == target.region) {
      window.erase(target.first, target.end);
    } else if (window.region == kRegisters ? target.may_reach_registers
               : window.is_private         ? overruns_frame && window.kind() == RegionKind::Frame
                                           : is_public || overruns_frame) {
      window.clear();
    }
  }
  for (const Doubt& doubt : pinned) {
    if (is_unset(memory.fact(doubt.word))) attempt.tracking.doubts.push_back(doubt);
  }
}

/// A part of a wider fact, or the same bits under another type.
Partial converted(Attempt& attempt, const Path& path, const Partial& fact, TypeId type) {
  if (!fact.is_hole() || byte_width(fact.type) < byte_width(type)) return Partial::unset();
  Partial value = fact;
  const auto convert = [&](Op op, TypeId to) {
    if (value.type != to) value = emit_pure(attempt, path, op, to, {Operand::local(value.local())});
  };
  if (fact.type == kF64) convert(Op::Reinterpret, kU64);
  convert(Op::Cast, type == kF64 ? kU64 : type);
  convert(Op::Reinterpret, type);
  return value;
}

Partial from_bits(const Step& step, Bits bits) {
  const TypeId type = step.result_type();
  if (!is_nan(type, bits)) return Partial::known(type, normalize(type, bits));
  return emit_pure(step.attempt, step.path, Op::Reinterpret, type, {Operand::literal(kU64, bits)});
}

Partial read_buffer(const Step& step, const Window& buffer, const Target& target) {
  Attempt& attempt = step.attempt;
  if (!target.is_exact) {
    refuse("ReadPastBuffer",
           fmt::format("the interpreter reads outside a buffer of {} bytes", buffer.size()),
           attempt.job.source.debug.place(step.instruction.origin),
           "end the guest with an instruction that stops, or give the interpreter its length");
  }
  Bits bits = 0;
  for (std::uint64_t at = target.end; at-- > target.first;)
    bits = bits << 8 | attempt.store.element(buffer.contents, static_cast<std::uint32_t>(at)).bits;
  return from_bits(step, bits);
}

Partial peek(const Step& step) {
  Attempt& attempt = step.attempt;
  const TypeId type = step.result_type();
  const Partial address = step.operands[0];
  const std::uint32_t offset = step.instruction.index;
  if (address.is_known()) {
    if (const std::optional<Bits> bits = read_constant(step, address.bits + offset))
      return from_bits(step, *bits);
  }
  const bool reads_guest = address.is_hole() && may_read_guest(step);
  const Target target =
      locate(attempt, step.path, address, offset, {byte_width(type), byte_width(type)});
  const Window& window = window_at(step.path, target);
  const bool is_buffer = !is_unset(window.contents);
  if (is_buffer && !address.is_hole()) return read_buffer(step, window, target);
  if (target.is_exact) {
    const Word word = target.word();
    Partial value = window.read(word.offset, type);
    if (is_unset(value)) value = converted(attempt, step.path, window.facts.get(word.offset), type);
    if (!is_unset(value)) return value;
  }
  if (window.kind() == RegionKind::Virtual) {
    refuse("RegisterUnset", "a register or specialization global is read without a known writer",
           attempt.job.source.debug.place(step.instruction.origin),
           "write each register on every path before reading it, and give each global a value");
  }
  note_read(attempt, step.path, target);
  const Partial loaded = emit_access(attempt, step.path, address, offset, target, type, {});
  attempt.draft.locals[loaded.local()] = {
      .type = type, .origin = step.instruction.origin, .cause = Cause::Loaded};
  if (reads_guest || is_buffer) attempt.tracking.guest_reads.insert(loaded.local());
  if (target.is_exact)
    edit_memory(step.path).open({.region = target.region}).write(target.word().offset, loaded);
  return loaded;
}

void poke(const Step& step) {
  Attempt& attempt = step.attempt;
  const Partial address = step.operands[0];
  const Partial value = step.operands[1];
  const unsigned width = byte_width(value.type);
  const Target target = locate(attempt, step.path, address, step.instruction.index, {width, width});
  const Window& window = window_at(step.path, target);
  note_store_of_pc(step, target.is_exact ? std::optional(target.word()) : std::nullopt);
  if (target.is_exact && same(window.read(target.word().offset, value.type), value)) return;
  if (window.kind() != RegionKind::Virtual) {
    const Operand stored = borrow(attempt, step.path, hand_over(attempt, step.path, value));
    emit_access(attempt, step.path, address, step.instruction.index, target, value.type, stored);
    note_store(attempt, step.path, target);
  }
  if (!target.is_exact || !window.is_private) disturb(attempt, step.path, target);
  if (target.is_exact)
    edit_memory(step.path).open({.region = target.region}).write(target.word().offset, value);
}

void write_in_bulk(const Step& step, const Foreign& foreign) {
  Attempt& attempt = step.attempt;
  const std::span<Partial> in = step.operands;
  const Operand count = materialize(attempt, step.path, in[2], {});
  const Extent size = extent_of(attempt, step.path.block, count);
  const Target target = locate(attempt, step.path, in[0], 0, size);
  if (foreign.effect == Foreign::Effect::Copies)
    note_read(attempt, step.path, locate(attempt, step.path, in[1], 0, size));
  const Operand to = borrow(attempt, step.path, in[0]);
  const Operand from = borrow(attempt, step.path, in[1]);
  emit_extra(attempt, step.path, {.op = Op::Foreign, .index = step.instruction.index},
             step.result_type(), {to, from, count});
  if (is_guest_address(attempt, in[1]) && foreign.effect == Foreign::Effect::Copies)
    attempt.tracking.guest_reads.insert(attempt.draft.instructions.back().result);
  const bool is_fill = foreign.effect == Foreign::Effect::Fills;
  if (is_fill) note_store(attempt, step.path, target);
  disturb(attempt, step.path, target);
  if (is_fill && target.is_exact && in[1].is_known() &&
      size.high <= attempt.job.allowances.remembered_fill) {
    edit_memory(step.path)
        .open({.region = target.region})
        .fill(target.word().offset, static_cast<std::uint32_t>(size.high),
              static_cast<std::uint8_t>(in[1].bits));
  }
}

Folded run_foreign(const Step& step) {
  Attempt& attempt = step.attempt;
  const Foreign& foreign = attempt.job.source.linkage->foreigns[step.instruction.index];
  if (foreign.effect == Foreign::Effect::Fills || foreign.effect == Foreign::Effect::Copies) {
    write_in_bulk(step, foreign);
    return Folded::done(step.result_type() == kUnit ? Partial{} : step.operands[0]);
  }
  if (foreign.effect == Foreign::Effect::Stack) {
    emit_extra(attempt, step.path, {.op = Op::Foreign, .index = step.instruction.index}, kUnit,
               {borrow(attempt, step.path, step.operands[0])});
    return Folded::done();
  }
  if (!foreign.is_call()) return {};
  pass_to_callee(attempt, step.path, step.operands);
  ++attempt.speculation.now.calls;
  // The instruction is the next to get a local.
  if (!attempt.job.is_annotated && !step.path.heap->memory.is_lost &&
      std::ranges::any_of(step.operands,
                          [&](const Partial& value) { return is_guest_address(attempt, value); })) {
    attempt.tracking.guest_reads.insert(id_at<LocalId>(attempt.draft.locals.size()));
  }
  return {};
}

Partial start_region(const Step& step, std::uint32_t region, const Partial& start, Bits size,
                     const Partial& contents = Partial::unset()) {
  Attempt& attempt = step.attempt;
  const Local& local = step.frame.plan.function.locals[step.instruction.result];
  attempt.tracking.region_starts.try_emplace(region,
                                             DraftLocal{kU32, local.name, step.instruction.origin});
  const Partial base = hand_over(attempt, step.path, start);
  const Elements nothing(static_cast<std::uint32_t>(size), Partial::unset());
  Memory& memory = edit_memory(step.path);
  Window& window = memory.open({.region = region, .facts = nothing, .contents = contents});
  const RegionKind kind = window.kind();
  if (kind == RegionKind::Frame || window.size() != size) window.facts = nothing;
  window.base = base;
  window.is_private =
      kind == RegionKind::Frame
          ? !memory.is_lost && !attempt.job.placement.is_in_memory(site_of_region(region), false)
          : kind != RegionKind::Pointee;
  // Registers start again after a call, and what lives across a call is spilled anyway.
  if (kind == RegionKind::Registers) {
    Window(window).for_each([&](std::uint32_t offset, const Partial& fact) {
      if (fact.is_hole()) window.facts.set(offset, Partial::unset());
    });
  }
  return Word{region, 0}.address();
}

Bits known_size(const Step& step) {
  const Partial size = as_number(step.attempt, step.path, step.operands[1]);
  if (size.is_hole())
    refuse_not_static(step.attempt, size, step.instruction.origin, "the size of the registers");
  return size.bits;
}

void forget(const Step& step) {
  const Extent size =
      extent_of(step.attempt, step.path.block, borrow(step.attempt, step.path, step.operands[1]));
  const Partial& start = step.operands[0];
  const std::uint32_t region = region_of(step.attempt, start);
  if (step.path.heap->memory.find(kRegisters) == nullptr) return;
  const bool is_known = region == kRegisters && !start.is_hole();
  const std::uint64_t first = is_known ? Word::of(start).offset : 0;
  edit_memory(step.path).find(region)->erase(first,
                                             start.is_hole() ? UINT32_MAX : first + size.high);
}

Target exactly(const Word& word, TypeId type) {
  return {word.region, word.offset, std::uint64_t{word.offset} + byte_width(type), true, true};
}

Partial address_of(const Word& word) {
  return word.region == kAbsolute ? Partial::known(kU32, word.offset) : word.address();
}

}  // namespace

Folded fold_memory_op(const Step& step) {
  const Instruction& instruction = step.instruction;
  if (instruction.op == Op::Foreign) return run_foreign(step);
  if (instruction.op == Op::Peek) return Folded::done(follow_result(step, peek(step)));
  if (instruction.op == Op::Region && kind_of_region(instruction.index) == RegionKind::Pointee)
    return Folded::done(start_pointee(step, instruction.index, step.operands[0]));
  if (instruction.op == Op::Region)
    return Folded::done(start_region(step, instruction.index, step.operands[0], known_size(step)));
  if (instruction.op == Op::Buffer) {
    const auto number = static_cast<std::uint32_t>(1 + instruction.operands[1].bits);
    return Folded::done(start_region(step, region_index(RegionKind::Registers, number),
                                     step.operands[0], step.attempt.store.count(step.operands[1]),
                                     step.operands[1]));
  }
  if (instruction.op == Op::Poke) poke(step);
  if (instruction.op == Op::Forget) forget(step);
  if (instruction.op == Op::Context) change_context(step);
  return Folded::done(instruction.op == Op::Poke ? Partial{} : step.operands[0]);
}

Partial start_pointee(const Step& step, std::uint32_t region, const Partial& pointer) {
  return start_region(step, region, pointer, kPointeeBytes);
}

void pass_to_callee(Attempt& attempt, Path& path, std::span<Partial> arguments) {
  for (Partial& argument : arguments) argument = hand_over(attempt, path, argument);
  disturb(attempt, path, {kAbsolute, 0, UINT32_MAX});
}

Partial reload(Attempt& attempt, const Path& path, const Word& word, TypeId type) {
  note_read(attempt, path, exactly(word, type));
  return emit_access(attempt, path, address_of(word), 0, exactly(word, type), type, {});
}

Operand test_doubts(Attempt& attempt, const Path& path, const std::vector<Doubt>& doubts) {
  Operand all = Operand::literal(kBool, 1);
  for (const auto& [word, value] : doubts) {
    const Operand now = Operand::local(reload(attempt, path, word, value.type).local());
    const Partial is_kept =
        emit_pure(attempt, path, Op::Eq, kBool, {now, borrow(attempt, path, value)});
    all = Operand::local(
        emit_pure(attempt, path, Op::And, kBool, {Operand::local(is_kept.local()), all}).local());
  }
  return all;
}

void restore_doubts(Path& path, const std::vector<Doubt>& doubts) {
  for (const auto& [word, value] : doubts)
    edit_memory(path).find(word.region)->write(word.offset, value);
}

void give_up_guest(Attempt& attempt, Path& path, OriginId origin) {
  attempt.tracking.ways_out.insert(origin);
  for (const Window& window : path.heap->memory.windows) {
    if (!is_private_frame(window)) continue;
    // Stores that no load needs may be dropped, so they are made now. The rest count as read.
    auto& reads = attempt.tracking.frame_reads[window.region];
    std::uint64_t stores = 0;
    std::uint64_t written_up_to = 0;
    window.for_each([&](std::uint32_t offset, const Partial& fact) {
      if (Window::is_filler(fact) || ++stores > attempt.job.allowances.flushed_facts) return;
      const Word word{window.region, offset};
      emit_access(attempt, path, word.address(), 0, exactly(word, fact.type), fact.type,
                  borrow(attempt, path, fact));
      if (written_up_to < offset) reads.emplace_back(written_up_to, offset);
      written_up_to = offset + byte_width(fact.type);
    });
    reads.emplace_back(written_up_to, window.size());
  }
  Memory& memory = edit_memory(path);
  memory.is_lost = true;
  for (Window& window : memory.windows) {
    if (window.kind() == RegionKind::Frame) window.is_private = false;
    if (!window.is_private) window.clear();
  }
}

void close_frame(Path& path, std::uint32_t region) {
  if (path.heap->memory.find(region) == nullptr) return;
  Window& window = *edit_memory(path).find(region);
  window.clear();
  window.is_private = false;
}

void drop_unread_stores(Attempt& attempt) {
  auto& all_reads = attempt.tracking.frame_reads;
  for (auto& [region, reads] : all_reads) {
    std::ranges::sort(reads);
    for (std::size_t at = 1; at < reads.size(); ++at)
      reads[at].second = std::max(reads[at].second, reads[at - 1].second);
  }
  for (const FrameStore& store : attempt.tracking.frame_stores) {
    const auto& reads = all_reads[store.first.region];
    const auto after = std::ranges::partition_point(reads, [&](const auto& read) {
      return read.first < std::uint64_t{store.first.offset} + store.size;
    });
    if (after == reads.begin() || std::prev(after)->second <= store.first.offset)
      attempt.draft.instructions[store.instruction].is_removable = true;
  }
}

}  // namespace stagecraft::widening
