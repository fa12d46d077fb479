// Each local is written as its distance from the last one bound, which is mostly one byte.
#include <fmt/format.h>

#include <algorithm>

#include "core/codec/wide_format.h"
#include "core/decoding.h"
#include "hashing/varint.h"

namespace stagecraft::wide_format {
namespace {

enum Part : std::uint8_t { LinkagePart = 1, ExportsPart, StatePart };

// One list of fields serves both directions: `Codec` reads them or writes them.

template <class Codec>
void transfer_block(Codec& codec, auto& block) {
  const auto operand = [&](auto& each) { codec.operand(each); };
  codec.list(block.parameters, [&](auto& parameter) { codec.binder(parameter); });
  codec.list(block.instructions, [&](auto& instruction) {
    codec.operation(instruction);
    if (has_index(instruction.op)) codec.number(instruction.index);
    codec.list(instruction.operands, operand);
    codec.binder(instruction.result);
  });
  auto& exit = block.terminator;
  codec.exit(exit.kind);
  if (has_index(exit.kind)) codec.number(exit.index);
  codec.list(exit.operands, operand);
  codec.list(exit.targets, [&](auto& target) { codec.number(target); });
}

template <class Codec>
void transfer_linkage(Codec& codec, auto& linkage) {
  const auto number = [&](auto& each) { codec.number(each); };
  codec.list(linkage.foreigns, [&](auto& foreign) {
    codec.text(foreign.name);
    codec.bytes(foreign.code);
    codec.list(foreign.takes, number);
    codec.list(foreign.gives, number);
    number(foreign.effect);
  });
  codec.list(linkage.constants, [&](auto& memory) {
    number(memory.address);
    codec.bytes(memory.bytes);
    number(memory.is_guest);
  });
  codec.list(linkage.originals, [&](auto& original) {
    number(original.function);
    number(original.foreign);
  });
  codec.list(linkage.table, number);
}

template <class Codec>
void transfer_program(Codec& codec, auto& program) {
  codec.type(program.error_type);
  codec.list(program.constants, [&](auto& constant) { codec.value(constant); });
  codec.list(program.imports, [&](auto& import) {
    codec.text(import.name);
    codec.list(import.parameters, [&](auto& parameter) { codec.type(parameter); });
    codec.type(import.result);
  });
  codec.number(program.entry);
  codec.list(program.functions, [&](auto& function) {
    codec.list(function.effects, [&](auto& error) { codec.number(error); });
    codec.type(function.result);
    codec.list(function.locals, [&](auto& local) { codec.type(local.type); });
    codec.start_body(function);
    codec.list(function.blocks, [&](auto& block) { transfer_block(codec, block); });
  });
  // Parts that most programs lack follow, each after its tag, so that those keep their bytes.
  if (codec.part(LinkagePart, program.linkage.has_value()))
    transfer_linkage(codec, codec.made(program.linkage));
  if (codec.part(ExportsPart, !program.exports.empty())) {
    codec.list(program.exports, [&](auto& entry) {
      codec.text(entry.name);
      codec.number(entry.function);
      codec.list(entry.written_back, [&](auto& position) { codec.number(position); });
    });
  }
  if (codec.part(StatePart, !program.state.empty())) {
    codec.list(program.state, [&](auto& variable) {
      codec.text(variable.name);
      codec.value(variable.initial);
      codec.number(variable.length);
    });
  }
}

struct WideEncoder {
  const TypeTable& table;
  TypeWriter types{table};
  Writer out{};
  std::uint64_t last_bound = 0;
  std::uint64_t value_parts = 0;

  void number(auto id) { write_varint(out, index_of(id)); }
  void text(const std::string& name) { out.str(name); }
  void bytes(const Bytes& all) { out.blob(all); }
  static const auto& made(const auto& optional) { return *optional; }
  void type(TypeId id) { types.write_reference(out, id); }
  void exit(Exit kind) { out.u8(kExitTags.tag_of(kind)); }
  void local(LocalId id) { write_varint(out, zigzag(index_of(id) - last_bound)); }
  void start_body(const Function& /*function*/) { last_bound = 0; }

  bool part(Part tag, bool is_present) {
    if (is_present) out.u8(tag);
    return is_present;
  }

  void list(const auto& items, auto write_item) {
    write_varint(out, items.size());
    for (const auto& item : items) write_item(item);
  }

  void value(const Value& constant) {
    type(constant.type());
    write_value(out, table, constant, value_parts);
  }

  void binder(LocalId id) {
    local(id);
    last_bound = index_of(id);
  }

  void operation(const Instruction& instruction) {
    const unsigned flags = index_of(instruction.mode) | (instruction.is_static ? kStaticFlag : 0U) |
                           (instruction.is_kept ? kKeptFlag : 0U);
    out.u8(op_info(instruction.op).wide_tag).u8(static_cast<std::uint8_t>(flags));
  }

