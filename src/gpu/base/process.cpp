#include "gpu/base/process.h"

#include <atomic>
#include <mutex>

#include "gpu/base/error.h"
#include "system/process.h"

namespace pumice::gpu {
namespace {

std::atomic<bool> forked{false};
std::atomic<void (*)()> interrupt_check{nullptr};

}  // namespace

void watch_for_fork() {
  static std::once_flag once;
  std::call_once(once, [] { system::on_fork([] { forked = true; }); });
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
