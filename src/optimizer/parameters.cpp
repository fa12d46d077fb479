// Removes each block parameter that always equals one other value plus a constant. The constant
// matters: a pointer that a loop moves and moves back is the same on every iteration.
#include <algorithm>
#include <deque>
#include <utility>

#include "optimizer/editing.h"
#include "optimizer/forms.h"
#include "optimizer/passes.h"

namespace stagecraft::optimizer {
namespace {

constexpr std::size_t kMaxTwinSearch = 32;

class ParameterSolver {
 public:
  ParameterSolver(Function& function, const Cfg& cfg)
      : function_(function), cfg_(cfg), links_(function.values.size()) {
    for (const BlockId block : cfg_.order()) link_sums(block);
    for (auto block = cfg_.order().rbegin(); *block != kEntry; ++block) {
      for (std::uint32_t i = 0; i < function.blocks[*block].parameters.size(); ++i) {
        const auto number = static_cast<std::uint32_t>(candidates_.size());
        links_[function.blocks[*block].parameters[i]].candidate = number;
        candidates_.push_back({*block, i});
        queue_.push_back(number);
      }
    }
  }

  bool run() {
    for (; !queue_.empty(); queue_.pop_front()) examine(queue_.front());
    for (const Loop& loop : cfg_.loops()) link_twins(loop.header);
    for (; !queue_.empty(); queue_.pop_front()) examine(queue_.front());
    return rewrite();
  }

 private:
  static constexpr std::uint32_t kNoCandidate = UINT32_MAX;

  /// A union-find forest whose edges carry offsets. A constant is a link to no root.
  struct Link {
    Shifted to{};
    bool is_linked = false;
    std::uint32_t candidate = kNoCandidate;
  };

  struct Candidate {
    BlockId block;
    std::uint32_t position;
    bool is_queued = true;
    std::vector<std::uint32_t> watchers{};  ///< To examine again if this one is linked.
  };

  void link(ValueId value, Shifted to) {
    links_[value].to = to;
    links_[value].is_linked = true;
  }

  void link_sums(BlockId block) {
    for (const ValueId value : function_.blocks[block].instructions) {
      const Instruction& instruction = function_.values[value];
      if (const auto addend = constant_operand(function_, instruction, Op::Add)) {
        link(value, {instruction.inputs[0], *addend});
      }
    }
  }

  Shifted resolve(ValueId value) {
    const TypeId type = function_.values[value].type;
    Shifted form{value, 0};
    while (form.root != kNoValue && links_[form.root].is_linked) {
      form = {links_[form.root].to.root, form.offset + links_[form.root].to.offset};
    }
    for (Bits rest = form.offset; value != form.root;) {
      const Shifted old = std::exchange(links_[value].to, {form.root, rest});
      rest -= old.offset;
      value = old.root;
    }
    if (form.root != kNoValue) {
      if (const auto bits = constant_of(function_, form.root))
        form = {kNoValue, form.offset + *bits};
    }
    return {form.root, normalize(type, form.offset)};
  }

  void watch(ValueId root, std::uint32_t watcher) {
    if (root == kNoValue || links_[root].candidate == kNoCandidate) return;
    candidates_[links_[root].candidate].watchers.push_back(watcher);
  }

  void examine(std::uint32_t number) {
    Candidate& candidate = candidates_[number];
    candidate.is_queued = false;
    const ValueId parameter = function_.blocks[candidate.block].parameters[candidate.position];
    if (links_[parameter].is_linked) return;
    std::optional<Shifted> common;
    for (const EdgeRef edge : cfg_.predecessors(candidate.block)) {
      const Shifted form = resolve(edge_at(function_, edge).arguments[candidate.position]);
      if (form.root == parameter) {
        if (form.offset != 0) return;
      } else if (!common) {
        common = form;
      } else if (common->root != form.root || common->offset != form.offset) {
        if (common->root == form.root) return;
        watch(common->root, number);
        watch(form.root, number);
        return;
      }
    }
    settle(candidate, parameter, *common);
  }

  /// Counters that start and move alike, as a guest's registers often do.
  void link_twins(BlockId header) {
    const std::vector<ValueId>& parameters = function_.blocks[header].parameters;
    if (parameters.size() > kMaxTwinSearch) return;
    for (std::uint32_t second = 1; second < parameters.size(); ++second) {
      for (std::uint32_t first = 0; first < second && !links_[parameters[second]].is_linked;
           ++first) {
        if (!links_[parameters[first]].is_linked && are_twins(header, first, second))
          settle(candidates_[links_[parameters[second]].candidate], parameters[second],
                 {parameters[first], 0});
      }
    }
  }

