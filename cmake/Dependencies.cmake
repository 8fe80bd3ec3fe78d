# Native dependencies: from the system or CMAKE_PREFIX_PATH, and otherwise from pinned sources.
include(FetchContent)

find_package(Threads REQUIRED)

function(fetch name repository tag)
  message(STATUS "${name} was not found, or is too old: fetching ${repository} ${tag}")
  FetchContent_Declare(${name} URL https://github.com/${repository}/archive/refs/tags/${tag}.tar.gz
                       SYSTEM DOWNLOAD_EXTRACT_TIMESTAMP ON)
  FetchContent_MakeAvailable(${name})
endfunction()

find_package(glslang 16 CONFIG QUIET)
if(NOT glslang_FOUND)
  set(ENABLE_OPT OFF)
  set(ENABLE_HLSL OFF)
  set(ENABLE_GLSLANG_BINARIES OFF)
  fetch(glslang KhronosGroup/glslang 16.0.0)
endif()

add_library(pumice_vulkan_headers INTERFACE)

find_package(VulkanHeaders 1.4.313 CONFIG QUIET)
if(NOT VulkanHeaders_FOUND)
  fetch(VulkanHeaders KhronosGroup/Vulkan-Headers vulkan-sdk-1.4.341.0)
endif()
target_link_libraries(pumice_vulkan_headers INTERFACE Vulkan::Headers)

find_path(VMA_INCLUDE_DIR vk_mem_alloc.h PATH_SUFFIXES vma)
if(VMA_INCLUDE_DIR)
  target_include_directories(pumice_vulkan_headers SYSTEM INTERFACE ${VMA_INCLUDE_DIR})
else()
  fetch(VulkanMemoryAllocator GPUOpen-LibrariesAndSDKs/VulkanMemoryAllocator v3.3.0)
  target_link_libraries(pumice_vulkan_headers INTERFACE GPUOpen::VulkanMemoryAllocator)
endif()

find_package(nlohmann_json 3.11 CONFIG QUIET)
if(NOT nlohmann_json_FOUND)
  fetch(nlohmann_json nlohmann/json v3.12.0)
endif()

find_package(CLI11 2.1 CONFIG QUIET)
if(NOT CLI11_FOUND)
  fetch(CLI11 CLIUtils/CLI11 v2.5.0)
endif()

if(PUMICE_TESTS)
  find_package(GTest CONFIG QUIET)
  if(NOT GTest_FOUND)
    set(INSTALL_GTEST OFF)
    fetch(GTest google/googletest v1.17.0)
  endif()
endif()
