#include "specializer/widening/deep_stack.h"

#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdint>
#include <exception>
#include <system_error>

#include "core/diagnostic.h"

namespace stagecraft::widening {
namespace {

/// Address space only: pages are touched as they are needed.
constexpr std::size_t kStackBytes = std::size_t{384} << 20;

/// For the frames below a check, and for reporting the refusal.
constexpr std::size_t kSpareBytes = std::size_t{1} << 20;

thread_local std::uintptr_t stack_floor = 0;

std::uintptr_t stack_position() {
  return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
}

std::size_t affordable_stack() {
  rlimit space{};
  if (getrlimit(RLIMIT_AS, &space) != 0) return kStackBytes;
  return std::clamp<rlim_t>(space.rlim_cur / 8, 2 * kSpareBytes, kStackBytes);
}

struct DeepTask {
  const std::function<void()>& work;
  std::size_t stack_bytes = 0;
  std::exception_ptr failure{};
};

void* run_task(void* argument) {
  auto& task = *static_cast<DeepTask*>(argument);
  stack_floor = stack_position() - task.stack_bytes + kSpareBytes;
  try {
    task.work();
  } catch (...) {
    task.failure = std::current_exception();
  }
  return nullptr;
}

}  // namespace

void run_on_deep_stack(const std::function<void()>& work) {
  if (stack_floor != 0) return work();
  DeepTask task{work, affordable_stack()};
  const auto check = [](int error) {
    if (error == 0) return;
    refuse("OutOfMemory",
           "cannot start the specializer's thread: " + std::generic_category().message(error));
  };
  pthread_attr_t attributes;
  check(pthread_attr_init(&attributes));
  pthread_t thread{};
  int error = pthread_attr_setstacksize(&attributes, task.stack_bytes);
  if (error == 0) error = pthread_create(&thread, &attributes, run_task, &task);
  pthread_attr_destroy(&attributes);
  check(error);
  check(pthread_join(thread, nullptr));
  if (task.failure) std::rethrow_exception(task.failure);
}

void check_stack() {
  if (stack_position() > stack_floor) return;
  refuse(
      "OutOfMemory", "calls or static values nest too deeply for the specializer's stack", {},
      "raise the limit on address space (ulimit -v); the stack is an eighth of it, up to 384 MiB");
}

}  // namespace stagecraft::widening
