// Each expression is made twice over: as text, and as a closure that computes it.
#include "random_effects.h"

#include <fmt/format.h>

#include <array>
#include <deque>
#include <memory>
#include <random>
#include <vector>

#include "core/value.h"

namespace stagecraft::testing {
namespace {

constexpr std::size_t kEffects = 3;
constexpr std::string_view kEffectPrelude = R"(error Stop;
effect E0 { fn op(x: i64) -> i64; }
effect E1 { fn op(x: i64) -> i64; }
effect E2 { fn op(x: i64) -> i64; }
struct Pair<A, B> { first: A, second: B }
enum Either<A, B> { Left(A), Right(B) }
fn pair<A, B>(first: A, second: B) -> Pair<A, B> { Pair { first: copy(first), second } }
fn Pair::swap<A, B>(p: Pair<A, B>) -> Pair<B, A> { pair(p.second, p.first) }
fn left_or<A, B>(e: Either<A, B>, other: A) -> A { match e { Left(x) => x, _ => other } }
fn ask<T>(x: T) -> T { E0::op(x as i64) as T }
)";

/// How a variable that holds one word is made, and where the word is in it.
struct Holder {
  std::string_view made;
  std::string_view place;
};

constexpr auto kHolders = std::to_array<Holder>({
    {"{}", ""},
    {"pair(true, {})", ".second"},
    {"[{}; 2]", "[1]"},
    {"pair([1, 2], {})", ".second"},
});

struct Scope {
  std::vector<std::shared_ptr<Bits>> variables{};
  std::array<std::function<Bits(Bits)>, kEffects> handlers{};
  const void* block = nullptr;  ///< The one that `leave` ends.
  Bits depth = 0;

  Scope with(Bits value) const {
    Scope inner = *this;
    inner.variables.push_back(std::make_shared<Bits>(value));
    return inner;
  }
};

struct Stopped {};
struct Returned {
  Bits value;
};
struct Left {
  const void* block;
  Bits value;
};

struct Term {
  std::string text;
  std::function<Bits(const Scope&)> run;
};

Bits run_body(const Term& body, const Scope& scope) {
  try {
    return body.run(scope);
  } catch (const Returned& returned) {
    return returned.value;
  }
}

class EffectWriter {
 public:
  explicit EffectWriter(std::uint64_t seed) : random_(seed) {}

  EffectProgram program() {
    std::string text(kEffectPrelude);
    for (std::size_t i = 0; i < 3; ++i) {
      functions_->push_back(term({.places = {"v0", "v1"}, .recurses = true}, 3));
      text += fmt::format("fn f{}(mut v0: i64, mut v1: i64, depth: i64) -> i64 {{ {} }}\n", i,
                          functions_->back().text);
    }
    const Term body = handled({.places = {"v0", "v1"}, .effects = 0}, 0, 4);
    text += fmt::format("fn main(mut v0: i64, mut v1: i64) -> i64 {{ {} }}\n", body.text);
    return {text, [body, kept = functions_](Bits a, Bits b) -> std::optional<Bits> {
              try {
                return run_body(body, Scope{}.with(a).with(b));
              } catch (const Stopped&) {
                return std::nullopt;
              }
            }};
  }

 private:
  struct Where {
    std::vector<std::string> places{};
    std::size_t effects = kEffects;  ///< How many have a handler for sure.
    bool in_clause = false;
    bool recurses = false;
  };

  std::size_t below(std::size_t count) { return random_() % count; }

  /// Gives the `let` of a new variable.
  std::string declare(Where& where, const Term& initial) {
    const Holder& holder = kHolders[below(kHolders.size())];
    const std::string name = fmt::format("v{}", where.places.size());
    where.places.push_back(name + std::string(holder.place));
    return fmt::format("let mut {} = {};", name,
                       fmt::format(fmt::runtime(holder.made), initial.text));
  }

  Term leaf(const Where& where) {
    if (const Bits word = below(40); word < 8) {
      return {fmt::format("{}i64", word), [word](const Scope&) { return word; }};
    }
    const std::size_t i = below(where.places.size());
    return {where.places[i], [i](const Scope& s) { return *s.variables[i]; }};
  }

  Term handled(Where where, std::size_t effect, int depth) {
    where.recurses = false;
    const Term initial = leaf(where);
    Where inside = where;
    const std::string own = declare(inside, initial);
    const std::string parameter = fmt::format("v{}", inside.places.size());
    inside.places.push_back(parameter);
    inside.in_clause = true;
    const Term clause = term(inside, std::min(depth, 3) - 1);
    where.effects = std::max(where.effects, effect + 1);
    const Term body =
        where.effects < kEffects ? handled(where, effect + 1, depth) : term(where, depth - 1);
    return {fmt::format("(handle E{} {{ {} fn op(mut {}: i64) -> i64 {{ {} }} }} in {{\n{} }})",
                        effect, own, parameter, clause.text, body.text),
            [=](const Scope& s) {
              Scope of_handler = s.with(initial.run(s));
              of_handler.block = &of_handler;
              Scope of_block = s;
              of_block.handlers[effect] = [&](Bits x) {
                return run_body(clause, of_handler.with(x));
              };
              try {
                return body.run(of_block);
              } catch (const Left& left) {
                if (left.block != &of_handler) throw;
                return left.value;
              }
            }};
  }

