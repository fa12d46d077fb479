#include <fmt/format.h>

#include <random>
#include <string_view>

#include "fixtures.h"

namespace stagecraft::tasks {
namespace {

// {n} is a small number, {e} an expression of y and k, and {body} a few more statements. Some of
// them fault or block on some inputs.
constexpr std::string_view kStatementForms[] = {
    "x += {e};",
    "v[k & 1] -= {e};",
    "v[0] ^= v[1] +% {e};",
    "f ^= x > {n};",
    "x <=> v[y & 1];",
    "v[0] <=> v[1];",
    "local t = {e}; x += t; retire t = {e};",
    "local u: [i64; 2] = {n}; u[k & 1] += x; y += u[0] +% v[x & 1]; logged drop u;",
    "logged y = y *% 3 +% {n};",
    "logged v[k & 1] = {e};",
    "if k > {n} {{ {body} }} else {{ {body} }}",
    "if x > 0 {{ x += 2; }} else {{ x -= 1; }} ensure x > {n} - 1;",
    "logged if y < x {{ {body} }} else logged if f {{ {body} }}",
    "for i in 0..2 {{ x += i; {body} }}",
    ("local w = 0; logged while w < (y & 3) limit 3 {{ w += 1; x = load(c[w & 1]); }} "
     "logged drop w;"),
    "check x != {n} - 9;",
    "x += 100 / (y + 7);",
    "y += v[k / 4];",
    "v[k / 5] += 1;",
    "call mix(inout x, inout v, k);",
    "uncall mix(inout y, inout v, k);",
    "x = load(c[x & 1]);",
    "f = load(b);",
    "await c[k & 1] != {n} +% k +% 3;",
    "await b || k >= 0;",
    "store(c[y & 1], {e});",
    "store(b, x > y);",
    "v[k & 1] = exchange(c[0], v[0] +% {n});",
    "y = fetch_add(c[1], {e});",
    "fetch_sub(c[0], {n});",
    "f = fetch_xor(b, !f);",
    "x = compare_exchange(c[k & 1], {n}, {e});",
};

constexpr std::string_view kFrame = R"(
fn twist(a: i64, b: i64) -> i64 {{ if a > b {{ a -% b }} else {{ a *% 2 }} }}
proc mix(inout z: i64, inout v: [i64], k: i64) {{
    local t = k +% 1;
    if z > 0 {{ z += t *% t; if k > 1 {{ v[0] += z; }} else {{ v[1] ^= t; }} }} else {{ z -= 1; }} ensure z > 0;
    v[1] -= v[0];
    retire t = k +% 1;
}}
proc leaf(cell c: [i64], cell b: bool, inout v: [i64], inout f: bool, k: i64) {{
    local x = 1; local y = k; {} logged drop y; logged drop x;
}}
proc other(cell c: [i64], cell b: bool, inout v: [i64], inout f: bool, k: i64) {{
    local x = k; local y = 2; {} logged drop y; logged drop x;
}}
proc middle(cell c: [i64], cell b: bool, inout v: [i64], inout f: bool, k: i64) {{
    local x = 0; local y = 1;
    spawn inner = leaf(c, b, inout v, inout f, k); store(c[1], y); join inner;
    {} logged drop y; logged drop x;
}}
scope generated(inout data: [i64; 4], inout flags: [bool; 2], k: i64) {{
    cell c: [i64; 2] = 1;
    cell b: bool;
    spawn one = middle(c, b, inout data[0..2], inout flags[0], k);
    spawn two = other(c, b, inout data[2..4], inout flags[1], k);
    join two;
    join one;
}})";

class ScopeGenerator {
 public:
  explicit ScopeGenerator(std::uint32_t seed) : random_(seed) {}

  /// Deals every form to one of the three procedures, at a random place.
  std::string generate() {
    std::vector<std::string> bodies(3);
    for (const std::string_view form : kStatementForms) {
      std::string& body = bodies[below(bodies.size())];
      const std::string text = fill(form, /*nests=*/true);
      body.insert(below(2) == 0 ? 0 : body.size(), text);
    }
    return fmt::format(kFrame, bodies[0], bodies[1], bodies[2]);
  }

 private:
  std::size_t below(std::size_t count) { return random_() % count; }

  std::string fill(std::string_view form, bool nests) {
    constexpr std::string_view kExpressions[] = {"k", "y ^ 1", "twist(y, k)", "2", "k *% y"};
    const std::size_t number = below(3);
    const std::string_view expression = kExpressions[below(std::size(kExpressions))];
    const std::string body =
        nests ? fill(kStatementForms[below(std::size(kStatementForms))], false) : "";
    return fmt::format(fmt::runtime(form), fmt::arg("n", number), fmt::arg("e", expression),
                       fmt::arg("body", body)) +
           "\n";
  }

  std::mt19937 random_;
};

}  // namespace

std::string generate_scope(std::uint32_t seed) { return ScopeGenerator(seed).generate(); }

}  // namespace stagecraft::tasks
