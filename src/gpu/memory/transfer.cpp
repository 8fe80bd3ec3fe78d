#include "gpu/memory/transfer.h"

#include <algorithm>
#include <cstring>
#include <deque>

#include "gpu/base/arithmetic.h"
#include "gpu/base/process.h"
#include "gpu/launch/graph_capture.h"
#include "gpu/memory/watch.h"
#include "gpu/stream/stream_capture.h"
#include "gpu/vulkan/block.h"

namespace pumice::gpu {
namespace {

// Pageable memory goes through pinned chunks, so the host copies one while the GPU copies another.
constexpr int64_t kChunkBytes = 4 * kMiB;
constexpr size_t kChunksInFlight = 4;

// Staging this much would wait for the GPU too.
constexpr int64_t kMinAwaitedBytes = 32 * kMiB;

struct Chunk {
  Buffer staging;
  int64_t offset;
  int64_t bytes;
  Ticket arrival;
};

// The block that holds `range`, if the host may touch it there.
const vulkan::Block* find_unified(Device& device, Range range) {
  if (!device.capabilities().unified_memory || GraphCapture::current() != nullptr) return nullptr;
  if (StreamCapture::of(device.stream())) return nullptr;
  device.address_of(range);  // refuses a bad range
  return &vulkan::Block::of(range.begin);
}

}  // namespace

void upload(Device& device, const void* from, Range to, Wait wait) {
  if (to.bytes == 0) return;
  if (GraphCapture* capture = GraphCapture::current()) return capture->add_upload(from, to);
  if (const std::optional<Pointer> pinned = device.host_memory().find_mapped(from)) {
    const Ticket done = device.stream().copy({*pinned, to.bytes}, to.begin);
    if (wait == Wait::kAlways) device.stream().wait_and_report({done});
    return;
  }
  // Queued work may use the memory, so a small copy is staged rather than hold up its caller.
  Stream& stream = device.stream();
  const vulkan::Block* block = find_unified(device, to);
  if (block != nullptr && (to.bytes >= kMinAwaitedBytes || stream.finished() == stream.last())) {
    stream.wait(stream.last());
    std::memcpy(block->mapped() + to.begin.offset(), from, to.bytes);
    return Watch::note_change(to);
  }
  for (int64_t offset = 0; offset < to.bytes; offset += kChunkBytes) {
    const int64_t bytes = std::min(kChunkBytes, to.bytes - offset);
    const Buffer staging = device.host_memory().allocate(bytes);
    std::memcpy(staging.mapped(), static_cast<const std::byte*>(from) + offset, bytes);
    device.stream().copy({staging.pointer(), bytes}, to.begin + offset);
  }
}

void download(Device& device, Range from, void* to, Wait wait) {
  if (from.bytes == 0) return;
  refuse_forked_child();
  device.stream().faults().note_download(from);
  if (const std::optional<Pointer> pinned = device.host_memory().find_mapped(to)) {
    const Ticket done = device.stream().copy(from, *pinned);
    if (wait == Wait::kAlways) device.stream().wait_and_report({done});
    return;
  }
  if (const vulkan::Block* block = find_unified(device, from);
      block != nullptr && block->is_cached()) {
    device.stream().wait_and_report({device.stream().last()});
    std::memcpy(to, block->mapped() + from.begin.offset(), from.bytes);
    return;
  }
  std::deque<Chunk> in_flight;
  for (int64_t offset = 0; offset < from.bytes || !in_flight.empty();) {
    for (; offset < from.bytes && in_flight.size() < kChunksInFlight; offset += kChunkBytes) {
      const int64_t bytes = std::min(kChunkBytes, from.bytes - offset);
      Buffer staging = device.host_memory().allocate(bytes);
      const Ticket arrival = device.stream().copy({from.begin + offset, bytes}, staging.pointer());
      in_flight.push_back({std::move(staging), offset, bytes, arrival});
    }
    const Chunk& chunk = in_flight.front();
    device.stream().wait_and_report({chunk.arrival});
    std::memcpy(static_cast<std::byte*>(to) + chunk.offset, chunk.staging.mapped(), chunk.bytes);
    in_flight.pop_front();
  }
}

}  // namespace pumice::gpu
