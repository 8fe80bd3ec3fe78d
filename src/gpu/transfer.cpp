#include "gpu/transfer.h"

#include <algorithm>
#include <cstring>
#include <deque>

#include "gpu/arithmetic.h"

namespace pumice::gpu {
namespace {

// Pageable memory goes through pinned chunks, so the host copies one while the GPU copies another.
constexpr int64_t kChunkBytes = 4 * kMiB;
constexpr size_t kChunksInFlight = 4;

struct Chunk {
  Buffer staging;
  int64_t offset;
  int64_t bytes;
  Ticket arrival;
};

}  // namespace

void upload(Device& device, const void* from, Range to, Wait wait) {
  if (to.bytes == 0) return;
  if (const std::optional<Pointer> pinned = device.host_memory().find_mapped(from)) {
    const Ticket done = device.stream().copy({*pinned, to.bytes}, to.begin);
    if (wait == Wait::kAlways) device.stream().synchronize(done);
    return;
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
  if (const std::optional<Pointer> pinned = device.host_memory().find_mapped(to)) {
    const Ticket done = device.stream().copy(from, *pinned);
    if (wait == Wait::kAlways) device.stream().synchronize(done);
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
    device.stream().synchronize(chunk.arrival);
    std::memcpy(static_cast<std::byte*>(to) + chunk.offset, chunk.staging.mapped(), chunk.bytes);
    in_flight.pop_front();
  }
}

}  // namespace pumice::gpu
