#include "tasks/image.h"

#include <fmt/format.h>

#include <algorithm>

namespace stagecraft::tasks {
namespace {

// One list of fields serves both directions: `Codec` reads them or writes them.
template <class Codec>
void transfer_range(Codec& codec, auto& range) {
  codec.field(range.first);
  codec.field(range.length);
}

template <class Codec>
void transfer_statement(Codec& codec, auto& statement) {
  codec.field(statement.opcode);
  codec.field(statement.logged);
  for (auto* reference : {&statement.target, &statement.other}) {
    transfer_range(codec, reference->range);
    codec.field(reference->index);
  }
  codec.field(statement.first);
  codec.field(statement.second);
  codec.field(statement.number);
}

template <class Codec>
void transfer_image(Codec& codec, auto& image) {
  codec.field(image.disjoint);
  for (auto* variables : {&image.parameters, &image.atomics}) {
    for (auto& variable : codec.list(*variables)) {
      codec.field(variable.length);
      codec.field(variable.is_array);
      codec.field(variable.is_bool);
      codec.field(variable.writable);
      codec.field(variable.start);
    }
  }
  codec.field(image.local_words);
  for (auto& task : codec.list(image.tasks)) {
    codec.field(task.length);
    for (auto& range : codec.list(task.owned)) transfer_range(codec, range);
    for (auto& range : codec.list(task.shared)) transfer_range(codec, range);
  }
  for (auto& statement : codec.list(image.code)) transfer_statement(codec, statement);
  for (auto& expression : codec.list(image.expressions)) {
    codec.field(expression.function);
    codec.field(expression.constant);
    for (auto& argument : codec.list(expression.arguments)) {
      codec.field(argument.kind);
      codec.field(argument.constant);
      transfer_range(codec, argument.range);
    }
  }
}

struct WordWriter {
  Words words{};

  void field(auto value) { words.push_back(static_cast<Word>(value)); }
  // Handles are stored one up, so that the absent one is a zero, which packs well.
  void field(ExpressionId id) { field(index_of(id) + 1U); }
  void field(FunctionId id) { field(index_of(id) + 1U); }

  const auto& list(const auto& items) {
    field(items.size());
    return items;
  }
};

struct WordReader {
  std::span<const Word> words;
  std::size_t next = 0;

  [[noreturn]] void fail(const char* cause) const {
    refuse("MalformedImage", cause, {.description = fmt::format("word {} of the image", next)});
  }

  Word take() {
    if (next == words.size()) fail("the image ends early");
    return words[next++];
  }

  template <class T>
  void field(T& value) {
    const Word word = take();
    value = static_cast<T>(word);
    if (static_cast<Word>(value) != word) fail("a field is out of range");
  }
  void field(ExpressionId& id) { id = handle<ExpressionId>(); }
  void field(FunctionId& id) { id = handle<FunctionId>(); }

  template <class Id>
  Id handle() {
    std::uint32_t stored = 0;
    field(stored);
    return static_cast<Id>(stored - 1U);
  }

  auto& list(auto& items) {
    const auto count = static_cast<std::uint64_t>(take());
    if (count > std::min(words.size() - next, kMaxArgumentWords)) fail("a list is too long");
    items.resize(count);
    return items;
  }
};

}  // namespace

Words encode_image(const Image& image) {
  WordWriter writer;
  transfer_image(writer, image);
  return std::move(writer.words);
}

Image decode_image(std::span<const Word> words) {
  WordReader reader{words};
  Image image;
  transfer_image(reader, image);
  if (reader.next != words.size()) reader.fail("words follow the end of the image");
  return image;
}

Place place_of(const Image& image, Position position) {
  const Labels& labels = image.labels;
  if (position < labels.place_of.size() && labels.place_of[position] < labels.places.size()) {
    return labels.places[labels.place_of[position]];
  }
  return {.description = fmt::format("statement {} of the image", position)};
}

std::vector<Range> reads_of(const Image& image, ExpressionId expression) {
  std::vector<Range> ranges;
  if (expression == kNoExpression) return ranges;
  for (const Argument& argument : image.expressions[expression].arguments) {
    if (argument.range.length != 0) ranges.push_back(argument.range);
  }
  return ranges;
}

}  // namespace stagecraft::tasks
