#include <fmt/format.h>

#include "lock/cases.h"

namespace stagecraft::lock {
namespace {

using Size = std::uint64_t;

/// The pattern `count` times, with {0} as the number of the copy and {1} as that of the next.
std::string times(Size count, std::string_view pattern) {
  std::string text;
  for (Size at = 0; at < count; ++at) text += fmt::format(fmt::runtime(pattern), at, at + 1);
  return text;
}

Case main_of(const std::string& body, const std::string& items = {}) {
  return {"host fn note(x: i64);\n" + items + "\nfn main(x: i64) -> i64 { " + body + " }"};
}

/// A loop that costs one more unit of work for each unit of `padding`.
std::string padded_loop(std::string_view pin, Size trips, Size padding) {
  return fmt::format(
      "let {} mut s = 0; let mut i = 0; while i < {} {{ if i == 0 {{ note(s{}); }} s ^= 1; "
      "i +%= 1; }} i",
      pin, trips, times(padding, " ^ {0}"));
}

std::string wasted_loops(Size count) {
  return times(count, "let mut a{0} = 0; while a{0} < 1000000 {{ a{0} +%= 1; }} note(a{0});");
}

/// Each costs an attempt, since it moves to memory.
std::string moving_arrays(Size count) {
  return times(count, "let mut a{0} = [0; 4]; a{0}[x] = 1;");
}

Case endless_pin(Size versions, Size static_bytes) {
  return {fmt::format("fn main(static data: bytes, x: i64) -> i64 {{ let pin mut i = 0; "
                      "while i < {} {{ i +%= 1; }} x }}",
                      versions),
          std::vector<std::uint8_t>(static_bytes)};
}

/// `helper` has `size` operations, and `twice` unfolds it `copies` times.
Case unfolded_helper(Size size, Size copies, Size padding) {
  return main_of("twice(x) ^ 1", "fn helper(x: i64) -> i64 { x" + times(size, " ^ {0}") + " }\n" +
                                     "fn twice(x: i64) -> i64 { x" + times(copies, " ^ helper(x)") +
                                     times(padding, " ^ {0}") + " }");
}

Case paths_at_a_join(Size n) {
  return main_of(
      fmt::format("let a = split(x, 0..512); let b = split(x >> 9, 0..{}); "
                  "if x > 0 {{ note(x); }} assert_static(a ^ b); x",
                  n));
}

std::vector<Boundary> work_boundaries() {
  return {
      {"static_work", "r1-s5", 99, [](Size n) { return main_of(padded_loop("", 99'990, n)); }},
      {"bookkeeping_ticks", "r1-s5", 142'857,
       [](Size n) {
         return main_of(fmt::format("let mut s = 0; for i in 0..{} {{ s +%= i; }} s", n));
       },
       Moves::Inversely},
      {"pinned_loop_work", "r1-s5", 99,
       [](Size n) { return main_of(padded_loop("pin", 4'990, n)); }},
      {"full_allowances", "r1-s5", 31,
       [](Size n) { return main_of(wasted_loops(n) + padded_loop("", 1000, 0)); }},
      {"allowance_reduction", "r1-s5", 55,
       [](Size n) { return main_of(wasted_loops(32) + padded_loop("", 385, n)); },
       Moves::Inversely},
      {"unrolled_instructions", "r1-s5", 512,
       [](Size n) { return main_of(fmt::format("for i in 0..{} {{ note(i); }} x", n)); }},
      {"trips_with_dynamic_exit", "r1-s5", 63,
       [](Size n) {
         return main_of(fmt::format("for i in 0..{} {{ if x == i {{ break; }} }} x", n));
       }},
      {"helper_instructions", "r1-s5", 105, [](Size n) { return unfolded_helper(200, 98, n); }},
      {"unfolding_growth", "r1-s5", 1472, [](Size n) { return unfolded_helper(n, 17, 60); }},
      {"depth", "r1-s5", 49'998,
       [](Size n) {
         return main_of(fmt::format("static down({}) +% x", n),
                        "fn down(n: i64) -> i64 { if n == 0 { 0 } else { down(n - 1) + 1 } }");
       }},
      {"pinned_versions", "r1-s5", 262'143, [](Size n) { return endless_pin(n, 0); }},
      {"versions_per_static_node", "r1-s5", 262'207, [](Size n) { return endless_pin(n, 1); }},
  };
}

std::vector<Boundary> value_boundaries() {
  return {
      {"register_array_length", "r1-s5", 4096,
       [](Size n) { return main_of(fmt::format("let mut a = [0; {}]; a[1] = x; a[1]", n)); }},
      {"snapshot_length", "r1-s5", 16'777'216,
       [](Size n) {
         return main_of(fmt::format("let mut a = [false; {}]; a[1] = true; a[x] as i64", n));
       }},
      {"attempts_by_call_path", "r1-s5", 10,
       [](Size n) {
         return main_of(moving_arrays(n) + "put(x) ^ put(1)",
                        "fn put(i: i64) -> i64 { let mut a = [0; 4]; a[i] = 1; a[1] }");
       }},
      {"attempts_by_instruction", "r1-s5", 63,
       [](Size n) { return main_of(moving_arrays(n) + "let mut b = [0; 2]; b[1] = 5; b[1]"); }},
      {"known_cells", "r1-s5", 2047,
       [](Size n) {
         return main_of(
             fmt::format("atomically {{ for i in 0..{} {{ cell_new(i); }} cell_count() }}", n));
       }},
      {"open_value_size", "r1-s5", 262'145,
       [](Size n) {
         return main_of(
             fmt::format("static grow(x, {}); x", n),
             "enum T { Leaf(i64), Two(T, T), One(T) }\n"
             "fn grow(x: i64, n: i64) -> T { let mut t = T::Leaf(x); "
             "for i in 0..18 { t = T::Two(t, t); } for i in 0..n { t = T::One(t); } t }");
       }},
      {"value_depth", "r1-s5", 262'143,
       [](Size n) {
         return main_of(
             fmt::format("use(static grow({}), x) ^ 1", n),
             "enum T { Leaf([i64]), One(T) }\n"
             "fn grow(n: i64) -> T { let mut a = [0; 2]; a[0] = n; let mut t = T::Leaf(a); "
             "for i in 0..n { t = T::One(t); } t }\n"
             "fn use(t: T, x: i64) -> i64 { if x > 0 { use(t, x - 1) + 1 } else { 0 } }");
       }},
  };
}

std::vector<Boundary> control_boundaries() {
  return {
      {"split_cases", "r1-s5", 65'536,
       [](Size n) { return main_of(fmt::format("split(x, 0..{})", n)); }},
      {"paths_per_split_case", "r1-s5", 256, paths_at_a_join},
      {"least_split_cases", "r1-s5", 256, paths_at_a_join, Moves::OnlyDown},
      {"loop_nesting", "r1-s5", 23,
       [](Size n) {
         return main_of(times(n, "for i{0} in 0..x {{") + "for k in 0..3 { note(k); }" +
                        times(n, "}}") + "x");
       }},
      {"traced_calls", "r1-s5", 998,
       [](Size n) {
         return main_of("f0(if x > 0 { 1 } else { 2 }) ^ 1",
                        times(n, "fn f{0}(k: i64) -> i64 {{ f{1}(k) ^ 1 }}\n") +
                            fmt::format("fn f{}(k: i64) -> i64 {{ assert_static(k) }}", n));
       }},
      {"pruning_sweeps", "r1-s5", 11,
       [](Size n) {
         return main_of(times(n + 1, "let mut v{0} = x;") + "for i in 0..x {" +
                        times(n, "v{0} = v{1};") + fmt::format("v{} = x; }} v0", n));
       }},
      {"leaves_told_apart", "r1-s5", 62,
       [](Size n) {
         return main_of(
             fmt::format("let s = if x > 0 {{ ({0} 1, 2) }} else {{ ({0} 1, 3) }}; "
                         "note(s.{1}); assert_static(s.{2})",
                         times(n, "0, "), n + 1, n));
       },
       Moves::OnlyDown},
      {"p1v0_table_length", "r1-s4", 65'536,
       [](Size n) {
         return Case{
             fmt::format("const T: [f64] = [1.0; {}];\n"
                         "fn main(x: i64, a: [f64]) -> f64 {{ T[x] }}",
                         n)};
       }},
      {"p1v0_pinned_fields", "r1-s4", 256,
       [](Size n) {
         return Case{"struct S {" + times(n, "pin f{0}: i64,") + "}\n" +
                     "fn get(s: S) -> i64 { s.f0 }\nfn main(x: i64) -> i64 { get(S {" +
                     times(n, "f{0}: 0,") + "}) +% x }"};
       }},
      {"p1v0_depth", "r1-s4", 255,
       [](Size n) { return Case{"fn main(x: i64) -> i64 { x" + times(n, " *% x") + " }"}; }},
  };
}

}  // namespace

std::vector<Boundary> boundaries() {
  std::vector<Boundary> all;
  for (const auto& group : {work_boundaries(), value_boundaries(), control_boundaries()}) {
    all.insert(all.end(), group.begin(), group.end());
  }
  return all;
}

}  // namespace stagecraft::lock
