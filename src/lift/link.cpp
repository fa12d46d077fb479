// Each intrinsic becomes a function, in the place that the imports leave free. So only imports are
// renumbered, and most code is copied as it is.
#include "lift/link.h"

#include <algorithm>
#include <numeric>

#include "lift/constants.h"
#include "lift/intrinsics.h"
#include "lift/legacy_exceptions.h"
#include "lift/writer.h"

namespace stagecraft::lift {
namespace {

constexpr std::size_t kMostSnapshotSegments = 10'000;

/// The stretches of `memory` that are not zero. Shorter runs of zeros than `gap` do not end one.
void add_nonzero_runs(ByteSpan memory, std::size_t gap, std::vector<ByteSpan>& runs) {
  for (const std::uint8_t& byte : memory) {
    if (byte == 0) continue;
    if (runs.empty() || &byte - std::to_address(runs.back().end()) >= std::ptrdiff_t(gap)) {
      runs.emplace_back(&byte, 1);
    }
    runs.back() = {runs.back().data(), &byte + 1};
  }
}

/// These hold offsets into the code.
bool describes_code(std::string_view section) {
  return section.starts_with(".debug_") || section.starts_with("metadata.code.") ||
         section == "external_debug_info";
}

/// These hold offsets into the file, or indices that may have moved.
bool describes_file(std::string_view section) {
  return section.starts_with("reloc.") || section == "linking" || section == "sourceMappingURL" ||
         section == "name";
}

class Linker {
 public:
  Linker(const Module& module, const Preparation& preparation)
      : in_(module), preparation_(preparation), out_(module) {}

  Bytes run(const Additions& additions, const std::vector<CustomSection>& custom) {
    add_items(additions);
    if (preparation_.snapshot) apply_snapshot(*preparation_.snapshot);
    if (preparation_.static_bytes) place(*preparation_.static_bytes);
    deliver_functions();
    if (preparation_.snapshot) write_image();
    replace_intrinsics();
    const Bytes code = code_section();
    return write(code, custom);
  }

 private:
  std::uint32_t signature_index(const FunctionType& type) {
    const auto [found, is_new] = new_signatures_.try_emplace(
        {type.parameters, type.results}, static_cast<std::uint32_t>(out_.signatures.size()));
    if (is_new) out_.signatures.push_back(type);
    return found->second;
  }

  std::uint32_t add_function(const AddedFunction& function) {
    out_.functions.push_back({function.signature, function.name});
    added_bodies_.push_back(function.body);
    return static_cast<std::uint32_t>(out_.functions.size() - 1);
  }

  void add_items(const Additions& additions) {
    std::ranges::copy(additions.signatures, std::back_inserter(out_.signatures));
    out_.globals.resize(in_.globals.size() + intrinsic_global_count(in_),
                        {ValueType::I64, true, Initializer{.type = ValueType::I64}});
    std::ranges::copy(additions.globals, std::back_inserter(out_.globals));
    for (const AddedFunction& function : additions.functions) add_function(function);
  }

  void apply_snapshot(const Snapshot& snapshot) {
    image_ = snapshot.memory;
    if (out_.memory)
      out_.memory->limits.initial = static_cast<std::uint32_t>(image_.size() / kPageSize);
    for (std::size_t i = 0; i < snapshot.globals.size(); ++i) {
      out_.globals[i].initial = snapshot.globals[i];
    }
    for (std::size_t i = 0; i < in_.elements.size(); ++i) {
      if (snapshot.dropped_elements[i] && !in_.elements[i].offset) {
        out_.elements[i].is_declaration = true;
      }
    }
    for (std::size_t i = 0; i < in_.data.size(); ++i) {
      if (snapshot.dropped_data[i] && !in_.data[i].offset) out_.data[i].bytes = {};
    }
    out_.start.reset();
    for (const std::string& name : snapshot.finished_exports) retire(name);
    if (const auto resume = in_.find_export("wizer.resume", ItemKind::Function);
        resume && !snapshot.finished_exports.empty()) {
      remove_export("_start");
      std::ranges::find(out_.exports, "wizer.resume", &WasmExport::name)->name = "_start";
    }
  }

