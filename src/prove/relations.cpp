#include "prove/relations.h"

#include <unordered_set>

namespace stagecraft::prove {
namespace {

constexpr std::size_t kMostComparisons = 40;

bool has_floats(const Head& head) {
  TermList roots;
  for (const auto& [target, arrival] : head.transitions)
    roots.insert(roots.end(), {arrival.guard, arrival.values});
  return std::ranges::any_of(parts_of(roots),
                             [](Term part) { return part->kind == Kind::Canonical; });
}

}  // namespace

Comparisons::Comparisons(const System& system, bool may_read_memory) : system_(system) {
  for (const Head& head : system) {
    TermList roots;
    for (const auto& [target, arrival] : head.transitions) roots.push_back(arrival.guard);
    for (const auto& [target, arrival] : head.transitions) {
      if (target < kReturned) roots.push_back(arrival.values);
    }
    TermList& found = by_head_.emplace_back(parts_of(roots, kOpen));
    std::erase_if(found, [](Term part) {
      // One of addresses only repeats, in a harder form, one of indices.
      const auto is_address = [](Term side) { return !side->is_constant() && side->zeros > 0; };
      return part->kind < Kind::Equal || part->kind > Kind::Less || part->has(kChoice) ||
             std::ranges::all_of(part->operands, is_address);
    });
    // The simplest are the likeliest to be about a counter.
    std::ranges::stable_sort(found, {}, &Node::depth);
    found.resize(std::min(found.size(), kMostComparisons / 2));
    std::erase_if(found, [&](Term each) {
      return !may_read_memory && std::ranges::count(parts_of({each}, kOpen), 0, &Node::width) > 0;
    });
  }
}

TermList Comparisons::at(Terms& terms, std::uint32_t head) const {
  const Head& here = system_[head];
  TermList found = by_head_[head];
  for (std::size_t other = 0; other < system_.size(); ++other) {
    const Head& there = system_[other];
    Substitution renamed(terms);
    std::unordered_set<Term> lost;
    for (std::size_t i = 0; i < there.variables.size(); ++i) {
      const auto same = static_cast<std::size_t>(std::ranges::find(here.places, there.places[i]) -
                                                 here.places.begin());
      if (same < here.places.size() && here.variables[same]->width == there.variables[i]->width) {
        renamed.set(there.variables[i], here.variables[same]);
      } else {
        lost.insert(there.variables[i]);
      }
    }
    for (const Term comparison : by_head_[other]) {
      if (found.size() == kMostComparisons) return found;
      if (std::ranges::any_of(parts_of({comparison}, kOpen),
                              [&](Term part) { return lost.contains(part); }))
        continue;
      const Term own = renamed(comparison);
      if (own->kind == comparison->kind && std::ranges::count(found, own) == 0)
        found.push_back(own);
    }
  }
  return found;
}

std::vector<Relation> guess_equations(Terms& t, const Head& source, const Head& module,
                                      Substitution& first) {
  std::vector<std::pair<Term, bool>> all;
  for (const Term variable : module.variables) all.emplace_back(variable, false);
  for (const Term variable : source.variables) all.emplace_back(variable, true);
  std::erase_if(all, [](const auto& each) { return each.first->width == 0; });
  std::ranges::stable_sort(all, {}, [](const auto& each) { return each.first->width; });
  const bool may_be_float = has_floats(source) || has_floats(module);

  std::vector<Relation> found;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const auto [variable, is_source] = all[i];
    const unsigned width = variable->width;
    const auto define = [&, own = variable](Term definition, bool is_match) {
      found.push_back({t.equal(own, definition), own, definition, nullptr, nullptr, is_match});
    };
    if (!first(variable)->has(kOpen)) define(first(variable), false);
    for (const auto& [earlier, is_source_too] : std::span(all).first(i)) {
      const bool is_match = is_source != is_source_too;
      TermList forms{t.resize(earlier, width)};
      if (earlier->width < width && earlier->width > 1)
        forms.push_back(t.resize(earlier, width, true));
      for (const Term form : forms) {
        define(form, is_match);
        if (width == 1 || !is_match) continue;
        const Term gap = t.sub(first(variable), first(form));
        if (!gap->has(kOpen) && !gap->is(0)) define(t.add(form, gap), false);
      }
      if (!is_match) continue;
      if (earlier->width < width && earlier->width > 1)
        found.push_back(
            {.holds = t.equal(earlier, t.resize(variable, earlier->width)), .is_match = true});
      if (may_be_float && earlier->width == width && (width == 32 || width == 64))
        define(t.canonical(earlier), true);
    }
  }
  return found;
}

void guess_links(Terms& t, const std::vector<MemoryLink>& links, std::vector<Relation>& into) {
  const auto is_unknown = [](Term memory) {
    return memory->kind == Kind::Variable && memory->has(kOpen);
  };
  for (const MemoryLink& link : links) {
    if (is_unknown(link.source) || !is_unknown(link.module)) continue;
    into.push_back({link.is_identical, link.module,
                    t.shifted(link.source, t.scale(link.offset, ~Bits{0})), link.offset,
                    link.size});
  }
  // The source reads only within its arrays, and only what `look_alike` compares. So it may as
  // well have the module's very bytes.
  for (const MemoryLink& link : links) {
    if (is_unknown(link.source))
      into.push_back({link.look_alike, link.source, t.shifted(link.module, link.offset)});
  }
}

void guess_bounds(Terms& t, const TermList& comparisons, const Head& head,
                  std::vector<Relation>& into) {
  TermList guesses;
  const auto without_constant = [&](Term term) {
    return term->kind == Kind::Sum ? t.add(term, -term->bits) : term;
  };
  const auto guess = [&](Kind kind, Term left, Term right) {
    for (const Term each : {t.binary(kind, left, right), t.binary(kind, right, left)})
      guesses.insert(guesses.end(), {each, t.invert(each)});
  };
  for (const Term comparison : comparisons) {
    const Term left = comparison->at(0), right = comparison->at(1);
    guess(comparison->kind, left, right);
    guess(comparison->kind, without_constant(left), without_constant(right));
    if (comparison->kind == Kind::Equal)
      guess(Kind::Below, without_constant(left), without_constant(right));
  }
  for (const Term variable : head.variables) {
    if (variable->width > 1) guesses.push_back(t.invert(t.less(variable, t.like(variable, 0))));
  }
  std::unordered_set<Term> seen;
  for (const Term each : guesses) {
    if (!each->is_constant() && seen.insert(each).second) into.push_back({each});
  }
}

Term assume(Terms& t, const std::vector<Relation>& relations, Substitution& known) {
  std::unordered_map<Term, Term> defined;
  const auto resolve = [&](Term term) {
    Substitution so_far(t);
    for (const Term part : parts_of({term}, kOpen)) {
      if (defined.contains(part)) so_far.set(part, defined[part]);
    }
    return so_far(term);
  };
  for (const Relation& relation : relations) {
    if (relation.first != nullptr) {
      defined[relation.variable] = t.patch(resolve(relation.variable), resolve(relation.first),
                                           resolve(relation.count), resolve(relation.definition));
    } else if (relation.variable != nullptr && !defined.contains(relation.variable)) {
      const Term definition = resolve(relation.definition);
      defined[relation.variable] = definition;
    }
  }
  for (const Relation& relation : relations) {
    if (relation.variable != nullptr) known.set(relation.variable, defined.at(relation.variable));
  }
  Term rest = t.truth(true);
  for (const Relation& relation : relations) rest = t.both(rest, known(relation.holds));
  return rest;
}

}  // namespace stagecraft::prove
