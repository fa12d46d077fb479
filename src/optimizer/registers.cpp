// Turns fixed words into values. A function takes those that it or its callees may read before they
// write them, and returns those that it may change and some caller then reads.
#include <algorithm>
#include <utility>

#include "optimizer/editing.h"
#include "optimizer/fixed_words.h"
#include "optimizer/module_values.h"
#include "optimizer/passes.h"

namespace stagecraft::optimizer {
namespace {

/// Engines pass only a few values in registers, while a word in memory passes for nothing. So one
/// that many calls would only hand on stays there.
constexpr std::size_t kPassagesPerAccess = 3;

/// Sets of words, each of which grows to hold a part of others.
class WordEquations {
 public:
  std::uint32_t add(std::size_t count = 1) {
    nodes_.resize(nodes_.size() + count);
    return static_cast<std::uint32_t>(nodes_.size() - count);
  }
  WordSet& operator[](std::uint32_t node) { return nodes_[node].words; }
  void link(std::uint32_t from, std::uint32_t to, const WordSet& part = ~WordSet()) {
    nodes_[from].links.emplace_back(to, part);
  }

  void solve() {
    std::vector<std::uint32_t> grown;
    for (std::uint32_t node = 0; node < nodes_.size(); ++node) grown.push_back(node);
    while (!grown.empty()) {
      const Node& from = nodes_[grown.back()];
      grown.pop_back();
      for (const auto& [to, part] : from.links) {
        if ((from.words & part & ~nodes_[to].words).none()) continue;
        nodes_[to].words |= from.words & part;
        grown.push_back(to);
      }
    }
  }

 private:
  struct Node {
    WordSet words{};
    std::vector<std::pair<std::uint32_t, WordSet>> links{};
  };

  std::vector<Node> nodes_;
};

class RegisterLifter {
 public:
  explicit RegisterLifter(Module& module)
      : module_(module), words_(module), first_nodes_(module.functions.size()) {}

  bool run() {
    if (words_.all().empty()) return false;
    functions_ = flow::reachable_functions(module_);
    find_changes();
    find_live_words();
    choose();
    if (lifted_.none()) return false;
    for (const FunctionId id : functions_) rewrite(id);
    for (const FunctionId id : functions_) {
      for (const std::size_t word : among_lifted(returned_by(id))) {
        module_.functions[id].results.push_back(words_.all()[word].type);
      }
    }
    return true;
  }

 private:
  /// The value of each word that is live.
  using Contents = std::vector<ValueId>;

  template <class Visit>
  void for_each_block(Visit&& visit) {
    for (const FunctionId id : functions_) {
      const Function& function = module_.functions[id];
      for (const BlockId block : flow::reachable_blocks(function)) visit(id, function, block);
    }
  }

  std::uint32_t return_of(FunctionId id) const { return first_nodes_[id]; }
  std::uint32_t start_of(FunctionId id, BlockId block) const {
    return first_nodes_[id] + 1 + index_of(block);
  }
  WordSet changed_by(FunctionId id) { return changes_[index_of(id)]; }
  WordSet taken_by(FunctionId id) { return live_[start_of(id, kEntry)]; }
  WordSet returned_by(FunctionId id) { return live_[return_of(id)]; }

  void find_changes() {
    changes_.add(module_.functions.size());
    for_each_block([&](FunctionId id, const Function& function, BlockId block) {
      for (const ValueId value : function.blocks[block].instructions) {
        const Instruction& instruction = function.values[value];
        if (instruction.kind == Kind::Call) changes_.link(instruction.index, index_of(id));
        changes_[index_of(id)] |= words_.written_by(function, instruction);
      }
    });
    changes_.solve();
  }

  void find_live_words() {
    for (const FunctionId id : functions_) {
      first_nodes_[id] = live_.add(1 + module_.functions[id].blocks.size());
    }
    for_each_block([&](FunctionId id, const Function& function, BlockId block) {
      std::uint32_t here = start_of(id, block);
      WordSet unwritten = ~WordSet();
      for (const ValueId value : function.blocks[block].instructions) {
        const Instruction& instruction = function.values[value];
        unwritten &= ~words_.written_by(function, instruction);
        if (const auto word = words_.accessed_by(function, instruction); word && unwritten[*word]) {
          live_[here].set(*word);
        }
        if (instruction.kind != Kind::Call) continue;
        const FunctionId callee = callee_of(instruction);
        const std::uint32_t after = live_.add();
        live_.link(start_of(callee, kEntry), here, unwritten);
        live_.link(after, here, unwritten & ~changed_by(callee));
        live_.link(after, return_of(callee), changed_by(callee));
        here = after;
        unwritten.set();
      }
      const Terminator& exit = function.blocks[block].terminator;
      if (exit.kind == Exit::Return) live_.link(return_of(id), here, unwritten);
      for (const Edge& edge : exit.edges) live_.link(start_of(id, edge.target), here, unwritten);
    });
    live_.solve();
  }

