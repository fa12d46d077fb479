// Programs grow from templates. In a template, `$X` is a hole that the rule for X fills.
#include "random_stage.h"

#include <random>
#include <string_view>
#include <vector>

namespace stagecraft::testing {
namespace {

using Templates = std::vector<std::string_view>;

constexpr std::string_view kStagePrelude = R"(host fn note(x: i64);
host fn ask() -> i32;
error Stop;
error Fail(i64, u8);
enum Shape { Dot, Line(i64), Pair(u8, i64) }
struct Store { items: [i64], count: i64 }
fn fresh(n: i64, x: i64) -> [i64] { let seed = [x; 2]; [seed[1]; n & 3 | 4] }
)";

// Every function has these variables, so that any template fits anywhere.
constexpr std::string_view kStageLocals =
    "let mut x = a; let mut y = b; let mut k = c; let i = 1; let mut list = [a, b, 3, 4];\n";

class StageWriter {
 public:
  StageWriter(std::uint64_t seed, bool handlers, bool advice)
      : random_(seed), handlers_(handlers), advice_(advice) {}

  std::string program() {
    text_ = kStagePrelude;
    for (; callees_ < kHelpers; ++callees_) {
      // The last helper uses cells, so it is called only in transactions.
      place_ = {.has_cells = handlers_ && callees_ + 1 == kHelpers};
      if (advice_ && below(3) == 0) text_ += "dynamic ";
      text_ += "fn f" + std::to_string(callees_) +
               "(a: i64, b: i64, c: u8, data: [i64], inout store: Store) -> i64 {\n";
      text_ += kStageLocals;
      expand("$S$I }\n", 3);
    }
    place_ = {};
    text_ += "fn main(a: i64, b: i64, c: u8, data: [i64], inout out: [i64]) -> i64 {\n";
    text_ += kStageLocals;
    text_ += "let mut store = Store { items: [7; 4], count: 0 };\n";
    if (handlers_) text_ += "atomically { cell_new(a); cell_new(5); }\n";
    expand(handlers_ ? "try { $S atomically { $T } } catch { note(-1); }\n$S" : "$S$S$S", 4);
    text_ += "for j in 0..4 { out[j] = list[j] ^ store.items[j]; }\n";
    if (handlers_)
      text_ += "atomically { for j in 0..cell_count() { note(cell_read(cell_at(j))); } }\n";
    return text_ + "x ^ y *% 3 ^ k as i64 ^ store.count }\n";
  }

 private:
  static constexpr std::size_t kHelpers = 3;

  struct Where {
    bool in_loop = false;
    bool in_clause = false;
    bool has_cells = false;
  };

  std::size_t below(std::size_t count) { return random_() % count; }
  std::string_view pick(const Templates& templates) { return templates[below(templates.size())]; }

  void expand(std::string_view pattern, int depth) {
    for (std::size_t i = 0; i < pattern.size(); ++i) {
      if (pattern[i] == '$') {
        fill(pattern[++i], depth - 1);
      } else {
        text_ += pattern[i];
      }
    }
  }

  void fill(char hole, int depth) {
    const Where outer = place_;
    place_.in_loop |= hole == 'L';
    place_.in_clause |= hole == 'H';
    place_.has_cells |= hole == 'T';
    expand(rule(hole, depth), depth);
    place_ = outer;
  }

  std::string_view rule(char hole, int depth) {
    switch (hole) {
      case 'I': return integer(depth);
      case 'U':
        if (depth <= 0) return pick({"k", "c", "3u8", "200u8"});
        return pick({"k", "($I as u8)", "($I as| u8)", "($U $O $U)", "popcnt($U)", "($U >>| $I)"});
      case 'B':
        if (depth <= 0) return pick({"x < y", "a > 0", "k == 3", "b != 1"});
        return pick({"$I < $I", "$I == $I", "$U >= $U", "($B && $B)", "($B || !($B))"});
      case 'O': return pick({"+%", "-%", "*%", "+|", "-|", "*|", "&", "|", "^", "+", "-", "<<%"});
      case 'N': return below(8) == 0 ? "$I" : "$I & 3";
      case 'E': return pick({"Shape::Dot", "Shape::Line($I)", "Shape::Pair($U, $I)"});
      case 'F': text_ += "f" + std::to_string(below(callable())); return "";
      case 'S': return statement(depth);
      case 'T':
        // Arrays from outside may not be written, so a transaction has its own.
        return "let mut list = copy(list); let mut store = copy(store);\n"
               "cell_write(cell_at(k & 1), $I);\n$S$S";
      default: return "$S$S";
    }
  }

