#include "gpu/vulkan/physical_device.h"

#include <algorithm>
#include <span>
#include <string_view>
#include <tuple>

#include "gpu/base/error.h"
#include "gpu/stream/command.h"
#include "gpu/vulkan/instance.h"

namespace pumice::gpu::vulkan {
namespace {

// Used where the driver does not say: a mid-range GPU, or a small processor.
constexpr int64_t kAssumedComputeUnits = 32;
constexpr int64_t kAssumedSoftwareUnits = 4;

// The size that kernels are tuned for, and so the usual one on a device that has several.
constexpr uint32_t kUsualSubgroupSize = 32;

// Mesa 22 cuts long loops short, and 26 does not. Those between have not been tried.
constexpr uint32_t kOldestLavapipe = 26;

// lavapipe offers cooperative matrices whatever its subgroups, but they need this many lanes.
constexpr int64_t kLavapipeMatrixLanes = 8;

// The extension's header is provisional, but a device that offers it requires it.
constexpr const char* kPortabilitySubset = "VK_KHR_portability_subset";

template <class Head, class Next>
void prepend(Head& head, Next& next) {
  next.pNext = head.pNext;
  head.pNext = &next;
}

class Extensions {
 public:
  explicit Extensions(VkPhysicalDevice device)
      : offered_(enumerate<VkExtensionProperties>("listing extensions", [&](auto count,
                                                                            auto items) {
          return instance().call.EnumerateDeviceExtensionProperties(device, nullptr, count, items);
        })) {}

  bool has(std::string_view name) const {
    return std::ranges::any_of(offered_,
                               [&](const auto& one) { return name == one.extensionName; });
  }

