#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <span>
#include <vector>

#include "core/analysis.h"
#include "hashing/key_table.h"
#include "specializer/exact/folder.h"
#include "specializer/exact/residual_builder.h"

namespace stagecraft::exact {

struct Variant {
  FunctionId function{};
  std::uint64_t key_size = 0;
  std::uint64_t residual_terms = 0;
};

/// Builds one residual function for each version key that is requested, first in, first out. Until
/// they are renumbered, residual calls name a variant by its place in that queue.
class Worklist {
 public:
  Worklist(const Context& context, ResidualBuilder& residual)
      : context_(context),
        residual_(residual),
        folder_(context),
        writer_(context),
        reader_(context) {}

  const std::vector<Variant>& variants() const { return variants_; }
  std::string_view key(std::size_t variant) const { return keys_[variant]; }
  /// The source function being specialized.
  FunctionId current() const { return current_; }

  std::uint32_t request(FunctionId function, std::span<const Partial> arguments) {
    writer_.write(function, arguments);
    const std::uint32_t variant = keys_.number(writer_.bytes());
    if (variant == variants_.size()) {
      variants_.push_back({function, writer_.size()});
      context_.meter.charge(Counter::Variants, 1);
      context_.meter.charge(Counter::DynamicParameters, writer_.passed().size());
    }
    return variant;
  }

  void build(std::size_t variant) {
    current_ = variants_[variant].function;
    const Function& function = context_.source.functions[current_];
    const FunctionFacts& facts = context_.facts.functions[current_];
    context_.meter.work(1 + variants_[variant].key_size + facts.terms);
    context_.store.clear();
    reader_.read(keys_[variant]);

    next_fresh_ = facts.first_fresh_local;
    residual_.start_function(function);
    for (const KeyParameter& parameter : reader_.parameters()) {
      Local local = function.locals[parameter.within];
      local.type = parameter.hole.type;
      if (context_.rules.shares_aliases) local.wire_id = fresh_local();
      residual_.add_parameter(kEntryBlock, local);
    }
    frame_ = folder_.enter_version(function, reader_.arguments());
    build_term(kEntryBlock, kEntryBlock);
    variants_[variant].residual_terms = residual_.terms();
  }

 private:
  // Recursion follows the source's terms, which nest at most 256 deep.
  void build_term(BlockId from, BlockId into) {
    const Block& block = frame_.function->blocks[from];
    for (const Instruction& let : block.instructions) {
      if (!folder_.fold_let(frame_, let)) emit_let(let, into);
    }
    const Terminator& exit = block.terminator;
    folder_.visit_exit(frame_, exit);
    if (exit.kind == Exit::Return) {
      emit_return(exit, into);
    } else if (exit.kind == Exit::TailCall) {
      const std::uint32_t callee = request(id_at<FunctionId>(exit.index), folder_.operands());
      residual_.end_block(into, {.kind = exit.kind, .index = callee, .origin = exit.origin},
                          writer_.passed());
    } else if (const std::optional<BlockId> taken = folder_.fold_branch(frame_, exit)) {
      build_term(*taken, into);
    } else {
      emit_branch(exit, into);
    }
  }

  void emit_let(const Instruction& let, BlockId into) {
    const std::vector<Partial>& operands = folder_.operands();
    const bool is_call = let.op == Op::Call;
    const std::uint32_t index =
        is_call ? request(id_at<FunctionId>(let.index), operands) : let.index;
    context_.meter.work(0, 1);
    const Local& binder = frame_.function->locals[let.result];
    const LocalId local =
        residual_.add_let(into, let, index, is_call ? writer_.passed() : operands, binder);
    PartialStore& store = context_.store;
    if (let.op == Op::Project) {
      folder_.bind(frame_, let.result, store.field_hole(operands[0], 0, index, binder.type, local));
    } else {
      folder_.bind(frame_, let.result, store.new_hole(binder.type, local));
    }
  }

  void emit_branch(const Terminator& exit, BlockId into) {
    const Partial tested = folder_.operands()[0];

    context_.meter.charge(Counter::ControlSplits, exit.targets.size() - 1);
    const BlockId first = residual_.end_block(into, {.kind = exit.kind, .origin = exit.origin},
                                              {&tested, 1}, exit.targets.size());
    for (std::uint32_t arm = 0; arm < exit.targets.size(); ++arm) {
      const auto target = id_at<BlockId>(index_of(first) + arm);
      const std::vector<LocalId>& bindings = frame_.function->blocks[exit.targets[arm]].parameters;
      if (exit.kind == Exit::Case) context_.meter.work(1, bindings.size());
      for (std::uint32_t i = 0; i < bindings.size(); ++i) {
        const Local& binder = frame_.function->locals[bindings[i]];
        const LocalId local = residual_.add_parameter(target, binder);
        folder_.bind(frame_, bindings[i],
                     context_.store.field_hole(tested, arm, i, binder.type, local));
      }
      build_term(exit.targets[arm], target);
    }
  }

  void emit_return(const Terminator& exit, BlockId into) {
    const Partial value = folder_.operands()[0];
    context_.meter.work(context_.store.walk_cost(value));
    const Partial result = materialize(value, exit.origin, into);
    residual_.end_block(into, {.kind = Exit::Return, .origin = exit.origin}, {&result, 1});
  }

  Partial materialize(const Partial& value, OriginId origin, BlockId into) {
    if (!value.is_aggregate()) return value;
    const PartialStore& store = context_.store;
    const std::size_t first = materialized_.size();
    for (std::uint32_t i = 0; i < store.field_count(value); ++i) {
      const Partial field = materialize(store.field(value, i), origin, into);
      materialized_.push_back(field);
    }
    const bool is_sum = context_.source.types[value.type].kind == TypeKind::Sum;
    const LocalId local =
        residual_.add_let(into, {.op = is_sum ? Op::Construct : Op::Tuple, .origin = origin},
                          store.constructor(value), std::span(materialized_).subspan(first),
                          {value.type, fresh_local(), {}, origin});
    materialized_.resize(first);
    return context_.store.new_hole(value.type, local);
  }

  std::uint32_t fresh_local() {
    if (next_fresh_ > UINT32_MAX) {
      refuse(
          "LocalIdExhausted",
          fmt::format("function {} needs a fresh local, and there is no number left above its own",
                      function_name(context_.source, current_)),
          place_in_function(context_.source, current_),
          "give its locals smaller numbers, or pass --policy r1-s4, which renumbers them");
    }
    return static_cast<std::uint32_t>(next_fresh_++);
  }

  Context context_;
  ResidualBuilder& residual_;
  Folder folder_;
  KeyWriter writer_;
  KeyReader reader_;
  KeyTable keys_;
  std::vector<Variant> variants_;
  FunctionId current_ = context_.source.entry;
  Frame frame_;
  std::uint64_t next_fresh_ = 0;
  std::vector<Partial> materialized_;  ///< The fields of the aggregates being materialized.
};

}  // namespace stagecraft::exact
