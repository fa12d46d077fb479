// Removes effects by capability passing, after Schuster, Brachthäuser and Ostermann, "Compiling
// effect handlers in capability-passing style". A function that performs effects gets an instance
// for each choice of handlers, in which an operation is a plain call of a clause.
//
// A handler is a `handle` together with the handlers that its own clauses reach. A recursion can
// have one such pair open twice, so a serial number keeps apart all that one instance can reach.
#include <fmt/format.h>

#include <algorithm>
#include <bitset>
#include <tuple>

#include "lang/semantics.h"

namespace stagecraft::lang {
namespace {

constexpr std::size_t kMaxOpenHandlers = 64;  ///< That one instance can reach.
constexpr std::size_t kMaxPassingWork = 500'000;

using EffectRow = std::bitset<kMaxEffects>;
using HandlerChoice = std::map<std::uint32_t, HandlerId>;  ///< By effect.

/// The nodes are the items of Syntax::functions, and then each `handle` with all its clauses.
class EffectRows {
 public:
  EffectRows(const Syntax& syntax, const Semantics& semantics)
      : syntax_(syntax), semantics_(semantics), nodes_(syntax.functions.size()) {
    for (const auto& handle : semantics.handles) {
      node_of_handle_[handle.first] = nodes_.size();
      nodes_.emplace_back();
    }
    for (std::size_t item = 0; item < syntax.functions.size(); ++item) {
      link(item, semantics.functions[item]);
    }
    for (const auto& [id, handle] : semantics.handles) {
      for (const ClauseFacts& clause : handle.clauses) link(node_of_handle_[id], clause.function);
    }
    infer();
  }

  const EffectRow& of_item(std::size_t item) const { return nodes_[item].row; }
  const EffectRow& of_handle(ExprId id) const { return nodes_[node_of_handle_.at(id)].row; }

  /// Reports each call of an operation that the item reaches with no handler on the way.
  void refuse_unhandled(std::size_t root, Sources& sources) const {
    for (std::size_t effect = 0; effect < syntax_.effects.size(); ++effect) {
      if (!nodes_[root].row[effect]) continue;
      std::map<std::size_t, std::vector<SpanNote>> ways{{root, {}}};
      std::vector<std::size_t> queue{root};
      for (std::size_t next = 0; next < queue.size(); ++next) {
        for (const Link& call : nodes_[queue[next]].callees) {
          if (call.handled[effect] || !nodes_[call.node].row[effect]) continue;
          if (nodes_[call.node].callees.empty()) {
            refuse(call, root, effect, ways[queue[next]], sources);
          } else if (!ways.contains(call.node)) {
            const char* how = call.node < syntax_.functions.size()
                                  ? "reached through this call"
                                  : "a clause of this handler reaches only those around it";
            ways[call.node] = called_from({call.span, how}, ways[queue[next]]);
            queue.push_back(call.node);
          }
        }
      }
    }
  }

 private:
  struct Link {
    std::size_t node = 0;
    EffectRow handled{};
    Span span{};
  };

  struct Node {
    EffectRow row{};
    std::vector<Link> callees{};
    std::vector<Link> callers{};
  };

  void link(std::size_t caller, const FunctionFacts& body) {
    std::map<ExprId, EffectRow> handled{{kNo<ExprId>, {}}};
    for (const Site& site : body.sites) {
      std::size_t callee = semantics_.expressions[site.id].index;
      if (syntax_.expressions[site.id].kind == ExprKind::Handle) {
        callee = node_of_handle_[site.id];
        handled[site.id] =
            EffectRow(handled[site.within]).set(semantics_.handles.at(site.id).effect);
      }
      const Span span = syntax_.expressions[site.id].name.span;
      nodes_[caller].callees.push_back({callee, handled[site.within], span});
      nodes_[callee].callers.push_back({caller, handled[site.within], span});
    }
  }

  void infer() {
    std::vector<std::size_t> grown;
    for (std::size_t effect = 0; effect < syntax_.effects.size(); ++effect) {
      for (std::size_t i = 0; i < syntax_.effects[effect].operations; ++i) {
        grown.push_back(syntax_.effects[effect].first_operation + i);
        nodes_[grown.back()].row.set(effect);
      }
    }
    while (!grown.empty()) {
      const Node& callee = nodes_[grown.back()];
      grown.pop_back();
      for (const Link& caller : callee.callers) {
        const EffectRow added = callee.row & ~caller.handled & ~nodes_[caller.node].row;
        nodes_[caller.node].row |= added;
        if (added.any()) grown.push_back(caller.node);
      }
    }
  }

  void refuse(const Link& call, std::size_t root, std::size_t effect, std::vector<SpanNote> way,
              Sources& sources) const {
    sources.error(
        "UnhandledEffect",
        fmt::format("no handler is open when `{}` reaches `{}` here",
                    syntax_.functions[root].name.text, syntax_.functions[call.node].name.text),
        call.span,
        fmt::format("put it, or a call that leads to it, in `handle {} {{ ... }} in {{ }}`",
                    syntax_.effects[effect].name.text),
        std::move(way));
  }

