#include "gpu/stream/stream_capture.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <tuple>

#include "gpu/base/error.h"
#include "gpu/stream/compile_queue.h"
#include "gpu/stream/operator_scope.h"
#include "gpu/vulkan/block.h"

namespace pumice::gpu {
namespace {

struct OpenCaptures {
  std::mutex mutex;
  std::vector<std::shared_ptr<StreamCapture>> all;
};

OpenCaptures& open_captures() {
  static OpenCaptures& made = *new OpenCaptures;
  return made;
}

uint64_t word_at(const Tape& tape, size_t position) {
  uint64_t word = 0;
  std::memcpy(&word, &tape.arguments[position], sizeof word);
  return word;
}

void remove_repeats(std::vector<Access>& accesses) {
  const auto key = [](const Access& one) {
    return std::tuple(one.range.begin, one.range.bytes, one.writes);
  };
  std::ranges::sort(accesses, {}, key);
  accesses.erase(std::ranges::unique(accesses, {}, key).begin(), accesses.end());
}

std::atomic<int> open_count = 0;

}  // namespace

StreamCapture::StreamCapture(const vulkan::Context& context, Stream& stream,
                             std::shared_ptr<MemoryPool> pool)
    : context_(context), stream_(stream), pool_(std::move(pool)) {}

std::shared_ptr<StreamCapture> StreamCapture::of(const Stream& stream) {
  if (open_count.load(std::memory_order_relaxed) == 0) return nullptr;
  const FaultOwner owner = current_fault_owner();
  const std::lock_guard lock(open_captures().mutex);
  for (const std::shared_ptr<StreamCapture>& capture : open_captures().all) {
    if (&capture->stream_ == &stream && capture->owner_ == owner) return capture;
  }
  return nullptr;
}

void StreamCapture::refuse(const Stream& stream, std::string_view deed) {
  const std::shared_ptr<StreamCapture> capture = of(stream);
  if (!capture) return;
  const char* name = OperatorScope::current();
  const std::string message = concat(name != nullptr ? concat(name, ": ") : "", deed,
                                     " is not possible while a graph is being captured");
  const std::lock_guard lock(capture->mutex_);
  if (capture->failure_.empty()) capture->failure_ = message;
  fail(message);
}

void StreamCapture::begin() {
  const std::lock_guard lock(open_captures().mutex);
  for (const std::shared_ptr<StreamCapture>& other : open_captures().all) {
    if (other->owner_ == owner_) fail("this thread is already capturing a graph");
    if (other->pool_ == pool_) fail("another thread is capturing a graph with this memory pool");
  }
  open_captures().all.push_back(shared_from_this());
  ++open_count;
}

void StreamCapture::close() {
  const std::lock_guard lock(open_captures().mutex);
  open_count -= static_cast<int>(std::erase(open_captures().all, shared_from_this()));
}

void StreamCapture::cancel() {
  close();
  const std::lock_guard lock(mutex_);
  failure_ = "it was cancelled";
}

void StreamCapture::end() {
  close();
  const std::lock_guard lock(mutex_);
  try {
    for (Compilation* compilation : unfinished_) compilation->finish();
  } catch (const Error& error) {
    failure_ = error.what();
    throw;
  }
  for (auto& part : parts_) {
    if (auto* run = std::get_if<Dispatches>(&part)) {
      remove_repeats(run->accesses);
      std::ranges::copy_if(run->accesses, std::back_inserter(run->writes), &Access::writes);
    }
  }
}

void StreamCapture::anchor(Range range) {
  if (range.bytes == 0) return;
  const Anchor fresh{range, vulkan::Block::address_of(range, context_)};
  Anchor& furthest = anchors_.try_emplace(range.begin.block(), fresh).first->second;
  if (furthest.range.begin + furthest.range.bytes < range.begin + range.bytes) furthest = fresh;
}

StreamCapture::Dispatches& StreamCapture::last_dispatches(std::span<const Access> accesses) {
  for (const Access& access : accesses) anchor(access.range);
  if (parts_.empty() || !std::holds_alternative<Dispatches>(parts_.back())) {
    parts_.emplace_back(Dispatches());
  }
  auto& run = std::get<Dispatches>(parts_.back());
  run.accesses.insert(run.accesses.end(), accesses.begin(), accesses.end());
  return run;
}

size_t StreamCapture::first_base_of(const std::shared_ptr<PhiloxSource>& source) {
  const size_t number = std::ranges::find(sources_, source) - sources_.begin();
  if (number == sources_.size()) sources_.push_back(source);
  return 2 * number;
}

void StreamCapture::add(const Stream::Grid& grid, std::optional<PhiloxPositions> philox) {
  const std::lock_guard lock(mutex_);
  Dispatches& run = last_dispatches(grid.accesses);
  Tape& tape = run.tape;
  const size_t start = tape.arguments.size();
  tape.arguments.insert(tape.arguments.end(), grid.arguments.begin(), grid.arguments.end());
  tape.steps.push_back({grid.pipeline, grid.name, grid.groups, grid.work, start,
                        grid.arguments.size(), run.hazards.record(grid.accesses), grid.may_fault});
  if (grid.unfinished != nullptr) unfinished_.push_back(grid.unfinished);
  if (!philox) return;
  const size_t seed = start + philox->seed;
  const size_t offset = start + philox->offset;
  if (const std::shared_ptr<PhiloxSource> source = PhiloxSource::find(word_at(tape, seed))) {
    const size_t base = first_base_of(source);
    tape.relocations.push_back({seed, base, 0});
    tape.relocations.push_back({offset, base + 1, word_at(tape, offset)});
  }
}

void StreamCapture::add(const Tape& tape, std::span<const uint64_t> bases,
                        std::span<const Access> accesses) {
  if (tape.steps.empty()) return;
  const std::lock_guard lock(mutex_);
  Dispatches& run = last_dispatches(accesses);
  Tape& whole = run.tape;
  const size_t start = whole.arguments.size();
  whole.arguments.insert(whole.arguments.end(), tape.arguments.begin(), tape.arguments.end());
  for (const auto& [position, base, addend] : tape.relocations) {
    const uint64_t value = bases[base] + addend;
    // A Philox offset is the base after its seed.
    if (const auto source = PhiloxSource::find(bases[base])) {
      whole.relocations.push_back({start + position, first_base_of(source), 0});
    } else if (const auto before = base > 0 ? PhiloxSource::find(bases[base - 1]) : nullptr) {
      whole.relocations.push_back({start + position, first_base_of(before) + 1, value});
    } else {
      std::memcpy(&whole.arguments[start + position], &value, sizeof value);
    }
  }
  const size_t first = whole.steps.size();
  for (Tape::Step step : tape.steps) {
    step.arguments_offset += start;
    whole.steps.push_back(step);
  }
  whole.steps[first].barrier_before = true;
  run.hazards.record_unknown();
}

void StreamCapture::add(const Copy& copy) {
  const std::lock_guard lock(mutex_);
  anchor(copy.from);
  anchor({copy.to, copy.from.bytes});
  parts_.emplace_back(copy);
}

void StreamCapture::add(const Fill& fill) {
  const std::lock_guard lock(mutex_);
  parts_.emplace_back(fill);
}

void StreamCapture::check() const {
  if (!failure_.empty()) fail("this graph cannot be replayed, as its capture failed: ", failure_);
  // A shader would otherwise reach for memory that has gone back to the driver.
  const auto is_in_place = [&](const auto& entry) {
    try {
      return vulkan::Block::address_of(entry.second.range, context_) == entry.second.address;
    } catch (const Error&) {
      return false;
    }
  };
  if (!std::ranges::all_of(anchors_, is_in_place)) {
    fail("this graph cannot be replayed, as a tensor that it uses has been freed");
  }
}

void StreamCapture::replay() const {
  std::vector<uint64_t> bases;
  for (const std::shared_ptr<PhiloxSource>& source : sources_) {
    const auto [seed, offset] = source->state();
    bases.insert(bases.end(), {seed, offset});
  }
  for (const auto& part : parts_) {
    if (const auto* run = std::get_if<Dispatches>(&part)) {
      stream_.replay(run->tape, bases, run->accesses, run->writes);
    } else if (const auto* copy = std::get_if<Copy>(&part)) {
      stream_.copy(copy->from, copy->to);
    } else {
      stream_.fill(std::get<Fill>(part).to, std::get<Fill>(part).word);
    }
  }
}

std::string StreamCapture::describe() const {
  std::string text;
  for (const auto& part : parts_) {
    if (const auto* run = std::get_if<Dispatches>(&part)) {
      for (const Tape::Step& step : run->tape.steps) text += concat(step.name, '\n');
    } else {
      text += std::holds_alternative<Copy>(part) ? "transfer\n" : "poison\n";
    }
  }
  return text;
}

}  // namespace pumice::gpu
