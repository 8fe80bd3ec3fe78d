// Makes Vulkan calls fail, as controls.h asks.
#pragma once

#include <cstring>
#include <tuple>

#include "layer.h"

namespace pumice::simulator {

// VK_SUCCESS if this call is to go ahead.
VkResult injected_failure(std::string_view function);

template <class Function, class Handle, class... Arguments>
VkResult call_or_fail(std::string_view name, Function Beneath::* function, Handle handle,
                      Arguments... arguments) {
  const VkResult failure = injected_failure(name);
  if (failure == VK_SUCCESS) return (beneath(handle).*function)(handle, arguments...);
  // The specification leaves the outputs of a failed call undefined, except for pipelines.
  if constexpr (sizeof...(arguments) > 0) {
    const auto last = std::get<sizeof...(arguments) - 1>(std::tuple(arguments...));
    if constexpr (std::is_pointer_v<std::remove_pointer_t<decltype(last)>>) {
      std::memset(static_cast<void*>(last), name == "vkCreateComputePipelines" ? 0 : 0xA5,
                  sizeof(void*));
    }
  }
  return failure;
}

#define SIMULATOR_CALL_OR_FAIL(name, ...) call_or_fail("vk" #name, &Beneath::name, __VA_ARGS__)

}  // namespace pumice::simulator