 private:
  std::vector<VkExtensionProperties> offered_;
};

struct Properties {
  VkPhysicalDeviceVulkan11Properties v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES};
  VkPhysicalDeviceVulkan12Properties v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  VkPhysicalDeviceVulkan13Properties v13{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES};
  VkPhysicalDeviceShaderSMBuiltinsPropertiesNV multiprocessors{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
  VkPhysicalDeviceShaderCoreProperties2AMD cores{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD};
  VkPhysicalDeviceCooperativeMatrixPropertiesKHR matrix{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_PROPERTIES_KHR};
};

Properties query_properties(const PhysicalDevice& device, const Extensions& extensions) {
  Properties found;
  VkPhysicalDeviceProperties2 head{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  prepend(head, found.v11);
  prepend(head, found.v12);
  if (device.has_vulkan13()) prepend(head, found.v13);
  if (extensions.has(VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) prepend(head, found.multiprocessors);
  if (extensions.has(VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME)) prepend(head, found.cores);
  if (extensions.has(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME)) prepend(head, found.matrix);
  instance().call.GetPhysicalDeviceProperties2(device.handle, &head);
  return found;
}

DeviceKind kind_of(VkPhysicalDeviceType type) {
  switch (type) {
    case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU:
      return DeviceKind::kDiscrete;
    case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU:
      return DeviceKind::kIntegrated;
    case VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU:
      return DeviceKind::kVirtual;
    case VK_PHYSICAL_DEVICE_TYPE_CPU:
      return DeviceKind::kSoftware;
    default:
      return DeviceKind::kOther;
  }
}

void find_memory(PhysicalDevice& device, const Properties& properties) {
  VkPhysicalDeviceMemoryProperties memory{};
  instance().call.GetPhysicalDeviceMemoryProperties(device.handle, &memory);
  const std::span heaps(memory.memoryHeaps, memory.memoryHeapCount);
  const auto own = std::ranges::max_element(heaps, {}, [](const VkMemoryHeap& heap) {
    return std::pair((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0, heap.size);
  });
  Capabilities& can = device.info.capabilities;
  can.memory_bytes = static_cast<int64_t>(own->size);
  device.tensor_heaps = 1U << (own - heaps.begin());
  if (device.info.kind == DeviceKind::kIntegrated) {
    // Its heaps are all the same memory.
    device.tensor_heaps = (1U << heaps.size()) - 1;
    can.memory_bytes = 0;
    for (const VkMemoryHeap& heap : heaps) can.memory_bytes += static_cast<int64_t>(heap.size);
    can.unified_memory = std::ranges::any_of(std::span(memory.memoryTypes, memory.memoryTypeCount),
                                             [&](const VkMemoryType& type) {
                                               return type.heapIndex == own - heaps.begin() &&
                                                      (type.propertyFlags & kMappable) == kMappable;
                                             });
  }
  VkDeviceSize limit = (VkDeviceSize{1} << Pointer::kOffsetBits) - 1;
  if (device.has_vulkan13()) limit = std::min(limit, properties.v13.maxBufferSize);
  device.max_buffer_bytes = static_cast<int64_t>(limit);
  device.promised_block_bytes =
      static_cast<int64_t>(std::min(limit, properties.v11.maxMemoryAllocationSize));
  can.buffer_bytes = device.promised_block_bytes;
}

// Returns whether any family computes. One that cannot draw is better, since NVIDIA's driver gives
// its workgroups half as much shared memory again.
bool choose_queue(PhysicalDevice& device) {
  const auto families = enumerate<VkQueueFamilyProperties>("", [&](auto count, auto items) {
    instance().call.GetPhysicalDeviceQueueFamilyProperties(device.handle, count, items);
    return VK_SUCCESS;
  });
  const auto family = std::ranges::max_element(families, {}, [](const auto& one) {
    return std::tuple((one.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0, one.timestampValidBits > 0,
                      (one.queueFlags & VK_QUEUE_GRAPHICS_BIT) == 0);
  });
  if (family == families.end() || (family->queueFlags & VK_QUEUE_COMPUTE_BIT) == 0) return false;
  device.queue_family = static_cast<uint32_t>(family - families.begin());
  device.timestamp_bits = family->timestampValidBits;
  device.info.capabilities.timestamps = family->timestampValidBits > 0;
  return true;
}

// Enables what every kernel needs. Returns the names of what is missing.
std::string enable_required(const Features& offered, Features& enabled) {
  std::string missing;
  const auto require = [&](VkBool32 is_offered, VkBool32& is_enabled, const char* name) {
    is_enabled = is_offered;
    if (is_offered == VK_FALSE) missing += concat(missing.empty() ? "" : ", ", name);
  };
#define PUMICE_REQUIRE(group, name) require(offered.group.name, enabled.group.name, #name)
  PUMICE_REQUIRE(core.features, shaderInt64);
  PUMICE_REQUIRE(v11, storageBuffer16BitAccess);
  PUMICE_REQUIRE(v12, storageBuffer8BitAccess);
  PUMICE_REQUIRE(v12, bufferDeviceAddress);
  PUMICE_REQUIRE(v12, timelineSemaphore);
#undef PUMICE_REQUIRE
  return missing;
}

void enable_optional(const Features& offered, Features& enabled) {
  enabled.core.features.shaderFloat64 = offered.core.features.shaderFloat64;
  enabled.core.features.shaderInt16 = offered.core.features.shaderInt16;
  enabled.v12.shaderBufferInt64Atomics = offered.v12.shaderBufferInt64Atomics;
  enabled.atomics.shaderBufferFloat32AtomicAdd = offered.atomics.shaderBufferFloat32AtomicAdd;
  enabled.v12.shaderFloat16 = offered.v12.shaderFloat16;
  enabled.v12.shaderInt8 = offered.v12.shaderInt8;
  // The memory model alone would forbid atomics between workgroups.
  enabled.v12.vulkanMemoryModel = offered.v12.vulkanMemoryModelDeviceScope;
  enabled.v12.vulkanMemoryModelDeviceScope = offered.v12.vulkanMemoryModelDeviceScope;
  enabled.v13.subgroupSizeControl = offered.v13.subgroupSizeControl;
  enabled.v13.computeFullSubgroups = offered.v13.computeFullSubgroups;
  enabled.v13.maintenance4 = offered.v13.maintenance4;
  enabled.v13.shaderIntegerDotProduct = offered.v13.shaderIntegerDotProduct;
  enabled.matrix.cooperativeMatrix = offered.matrix.cooperativeMatrix;
  enabled.bfloat16 = offered.bfloat16;
  enabled.statistics.pipelineExecutableInfo = offered.statistics.pipelineExecutableInfo;
  enabled.mixed_dot.float16_into_float32 = offered.mixed_dot.float16_into_float32;
}

void find_limits(PhysicalDevice& device, const Properties& properties) {
  Capabilities& can = device.info.capabilities;
  const VkPhysicalDeviceLimits& limits = device.properties.limits;
  can.threads = std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]);
  can.groups = limits.maxComputeWorkGroupCount[0];
  can.shared_bytes = limits.maxComputeSharedMemorySize;
  can.push_constant_bytes = std::min<int64_t>(limits.maxPushConstantsSize, kMaxPushBytes);
  can.compute_units =
      std::max(properties.multiprocessors.shaderSMCount, properties.cores.activeComputeUnitCount);
  device.guesses_compute_units = can.compute_units == 0;
  if (device.guesses_compute_units) {
    const bool is_software = device.info.kind == DeviceKind::kSoftware;
    can.compute_units = is_software ? kAssumedSoftwareUnits : kAssumedComputeUnits;
  }
}

void find_float_controls(PhysicalDevice& device, const VkPhysicalDeviceVulkan12Properties& v12) {
  Capabilities& can = device.info.capabilities;
  can.float64 = device.features.core.features.shaderFloat64 != VK_FALSE;
  FloatControls& plain = device.plain_controls;
  plain.float32.special_values = v12.shaderSignedZeroInfNanPreserveFloat32 != VK_FALSE;
  plain.float64.special_values = v12.shaderSignedZeroInfNanPreserveFloat64 != VK_FALSE;

  // Whether a mode can be had for float16. A device may then want float64, or both other widths, to
  // have it too.
  FloatControls& wanted = device.float16_controls = plain;
  const auto request = [&](bool FloatModes::* mode, VkShaderFloatControlsIndependence independence,
                           VkBool32 for_float16, VkBool32 for_float32, VkBool32 for_float64) {
    const bool ties_float32 = independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE;
    const bool ties_float64 = independence != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL;
    if (for_float16 == VK_FALSE || (ties_float32 && for_float32 == VK_FALSE) ||
        (ties_float64 && can.float64 && for_float64 == VK_FALSE)) {
      return false;
    }
    wanted.float16.*mode = true;
    wanted.float32.*mode = ties_float32;
    wanted.float64.*mode = ties_float64;
    return true;
  };
  wanted.float16.special_values = true;
  can.float16 =
      device.features.v12.shaderFloat16 != VK_FALSE &&
      v12.shaderSignedZeroInfNanPreserveFloat16 != VK_FALSE &&
      request(&FloatModes::rounding, v12.roundingModeIndependence, v12.shaderRoundingModeRTEFloat16,
              v12.shaderRoundingModeRTEFloat32, v12.shaderRoundingModeRTEFloat64);
  can.float16_denormals =
      can.float16 && request(&FloatModes::denormals, v12.denormBehaviorIndependence,
                             v12.shaderDenormPreserveFloat16, v12.shaderDenormPreserveFloat32,
                             v12.shaderDenormPreserveFloat64);
  can.float16_dot = can.float16 && device.features.mixed_dot.float16_into_float32 != VK_FALSE;
}

// Every Vulkan 1.3 driver has the operation, but some only emulate it.
void find_int8_dot(PhysicalDevice& device, const Properties& properties) {
  device.info.capabilities.int8_dot =
      device.features.v13.shaderIntegerDotProduct != VK_FALSE &&
      (properties.v13.integerDotProduct4x8BitPackedSignedAccelerated != VK_FALSE ||
       device.quirks.is_software);
}

void find_atomics(PhysicalDevice& device) {
  Capabilities& can = device.info.capabilities;
  can.float_atomics = device.features.atomics.shaderBufferFloat32AtomicAdd != VK_FALSE;
  can.int64_atomics = device.features.v12.shaderBufferInt64Atomics != VK_FALSE;
}

void find_subgroups(PhysicalDevice& device, const Properties& properties) {
  constexpr VkSubgroupFeatureFlags kNeeded =
      VK_SUBGROUP_FEATURE_BASIC_BIT | VK_SUBGROUP_FEATURE_VOTE_BIT |
      VK_SUBGROUP_FEATURE_ARITHMETIC_BIT | VK_SUBGROUP_FEATURE_BALLOT_BIT |
      VK_SUBGROUP_FEATURE_SHUFFLE_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_RELATIVE_BIT;
  Capabilities& can = device.info.capabilities;
  can.subgroup_size = properties.v11.subgroupSize;
  device.sets_subgroup_size =
      device.features.v13.subgroupSizeControl != VK_FALSE &&
      (properties.v13.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
  const VkPhysicalDeviceVulkan13Properties& v13 = properties.v13;
  if (device.sets_subgroup_size && device.quirks.prefers_narrow_subgroups) {
    can.subgroup_size = v13.minSubgroupSize;
  } else if (device.sets_subgroup_size && can.subgroup_size > kUsualSubgroupSize) {
    can.subgroup_size = std::max(v13.minSubgroupSize, kUsualSubgroupSize);
  }
  can.max_subgroup_size = device.sets_subgroup_size ? v13.maxSubgroupSize : can.subgroup_size;
  // SPIR-V 1.6 lets a driver choose any size, unless it is told one. Earlier versions do not.
  if (device.has_vulkan13() &&
      (device.sets_subgroup_size || v13.minSubgroupSize == v13.maxSubgroupSize)) {
    device.target = Target::kVulkan13;
  }
  can.subgroups = device.features.v13.computeFullSubgroups != VK_FALSE &&
                  (properties.v11.subgroupSupportedOperations & kNeeded) == kNeeded;
  if (can.subgroups && device.sets_subgroup_size) {
    can.threads =
        std::min(can.threads, can.subgroup_size * properties.v13.maxComputeWorkgroupSubgroups);
  }
}

DriverIdentity identify(const PhysicalDevice& device, const Properties& properties,
                        const Extensions& extensions) {
  const uint32_t usual = properties.v11.subgroupSize;
  return {.name = device.properties.deviceName,
          .vendor = device.properties.vendorID,
          .driver = static_cast<uint32_t>(properties.v12.driverID),
          .driver_version = device.properties.driverVersion,
          .min_subgroup_size = device.has_vulkan13() ? properties.v13.minSubgroupSize : usual,
          .has_float8 = extensions.has("VK_EXT_shader_float8")};
}

void find_budget(PhysicalDevice& device) {
  Capabilities& can = device.info.capabilities;
  can.registers = device.quirks.registers;
  can.thread_shared_bytes = device.quirks.thread_shared_bytes;
}

// The largest shape that multiplies `type` and sums in float32, or int8 in int32.
std::optional<MatrixShape> find_matrix_shape(VkPhysicalDevice device, VkComponentTypeKHR type) {
  const bool is_int8 = type == VK_COMPONENT_TYPE_SINT8_KHR;
  const VkComponentTypeKHR sums =
      is_int8 ? VK_COMPONENT_TYPE_SINT32_KHR : VK_COMPONENT_TYPE_FLOAT32_KHR;
  const auto shapes = enumerate<VkCooperativeMatrixPropertiesKHR>(
      "listing matrix shapes",
      [&](auto count, auto items) {
        return instance().call.GetPhysicalDeviceCooperativeMatrixPropertiesKHR(device, count,
                                                                               items);
      },
      {VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR});
  const auto divides_tiles = [](uint32_t side) { return side == 8 || side == 16; };
  std::optional<MatrixShape> best;
  for (const VkCooperativeMatrixPropertiesKHR& shape : shapes) {
    const bool fits = shape.scope == VK_SCOPE_SUBGROUP_KHR && shape.AType == type &&
                      shape.BType == type && shape.CType == sums && shape.ResultType == sums &&
                      shape.saturatingAccumulation == VK_FALSE && divides_tiles(shape.MSize) &&
                      divides_tiles(shape.NSize) &&
                      (divides_tiles(shape.KSize) || (is_int8 && shape.KSize == 32));
    const int64_t volume = int64_t{shape.MSize} * shape.NSize * shape.KSize;
    if (fits && (!best || volume > best->m * best->n * best->k)) {
      best = MatrixShape{shape.MSize, shape.NSize, shape.KSize};
    }
  }
  return best;
}

void find_matrix_units(PhysicalDevice& device, const Properties& properties) {
  Capabilities& can = device.info.capabilities;
  const Features& has = device.features;
  if (properties.v12.driverID == VK_DRIVER_ID_MESA_LLVMPIPE &&
      can.subgroup_size != kLavapipeMatrixLanes) {
    return;
  }
  can.cooperative_matrix =
      can.subgroups && has.matrix.cooperativeMatrix != VK_FALSE &&
      has.v12.vulkanMemoryModel != VK_FALSE && has.v12.shaderFloat16 != VK_FALSE &&
      (properties.matrix.cooperativeMatrixSupportedStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
  if (!can.cooperative_matrix) return;
  can.float16_matrix = find_matrix_shape(device.handle, VK_COMPONENT_TYPE_FLOAT16_KHR);
  if (has.bfloat16.shaderBFloat16CooperativeMatrix != VK_FALSE) {
    can.bfloat16_matrix = find_matrix_shape(device.handle, VK_COMPONENT_TYPE_BFLOAT16_KHR);
  }
  can.int8_matrix = find_matrix_shape(device.handle, VK_COMPONENT_TYPE_SINT8_KHR);
  can.int8_matrices = can.int8_matrix && has.v12.shaderInt8 != VK_FALSE;
}

void choose_extensions(PhysicalDevice& device, const Extensions& offered) {
  for (const char* name :
       {kPortabilitySubset, VK_EXT_MEMORY_BUDGET_EXTENSION_NAME,
        VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME,
        VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME, kMixedDotExtension}) {
    if (offered.has(name)) device.extensions.push_back(name);
  }
  if (!device.has_vulkan13() || !offered.has(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME)) return;
  for (const char* name :
       {VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME, VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME}) {
    if (offered.has(name)) device.extensions.push_back(name);
  }
}

PhysicalDevice describe(VkPhysicalDevice handle) {
  PhysicalDevice device{.handle = handle};
  DeviceInfo& info = device.info;
  instance().call.GetPhysicalDeviceProperties(handle, &device.properties);
  const uint32_t version = device.properties.apiVersion;
  info.name = device.properties.deviceName;
  info.kind = kind_of(device.properties.deviceType);
  info.vulkan_version = concat(VK_API_VERSION_MAJOR(version), '.', VK_API_VERSION_MINOR(version),
                               '.', VK_API_VERSION_PATCH(version));
  if (version < VK_API_VERSION_1_2) {
    info.unusable_because = concat("it has Vulkan ", info.vulkan_version, ", and 1.2 is needed");
    return device;
  }

  const Extensions extensions(handle);
  const Properties properties = query_properties(device, extensions);
  info.driver = concat(properties.v12.driverName, ' ', properties.v12.driverInfo);
  device.quirks = find_quirks(identify(device, properties, extensions));
  choose_extensions(device, extensions);
  Features offered;
  instance().call.GetPhysicalDeviceFeatures2(handle, device.link(offered));
  if (const std::string missing = enable_required(offered, device.features); !missing.empty()) {
    info.unusable_because = concat("it lacks ", missing);
  } else if (!choose_queue(device)) {
    info.unusable_because = "it has no compute queue";
  } else if (properties.v12.driverID == VK_DRIVER_ID_MESA_LLVMPIPE &&
             VK_API_VERSION_MAJOR(device.properties.driverVersion) < kOldestLavapipe) {
    info.unusable_because = concat("its driver is ", info.driver, ", and lavapipe before Mesa ",
                                   kOldestLavapipe, " may silently end a loop after 65,535 rounds");
  }
  enable_optional(offered, device.features);
  find_memory(device, properties);
  find_limits(device, properties);
  find_float_controls(device, properties.v12);
  find_int8_dot(device, properties);
  find_atomics(device);
  find_subgroups(device, properties);
  find_budget(device);
  find_matrix_units(device, properties);
  return device;
}

}  // namespace

bool PhysicalDevice::enables(std::string_view extension) const {
  return std::ranges::any_of(extensions, [&](const char* one) { return extension == one; });
}

VkPhysicalDeviceFeatures2* PhysicalDevice::link(Features& chained) const {
  chained.core.pNext = nullptr;
  prepend(chained.core, chained.v11);
  prepend(chained.core, chained.v12);
  if (has_vulkan13()) prepend(chained.core, chained.v13);
  if (enables(VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME)) prepend(chained.core, chained.atomics);
  if (enables(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME)) prepend(chained.core, chained.matrix);
  if (enables(VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME)) prepend(chained.core, chained.bfloat16);
  if (enables(VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME)) {
    prepend(chained.core, chained.statistics);
  }
  if (enables(kMixedDotExtension)) prepend(chained.core, chained.mixed_dot);
  return &chained.core;
}

std::vector<PhysicalDevice> find_physical_devices() {
  const auto handles = enumerate<VkPhysicalDevice>("listing devices", [](auto count, auto items) {
    return instance().call.EnumeratePhysicalDevices(instance().handle, count, items);
  });
  std::vector<PhysicalDevice> devices(handles.size());
  std::ranges::transform(handles, devices.begin(), describe);
  std::ranges::stable_sort(devices, {}, [](const PhysicalDevice& device) {
    const DeviceInfo& info = device.info;
    return std::tuple(!info.unusable_because.empty(), info.kind, -info.capabilities.memory_bytes);
  });
  return devices;
}

}  // namespace pumice::gpu::vulkan