  const Syntax& syntax_;
  const Semantics& semantics_;
  std::vector<Node> nodes_;
  std::map<ExprId, std::size_t> node_of_handle_;
};

class HandlerPassing {
 public:
  HandlerPassing(Syntax& syntax, Semantics& semantics)
      : syntax_(syntax), semantics_(semantics), rows_(syntax, semantics) {}

  void run() {
    const std::size_t written = syntax_.functions.size();
    for (std::size_t item = 0; item < written; ++item) {
      FunctionItem& function = syntax_.functions[item];
      if (function.is_entry || function.is_root || function.kind == FunctionItem::Kind::Constant) {
        rows_.refuse_unhandled(item, syntax_.sources);
      } else if (function.kind == FunctionItem::Kind::Defined && rows_.of_item(item).any()) {
        function.kind = FunctionItem::Kind::Template;
      }
    }
    syntax_.sources.stop_on_errors();
    choices_.resize(written);
    for (std::uint32_t item = 0; item < syntax_.functions.size(); ++item) {
      if (syntax_.functions[item].kind != FunctionItem::Kind::Template) resolve(item);
    }
    syntax_.sources.stop_on_errors();
  }

 private:
  struct Handler {
    HandlerChoice outer{};
    std::set<HandlerId> reached{};  ///< Itself too.
  };

  const HandleFacts& handle_of(HandlerId id) const {
    return semantics_.handles.at(semantics_.handlers[id]);
  }

  void charge(std::size_t work, Span span) {
    work_ += work;
    if (work_ <= kMaxPassingWork) return;
    syntax_.sources.fatal(
        "TooManyInstances",
        fmt::format("giving each call its handlers passes {} steps here", kMaxPassingWork), span,
        "call a function under fewer different handlers");
  }

  static HandlerChoice restricted(HandlerChoice choice, const EffectRow& row) {
    std::erase_if(choice, [&](const auto& entry) { return !row[entry.first]; });
    return choice;
  }

  std::set<HandlerId> reached_by(const HandlerChoice& choice, Span span) const {
    std::set<HandlerId> all;
    for (const auto& chosen : choice) {
      all.insert(handlers_[chosen.second].reached.begin(), handlers_[chosen.second].reached.end());
    }
    if (all.size() < kMaxOpenHandlers) return all;
    syntax_.sources.fatal(
        "TooManyInstances",
        fmt::format("an operation could pass through {} handlers here", kMaxOpenHandlers), span,
        "a recursion cannot wrap each level in a handler that calls the one before: open one "
        "handler outside, and pass the depth");
  }

  void resolve(std::uint32_t item) {
    const std::vector<Site> sites = semantics_.functions[item].sites;
    Handling handling = semantics_.functions[item].handling;
    std::map<ExprId, HandlerChoice> open{{kNo<ExprId>, choices_[item]}};
    for (const Site& site : sites) {
      const Expr& written = syntax_.expressions[site.id];
      const HandlerChoice& choice = open[site.within];
      if (written.kind == ExprKind::Handle) {
        charge(choice.size(), written.span);
        const HandlerId installed = install(site.id, choice, handling.received);
        (open[site.id] = choice)[handle_of(installed).effect] = installed;
        handling.installed[site.id] = installed;
      } else if (rows_.of_item(semantics_.expressions[site.id].index).any()) {
        const std::uint32_t callee = instance_for(site.id, choice);
        handling.callees[site.id] = callee;
        semantics_.functions[item].uses.push_back({callee, written.name.span});
        check_overlap(written, callee, handling);
      }
    }
    semantics_.functions[item].handling = std::move(handling);
  }

  HandlerId install(ExprId id, const HandlerChoice& open, const std::vector<HandlerId>& taken) {
    const HandlerChoice outer = restricted(open, rows_.of_handle(id));
    std::vector<HandlerId>& serials = namesakes_[{id, outer}];
    for (const HandlerId each : serials) {
      if (!std::ranges::binary_search(taken, each)) return each;
    }
    serials.push_back(handlers_.add({outer, reached_by(outer, syntax_.expressions[id].name.span)}));
    handlers_[serials.back()].reached.insert(serials.back());
    return semantics_.handlers.add(id);
  }

