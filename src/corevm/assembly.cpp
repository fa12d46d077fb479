#include "corevm/assembly.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/text.h"

namespace stagecraft::corevm {
namespace {

constexpr std::size_t kMaxAssemblyBytes = std::size_t{1} << 20;
constexpr std::size_t kMaxAssemblyErrors = 20;

using Words = std::span<const std::string_view>;

struct AssemblyLine {
  std::uint32_t number = 0;
  std::string_view text{};
  /// Parts of `text`, without its comment. Blanks and commas separate words, and ":" is one itself.
  std::vector<std::string_view> words{};
};

std::vector<std::string_view> split_words(std::string_view line) {
  line = line.substr(0, std::min(line.find_first_of(";#"), line.find("//")));
  std::vector<std::string_view> words;
  while (true) {
    line.remove_prefix(std::min(line.find_first_not_of(" \t,"), line.size()));
    if (line.empty()) return words;
    words.push_back(line.substr(0, std::max<std::size_t>(line.find_first_of(" \t,:"), 1)));
    line.remove_prefix(words.back().size());
  }
}

/// Removes one sign, and tells whether it was a minus.
bool take_sign(std::string_view& word) {
  const bool negative = word.starts_with('-');
  if (negative || word.starts_with('+')) word.remove_prefix(1);
  return negative;
}

/// Leaves out the lines that have no words.
std::vector<AssemblyLine> split_assembly(std::string_view text) {
  text = without_byte_order_mark(text);
  std::vector<AssemblyLine> lines;
  for (std::uint32_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    std::vector<std::string_view> words = split_words(line);
    if (!words.empty()) lines.push_back({number, line, std::move(words)});
    text.remove_prefix(line.size());
    if (text.starts_with('\r')) text.remove_prefix(1);
    if (text.starts_with('\n')) text.remove_prefix(1);
  }
  return lines;
}

/// Decimal or "0x" hexadecimal, with an optional sign. Nothing if it is malformed or out of range.
std::optional<std::int64_t> parse_i64(std::string_view word) {
  const bool negative = take_sign(word);
  const bool hexadecimal = word.starts_with("0x") || word.starts_with("0X");
  if (hexadecimal) word.remove_prefix(2);
  const auto magnitude = parse_whole<std::uint64_t>(word, hexadecimal ? 16 : 10);
  const std::uint64_t largest = std::uint64_t{INT64_MAX} + (negative ? 1 : 0);
  if (!magnitude || *magnitude > largest) return std::nullopt;
  return static_cast<std::int64_t>(negative ? 0 - *magnitude : *magnitude);
}

/// Decimal, "inf" or "nan", with an optional sign.
std::optional<double> parse_f64(std::string_view word) {
  const bool negative = take_sign(word);
  const std::optional<double> magnitude = parse_whole<double>(word);
  if (word.starts_with('-') || !magnitude) return std::nullopt;
  return negative ? -*magnitude : *magnitude;
}

std::string folded_name(std::string_view word) {
  return boost::to_lower_copy(std::string(word), std::locale::classic());
}

/// Lets "load_arg" stand for "LoadArg".
bool is_keyword(std::string_view word, std::string_view keyword) {
  std::string letters = folded_name(word);
  std::erase(letters, '_');
  return letters == folded_name(keyword);
}

bool is_number_like(std::string_view word) { return word.find_first_of("+-0123456789") == 0; }

std::string quoted_word(std::string_view word) {
  constexpr std::size_t kLongest = 40;
  return printable_name(word.substr(0, kLongest));
}

/// The labels, the arguments or the locals.
struct NameSpace {
  const char* noun;
  std::map<std::string, std::size_t> numbers{};
};

class Assembler {
 public:
  Assembler(std::string_view text, const std::string& file)
      : file_(file), lines_(split_assembly(text)) {}

  Bytecode run() {
    for (const AssemblyLine& line : lines_) attempt(line, [&] { read_line(line.words); });
    // Immediates wait until every name is known.
    for (const Statement& statement : statements_) {
      attempt(*statement.line, [&] { read_instruction(statement.words); });
    }
    if (!errors_.empty()) {
      std::ranges::sort(errors_, {}, [](const Diagnostic& error) { return error.place.line; });
      throw Refusal(std::move(errors_));
    }
    bytecode_.max_stack = declared_stack_.value_or(std::max(deepest_stack(bytecode_), 1U));
    if (places_.empty()) places_.push_back({.file = file_});
    verify_bytecode(bytecode_, places_);
    return bytecode_;
  }

