#include "prove/explorer.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_set>

namespace stagecraft::prove {
namespace {

constexpr std::size_t kMostJoins = 200'000, kMostBranches = 200'000;

/// Thrown when the pins have changed.
struct StartOver {};

Hash step_into(Hash place, Bits name) {
  return (place ^ name ^ place >> 29) * 0x9e3779b97f4a7c15 + 1;
}

/// The place of a tuple's part: a Label before it names it.
Hash place_of_part(Hash place, Term tuple, std::size_t index) {
  const bool is_named = index > 0 && tuple->at(index - 1)->kind == Kind::Label;
  return step_into(place, is_named ? tuple->at(index - 1)->bits : index);
}

bool is_shape(Term term) { return term->kind >= Kind::Tuple; }

Term under_cells(Term memory) {
  while (is_cell(memory)) memory = memory->at(0);
  return memory;
}

/// The run from one join point is a tree of these.
struct Branch {
  Term condition = nullptr;
  std::array<std::uint32_t, 2> next{};  ///< Zero until it has been run.
  Stop stop{};
  bool is_ending = false;
  std::uint32_t join = 0;
};

struct Join {
  Term state = nullptr;
  Hash place = 0;
  std::vector<Branch> branches{};
};

/// What is known of a join point's variable.
struct Slot {
  std::vector<Hash> route{};  ///< The join point's place, then the places down to its own.
  TermList sources{};         ///< While nothing but constants has flowed into it.
  Term example = nullptr;
};

struct PinRecord {
  std::size_t most = 0;
  bool has_failed = false;  ///< It took more values than that.
  std::size_t wish = 0;     ///< The one that made it.
  std::unordered_set<Term> values{};
};

class Explorer : Path {
 public:
  Explorer(Terms& terms, const Machine& machine) : t_(terms), machine_(machine) {}

  std::vector<Vertex> run() {
    const std::vector<Branch> first = run_paths(nullptr);
    for (;;) {
      try {
        joins_ = {{.branches = first}};
        by_key_.clear();
        slots_.clear();
        pending_.clear();
        for (std::uint32_t id = 0;; id = pending_.extract(pending_.begin()).value()) {
          std::vector<Branch> branches = id == 0 ? first : run_paths(joins_[id].state);
          for (Branch& branch : branches) {
            if (branch.condition == nullptr && !branch.is_ending) branch.join = arrive(branch.stop);
          }
          joins_[id].branches = std::move(branches);
          if (pending_.empty()) return vertices();
        }
      } catch (const StartOver&) {
        continue;
      }
    }
  }

 private:
  // Running.

  std::vector<Branch> run_paths(Term state) {
    tree_ = {{}};
    choices_.clear();
    for (scripts_ = {{}}; !scripts_.empty();) {
      script_ = std::move(scripts_.back());
      scripts_.pop_back();
      at_ = 0;
      chosen_ = 0;
      decided_.clear();
      try {
        const Stop stop = machine_(state, *this);
        tree_[at_].stop = stop;
      } catch (const Halt& halt) {
        tree_[at_] = {.stop = {halt.ending}, .is_ending = true};
      }
      if (tree_.size() > kMostBranches) throw Undecided("there are too many paths");
    }
    return std::move(tree_);
  }

  bool decide(Term condition) override {
    if (condition->is_constant()) return condition->is(1);
    if (condition->kind == Kind::Xor && condition->at(1)->is(1)) return !decide(condition->at(0));
    if (const auto known = decided_.find(condition); known != decided_.end()) return known->second;
    if (decided_.size() == script_.size()) {
      const auto first = static_cast<std::uint32_t>(tree_.size());
      tree_[at_] = {condition, {first, first + 1}};
      tree_.resize(first + 2);
      scripts_.emplace_back(script_).push_back(false);
      script_.push_back(true);
    }
    if (tree_[at_].condition != condition) throw std::logic_error("a path did not repeat itself");
    const bool holds = script_[decided_.size()];
    at_ = tree_[at_].next[holds ? 0 : 1];
    return decided_[condition] = holds;
  }

  Term choice(unsigned width) override {
    Term& chosen = choices_[{chosen_++, width}];
    if (chosen == nullptr) chosen = t_.variable(width, kInput | kOpen | kChoice);
    return chosen;
  }

  // Pins.

  static bool is_born_constant(Term term) { return term->has(kOpen) && !term->has(kInput); }

  std::optional<Bits> example(Term term) override {
    if (term->has(kInput)) return std::nullopt;
    Substitution with_examples(t_);
    for (const Term part : parts_of({term}, kOpen)) {
      if (part->kind == Kind::Variable) with_examples.set(part, slots_.at(part).example);
    }
    return with_examples(term)->bits;
  }

