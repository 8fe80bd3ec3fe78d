// The machine's devices, and an opened one: its memory, its stream and its kernels.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gpu/base/error.h"
#include "gpu/cache/autotune_cache.h"
#include "gpu/cache/kernel_cache.h"
#include "gpu/device/capabilities.h"
#include "gpu/device/tiers.h"
#include "gpu/memory/allocator.h"
#include "gpu/stream/stream.h"

namespace pumice::gpu {

struct Quirks;

struct DeviceList {
  std::vector<DeviceInfo> devices;  // the usable ones first, the best of them first of all
  int usable = 0;
  std::string problem;  // where none is usable: why, and what to install
};

// Asks the drivers once, and opens no device. A missing driver is a result, not an error.
const DeviceList& device_list();

class Device {
 public:
  static constexpr int kMaxDevices = 64;

  // The process's device of that number, opened at first use and kept until exit.
  static Device& get(int index);
  static Device* get_if_open(int index);

  // For the end of a process: drops the work that the open devices have not yet been given.
  static void abandon_all() noexcept;

  // Throws unless there is a usable device of that number.
  static void check_index(int index);

  // A private device, narrowed as PUMICE_LIMITS would. It shares no memory with any other, and
  // takes its tiers on trust.
  Device(int index, std::string_view limits);
  ~Device();
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  const DeviceInfo& info() const { return info_; }
  const Capabilities& capabilities() const { return info_.capabilities; }
  const Quirks& quirks() const;
  const vulkan::Context& context() const { return *context_; }

  // Ask this before choosing a kernel by one of these capabilities. See TierChecks.
  bool has(Tier tier) {
    return tiers_ ? tiers_->passes(tier) : capabilities().*kTiers[static_cast<size_t>(tier)].member;
  }

  // Runs the tier's self-test if it is due, before code generation reads it from capabilities().
  void settle(Tier tier) { has(tier); }

  // Throws Unsupported unless shaders can compute in `dtype`.
  void require(DType dtype) {
    if (real_of(dtype) == DType::kFloat16) settle(Tier::kFloat16);
    if (real_of(dtype) == DType::kFloat64 && !capabilities().float64) {
      fail<Unsupported>(info_.name, " cannot compute in float64");
    }
  }

  // Where shaders find a range. Throws unless it is all in this device's memory.
  uint64_t address_of(Range range) const;

  Stream& stream() { return stream_; }
  Allocator& memory() { return memory_; }
  Allocator& host_memory() { return host_memory_; }
  KernelCache& kernels() { return kernels_; }
  AutotuneCache& autotune_cache() { return autotune_cache_; }

 private:
  DeviceInfo info_;
  std::unique_ptr<vulkan::Context> context_;
  Stream stream_;
  Allocator memory_;
  Allocator host_memory_;
  KernelCache kernels_;
  AutotuneCache autotune_cache_;
  std::optional<TierChecks> tiers_;
};

}  // namespace pumice::gpu
