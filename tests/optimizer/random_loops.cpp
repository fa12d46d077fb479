#include "random_sources.h"
#include "source_writer.h"

namespace stagecraft::testing {
namespace {

class ArrayWriter {
 public:
  explicit ArrayWriter(std::uint64_t seed)
      : out_(seed),
        type_(
            out_.pick({"u8", "u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64", "f32", "f64"})) {
  }

  std::string write() {
    out_ << "fn main(inout a: [" << type_ << "], inout b: [" << type_
         << "], from: i64, to: i64, x: " << type_ << ") -> i64 {\nlet mut ends = 0;\n";
    for (int i = out_.between(1, 3); i > 0; --i) loop();
    out_ << "ends\n}\n";
    return out_.text();
  }

 private:
  bool is_float() const { return type_.starts_with('f'); }

  void element() {
    out_ << out_.pick({"a", "a", "b"})
         << out_.pick({"[i]", "[i]", "[i + 1]", "[i - 1]", "[i + 3]", "[i +% 17]", "[i - from]"});
  }
  void constant() {
    out_ << "(" << out_.pick({"0", "0", "1", "7", "127", "200", "-1", "257"}) << " as " << type_
         << ")";
  }

  void comparison(int depth) {
    expression(depth);
    out_ << out_.pick({" == ", " != ", " < ", " <= ", " > ", " >= "});
    expression(0);
  }

  void expression(int depth) {
    switch (out_.between(0, depth > 0 ? 11 : 3)) {
      case 0: constant(); return;
      case 1: out_ << "x"; return;
      case 2:
      case 3: element(); return;
      case 4:
        out_ << "(if ";
        comparison(0);
        out_ << " { x } else { ";
        constant();
        out_ << " })";
        return;
      case 5: return pair(out_.pick({"min(", "max("}), ", ", ")", depth);
      case 6:
        return pair("((", " as i32 " + out_.pick({"+%", "*%", "^"}) + " ",
                    " as i32) as " + type_ + ")", depth);
      case 7:
        out_ << "(" << (is_float() ? out_.pick({"-", "abs", "sqrt", "floor"}) : "") << "(";
        expression(depth - 1);
        out_ << ")" << (is_float() ? "" : out_.pick({" >>% 3", " <<% 2", " >>% 9", " / 3"})) << ")";
        return;
      default:
        pair("(",
             is_float() ? out_.pick({" + ", " - ", " * ", " / "})
                        : out_.pick({" +% ", " -% ", " *% ", " & ", " | ", " ^ ", " + "}),
             ")", depth);
    }
  }

  void pair(const std::string& open, const std::string& between, const std::string& close,
            int depth) {
    out_ << open;
    expression(depth - 1);
    out_ << between;
    expression(depth - 1);
    out_ << close;
  }

  void statement() {
    if (out_.one_in(4)) {
      out_ << "if ";
      comparison(1);
      out_ << " { break; }\n";
      return;
    }
    element();
    out_ << " = ";
    expression(out_.between(0, 2));
    out_ << ";\n";
  }

  void loop() {
    const bool goes_down = out_.one_in(3);
    out_ << "{\nlet mut i = " << (goes_down ? "to" : "from") << ";\nwhile "
         << (goes_down ? out_.pick({"i > from", "i >= from", "i >= 0"})
                       : out_.pick({"i < to", "i <= to", "i < len(a)", "true"}))
         << " {\n";
    for (int i = out_.one_in(4) ? 2 : 1; i > 0; --i) statement();
    out_ << "i " << (goes_down ? "-" : "+") << out_.pick({"= 1", "%= 1"})
         << ";\n}\nends = ends *% 101 +% i;\n}\n";
  }

  SourceWriter out_;
  std::string type_;
};

void write_word_update(SourceWriter& out) {
  const std::string mask = " & 0xffffffff)";
  const int count = out.between(1, 31);
  switch (out.between(0, 6)) {
    case 0: out << "x = x <<% " << count << " | (x" << mask << " >> " << 32 - count << ";\n"; break;
    case 1: out << "y ^= (x" << mask << " >> " << count << ";\n"; break;
    case 2: out << "x = x *% 2654435761 +% y;\n"; break;
    case 3: out << "y = (y +% x" << out.pick({" >> 32", " >> 31", " <<% 7"}) << ")" << ";\n"; break;
    case 4:
      out << "y +%= t[i & 31] as u64 | t[(i & 31) + 1] as u64 << " << out.pick({"8", "8", "16"})
          << ";\n";
      break;
    case 5: out << "t[" << out.pick({"i & 31", "s & 31", "i"}) << "] = x as u8;\n"; break;
    default: out << "x -%= s as u64;\n";
  }
}

}  // namespace

std::string random_array_source(std::uint64_t seed) { return ArrayWriter(seed).write(); }

std::string random_cycling_source(std::uint64_t seed) {
  SourceWriter out(seed);
  const int period = out.between(2, 24);
  const std::string size = std::to_string(period);
  out << "fn main(a: u64, b: u64) -> (u64, u32, i64) {\nlet mut x = a;\nlet mut y = b;\n"
      << "let mut t = [a as u8; 150];\nlet mut s = " << out.between(0, period + 2) << ";\n"
      << "for _ in 0.." << out.pick({"1", "a & 3"}) << " {\nfor i in 0..(b % 170) as i64 {\n";
  if (out.one_in(4)) {
    out << "if s >= " << size << " { s = 0; y ^= x; } else { s += 1; }\n";
  } else if (out.one_in(2)) {
    out << "s += " << out.between(1, 3) << ";\nif s >= " << size << " { s -= " << size << "; }\n";
  } else {
    out << "s = (s * " << out.between(1, 5) << " + 1) % " << size << ";\n";
  }
  for (int i = out.between(1, 3); i > 0; --i) {
    out << "if s" << out.pick({" < ", " == ", " & 3 == "}) << out.between(0, period / 2) << " {\n";
    write_word_update(out);
    out << "} else {\n";
    write_word_update(out);
    out << "}\n" << (out.one_in(5) ? "if x & 63 == 1 { break; }\n" : "");
  }
  out << "}\n}\n(" << out.pick({"x", "x & 0xffffffff", "x & 0xffffffff"}) << ", y as u32, s)\n}\n";
  return out.text();
}

}  // namespace stagecraft::testing
