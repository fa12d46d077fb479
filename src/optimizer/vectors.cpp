// Puts a loop on vectors before one that scans or maps arrays. It goes on while a whole vector of
// trips lies inside the windows and none of them would leave, and it tests before it stores. So the
// old loop meets each exit and each error as it always did.
#include <algorithm>
#include <bit>
#include <map>

#include "optimizer/array_loop.h"
#include "optimizer/editing.h"

namespace stagecraft::optimizer {
namespace {

constexpr std::size_t kMaxVectorAccesses = 8;

TypeId integer_of(unsigned width, bool has_sign) {
  return id_at<TypeId>(index_of(has_sign ? kI8 : kU8) + std::countr_zero(width));
}

/// Whether Wasm has the operation for lanes of the type.
bool exists(Op op, TypeId lane) {
  switch (op) {
    case Op::Add:
    case Op::Sub:
    case Op::Neg:
    case Op::And:
    case Op::Or:
    case Op::Xor:
    case Op::Not:
    case Op::Shl:
    case Op::Shr:
    case Op::Eq:
    case Op::Ne:
    case Op::Sqrt:
    case Op::Floor:
    case Op::Ceil:
    case Op::Trunc:
    case Op::Nearest: return true;
    case Op::Mul: return byte_width(lane) > 1;
    case Op::Div: return is_float(lane);
    case Op::Abs: return is_float(lane) || is_signed(lane);
    case Op::Min:
    case Op::Max: return is_float(lane) || byte_width(lane) < 8;
    default: return is_comparison(op) && lane != kU64;
  }
}

/// Whether the low bytes of the result depend only on those of the operands.
bool keeps_to_low_bytes(Op op) {
  return op == Op::Add || op == Op::Sub || op == Op::Mul || op == Op::Neg || op == Op::And ||
         op == Op::Or || op == Op::Xor || op == Op::Not || op == Op::Shl;
}

class Vectorizer {
 public:
  Vectorizer(const LoopView& view, const ArrayLoop& walk)
      : view_(view), walk_(walk), function_(view.function), builder_(view.function) {}

  /// If it fails, nothing leads to the blocks that it has made.
  bool run() {
    const Edge entry = view_.entry();
    const std::uint32_t lanes = flow::kVectorBytes / walk_.width();
    const ValueId trips = builder_.constant(kU32, lanes);
    const BlockId before = builder_.add_block();
    const BlockId head = add_forwarder(function_, entry.target);
    const Edge leave{entry.target, function_.blocks[head].parameters};
    const std::vector<ValueId> sizes = walk_.windows().make_sizes(builder_.in(before), lanes);
    builder_.branch(are_apart(entry.arguments), {head, entry.arguments}, entry);
    leave_unless(walk_.windows().are_inside(builder_.in(head), leave.arguments, sizes, lanes),
                 leave);

    std::vector<Instruction> stores;
    for (const ValueId access : walk_.accesses()) {
      const Instruction moved = walk_.lowest(builder_, access, leave.arguments, trips);
      if (moved.kind == Kind::Load) vectors_[access] = append(moved);
      if (moved.kind == Kind::Store) stores.push_back(moved);
    }
    for (const auto& [condition, stays] : walk_.tests()) {
      const ValueId holds = as_vector(condition);
      if (holds == kNoValue) return false;
      const BlockId next = builder_.add_block();
      builder_.branch(stays ? append(flow::scalar(Op::Not, kBool, holds)) : holds, leave, {next});
      builder_.move_to(next);
    }
    for (Instruction& store : stores) {
      store.inputs[2] = low_bytes(store.inputs[2]);
      if (store.inputs[2] == kNoValue) return false;
      append(store);
    }
    builder_.jump({head, walk_.advance(builder_, leave.arguments, trips)});
    view_.entry() = {before};
    return true;
  }

 private:
  void leave_unless(ValueId condition, const Edge& leave) {
    const BlockId next = builder_.add_block();
    builder_.branch(condition, {next}, leave);
    builder_.move_to(next);
  }

  /// Vectors put the loads of several trips before their stores. That is the same as long as no
  /// store comes less than a vector before another access to its place.
  ValueId are_apart(const std::vector<ValueId>& first) {
    const std::vector<ValueId>& accesses = walk_.accesses();
    const auto address = [&](ValueId access) {
      return address_of(builder_,
                        walk_.lowest(builder_, access, first, builder_.constant(kU32, 1)));
    };
    ValueId all = builder_.constant(kBool, 1);
    for (std::size_t store = 0; store < accesses.size(); ++store) {
      if (function_.values[accesses[store]].kind != Kind::Store) continue;
      for (std::size_t other = 0; other < accesses.size(); ++other) {
        if (other == store ||
            function_.values[accesses[other]].index != function_.values[accesses[store]].index)
          continue;
        const ValueId written = address(accesses[store]);
        const ValueId touched = address(accesses[other]);
        const ValueId lead = walk_.goes_down() ? builder_.binary(Op::Sub, touched, written)
                                               : builder_.binary(Op::Sub, written, touched);
        // The harmful leads are those from `least` up to a vector. Elements may overlap in part.
        const Bits least = other < store ? 1 : Bits{1} - walk_.width();
        const ValueId is_apart = builder_.binary(Op::Ge, builder_.binary(Op::Sub, lead, least),
                                                 flow::kVectorBytes - least);
        all = builder_.binary(Op::And, all, is_apart);
      }
    }
    return all;
  }

