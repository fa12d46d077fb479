// The table of terms, what is known of each, and the walks over them.
#include "prove/terms.h"

#include <algorithm>
#include <bit>
#include <unordered_set>

namespace stagecraft::prove {
namespace {

constexpr std::size_t kMostTerms = 6'000'000;
/// Builders and walks recurse on operands, within the stack that `prove` gives them.
constexpr std::uint32_t kMostTermDepth = 100'000;

void bound_sum(Node& node) {
  const std::optional<Bounds> range = range_of_sum(node.width, node.operands, node.bits);
  if (!range || range->low >> node.width != range->high >> node.width) return;
  node.low = static_cast<Bits>(range->low) & ones(node.width);
  node.high = static_cast<Bits>(range->high) & ones(node.width);
}

void find_range(Node& node) {
  const auto set = [&](Bits low, Bits high, int zeros = 0) {
    node.low = low;
    node.high = high;
    node.zeros = static_cast<std::uint8_t>(std::min<int>(zeros, node.width));
  };
  set(0, ones(node.width));
  if (node.is_constant()) set(node.bits, node.bits, std::countr_zero(node.bits));
  if (node.kind == Kind::Variable) set(0, node.high, static_cast<std::uint8_t>(node.bits >> 8));
  if (node.operands.empty()) return;
  const Node &a = *node.at(0), &b = *node.operands.back();
  switch (node.kind) {
    case Kind::Sum:
      set(0, node.high, std::countr_zero(node.bits));
      for (const Term part : node.operands) node.zeros = std::min(node.zeros, part->zeros);
      return bound_sum(node);
    case Kind::Mul:
      if (Bits most = 0; !__builtin_mul_overflow(a.high, b.high, &most) && most <= node.high) {
        return set(a.low * b.low, most, a.zeros + b.zeros);
      }
      return set(0, node.high, a.zeros + b.zeros);
    case Kind::Udiv: return b.low > 0 ? set(a.low / b.high, a.high / b.low) : void();
    case Kind::Urem: return set(0, b.low > 0 ? std::min(a.high, b.high - 1) : a.high);
    case Kind::And: return set(0, std::min(a.high, b.high), std::max(a.zeros, b.zeros));
    case Kind::Or:
    case Kind::Xor:
      return set(0, ones(64 - std::countl_zero(a.high | b.high)), std::min(a.zeros, b.zeros));
    case Kind::Lshr: return set(0, a.high);
    case Kind::Concat: return set(a.low << b.width | b.low, a.high << b.width | b.high, b.zeros);
    case Kind::Extend: return set(a.low, a.high, a.zeros);
    case Kind::Extract:
      if (a.high >> node.bits <= node.high) set(a.low >> node.bits, a.high >> node.bits);
      return set(node.low, node.high, std::max(0, a.zeros - static_cast<int>(node.bits)));
    case Kind::Ite:
      return set(std::min(node.at(1)->low, b.low), std::max(node.at(1)->high, b.high),
                 std::min(node.at(1)->zeros, b.zeros));
    default: return;
  }
}

}  // namespace

void Terms::check_limits() {
  if (++requests_ % 4096 != 0) return;
  if (Clock::now() > deadline) throw Undecided("the time ran out");
  if (nodes_.size() > kMostTerms) throw Undecided("the formulas grow too large");
}

Term Terms::intern(Kind kind, unsigned width, Bits bits, TermList operands) {
  check_limits();
  const auto stir = [](Hash seed, Bits word) {
    const Hash product = (seed ^ word) * 0x9e3779b97f4a7c15;
    return product ^ product >> 32;
  };
  Hash hash = stir(stir(index_of(kind) << 8 | width, 0), bits);
  for (const Term operand : operands) hash = stir(hash, operand->id);
  const auto fresh = static_cast<std::uint32_t>(nodes_.size());
  const std::uint32_t found = index_.find_or_add(stir(hash, 0), fresh, [&](std::uint32_t id) {
    const Node& node = nodes_[id];
    return node.kind == kind && node.width == width && node.bits == bits &&
           node.operands == operands;
  });
  if (found != fresh) return &nodes_[found];
  Node& node = nodes_.emplace_back(Node{.kind = kind,
                                        .width = static_cast<std::uint8_t>(width),
                                        .id = fresh,
                                        .bits = bits,
                                        .operands = std::move(operands)});
  for (const Term operand : node.operands) {
    node.flags |= operand->flags;
    node.depth = std::max(node.depth, operand->depth + 1);
  }
  if (kind == Kind::Variable) node.flags = static_cast<std::uint8_t>(bits);
  if (kind == Kind::Apply || kind == Kind::Given) node.flags |= kInput;
  if (kind == Kind::Key) node.flags |= kKeyed;
  if (width == 1) node.flags &= static_cast<std::uint8_t>(~kAddress);
  find_range(node);
  if (node.depth > kMostTermDepth) throw Undecided("the formulas grow too deep");
  return &node;
}

Term Terms::variable(unsigned width, std::uint8_t flags, std::uint8_t zeros) {
  return intern(Kind::Variable, width, nodes_.size() << 16 | Bits{zeros} << 8 | flags);
}

Term Terms::apply(Bits function, unsigned width, TermList operands) {
  return intern(Kind::Apply, width, function, std::move(operands));
}

Term Terms::make(Kind kind, unsigned width, Bits bits, TermList operands) {
  switch (kind) {
    case Kind::Sum: {
      Term sum = number(width, bits);
      for (const Term part : operands) sum = add(sum, part);
      return sum;
    }
    case Kind::Ite: return ite(operands[0], operands[1], operands[2]);
    case Kind::Extract: return extract(operands[0], static_cast<unsigned>(bits), width);
    case Kind::Extend:
    case Kind::SignExtend: return resize(operands[0], width, kind == Kind::SignExtend);
    case Kind::Canonical: return canonical(operands[0]);
    case Kind::Loose:
      if (operands[0]->is_constant() && !is_nan(float_type(width), operands[0]->bits))
        return operands[0];
      break;
    case Kind::FloatLess:
    case Kind::FloatAtMost: return compare_floats(kind, operands[0], operands[1]);
    case Kind::Float: return float_operation(FloatOperation::of(bits), std::move(operands));
    case Kind::Load: return load(operands[0], operands[1], width);
    case Kind::Store: return store(operands[0], operands[1], operands[2]);
    case Kind::Patch: return patch(operands[0], operands[1], operands[2], operands[3]);
    case Kind::Shifted: return shifted(operands[0], operands[1]);
    case Kind::Repeat: return repeat(operands[0], bits);
    default:
      if (kind >= Kind::Mul && kind <= Kind::Concat) return binary(kind, operands[0], operands[1]);
  }
  return intern(kind, width, bits, std::move(operands));
}

std::optional<Bounds> range_of_sum(unsigned width, const TermList& parts, Bits constant) {
  Bounds range{constant, constant};
  for (const Term part : parts) {
    const auto [atom, factor] = unscaled(part);
    const Number times = signed_value(width, factor);
    const Number one = times * Number{atom->low}, other = times * Number{atom->high};
    if (std::max(other, -other) >> 100 != 0) return std::nullopt;
    range = {range.low + std::min(one, other), range.high + std::max(one, other)};
  }
  return range;
}

Term base_of(Term address) {
  const auto is_base = [](Term term) {
    if (term->kind == Kind::Extend) term = term->at(0);
    return term->kind == Kind::Variable && term->width == 32 && term->flags == (kInput | kAddress);
  };
  if (address->kind != Kind::Sum) return is_base(address) ? address : nullptr;
  Term found = nullptr;
  for (const Term part : address->operands) {
    if (!part->has(kAddress)) continue;
    if (found != nullptr || !is_base(part)) return nullptr;
    found = part;
  }
  return found;
}

TermList parts_of(const TermList& roots, std::uint8_t flags) {
  TermList found;
  std::unordered_set<Term> seen;
  const auto visit = [&](const auto& again, Term term) -> void {
    if ((flags != 0 && !term->has(flags)) || !seen.insert(term).second) return;
    for (const Term operand : term->operands) again(again, operand);
    found.push_back(term);
  };
  for (const Term root : roots) visit(visit, root);
  return found;
}

void Substitution::set(const TermList& variables, Term tuple) {
  for (std::size_t i = 0; i < variables.size(); ++i) set(variables[i], tuple->at(i));
}

Term Substitution::operator()(Term term) {
  if (!term->has(flags_)) return term;
  if (const auto found = done_.find(term); found != done_.end()) return found->second;
  if (term->kind == Kind::Variable) {
    if (!renews_choices || !term->has(kChoice)) return term;
    return done_[term] = t_.variable(term->width, term->flags);
  }
  TermList operands;
  for (const Term operand : term->operands) {
    operands.push_back((*this)(operand));
    // What a known condition rules out is not built at all.
    if (operands.size() > 1 || !operands[0]->is_constant()) continue;
    if (term->kind == Kind::And && operands[0]->is(0)) return done_[term] = operands[0];
    if (term->kind != Kind::Ite) continue;
    const Term taken = (*this)(term->at(operands[0]->is(1) ? 1 : 2));
    return done_[term] = taken;
  }
  if (operands == term->operands) return done_[term] = term;
  return done_[term] = t_.make(term->kind, term->width, term->bits, std::move(operands));
}

}  // namespace stagecraft::prove