  void wish(Term term, std::size_t most) override {
    if (!is_born_constant(term)) return;
    TermList found;
    std::unordered_set<Term> seen;
    for (TermList pending{term}; !pending.empty();) {
      const Term next = pending.back();
      pending.pop_back();
      if (!next->has(kOpen) || !seen.insert(next).second) continue;
      if (next->kind == Kind::Variable) {
        const auto pin = pins_.find(pin_of(slots_.at(next).route));
        if (pin != pins_.end() && pin->second.has_failed && pin->second.most >= most) return;
        if (next->width != 0) found.push_back(next);
      }
      const TermList& more =
          next->kind == Kind::Variable ? slots_.at(next).sources : next->operands;
      pending.insert(pending.end(), more.begin(), more.end());
    }
    bool is_new = false;
    ++wishes_;
    for (const Term variable : found) {
      const std::vector<Hash>& route = slots_.at(variable).route;
      PinRecord& pin = pins_[pin_of(route)];
      if (pin.most != 0 && !pin.has_failed) continue;
      pin = {.most = most, .wish = wishes_};
      is_new = true;
      for (const Hash place : route) on_pinned_route_.insert(step_into(route[0], place));
    }
    if (is_new) throw StartOver{};
  }

  static Hash pin_of(const std::vector<Hash>& route) { return step_into(route[0], route.back()); }

  bool is_pinned(Hash place, Term value) {
    const auto found = pins_.find(step_into(route_[0], place));
    if (found == pins_.end() || found->second.has_failed || !value->is_constant()) return false;
    found->second.values.insert(value);
    if (found->second.values.size() <= found->second.most) return true;
    for (auto& [where, pin] : pins_) pin.has_failed |= pin.wish == found->second.wish;
    throw StartOver{};
  }

  void add_to_key(Term term, Hash place, Hash& key) {
    const bool may_be_pinned = on_pinned_route_.contains(step_into(route_[0], place));
    if (!may_be_pinned && !term->has(kKeyed | kAddress)) return;
    // A sum, since a memory's cells may come and go around those that count.
    const auto add = [&](Term part) { key += mix(place, part->id); };
    if (term->kind == Kind::Key) return add(term);
    if (term->kind == Kind::Tuple) {
      for (std::size_t i = 0; i < term->operands.size(); ++i)
        add_to_key(term->at(i), place_of_part(place, term, i), key);
    } else if (term->width == 0) {
      for (; is_cell(term); term = term->at(0))
        add_to_key(term->at(2), step_into(place, term->at(1)->bits), key);
    } else if (const Term base = base_of(term)) {
      add(base);
    } else if (may_be_pinned && is_pinned(place, term)) {
      add(term);
    }
  }

  // Join points.

  std::uint32_t arrive(const Stop& stop) {
    route_ = {stop.place, 0};
    Hash key = 0;
    add_to_key(stop.state, 0, key);
    const auto [found, is_new] = by_key_.emplace(key, static_cast<std::uint32_t>(joins_.size()));
    if (is_new) joins_.push_back({.place = stop.place});
    if (joins_.size() > kMostJoins) throw Undecided("there are too many paths");
    Join& join = joins_[found->second];
    const Term wider = widen(join.state, stop.state);
    if (wider != join.state) pending_.insert(found->second);
    join.state = wider;
    return found->second;
  }

  Term widen_at(Hash place, Term kept, Term given) {
    route_.push_back(place);
    const Term wider = widen(kept, given);
    route_.pop_back();
    return wider;
  }

  /// A state of which both are instances. `kept` is null if this is the first.
  Term widen(Term kept, Term given) {
    if (kept != nullptr && kept->kind == Kind::Absent) kept = nullptr;
    if (given->kind == Kind::Absent && kept != nullptr) return kept;
    if (!given->has(kOpen) && (kept == nullptr || kept == given)) return given;
    if (kept != nullptr && (kept->width != given->width || is_shape(kept) != is_shape(given)))
      throw Undecided("two paths meet with values of different shapes");
    if (!is_shape(given))
      return given->width == 0 ? widen_memory(kept, given) : widen_leaf(kept, given);
    if (given->kind != Kind::Tuple ||
        (kept != nullptr &&
         (kept->kind != Kind::Tuple || kept->operands.size() != given->operands.size()))) {
      throw Undecided("two paths meet with values of different shapes");
    }
    TermList parts;
    for (std::size_t i = 0; i < given->operands.size(); ++i) {
      parts.push_back(widen_at(place_of_part(route_.back(), given, i),
                               kept == nullptr ? nullptr : kept->at(i), given->at(i)));
    }
    return t_.tuple(std::move(parts));
  }

  /// An address stays its base plus an offset.
  Term widen_leaf(Term kept, Term given) {
    const Term base = base_of(kept == nullptr ? given : kept);
    if (base != nullptr) given = t_.sub(given, base);
    if (base != nullptr && kept != nullptr) kept = t_.sub(kept, base);
    const auto flags = static_cast<std::uint8_t>(
        kOpen | ((given->flags | (kept == nullptr ? 0 : kept->flags)) & (kInput | kAddress)));
    Term variable = kept;
    if (kept == nullptr || kept->kind != Kind::Variable || kept->flags != flags) {
      variable = t_.variable(given->width, flags);
      Slot slot{route_};
      if (is_born_constant(variable)) {
        slot.example = given->width == 0 ? t_.zeros() : t_.like(given, *example(given));
        if (kept != nullptr) slot.sources.push_back(kept);
      }
      slots_[variable] = std::move(slot);
    }
    if (is_born_constant(variable) && given->has(kOpen)) slots_[variable].sources.push_back(given);
    return base == nullptr ? variable : t_.add(base, variable);
  }

