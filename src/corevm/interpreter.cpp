// The stack, the locals and the arguments are banks of sixteen tagged slots. Two rules make the
// interpreter specialize well:
// - A slot's tag follows from the program counter alone. Locals have their declared tag from the
//   start, a popped slot is emptied, and verified programs agree on stack types at joins. So paths
//   never disagree on a tag, and none is left at run time.
// - Whatever is pushed is a new run-time value, or passes through an identity helper that declares
//   Error(Bounds). R1-S3 never unfolds such a helper, so it sees neither constants nor aliases in
//   the banks, and makes exactly one version per instruction. Later policies see through it.
#include "corevm/interpreter.h"

#include <fmt/core.h>

#include <algorithm>

#include "corevm/image.h"
#include "corevm/term_writer.h"

namespace stagecraft::corevm {
namespace {

using Operands = TermWriter::Operands;

constexpr FunctionId kMain{0}, kDeclare{1}, kStep{2}, kFetch{3}, kLocalType{4}, kGetSlot{5},
    kSetSlot{6}, kFirstIdentity{7};
constexpr std::uint32_t kBankSize = 16;
constexpr std::uint32_t kEmptySlot = 0;
static_assert(kBankSize >= std::max({kMaxStack, kMaxLocals, kMaxArguments}));

FunctionId identity_for(VmType type) {
  return id_at<FunctionId>(index_of(kFirstIdentity) + static_cast<std::size_t>(type));
}

VmType type_in_slot(std::uint32_t constructor) { return static_cast<VmType>(constructor - 1); }

/// The parameters of `step`.
struct Registers {
  Operand code, pc, sp, stack, locals, arguments;
};

class InterpreterWriter {
 public:
  explicit InterpreterWriter(const std::vector<VmType>& arguments)
      : arguments_(arguments), image_(intern_image_types(program().types)) {
    Type slot{.kind = TypeKind::Sum, .name = "Slot", .constructors = {{"Empty"}}};
    for (std::size_t tag = 0; tag < kVmTypeCount; ++tag) {
      const auto type = static_cast<VmType>(tag);
      slot.constructors.push_back({std::string(type_name(type)), {{core(type)}}});
    }
    slot_ = program().types.intern(std::move(slot));
    bank_ = program().types.tuple(std::vector(kBankSize, slot_));
  }

  Unit write() {
    program().profile = Profile::P1V0;
    program().functions.resize(index_of(kFirstIdentity) + kVmTypeCount);
    write_main();
    write_declare();
    write_step();
    write_lookup(kFetch, "fetch", image_.code);
    write_lookup(kLocalType, "local_type", image_.local_slots);
    write_lookup(kGetSlot, "get_slot", bank_);
    write_set_slot();
    for (std::size_t tag = 0; tag < kVmTypeCount; ++tag) write_identity(static_cast<VmType>(tag));
    unit_.static_parameters = {0};
    return std::move(unit_);
  }

 private:
  Program& program() { return unit_.program; }
  TypeId core(VmType type) { return core_type(program().types, type); }

  TermWriter start_effectful(FunctionId id, const std::string& name, TypeId result = kF64) {
    TermWriter out(program(), id, name, result);
    out.function().effects = {ErrorTag::Bounds};
    return out;
  }

  /// No verified program gets here.
  static void give_up(TermWriter& out) { out.give(Operand::literal(kF64, kCanonicalNan)); }

  static Operand plus(TermWriter& out, const Operand& number, std::int64_t amount) {
    return out.let(Op::Add, kI64, {number, i64_literal(amount)});
  }

  Operand empty_slot(TermWriter& out) const {
    return out.let(Op::Construct, slot_, {}, kEmptySlot);
  }

  Operand wrap(TermWriter& out, VmType type, const Operand& value) const {
    return out.let(Op::Construct, slot_, {value}, slot_constructor(type));
  }

  Operand wrap_hidden(TermWriter& out, VmType type, const Operand& value) {
    return wrap(out, type, out.call(identity_for(type), core(type), {value}));
  }

  Operand make_bank(TermWriter& out, Operands slots) const {
    slots.resize(kBankSize, empty_slot(out));
    return out.let(Op::Tuple, bank_, std::move(slots));
  }

  Operand get(TermWriter& out, const Operand& bank, const Operand& index) const {
    return out.call(kGetSlot, slot_, {bank, index});
  }

