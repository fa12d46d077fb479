// Seeded programs that make, move, lend and replace arrays, vectors and arrays of arrays. A block
// that is freed too soon is soon used again, so it shows as a wrong checksum.
#include <gtest/gtest.h>

#include <array>
#include <random>
#include <span>

#include "agreement.h"

namespace stagecraft::testing {
namespace {

constexpr std::string_view kStorageItems = R"(
error Stop;
enum Item { None, Number(u32), Row([i64]), Both(u8, Vec<i64>, [i64]) }
struct World { flat: [i64], list: Vec<i64>, rows: Vec<[i64]>, lists: [Vec<i64>], items: Vec<Item> }
fn at(x: i64, count: i64) -> i64 { (x & 0xffff) % max(count, 1) }
fn sum(a: [i64]) -> i64 { let mut t = len(a); for x in a { t = t *% 31 +% x; } t }
fn weight(item: Item) -> i64 {
    match item {
        Item::None => 1,
        Item::Number(n) => n as i64,
        Item::Row(row) => sum(row),
        Item::Both(n, list, row) => n as i64 ^ sum(list[..]) ^ sum(row),
    }
}
dynamic fn digest(w: World) -> i64 {
    let mut t = sum(w.flat) *% 7 +% sum(w.list[..]);
    for row in w.rows { t = t *% 3 +% sum(row); }
    for list in w.lists { t = t *% 5 +% sum(list[..]); }
    for item in w.items { t = t *% 9 +% weight(item); }
    t
}
dynamic fn longer(a: [i64], x: i64) -> [i64] {
    let mut b = [x; len(a) % 9 + 1];
    let count = min(len(a), len(b));
    copy_from(inout b[..count], a[..count]);
    b
}
fn bump(inout a: [i64], x: i64) { for i in 0..len(a) { a[i] +%= x +% i; } }
fn world(x: i64) -> World {
    World { flat: [1, 2, 3], list: [x], rows: [[4, 5], [x]], lists: [[6], []], items: [Item::None] }
}
)";

// `$n` is a number, `$a` a new array, `$v` a view, `$i` an item, `$b` statements, `$f` a callee.
constexpr std::array kStorageNumbers{"0", "1", "3", "x", "x", "t", "len(w.rows)", "sum($v)"};
constexpr std::array kStorageArrays{"[$n; at($n, 6)]", "[7, $n]", "[8, 9]", "copy($v)",
                                    "longer($v, $n)"};
constexpr std::array kStorageViews{"w.flat[..]", "w.flat[at($n, len(w.flat))..]",
                                   "w.list[..]", "w.rows[at($n, len(w.rows))]",
                                   "w.rows[0]",  "w.lists[$n & 1][..]"};
constexpr std::array kStorageElements{"Item::None", "Item::Number($n as u32)", "Item::Row($a)",
                                      "Item::Both(5, [$n, 2], $a)"};
constexpr std::array kStorageSteps{"t = t *% 33 +% $n;",
                                   "w.flat = $a;",
                                   "w.list.push($n);",
                                   "w.list.extend($v); w.list.truncate(12);",
                                   "w.rows.push($a);",
                                   "w.rows[at($n, len(w.rows))] = $a;",
                                   "w.rows[at($n, len(w.rows))][0] = $n;",
                                   "if len(w.rows) > 1 { w.flat = w.rows.pop(); }",
                                   "w.rows.push(replace(inout w.flat, $a));",
                                   "w.rows.truncate(1 + at($n, 4));",
                                   "w.rows = [$a; 2];",
                                   "w.lists[$n & 1].push($n);",
                                   "w.list = replace(inout w.lists[$n & 1], copy(w.list));",
                                   "w.items.push($i);",
                                   "w.items[at($n, len(w.items))] = $i;",
                                   "if len(w.items) > 1 { t ^= weight(w.items.pop()); }",
                                   "bump(inout w.rows[at($n, len(w.rows))], $n);",
                                   "bump(inout w.list[at($n, len(w.list))..], $n);",
                                   "fill(inout w.flat[at($n, len(w.flat))..], $n);",
                                   "if $n & 7 == 5 { raise Stop; }",
                                   "t ^= $f(inout w, $n);"};
constexpr std::array kStorageBlocks{
    "if $n & 1 == 0 { $b } else { $b }",
    "for i in 0..at($n, 4) { t +%= i; $b }",
    "try { $b } catch { t +%= 1; }",
    "{ let view = $v; $b t +%= sum(view); }",
    "{ let own = $a; $b w.rows.push(own); }",
    "for row in w.rows[..min(2, len(w.rows))] { $b t +%= sum(row); }",
    "{ let mut saved = copy(w); $b t ^= $f(inout saved, $n) ^ digest(saved); }"};

class StorageSource {
 public:
  explicit StorageSource(std::uint64_t seed) : random_(seed) {}

  std::string write() {
    std::string text(kStorageItems);
    text += "fn f0(inout w: World, x: i64) -> i64 { w.list.push(x); x }\n";
    for (; callees_ < 3; ++callees_) {
      text += random_() % 2 == 0 ? "dynamic fn f" : "fn f";
      text += std::to_string(callees_) + "(inout w: World, x: i64) -> i64 {\n";
      text += expand("let mut t = x; $b t }\n", 1);
    }
    return text + expand(
                      "fn main(x: i64) -> i64 { let mut w = world(x); let mut t = 0;\n"
                      "try { $b } catch {} try { $b } catch {} t ^ digest(w) }\n",
                      0);
  }

 private:
  /// Past some depth it takes the first choice, which ends the text.
  std::string one_of(std::span<const char* const> choices, int depth) {
    return expand(choices[depth > 5 ? 0 : random_() % choices.size()], depth + 1);
  }

  std::string expand(std::string_view pattern, int depth) {
    std::string text;
    for (std::size_t at = 0; at < pattern.size(); ++at) {
      text += pattern[at] == '$' ? part(pattern[++at], depth) : std::string(1, pattern[at]);
    }
    return text;
  }

  std::string part(char kind, int depth) {
    if (kind == 'n') return one_of(kStorageNumbers, depth);
    if (kind == 'a') return one_of(kStorageArrays, depth);
    if (kind == 'v') return one_of(kStorageViews, depth);
    if (kind == 'i') return one_of(kStorageElements, depth);
    if (kind == 'f') return "f" + std::to_string(random_() % callees_);
    std::string text;
    for (std::uint64_t left = 2 + random_() % 2; left > 0; --left) {
      const bool nests = depth < 2 && random_() % 3 == 0;
      text += (nests ? one_of(kStorageBlocks, depth) : one_of(kStorageSteps, depth)) + "\n";
    }
    return text;
  }

  std::mt19937_64 random_;
  unsigned callees_ = 1;
};

TEST(Storage, SeededProgramsAgreeEverywhere) {
  Agreement agreement(true, "r1-s6");
  for (std::uint64_t seed = 0; seed < 16; ++seed) {
    const std::string text = StorageSource(seed).write();
    std::vector<EngineCall> calls;
    for (const std::int64_t x : {3, 6, 13, 1000003}) calls.push_back({{Value::i64(x)}});
    Slots slots(1);
    if (seed % 4 == 0) {
      slots[0] = calls[0].arguments[0];
      calls.resize(1);
    }
    try {
      agreement.add("seed " + std::to_string(seed), compile_text(text), slots, calls);
    } catch (const Refusal& refusal) {
      FAIL() << "seed " << seed << "\n" << rendered(refusal) << text;
    }
  }
  agreement.check_on_engines();
  agreement.check_as_c(17);
}

}  // namespace
}  // namespace stagecraft::testing
