// Section 6.2 of the DWARF 5 standard. Addresses count from the start of the code section.
// elfutils reads only ELF files, and LLVM is too large to link for this.
#include "lift/source_lines.h"

#include <algorithm>

#include "lift/cursor.h"

namespace stagecraft::lift {

class SourceLines::UnitReader {
 public:
  UnitReader(SourceLines& out, Cursor unit) : out_(out), in_(unit) {}

  void run() {
    const Bits version = in_.little_endian(2);
    if (version < 2 || version > 5) return;
    if (version == 5) in_.raw(2);
    Cursor header(in_.raw(in_.little_endian(4)));
    header.raw(version >= 4 ? 3 : 2);
    line_base_ = static_cast<std::int8_t>(header.byte());
    line_range_ = header.byte();
    const std::uint8_t first_special = header.byte();
    if (line_range_ == 0 || first_special == 0) return;
    operand_counts_ = header.raw(first_special - 1U);
    first_file_ = out_.files_.size();
    if (version == 5) read_entries(header);
    if (version < 5) read_old_entries(header);
    while (!in_.at_end()) step();
  }

 private:
  static std::string text(Cursor& in) {
    const std::string_view rest = as_text(in.rest());
    const std::string_view found = rest.substr(0, rest.find('\0'));
    in.raw(found.size() + 1);
    return std::string(found.substr(0, 4096));
  }

  /// Folder 0 is where the compiler ran, so a path is left relative to it.
  void add_file(const std::string& name, Bits folder) {
    const bool is_whole = name.starts_with('/') || folder == 0 || folder >= folders_.size();
    out_.files_.push_back(is_whole ? name : folders_[folder] + "/" + name);
  }

  void read_old_entries(Cursor& in) {
    folders_.emplace_back();
    for (std::string name; !(name = text(in)).empty();) folders_.push_back(name);
    out_.files_.emplace_back();
    for (std::string name; !(name = text(in)).empty(); in.unsigned_number(64)) {
      add_file(name, in.unsigned_number(64));
      in.unsigned_number(64);
    }
  }

  std::pair<std::string, Bits> read_form(Cursor& in, std::uint32_t form) const {
    switch (form) {
      case 0x08: return {text(in), 0};
      case 0x0e:
      case 0x1f: {
        const Section* pool = out_.module_.find_section(
            SectionId::Custom, form == 0x0e ? ".debug_str" : ".debug_line_str");
        Cursor strings(pool != nullptr ? pool->contents : ByteSpan{});
        strings.raw(in.little_endian(4));
        return {text(strings), 0};
      }
      case 0x0b: return {"", in.byte()};
      case 0x05: return {"", in.little_endian(2)};
      case 0x0f: return {"", in.unsigned_number(64)};
      case 0x1e: in.raw(16); return {};
      default: in.malformed("unknown form");
    }
  }

  void read_entries(Cursor& in) {
    for (const bool are_files : {false, true}) {
      std::vector<std::pair<std::uint32_t, std::uint32_t>> columns(in.byte());
      for (auto& column : columns) column = {in.u32(), in.u32()};
      for (std::uint32_t left = in.count(); left > 0; --left) {
        std::pair<std::string, Bits> entry;
        for (const auto& [content, form] : columns) {
          const auto [string, number] = read_form(in, form);
          if (content == 1) entry.first = string;
          if (content == 2) entry.second = number;
        }
        if (are_files) add_file(entry.first, entry.second);
        if (!are_files) folders_.push_back(entry.first);
      }
    }
  }

  void add_row() {
    const bool has_file = first_file_ + row_.file < out_.files_.size();
    sequence_.push_back({row_.address, static_cast<std::uint32_t>(first_file_ + row_.file),
                         has_file ? row_.line : 0, row_.column});
  }

  void extended() {
    Cursor operation = in_.sized();
    const std::uint8_t code = operation.byte();
    if (code == 2) row_.address = operation.little_endian(4);
    if (code != 1) return;
    sequence_.push_back({row_.address});
    // The linker gives the code that it has dropped an address of 0, or one past any code.
    if (sequence_.front().address != 0) {
      out_.rows_.insert(out_.rows_.end(), sequence_.begin(), sequence_.end());
    }
    sequence_.clear();
    row_ = kFirstRow;
  }

  void step() {
    const unsigned code = in_.byte();
    const auto first_special = static_cast<unsigned>(operand_counts_.size() + 1);
    if (code >= first_special) {
      row_.address += (code - first_special) / line_range_;
      row_.line += line_base_ + (code - first_special) % line_range_;
      return add_row();
    }
    switch (code) {
      case 0: return extended();
      case 1: return add_row();
      case 2: row_.address += in_.u32(); break;
      case 3: row_.line += static_cast<std::uint32_t>(in_.signed_number(64)); break;
      case 4: row_.file = in_.u32(); break;
      case 5: row_.column = in_.u32(); break;
      case 8: row_.address += (255 - first_special) / line_range_; break;
      case 9: row_.address += in_.little_endian(2); break;
      default:
        for (int left = operand_counts_[code - 1]; left > 0; --left) in_.unsigned_number(64);
    }
  }

  static constexpr Row kFirstRow{0, 1, 1, 0};

  SourceLines& out_;
  Cursor in_;
  std::int8_t line_base_ = 0;
  unsigned line_range_ = 0;
  ByteSpan operand_counts_;
  std::size_t first_file_ = 0;
  std::vector<std::string> folders_;
  std::vector<Row> sequence_;
  Row row_ = kFirstRow;
};

SourceLines::SourceLines(const Module& module) : module_(module) {
  const Section* section = module.find_section(SectionId::Custom, ".debug_line");
  try {
    for (Cursor in(section != nullptr ? section->contents : ByteSpan{}); !in.at_end();) {
      UnitReader(*this, Cursor(in.raw(in.little_endian(4)))).run();
    }
  } catch (const ModuleFault&) {  // NOLINT(bugprone-empty-catch): the rows so far stand.
  }
  // Where one sequence ends and another starts, the start comes last.
  std::ranges::stable_sort(rows_, {},
                           [](const Row& row) { return std::pair(row.address, row.line != 0); });
}

Place SourceLines::place(std::uint32_t offset) const {
  Place place = module_.place(offset);
  const Section* code = module_.find_section(SectionId::Code);
  if (code == nullptr || offset < code->offset) return place;
  const auto after = std::ranges::upper_bound(rows_, offset - code->offset, {}, &Row::address);
  if (after == rows_.begin() || after[-1].line == 0) return place;
  place.file = files_[after[-1].file];
  place.line = after[-1].line;
  place.column = after[-1].column;
  return place;
}

}  // namespace stagecraft::lift
