#include "gpu/launch/graph_capture.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <utility>

#include "gpu/base/error.h"
#include "gpu/compiler/preamble.h"
#include "gpu/stream/compile_queue.h"

namespace pumice::gpu {
namespace {

thread_local GraphCapture* capture = nullptr;

size_t count_values(const Declaration& declaration, DType compute_type) {
  if (declaration.is_column) return 0;
  if (declaration.is_buffer()) return 1;
  if (declaration.kind == Declaration::Kind::kValue && compute_type == DType::kComplex128) return 2;
  return declaration.is_argument() ? std::max<int64_t>(declaration.detail, 1) : 0;
}

template <class Array>
void erase_at(Array& array, size_t at, size_t& count) {
  std::shift_left(array.begin() + at, array.begin() + count--, 1);
}

}  // namespace

CapturedLaunch::CapturedLaunch(const Launch& launch, int64_t groups)
    : Launch(launch), groups_(groups) {}

size_t CapturedLaunch::declaration_of(size_t access) const {
  size_t at = 0;
  while (!declarations_[at].is_buffer() || declarations_[at].is_column || access-- > 0) ++at;
  return at;
}

std::string CapturedLaunch::name() const {
  if (options_.label != nullptr) return options_.label;
  return std::filesystem::path(options_.shader).stem().string();
}

bool CapturedLaunch::may_report_bad_data() const {
  return has_fault_record(std::span(declarations_).first(declaration_count_), /*is_checked=*/false);
}

bool CapturedLaunch::is_random() const {
  return std::ranges::any_of(std::span(declarations_).first(declaration_count_),
                             [](const Declaration& one) { return one.name == kPhiloxSeedName; });
}

bool CapturedLaunch::has_room_for(size_t buffers, size_t declarations, size_t values) const {
  return buffer_count_ + buffers <= kMaxBuffers &&
         declaration_count_ + declarations <= kMaxDeclarations &&
         value_count_ + values <= kMaxValues;
}

void CapturedLaunch::replace_with_code(size_t access) {
  const size_t declaration = declaration_of(access);
  size_t value = 0;
  for (const Declaration& earlier : std::span(declarations_).first(declaration))
    value += count_values(earlier, compute_type_);
  declarations_[declaration].kind = Declaration::Kind::kComputed;
  erase_at(values_, value, value_count_);
  erase_at(accesses_, access, buffer_count_);
}

bool CapturedLaunch::is_compiled() { return look_up(groups_).kernel.compilation->has_succeeded(); }

void CapturedLaunch::compile() { kernel_ = &compiled_kernel(groups_); }

void CapturedLaunch::append_to(Tape& tape, std::span<const Place> places,
                               bool barrier_before) const {
  const size_t start = tape.arguments.size();
  std::array<size_t, kMaxDeclarations> positions;
  PackedArguments packed{};  // with its padding, so that tapes can be compared
  pack(packed, *kernel_, positions.data());
  const std::span header = packed.bytes();
  const std::vector<std::byte> block =
      table_.rows() > 0 ? table_.pack_after(header) : std::vector(header.begin(), header.end());
  tape.arguments.insert(tape.arguments.end(), block.begin(), block.end());

  const auto relocate = [&](Range range, size_t position) {
    if (range.bytes == 0) return;
    const Place& place = places[range.begin.slot()];
    tape.relocations.push_back({position, place.base, place.offset + range.begin.offset()});
  };
  const Access* access = accesses_.data();
  for (size_t i = 0; i < declaration_count_; ++i) {
    const size_t position = start + positions[i];
    if (declarations_[i].is_column) continue;
    if (declarations_[i].is_buffer()) {
      relocate((access++)->range, position);
    } else if (declarations_[i].name == kPhiloxSeedName) {
      tape.relocations.push_back({position, kPhiloxSeedBase, 0});
    } else if (declarations_[i].name == kPhiloxOffsetName) {
      uint64_t offset = 0;
      std::memcpy(&offset, &tape.arguments[position], sizeof offset);
      tape.relocations.push_back({position, kPhiloxOffsetBase, offset});
    }
  }
  for (size_t i = 0; i < table_.accesses().size(); ++i) {
    relocate(table_.accesses()[i].range, start + table_.position_of_address(i, header.size()));
  }
  tape.steps.push_back({kernel_->pipeline.get(), kernel_->name.c_str(), groups_, work_, start,
                        block.size(), barrier_before, may_fault()});
}

GraphCapture::GraphCapture() {
  if (capture != nullptr) fail("this thread is already capturing a graph");
  capture = this;
}

GraphCapture::~GraphCapture() { capture = nullptr; }

GraphCapture::Pause::Pause() : paused_(std::exchange(capture, nullptr)) {}

GraphCapture::Pause::~Pause() { capture = paused_; }

GraphCapture* GraphCapture::current() { return capture; }

Pointer GraphCapture::add_slot(int64_t bytes) {
  if (bytes < 0 || bytes >= int64_t{1} << Pointer::kOffsetBits) {
    fail<OutOfMemory>("a tensor of ", bytes, " bytes is too large");
  }
  if (slot_bytes_.size() == Pointer::kMaxSlots) fail<Unsupported>("a graph has too many tensors");
  slot_bytes_.push_back(bytes);
  return Pointer::to_slot(slot_bytes_.size() - 1);
}

void GraphCapture::add(const Launch& launch, int64_t groups) {
  auto captured = std::make_unique<CapturedLaunch>(launch, groups);
  for (const auto& [range, writes] : captured->accesses()) {
    if (range.bytes == 0) continue;
    if (!range.begin.is_slot() ||
        range.bytes > slot_bytes_.at(range.begin.slot()) - int64_t(range.begin.offset())) {
      fail("an array of ", captured->name(), " reaches past the end of its memory");
    }
  }
  launches_.push_back(std::move(captured));
}

void GraphCapture::add_upload(const void* from, Range to) {
  if (!to.begin.is_slot() || to.begin.offset() != 0 || to.bytes != slot_bytes_[to.begin.slot()]) {
    fail("a captured upload must fill a temporary");
  }
  const int64_t offset = round_up(std::ssize(uploaded_), Allocator::kAlignment);
  upload_offsets_[to.begin.slot()] = offset;
  uploaded_.resize(offset + to.bytes);
  std::memcpy(&uploaded_[offset], from, to.bytes);
}

std::vector<std::unique_ptr<CapturedLaunch>> GraphCapture::take_launches() {
  return std::exchange(launches_, {});
}

}  // namespace pumice::gpu