  ValueId append(Instruction instruction) {
    instruction.is_vector = true;
    return builder_.append(instruction);
  }

  bool is_vector(ValueId value) const {
    return value != kNoValue && function_.values[value].is_vector;
  }
  ValueId as_vector(ValueId value) {
    const ValueId lanes = low_bytes(value);
    return is_vector(lanes) ? lanes : kNoValue;
  }

  ValueId as_type(TypeId type, ValueId value) {
    if (value == kNoValue || builder_.type(value) == type) return value;
    return is_vector(value) ? append(flow::scalar(Op::Cast, type, value))
                            : builder_.cast(type, value);
  }

  /// The type of a lane that holds the low bytes of such a value.
  std::optional<TypeId> lane_for(TypeId type) const {
    if (type == kBool || byte_width(type) == walk_.width()) return type;
    if (!is_integer(type) || byte_width(type) < walk_.width()) return std::nullopt;
    return integer_of(walk_.width(), is_signed(type));
  }

  /// A vector, or a scalar for all lanes. kNoValue if there is no way to make it.
  ValueId low_bytes(ValueId value) {
    if (const auto found = vectors_.find(value); found != vectors_.end()) return found->second;
    const Instruction made = function_.values[value];
    const std::optional<TypeId> lane = lane_for(made.type);
    if (!lane) return kNoValue;
    if (view_.is_invariant(value))
      return made.type == kBool ? kNoValue : builder_.cast(*lane, view_.remake(builder_, value));
    if (made.kind == Kind::Select)
      return vectors_[value] = choose(made.inputs[0], as_type(*lane, low_bytes(made.inputs[1])),
                                      as_type(*lane, low_bytes(made.inputs[2])));
    if (made.kind != Kind::Scalar) return kNoValue;
    if (!is_integral_cast(function_, made)) return vectors_[value] = compute(made, *lane);
    return vectors_[value] = builder_.type(made.inputs[0]) == kBool
                                 ? choose(made.inputs[0], builder_.constant(*lane, 1),
                                          builder_.constant(*lane, 0))
                                 : as_type(*lane, low_bytes(made.inputs[0]));
  }

  ValueId choose(ValueId condition, ValueId if_true, ValueId if_false) {
    const ValueId mask = as_vector(condition);
    if (mask == kNoValue || if_true == kNoValue || if_false == kNoValue) return kNoValue;
    return append({.kind = Kind::Select,
                   .count = 3,
                   .type = builder_.type(if_true),
                   .inputs = {mask, if_true, if_false}});
  }

  /// The type of a lane that holds all of the value, if it is no wider or was widened from that.
  std::optional<TypeId> whole_lane(ValueId value) const {
    const Instruction& made = function_.values[value];
    if (made.type == kBool || byte_width(made.type) == walk_.width()) return made.type;
    if (!is_integral_cast(function_, made)) return std::nullopt;
    const TypeId source = function_.values[made.inputs[0]].type;
    const bool is_widened = source != kBool && byte_width(source) == walk_.width() &&
                            limits_of(source).within(limits_of(made.type));
    return is_widened ? std::optional(source) : std::nullopt;
  }

  bool fits(ValueId value, TypeId lane) const {
    const std::optional<Bits> bits = constant_of(function_, value);
    if (!bits || !is_integer(lane)) return whole_lane(value) == lane;
    const Number number = number_of(builder_.type(value), *bits);
    return Bounds{number, number}.within(limits_of(lane));
  }

  ValueId compute(Instruction made, TypeId result) {
    const std::span<ValueId> operands(made.inputs.data(), made.count);
    std::optional<TypeId> lane = result;
    if (!keeps_to_low_bytes(made.op)) {
      lane = whole_lane(operands[constant_of(function_, operands[0]) ? made.count - 1 : 0]);
      if (!lane || !std::ranges::all_of(operands, [&](ValueId each) { return fits(each, *lane); }))
        return kNoValue;
      if (made.op == Op::Abs && *lane != made.type) return kNoValue;
    }
    if (!exists(made.op, *lane) || (*lane == kBool && is_comparison(made.op))) return kNoValue;
    if (made.op == Op::Shl || made.op == Op::Shr) {
      const std::optional<Bits> count = constant_of(function_, operands[1]);
      if (!count || *count >= bit_width(*lane)) return kNoValue;
    }
    for (ValueId& operand : operands) {
      operand = as_type(*lane, low_bytes(operand));
      if (operand == kNoValue) return kNoValue;
    }
    made.type = is_comparison(made.op) ? kBool : *lane;
    return as_type(result, append(made));
  }

  const LoopView& view_;
  const ArrayLoop& walk_;
  Function& function_;
  Algebra builder_;
  std::map<ValueId, ValueId> vectors_;
};

}  // namespace

bool use_vectors(Function& function, const Context& context) {
  const auto rewrite = [](const LoopView& view, const ArrayLoop& walk) {
    return walk.accesses().size() <= kMaxVectorAccesses && Vectorizer(view, walk).run();
  };
  return context.module.may_use_vectors && rewrite_array_loops(function, context, rewrite);
}

}  // namespace stagecraft::optimizer
