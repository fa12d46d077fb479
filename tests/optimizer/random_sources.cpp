#include "random_sources.h"

#include "source_writer.h"

namespace stagecraft::testing {
namespace {

class TapeWriter {
 public:
  explicit TapeWriter(std::uint64_t seed)
      : out_(seed),
        cell_(out_.pick({"u8", "u8", "u8", "i8", "u16", "i32", "u64"})),
        moves_(out_.pick({"+%=", "+%=", "+="})) {}

  std::string write(int statements, bool handlers) {
    const int length = statements > 100 ? 256 : out_.between(10, 24);
    out_ << "host fn put(x: " << cell_ << ");\nhost fn get() -> " << cell_ << ";\n"
         << "fn run(inout t: [" << cell_ << "], start: i64) {\nlet mut p = start;\n";
    for (int i = 0; i < statements; ++i) {
      // A long program would otherwise always leave the tape early.
      if (statements > 100 && i % 8 == 0) out_ << "p = 96 + (p & 31);\n";
      any_statement(statements > 100 ? 1 : 3);
    }
    out_ << "}\nfn main(inout shown: [" << cell_ << "], start: i64) -> " << cell_ << " {\n";
    const std::string tape = out_.one_in(4) && statements <= 100 ? "shown" : "own";
    out_ << "let mut own = [0" << cell_ << "; " << length << "];\n"
         << "for i in 0..min(len(shown), " << length << ") { own[i] = shown[i]; }\n";
    const std::string call = "run(inout " + tape + ", start);";
    out_ << (handlers ? "try { " + call + " } catch { put(99); }" : call) << "\n"
         << "let mut sum = 0" << cell_ << ";\nfor x in " << tape
         << " { sum = sum *% 3 +% x; }\nsum\n}\n";
    return out_.text();
  }

 private:
  void move(int distance) { out_ << "p " << moves_ << " " << distance << ";\n"; }
  void add() { out_ << "t[p] " << out_.pick({"+%=", "-%="}) << " " << out_.between(1, 4) << ";\n"; }

  /// Leaves the pointer where it was.
  void balanced_statement(int depth) {
    const int distance = out_.between(1, 3) * (out_.between(0, 1) * 2 - 1);
    move(distance);
    switch (out_.between(0, depth > 0 ? 12 : 7)) {
      case 0: out_ << "t[p] = " << out_.between(0, 3) << ";\n"; break;
      case 1: out_ << "t[p] +%= t[p +% " << out_.between(-2, 2) << "];\n"; break;
      case 2: out_ << out_.pick({"put(t[p]);\n", "t[p] = get() & 7;\n", "t[p] += 9;\n"}); break;
      case 3: out_ << "t[p] &= 7;\nwhile t[p] != 0 { t[p] -%= 1; t[p +% 1] +%= 2; }\n"; break;
      case 8:
        out_ << "if t[p] " << out_.pick({"!=", "==", "<"}) << " " << out_.between(0, 2) << " {\n";
        balanced_statement(depth - 1);
        out_ << "} else {\n";
        if (out_.one_in(2)) balanced_statement(depth - 1);
        out_ << "}\n";
        break;
      case 9:
      case 10:
      case 11:
      case 12: counted_loop(depth - 1); break;
      default: add();
    }
    move(-distance);
  }

  void counted_loop(int depth) {
    if (cell_ != "u8" && cell_ != "i8") out_ << "t[p] &= 7;\n";
    out_ << "while t[p] != 0 {\nt[p] -%= " << (out_.one_in(8) ? out_.between(2, 3) : 1) << ";\n";
    for (int i = out_.between(0, 3); i > 0; --i) balanced_statement(depth);
    out_ << "}\n";
  }

  void any_statement(int depth) {
    switch (out_.between(0, depth > 0 ? 7 : 5)) {
      case 0: move(out_.between(-3, 3)); break;
      case 1: add(); break;
      case 6:
      case 7:
        out_ << "while t[p] != 0 {\n";
        for (int i = out_.between(0, 3); i > 0; --i) any_statement(depth - 1);
        move(out_.one_in(2) ? out_.between(1, 3) : -1);
        out_ << "}\n";
        break;
      default: balanced_statement(depth);
    }
  }

  SourceWriter out_;
  std::string cell_;
  std::string moves_;
};

class CountingWriter {
 public:
  explicit CountingWriter(std::uint64_t seed) : out_(seed), type_(any_type()), other_(any_type()) {}

  std::string write() {
    out_ << "fn main(a: " << type_ << ", b: " << type_ << ", c: " << other_ << ") -> (" << type_
         << ", " << type_ << ", " << other_ << ") {\n"
         << "let mut x = a;\nlet mut y = b;\nlet mut z = c;\n";
    for (int i = out_.between(1, 3); i > 0; --i) counted_loop(1);
    out_ << "(x, y, z)\n}\n";
    return out_.text();
  }