  std::uint32_t instance_for(ExprId call, const HandlerChoice& open) {
    const std::uint32_t written = semantics_.expressions[call].index;
    const Span span = syntax_.expressions[call].name.span;
    HandlerChoice choice = restricted(open, rows_.of_item(written));
    charge(1 + choice.size(), span);
    const auto item = static_cast<std::uint32_t>(syntax_.functions.size());
    const auto [entry, is_new] = instances_.try_emplace({written, choice}, item);
    if (!is_new) return entry->second;

    const std::set<HandlerId> reached = reached_by(choice, span);
    FunctionItem function = syntax_.functions[written];
    FunctionFacts facts = semantics_.functions[written];
    if (function.kind == FunctionItem::Kind::Operation) {
      const HandlerId own = choice.begin()->second;
      std::tie(function, facts) = clause_for(written, own);
      choice = handlers_[own].outer;
    } else {
      for (const auto& chosen : choice) {
        function.name.text += "." + syntax_.effects[chosen.first].name.text;
      }
    }
    charge(reached.size() + facts.sites.size() + facts.uses.size() + facts.parameters.size(), span);
    function.kind = FunctionItem::Kind::Defined;
    facts.definition = item;
    facts.handling.received.assign(reached.begin(), reached.end());
    add_exits(facts);
    syntax_.functions.push_back(std::move(function));
    semantics_.functions.push_back(std::move(facts));
    choices_.push_back(std::move(choice));
    return item;
  }

  std::pair<FunctionItem, FunctionFacts> clause_for(std::uint32_t operation, HandlerId own) const {
    const HandleFacts& handle = handle_of(own);
    const EffectItem& effect = syntax_.effects[handle.effect];
    const ClauseFacts& clause = handle.clauses[operation - effect.first_operation];
    FunctionItem function = syntax_.clauses[syntax_.expressions[clause.id].bits];
    function.name.text.insert(0, effect.name.text + "::");
    function.body = syntax_.expressions[clause.id].children[0];
    FunctionFacts facts = clause.function;
    facts.context = semantics_.functions[handle.function].context;
    facts.handling.own = own;
    // The instances of generic functions were not there yet when the clause was checked.
    for (const Site& site : facts.sites) {
      if (syntax_.expressions[site.id].kind != ExprKind::Call) continue;
      facts.uses.push_back(
          {semantics_.expressions[site.id].index, syntax_.expressions[site.id].span});
    }
    return {std::move(function), std::move(facts)};
  }

  void add_exits(FunctionFacts& facts) {
    std::vector<Variant> variants{{"Return", {{.type = facts.result}}}};
    for (const HandlerId id : facts.handling.received) {
      if (!handle_of(id).leaves) continue;
      facts.handling.exits.push_back(id);
      variants.push_back({fmt::format("Leave{}", variants.size()),
                          {{.type = semantics_.expressions[semantics_.handlers[id]].type}}});
    }
    if (facts.handling.exits.empty()) return;
    facts.result = semantics_.types.declare(TyNode::Kind::Enum, "Outcome", false);
    semantics_.types.define(facts.result, std::move(variants));
  }

  /// A handler's variables are lent to the call too, so the rule for `inout` holds for them.
  void check_overlap(const Expr& call, std::uint32_t callee, const Handling& caller) {
    for (std::size_t i = 0; i < call.children.size(); ++i) {
      const bool is_inout = syntax_.functions[callee].parameters[i].is_inout;
      const ExprId argument = without_inout(syntax_, call.children[i]);
      if (!is_inout && !semantics_.types[semantics_.expressions[argument].type].holds_array)
        continue;
      ExprId root = argument;
      while (is_projection(syntax_.expressions[root])) root = syntax_.expressions[root].children[0];
      if (semantics_.expressions[root].meaning != Meaning::Variable) continue;
      const VariableId variable{semantics_.expressions[root].index};
      // In a recursion, a handler from a caller has that caller's variable of the same name.
      const bool is_own =
          caller.own == kNo<HandlerId> || !handle_of(caller.own).captures.contains(variable);
      for (const HandlerId id : semantics_.functions[callee].handling.received) {
        const auto captured = handle_of(id).captures.find(variable);
        if (captured == handle_of(id).captures.end() || (!is_inout && !captured->second)) continue;
        if (is_own && std::ranges::binary_search(caller.received, id)) continue;
        syntax_.sources.error(
            "OverlappingInout",
            fmt::format("`{}` is lent to a call in which a handler {} it too",
                        semantics_.variables[variable].name.text,
                        captured->second ? "changes" : "reads"),
            syntax_.expressions[argument].span,
            "give the handler what it needs as an argument of the operation",
            {{syntax_.expressions[semantics_.handlers[id]].name.span, "the handler"}});
      }
    }
  }

  Syntax& syntax_;
  Semantics& semantics_;
  EffectRows rows_;
  IdVector<HandlerId, Handler> handlers_;
  std::map<std::pair<ExprId, HandlerChoice>, std::vector<HandlerId>> namesakes_;
  std::map<std::pair<std::uint32_t, HandlerChoice>, std::uint32_t> instances_;
  std::vector<HandlerChoice> choices_;  ///< By item.
  std::size_t work_ = 0;
};

}  // namespace

void pass_handlers(Syntax& syntax, Semantics& semantics) {
  HandlerPassing(syntax, semantics).run();
}

}  // namespace stagecraft::lang
