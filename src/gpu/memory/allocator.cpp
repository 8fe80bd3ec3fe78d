#include "gpu/memory/allocator.h"

#include <algorithm>
#include <iomanip>
#include <limits>
#include <utility>

#include "gpu/base/arithmetic.h"
#include "gpu/base/error.h"
#include "gpu/base/process.h"
#include "gpu/base/settings.h"
#include "gpu/launch/graph_capture.h"
#include "gpu/memory/memory_budget.h"
#include "gpu/memory/memory_pool.h"
#include "gpu/memory/watch.h"
#include "gpu/stream/stream.h"
#include "gpu/stream/stream_capture.h"
#include "gpu/vulkan/block.h"

namespace pumice::gpu {
namespace {

// Small buffers have blocks of their own, so that they do not keep large ones from being released.
constexpr int64_t kLargestSmallBuffer = kMiB;
constexpr int64_t kBlockStep = 2 * kMiB;
constexpr int64_t kMinLargeBlock = 16 * kMiB;
constexpr int64_t kMaxSpareBytes = 256 * kMiB;

// The host waits for the GPU rather than have more staging memory than this in flight.
constexpr int64_t kMaxRetiredBytes = 32 * kMiB;

// NaN in every floating-point type, and unlikely as an integer.
constexpr uint32_t kPoison = 0x7FFF7FFF;

// A block is idle once so many of the stream's chores in a row have found it empty. A loop that
// fills the device keeps its blocks, rather than ask for them again at each step.
constexpr int kTurnsUntilIdle = 4;

// The same for the buffers that a Watch holds.
constexpr std::chrono::seconds kTimeUntilIdle{2};

constexpr Ticket kNever = std::numeric_limits<Ticket>::max();

bool is_small(int64_t bytes) { return bytes <= kLargestSmallBuffer; }

std::string in_mebibytes(int64_t bytes) {
  return concat(std::fixed, std::setprecision(1), static_cast<double>(bytes) / kMiB, " MiB");
}

// NVIDIA's driver gives more than it promises, so only PUMICE_LIMITS makes the promise a limit.
int64_t max_buffer_bytes(const vulkan::Context& context, Allocator::Memory memory) {
  const bool is_narrowed = context.buffer_bytes < context.physical.promised_block_bytes;
  return is_narrowed && memory == Allocator::Memory::kDevice ? context.buffer_bytes
                                                             : context.physical.max_buffer_bytes;
}

// The pool that this thread's buffers come from. Null unless its work is being captured.
std::shared_ptr<MemoryPool> current_pool(const Stream& stream) {
  const std::shared_ptr<StreamCapture> capture = StreamCapture::of(stream);
  return capture ? capture->pool() : nullptr;
}

}  // namespace

void Counter::add(int64_t amount) {
  current += amount;
  added += amount;
  peak = std::max(peak, current);
}

void Counter::remove(int64_t amount) {
  current -= amount;
  removed += amount;
}

// A block, and the record of which of its bytes are taken.
struct Buffer::Segment {
  Segment(const vulkan::Context& context, vulkan::Block::Use use, int64_t bytes, bool holds_small)
      : block(context, use, bytes), holds_small(holds_small) {
    const VmaVirtualBlockCreateInfo info{.size = static_cast<VkDeviceSize>(bytes)};
    vulkan::check(vmaCreateVirtualBlock(&info, &space), "allocating memory");
  }
  ~Segment() {
    vmaClearVirtualBlock(space);
    vmaDestroyVirtualBlock(space);
  }
  Segment(const Segment&) = delete;
  Segment& operator=(const Segment&) = delete;

  // Every size is a multiple of the alignment, and so is every offset.
  std::optional<Piece> take(int64_t bytes) {
    if (block.bytes() - taken_bytes < bytes) return std::nullopt;
    const VmaVirtualAllocationCreateInfo info{
        .size = static_cast<VkDeviceSize>(bytes),
        .flags = VMA_VIRTUAL_ALLOCATION_CREATE_STRATEGY_MIN_MEMORY_BIT};
    VmaVirtualAllocation handle = VK_NULL_HANDLE;
    VkDeviceSize offset = 0;
    if (vmaVirtualAllocate(space, &info, &handle, &offset) != VK_SUCCESS) return std::nullopt;
    taken_bytes += bytes;
    empty_turns = 0;
    unused_since = kNever;
    return Piece{{block.pointer() + static_cast<int64_t>(offset), bytes}, this, handle};
  }

