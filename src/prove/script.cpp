#include "prove/script.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace stagecraft::prove {
namespace {

constexpr std::size_t kMostTableRuns = 1 << 18;

/// All that the host writes to one parameter is one function, of the call and the address.
Bits function_of(Term memory) {
  return memory->kind == Kind::Given ? 2 * memory->bits + 1 : 2 * Bits{memory->id};
}

Term cell_address(Terms& terms, Term load, unsigned bit) { return terms.add(load->at(1), bit / 8); }

}  // namespace

bool is_abstracted(Term term) {
  if (term->kind == Kind::Float) return true;
  return term->kind >= Kind::Mul && term->kind <= Kind::Srem && !term->at(1)->is_constant();
}

std::string Script::write(Term formula, const TermList& wanted) {
  TermList roots = wanted;
  roots.push_back(formula);
  TermList loads = parts_of(roots);
  std::erase_if(
      loads, [](Term term) { return term->kind != Kind::Load || term->at(0)->kind == Kind::Data; });
  for (const Term term : loads) {
    unsigned& cell = cell_widths_.try_emplace(function_of(term->at(0)), 64).first->second;
    cell = std::min(
        {cell, 1U << std::countr_zero(term->width), 8U << std::min<int>(3, term->at(1)->zeros)});
  }
  TermList ordered;
  for (const Term term : loads) {
    for (unsigned bit = 0; bit < term->width; bit += cell_widths_[function_of(term->at(0))])
      ordered.push_back(cell_address(t_, term, bit));
  }
  ordered.insert(ordered.end(), roots.begin(), roots.end());

  std::string lets, names;
  std::size_t open = 0;
  for (const Term term : parts_of(ordered)) {
    if (term->width == 0 || term->is_constant()) continue;
    if (term->kind == Kind::Variable) {
      bound(declare(name(term), {}, term->width), term->width, term->high);
      continue;
    }
    lets += fmt::format("(let (({} {}))\n", name(term),
                        term->kind == Kind::Load    ? load(term)
                        : term->kind == Kind::Apply ? unknown_function(term)
                                                    : expression(term));
    ++open;
  }
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const std::string symbol = declare(fmt::format("w{}", i), {}, wanted[i]->width);
    facts_ += fmt::format(" (= {} {})", symbol, name(wanted[i]));
    names += " " + symbol;
  }
  return definitions() + declarations_ + "(assert\n" + lets + "(and " + name(formula) + facts_ +
         ")" + std::string(open, ')') + ")\n" + check() + "\n" +
         (wanted.empty() ? "" : "(get-value (" + names + "))\n");
}

std::string Script::name(Term term) const {
  if (!term->is_constant()) return fmt::format("t{}", term->id);
  return term->width > 1 ? number(term->width, term->bits) : term->is(1) ? "true" : "false";
}

std::string Script::declare(const std::string& symbol, const std::vector<unsigned>& from,
                            unsigned to) {
  if (!declared_.insert(symbol).second) return symbol;
  std::string sorts;
  for (const unsigned width : from) sorts += " " + sort(width);
  declarations_ +=
      fmt::format("(declare-fun {} ({}) {})\n", symbol, sorts, to == 1 ? "Bool" : sort(to));
  return symbol;
}

std::string Script::call(const std::string& function, Term term) const {
  std::string text = "(" + function;
  for (const Term operand : term->operands) text += " " + name(operand);
  return text + ")";
}

std::string Script::unknown_function(Term term) {
  std::vector<unsigned> widths;
  std::string symbol = fmt::format("f{}_{}_{}", index_of(term->kind), term->bits, term->width);
  for (const Term operand : term->operands)
    symbol += fmt::format("_{}", widths.emplace_back(operand->width));
  const std::string text = call(declare(symbol, widths, term->width), term);
  const FloatOperation operation = FloatOperation::of(term->bits);
  const bool is_rounded = term->kind == Kind::Float && is_float(operation.to);
  if (term->kind == Kind::Mul || (term->kind >= Kind::And && term->kind <= Kind::Xor) ||
      (is_rounded && (operation.op == Op::Add || operation.op == Op::Mul))) {
    facts_ += fmt::format(" (= {} ({} {} {}))", text, symbol, name(term->at(1)), name(term->at(0)));
  }
  bound(text, term->width, term->high);
  return is_rounded ? fmt::format("(one{} {})", term->width, text) : text;
}

/// A search among the addresses that the load may have.
std::string Script::table(Term load) {
  const Term address = load->at(1);
  const Bits size = t_.bytes_of(load->at(0)).size();
  const Bits step = Bits{1} << std::min<int>(address->zeros, 12);
  std::vector<std::pair<Bits, Bits>> runs;
  const auto look_at = [&](Bits at) {
    const Bits value = t_.load(load->at(0), t_.number(32, at), load->width)->bits;
    if (runs.empty() || runs.back().second != value) runs.emplace_back(at, value);
    if (runs.size() > kMostTableRuns) throw Undecided("a table with an unknown index is too large");
  };
  Bits at = address->low / step * step;
  for (; runs.empty() || (at <= address->high && at < size + step); at += step) look_at(at);
  // The last addresses wrap around to the first bytes.
  for (at = std::max(at, (ones(32) - 7) / step * step); at <= address->high; at += step)
    look_at(at);
  const auto search = [&](const auto& again, std::size_t first, std::size_t end) -> std::string {
    if (first + 1 == end) return number(load->width, runs[first].second);
    const std::size_t middle = (first + end) / 2;
    return fmt::format("(ite {} {} {})", below(name(address), number(32, runs[middle].first)),
                       again(again, first, middle), again(again, middle, end));
  };
  return search(search, 0, runs.size());
}

std::string Script::load(Term term) {
  const Term memory = term->at(0);
  if (memory->kind == Kind::Data) return table(term);
  const unsigned cell = cell_widths_.at(function_of(memory));
  const std::string symbol = fmt::format("m{}", function_of(memory));
  const std::string function = memory->kind == Kind::Given
                                   ? declare(symbol, {64, 32}, cell) + " " + name(memory->at(0))
                                   : declare(symbol, {32}, cell);
  std::vector<std::string> parts;
  for (unsigned bit = 0; bit < term->width; bit += cell)
    bound(parts.emplace_back("(" + function + " " + name(cell_address(t_, term, bit)) + ")"), cell,
          ones(cell));
  return parts.size() == 1 ? parts[0] : join(parts, cell);
}

}  // namespace stagecraft::prove
