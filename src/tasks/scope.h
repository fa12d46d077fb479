#pragma once

#include <array>
#include <vector>

#include "hashing/digest.h"
#include "tasks/image.h"

namespace stagecraft::tasks {

/// The parts of the branch or loop that a statement belongs to. A loop has no middle.
struct Bracket {
  Position opener = 0;
  Position middle = 0;
  Position closer = 0;
};

struct TaskShape {
  Position start = 0;
  Position end = 0;
  TaskId parent = 0;
  Position spawn = 0;  ///< In the parent's code, as is `join`. The root has neither.
  Position join = 0;
  Range log{};  ///< Its part of the control logs, long enough for any run.
};

/// All that the loader derives from an image. None of it is read from a file.
struct Shape {
  Range parameters{};
  Range atomics{};
  Range locals{};
  Range positions{};
  std::vector<TaskShape> tasks{};
  std::vector<TaskId> task_of{};    ///< For each statement.
  std::vector<Bracket> brackets{};  ///< For each statement.
  std::uint32_t max_events = 0;
  std::uint32_t log_words = 0;
  std::uint32_t logged_forms = 0;
};

/// What a witness says of its scope: the version, the id, and hashes of the task tree, the entry
/// layout and the exit layout.
using Identity = std::array<Word, 8>;

/// An image that has passed every static check.
class Scope {
 public:
  /// Refuses an image that breaks a rule of the task language, whoever made it.
  explicit Scope(Image image);

  const Image& image() const { return image_; }
  const Shape& shape() const { return shape_; }
  const Digest& id() const { return id_; }
  const Identity& identity() const { return identity_; }
  TaskId task_count() const { return static_cast<TaskId>(image_.tasks.size()); }

 private:
  void check_rules() const;

  Image image_;
  Shape shape_;
  Digest id_{};
  Identity identity_{};
};

/// Refuses with ScopeTooLarge if `count` is above `cap`.
void check_cap(std::uint64_t count, std::uint64_t cap, const char* what, const Place& place);

}  // namespace stagecraft::tasks
