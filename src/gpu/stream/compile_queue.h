// Compiles kernels on other threads, while the caller goes on queueing their dispatches.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <future>
#include <list>
#include <mutex>

#include "gpu/stream/command.h"

namespace pumice::gpu {

// The making of one kernel, by the first thread that asks for it.
class Compilation {
 public:
  explicit Compilation(std::function<void()> compile) : compile_(std::move(compile)) {}

  bool has_succeeded() const { return state_.load(std::memory_order_acquire) == State::kSucceeded; }
  bool has_failed() const { return state_.load(std::memory_order_acquire) == State::kFailed; }

  // Whether it first ran out of memory so long ago that queued work should not wait for it.
  bool is_starved() const;

  // Compiles, or waits for the thread that is doing so. Any error is thrown again at each call,
  // except that running out of memory earns another try.
  void finish();

 private:
  enum class State : uint8_t { kUntried, kSucceeded, kFailed };

  std::atomic<State> state_ = State::kUntried;
  std::atomic<Deadline> patience_ends_ = Deadline::max();
  std::mutex mutex_;  // guards the rest
  std::function<void()> compile_;
  std::exception_ptr error_;
};

class CompileQueue {
 public:
  // A worker calls `prepare` before each compilation.
  explicit CompileQueue(std::function<void()> prepare) : prepare_(std::move(prepare)) {}
  ~CompileQueue() { stop(); }
  CompileQueue(const CompileQueue&) = delete;
  CompileQueue& operator=(const CompileQueue&) = delete;

  // Only a head start: whoever needs the kernel still calls finish(), and gets any error there.
  void add(Compilation& compilation);

  bool is_idle() const { return workers_at_work_ == 0; }
  bool wait_until_idle(Deadline deadline);

  // Drops what has not begun, and waits for the rest. Nothing is taken afterwards.
  void stop();

 private:
  void work();

  const std::function<void()> prepare_;
  std::mutex mutex_;  // guards the rest
  std::deque<Compilation*> waiting_;
  std::list<std::future<void>> workers_;
  std::atomic<unsigned> workers_at_work_ = 0;
  std::condition_variable is_idle_;
  bool is_stopped_ = false;
};

}  // namespace pumice::gpu
