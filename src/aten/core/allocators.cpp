#include "aten/core/allocators.h"

#include <ATen/core/CachingHostAllocator.h>
#include <c10/core/CachingDeviceAllocator.h>

#include "aten/core/autograd_engine.h"
#include "aten/core/devices.h"
#include "aten/core/errors.h"

namespace pumice::aten {
namespace {

gpu::Pointer pointer_from(const void* data) {
  return gpu::Pointer::from_bits(reinterpret_cast<uintptr_t>(data));
}

std::unique_ptr<gpu::Buffer> allocate_from(gpu::Allocator& allocator, size_t bytes) {
  return with_torch_errors([&] {
    return std::make_unique<gpu::Buffer>(allocator.allocate(static_cast<int64_t>(bytes)));
  });
}

void delete_buffer(void* buffer) { delete static_cast<gpu::Buffer*>(buffer); }

c10::DataPtr allocate_on(int index, size_t bytes) {
  // Nothing announces a backward pass, but its caller first makes a gradient to start from.
  own_backward_faults();
  std::unique_ptr<gpu::Buffer> buffer = allocate_from(device_at(index).memory(), bytes);
  void* data = reinterpret_cast<void*>(buffer->pointer().bits());
  const c10::Device device(c10::DeviceType::PrivateUse1, static_cast<c10::DeviceIndex>(index));
  return {data, buffer.release(), delete_buffer, device};
}

void copy_bytes(int index, const void* from, void* to, size_t bytes) {
  if (bytes == 0) return;
  const gpu::Range range{pointer_from(from), static_cast<int64_t>(bytes)};
  with_torch_errors([&] { device_at(index).stream().copy(range, pointer_from(to)); });
}

template <class Visit>
void for_each_open_device(Visit visit) {
  for (int index = 0; index < gpu::Device::kMaxDevices; ++index) {
    if (gpu::Device* device = gpu::Device::get_if_open(index)) visit(*device);
  }
}

c10::CachingAllocator::Stat stat_of(const gpu::Counter& counter) {
  return {counter.current, counter.peak, counter.added, counter.removed};
}

void report(const gpu::Counter& counter, c10::CachingAllocator::StatArray& stats) {
  stats[static_cast<size_t>(c10::CachingAllocator::StatType::AGGREGATE)] = stat_of(counter);
}

class DeviceAllocator final : public c10::DeviceAllocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    return allocate_on(current_device_index(), bytes);
  }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    copy_bytes(current_device_index(), from, to, bytes);
  }

  bool initialized() override { return true; }

  void emptyCache(c10::MempoolId_t /*pool*/) override {
    for_each_open_device(
        [](gpu::Device& device) { with_torch_errors([&] { device.memory().release_cache(); }); });
    at::getHostAllocator(c10::DeviceType::PrivateUse1)->empty_cache();
  }

  // With one stream a device, memory is never in use on another.
  void recordStream(const c10::DataPtr& /*data*/, c10::Stream /*stream*/) override {}

  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex index) override {
    const gpu::MemoryStats ours = device_at(index).memory().stats();
    c10::CachingDeviceAllocator::DeviceStats stats;
    report(ours.buffers, stats.allocation);
    report(ours.buffers, stats.active);
    report(ours.buffer_bytes, stats.allocated_bytes);
    report(ours.buffer_bytes, stats.active_bytes);
    report(ours.blocks, stats.segment);
    report(ours.block_bytes, stats.reserved_bytes);
    stats.num_alloc_retries = ours.retries;
    stats.num_ooms = ours.failures;
    stats.num_device_alloc = ours.blocks.added;
    stats.num_device_free = ours.blocks.removed;
    return stats;
  }

  void resetAccumulatedStats(c10::DeviceIndex index) override {
    device_at(index).memory().reset_totals();
  }

  void resetPeakStats(c10::DeviceIndex index) override { device_at(index).memory().reset_peaks(); }

  std::pair<size_t, size_t> getMemoryInfo(c10::DeviceIndex index) override {
    gpu::Device& device = device_at(index);
    return {with_torch_errors([&] { return device.memory().free_bytes(); }),
            device.capabilities().memory_bytes};
  }
};

// Vulkan pins memory for one device: the current one. To any other it is ordinary host memory.
class PinnedAllocator final : public at::HostAllocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    std::unique_ptr<gpu::Buffer> buffer =
        allocate_from(device_at(current_device_index()).host_memory(), bytes);
    void* data = buffer->mapped();
    return {data, buffer.release(), delete_buffer, c10::DeviceType::CPU};
  }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

  // Freed memory waits for all queued work in any case.
  bool record_event(void* data, void* /*context*/, c10::Stream /*stream*/) override {
    return is_pinned(data);
  }

  void empty_cache() override {
    for_each_open_device([](gpu::Device& device) {
      with_torch_errors([&] { device.host_memory().release_cache(); });
    });
  }

  at::HostStats get_stats() override {
    const gpu::MemoryStats ours = device_at(-1).host_memory().stats();
    at::HostStats stats;
    stats.active_requests = stat_of(ours.buffers);
    stats.active_bytes = stat_of(ours.buffer_bytes);
    stats.allocations = stat_of(ours.blocks);
    stats.allocated_bytes = stat_of(ours.block_bytes);
    stats.num_host_alloc = ours.blocks.added;
    stats.num_host_free = ours.blocks.removed;
    return stats;
  }

  void reset_accumulated_stats() override { device_at(-1).host_memory().reset_totals(); }
  void reset_peak_stats() override { device_at(-1).host_memory().reset_peaks(); }
};

PinnedAllocator* host_allocator() {
  static auto* const allocator = new PinnedAllocator;
  return allocator;
}

const at::HostAllocatorRegistry<c10::DeviceType::PrivateUse1> registration(host_allocator());

REGISTER_ALLOCATOR(c10::DeviceType::PrivateUse1, device_allocator())

}  // namespace

c10::Allocator* device_allocator() {
  static auto* const allocator = new DeviceAllocator;
  return allocator;
}

c10::Allocator* pinned_allocator() { return host_allocator(); }

bool is_pinned(const void* host) {
  bool found = false;
  for_each_open_device(
      [&](gpu::Device& device) { found |= device.host_memory().find_mapped(host).has_value(); });
  return found;
}

void resize_storage(c10::StorageImpl& storage, size_t bytes) {
  TORCH_CHECK(storage.resizable(), "Trying to resize storage that is not resizable");
  const int index = static_cast<unsigned char>(storage.device().index());
  c10::DataPtr data = allocate_on(index, bytes);
  copy_bytes(index, storage.data(), data.get(), std::min(bytes, storage.nbytes()));
  storage.set_data_ptr_noswap(std::move(data));
  storage.set_nbytes(bytes);
}

}  // namespace pumice::aten