  void operand(const Operand& given) {
    if (given.is_local()) {
      out.u8(LocalOperand);
      local(given.local_id());
    } else if (given.kind == Operand::Kind::Constant) {
      write_varint(out.u8(ConstantOperand), given.bits);
    } else {
      type(given.type);
      write_leaf(out, given.type, given.bits);
    }
  }
};

/// Starts at the type table.
struct WideDecoder {
  Reader& in;
  Program& program;
  TypeReader types{in, program.types};
  std::uint64_t last_bound = 0;

  template <class Id>
  void number(Id& id) {
    id = id_at<Id>(read_varint32(in));
  }
  void text(std::string& name) { name = in.str(); }
  void bytes(Bytes& all) { std::ranges::copy(in.blob(), std::back_inserter(all)); }
  static auto& made(auto& optional) { return optional.emplace(); }
  bool part(std::uint8_t tag, bool /*is_present*/) { return in.accept({&tag, 1}); }
  void type(TypeId& id) { id = types.read_reference(); }
  void value(Value& constant) { constant = read_value(in, program.types, types.read_reference()); }
  void binder(LocalId& id) { last_bound = index_of(id = local()); }

  void list(auto& items, auto read_item) {
    const std::uint32_t count = read_varint_count(in);
    // A damaged count must not cost memory before the entries turn out to be missing.
    items.reserve(std::min(count, 1024U));
    while (items.size() < count) read_item(items.emplace_back());
  }

  void start_body(Function& function) {
    last_bound = 0;
    function.wire_id = static_cast<std::uint32_t>(program.functions.size() - 1);
    for (const LocalId id : function.locals.ids()) function.locals[id].wire_id = index_of(id);
  }

  LocalId local() {
    const std::uint64_t index = last_bound + unzigzag(read_varint(in));
    if (index >= program.functions.back().locals.size()) in.fail("the local does not exist");
    return id_at<LocalId>(index);
  }

  void operation(Instruction& instruction) {
    const std::uint8_t tag = in.u8();
    const std::optional<Op> op = kOpOfTag[tag];
    if (!op) in.fail(fmt::format("unknown operation tag {}", tag));
    const std::uint8_t flags = in.u8();
    const unsigned mode = flags & ~(kStaticFlag | kKeptFlag);
    if (mode > index_of(Mode::Saturating)) in.fail(fmt::format("unknown mode {}", flags));
    instruction = {*op, static_cast<Mode>(mode), (flags & kStaticFlag) != 0,
                   (flags & kKeptFlag) != 0};
  }

  void exit(Exit& kind) {
    const std::uint8_t tag = in.u8();
    if (!kExitTags.has(tag)) in.fail(fmt::format("unknown terminator tag {}", tag));
    kind = kExitTags.member(tag);
  }

  void operand(Operand& found) {
    const std::uint8_t tag = in.u8();
    if (tag == LocalOperand) {
      found = Operand::local(local());
    } else if (tag == ConstantOperand) {
      found = Operand::constant(read_varint32(in));
    } else {
      if (!kLeafTags.has(tag)) in.fail(fmt::format("unknown operand tag {}", tag));
      found = Operand::literal(kLeafTags.member(tag), read_leaf(in, kLeafTags.member(tag)));
    }
  }
};

}  // namespace

Bytes encode_program(const Program& program) {
  WideEncoder encoder{program.types};
  transfer_program(encoder, program);
  Writer header(kProgramDomain);
  encoder.types.write_table(header.str(kSchemaName).version(kSchemaVersion));
  Bytes bytes = encoder.out.take();
  bytes.insert(bytes.begin(), header.bytes().begin(), header.bytes().end());
  return bytes;
}

Program decode_program(ByteSpan bytes) {
  Reader reader(bytes, kProgramDomain);
  const std::size_t schema_offset = reader.offset();
  if (reader.str() != kSchemaName || reader.version() != kSchemaVersion) {
    refuse("InvalidSchema", "expected the schema core-wide 1.0.0", place_of_byte(schema_offset),
           "a newer Stagecraft may have written this program");
  }
  Program program;
  WideDecoder decoder{reader, program};
  transfer_program(decoder, program);
  reader.expect_end();

  // Only the encoder knows the canonical type table: no repeats, nothing unused, in order of use.
  const Bytes canonical = wide_format::encode_program(program);
  if (!std::ranges::equal(bytes, canonical)) {
    throw MalformedBytes(std::ranges::mismatch(bytes, canonical).in1 - bytes.begin(),
                         "the type table is not in canonical form");
  }
  return program;
}

}  // namespace stagecraft::wide_format
