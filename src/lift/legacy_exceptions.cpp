// try A catch T B catch_all C end   becomes
//
//   block                               the label of the try
//     block  block                      one for each handler
//         try_table (catch T 0) (catch_all 1)  A  end  br 2
//       end  B  br 1
//     end  C
//   end
//
// A handler that is rethrown keeps its exception in a local. A delegate catches everything, and
// branches to a throw_ref at the end of the body of the nearest try at or around its label.
#include "lift/legacy_exceptions.h"

#include <algorithm>
#include <ranges>

namespace stagecraft::lift {
namespace {

/// What has to be known of a block when it opens. The function is block 0.
struct BlockPlan {
  std::vector<std::optional<std::uint32_t>> tags{};
  bool is_rethrown = false;
  bool is_delegated_to = false;
  std::optional<std::size_t> delegates_to{};
};

bool opens_block(Opcode opcode) {
  using enum Opcode;
  return opcode == Block || opcode == Loop || opcode == If || opcode == Try || opcode == TryTable;
}

std::vector<BlockPlan> plan_blocks(const WasmFunction& function) {
  struct Open {
    std::size_t block;
    std::size_t guard;  ///< The innermost try whose body this is in, or the function.
  };
  std::vector<BlockPlan> plans(1);
  std::vector<Open> open{{0, 0}};
  const auto at = [&](std::uint32_t label) { return open[open.size() - 1 - label]; };
  for (Cursor code = code_of(function); !code.at_end();) {
    const WasmInstruction next = read_instruction(code);
    const Opcode opcode = next.opcode;
    const std::size_t current = at(0).block;
    if (opens_block(opcode)) {
      const bool guards = opcode == Opcode::Try || opcode == Opcode::TryTable;
      open.push_back({plans.size(), guards ? plans.size() : at(0).guard});
      plans.emplace_back();
    } else if (opcode == Opcode::Catch || opcode == Opcode::CatchAll) {
      plans[current].tags.push_back(opcode == Opcode::Catch ? std::optional(next.index)
                                                            : std::nullopt);
      open.back().guard = at(1).guard;
    } else if (opcode == Opcode::Rethrow) {
      plans[at(next.index).block].is_rethrown = true;
    } else if (opcode == Opcode::End || opcode == Opcode::Delegate) {
      open.pop_back();
    }
    if (opcode == Opcode::Delegate) {
      plans[current].delegates_to = at(next.index).guard;
      plans[at(next.index).guard].is_delegated_to = true;
    }
  }
  return plans;
}

class ExceptionRewriter {
 public:
  ExceptionRewriter(const Module& module, const WasmFunction& function, const RewriteHooks& hooks)
      : module_(module),
        function_(function),
        hooks_(hooks),
        plans_(plan_blocks(function)),
        relays_(plans_.size()),
        locals_(function.locals),
        parameters_(module.signatures[function.signature].parameters.size()) {}

  Bytes run() {
    labels_.push_back({Opcode::Block, 0, depth_});
    begin_body({});
    for (Cursor code = code_of(function_); !code.at_end();) rewrite(read_instruction(code));
    return Encoder().locals(locals_).raw(out_.bytes).bytes;
  }

 private:
  struct Label {
    Opcode opcode;
    std::size_t block;
    std::uint32_t depth;      ///< In the output, where the function is at 0.
    std::uint32_t saved = 0;  ///< How many exceptions are kept in locals, here and further out.
    bool is_in_body = true;
  };

  const Label& label(std::uint32_t index) const { return labels_[labels_.size() - 1 - index]; }
  std::uint32_t distance(std::uint32_t index) const { return depth_ - label(index).depth; }
  std::size_t local_of(const Label& of) const {
    return parameters_ + function_.locals.size() + of.saved - 1;
  }

  void open(Opcode opcode, const FunctionType& type) {
    out_.op(opcode);
    if (!type.parameters.empty() || type.results.size() > 1) {
      out_.signed_number(hooks_.signature_index(type));
    } else {
      out_.byte(type.results.empty() ? 0x40 : static_cast<int>(type.results[0]));
    }
    ++depth_;
  }

  void end() {
    out_.op(Opcode::End);
    --depth_;
  }

