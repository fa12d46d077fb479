#include <type_traits>
#include <unordered_map>
#include <utility>

#include "core/analysis.h"
#include "core/codec.h"
#include "core/decoding.h"
#include "hashing/varint.h"

namespace stagecraft {
namespace {

constexpr std::string_view kDebugDomain = "STAGECRAFT:debug-info:v1";

/// The order of blocks in the program's own bytes, which survives decoding.
std::vector<BlockId> encoded_block_order(const Program& program, const Function& function) {
  if (program.profile == Profile::P1V0) return blocks_in_order(function);  // On a tree, preorder.
  std::vector<BlockId> order;
  for (const BlockId id : function.blocks.ids()) order.push_back(id);
  return order;
}

/// Visits every NameId, or every OriginId, of a program that is const or not.
template <class Id, class AnyProgram, class Visit>
void for_each_annotation(AnyProgram& program, Visit visit_wanted) {
  const auto visit = [&](auto& id) {
    if constexpr (std::is_same_v<std::remove_cvref_t<decltype(id)>, Id>) visit_wanted(id);
  };
  for (auto& function : program.functions) {
    const auto visit_local = [&](LocalId id) {
      visit(function.locals[id].name);
      visit(function.locals[id].origin);
    };
    visit(function.name);
    visit(function.origin);
    for (const BlockId id : encoded_block_order(program, function)) {
      auto& block = function.blocks[id];
      visit(block.label);
      for (const LocalId parameter : block.parameters) visit_local(parameter);
      for (auto& instruction : block.instructions) {
        visit_local(instruction.result);
        visit(instruction.origin);
      }
      visit(block.terminator.origin);
    }
  }
}

// Names come first, then locations if there are any. Both are sparse: each one present is written
// as one more than the number of absent ones before it, then its id, and 0 ends the list.

template <class Id, class Renumber>
void write_annotations(Writer& writer, const Program& program, Renumber renumber) {
  std::uint64_t gap = 0;
  for_each_annotation<Id>(program, [&](Id id) {
    ++gap;
    const std::uint32_t number = id == Id{} ? 0 : renumber(id);
    if (number == 0) return;
    write_varint(writer, std::exchange(gap, 0));
    write_varint(writer, number);
  });
  write_varint(writer, 0);
}

template <class Id>
void read_annotations(Reader& reader, Program& program, std::size_t table_size) {
  std::uint64_t gap = read_varint(reader);
  for_each_annotation<Id>(program, [&](Id& id) {
    id = {};
    if (gap == 0) return;
    if (--gap > 0) return;
    id = id_at<Id>(read_varint32(reader));
    if (index_of(id) >= table_size) reader.fail("the name or source location does not exist");
    gap = read_varint(reader);
  });
  if (gap != 0) reader.fail("the names or locations belong to a larger program");
}

/// Lists the distinct names in the order of their first use.
Writer write_names(const Program& program) {
  std::vector<std::string_view> distinct;
  std::unordered_map<std::string_view, std::uint32_t> numbers{{"", 0}};
  Writer uses;
  write_annotations<NameId>(uses, program, [&](NameId id) {
    const auto [entry, is_new] = numbers.emplace(program.debug.names[id], distinct.size() + 1);
    if (is_new) distinct.push_back(entry->first);
    return entry->second;
  });
  Writer writer(kDebugDomain);
  writer.count(distinct.size());
  for (const std::string_view name : distinct) writer.str(name);
  writer.raw(uses.bytes());
  return writer;
}

void write_locations(Writer& writer, const Program& program) {
  const DebugInfo& debug = program.debug;
  writer.count(debug.files.size());
  for (const SourceFile& file : debug.files) writer.str(file.path).str(file.text);
  writer.count(debug.origins.size() - 1);
  for (const Origin& origin : std::span(debug.origins).subspan(1)) {
    for (const std::uint32_t field : {origin.file, origin.offset, origin.length})
      write_varint(writer, field);
    writer.u8(static_cast<std::uint8_t>(origin.role)).str(debug.names[origin.guest]);
  }
  write_annotations<OriginId>(writer, program, index_of<OriginId>);
}

/// Not `str`, since a path need not be UTF-8.
std::string read_any_text(Reader& reader) { return std::string(as_text(reader.blob())); }

void read_locations(Reader& reader, Program& program) {
  DebugInfo& debug = program.debug;
  for (std::uint32_t left = reader.count(); left > 0; --left)
    debug.files.push_back({read_any_text(reader), read_any_text(reader)});
  for (std::uint32_t left = reader.count(); left > 0; --left) {
    debug.origins.add({read_varint32(reader), read_varint32(reader), read_varint32(reader)});
    debug.origins.back().role = static_cast<Origin::Role>(reader.u8());
    if (std::string guest = read_any_text(reader); !guest.empty())
      debug.origins.back().guest = debug.names.add(std::move(guest));
  }
  read_annotations<OriginId>(reader, program, debug.origins.size());
}

}  // namespace

Bytes encode_names(const Program& program) { return write_names(program).boolean(false).take(); }

Bytes encode_debug_info(const Program& program) {
  Writer writer = write_names(program);
  write_locations(writer.boolean(true), program);
  return writer.take();
}

void decode_debug_info(ByteSpan bytes, Program& program) {
  refusing_malformed([&] {
    Reader reader(bytes, kDebugDomain);
    program.debug = {};
    for (std::uint32_t left = reader.count(); left > 0; --left)
      program.debug.names.add(read_any_text(reader));
    read_annotations<NameId>(reader, program, program.debug.names.size());
    if (reader.boolean()) read_locations(reader, program);
    reader.expect_end();
  });
}

}  // namespace stagecraft
