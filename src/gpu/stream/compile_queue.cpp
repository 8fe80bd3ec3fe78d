#include "gpu/stream/compile_queue.h"

#include <algorithm>
#include <thread>

#include "gpu/base/error.h"

namespace pumice::gpu {
namespace {

using namespace std::chrono_literals;

// A model seldom has more large kernels waiting, and each compiler takes memory.
constexpr unsigned kMaxWorkers = 16;

// The process's own memory cannot be released while work that may use it is queued. So unless other
// programs make room in this time, that work has to go on without the kernel.
constexpr auto kPatience = 2s;

}  // namespace

bool Compilation::is_starved() const { return Deadline::clock::now() > patience_ends_.load(); }

void Compilation::finish() {
  if (has_succeeded()) return;
  const std::lock_guard lock(mutex_);
  if (has_succeeded()) return;
  if (error_) std::rethrow_exception(error_);
  try {
    compile_();
  } catch (const OutOfMemory&) {
    patience_ends_ = std::min(patience_ends_.load(), Deadline::clock::now() + kPatience);
    state_ = State::kFailed;
    throw;
  } catch (...) {
    error_ = std::current_exception();
    state_ = State::kFailed;
    throw;
  }
  compile_ = nullptr;
  state_ = State::kSucceeded;
}

void CompileQueue::add(Compilation& compilation) {
  const std::lock_guard lock(mutex_);
  if (is_stopped_) return;
  if (workers_at_work_ < std::clamp(std::thread::hardware_concurrency(), 1U, kMaxWorkers)) {
    std::erase_if(workers_, [](const std::future<void>& worker) {
      return worker.wait_for(0s) == std::future_status::ready;
    });
    workers_.push_back(std::async(std::launch::async, &CompileQueue::work, this));
    ++workers_at_work_;
  }
  waiting_.push_back(&compilation);
}

void CompileQueue::work() {
  std::unique_lock lock(mutex_);
  while (!waiting_.empty()) {
    Compilation& compilation = *waiting_.front();
    waiting_.pop_front();
    lock.unlock();
    try {
      prepare_();
      compilation.finish();
    } catch (...) {  // NOLINT(bugprone-empty-catch): the next finish() throws it
    }
    lock.lock();
  }
  if (--workers_at_work_ == 0) is_idle_.notify_all();
}

bool CompileQueue::wait_until_idle(Deadline deadline) {
  if (is_idle()) return true;
  std::unique_lock lock(mutex_);
  return is_idle_.wait_until(lock, deadline, [&] { return is_idle(); });
}

void CompileQueue::stop() {
  std::unique_lock lock(mutex_);
  is_stopped_ = true;
  waiting_.clear();
  const std::list<std::future<void>> ending = std::move(workers_);
  lock.unlock();
  for (const std::future<void>& worker : ending) worker.wait();
}

}  // namespace pumice::gpu