  Term call(const Where& where, const Term& a, const Term& b) {
    const bool is_self = where.recurses && (functions_->empty() || below(3) == 0);
    if (!is_self && (functions_->empty() || where.in_clause)) return a;
    const std::size_t i = is_self ? functions_->size() : below(functions_->size());
    const std::string text = fmt::format("{}f{}({}, {}, {})", below(3) == 0 ? "dynamic " : "", i,
                                         a.text, b.text, is_self ? "depth - 1" : "1");
    return {is_self ? fmt::format("(if depth > 0 {{ {} }} else {{ 1 }})", text) : text,
            [=, all = functions_.get()](const Scope& s) -> Bits {
              if (is_self && s.depth == 0) return 1;
              const Scope first = Scope{{}, s.handlers, nullptr, is_self ? 0U : 1U}.with(a.run(s));
              return run_body((*all)[i], first.with(b.run(s)));
            }};
  }

  Term exit(const Where& where, const Term& a, const Term& b) {
    const std::size_t kind = where.in_clause && below(3) != 0 ? 2 : below(2);
    return {fmt::format("(if {} & 3 == 1 {{ {}; }} else {{ {} }})", a.text,
                        std::array{"raise Stop", "return v0", "leave v0"}[kind], b.text),
            [=](const Scope& s) {
              if ((a.run(s) & 3) != 1) return b.run(s);
              if (kind == 0) throw Stopped{};
              if (kind == 1) throw Returned{*s.variables[0]};
              throw Left{s.block, *s.variables[0]};
            }};
  }

  Term operation(const Where& where, const Term& a) {
    if (where.effects == 0) return a;
    const std::size_t effect = below(where.effects);
    const bool is_generic = effect == 0 && below(2) == 0;
    return {is_generic ? fmt::format("(ask({} as u64) as i64)", a.text)
                       : fmt::format("E{}::op({})", effect, a.text),
            [=](const Scope& s) { return s.handlers[effect](a.run(s)); }};
  }

  Term term(const Where& where, int depth) {
    if (depth <= 0) return below(3) == 0 ? operation(where, leaf(where)) : leaf(where);
    const std::size_t kind = below(12);
    if (kind == 0 && where.effects == kEffects) return handled(where, below(kEffects), depth);
    const Term a = term(where, depth - 1);
    if (kind == 1) return operation(where, a);
    if (kind == 2) {
      static constexpr std::array kIdentities{"pair({}, 1.5).swap().second",
                                              "left_or(Either::<i64, u8>::Left({}), 0)"};
      return {fmt::format(fmt::runtime(kIdentities[below(2)]), a.text), a.run};
    }
    if (kind < 6) {
      const std::size_t i = below(where.places.size());
      const std::size_t trips = 1 + below(2);
      return {fmt::format("({{ for _ in 0..{0} {{ {1} +%= 1 +% {2}; }} {1} }})", trips,
                          where.places[i], a.text),
              [=](const Scope& s) {
                for (std::size_t trip = 0; trip < trips; ++trip) *s.variables[i] += 1 + a.run(s);
                return *s.variables[i];
              }};
    }
    Where inner = where;
    const std::string let = kind == 6 ? declare(inner, a) : "";
    const Term b = term(inner, depth - 1);
    if (kind == 6) {
      return {fmt::format("({{ {} {} }})", let, b.text),
              [=](const Scope& s) { return b.run(s.with(a.run(s))); }};
    }
    if (kind == 7) return exit(where, a, b);
    if (kind < 10) return call(where, a, b);
    if (kind == 10) {
      return {fmt::format("(try {{ {} }} catch {{ {} }})", a.text, b.text), [=](const Scope& s) {
                try {
                  return a.run(s);
                } catch (const Stopped&) {
                  return b.run(s);
                }
              }};
    }
    return {fmt::format("({} *% 3 +% {})", a.text, b.text), [=](const Scope& s) {
              const Bits first = a.run(s);
              return first * 3 + b.run(s);
            }};
  }

  std::mt19937_64 random_;
  std::shared_ptr<std::deque<Term>> functions_ = std::make_shared<std::deque<Term>>();
};

}  // namespace

EffectProgram random_effects(std::uint64_t seed) { return EffectWriter(seed).program(); }

}  // namespace stagecraft::testing
