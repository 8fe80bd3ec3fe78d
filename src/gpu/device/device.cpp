#include "gpu/device/device.h"

#include <array>
#include <atomic>
#include <bit>
#include <limits>

#include "gpu/base/error.h"
#include "gpu/base/process.h"
#include "gpu/base/settings.h"
#include "gpu/compiler/shader_sources.h"
#include "gpu/device/device_filter.h"
#include "gpu/stream/chores.h"
#include "gpu/vulkan/block.h"
#include "gpu/vulkan/context.h"
#include "gpu/vulkan/pipeline.h"
#include "system/process.h"
#include "system/vulkan_loader.h"

namespace pumice::gpu {
namespace {

struct Machine {
  std::vector<vulkan::PhysicalDevice> physical;
  DeviceList list;
};

std::atomic<DeviceFilter> device_filter = nullptr;

// Devices that cannot be used stay, at the end.
void apply_filter(DeviceFilter filter, std::vector<vulkan::PhysicalDevice>& devices) {
  std::vector<DeviceInfo> usable;
  for (const vulkan::PhysicalDevice& device : devices) {
    if (device.info.unusable_because.empty()) usable.push_back(device.info);
  }
  std::vector<vulkan::PhysicalDevice> kept;
  for (const size_t place : filter(usable)) kept.push_back(devices.at(place));
  kept.insert(kept.end(), devices.begin() + std::ssize(usable), devices.end());
  devices = std::move(kept);
}

Machine examine_machine() {
  const Settings& configured = settings();
  watch_for_fork();
  Machine machine;
  std::string reasons;
  try {
    machine.physical = vulkan::find_physical_devices();
  } catch (const Error& error) {
    reasons = concat(": ", error.what());
  }
  try {
    if (const DeviceFilter filter = device_filter) apply_filter(filter, machine.physical);
  } catch (const Error& error) {
    return {.list = {.problem = error.what()}};
  }
  for (const vulkan::PhysicalDevice& physical : machine.physical) {
    DeviceInfo& info = machine.list.devices.emplace_back(physical.info);
    info.capabilities.restrict(configured.limits);
    if (info.unusable_because.empty()) {
      machine.list.usable = std::min(machine.list.usable + 1, Device::kMaxDevices);
    } else {
      reasons += concat("; ", info.name, " cannot be used, as ", info.unusable_because);
    }
  }
  if (machine.list.usable == 0) {
    machine.list.problem =
        concat("No usable Vulkan device", reasons, ". ", system::how_to_get_vulkan(),
               " `pumice doctor` shows what was found.");
  }
  return machine;
}

// Never destroyed, because tensors in other static objects may outlive this one.
const Machine& machine() {
  static const Machine& examined = *new Machine(examine_machine());
  return examined;
}

DeviceInfo narrowed_info(int index, std::string_view limits) {
  refuse_forked_child();
  Device::check_index(index);
  DeviceInfo info = device_list().devices[index];
  info.capabilities.restrict(limits);
  return info;
}

std::array<std::atomic<Device*>, Device::kMaxDevices> open_devices;

// No thread may be inside the driver, and no work queued, when the driver's own exit code runs.
void shut_down_devices() {
  for (Device* device : open_devices) {
    if (device != nullptr) device->stream().shut_down();
  }
}

// A driver may add exit code later than Pumice does, which then runs first. The destructors of a
// thread's own objects run before any of it.
struct FinishesWorkAtThreadExit {
  ~FinishesWorkAtThreadExit() {
    put_chores_on_hold();
    for (Device* device : open_devices) {
      try {
        if (device != nullptr) device->stream().wait(device->stream().last());
      } catch (...) {  // NOLINT(bugprone-empty-catch): the next wait throws it again
      }
    }
  }
};

// A measurement holds only for the device, the driver and the shaders that gave it.
std::string identity_of(const vulkan::Context& context, std::string_view limits) {
  size_t shaders = 0;
  for (const ShaderSource& shader : embedded_shaders()) {
    shaders = std::rotl(shaders, 1) ^ std::hash<std::string_view>()(shader.text);
  }
  const DeviceInfo& info = context.physical.info;
  return concat(vulkan::driver_identity(context), ' ', info.name, ' ',
                info.capabilities.subgroup_size, ' ', shaders, ' ', settings().check, ' ',
                settings().limits, ',', limits);
}

}  // namespace

void set_device_filter(DeviceFilter filter) { device_filter = filter; }

const DeviceList& device_list() { return machine().list; }

const Quirks& Device::quirks() const { return context_->physical.quirks; }

void Device::check_index(int index) {
  const DeviceList& found = device_list();
  if (found.usable == 0) fail(found.problem);
  if (index < 0 || index >= found.usable) {
    fail("invalid device ordinal: vulkan:", index, " does not exist, as there ",
         found.usable == 1 ? "is 1 device" : concat("are ", found.usable, " devices"));
  }
}

Device* Device::get_if_open(int index) {
  return index >= 0 && index < kMaxDevices ? open_devices[index].load() : nullptr;
}

Device& Device::get(int index) {
  if (Device* device = get_if_open(index)) return *device;
  refuse_forked_child();
  static std::mutex opening;
  std::unique_lock lock(opening);
  if (Device* device = get_if_open(index)) return *device;
  auto* device = new Device(index, "");
  device->tiers_.emplace(index, device->info_.capabilities, device->autotune_cache_);
  open_devices[index] = device;
  system::at_exit(shut_down_devices);
  if (system::kDriversExitAmongThreads) system::per_thread<FinishesWorkAtThreadExit>();
  lock.unlock();
  if (device->info().kind == DeviceKind::kSoftware) {
    warn(concat("vulkan:", index, " is ", device->info().name,
                ", a software device: it runs on the processor, and is slow"));
  }
  return *device;
}

void Device::abandon_all() noexcept {
  for (Device* device : open_devices) {
    if (device != nullptr) device->stream().abandon();
  }
}

Device::Device(int index, std::string_view limits)
    : info_(narrowed_info(index, limits)),
      context_(std::make_unique<vulkan::Context>(machine().physical[index], capabilities())),
      stream_(*context_, capabilities()),
      memory_(*context_, stream_, Allocator::Memory::kDevice, capabilities().memory_bytes),
      host_memory_(*context_, stream_, Allocator::Memory::kHost,
                   std::numeric_limits<int64_t>::max() / 2),
      kernels_(*context_, capabilities(), stream_.faults()),
      autotune_cache_({settings().cache_dir, settings().cache_bytes},
                      identity_of(*context_, limits)) {}

Device::~Device() { stream_.shut_down(); }

uint64_t Device::address_of(Range range) const {
  return vulkan::Block::address_of(range, *context_);
}

}  // namespace pumice::gpu