  /// A ref.func may rely on the export to declare its function.
  void declare(std::uint32_t function) {
    out_.elements.push_back(
        {.is_declaration = true,
         .items = {{Initializer::Kind::Function, ValueType::FuncRef, function}}});
  }

  void remove_export(const std::string& name) {
    if (const auto function = out_.find_export(name, ItemKind::Function)) declare(*function);
    std::erase_if(out_.exports, [&](const WasmExport& item) { return item.name == name; });
  }

  /// Wizer's export goes. A host may still call any other, which then does nothing.
  void retire(const std::string& name) {
    remove_export(name);
    if (name.starts_with("wizer")) return;
    const Bytes nothing = Encoder().locals({}).op(Opcode::End).bytes;
    out_.exports.push_back(
        {name, ItemKind::Function, add_function({name + " (done)", signature_index({}), nothing})});
  }

  void place(const StaticBytes& placed) {
    out_.data.push_back({Initializer{.bits = placed.address}, placed.bytes, "static"});
    const auto has = [&](Opcode opcode) {
      return has_instruction(in_, [&](const auto& next) { return next.opcode == opcode; });
    };
    if (placed.pages > 0 && has(Opcode::MemorySize) && has(Opcode::MemoryGrow)) {
      has_grown_ = static_cast<std::uint32_t>(out_.globals.size());
      out_.globals.push_back({ValueType::I32, true, Initializer{}});
    }
    if (placed.pages == 0 && in_.stack_pointer) {
      out_.globals[*in_.stack_pointer].initial = Initializer{.bits = placed.address};
    }
    if (!out_.memory) return;
    Limits& limits = out_.memory->limits;
    limits.initial += placed.pages;
    if (limits.maximum) limits.maximum = std::min(*limits.maximum + placed.pages, kMaxPages);
  }

  void deliver_functions() {
    ElementSegment slots;
    const std::uint32_t first_slot = in_.tables.empty() ? 0 : in_.tables[0].limits.initial;
    auto function = static_cast<std::uint32_t>(in_.functions.size());
    for (const Destination& destination : preparation_.destinations) {
      if (const auto address = destination.result_address) {
        const Bytes slot = Encoder().little_endian(first_slot + slots.items.size(), 4).bytes;
        std::ranges::copy(slot, image_.begin() + *address);
        slots.items.push_back({Initializer::Kind::Function, ValueType::FuncRef, function});
      } else {
        out_.exports.push_back({destination.export_name, ItemKind::Function, function});
      }
      ++function;
    }
    if (slots.items.empty()) return;
    Limits& limits = out_.tables[0].limits;
    limits.initial += static_cast<std::uint32_t>(slots.items.size());
    if (limits.maximum) {
      limits.maximum = std::min<Bits>(*limits.maximum + slots.items.size(), UINT32_MAX);
    }
    slots.offset = Initializer{.bits = first_slot};
    out_.elements.push_back(slots);
  }

  /// The module's segments keep their places and names. New ones hold the rest.
  void write_image() {
    std::vector<std::pair<Bits, Bits>> covered{{image_.size(), image_.size()}};
    for (DataSegment& segment : out_.data) {
      if (!segment.offset) continue;
      segment.bytes = ByteSpan(image_).subspan(segment.offset->bits, segment.bytes.size());
      covered.emplace_back(segment.offset->bits, segment.offset->bits + segment.bytes.size());
    }
    std::ranges::sort(covered);
    std::vector<ByteSpan> runs;
    std::size_t gap = 8;
    do {
      runs.clear();
      gap *= 2;
      for (Bits from = 0; const auto& [start, end] : covered) {
        if (start > from) add_nonzero_runs(ByteSpan(image_).subspan(from, start - from), gap, runs);
        from = std::max(from, end);
      }
    } while (runs.size() > kMostSnapshotSegments);
    for (const ByteSpan run : runs) {
      out_.data.push_back(
          {Initializer{.bits = static_cast<Bits>(run.data() - image_.data())}, run});
    }
  }

