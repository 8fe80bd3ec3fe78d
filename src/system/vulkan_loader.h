// Where each system keeps Vulkan.
#pragma once

namespace pumice::system {

// The loader's function of that name, or null if there is no loader. It stays loaded.
void* find_in_vulkan_loader(const char* function);

// What a user installs to get a loader and a driver.
const char* how_to_get_vulkan();

}  // namespace pumice::system
