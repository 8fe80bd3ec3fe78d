#include "aten/core/captured_graph.h"

#include <atomic>
#include <fstream>
#include <map>

#include "aten/core/autograd_engine.h"
#include "aten/core/capture.h"
#include "aten/core/devices.h"
#include "aten/core/errors.h"
#include "gpu/memory/memory_pool.h"
#include "system/paths.h"

namespace pumice::aten {
namespace {

// A pool lasts for as long as a graph has it.
std::shared_ptr<gpu::MemoryPool> pool_named(PoolId id) {
  static std::mutex& mutex = *new std::mutex;
  static auto& pools = *new std::map<PoolId, std::weak_ptr<gpu::MemoryPool>>;
  const std::lock_guard lock(mutex);
  std::erase_if(pools, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<gpu::MemoryPool> pool = pools[id].lock();
  if (!pool) pools[id] = pool = std::make_shared<gpu::MemoryPool>();
  return pool;
}

}  // namespace

PoolId new_pool_id() {
  static std::atomic<uint64_t> made = 0;
  return {++made, 0};
}

bool is_capturing(int index) { return Capture::on(index) != nullptr; }

void CapturedGraph::begin(PoolId pool) {
  if (capture_) fail("this graph already has a capture; reset() it before another");
  // The work of autograd's threads would otherwise run instead of being captured.
  if (!own_backward_faults()) {
    fail("a thread must have used the device before the profiler started, to capture under it");
  }
  if (pool == PoolId()) pool = new_pool_id();
  auto capture = std::make_shared<Capture>(current_device_index(), pool_named(pool));
  capture->begin();
  capture_ = std::move(capture);
  pool_ = pool;
  is_open_ = true;
}

void CapturedGraph::end() {
  if (!std::exchange(is_open_, false)) fail("this graph is not being captured");
  capture_->rewind_generators();
  with_torch_errors([&] { capture_->end(); });
}

Capture& CapturedGraph::finished(const char* deed) const {
  if (!capture_ || is_open_) fail("a graph must be captured, to the end, before ", deed);
  return *capture_;
}

void CapturedGraph::replay() const {
  const Capture& capture = finished("it is replayed");
  capture.check();
  capture.advance_generators();
  with_torch_errors([&] { capture.replay(); });
}

void CapturedGraph::reset() {
  if (std::exchange(is_open_, false)) capture_->cancel();
  capture_.reset();
}

PoolId CapturedGraph::pool() const {
  finished("it has a pool");
  return pool_;
}

void CapturedGraph::dump(const std::string& path) const {
  const std::string text = finished("it is written").describe();
  if (!(std::ofstream(system::path_of(path)) << text << std::flush)) fail("cannot write ", path);
}

}  // namespace pumice::aten
