#include "gpu/launch/graph_capture.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <utility>

#include "gpu/base/error.h"
#include "gpu/launch/launch_support.h"

namespace pumice::gpu {
namespace {

thread_local Recorder* recorder = nullptr;

size_t count_values(const Term& term) {
  if (term.is_buffer()) return 1;
  return term.is_argument() ? std::max<int64_t>(term.detail, 1) : 0;
}

template <class Array>
void erase_at(Array& array, size_t at, size_t& count) {
  std::shift_left(array.begin() + at, array.begin() + count--, 1);
}

}  // namespace

RecordedLaunch::RecordedLaunch(const Launch& launch, int64_t groups)
    : Launch(launch), groups_(groups) {}

size_t RecordedLaunch::term_of(size_t access) const {
  size_t term = 0;
  while (!terms_[term].is_buffer() || access-- > 0) ++term;
  return term;
}

std::string RecordedLaunch::name() const {
  if (options_.label != nullptr) return options_.label;
  return std::filesystem::path(options_.shader).stem().string();
}

bool RecordedLaunch::has_room_for(size_t buffers, size_t terms, size_t values) const {
  return buffer_count_ + buffers <= kMaxBuffers && term_count_ + terms <= kMaxTerms &&
         value_count_ + values <= kMaxValues;
}

void RecordedLaunch::replace_with_code(size_t access) {
  const size_t term = term_of(access);
  size_t value = 0;
  for (const Term& earlier : std::span(terms_).first(term)) value += count_values(earlier);
  terms_[term].kind = Term::Kind::kComputed;
  erase_at(values_, value, value_count_);
  erase_at(accesses_, access, buffer_count_);
}

void RecordedLaunch::compile() { kernel_ = &find_kernel(groups_); }

void RecordedLaunch::append_to(Tape& tape, std::span<const Place> places,
                               bool barrier_before) const {
  const size_t start = tape.arguments.size();
  std::array<size_t, kMaxTerms> positions;
  PackedArguments packed;
  pack(packed, *kernel_, positions.data());
  tape.arguments.insert(tape.arguments.end(), packed.bytes().begin(), packed.bytes().end());

  const Access* access = accesses_.data();
  for (size_t i = 0; i < term_count_; ++i) {
    const size_t position = start + positions[i];
    if (terms_[i].is_buffer()) {
      const Range range = (access++)->range;
      if (range.bytes == 0) continue;
      const Place& place = places[range.begin.slot()];
      tape.blanks.push_back({position, place.word, place.offset + range.begin.offset()});
    } else if (terms_[i].name == kSeedName) {
      tape.blanks.push_back({position, kSeedWord, 0});
    } else if (terms_[i].name == kDrawName) {
      uint64_t number = 0;
      std::memcpy(&number, &tape.arguments[position], sizeof number);
      tape.blanks.push_back({position, kDrawWord, number});
    }
  }
  tape.steps.push_back({kernel_->pipeline.get(), kernel_->name.c_str(), groups_, work_, start,
                        packed.bytes().size(), barrier_before});
}

Recorder::Recorder() {
  if (recorder != nullptr) fail("this thread is already recording");
  recorder = this;
}

Recorder::~Recorder() { recorder = nullptr; }

Recorder::Pause::Pause() : paused_(std::exchange(recorder, nullptr)) {}

Recorder::Pause::~Pause() { recorder = paused_; }

Recorder* Recorder::current() { return recorder; }

Pointer Recorder::add_slot(int64_t bytes) {
  if (bytes < 0 || bytes >= int64_t{1} << Pointer::kOffsetBits) {
    fail<OutOfMemory>("a tensor of ", bytes, " bytes is too large");
  }
  if (slot_bytes_.size() == Pointer::kMaxSlots) fail<Unsupported>("a graph has too many tensors");
  slot_bytes_.push_back(bytes);
  return Pointer::to_slot(slot_bytes_.size() - 1);
}

void Recorder::add(const Launch& launch, int64_t groups) {
  auto recorded = std::make_unique<RecordedLaunch>(launch, groups);
  for (const auto& [range, writes] : recorded->accesses()) {
    if (range.bytes == 0) continue;
    if (!range.begin.is_slot() ||
        range.bytes > slot_bytes_.at(range.begin.slot()) - int64_t(range.begin.offset())) {
      fail("an array of ", recorded->name(), " reaches past the end of its memory");
    }
  }
  launches_.push_back(std::move(recorded));
}

std::vector<std::unique_ptr<RecordedLaunch>> Recorder::take_launches() {
  return std::exchange(launches_, {});
}

}  // namespace pumice::gpu
