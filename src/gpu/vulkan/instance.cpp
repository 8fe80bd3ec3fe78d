#include "gpu/vulkan/instance.h"

#include <algorithm>
#include <atomic>
#include <iostream>
#include <string_view>

#include "gpu/base/error.h"
#include "gpu/base/settings.h"

namespace pumice::gpu::vulkan {
namespace {

std::atomic<int> validation_messages{0};

VKAPI_ATTR VkBool32 VKAPI_CALL on_message(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/,
                                          VkDebugUtilsMessageTypeFlagsEXT /*types*/,
                                          const VkDebugUtilsMessengerCallbackDataEXT* data,
                                          void* /*user*/) {
  std::cerr << "Vulkan validation: " << data->pMessage << '\n';
  ++validation_messages;
  return VK_FALSE;
}

void listen_to_validation(const Instance& instance) {
  const VkDebugUtilsMessengerCreateInfoEXT info{
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT |
                         VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
      .pfnUserCallback = on_message};
  VkDebugUtilsMessengerEXT messenger = VK_NULL_HANDLE;
  check(instance.call.CreateDebugUtilsMessengerEXT(instance.handle, &info, nullptr, &messenger),
        "attaching to the validation layer");
}

bool offers_extension(PFN_vkGetInstanceProcAddr find, std::string_view name) {
  const auto list = reinterpret_cast<PFN_vkEnumerateInstanceExtensionProperties>(
      find(nullptr, "vkEnumerateInstanceExtensionProperties"));
  const auto offered = enumerate<VkExtensionProperties>(
      "listing extensions", [&](auto count, auto items) { return list(nullptr, count, items); });
  return std::ranges::any_of(offered, [&](const auto& one) { return name == one.extensionName; });
}

Instance create_instance() {
  Instance instance;
  const auto find = instance.call.GetInstanceProcAddr = open_loader();
  if (find == nullptr) fail("the Vulkan loader is not installed");

  std::vector<const char*> layers;
  std::vector<const char*> extensions;
  VkInstanceCreateFlags flags = 0;
  if (settings().validate) {
    // Named here, a layer that does not load is an error. Named in the environment, it is skipped.
    layers.push_back("VK_LAYER_KHRONOS_validation");
    extensions.push_back(VK_EXT_DEBUG_UTILS_EXTENSION_NAME);
  }
  if (offers_extension(find, VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME)) {
    extensions.push_back(VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME);
    flags |= VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
  }
  // Until mid-2025, MoltenVK's default was to assume that no value is NaN or infinite.
  constexpr int32_t kNever = 0;
  const VkLayerSettingEXT fast_math{"MoltenVK", "MVK_CONFIG_FAST_MATH_ENABLED",
                                    VK_LAYER_SETTING_TYPE_INT32_EXT, 1, &kNever};
  const VkLayerSettingsCreateInfoEXT driver_settings{
      .sType = VK_STRUCTURE_TYPE_LAYER_SETTINGS_CREATE_INFO_EXT,
      .settingCount = 1,
      .pSettings = &fast_math};
  const bool takes_settings = offers_extension(find, VK_EXT_LAYER_SETTINGS_EXTENSION_NAME);
  if (takes_settings) extensions.push_back(VK_EXT_LAYER_SETTINGS_EXTENSION_NAME);
  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .pEngineName = "Pumice",
                                      .apiVersion = VK_API_VERSION_1_3};
  const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                  .pNext = takes_settings ? &driver_settings : nullptr,
                                  .flags = flags,
                                  .pApplicationInfo = &application,
                                  .enabledLayerCount = static_cast<uint32_t>(layers.size()),
                                  .ppEnabledLayerNames = layers.data(),
                                  .enabledExtensionCount = static_cast<uint32_t>(extensions.size()),
                                  .ppEnabledExtensionNames = extensions.data()};
  const auto create = reinterpret_cast<PFN_vkCreateInstance>(find(nullptr, "vkCreateInstance"));
  check(create(&info, nullptr, &instance.handle), "starting");
  instance.call.load(instance.handle);
  if (settings().validate) listen_to_validation(instance);
  return instance;
}

}  // namespace

const Instance& instance() {
  static const Instance created = create_instance();
  return created;
}

void throw_validation_errors() {
  if (validation_messages.load(std::memory_order_relaxed) == 0) return;
  fail("the Vulkan validation layer reported ", validation_messages.exchange(0),
       " problem(s); they are on standard error");
}

}  // namespace pumice::gpu::vulkan
