#include "graph/planner/weight_cache.h"

#include <numeric>
#include <utility>

namespace pumice::graph {
namespace {

using gpu::Watch;

// One graph may serve each block of a model in turn.
constexpr size_t kMaxEntries = 256;

constexpr int kMaxCallsBetweenTries = 1024;

int64_t allowed_bytes(gpu::Device& device) {
  return static_cast<int64_t>(static_cast<double>(device.capabilities().memory_bytes) *
                              device.memory().fraction());
}

// What tensors could still take.
int64_t available_bytes(gpu::Device& device) {
  const gpu::MemoryStats stats = device.memory().stats();
  const int64_t reachable = stats.block_bytes.current + device.memory().free_bytes();
  return std::min(reachable, allowed_bytes(device)) - stats.buffer_bytes.current;
}

}  // namespace

int64_t WeightCache::max_bytes(gpu::Device& device) { return allowed_bytes(device) / 8; }

std::shared_ptr<WeightCache> WeightCache::share(gpu::Device& device, Schedule schedule,
                                                std::vector<int64_t> result_bytes) {
  static std::mutex& mutex = *new std::mutex;
  static auto& caches = *new std::vector<std::weak_ptr<WeightCache>>;
  const std::lock_guard lock(mutex);
  std::erase_if(caches, [](const auto& cache) { return cache.expired(); });
  for (const std::weak_ptr<WeightCache>& known : caches) {
    std::shared_ptr<WeightCache> cache = known.lock();
    if (cache && &cache->device_ == &device && cache->result_bytes_ == result_bytes &&
        cache->schedule_.does_the_same_as(schedule)) {
      return cache;
    }
  }
  auto cache = std::make_shared<WeightCache>(device, std::move(schedule), std::move(result_bytes));
  caches.push_back(cache);
  return cache;
}

WeightCache::WeightCache(gpu::Device& device, Schedule schedule, std::vector<int64_t> result_bytes)
    : device_(device),
      schedule_(std::move(schedule)),
      result_bytes_(std::move(result_bytes)),
      total_bytes_(std::reduce(result_bytes_.begin(), result_bytes_.end())) {}

Watch::Buffers WeightCache::results_for(std::span<const gpu::Range> weights) {
  const std::lock_guard lock(mutex_);
  const Watch::Time now = Watch::Time::clock::now();
  Entry* entry = find(weights);
  if (entry == nullptr) {
    // Weights that change at every call get no further than this, and so take no memory.
    std::erase_if(entries_, [](const Entry& one) { return one.watch->has_changed(); });
    if (entries_.size() == kMaxEntries) entries_.pop_back();
    entries_.push_front({{weights.begin(), weights.end()},
                         std::make_unique<Watch>(device_.memory(), weights),
                         now});
    return nullptr;
  }
  const Watch::Time last_call = std::exchange(entry->last_call, now);
  if (Watch::Buffers results = entry->watch->use()) {
    entry->calls_between_tries = std::max(entry->calls_between_tries / 2, 1);
    return results;
  }
  if (++entry->calls_since_try < entry->calls_between_tries) return nullptr;
  entry->calls_since_try = 0;
  entry->calls_between_tries = std::min(2 * entry->calls_between_tries, kMaxCallsBetweenTries);
  if (!make_room(last_call)) return nullptr;
  try {
    Watch::Buffers results = compute(weights);
    entry->watch->attach(results, total_bytes_);
    return results;
  } catch (const OutOfMemory&) {
    return nullptr;
  }
}

// Null unless the weights are as they were at an earlier call.
WeightCache::Entry* WeightCache::find(std::span<const gpu::Range> weights) {
  const auto found = std::ranges::find_if(
      entries_, [&](const Entry& entry) { return std::ranges::equal(entry.weights, weights); });
  if (found == entries_.end() || found->watch->has_changed()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found);
  return &entries_.front();
}

// Only what has gone unused since these weights' last call gives way, so that models which take
// turns do not evict each other.
bool WeightCache::make_room(Watch::Time last_call) {
  const gpu::Allocator& memory = device_.memory();
  // Small results may go into a device that is nearly full.
  const int64_t margin = std::min(allowed_bytes(device_) / 4, 16 * total_bytes_);
  const int64_t room = std::min(max_bytes(device_) - Watch::attached_bytes(memory),
                                available_bytes(device_) - margin);
  if (room >= total_bytes_) return true;
  if (room + Watch::attached_bytes(memory, last_call) < total_bytes_) return false;
  Watch::evict(memory, last_call);
  return true;
}

Watch::Buffers WeightCache::compute(std::span<const gpu::Range> weights) {
  std::vector<uint64_t> bases(kFirstGivenBase);
  std::vector<gpu::Access> accesses;
  for (const gpu::Range weight : weights) {
    accesses.push_back({weight, false});
    bases.push_back(base_address(device_, weight));
  }
  auto results = std::make_shared<std::vector<gpu::Buffer>>();
  for (const int64_t bytes : result_bytes_) {
    const gpu::Buffer& buffer = results->emplace_back(device_.memory().allocate(bytes));
    accesses.push_back({{buffer.pointer(), bytes}, true});
    bases.push_back(base_address(device_, accesses.back().range));
  }
  schedule_.run(device_, std::move(bases), schedule_.allocate_arena(device_), accesses);
  return results;
}

}  // namespace pumice::graph
