#include "tasks/scope.h"

#include <fmt/format.h>

#include "core/codec.h"
#include "core/verifier.h"
#include "hashing/writer.h"
#include "tasks/checks.h"

namespace stagecraft::tasks {
namespace {

constexpr std::size_t kMaxFindings = 20;

Word word_of(const Digest& digest, std::size_t index) {
  return static_cast<Word>(load_scalar(kI64, digest.data() + 8 * index, /*big_endian=*/true));
}

Digest hash_scope(const Image& image) {
  Writer writer("STAGECRAFT:task-scope");
  writer.u64(kMachineVersion).hash(artifact_hash(image.functions));
  for (const Word word : encode_image(image)) writer.u64(word);
  return writer.digest();
}

Word hash_tree(const Shape& shape) {
  Writer writer("STAGECRAFT:task-tree");
  for (const TaskShape& task : shape.tasks) writer.u32(task.parent);
  return word_of(writer.digest(), 0);
}

Writer& write_variables(Writer& writer, const std::vector<Variable>& variables) {
  writer.count(variables.size());
  for (const Variable& variable : variables) writer.u32(variable.length).boolean(variable.is_bool);
  return writer;
}

Identity identify(const Image& image, const Shape& shape, const Digest& id) {
  Writer layout("STAGECRAFT:task-layout");
  const Word entry = word_of(write_variables(layout, image.parameters).digest(), 0);
  write_variables(layout, image.cells).u32(shape.locals.length).u32(shape.positions.length);
  return {kMachineVersion, word_of(id, 0),   word_of(id, 1), word_of(id, 2),
          word_of(id, 3),  hash_tree(shape), entry,          word_of(layout.digest(), 0)};
}

}  // namespace

void Findings::add(Position position, std::string code, std::string message, std::string remedy) {
  if (diagnostics_.size() == kMaxFindings) return;
  Place place = place_of(image_, position);
  if (!seen_.emplace(place.line, place.column, code).second) return;
  diagnostics_.push_back(
      {std::move(code), std::move(message), std::move(place), std::move(remedy)});
}

void Findings::throw_if_any() const {
  if (!diagnostics_.empty()) throw Refusal(diagnostics_);
}

void check_cap(std::uint64_t count, std::uint64_t cap, const char* what, const Place& place) {
  if (count <= cap) return;
  refuse("ScopeTooLarge", fmt::format("the scope needs more than {} {}", cap, what), place,
         "lower a static argument, a range or a loop limit");
}

Scope::Scope(Image image) : image_(std::move(image)) {
  verify(image_.functions);
  shape_ = derive_shape(image_);
  Findings findings(image_);
  check_reversibility(image_, shape_, findings);
  check_ownership(image_, shape_, findings);
  findings.throw_if_any();
  id_ = hash_scope(image_);
  identity_ = identify(image_, shape_, id_);
}

}  // namespace stagecraft::tasks
