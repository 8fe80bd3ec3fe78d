#include "gpu/stream/stream.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <utility>

#include "gpu/base/arithmetic.h"
#include "gpu/base/error.h"
#include "gpu/base/process.h"
#include "gpu/memory/watch.h"
#include "gpu/stream/chores.h"
#include "gpu/stream/compile_queue.h"
#include "gpu/stream/stream_capture.h"
#include "gpu/vulkan/instance.h"
#include "gpu/vulkan/queue.h"

namespace pumice::gpu {
namespace {

using namespace std::chrono_literals;

constexpr auto kBatchingTime = 100us;
constexpr auto kPauseWithoutMemory = 10ms;
constexpr auto kChorePeriod = 500ms;

// Waking the submitter costs the caller a system call, so it stays up through short pauses.
constexpr int kIdleRoundsBeforeSleep = 64;

// The queue divides a long grid among submits, but not a long copy.
constexpr int64_t kMaxCopyBytes = 512 * kMiB;

// A caller this far ahead of the submitter does the submitting, which holds it back.
constexpr size_t kMaxPendingCommands = 4096;

// A dispatch that moves this much runs for longer than it takes to record, even on the fastest GPU.
constexpr int64_t kHeavyWork = 4 * kMiB;

// How long a wait goes without looking for an interrupt.
Deadline soon() { return Deadline::clock::now() + 100ms; }

}  // namespace

Stream::Stream(const vulkan::Context& context, const Capabilities& capabilities)
    : context_(context),
      capabilities_(capabilities),
      faults_(context),
      queue_(std::make_unique<vulkan::Queue>(context, capabilities)),
      compile_queue_(std::make_unique<CompileQueue>([this] { wait_for_submitted(); })) {}

Stream::~Stream() { shut_down(); }

template <class Append>
void Stream::append_logged(const char* name, bool barrier, Append append) {
  if (open_logs_ == 0) return append(barrier || !capabilities_.overlap);
  std::shared_ptr<Timestamp> start = push_timestamp(/*barrier_before=*/true);
  append(false);
  log_.push_back({name, std::move(start), push_timestamp(/*barrier_before=*/false)});
}

template <class Append>
Ticket Stream::enqueue(const char* name, std::span<const Access> accesses, Append append,
                       std::optional<FaultLog::Record> record) {
  refuse_forked_child();
  std::unique_lock lock(mutex_);
  append_logged(name, hazards_.record(accesses), append);
  faults_.note_command(last_, accesses, record);
  Watch::note_writes(accesses);
  return release(lock);
}

Ticket Stream::release(std::unique_lock<std::mutex>& lock) {
  const Ticket ticket = last_;
  const bool is_far_ahead = pending_.commands.size() >= kMaxPendingCommands;
  lock.unlock();
  while (is_far_ahead && !flush(soon())) check_for_interrupt();
  if (faults_.is_due()) faults_.collect(finished());
  return ticket;
}

Ticket Stream::push(Command command) {
  if (!submitter_.joinable() && !is_shut_down_) {
    submitter_ = std::thread(&Stream::submit_in_background, this);
  } else if (std::exchange(submitter_is_asleep_, false)) {
    wake_submitter_.notify_one();
  }
  pending_.commands.push_back(std::move(command));
  return ++last_;
}

std::shared_ptr<Timestamp> Stream::push_timestamp(bool barrier_before) {
  auto timestamp = std::make_shared<Timestamp>();
  timestamp->ticket = push({timestamp, barrier_before});
  return timestamp;
}

std::optional<FaultLog::Record> Stream::record_if(bool may_fault) {
  refuse_forked_child();
  return may_fault ? std::optional(faults_.take_record()) : std::nullopt;
}

// The grid's arguments are already in the pending batch.
void Stream::push_grid(const Tape::Step& grid, bool barrier,
                       std::optional<FaultLog::Record> record) {
  if (grid.may_fault && record) {
    std::memcpy(&pending_.arguments[grid.arguments_offset], &record->address, sizeof(uint64_t));
  }
  const int64_t work_per_group = std::max<int64_t>(grid.work / grid.groups, 1);
  for (int64_t first = 0; first < grid.groups; first += capabilities_.groups) {
    const int64_t groups = std::min(capabilities_.groups, grid.groups - first);
    const Dispatch piece{grid.pipeline, static_cast<uint64_t>(first), static_cast<uint32_t>(groups),
                         static_cast<uint32_t>(grid.arguments_offset),
                         static_cast<uint32_t>(grid.arguments_bytes)};
    push({piece, barrier && first == 0, groups * work_per_group});
  }
}

void Stream::dispatch(const Grid& grid) {
  const std::optional<FaultLog::Record> record = record_if(grid.may_fault || grid.unfinished);
  const auto append = [&](bool barrier) {
    if (grid.unfinished && record) {
      early_in_pending_.push_back({grid.unfinished, grid.name, *record});
    }
    std::vector<std::byte>& arguments = pending_.arguments;
    const size_t start = arguments.size();
    arguments.insert(arguments.end(), grid.arguments.begin(), grid.arguments.end());
    push_grid({grid.pipeline, grid.name, grid.groups, grid.work, start, grid.arguments.size(),
               barrier, grid.may_fault},
              barrier, record);
  };
  enqueue(grid.name, grid.accesses, append, record);
}

void Stream::compile_ahead(Compilation& compilation) { compile_queue_->add(compilation); }

void Stream::replay(const Tape& tape, std::span<const uint64_t> bases,
                    std::span<const Access> accesses, std::span<const Access> at_risk) {
  if (const auto capture = StreamCapture::of(*this)) return capture->add(tape, bases, accesses);
  const std::optional<FaultLog::Record> record =
      record_if(std::ranges::any_of(tape.steps, &Tape::Step::may_fault));
  if (tape.steps.empty()) return;
  int64_t work = 0;
  for (const Tape::Step& step : tape.steps) work += step.work;
  const bool is_urgent = work >= kHeavyWork * std::max<int64_t>(std::ssize(tape.steps), 32);
  std::unique_lock lock(mutex_);
  std::vector<std::byte>& arguments = pending_.arguments;
  const size_t start = arguments.size();
  arguments.insert(arguments.end(), tape.arguments.begin(), tape.arguments.end());
  for (const Tape::Relocation& relocation : tape.relocations) {
    const uint64_t value = bases[relocation.base] + relocation.addend;
    std::memcpy(&arguments[start + relocation.position], &value, sizeof value);
  }
  hazards_.record_unknown();
  bool is_first = true;
  for (Tape::Step step : tape.steps) {
    step.arguments_offset += start;
    append_logged(step.name, std::exchange(is_first, false) || step.barrier_before,
                  [&](bool barrier) { push_grid(step, barrier, record); });
  }
  faults_.note_command(last_, accesses, std::nullopt);
  if (record) faults_.note_command(last_, at_risk, record);
  Watch::note_writes(accesses);
  release(lock);
  // The GPU is what the caller will wait for, so it should not stand idle until the submitter
  // wakes.
  try {
    if (is_urgent) flush(Deadline::clock::now());
  } catch (const OutOfMemory&) {  // NOLINT(bugprone-empty-catch): the submitter tries again
  }
}

Ticket Stream::copy(Range from, Pointer to) {
  if (from.bytes == 0) return last_;
  const std::array accesses{Access{from, false}, Access{{to, from.bytes}, true}};
  // A bad range found only when it is recorded would cost the whole batch.
  for (const Access& access : accesses) vulkan::Block::address_of(access.range, context_);
  if (const auto capture = StreamCapture::of(*this)) {
    capture->add(Copy{from, to});
    return last_;
  }
  return enqueue("transfer", accesses, [&](bool barrier) {
    for (int64_t done = 0; done < from.bytes; done += kMaxCopyBytes) {
      const int64_t bytes = std::min(kMaxCopyBytes, from.bytes - done);
      push({Copy{{from.begin + done, bytes}, to + done}, barrier && done == 0, bytes});
    }
  });
}

void Stream::fill(Range to, uint32_t word) {
  if (const auto capture = StreamCapture::of(*this)) return capture->add(Fill{to, word});
  const std::array accesses{Access{to, true}};
  enqueue("poison", accesses, [&](bool barrier) { push({Fill{to, word}, barrier, to.bytes}); });
}

std::shared_ptr<Timestamp> Stream::timestamp() {
  refuse_forked_child();
  StreamCapture::refuse(*this, "timing the device");
  if (!capabilities_.timestamps) fail("this Vulkan device cannot time its work");
  const std::lock_guard lock(mutex_);
  return push_timestamp(/*barrier_before=*/true);
}

double Stream::microseconds_between(const Timestamp& start, const Timestamp& end) {
  wait(std::max(start.ticket, end.ticket));
  // The counter wraps round where it has fewer than 64 bits.
  const uint32_t unused_bits = 64 - context_.physical.timestamp_bits;
  const int64_t ticks =
      static_cast<int64_t>((end.ticks - start.ticks) << unused_bits) >> unused_bits;
  return static_cast<double>(ticks) * context_.physical.properties.limits.timestampPeriod / 1000;
}

void Stream::keep_failure(std::exception_ptr failure) {
  const std::lock_guard lock(mutex_);
  if (!has_failed_) failure_ = std::move(failure);
  has_failed_ = true;
  pending_ = {};
}

// A driver need not report a lost device twice.
template <class Call>
auto Stream::call_queue(Call call) {
  try {
    if (has_failed_) std::rethrow_exception(failure_);
    return call();
  } catch (const OutOfMemory&) {
    throw;
  } catch (...) {
    keep_failure(std::current_exception());
    throw;
  }
}

Ticket Stream::finished() {
  refuse_forked_child();
  return call_queue([&] { return queue_->finished(); });
}

bool Stream::wait_briefly(Ticket ticket) {
  const Deadline deadline = soon();
  if (queue_->submitted() < ticket) flush(deadline);
  return queue_->submitted() >= ticket &&
         call_queue([&] { return queue_->wait(ticket, deadline); });
}

void Stream::wait(Ticket ticket) {
  refuse_forked_child();
  while (!wait_briefly(ticket)) check_for_interrupt();
}

void Stream::wait_and_report(const FaultLog::Wait& awaited) {
  StreamCapture::refuse(*this, "waiting for the device, or reading its results on the host,");
  wait(awaited.ticket);
  faults_.throw_pending(awaited);
  vulkan::throw_validation_errors();
}

size_t Stream::open_log() {
  std::shared_ptr<Timestamp> opening = timestamp();
  const std::lock_guard lock(mutex_);
  ++open_logs_;
  log_.push_back({nullptr, opening, opening});
  return log_.size() - 1;
}

std::vector<LogEntry> Stream::close_log(size_t opened_at) {
  std::vector<Timed> timed;
  {
    const std::lock_guard lock(mutex_);
    timed.assign(log_.begin() + static_cast<ptrdiff_t>(opened_at), log_.end());
    if (--open_logs_ == 0) log_.clear();
  }
  wait_and_report({last()});
  std::vector<LogEntry> entries;
  for (const Timed& one : timed) {
    if (one.name == nullptr) continue;
    entries.push_back({one.name, microseconds_between(*timed.front().start, *one.start),
                       microseconds_between(*one.start, *one.end)});
  }
  return entries;
}

std::vector<LogEntry> Stream::log_of(const std::function<void()>& work) {
  const size_t opened_at = open_log();
  try {
    work();
  } catch (...) {
    close_log(opened_at);
    throw;
  }
  return close_log(opened_at);
}

void Stream::wait_for_submitted() {
  // Any later flush will see that the compile queue is busy.
  {
    const std::lock_guard let_a_flush_end(submit_mutex_);
  }
  while (!call_queue([&] { return queue_->wait_until_idle(soon()); })) {
  }
}

// Whether the batch that is being submitted may now run.
bool Stream::finish_compiling(Deadline deadline) {
  if (!compile_queue_->is_idle()) return false;
  for (; !early_in_submitting_.empty(); early_in_submitting_.pop_back()) {
    const EarlyDispatch& early = early_in_submitting_.back();
    if (early.compilation->has_succeeded()) continue;
    if (Deadline::clock::now() > deadline) return false;
    try {
      if (early.compilation->is_starved()) fail("there was no memory left to compile it");
      early.compilation->finish();
    } catch (const OutOfMemory&) {
      throw;
    } catch (const Error& error) {
      faults_.report(early.record, concat(early.name, " did not run: ", error.what()));
    }
  }
  return true;
}

// Whether all that was queued could be submitted in time.
bool Stream::flush(Deadline deadline) {
  if (!compile_queue_->wait_until_idle(deadline)) return false;
  const std::unique_lock submit_lock(submit_mutex_, deadline);
  const auto submit = [&] {
    return finish_compiling(deadline) && queue_->submit(submitting_, deadline);
  };
  // An earlier flush may have left some.
  if (!submit_lock || !call_queue(submit)) return false;
  submitting_.commands.clear();
  submitting_.arguments.clear();
  {
    const std::lock_guard lock(mutex_);
    std::swap(pending_, submitting_);
    std::swap(early_in_pending_, early_in_submitting_);
    pending_.first_ticket = last_ + 1;
  }
  return call_queue(submit);
}

void Stream::add_chore(std::function<void()> chore) {
  const std::lock_guard lock(mutex_);
  chores_.push_back(std::move(chore));
}

// A chore that fails is tried again at its next turn.
void Stream::do_chores(std::unique_lock<std::mutex>& lock) {
  if (are_chores_on_hold()) return;
  const std::vector<std::function<void()>> chores = chores_;
  lock.unlock();
  try {
    for (const std::function<void()>& chore : chores) chore();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a lost device is kept in failure_
  }
  lock.lock();
}

void Stream::submit_in_background() {
  std::unique_lock lock(mutex_);
  int idle_rounds = 0;
  Deadline next_chores = Deadline::clock::now() + kChorePeriod;
  while (!is_shut_down_) {
    if (Deadline::clock::now() >= next_chores) {
      do_chores(lock);
      next_chores = Deadline::clock::now() + kChorePeriod;
    }
    if (idle_rounds >= kIdleRoundsBeforeSleep && queue_->submitted() == last_) {
      submitter_is_asleep_ = true;
      const auto is_wanted = [&] { return !submitter_is_asleep_ || is_shut_down_; };
      if (!wake_submitter_.wait_until(lock, next_chores, is_wanted)) continue;
    }
    wake_submitter_.wait_for(lock, kBatchingTime);
    idle_rounds = queue_->submitted() == last_ ? idle_rounds + 1 : 0;
    if (idle_rounds > 0) continue;
    lock.unlock();
    try {
      flush(soon());
    } catch (const OutOfMemory&) {
      std::this_thread::sleep_for(kPauseWithoutMemory);
    } catch (...) {
      return;  // kept in failure_, for the next wait
    }
    lock.lock();
  }
}

void Stream::print_untold_faults(Ticket finished) {
  for (const std::string& message : faults_.take_untold(finished)) {
    std::fprintf(stderr, "pumice: nothing waited for work that failed: %s\n", message.c_str());
  }
}

void Stream::shut_down() noexcept {
  if (is_forked_child()) return;
  {
    const std::lock_guard lock(mutex_);
    is_shut_down_ = true;
  }
  wake_submitter_.notify_one();
  if (submitter_.joinable()) submitter_.join();
  compile_queue_->stop();
  try {
    const Ticket ticket = last_;
    // If anything else in the process has opened a device since, a layer's exit code has run.
    while (!has_failed_ && !queue_->is_known_finished(ticket) && !wait_briefly(ticket)) {
    }
    if (!has_failed_) return print_untold_faults(ticket);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "pumice: %s\n", error.what());
    keep_failure(std::current_exception());  // the queued work may now outlive its kernels
  }
  // What was submitted may still be using memory.
  const std::lock_guard submit_lock(submit_mutex_);
  queue_->drain();
}

void Stream::abandon() noexcept {
  if (is_forked_child()) return;
  compile_queue_->stop();
  try {
    wait_briefly(last_);
    print_untold_faults(finished());
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): no report can be trusted
  }
  keep_failure(std::make_exception_ptr(Error("the process is exiting")));
  shut_down();
}

}  // namespace pumice::gpu