  void replace_intrinsics() {
    for (const WasmImport& import : in_.imports) {
      if (import.kind == ItemKind::Function) old_index_.push_back(import.index);
    }
    const auto intrinsics = std::ranges::stable_partition(old_index_, [&](std::uint32_t function) {
      return !is_intrinsic(*in_.import_of(function));
    });
    for (const std::uint32_t function : intrinsics) {
      substitutes_[function] = substitute_for(in_, function);
    }
    new_index_.resize(out_.functions.size());
    std::iota(new_index_.begin(), new_index_.end(), 0U);
    for (std::uint32_t i = 0; i < old_index_.size(); ++i) {
      new_index_[old_index_[i]] = i;
      out_.functions[i] = in_.functions[old_index_[i]];
    }
    std::erase_if(out_.imports, is_intrinsic);
    const auto renumber = [&](Initializer& value) {
      if (value.kind == Initializer::Kind::Function) value.bits = new_index_[value.bits];
    };
    const auto renumber_item = [&](auto& item) {
      if (item.kind == ItemKind::Function) item.index = new_index_[item.index];
    };
    std::ranges::for_each(out_.imports, renumber_item);
    std::ranges::for_each(out_.exports, renumber_item);
    for (ElementSegment& segment : out_.elements) std::ranges::for_each(segment.items, renumber);
    for (WasmGlobal& global : out_.globals) {
      if (global.initial) renumber(*global.initial);
    }
    if (out_.start) out_.start = new_index_[*out_.start];
  }

  void write_instruction(const WasmInstruction& instruction, Encoder& out) const {
    using enum Opcode;
    const Opcode opcode = instruction.opcode;
    const auto substitute =
        opcode == Call ? substitutes_.find(instruction.index) : substitutes_.end();
    const std::uint32_t hidden = preparation_.static_bytes ? preparation_.static_bytes->pages : 0;
    if (substitute != substitutes_.end() && !substitute->second.reads_parameters) {
      out.raw(substitute->second.code);
    } else if ((opcode == Call || opcode == RefFunc) &&
               new_index_[instruction.index] != instruction.index) {
      out.op(opcode, new_index_[instruction.index]);
    } else if (opcode == MemoryGrow && has_grown_) {
      out.i32(1).op(GlobalSet, *has_grown_).raw(instruction.bytes);
    } else if (opcode == MemorySize && has_grown_) {
      // An allocator starts with all that it sees, even if the host has grown the memory by then.
      out.op(MemorySize, 0).i32(in_.memory->limits.initial).op(GlobalGet, *has_grown_).op(Select);
    } else if (opcode == MemorySize && hidden > 0 && in_.memory) {
      // Until the memory grows, it seems to end before the static bytes.
      const std::uint32_t pages = in_.memory->limits.initial;
      out.op(MemorySize, 0).i32(pages).op(MemorySize, 0).i32(pages + hidden).op(I32Sub).op(Select);
    } else {
      out.raw(instruction.bytes);
    }
  }

  Bytes rewrite_own(const WasmFunction& function, ByteSpan body) {
    for (Cursor code = code_of(function); !code.at_end();) {
      if (read_instruction(code).opcode != Opcode::Try) continue;
      return rewrite_exceptions(
          in_, function,
          {[&](const FunctionType& type) { return signature_index(type); },
           [&](const WasmInstruction& next, Encoder& out) { write_instruction(next, out); }});
    }
    return rewrite_body(body);
  }

