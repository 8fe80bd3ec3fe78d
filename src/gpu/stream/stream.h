// A device's asynchronous, in-order stream of work.
#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "gpu/stream/command.h"
#include "gpu/stream/fault_log.h"
#include "gpu/stream/hazard_tracker.h"
#include "gpu/stream/tape.h"

namespace pumice::gpu {

namespace vulkan {
class Queue;
}

class Compilation;
class CompileQueue;

struct LogEntry {
  std::string name;
  double start_microseconds;  // since the log was opened
  double microseconds;
};

// Callers only append to a batch, which is cheap. A background thread turns batches into Vulkan
// commands and submits them; a caller that waits does so itself. All methods are thread-safe.
class Stream {
 public:
  struct Grid {
    const vulkan::Pipeline* pipeline;
    const char* name;
    int64_t groups;
    int64_t work;
    std::span<const std::byte> arguments;
    std::span<const Access> accesses;
    bool may_fault = false;  // the stream then puts a fault record's address first in the arguments
    Compilation* unfinished = nullptr;  // that of the pipeline, unless it is known to be ready
  };

  Stream(const vulkan::Context& context, const Capabilities& capabilities);
  ~Stream();
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  // If the grid's kernel then fails to compile, it is skipped, and that is reported as its fault.
  void dispatch(const Grid& grid);

  // Starts a compilation on another thread. Such threads wait for submitted work to finish, and
  // nothing is submitted until all are done: NVIDIA's driver 580 has hung when it ran kernels while
  // compiling several.
  void compile_ahead(Compilation& compilation);

  // Queues a tape, relocated to `bases`, with a barrier on either side. `accesses` are those of its
  // inputs and outputs, and `at_risk` the writes that a fault in it would taint.
  void replay(const Tape& tape, std::span<const uint64_t> bases, std::span<const Access> accesses,
              std::span<const Access> at_risk = {});

  Ticket copy(Range from, Pointer to);
  void fill(Range to, uint32_t word);

  // Marks the moment at which all earlier commands have finished.
  std::shared_ptr<Timestamp> timestamp();
  double microseconds_between(const Timestamp& start, const Timestamp& end);

  Ticket last() const { return last_; }
  Ticket finished();

  // After OutOfMemory or an interrupt the work is still queued. Any other error is final.
  void wait(Ticket ticket);

  // Waits, then throws the faults that concern this thread (see PendingFaults), and what the
  // validation layer has reported.
  void wait_and_report(const FaultLog::Wait& awaited);

  // The same for all work, which also brings the faults of threads that have ended.
  void synchronize() { wait_and_report({.ticket = last(), .is_for_all = true}); }

  FaultLog& faults() { return faults_; }

  // While a log is open, commands run one at a time and are timed. Logs may nest.
  size_t open_log();
  std::vector<LogEntry> close_log(size_t opened_at);
  std::vector<LogEntry> log_of(const std::function<void()>& work);

  // The background thread calls `chore` now and then, from the first command until shut_down().
  // A chore must not wait for the stream.
  void add_chore(std::function<void()> chore);

  // Finishes all work and ends the background thread. Later work is submitted only by waits.
  void shut_down() noexcept;

  // The same, but it drops what is not submitted within a moment, and every later wait throws.
  void abandon() noexcept;

 private:
  struct Timed {
    const char* name;
    std::shared_ptr<Timestamp> start;
    std::shared_ptr<Timestamp> end;
  };

  // A dispatch that was queued before its kernel was ready.
  struct EarlyDispatch {
    Compilation* compilation;
    const char* name;
    FaultLog::Record record;
  };

  template <class Append>
  Ticket enqueue(const char* name, std::span<const Access> accesses, Append append,
                 std::optional<FaultLog::Record> record = {});
  template <class Append>
  void append_logged(const char* name, bool barrier, Append append);
  std::optional<FaultLog::Record> record_if(bool may_fault);
  void push_grid(const Tape::Step& grid, bool barrier, std::optional<FaultLog::Record> record);
  Ticket release(std::unique_lock<std::mutex>& lock);
  Ticket push(Command command);
  std::shared_ptr<Timestamp> push_timestamp(bool barrier_before);
  void wait_for_submitted();
  bool finish_compiling(Deadline deadline);
  bool flush(Deadline deadline);
  bool wait_briefly(Ticket ticket);
  template <class Call>
  auto call_queue(Call call);
  void print_untold_faults(Ticket finished);
  void keep_failure(std::exception_ptr failure);
  void do_chores(std::unique_lock<std::mutex>& lock);
  void submit_in_background();

  const vulkan::Context& context_;
  const Capabilities& capabilities_;
  FaultLog faults_;
  std::unique_ptr<vulkan::Queue> queue_;
  std::unique_ptr<CompileQueue> compile_queue_;
  std::atomic<Ticket> last_ = 0;

  std::mutex mutex_;  // guards all down to the next blank line, and is never held while waiting
  Batch pending_;
  std::vector<EarlyDispatch> early_in_pending_;
  HazardTracker hazards_;
  std::vector<Timed> log_;
  int open_logs_ = 0;
  std::vector<std::function<void()>> chores_;
  std::thread submitter_;
  std::condition_variable wake_submitter_;
  bool submitter_is_asleep_ = false;
  bool is_shut_down_ = false;

  std::timed_mutex submit_mutex_;
  Batch submitting_;
  std::vector<EarlyDispatch> early_in_submitting_;

  std::exception_ptr failure_;  // set once, before has_failed_
  std::atomic<bool> has_failed_ = false;
};

}  // namespace pumice::gpu