  void write_catches(const std::vector<CatchClause>& clauses) {
    out_.number(clauses.size());
    for (const CatchClause& clause : clauses) {
      out_.byte((clause.tag ? 0 : 2) + (clause.gives_reference ? 1 : 0));
      if (clause.tag) out_.number(*clause.tag);
      out_.number(clause.label);
    }
  }

  void begin_body(const std::vector<ValueType>& parameters) {
    if (!plans_[label(0).block].is_delegated_to) return;
    open(Opcode::Block, {parameters, {ValueType::ExnRef}});
    relays_[label(0).block] = depth_;
  }

  void end_body() {
    Label& top = labels_.back();
    if (!std::exchange(top.is_in_body, false)) return;
    if (plans_[top.block].is_delegated_to) {
      out_.op(Opcode::Br, distance(0));
      end();
      out_.op(Opcode::ThrowRef);
    }
    if (top.opcode == Opcode::Try) end();
  }

  void begin(const WasmInstruction& instruction) {
    const FunctionType type = instruction.block.in(module_);
    const BlockPlan& plan = plans_[++last_block_];
    std::vector<CatchClause> clauses = instruction.catches;
    for (CatchClause& clause : clauses) clause.label = distance(clause.label);
    const bool is_legacy = instruction.opcode == Opcode::Try;
    open(is_legacy ? Opcode::Block : instruction.opcode, type);
    labels_.push_back(
        {instruction.opcode, last_block_, depth_, label(0).saved + (plan.is_rethrown ? 1 : 0)});
    locals_.resize(std::max(locals_.size(), function_.locals.size() + label(0).saved),
                   ValueType::ExnRef);
    for (const auto& tag : plan.tags | std::views::reverse) {
      FunctionType handler{type.parameters};
      if (tag) handler.results = module_.signatures[module_.tags[*tag].signature].parameters;
      if (plan.is_rethrown) handler.results.push_back(ValueType::ExnRef);
      open(Opcode::Block, handler);
    }
    for (const auto& tag : plan.tags) {
      clauses.push_back({tag, plan.is_rethrown, static_cast<std::uint32_t>(clauses.size())});
    }
    if (plan.delegates_to) clauses.push_back({{}, true, depth_ - relays_[*plan.delegates_to]});
    if (is_legacy) open(Opcode::TryTable, type);
    if (is_legacy || instruction.opcode == Opcode::TryTable) write_catches(clauses);
    begin_body(type.parameters);
  }

  void rewrite(const WasmInstruction& instruction) {
    using enum Opcode;
    const Opcode opcode = instruction.opcode;
    if (opens_block(opcode)) return begin(instruction);
    if (opcode == Catch || opcode == CatchAll) {
      end_body();
      out_.op(Br, distance(0));
      end();
      if (plans_[label(0).block].is_rethrown) out_.op(LocalSet, local_of(label(0)));
    } else if (opcode == End || opcode == Delegate) {
      end_body();
      end();
      labels_.pop_back();
    } else if (opcode == Rethrow) {
      out_.op(LocalGet, local_of(label(instruction.index))).op(ThrowRef);
    } else if (opcode == Br || opcode == BrIf) {
      out_.op(opcode, distance(instruction.index));
    } else if (opcode == BrTable) {
      out_.op(opcode, instruction.labels.size() - 1);
      for (const std::uint32_t target : instruction.labels) out_.number(distance(target));
    } else {
      hooks_.write(instruction, out_);
    }
  }

  const Module& module_;
  const WasmFunction& function_;
  const RewriteHooks& hooks_;
  std::vector<BlockPlan> plans_;
  std::vector<std::uint32_t> relays_;  ///< The depth of the block before each one's throw_ref.
  std::vector<ValueType> locals_;
  std::size_t parameters_;
  std::vector<Label> labels_;
  std::size_t last_block_ = 0;
  std::uint32_t depth_ = 0;
  Encoder out_;
};

}  // namespace

Bytes rewrite_exceptions(const Module& module, const WasmFunction& function,
                         const RewriteHooks& hooks) {
  return ExceptionRewriter(module, function, hooks).run();
}

}  // namespace stagecraft::lift
