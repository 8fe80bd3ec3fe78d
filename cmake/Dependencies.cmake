# Native dependencies: from the system or CMAKE_PREFIX_PATH, else through a conda client on the PATH,
# else from pinned sources. Releases take only those, with FETCHCONTENT_TRY_FIND_PACKAGE_MODE=NEVER.
include(FetchContent)

find_package(Threads REQUIRED)

set(conda_prefix ${PROJECT_BINARY_DIR}/conda)
set(conda_packages glslang=16 libvulkan-headers vulkan-memory-allocator nlohmann_json cli11 zlib)
if(PUMICE_TESTS)
  list(APPEND conda_packages gtest)
endif()
if(SKBUILD AND LINUX)
  list(APPEND conda_packages patchelf)
endif()
# CMake searches here last, so what the system has is still preferred.
list(APPEND CMAKE_SYSTEM_PREFIX_PATH ${conda_prefix})

# Fills conda_prefix, at the first call. Its libraries are this machine's, and on Windows are DLLs.
function(ask_conda)
  find_program(PUMICE_CONDA NAMES micromamba mamba conda)
  get_property(has_asked GLOBAL PROPERTY pumice_has_asked_conda)
  if(has_asked OR NOT PUMICE_CONDA OR CMAKE_CROSSCOMPILING OR WIN32)
    return()
  endif()
  set_property(GLOBAL PROPERTY pumice_has_asked_conda ON)
  message(STATUS "Getting dependencies from conda-forge, with ${PUMICE_CONDA}")
  file(REMOVE_RECURSE ${conda_prefix})
  # pip's build isolation would hide a client's own Python packages from it.
  execute_process(
    COMMAND ${CMAKE_COMMAND} -E env --unset=PYTHONPATH ${PUMICE_CONDA} create --yes --quiet
            --prefix ${conda_prefix} --override-channels --channel conda-forge ${conda_packages}
    RESULT_VARIABLE failed OUTPUT_VARIABLE output ERROR_VARIABLE output)
  if(failed)
    message(WARNING "${PUMICE_CONDA} failed:\n${output}")
  endif()
endfunction()

function(fetch name repository tag)
  message(STATUS "${name} was not found, or is too old: fetching ${repository} ${tag}")
  FetchContent_Declare(${name} URL https://github.com/${repository}/archive/refs/tags/${tag}.tar.gz
                       SYSTEM DOWNLOAD_EXTRACT_TIMESTAMP ON)
  FetchContent_MakeAvailable(${name})
  if(SKBUILD)
    FetchContent_GetProperties(${name} SOURCE_DIR source)
    file(GLOB licenses LIST_DIRECTORIES false ${source}/LICENSE* ${source}/LICENSES/*)
    install(FILES ${licenses} DESTINATION ${SKBUILD_METADATA_DIR}/licenses/${name})
  endif()
endfunction()

string(COMPARE NOTEQUAL "${FETCHCONTENT_TRY_FIND_PACKAGE_MODE}" NEVER may_find)

macro(provide name least_version repository tag)
  if(may_find)
    find_package(${name} ${least_version} CONFIG QUIET)
  endif()
  if(may_find AND NOT ${name}_FOUND)
    ask_conda()
    find_package(${name} ${least_version} CONFIG QUIET)
  endif()
  if(NOT ${name}_FOUND)
    fetch(${name} ${repository} ${tag})
  endif()
endmacro()

# Options of those that are built from source.
set(ENABLE_OPT OFF)
set(ENABLE_HLSL OFF)
set(ENABLE_GLSLANG_BINARIES OFF)
set(INSTALL_GTEST OFF)
set(gtest_force_shared_crt ON CACHE INTERNAL "")

provide(glslang 16 KhronosGroup/glslang 16.6.0)
if(NOT glslang_FOUND)
  # Its tree keeps this header elsewhere than its installation does.
  FetchContent_GetProperties(glslang)
  set(moved ${PROJECT_BINARY_DIR}/glslang-include)
  file(CONFIGURE OUTPUT ${moved}/glslang/SPIRV/GlslangToSpv.h
       CONTENT "#include \"${glslang_SOURCE_DIR}/SPIRV/GlslangToSpv.h\"\n")
  target_include_directories(glslang SYSTEM INTERFACE $<BUILD_INTERFACE:${moved}>)
endif()
provide(VulkanHeaders 1.4.313 KhronosGroup/Vulkan-Headers vulkan-sdk-1.4.341.0)
provide(nlohmann_json 3.11 nlohmann/json v3.12.0)
provide(CLI11 2.1 CLIUtils/CLI11 v2.5.0)
if(PUMICE_TESTS)
  provide(GTest 1.12 google/googletest v1.17.0)
endif()

# Windows is the only system that has no zlib of its own.
if(WIN32)
  set(ZLIB_USE_STATIC_LIBS ON)
endif()
if(may_find)
  find_package(ZLIB QUIET)
endif()
if(may_find AND NOT ZLIB_FOUND)
  ask_conda()
  find_package(ZLIB QUIET)
endif()
if(NOT ZLIB_FOUND)
  set(ZLIB_BUILD_EXAMPLES OFF CACHE INTERNAL "")
  set(SKIP_INSTALL_ALL ON)
  fetch(zlib madler/zlib v1.3.1)
  set_target_properties(zlib PROPERTIES EXCLUDE_FROM_ALL ON)
  add_library(ZLIB::ZLIB ALIAS zlibstatic)
endif()

add_library(pumice_vulkan_headers INTERFACE)
target_link_libraries(pumice_vulkan_headers INTERFACE Vulkan::Headers)

# Not every packager gives this header a CMake package.
if(may_find)
  find_path(VMA_INCLUDE_DIR vk_mem_alloc.h PATH_SUFFIXES vma)
endif()
if(may_find AND NOT VMA_INCLUDE_DIR)
  ask_conda()
  find_path(VMA_INCLUDE_DIR vk_mem_alloc.h PATH_SUFFIXES vma)
endif()
if(VMA_INCLUDE_DIR)
  target_include_directories(pumice_vulkan_headers SYSTEM INTERFACE ${VMA_INCLUDE_DIR})
else()
  fetch(VulkanMemoryAllocator GPUOpen-LibrariesAndSDKs/VulkanMemoryAllocator v3.3.0)
  target_link_libraries(pumice_vulkan_headers INTERFACE GPUOpen::VulkanMemoryAllocator)
endif()
