// The ImageBuilder's expressions and places.
#include <fmt/format.h>

#include <algorithm>

#include "tasks/checks.h"
#include "tasks/expressions.h"
#include "tasks/source/image_builder.h"

namespace stagecraft::tasks {

Place ImageBuilder::place_at(lang::Span span) { return debug_.place(debug_.origins.add(span)); }

void ImageBuilder::reject(std::string code, std::string message, lang::Span span,
                          std::string remedy) {
  refuse(std::move(code), std::move(message), place_at(span), std::move(remedy));
}

void ImageBuilder::cap(std::uint64_t count, std::uint64_t limit, const char* what,
                       lang::Span span) {
  if (count > limit) check_cap(count, limit, what, place_at(span));
}

/// Gives a constant if the arguments are constants and the function returns.
Expression ImageBuilder::apply(FormulaId id, const Frame& frame) {
  const Formula& formula = tree_.formulas[id];
  Expression applied{compiled_.functions[formula.item]};
  if (const std::optional<Diagnostic> objection = object_to(conduct_[applied.function])) {
    reject(objection->code, objection->message, formula.span, objection->remedy);
  }
  Words constants;
  for (const Capture& capture : formula.captures) {
    spend(formula.span);
    if (capture.kind == Capture::Kind::Observed) {
      applied.arguments.push_back({Argument::Kind::Observed});
      continue;
    }
    Binding bound = static_place(capture.place, frame);
    if (capture.kind == Capture::Kind::Length) bound = {.constant = bound.range.length};
    const bool is_array =
        frame.routine->symbols[capture.place.symbol].is_array && capture.place.index == kNoFormula;
    if (bound.constant) {
      constants.push_back(*bound.constant);
      applied.arguments.push_back({Argument::Kind::Constant, *bound.constant});
    } else {
      applied.arguments.push_back(
          {is_array ? Argument::Kind::Array : Argument::Kind::Scalar, 0, bound.range});
    }
  }
  if (constants.size() != applied.arguments.size()) return applied;
  const ScalarResult value = call_function(compiled_.unit.program, applied, constants);
  return value.error ? applied : Expression{.constant = static_cast<Word>(value.bits)};
}

ExpressionId ImageBuilder::keep(Expression applied, lang::Span span) {
  argument_words_ += applied.arguments.size();
  cap(argument_words_, kMaxArgumentWords, "words in its expressions", span);
  return image_.expressions.add(std::move(applied));
}

ExpressionId ImageBuilder::expression(FormulaId id, const Frame& frame) {
  return id == kNoFormula ? kNoExpression : keep(apply(id, frame), tree_.formulas[id].span);
}

Word ImageBuilder::static_value(FormulaId id, const Frame& frame) {
  if (id == kNoFormula) return 0;
  const Expression applied = apply(id, frame);
  if (applied.function != kNo<FunctionId>) {
    reject("StaticError", "this static value raises an error", tree_.formulas[id].span);
  }
  return applied.constant;
}

ImageBuilder::Binding ImageBuilder::static_place(const PlaceSyntax& place, const Frame& frame) {
  const Binding& whole = frame.bindings.at(place.symbol);
  if (place.index == kNoFormula) return whole;
  const Word length = whole.range.length;
  const Word first = static_value(place.index, frame);
  const bool is_slice = place.end != kNoFormula;
  const Word end = is_slice ? static_value(place.end, frame) : std::min(first, length) + 1;
  if (first < 0 || end < first || end > length) {
    reject("IndexOutOfRange",
           fmt::format("{} is outside this array of length {}",
                       is_slice ? fmt::format("{}..{}", first, end) : fmt::format("{}", first),
                       length),
           place.span, "put the statement under an `if` on static values");
  }
  return {.range = {whole.range.first + static_cast<std::uint32_t>(first),
                    static_cast<std::uint32_t>(end - first)}};
}

Reference ImageBuilder::reference(const PlaceSyntax& place, const Frame& frame) {
  if (place.symbol == kNoSymbol) return {};
  if (place.index != kNoFormula) {
    Expression index = apply(place.index, frame);
    const Range array = frame.bindings.at(place.symbol).range;
    if (array.length == 0) reject("IndexOutOfRange", "this array is empty", place.span);
    if (index.function != kNo<FunctionId>) return {array, keep(std::move(index), place.span)};
  }
  return {static_place(place, frame).range};
}

std::uint32_t ImageBuilder::length_of(const Symbol& symbol, const Frame& frame) {
  if (!symbol.is_array) return 1;
  const Word length = static_value(symbol.length, frame);
  const lang::Span span = tree_.formulas[symbol.length].span;
  if (length < 0) reject("NegativeLength", fmt::format("this length is {}", length), span);
  cap(length, kMaxPlaceWords, "words of state", span);
  return static_cast<std::uint32_t>(length);
}

Range ImageBuilder::fresh_words(std::uint32_t length, lang::Span span) {
  words_ += length;
  cap(words_, kMaxPlaceWords, "words of state", span);
  return {words_ - length, length};
}

/// Reusing the words of ended locals keeps the explorer's states short.
Range ImageBuilder::local_words(std::uint32_t length, lang::Span span) {
  auto& free_words = drafts_[task_].free_words;
  if (const auto found = free_words.lower_bound(length);
      found != free_words.end() && found->first == length) {
    return free_words.extract(found).mapped();
  }
  image_.local_words += length;
  return fresh_words(length, span);
}

Variable ImageBuilder::declare_variable(SymbolId id, Frame& frame) {
  const Symbol& symbol = frame.routine->symbols[id];
  const std::uint32_t length = length_of(symbol, frame);
  frame.bindings[id] = {.range = fresh_words(length, symbol.name.span)};
  return {length, symbol.is_array, symbol.is_bool, symbol.role != Role::ReadOnly};
}

ImageBuilder::Frame ImageBuilder::bind_arguments(const Clause& clause, const Frame& caller) {
  Frame callee{&tree_.routines[clause.callee]};
  for (const CallArgument& argument : clause.arguments) {
    const auto id = id_at<SymbolId>(callee.bindings.size());
    const Binding bound = argument.value != kNoFormula
                              ? Binding{static_value(argument.value, caller)}
                              : static_place(argument.place, caller);
    for (const auto& [earlier, other] : callee.bindings) {
      spend(clause.span);
      const bool writes = callee.routine->symbols[id].role == Role::Writable ||
                          callee.routine->symbols[earlier].role == Role::Writable;
      if (writes && bound.range.overlaps(other.range)) {
        reject("OverlappingPlaces", "this argument overlaps another, and one of them is `inout`",
               argument.place.span);
      }
    }
    callee.bindings[id] = bound;
  }
  return callee;
}

}  // namespace stagecraft::tasks