  // A word that is never stored to becomes a constant, and then passes for nothing.
  void choose() {
    std::vector<std::size_t> passages(words_.all().size());
    WordSet seen_by_handlers;
    for_each_block([&](FunctionId id, const Function& function, BlockId block) {
      const Terminator& exit = function.blocks[block].terminator;
      for (const ValueId value : function.blocks[block].instructions) {
        if (function.values[value].kind != Kind::Call) continue;
        const FunctionId callee = callee_of(function.values[value]);
        for (const WordSet& passed : {taken_by(callee), returned_by(callee)}) {
          for (std::size_t i = 0; i < passages.size(); ++i) passages[i] += passed[i] ? 1 : 0;
        }
        if (exit.kind != Exit::Try || exit.operands[0] != value) continue;
        // A call that raises returns nothing.
        for (std::size_t i = 0; i < exit.cases.size(); ++i) {
          seen_by_handlers |= changed_by(callee) & live_[start_of(id, exit.edges[i].target)];
        }
      }
    });
    for (std::size_t i = 0; i < passages.size(); ++i) {
      const FixedWord& word = words_.all()[i];
      lifted_[i] =
          word.stores == 0 || passages[i] <= kPassagesPerAccess * (word.loads + word.stores);
    }
    lifted_ &= ~seen_by_handlers;
  }

  std::vector<std::size_t> among_lifted(const WordSet& words) const {
    std::vector<std::size_t> members;
    const WordSet wanted = words & lifted_;
    for (std::size_t i = 0; wanted.any() && i < words_.all().size(); ++i) {
      if (wanted[i]) members.push_back(i);
    }
    return members;
  }

  void hand_over(const WordSet& words, const Contents& contents, std::vector<ValueId>& to) const {
    for (const std::size_t word : among_lifted(words)) to.push_back(contents[word]);
  }

  void rewrite(FunctionId id) {
    Function& function = module_.functions[id];
    const Cfg cfg(function);
    const bool is_exported = std::ranges::count(module_.exports, id, &flow::Export::function) != 0;
    Contents at_entry(words_.all().size(), kNoValue);
    for (const std::size_t word : among_lifted(taken_by(id))) {
      const TypeId type = words_.all()[word].type;
      // No run reads an array before making it.
      at_entry[word] =
          is_exported ? add_constant(function, type, 0) : add_parameter(function, kEntry, type);
    }
    const auto merged_at = [&](BlockId block) {
      const bool is_join = cfg.predecessors(block).size() > 1;
      return is_join ? live_[start_of(id, block)] & changed_by(id) : WordSet();
    };
    IdVector<BlockId, Contents> at_start(function.blocks.size());
    Replacements replacements;
    for (const BlockId block : cfg.order()) {
      Contents contents = at_start[block].empty() ? at_entry : std::move(at_start[block]);
      for (const std::size_t word : among_lifted(merged_at(block))) {
        contents[word] = add_parameter(function, block, words_.all()[word].type);
      }
      for (const ValueId value : take_instructions(function, block)) {
        rewrite(function, block, value, contents, replacements);
      }
      Terminator& exit = function.blocks[block].terminator;
      if (exit.kind == Exit::Return) hand_over(returned_by(id), contents, exit.operands);
      for (Edge& edge : exit.edges) {
        hand_over(merged_at(edge.target), contents, edge.arguments);
        if (cfg.predecessors(edge.target).size() == 1) at_start[edge.target] = contents;
      }
    }
    replacements.apply(function);
  }

  /// Puts the instruction back into its block, unless it loads or stores a lifted word.
  void rewrite(Function& function, BlockId block, ValueId value, Contents& contents,
               Replacements& replacements) {
    const Instruction instruction = function.values[value];
    if (const auto word = words_.accessed_by(function, instruction); word && lifted_[*word]) {
      if (instruction.kind == Kind::Load) return replacements.set(value, contents[*word]);
      contents[*word] = instruction.inputs[2];
      return;
    }
    for (const std::size_t word : among_lifted(words_.written_by(function, instruction))) {
      contents[word] = add_constant(function, words_.all()[word].type,
                                    words_.content_after(function, instruction, word));
    }
    function.blocks[block].instructions.push_back(value);
    if (instruction.kind != Kind::Call) return;
    const FunctionId callee = callee_of(instruction);
    hand_over(taken_by(callee), contents, function.argument_lists[instruction.bits]);
    auto position = static_cast<std::uint32_t>(module_.functions[callee].results.size());
    for (const std::size_t word : among_lifted(returned_by(callee))) {
      contents[word] = append(function, block,
                              {.kind = Kind::Result,
                               .count = 1,
                               .type = words_.all()[word].type,
                               .inputs = {value},
                               .index = position++});
    }
  }

  Module& module_;
  FixedWords words_;
  std::vector<FunctionId> functions_;
  WordEquations changes_;  ///< By function, with what its callees change.
  WordEquations live_;     ///< At returns, at the starts of blocks, and after calls.
  IdVector<FunctionId, std::uint32_t> first_nodes_;
  WordSet lifted_;
};

}  // namespace

bool lift_registers(Module& module) { return RegisterLifter(module).run(); }

}  // namespace stagecraft::optimizer