 private:
  std::string any_type() {
    return out_.pick({"u8", "i8", "u8", "i16", "u32", "i32", "i64", "u64"});
  }

  void operand() {
    switch (out_.between(0, 6)) {
      case 0: out_ << "(" << type_ << "::MAX - " << out_.between(0, 4) << ")"; break;
      case 1: out_ << "(" << type_ << "::MIN + " << out_.between(0, 4) << ")"; break;
      case 2: out_ << "(" << out_.pick({"a", "b", "x"}) << " & 15)"; break;
      case 3: out_ << "(z as " << type_ << ")"; break;
      case 4: out_ << out_.pick({"a", "b", "x", "y"}); break;
      default: out_ << out_.between(0, 40) << type_;
    }
  }

  void comparison(const std::string& left) {
    out_ << left << out_.pick({" < ", " < ", " <= ", " > ", " >= ", " != ", " != ", " == "});
    operand();
  }

  void update(const std::string& counter, int depth) {
    switch (out_.between(0, 12)) {
      case 0: out_ << "x +%= " << counter << " *% 3;\n"; break;
      case 1: out_ << "z -%= " << counter << " as " << other_ << ";\n"; break;
      case 2: out_ << "y +%= x;\n" << out_.pick({"", "x = b -% x;\n"}); break;
      case 3: out_ << "x +%= y;\ny = " << out_.between(0, 1) << ";\n"; break;
      case 4: out_ << "z +%= " << out_.between(1, 9) << ";\n"; break;
      case 5:
        out_ << "y = " << counter
             << out_.pick({" + ", " - ", " / ", " % ", " | ", " >>% ", " *% "});
        operand();
        out_ << ";\n";
        break;
      case 6:
      case 7:
        out_ << "if ";
        comparison("(" + out_.pick({"x", "y", counter.c_str()}) + " +% 17)");
        if (out_.one_in(2)) comparison(out_.pick({" && y", " || x"}));
        out_ << " {\n";
        update(counter, depth);
        out_ << "}\n";
        break;
      case 8:
        if (depth > 0) counted_loop(depth - 1);
        break;
      case 9:
        out_ << "if ((x <<% " << out_.pick({"4", "8", "16"}) << " | x >>% "
             << out_.pick({"4", "8", "16"}) << ") as " << other_ << " & "
             << out_.pick({"17", "3", "127"}) << ") == " << out_.between(0, 2) << " { z +%= 1; }\n";
        break;
      case 10:
        out_ << "if x & 7 == 0 { y +%= 3; }";
        for (int i = 1; i < 6; ++i)
          out_ << " else if x & 7 == " << out_.between(i, i + 1) << " { y /%= " << i << "; }";
        out_ << "\n";
        break;
      default: out_ << "x -%= " << out_.pick({"a", "b", "5"}) << ";\n";
    }
  }

  void counted_loop(int depth) {
    const std::string counter = depth > 0 ? "i" : "j";
    out_ << "let mut " << counter << " = ";
    operand();
    out_ << ";\nwhile ";
    comparison(counter);
    out_ << " {\n";
    for (int i = out_.between(1, 3); i > 0; --i) update(counter, depth);
    out_ << counter << out_.pick({" +%= ", " +%= ", " -%= ", " += "})
         << out_.pick({"1", "1", "1", "2", "3", "7"}) << ";\n}\nx ^= " << counter << ";\n";
  }

  SourceWriter out_;
  std::string type_;
  std::string other_;
};

class CallWriter {
 public:
  CallWriter(std::uint64_t seed, int functions, bool handlers)
      : out_(seed), functions_(functions), handlers_(handlers), variants_(out_.between(1, 5)) {}

