#include "gpu/base/process.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "gpu/base/error.h"

namespace pumice::gpu {
namespace {

std::atomic<bool> forked{false};
std::atomic<void (*)()> interrupt_check{nullptr};

void enter_forked_child() {
  forked = true;
#ifdef __GLIBC__
  // The exit code of drivers and layers needs threads and mappings that a child lacks: NVIDIA's
  // aborts. Being added last, this runs first.
  on_exit(
      [](int status, void* /*unused*/) {
        std::fflush(nullptr);
        _exit(status);
      },
      nullptr);
#endif
}

}  // namespace

void watch_for_fork() {
  static std::once_flag once;
  std::call_once(once, [] { pthread_atfork(nullptr, nullptr, enter_forked_child); });
}

bool is_forked_child() { return forked.load(std::memory_order_relaxed); }

void refuse_forked_child() {
  if (is_forked_child()) {
    fail("Vulkan cannot be used in a process forked after it was started; ",
         "use the 'spawn' start method");
  }
}

void set_interrupt_check(void (*check)()) { interrupt_check = check; }

void check_for_interrupt() {
  if (const auto check = interrupt_check.load()) check();
}

}  // namespace pumice::gpu
