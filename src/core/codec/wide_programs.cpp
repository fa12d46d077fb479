// Each local is written as its distance from the last one bound, which is mostly one byte.
#include <fmt/format.h>

#include <algorithm>

#include "core/codec/wide_format.h"
#include "core/decoding.h"
#include "hashing/varint.h"

namespace stagecraft::wide_format {
namespace {

class WideEncoder {
 public:
  explicit WideEncoder(const Program& program) : program_(program), types_(program.types) {}

  Bytes encode() {
    write_type(program_.error_type);
    write_list(program_.constants, [&](const Value& constant) {
      write_type(constant.type());
      write_value(out_, program_.types, constant, value_parts_);
    });
    write_list(program_.imports, [&](const Import& import) {
      out_.str(import.name);
      write_list(import.parameters, [&](TypeId type) { write_type(type); });
      write_type(import.result);
    });
    write_varint(out_, index_of(program_.entry));
    write_list(program_.functions, [&](const Function& function) { write_function(function); });

    Writer header(kProgramDomain);
    types_.write_table(header.str(kSchemaName).version(kSchemaVersion));
    Bytes bytes = out_.take();
    bytes.insert(bytes.begin(), header.bytes().begin(), header.bytes().end());
    return bytes;
  }

 private:
  template <class Items, class WriteItem>
  void write_list(const Items& items, WriteItem write_item) {
    write_varint(out_, items.size());
    for (const auto& item : items) write_item(item);
  }

  void write_type(TypeId type) { types_.write_reference(out_, type); }
  void write_local(LocalId local) { write_varint(out_, zigzag(index_of(local) - last_bound_)); }

  void write_binder(LocalId local) {
    write_local(local);
    last_bound_ = index_of(local);
  }

  void write_function(const Function& function) {
    last_bound_ = 0;
    write_list(function.effects, [&](ErrorTag error) { write_varint(out_, index_of(error)); });
    write_type(function.result);
    write_list(function.locals, [&](const Local& local) { write_type(local.type); });
    write_list(function.blocks, [&](const Block& block) {
      write_list(block.parameters, [&](LocalId parameter) { write_binder(parameter); });
      write_list(block.instructions, [&](const Instruction& each) { write_instruction(each); });
      write_terminator(block.terminator);
    });
  }

  void write_instruction(const Instruction& instruction) {
    const unsigned flags = index_of(instruction.mode) | (instruction.is_static ? kStaticFlag : 0U) |
                           (instruction.is_kept ? kKeptFlag : 0U);
    out_.u8(op_info(instruction.op).wide_tag).u8(static_cast<std::uint8_t>(flags));
    if (has_index(instruction.op)) write_varint(out_, instruction.index);
    write_operands(instruction.operands);
    write_binder(instruction.result);
  }

  void write_terminator(const Terminator& exit) {
    out_.u8(kExitTags.tag_of(exit.kind));
    if (has_index(exit.kind)) write_varint(out_, exit.index);
    write_operands(exit.operands);
    write_list(exit.targets, [&](BlockId target) { write_varint(out_, index_of(target)); });
  }

  void write_operands(const std::vector<Operand>& operands) {
    write_list(operands, [&](const Operand& operand) {
      if (operand.is_local()) {
        out_.u8(LocalOperand);
        write_local(operand.local_id());
      } else if (operand.kind == Operand::Kind::Constant) {
        write_varint(out_.u8(ConstantOperand), operand.bits);
      } else {
        write_type(operand.type);
        write_leaf(out_, operand.type, operand.bits);
      }
    });
  }

  const Program& program_;
  TypeWriter types_;
  Writer out_;
  std::uint64_t last_bound_ = 0;
  std::uint64_t value_parts_ = 0;
};

/// Starts at the type table. Braced lists run left to right, which gives the order of the fields.
class WideDecoder {
 public:
  WideDecoder(Reader& reader, Program& program)
      : in_(reader), program_(program), types_(reader, program.types) {}