  std::string write() {
    out_ << R"(host fn put(x: u32);
error Stuck(x: u32);
enum Inner { Empty, Small(u8), Word(u32) }
enum V { Int(u32), Pair(u32, u32), Wide(i64, u32), Nested(u8, Inner, Inner), Nil }
struct State { top: u32, count: u32, kept: V }
const TABLE: [V] = [V::Pair(3, 4), V::Nested(5, Inner::Small(6), Inner::Word(7)), V::Wide(-8, 9)];
fn digit(i: Inner) -> u32 {
match i { Inner::Empty => 1, Inner::Small(x) => x as u32, Inner::Word(x) => x *% 3 }
}
fn number(v: V) -> u32 {
match v {
V::Int(x) => x, V::Pair(x, y) => x -% y, V::Wide(x, y) => (x >> 9) as u32 ^ y, V::Nil => 77,
V::Nested(x, i, j) => x as u32 +% digit(i) -% digit(j),
}
}
)";
    std::string body;
    for (int i = 0; i < functions_; ++i) {
      out_ << "fn f" << i;
      if (i != 0 && out_.one_in(4)) {
        out_ << body;
        continue;
      }
      const std::size_t start = out_.text().size();
      out_ << "(depth: u32, a: u32, v: V, inout s: State, inout r: [u32], "
           << "inout heap: [V]) -> V {\nif depth == 0 { return " << value() << "; }\n"
           << "let mut w = v;\nlet mut x = a;\n";
      for (int left = out_.between(2, 7); left > 0; --left) statement(2);
      out_ << (out_.one_in(2) ? "w" : value()) << "\n}\n";
      body = out_.text().substr(start);
    }
    out_ << "fn main(a: u32, b: u32) -> (u32, u32, u32) {\n"
         << "let mut s = State { top: b, count: 0, kept: V::Nil };\n"
         << "let mut r = " << out_.pick({"[0u32; 6]", "[0u32; 6]", "[a, 1, 2, b, 4, 5]"}) << ";\n"
         << "let mut heap = [V::Int(0); 4];\nr[1] = b;\nlet mut v = V::Int(b);\n";
    for (int i = 0; i < functions_; i += 4) {
      out_ << "v = f" << i << "(2 + (b & 1), " << word("a")
           << ", v, inout s, inout r, inout heap);\n";
    }
    if (out_.one_in(6)) out_ << "let mut old = copy(r);\nold[a & 3] = 1;\ns.top ^= old[b & 3];\n";
    out_ << "(number(v) ^ number(s.kept), s.top +% s.count, r[0] ^ r[2] *% 3 ^ r[5])\n}\n";
    return out_.text();
  }

 private:
  std::string cell() { return "r[" + std::to_string(out_.between(0, 5)) + "]"; }
  std::string word(const std::string& variable) {
    return out_.one_in(2) ? cell() : out_.one_in(3) ? out_.pick({"7", "s.top"}) : variable;
  }
  std::string value() {
    const int variant = out_.between(1, variants_);
    const std::string field = word("a");
    if (variant == 2) return "V::Pair(" + field + ", 2)";
    if (variant == 3) return "V::Wide(a as i64 << 20, " + field + ")";
    if (variant == 4) return "V::Nested(a as u8, Inner::Word(" + field + "), Inner::Small(3))";
    return variant == 5 ? out_.pick({"TABLE[a % 3]", "V::Nil"}) : "V::Int(" + field + ")";
  }

  void call() {
    out_ << "w = f" << out_.between(0, functions_ - 1) << "(depth - 1, " << word("x") << ", "
         << (out_.one_in(2) ? "w" : value()) << ", inout s, inout r, inout heap);\n";
  }

  void around(const std::string& before, int depth, const std::string& after) {
    out_ << before;
    for (int left = out_.between(1, 2); left > 0; --left) statement(depth - 1);
    out_ << after;
  }

  void statement(int depth) {
    const std::string target = cell();
    switch (out_.between(0, depth > 0 ? 17 : 10)) {
      case 0: out_ << "x = x *% 5 +% " << word("number(w)") << ";\n"; break;
      case 1: out_ << target << " = " << word("x") << ";\n"; break;
      case 2: out_ << target << " +%= " << word("number(w)") << ";\n"; break;
      case 3: out_ << "put(" << word("x") << ");\n"; break;
      case 4: out_ << out_.pick({"s.count +%= 1;\n", "heap[x & 3] = w;\n", "s.kept = w;\n"}); break;
      case 5: out_ << (out_.one_in(20) ? "r[x & 3] = a;\n" : "x ^= number(heap[a & 3]);\n"); break;
      case 6: out_ << "if x & " << (handlers_ ? 3 : 255) << " == 2 { raise Stuck(a); }\n"; break;
      case 11: return around("if " + target + " & 1 == 0 {\n", depth, "}\n");
      case 12: return around("for _ in 0..x & 1 {\n", depth, "}\n");
      case 13: return around("s.top -%= 8;\n", depth, out_.one_in(5) ? "" : "s.top +%= 8;\n");
      case 14: return around(target + " -%= 16;\n", depth, target + " +%= 16;\n");
      case 15:
        return around("{\nlet mut t = [x; " + out_.pick({"2", "2", "1 + (a & 3)"}) + "];\n", depth,
                      "t[0] ^= a;\nx +%= t[0];\n}\n");
      case 16:
      case 17:
        if (handlers_) return around("try {\n", depth, "} catch { x ^= " + target + "; }\n");
        [[fallthrough]];
      default: call();
    }
  }

  SourceWriter out_;
  int functions_;
  bool handlers_;
  int variants_;  ///< How many of them the program makes. With one, every tag is known.
};

}  // namespace

std::string random_call_source(std::uint64_t seed, int functions, bool handlers) {
  return CallWriter(seed, functions, handlers).write();
}

std::string random_tape_source(std::uint64_t seed, int statements, bool handlers) {
  return TapeWriter(seed).write(statements, handlers);
}

std::string random_counting_source(std::uint64_t seed) { return CountingWriter(seed).write(); }

}  // namespace stagecraft::testing