  /// Cell by cell, if both have only cells on top of one known memory.
  Term widen_memory(Term kept, Term given) {
    Term memory = under_cells(given);
    if (memory->has(kOpen) || (kept != nullptr && under_cells(kept) != memory))
      return widen_leaf(kept, given);
    std::map<Bits, int> borders;
    for (Term cell : {kept == nullptr ? given : kept, given}) {
      for (; is_cell(cell); cell = cell->at(0)) {
        ++borders[cell->at(1)->bits];
        --borders[cell->at(1)->bits + cell->at(2)->width / 8];
      }
    }
    int covering = 0;
    Bits start = 0;
    for (const auto& [end, change] : borders) {
      if (covering > 0) {
        const Term address = t_.number(32, start);
        const auto piece = [&, width = 8 * static_cast<unsigned>(end - start)](Term whole) {
          return whole == nullptr ? nullptr : t_.load(whole, address, width);
        };
        memory = t_.store(memory, address,
                          widen_at(step_into(route_.back(), start), piece(kept), piece(given)));
      }
      covering += change;
      start = end;
    }
    return memory;
  }

  /// Gives each variable of `kept`, in a fixed order, with what it stands for in `given`.
  void match(Term kept, Term given, const std::function<void(Term variable, Term value)>& found) {
    if (!kept->has(kOpen)) return;
    const bool is_absent = given->kind == Kind::Absent;
    if (kept->kind == Kind::Tuple) {
      for (std::size_t i = 0; i < kept->operands.size(); ++i)
        match(kept->at(i), is_absent ? given : given->at(i), found);
    } else if (is_cell(kept)) {
      for (; is_cell(kept); kept = kept->at(0)) {
        if (!kept->at(2)->has(kOpen)) continue;
        match(kept->at(2), is_absent ? given : t_.load(given, kept->at(1), kept->at(2)->width),
              found);
      }
    } else {
      const Term base = base_of(kept);
      const Term variable = base == nullptr ? kept : t_.sub(kept, base);
      if (is_absent) return found(variable, kept->width == 0 ? t_.zeros() : t_.like(kept, 0));
      found(variable, base == nullptr ? given : t_.sub(given, base));
    }
  }

  std::vector<Vertex> vertices() {
    std::vector<Vertex> graph(kStartVertex + joins_.size());
    for (std::size_t id = 0; id < joins_.size(); ++id) {
      const Join& join = joins_[id];
      const auto first = static_cast<std::uint32_t>(graph.size());
      Vertex& own = graph[kStartVertex + id] = {.next = {first}, .state = join.state};
      const auto list = [&](Term variable, Term) {
        own.variables.push_back(variable);
        own.places.push_back(slots_.at(variable).route.back());
      };
      if (id != 0) match(join.state, join.state, list);
      for (const Branch& branch : join.branches) {
        const Term state = branch.stop.state;
        if (branch.condition != nullptr) {
          graph.push_back({{first + branch.next[0], first + branch.next[1]}, branch.condition});
        } else if (branch.is_ending) {
          graph.push_back(
              {.next = {state->at(0)->is(0) ? kReturnVertex : kFailureVertex}, .values = state});
        } else {
          TermList values;
          match(joins_[branch.join].state, state,
                [&](Term, Term value) { values.push_back(value); });
          graph.push_back({.next = {kStartVertex + branch.join}, .values = t_.tuple(values)});
        }
      }
    }
    return graph;
  }

  Terms& t_;
  const Machine& machine_;

  std::vector<Branch> tree_;
  std::uint32_t at_ = 0;
  std::vector<bool> script_;  ///< The answers of this path.
  std::vector<std::vector<bool>> scripts_;
  std::unordered_map<Term, bool> decided_;
  std::map<std::pair<std::size_t, unsigned>, Term> choices_;
  std::size_t chosen_ = 0;

  std::vector<Join> joins_;
  std::unordered_map<Hash, std::uint32_t> by_key_;
  std::set<std::uint32_t> pending_;
  std::unordered_map<Term, Slot> slots_;
  std::vector<Hash> route_;

  std::unordered_map<Hash, PinRecord> pins_;
  std::unordered_set<Hash> on_pinned_route_;
  std::size_t wishes_ = 0;
};

}  // namespace

std::size_t Path::search(Terms& terms, Term value, const std::vector<Bits>& starts) {
  std::size_t first = 0;
  for (std::size_t end = starts.size(); end - first > 1;) {
    const std::size_t middle = (first + end) / 2;
    (decide(terms.below(value, terms.like(value, starts[middle]))) ? end : first) = middle;
  }
  return first;
}

std::vector<Vertex> explore(Terms& terms, const Machine& machine) {
  return Explorer(terms, machine).run();
}

}  // namespace stagecraft::prove