 private:
  struct Statement {
    const AssemblyLine* line;
    Words words;
  };

  /// A fault ends the work on its line only, so that one run reports several.
  template <class Read>
  void attempt(const AssemblyLine& line, const Read& read) {
    if (errors_.size() >= kMaxAssemblyErrors) return;
    line_ = &line;
    try {
      read();
    } catch (const Refusal& refusal) {
      errors_.push_back(refusal.diagnostics().front());
    }
  }

  Place place_of(std::string_view word) const {
    const std::string_view before = line_->text.substr(0, word.data() - line_->text.data());
    return {file_, line_->number, count_characters(before) + 1, count_characters(word),
            std::string(line_->text)};
  }

  [[noreturn]] void fail(const char* code, std::string_view word, std::string message,
                         std::string remedy = {}) const {
    refuse(code, std::move(message), place_of(word), std::move(remedy));
  }

  /// Defines each leading "name:" as `number`, and removes it.
  void take_names(Words& words, NameSpace& names, std::size_t number) const {
    for (; words.size() >= 2 && words[1] == ":"; words = words.subspan(2)) {
      const std::string_view name = words[0];
      if (is_number_like(name) || name == ":") {
        fail("InvalidName", name,
             fmt::format("{} cannot be the name of this {}", quoted_word(name), names.noun),
             "start a name with a letter");
      }
      if (!names.numbers.emplace(folded_name(name), number).second) {
        fail("DuplicateName", name,
             fmt::format("{} {} is defined twice", names.noun, quoted_word(name)),
             "rename one; letter case does not tell names apart");
      }
    }
  }

  void read_line(Words words) {
    if (is_keyword(words[0], ".args"))
      return declare(words.subspan(1), arguments_, bytecode_.arguments);
    if (is_keyword(words[0], ".locals"))
      return declare(words.subspan(1), locals_, bytecode_.locals);
    if (is_keyword(words[0], ".maxstack")) {
      declared_stack_ = read_index(only_operand(words, ".max_stack"));
      return;
    }
    take_names(words, labels_, statements_.size());
    if (!words.empty()) statements_.push_back({line_, words});
  }

  void declare(Words words, NameSpace& names, std::vector<VmType>& types) const {
    for (; !words.empty(); words = words.subspan(1)) {
      take_names(words, names, types.size());
      if (words.empty()) fail("UnknownType", line_->words.back(), "a type must follow the colon");
      types.push_back(read_type(words[0]));
    }
  }

  VmType read_type(std::string_view word) const {
    for (std::size_t tag = 0; tag < kVmTypeCount; ++tag) {
      if (is_keyword(word, type_name(static_cast<VmType>(tag)))) return static_cast<VmType>(tag);
    }
    fail("UnknownType", word, fmt::format("{} is not a type", quoted_word(word)),
         "write Bool, I64, F64 or ArrayF64, after \"name:\" if you wish");
  }

  const OpcodeInfo& read_opcode(std::string_view word) const {
    for (const OpcodeInfo& opcode : opcodes()) {
      if (is_keyword(word, opcode.name)) return opcode;
    }
    fail("UnknownInstruction", word, fmt::format("{} is not an instruction", quoted_word(word)),
         "write one of " + comma_list(opcodes(), &OpcodeInfo::name) +
             ", or .args, .locals or .max_stack");
  }

  void read_instruction(Words words) {
    const OpcodeInfo& opcode = read_opcode(words[0]);
    VmInstruction instruction{opcode.opcode};
    if (opcode.immediate != Immediate::None) {
      instruction.immediate = read_immediate(opcode.immediate, only_operand(words, opcode.name));
    } else if (words.size() > 1) {
      fail("OperandCount", words[1], fmt::format("{} takes no operand", opcode.name));
    }
    bytecode_.instructions.push_back(instruction);
    places_.push_back(place_of(words[0]));
  }

