#include <type_traits>

#include "core/analysis.h"
#include "core/codec.h"
#include "core/decoding.h"
#include "hashing/varint.h"

namespace stagecraft {
namespace {

constexpr std::string_view kDebugDomain = "STAGECRAFT:debug-info:v1";

/// The order of blocks in the program's own bytes, which survives decoding.
std::vector<BlockId> encoded_block_order(const Program& program, const Function& function) {
  std::vector<BlockId> order;
  if (program.profile == Profile::Wide) {
    for (const BlockId id : function.blocks.ids()) order.push_back(id);
    return order;
  }
  // On a tree this is preorder.
  for (const std::uint32_t id : reverse_postorder(block_graph(function)))
    order.push_back(id_at<BlockId>(id));
  return order;
}

/// Visits every NameId and OriginId of a program, const or not.
template <class AnyProgram, class Visit>
void for_each_annotation(AnyProgram& program, Visit visit) {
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

// Names and sources are blobs, since a path need not be UTF-8.
DebugInfo read_debug_tables(Reader& reader) {
  const auto text = [&] { return std::string(as_text(reader.blob())); };
  DebugInfo debug;
  for (std::uint32_t left = reader.count(); left > 0; --left)
    debug.files.push_back({text(), text()});
  for (std::uint32_t left = reader.count(); left > 0; --left) debug.names.add(text());
  for (std::uint32_t left = reader.count(); left > 0; --left) {
    debug.origins.add({read_varint32(reader), read_varint32(reader), read_varint32(reader)});
  }
  return debug;
}

}  // namespace

Bytes encode_debug_info(const Program& program) {
  const DebugInfo& debug = program.debug;
  Writer writer(kDebugDomain);
  writer.count(debug.files.size());
  for (const SourceFile& file : debug.files) writer.str(file.path).str(file.text);
  // The first name and the first origin are fixed.
  writer.count(debug.names.size() - 1);
  for (const std::string& name : std::span(debug.names).subspan(1)) writer.str(name);
  writer.count(debug.origins.size() - 1);
  for (const Origin& origin : std::span(debug.origins).subspan(1)) {
    for (const std::uint32_t field : {origin.file, origin.offset, origin.length})
      write_varint(writer, field);
  }
  for_each_annotation(program, [&](auto id) { write_varint(writer, index_of(id)); });
  return writer.take();
}

void decode_debug_info(ByteSpan bytes, Program& program) {
  refusing_malformed([&] {
    Reader reader(bytes, kDebugDomain);
    program.debug = read_debug_tables(reader);
    for_each_annotation(program, [&]<class Id>(Id& id) {
      const std::uint32_t index = read_varint32(reader);
      const DebugInfo& debug = program.debug;
      if (index >= (std::is_same_v<Id, NameId> ? debug.names.size() : debug.origins.size())) {
        reader.fail("the name or source location does not exist");
      }
      id = id_at<Id>(index);
    });
    reader.expect_end();
  });
}

}  // namespace stagecraft
