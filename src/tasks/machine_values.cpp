#include "tasks/machine_values.h"

#include <fmt/format.h>

namespace stagecraft::tasks {
namespace {

/// The words of an array of structs, in rows of any length.
using Rows = std::vector<Words>;

/// Takes one word for each leaf of the type, in order. An enum is the number of its variant.
Value take_value(const TypeTable& types, TypeId type, const Word*& next) {
  if (is_leaf(type)) return {type, static_cast<Bits>(*next++)};
  if (types[type].kind == TypeKind::Sum) {
    return Value::aggregate(type, static_cast<std::uint32_t>(*next++), {});
  }
  std::vector<Value> fields;
  for (const Field& field : types.fields(type))
    fields.push_back(take_value(types, field.type, next));
  return Value::aggregate(type, 0, std::move(fields));
}

/// A struct whose arrays come from `tables` and whose other fields come from `scalars`.
Value struct_value(const TypeTable& types, TypeId type, const std::vector<Rows>& tables,
                   const Words& scalars) {
  auto table = tables.begin();
  const Word* scalar = scalars.data();
  std::vector<Value> fields;
  for (const Field& field : types.fields(type)) {
    if (types[field.type].kind != TypeKind::Array) {
      fields.push_back(take_value(types, field.type, scalar));
      continue;
    }
    Words words;
    for (const Words& row : *table++) words.insert(words.end(), row.begin(), row.end());
    fields.push_back(array_value(types, field.type, words));
  }
  return Value::aggregate(type, 0, std::move(fields));
}

constexpr Word kNoExpressionWord = -1;

Word number_of(ExpressionId id) {
  return id == kNoExpression ? kNoExpressionWord : Word{index_of(id)};
}

Rows code_rows(const Scope& scope) {
  Rows rows;
  for (const Statement& statement : scope.image().code) {
    const Reference target = statement.target;
    const Reference other = statement.other;
    const Bracket bracket = scope.shape().brackets[rows.size()];
    rows.push_back({static_cast<Word>(statement.opcode), statement.logged,             //
                    target.range.first, target.range.length, number_of(target.index),  //
                    other.range.first, other.range.length, number_of(other.index),     //
                    number_of(statement.first), number_of(statement.second), statement.number,
                    scope.shape().task_of[rows.size()], bracket.opener, bracket.middle,
                    bracket.closer});
  }
  return rows;
}

Rows region_rows(const Scope& scope) {
  Rows rows;
  Word first = 0;
  const auto add = [&](Word length, Word bits, Word mask = -1) {
    const bool continues = !rows.empty() && rows.back() == Words{rows.back()[0], first, mask, bits};
    if (!continues) rows.push_back({first, first, mask, bits});
    rows.back()[1] = first += length;
  };
  for (const Variable& parameter : scope.image().parameters) {
    if (parameter.is_bool) {
      add(parameter.length, 0, ~Word{1});
    } else {
      first += parameter.length;
    }
  }
  for (const Variable& atomic : scope.image().atomics) add(atomic.length, atomic.start);
  add(scope.shape().locals.length, 0);
  const Position root = scope.shape().tasks.front().start;
  add(1, root);
  add(scope.task_count() - 1, kAbsent);
  return rows;
}

}  // namespace

std::string machine_numbers() {
  std::string text = fmt::format("enum Opcode {{ {} }}\n", member_names(Opcode{}));
  // CheckFailed becomes CHECK_FAILED.
  const auto define = [&](std::string_view name, auto value) {
    std::string capitals;
    for (const char letter : name) {
      if (letter < 'a' && !capitals.empty()) capitals += '_';
      capitals += static_cast<char>(letter < 'a' ? letter : letter - 'a' + 'A');
    }
    text += fmt::format("const {}: i64 = {};\n", capitals, static_cast<Word>(value));
  };
  const auto define_from = [&](auto first) {
    for (std::size_t at = index_of(first); !name_at(member_names(first), at).empty(); ++at) {
      define(name_at(member_names(first), at), at);
    }
  };
  define_from(Action{});
  define_from(PlanKind{});
  define_from(Enabling{});
  define_from(Status{});
  define_from(Stop{});
  define_from(Trap::WrongRequest);  // NONE serves both stops and traps.
  define("NoExpression", kNoExpressionWord);
  define("NoEvent", kNoEvent);
  define("Absent", kAbsent);
  define("Joined", kJoined);
  define("Status", WitnessLayout::kStatus);
  define("Stop", WitnessLayout::kStop);
  define("FaultedTask", WitnessLayout::kFaultedTask);
  define("Events", WitnessLayout::kEvents);
  define("Capacity", WitnessLayout::kCapacity);
  define("Identity", WitnessLayout::kIdentity);
  define("HeaderWords", WitnessLayout::kHeader);
  return text;
}

Value image_value(const TypeTable& types, TypeId type, const Scope& scope) {
  const Shape& shape = scope.shape();
  Rows tasks;
  for (const TaskShape& task : shape.tasks) {
    tasks.push_back({task.start, task.end, task.parent, task.spawn, task.join, task.log.first,
                     task.log.length});
  }
  const Rows identity{Words(scope.identity().begin(), scope.identity().end())};
  const ByteSpan statics = as_bytes(scope.image().labels.statics);
  return struct_value(types, type,
                      {{Words(statics.begin(), statics.end())},
                       code_rows(scope),
                       tasks,
                       region_rows(scope),
                       identity},
                      {scope.image().disjoint, shape.atomics.first, shape.atomics.length,
                       shape.positions.first, shape.log_words, shape.max_events});
}

std::string statics_in(const TypeTable& types, const Value& value) {
  const std::vector<Field>& fields = types[value.type()].fields;
  const bool is_image =
      !fields.empty() && fields[0].name == "statics" && types[fields[0].type].element == kU8;
  return is_image ? std::string(as_text(value.fields()[0].packed())) : "";
}

Value path_value(const TypeTable& types, TypeId type, const std::vector<PathStep>* path) {
  Rows events;
  Rows steps;
  if (path != nullptr) {
    for (const PathStep& step : *path) {
      const Word first = events.empty() ? 0 : events.back()[1] + 1;
      if (step.ends_event) events.push_back({first, std::ssize(steps)});
      steps.push_back({step.from, step.to, static_cast<Word>(step.fault)});
    }
  }
  return struct_value(types, type, {events, steps}, {path != nullptr});
}

Value array_value(const TypeTable& types, TypeId type, std::span<const Word> words) {
  std::vector<Value> elements;
  for (const Word* next = words.data(); next != words.data() + words.size();) {
    elements.push_back(take_value(types, types[type].element, next));
  }
  return Value::array(types, type, std::move(elements));
}

}  // namespace stagecraft::tasks