  std::size_t callable() const {
    return callees_ == kHelpers && handlers_ && !place_.has_cells ? callees_ - 1 : callees_;
  }

  std::string_view integer(int depth) {
    if (depth <= 0) return pick({"x", "y", "a", "i", "store.count", "0", "2", "-7", "i64::MAX"});
    if (place_.has_cells && below(5) == 0)
      return pick({"cell_read(cell_at($I & 1))", "cell_count()"});
    if (advice_ && below(3) == 0) return advised_integer();
    if (callable() > 0 && below(8) == 0) return "$F($I, $I, $U, data, inout store)";
    return pick({"x", "y", "($I $O $I)", "($I $O $I)", "($I / ($I | i))", "($I % $I)",
                 "min($I, $I)", "($U as i64)", "list[$N]", "store.items[$N]", "data[$N]",
                 "(ask() as i64)", "(if $B { $I } else { $I })",
                 "(($I as f64 * 0.75) as i32 as i64)", "fresh($I, $I)[$N]",
                 ("(match if $B { $E } else { $E } { Line(i) | Pair(3, i) => $I, "
                  "Pair(c, _) if $B => $U as i64, _ => $I })")});
  }

  std::string_view advised_integer() {
    if (callable() > 0 && below(4) == 0) return "dynamic $F($I, $I, $U, data, inout store)";
    return pick({"dynamic($I)", "rotl($I, $U)", "(rotr($U, $I) as i64)",
                 "dynamic([1, 2, 3, 4])[$N]", "split($I & 1, [1, 0])",
                 "(split($I, [2, -7, 0, 2]) else { $I })", "(split($I, 1..=2) else { $I })",
                 "(match pin_variant(if $B { $E } else { $E }) { Line(i) => i, _ => $I })"});
  }

  std::string_view statement(int depth) {
    if (advice_ && below(6) == 0) {
      return pick(
          {"list = dynamic(list);\n", "store = dynamic(copy(store));\n",
           ("{ let mut s = pin_variant([$E; 2]); for i in 0..y & 3 { s[1] = s[0]; s[0] = $E; } "
            "if let Line(i) = s[1] { x ^= i; } }\n"),
           "x = split(x, [0, 3, 40]) else { return $I; };\n",
           ("{ let mut s = $E; for i in 0..y & 3 { s = pin_variant(match s { Dot => $E, "
            "_ => Shape::Line(i) }); } if let Line(i) = s { x ^= i; } }\n")});
    }
    if (depth <= 0 || below(4) == 0) return simple_statement();
    if (handlers_ && below(2) == 0) {
      return pick({"try { $S$S} catch { $H}\n",
                   "try { $S$S} catch Fail(i, c) if $B { $H} catch Bounds | Stop { $H}\n",
                   "try { atomically { $T} } catch Host | Overflow { $H} catch { note(i); }\n",
                   "atomically { $T}\n", "atomically { $T} or_else { $T}\n"});
    }
    return pick({"if $B { $S$S} else { $S}\n", "for i in 0..$I & 3 { $L}\n",
                 "for i in list { $L}\n", "{ let mut n = $U & 3; while n > 0 { n -= 1; $L} }\n",
                 "match $I { 0 | 2 => { $S} 3..=9 => { $S} ..0 if $B => { $S} _ => {} }\n",
                 "{ let mut list = fresh($I, $I); $S$S x ^= list[0]; }\n"});
  }

  std::string_view simple_statement() {
    if (place_.in_loop && below(6) == 0)
      return pick({"if $B { break; }\n", "if $B { continue; }\n"});
    if (place_.in_clause && below(6) == 0) return "if $B { rethrow; }\n";
    if (place_.has_cells && below(3) == 0) {
      return pick({"cell_write(cell_at($N), $I);\n", "cell_new($I);\n", "if $B { raise Stop; }\n"});
    }
    if (below(10) == 0) return pick({"if $B { raise Fail($I, $U); }\n", "if $B { return $I; }\n"});
    if (callable() > 0 && below(6) == 0) return "y = $F($I, $I, $U, data, inout store);\n";
    return pick({"x = $I;\n", "y $O= $I;\n", "k = $U;\n", "list[$N] = $I;\n", "note($I);\n",
                 "store.items[$N] $O= $I;\n", "store.count +%= $I;\n", "list = fresh($I, $I);\n",
                 "store.items = copy(list);\n"});
  }

  std::mt19937_64 random_;
  bool handlers_;
  bool advice_;
  std::string text_;
  Where place_;
  std::size_t callees_ = 0;
};

}  // namespace

std::string random_stage(std::uint64_t seed, bool handlers, bool advice) {
  return StageWriter(seed, handlers, advice).program();
}

}  // namespace stagecraft::testing
