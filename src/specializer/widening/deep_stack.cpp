#include "specializer/widening/deep_stack.h"

#include <pthread.h>

#include <exception>
#include <system_error>

#include "core/diagnostic.h"

namespace stagecraft::widening {
namespace {

/// Address space only: pages are touched as they are needed.
constexpr std::size_t kStackBytes = std::size_t{384} << 20;

struct DeepTask {
  const std::function<void()>& work;
  std::exception_ptr failure{};
};

void* run_task(void* argument) {
  auto& task = *static_cast<DeepTask*>(argument);
  try {
    task.work();
  } catch (...) {
    task.failure = std::current_exception();
  }
  return nullptr;
}

}  // namespace

void run_on_deep_stack(const std::function<void()>& work) {
  DeepTask task{work};
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_t thread{};
  const int error = pthread_create(&thread, &attributes, run_task, &task);
  pthread_attr_destroy(&attributes);
  if (error != 0) {
    refuse("OutOfMemory",
           "cannot reserve the specializer's stack: " + std::generic_category().message(error));
  }
  pthread_join(thread, nullptr);
  if (task.failure) std::rethrow_exception(task.failure);
}

}  // namespace stagecraft::widening