  void give_back(const Piece& piece) {
    vmaVirtualFree(space, static_cast<VmaVirtualAllocation>(piece.handle));
    taken_bytes -= piece.range.bytes;
  }

  // It never locks its pool, whose end would free buffers while the allocator is locked.
  bool serves(const std::shared_ptr<MemoryPool>& wanted) const {
    return wanted ? !pool.owner_before(wanted) && !wanted.owner_before(pool) : pool.expired();
  }

  bool is_spare() const { return taken_bytes == 0 && pool.expired(); }

  vulkan::Block block;
  const bool holds_small;
  std::weak_ptr<MemoryPool> pool;  // set before it is first used
  VmaVirtualBlock space = VK_NULL_HANDLE;
  int64_t taken_bytes = 0;
  int empty_turns = 0;
  Ticket unused_since = kNever;  // set once it is idle
};

Buffer& Buffer::operator=(Buffer&& other) noexcept {
  std::swap(owner_, other.owner_);
  std::swap(piece_, other.piece_);
  return *this;
}

Buffer::~Buffer() {
  if (owner_ != nullptr) owner_->free(piece_);
}

std::byte* Buffer::mapped() const {
  return owner_ != nullptr ? piece_.segment->block.mapped() + pointer().offset() : nullptr;
}

Allocator::Allocator(const vulkan::Context& context, Stream& stream, Memory memory,
                     int64_t capacity)
    : context_(context),
      stream_(stream),
      memory_(memory),
      budget_(std::make_unique<MemoryBudget>(
          context, capacity,
          memory == Memory::kDevice || context.physical.info.kind == DeviceKind::kIntegrated)) {
  stream.add_chore([this] { release_cache_under_pressure(); });
}

Allocator::~Allocator() = default;

Buffer Allocator::allocate(int64_t bytes) {
  refuse_forked_child();
  Buffer buffer;
  if (bytes == 0) return buffer;
  if (bytes < 0 || bytes > budget_->capacity()) fail_out_of_memory(bytes);
  if (GraphCapture* capture = GraphCapture::current()) {
    if (memory_ == Memory::kHost) fail<Unsupported>("a plan cannot hold a copy from the host");
    buffer.piece_.range = {capture->add_slot(bytes), bytes};
    return buffer;
  }
  if (bytes > max_buffer_bytes(context_, memory_)) fail_out_of_memory(bytes);
  if (memory_ == Memory::kHost) reclaim_retired(kMaxRetiredBytes);
  buffer.piece_ = take_or_grow(round_up(bytes, kAlignment));
  buffer.owner_ = this;
  stream_.faults().note_allocation(buffer.piece_.range);
  if (memory_ == Memory::kDevice && settings().check) stream_.fill(buffer.piece_.range, kPoison);
  return buffer;
}

Allocator::Piece Allocator::take_or_grow(int64_t bytes) {
  try {
    const std::lock_guard lock(mutex_);
    if (const std::optional<Piece> cached = take_cached(bytes)) return *cached;
    const int64_t block_bytes = roomy_block_bytes(bytes);
    const bool cache_must_go = std::ranges::any_of(segments_, &Segment::is_spare) &&
                               budget_->is_tight(budget_->headroom() - block_bytes);
    if (!cache_must_go) return take_from_new_block(bytes, block_bytes);
  } catch (const OutOfMemory&) {  // NOLINT(bugprone-empty-catch): there is a second try
  }
  release_cache();
  try {
    const std::lock_guard lock(mutex_);
    ++stats_.retries;
    // Evicted buffers may have left room in blocks that are still in use.
    if (const std::optional<Piece> cached = take_cached(bytes)) return *cached;
    return take_from_new_block(bytes, bytes);
  } catch (const OutOfMemory&) {
    fail_out_of_memory(bytes);
  }
}

std::optional<Allocator::Piece> Allocator::take_cached(int64_t bytes) {
  const std::shared_ptr<MemoryPool> pool = current_pool(stream_);
  for (const std::unique_ptr<Segment>& segment : segments_) {
    if (segment->holds_small != is_small(bytes) || !segment->serves(pool)) continue;
    if (const std::optional<Piece> piece = segment->take(bytes)) {
      stats_.buffers.add(1);
      stats_.buffer_bytes.add(bytes);
      return piece;
    }
  }
  return std::nullopt;
}

// Blocks grow with the total, which keeps their number far below the 4,096 that drivers may allow.
int64_t Allocator::roomy_block_bytes(int64_t bytes) const {
  const std::shared_ptr<MemoryPool> pool = current_pool(stream_);
  int64_t total = 0;
  for (const std::unique_ptr<Segment>& segment : segments_) {
    if (segment->serves(pool)) total += segment->block.bytes();
  }
  const int64_t share = is_small(bytes) ? total / 128 : std::max(total / 16, kMinLargeBlock);
  const int64_t roomy = round_up(std::max(bytes, std::min(share, kMaxSpareBytes)), kBlockStep);
  return std::max(bytes, std::min(roomy, context_.buffer_bytes));
}

Allocator::Piece Allocator::take_from_new_block(int64_t bytes, int64_t block_bytes) {
  if (block_bytes > budget_->allowed_bytes() - stats_.block_bytes.current) {
    fail<OutOfMemory>("the heap is full");
  }
  // Past its budget a driver may evict other programs' memory, or lose the device. Pinned memory is
  // let through, since results leave the device by way of it.
  if (memory_ == Memory::kDevice && block_bytes > budget_->headroom()) {
    fail<OutOfMemory>("the budget is spent");
  }
  const auto use =
      memory_ == Memory::kHost ? vulkan::Block::Use::kHost : vulkan::Block::Use::kDevice;
  auto segment = std::make_unique<Segment>(context_, use, block_bytes, is_small(bytes));
  segment->pool = current_pool(stream_);
  add_segment(std::move(segment));
  const std::optional<Piece> piece = take_cached(bytes);
  if (!piece) fail<OutOfMemory>("a new block has no room");
  return *piece;
}

void Allocator::add_segment(std::unique_ptr<Segment> segment) {
  const int64_t bytes = segment->block.bytes();
  const auto place = std::ranges::upper_bound(segments_, bytes, {},
                                              [](const auto& one) { return one->block.bytes(); });
  segments_.insert(place, std::move(segment));
  stats_.blocks.add(1);
  stats_.block_bytes.add(bytes);
}

void Allocator::free(const Piece& piece) noexcept {
  // Another thread may have held the lock at the moment of the fork.
  if (is_forked_child()) return;
  if (const auto pool = memory_ == Memory::kHost ? piece.segment->pool.lock() : nullptr) {
    Buffer buffer;
    buffer.owner_ = this;
    buffer.piece_ = piece;
    return pool->keep(std::move(buffer));
  }
  if (memory_ == Memory::kDevice) Watch::note_change(piece.range);
  const std::lock_guard lock(mutex_);
  stats_.buffers.remove(1);
  stats_.buffer_bytes.remove(piece.range.bytes);
  if (memory_ == Memory::kDevice) {
    piece.segment->give_back(piece);
  } else {
    retired_.push_back({piece, stream_.last()});
    retired_bytes_ += piece.range.bytes;
  }
}

void Allocator::reclaim_retired(int64_t max_bytes_left) {
  Ticket finished = stream_.finished();
  std::unique_lock lock(mutex_);
  while (!retired_.empty()) {
    const Retired oldest = retired_.front();
    if (oldest.reusable_after <= finished) {
      oldest.piece.segment->give_back(oldest.piece);
      retired_bytes_ -= oldest.piece.range.bytes;
      retired_.pop_front();
    } else if (retired_bytes_ > max_bytes_left) {
      lock.unlock();
      stream_.wait(finished = oldest.reusable_after);
      lock.lock();
    } else {
      break;
    }
  }
}

std::vector<std::unique_ptr<Allocator::Segment>> Allocator::remove_empty_segments(
    Ticket unused_since) {
  std::vector<std::unique_ptr<Segment>> empty;
  const std::lock_guard lock(mutex_);
  for (std::unique_ptr<Segment>& segment : segments_) {
    if (!segment->is_spare() || segment->unused_since > unused_since) continue;
    stats_.blocks.remove(1);
    stats_.block_bytes.remove(segment->block.bytes());
    empty.push_back(std::move(segment));
  }
  std::erase(segments_, nullptr);
  return empty;
}

// Other programs may come to need the memory while this one does nothing.
void Allocator::release_cache_under_pressure() {
  const Watch::Time long_ago = Watch::Time::clock::now() - kTimeUntilIdle;
  if (Watch::attached_bytes(*this, long_ago) > 0 && budget_->is_tight(budget_->headroom())) {
    Watch::evict(*this, long_ago);
  }
  bool has_idle = false;
  bool has_retired = false;
  {
    const std::lock_guard lock(mutex_);
    has_retired = !retired_.empty();
    for (const std::unique_ptr<Segment>& segment : segments_) {
      if (!segment->is_spare()) continue;
      if (segment->unused_since == kNever && ++segment->empty_turns == kTurnsUntilIdle) {
        segment->unused_since = stream_.last();
      }
      has_idle |= segment->unused_since != kNever;
    }
  }
  if (has_retired) reclaim_retired(std::numeric_limits<int64_t>::max());
  if (has_idle && budget_->is_tight(budget_->headroom())) remove_empty_segments(stream_.finished());
}

void Allocator::release_cache() {
  Watch::evict(*this);
  reclaim_retired(0);
  std::vector<std::unique_ptr<Segment>> empty = remove_empty_segments(kNever);
  // Queued work may still use the blocks.
  try {
    stream_.wait(stream_.last());
  } catch (...) {
    const std::lock_guard lock(mutex_);
    for (std::unique_ptr<Segment>& segment : empty) add_segment(std::move(segment));
    throw;
  }
}

void Allocator::fail_out_of_memory(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  ++stats_.failures;
  const int64_t in_use = stats_.buffer_bytes.current;
  const int64_t reserved = stats_.block_bytes.current;
  std::string size;
  std::string limits;
  if (memory_ == Memory::kDevice) {
    size = ", which has " + in_mebibytes(budget_->capacity());
    if (const int64_t headroom = budget_->headroom(); headroom < budget_->capacity() - reserved) {
      limits += " The driver's budget, which counts other programs, leaves " +
                in_mebibytes(std::max<int64_t>(headroom, 0)) + ".";
    }
  }
  if (budget_->fraction() < 1) {
    limits +=
        " This process's memory fraction allows " + in_mebibytes(budget_->allowed_bytes()) + ".";
  }
  if (bytes > context_.buffer_bytes) {
    limits += " The driver limits one allocation, and so one tensor, to " +
              in_mebibytes(context_.buffer_bytes) + ".";
  }
  fail<OutOfMemory>("Vulkan out of ", memory_ == Memory::kHost ? "pinned " : "",
                    "memory. Tried to allocate ", in_mebibytes(bytes), " on ",
                    context_.physical.info.name, size, ". ", in_mebibytes(in_use),
                    " is in use by this process, and ", in_mebibytes(reserved - in_use),
                    " more is reserved.", limits);
}

std::optional<Pointer> Allocator::find_mapped(const void* host) const {
  if (is_forked_child()) return std::nullopt;
  const std::lock_guard lock(mutex_);
  for (const std::unique_ptr<Segment>& segment : segments_) {
    const vulkan::Block& block = segment->block;
    const auto offset = static_cast<int64_t>(reinterpret_cast<uintptr_t>(host) -
                                             reinterpret_cast<uintptr_t>(block.mapped()));
    if (offset >= 0 && offset < block.bytes()) return block.pointer() + offset;
  }
  return std::nullopt;
}

int64_t Allocator::free_bytes() const {
  const int64_t unreserved = budget_->capacity() - stats().block_bytes.current;
  return std::clamp<int64_t>(budget_->headroom(), 0, unreserved);
}

double Allocator::fraction() const { return budget_->fraction(); }

void Allocator::set_fraction(double fraction) { budget_->set_fraction(fraction); }

MemoryStats Allocator::stats() const {
  refuse_forked_child();
  const std::lock_guard lock(mutex_);
  return stats_;
}

void Allocator::reset_peaks() {
  const std::lock_guard lock(mutex_);
  for (Counter* counter :
       {&stats_.buffers, &stats_.buffer_bytes, &stats_.blocks, &stats_.block_bytes}) {
    counter->peak = counter->current;
  }
}

void Allocator::reset_totals() {
  const std::lock_guard lock(mutex_);
  for (Counter* counter :
       {&stats_.buffers, &stats_.buffer_bytes, &stats_.blocks, &stats_.block_bytes}) {
    counter->added = counter->removed = 0;
  }
  stats_.retries = stats_.failures = 0;
}

}  // namespace pumice::gpu