  Operand set(TermWriter& out, const Operand& bank, const Operand& index,
              const Operand& slot) const {
    return out.call(kSetSlot, bank_, {bank, index, slot});
  }

  static void unwrap(TermWriter& out, const Operand& slot, VmType type,
                     const std::function<void(const Operand&)>& then) {
    out.match(slot, [&](std::uint32_t constructor, const Operands& fields) {
      constructor == slot_constructor(type) ? then(fields[0]) : give_up(out);
    });
  }

  void write_main() {
    TermWriter out = start_effectful(kMain, "main");
    const Operand image = out.parameter(image_.image, "image");
    Operands slots;
    for (const VmType type : arguments_) {
      slots.push_back(out.parameter(core(type), fmt::format("arg{}", slots.size())));
    }
    for (std::size_t i = 0; i < slots.size(); ++i) slots[i] = wrap(out, arguments_[i], slots[i]);
    const auto field = [&](ImageField position) {
      return out.project(image, static_cast<std::uint32_t>(position));
    };
    out.tail_call(kDeclare, {field(ImageField::Code), field(ImageField::Locals),
                             field(ImageField::LocalCount), i64_literal(0), make_bank(out, {}),
                             make_bank(out, slots)});
  }

  /// Gives each local a first value of its declared type, which no verified program reads.
  void write_declare() {
    TermWriter out = start_effectful(kDeclare, "declare");
    const Operand code = out.parameter(image_.code, "code");
    const Operand types = out.parameter(image_.local_slots, "types");
    const Operand count = out.parameter(kI64, "count");
    const Operand index = out.parameter(kI64, "index");
    const Operand locals = out.parameter(bank_, "locals");
    const Operand arguments = out.parameter(bank_, "arguments");
    unit_.pins.push_back({kDeclare, index.local_id()});

    const auto go_on = [&](const Operand& slot) {
      out.tail_call(kDeclare, {code, types, count, plus(out, index, 1),
                               set(out, locals, index, slot), arguments});
    };
    out.branch(out.let(Op::Lt, kBool, {index, count}), [&](bool more) {
      if (!more) {
        return out.tail_call(
            kStep, {code, i64_literal(0), i64_literal(0), make_bank(out, {}), locals, arguments});
      }
      out.match(out.call(kLocalType, image_.type_slot, {types, index}),
                [&](std::uint32_t constructor, const Operands&) {
                  constructor == kEmptySlot
                      ? give_up(out)
                      : first_value(out, type_in_slot(constructor), arguments, go_on);
                });
    });
  }

  /// P1V0 cannot make an array, so an argument stands in. Without one, nothing is ever stored.
  void first_value(TermWriter& out, VmType type, const Operand& arguments,
                   const std::function<void(const Operand&)>& then) {
    if (type != VmType::ArrayF64)
      return then(wrap_hidden(out, type, Operand::literal(core(type), 0)));
    const auto array = std::ranges::find(arguments_, type);
    if (array == arguments_.end()) return then(empty_slot(out));
    unwrap(out, out.project(arguments, static_cast<std::uint32_t>(array - arguments_.begin())),
           type, [&](const Operand& value) { then(wrap_hidden(out, type, value)); });
  }

  void write_step() {
    TermWriter out = start_effectful(kStep, "step");
    const Registers at{out.parameter(image_.code, "code"), out.parameter(kI64, "pc"),
                       out.parameter(kI64, "sp"),          out.parameter(bank_, "stack"),
                       out.parameter(bank_, "local"),      out.parameter(bank_, "argument")};
    unit_.pins.push_back({kStep, at.pc.local_id()});
    unit_.pins.push_back({kStep, at.sp.local_id()});
    out.match(out.call(kFetch, image_.instruction_slot, {at.code, at.pc}),
              [&](std::uint32_t, const Operands& present) {
                if (present.empty()) return give_up(out);
                Registers next = at;
                next.pc = plus(out, at.pc, 1);
                out.match(present[0], [&](std::uint32_t opcode, const Operands& immediate) {
                  write_opcode(out, info(static_cast<Opcode>(opcode)), immediate, next);
                });
              });
  }

  static void go(TermWriter& out, const Registers& at) {
    out.tail_call(kStep, {at.code, at.pc, at.sp, at.stack, at.locals, at.arguments});
  }

  void push_and_go(TermWriter& out, Registers at, const Operand& slot) const {
    at.stack = set(out, at.stack, at.sp, slot);
    at.sp = plus(out, at.sp, 1);
    go(out, at);
  }