  void decode() {
    program_.error_type = types_.read_reference();
    read_list(program_.constants,
              [&] { return read_value(in_, program_.types, types_.read_reference()); });
    read_list(program_.imports, [&] {
      Import import{in_.str()};
      read_list(import.parameters, [&] { return types_.read_reference(); });
      import.result = types_.read_reference();
      return import;
    });
    program_.entry = id_at<FunctionId>(read_varint32(in_));
    read_list(program_.functions, [&] { return read_function(); });
  }

 private:
  template <class Items, class ReadItem>
  void read_list(Items& items, ReadItem read_item) {
    const std::uint32_t count = read_varint_count(in_);
    // A damaged count must not cost memory before the entries turn out to be missing.
    items.reserve(std::min(count, 1024U));
    while (items.size() < count) items.push_back(read_item());
  }

  LocalId read_local() {
    const std::uint64_t index = last_bound_ + unzigzag(read_varint(in_));
    if (index >= local_count_) in_.fail("the local does not exist");
    return id_at<LocalId>(index);
  }

  LocalId read_binder() {
    const LocalId local = read_local();
    last_bound_ = index_of(local);
    return local;
  }

  Function read_function() {
    Function function{.wire_id = static_cast<std::uint32_t>(program_.functions.size())};
    read_list(function.effects, [&] { return id_at<ErrorTag>(read_varint32(in_)); });
    function.result = types_.read_reference();
    last_bound_ = 0;
    local_count_ = 0;
    read_list(function.locals, [&] { return Local{types_.read_reference(), local_count_++}; });
    read_list(function.blocks, [&] {
      Block block;
      read_list(block.parameters, [&] { return read_binder(); });
      read_list(block.instructions, [&] { return read_instruction(); });
      block.terminator = read_terminator();
      return block;
    });
    return function;
  }

  Instruction read_instruction() {
    const std::uint8_t tag = in_.u8();
    const std::optional<Op> op = kOpOfTag[tag];
    if (!op) in_.fail(fmt::format("unknown operation tag {}", tag));
    const std::uint8_t flags = in_.u8();
    const unsigned mode = flags & ~(kStaticFlag | kKeptFlag);
    if (mode > index_of(Mode::Saturating)) in_.fail(fmt::format("unknown mode {}", flags));
    Instruction instruction{*op, static_cast<Mode>(mode), (flags & kStaticFlag) != 0,
                            (flags & kKeptFlag) != 0};
    if (has_index(instruction.op)) instruction.index = read_varint32(in_);
    read_list(instruction.operands, [&] { return read_operand(); });
    instruction.result = read_binder();
    return instruction;
  }

  Terminator read_terminator() {
    const std::uint8_t tag = in_.u8();
    if (!kExitTags.has(tag)) in_.fail(fmt::format("unknown terminator tag {}", tag));
    Terminator exit{kExitTags.member(tag)};
    if (has_index(exit.kind)) exit.index = read_varint32(in_);
    read_list(exit.operands, [&] { return read_operand(); });
    read_list(exit.targets, [&] { return id_at<BlockId>(read_varint32(in_)); });
    return exit;
  }

  Operand read_operand() {
    const std::uint8_t tag = in_.u8();
    if (tag == LocalOperand) return Operand::local(read_local());
    if (tag == ConstantOperand) return Operand::constant(read_varint32(in_));
    if (!kLeafTags.has(tag)) in_.fail(fmt::format("unknown operand tag {}", tag));
    return Operand::literal(kLeafTags.member(tag), read_leaf(in_, kLeafTags.member(tag)));
  }

  Reader& in_;
  Program& program_;
  TypeReader types_;
  std::uint64_t last_bound_ = 0;
  std::uint32_t local_count_ = 0;
};

}  // namespace

Bytes encode_program(const Program& program) { return WideEncoder(program).encode(); }

Program decode_program(ByteSpan bytes) {
  Reader reader(bytes, kProgramDomain);
  const std::size_t schema_offset = reader.offset();
  if (reader.str() != kSchemaName || reader.version() != kSchemaVersion) {
    refuse("InvalidSchema", "expected the schema core-wide 1.0.0", place_of_byte(schema_offset),
           "a newer Stagecraft may have written this program");
  }
  Program program;
  WideDecoder(reader, program).decode();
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