  std::string_view only_operand(Words words, std::string_view name) const {
    if (words.size() == 2) return words[1];
    fail("OperandCount", words[words.size() > 2 ? 2 : 0],
         fmt::format("{} takes one operand, not {}", name, words.size() - 1));
  }

  std::uint64_t read_immediate(Immediate kind, std::string_view word) const {
    switch (kind) {
      case Immediate::Argument: return resolve(word, arguments_);
      case Immediate::Local: return resolve(word, locals_);
      case Immediate::Target: return resolve(word, labels_);
      case Immediate::I64:
        if (const auto number = parse_i64(word)) return static_cast<std::uint64_t>(*number);
        fail("InvalidNumber", word,
             fmt::format("{} is not an integer that fits I64", quoted_word(word)));
      default:
        if (const auto number = parse_f64(word)) return canonical_bits(*number);
        fail("InvalidNumber", word,
             fmt::format("{} is not a number that fits F64", quoted_word(word)));
    }
  }

  std::uint32_t read_index(std::string_view word) const {
    const std::optional<std::int64_t> number = parse_i64(word);
    if (number && *number >= 0 && *number <= UINT32_MAX) return static_cast<std::uint32_t>(*number);
    fail("InvalidNumber", word,
         fmt::format("{} is not an integer from 0 to {}", quoted_word(word), UINT32_MAX));
  }

  std::uint64_t resolve(std::string_view word, const NameSpace& names) const {
    if (is_number_like(word)) return read_index(word);
    const auto found = names.numbers.find(folded_name(word));
    if (found != names.numbers.end()) return found->second;
    fail("UnknownName", word,
         fmt::format("there is no {} named {}", names.noun, quoted_word(word)));
  }

  const std::string& file_;
  std::vector<AssemblyLine> lines_;
  const AssemblyLine* line_ = nullptr;
  NameSpace labels_{"label"};
  NameSpace arguments_{"argument"};
  NameSpace locals_{"local"};
  std::optional<std::uint32_t> declared_stack_;
  std::vector<Statement> statements_;
  Bytecode bytecode_;
  std::vector<Place> places_;
  std::vector<Diagnostic> errors_;
};

std::string declaration_line(std::string_view directive, const std::vector<VmType>& types) {
  return types.empty() ? "" : fmt::format("{} {}\n", directive, comma_list(types, type_name));
}

std::string immediate_text(const VmInstruction& instruction) {
  const std::uint64_t bits = instruction.immediate;
  switch (info(instruction.opcode).immediate) {
    case Immediate::None: return {};
    case Immediate::I64: return fmt::format(" {}", static_cast<std::int64_t>(bits));
    case Immediate::F64: return fmt::format(" {}", std::bit_cast<double>(bits));
    case Immediate::Target: return fmt::format(" L{}", bits);
    default: return fmt::format(" {}", bits);
  }
}

}  // namespace

Bytecode assemble(std::string_view text, const std::string& file) {
  if (text.size() > kMaxAssemblyBytes) {
    refuse(
        "AssemblyTooLarge",
        fmt::format("the text has {} bytes, and the limit is {}", text.size(), kMaxAssemblyBytes),
        {.file = file});
  }
  return Assembler(text, file).run();
}

std::string disassemble(const Bytecode& bytecode) {
  std::set<std::uint64_t> targets;
  for (const VmInstruction& instruction : bytecode.instructions) {
    if (info(instruction.opcode).immediate == Immediate::Target)
      targets.insert(instruction.immediate);
  }
  std::string text = declaration_line(".args", bytecode.arguments) +
                     declaration_line(".locals", bytecode.locals) +
                     fmt::format(".max_stack {}\n\n", bytecode.max_stack);
  for (std::size_t pc = 0; pc < bytecode.instructions.size(); ++pc) {
    const VmInstruction& instruction = bytecode.instructions[pc];
    if (targets.contains(pc)) text += fmt::format("L{}:\n", pc);
    const std::string written =
        std::string(info(instruction.opcode).name) + immediate_text(instruction);
    text += fmt::format("  {:<24} ; {}\n", written, pc);
  }
  return text;
}

}  // namespace stagecraft::corevm