  /// Leaves the slot as it is, for a push to overwrite.
  Operand take_top(TermWriter& out, Registers& at) const {
    at.sp = plus(out, at.sp, -1);
    return get(out, at.stack, at.sp);
  }

  Operand pop(TermWriter& out, Registers& at) const {
    const Operand slot = take_top(out, at);
    at.stack = set(out, at.stack, at.sp, empty_slot(out));
    return slot;
  }

  void write_opcode(TermWriter& out, const OpcodeInfo& opcode, const Operands& immediate,
                    Registers at) {
    switch (opcode.opcode) {
      case Opcode::ConstI64:
      case Opcode::ConstF64:
        return push_and_go(out, at, wrap_hidden(out, opcode.pushes[0], immediate[0]));
      case Opcode::LoadArg: return write_load(out, get(out, at.arguments, immediate[0]), at);
      case Opcode::LoadLocal: return write_load(out, get(out, at.locals, immediate[0]), at);
      case Opcode::StoreLocal: {
        const Operand slot = pop(out, at);
        at.locals = set(out, at.locals, immediate[0], slot);
        return go(out, at);
      }
      case Opcode::Jump: at.pc = immediate[0]; return go(out, at);
      case Opcode::JumpIfFalse:
        return unwrap(out, pop(out, at), VmType::Bool, [&](const Operand& condition) {
          out.branch(condition, [&](bool holds) {
            Registers next = at;
            if (!holds) next.pc = immediate[0];
            go(out, next);
          });
        });
      case Opcode::ReturnF64:
        return unwrap(out, take_top(out, at), VmType::F64,
                      [&](const Operand& result) { out.give(result); });
      default: return write_primitive(out, opcode, at, {});
    }
  }

  void write_load(TermWriter& out, const Operand& slot, const Registers& at) {
    out.match(slot, [&](std::uint32_t constructor, const Operands& fields) {
      constructor == kEmptySlot
          ? give_up(out)
          : push_and_go(out, at, wrap_hidden(out, type_in_slot(constructor), fields[0]));
    });
  }

  /// `later` holds the operands that have been popped so far.
  void write_primitive(TermWriter& out, const OpcodeInfo& opcode, Registers at, Operands later) {
    const std::size_t missing = opcode.pops.size() - later.size();
    if (missing == 0) {
      const VmType type = opcode.pushes[0];
      return push_and_go(out, at, wrap(out, type, out.let(*opcode.primitive, core(type), later)));
    }
    const Operand slot = missing == 1 ? take_top(out, at) : pop(out, at);
    unwrap(out, slot, opcode.pops[missing - 1], [&](const Operand& operand) {
      later.insert(later.begin(), operand);
      write_primitive(out, opcode, at, later);
    });
  }

  /// P1V0 projects only constant fields, so a computed one is found by a comparison tree.
  void write_lookup(FunctionId id, const std::string& name, TypeId tuple_type) {
    const std::vector<Field>& fields = program().types.fields(tuple_type);
    TermWriter out(program(), id, name, fields[0].type);
    const Operand tuple = out.parameter(tuple_type, "slots");
    const Operand index = out.parameter(kI64, "index");
    out.select(index, 0, static_cast<std::uint32_t>(fields.size()),
               [&](std::uint32_t field) { out.give(out.project(tuple, field)); });
  }

  void write_set_slot() {
    TermWriter out(program(), kSetSlot, "set_slot", bank_);
    const Operand bank = out.parameter(bank_, "slots");
    const Operand index = out.parameter(kI64, "index");
    const Operand slot = out.parameter(slot_, "slot");
    Operands old;
    for (std::uint32_t field = 0; field < kBankSize; ++field)
      old.push_back(out.project(bank, field));
    out.select(index, 0, kBankSize, [&](std::uint32_t field) {
      Operands updated = old;
      updated[field] = slot;
      out.give(out.let(Op::Tuple, bank_, std::move(updated)));
    });
  }

  void write_identity(VmType type) {
    TermWriter out =
        start_effectful(identity_for(type), fmt::format("hide_{}", type_name(type)), core(type));
    out.give(out.parameter(core(type), "value"));
  }

  const std::vector<VmType>& arguments_;
  Unit unit_;
  ImageTypes image_;
  TypeId slot_{};
  TypeId bank_{};
};

}  // namespace

Unit build_interpreter(const std::vector<VmType>& arguments) {
  return InterpreterWriter(arguments).write();
}

}  // namespace stagecraft::corevm