  Bytes rewrite_body(ByteSpan body) const {
    Cursor code(body);
    for (std::uint32_t groups = code.count(); groups > 0; --groups) {
      code.u32();
      code.value_type();
    }
    Encoder out;
    out.raw(code.since(0));
    while (!code.at_end()) write_instruction(read_instruction(code), out);
    return out.bytes;
  }

  Bytes code_section() {
    Encoder bodies;
    for (const auto& [function, substitute] : substitutes_) {
      Encoder body;
      body.locals({});
      const std::size_t count = in_.type_of(function).parameters.size();
      for (std::size_t i = 0; i < count && !substitute.reads_parameters; ++i) {
        body.op(Opcode::LocalGet, i);
      }
      bodies.sized(body.raw(substitute.code).op(Opcode::End).bytes);
    }
    const Section* section = in_.find_section(SectionId::Code);
    Cursor old(section != nullptr ? section->contents : ByteSpan{});
    if (section != nullptr) old.count();
    const std::size_t count_size = old.offset();
    for (const WasmFunction& function : std::span(in_.functions).subspan(old_index_.size())) {
      const std::size_t start = old.offset();
      const ByteSpan body = old.sized().rest();
      const Bytes rewritten = rewrite_own(function, body);
      const bool is_same = std::ranges::equal(body, rewritten);
      if (is_same) bodies.raw(old.since(start));
      if (!is_same) bodies.sized(rewritten);
      keeps_code_ = keeps_code_ && is_same;
    }
    for (const Bytes& body : added_bodies_) bodies.sized(rewrite_body(body));
    if (bodies.bytes.empty()) return {};
    Encoder out;
    out.number(out_.functions.size() - old_index_.size() + substitutes_.size());
    keeps_code_ = keeps_code_ && substitutes_.empty() && out.bytes.size() == count_size;
    return out.raw(bodies.bytes).bytes;
  }

  Bytes write(const Bytes& code, const std::vector<CustomSection>& custom) const {
    using enum SectionId;
    Encoder out;
    out.raw(ByteSpan(*in_.bytes).first(8));
    const auto write_custom = [&](std::string_view name, ByteSpan contents) {
      out.byte(Custom).sized(Encoder().name(name).raw(contents).bytes);
    };
    // Loaders look for this one at the very start.
    const Section* first = in_.find_section(Custom, "dylink.0");
    if (first != nullptr) write_custom(first->name, first->contents);
    for (const SectionId id : {Type, Import, Function, Table, Memory, Tag, Global, Export, Start,
                               Element, DataCount, Code, Data}) {
      const Bytes contents = id == Code ? code : write_section(out_, id);
      if (!contents.empty()) out.byte(id).sized(contents);
    }
    const Bytes names = write_names(out_, keeps_code_);
    if (!names.empty()) write_custom("name", names);
    for (const Section& section : in_.sections) {
      if (section.id == Custom && &section != first && !describes_file(section.name) &&
          (keeps_code_ || !describes_code(section.name)) &&
          std::ranges::count(custom, section.name, &CustomSection::name) == 0) {
        write_custom(section.name, section.contents);
      }
    }
    for (const CustomSection& section : custom) write_custom(section.name, section.contents);
    return out.bytes;
  }

  const Module& in_;
  const Preparation& preparation_;
  Module out_;
  Bytes image_;
  std::vector<Bytes> added_bodies_;
  std::map<std::pair<std::vector<ValueType>, std::vector<ValueType>>, std::uint32_t>
      new_signatures_;
  std::vector<std::uint32_t> old_index_;  ///< Of each imported function, in the new order.
  std::vector<std::uint32_t> new_index_;
  std::map<std::uint32_t, Substitute> substitutes_;
  std::optional<std::uint32_t> has_grown_;  ///< A global that the module's own memory.grow sets.
  bool keeps_code_ = true;
};

}  // namespace

Bytes link(const Module& module, const Preparation& preparation, const Additions& additions,
           const std::vector<CustomSection>& custom) {
  return Linker(module, preparation).run(additions, custom);
}

}  // namespace stagecraft::lift