  bool are_twins(BlockId header, std::uint32_t first, std::uint32_t second) {
    const std::vector<ValueId>& parameters = function_.blocks[header].parameters;
    const auto passed = [&](EdgeRef edge, std::uint32_t position) {
      const Shifted form = resolve(edge_at(function_, edge).arguments[position]);
      return std::pair(form.root == parameters[second] ? parameters[first] : form.root,
                       form.offset);
    };
    return function_.values[parameters[first]].type == function_.values[parameters[second]].type &&
           std::ranges::all_of(cfg_.predecessors(header), [&](EdgeRef edge) {
             return passed(edge, first) == passed(edge, second);
           });
  }

  void settle(Candidate& candidate, ValueId parameter, Shifted to) {
    link(parameter, to);
    for (const std::uint32_t watcher : std::exchange(candidate.watchers, {})) {
      if (!std::exchange(candidates_[watcher].is_queued, true)) queue_.push_back(watcher);
    }
  }

  bool rewrite() {
    Replacements replacements;
    for (const BlockId block : cfg_.order()) {
      std::vector<ValueId> sums;
      for (const ValueId parameter : function_.blocks[block].parameters) {
        if (links_[parameter].is_linked) replacements.set(parameter, value_of(parameter, sums));
      }
      std::vector<ValueId>& instructions = function_.blocks[block].instructions;
      instructions.insert(instructions.begin(), sums.begin(), sums.end());
    }
    if (replacements.empty()) return false;
    drop_parameters(function_, cfg_.order(),
                    [&](ValueId value) { return links_[value].is_linked; });
    replacements.apply(function_);
    return true;
  }

  ValueId value_of(ValueId parameter, std::vector<ValueId>& sums) {
    const Shifted form = resolve(parameter);
    if (form.root != kNoValue && form.offset == 0) return form.root;
    const Candidate& candidate = candidates_[links_[parameter].candidate];
    if (const auto edges = cfg_.predecessors(candidate.block); edges.size() == 1) {
      return edge_at(function_, edges[0]).arguments[candidate.position];
    }
    const TypeId type = function_.values[parameter].type;
    const ValueId offset = add_constant(function_, type, form.offset);
    if (form.root == kNoValue) return offset;
    return sums.emplace_back(function_.values.add(flow::scalar(Op::Add, type, form.root, offset)));
  }

  Function& function_;
  const Cfg& cfg_;
  IdVector<ValueId, Link> links_;
  std::vector<Candidate> candidates_;
  std::deque<std::uint32_t> queue_;
};

bool is_cast_of(const Function& function, ValueId value, ValueId source) {
  const Instruction& made = function.values[value];
  const std::optional<Bits> bits = constant_of(function, source);
  if (bits && made.kind == Kind::Constant) return made.bits == normalize(made.type, *bits);
  return is_integral_cast(function, made) && made.inputs[0] == source;
}

/// A rotated loop whose test widens its counter would carry the counter twice.
bool remove_wider_copies(Function& function, const Cfg& cfg) {
  Replacements replacements;
  for (const Loop& loop : cfg.loops()) {
    Block& header = function.blocks[loop.header];
    const std::size_t count = header.parameters.size();
    for (std::size_t wide = 0; count <= kMaxTwinSearch && wide < count; ++wide) {
      const TypeId type = function.values[header.parameters[wide]].type;
      for (std::size_t narrow = 0; is_long(type) && narrow < count; ++narrow) {
        const ValueId source = header.parameters[narrow];
        const auto passes_cast = [&](EdgeRef edge) {
          const std::vector<ValueId>& arguments = edge_at(function, edge).arguments;
          return is_cast_of(function, arguments[wide], arguments[narrow]);
        };
        const TypeId from = function.values[source].type;
        if ((from != kI32 && from != kU32) ||
            !std::ranges::all_of(cfg.predecessors(loop.header), passes_cast))
          continue;
        header.instructions.insert(header.instructions.begin(),
                                   function.values.add(flow::scalar(Op::Cast, type, source)));
        replacements.set(header.parameters[wide], header.instructions.front());
        break;
      }
    }
  }
  if (replacements.empty()) return false;
  drop_parameters(function, cfg.order(),
                  [&](ValueId value) { return replacements(value) != value; });
  replacements.apply(function);
  return true;
}

}  // namespace

bool remove_trivial_parameters(Function& function, const Context& context) {
  const Cfg& cfg = context.cfg(function);
  const bool changed = ParameterSolver(function, cfg).run();
  return remove_wider_copies(function, cfg) || changed;
}

}  // namespace stagecraft::optimizer
