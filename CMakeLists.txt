cmake_minimum_required(VERSION 3.25)
project(pumice VERSION 0.1.0 LANGUAGES CXX)

option(PUMICE_TORCH "Build the PyTorch adapter; without it only libpumice is built" ON)
option(PUMICE_PYTHON "Build the Python extension" ${PUMICE_TORCH})
option(PUMICE_RUNTIME_WHEEL "Install pumice_runtime in place of libpumice; see runtime/" OFF)
option(PUMICE_TESTS "Build the C++ tests and examples" OFF)
option(PUMICE_FUZZERS "Build the fuzzers; see tests/fuzz" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# The libraries are built where the Python package has them, and find each other there.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/site/pumice)
# So are programs and DLLs. The empty expression keeps Visual Studio from adding a subfolder.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}$<0:>)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_INSTALL_RPATH $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>)
# A wheel must not look in the folders of the machine that built it. Python loads PyTorch first.
if(NOT SKBUILD)
  set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
endif()

# -O3 takes much longer over ATen's headers, for no gain in code that only queues work.
string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

include(cmake/Dependencies.cmake)
include(cmake/Compilers.cmake)
include(cmake/Exports.cmake)
include(cmake/PrecompiledHeaders.cmake)

file(GLOB_RECURSE shaders CONFIGURE_DEPENDS src/*.comp src/*.glsl)
set(embedded ${PROJECT_BINARY_DIR}/embedded_shaders.cpp)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/src -DOUTPUT=${embedded}
          -P ${PROJECT_SOURCE_DIR}/cmake/EmbedShaders.cmake
  DEPENDS ${shaders} cmake/EmbedShaders.cmake
  COMMENT "Embedding shaders")

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/gpu/*.cpp src/ops/*.cpp src/graph/*.cpp
     src/api/*.cpp)
add_library(pumice SHARED ${core_sources} ${embedded}
            src/system/$<IF:$<BOOL:${WIN32}>,windows,posix>.cpp)
add_library(pumice::pumice ALIAS pumice)
target_include_directories(pumice PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                         $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
target_compile_features(pumice PUBLIC cxx_std_20)
target_compile_definitions(pumice PRIVATE VK_NO_PROTOTYPES)
target_link_libraries(pumice PRIVATE pumice_vulkan_headers glslang::glslang
                      glslang::glslang-default-resource-limits nlohmann_json::nlohmann_json
                      Threads::Threads ${CMAKE_DL_LIBS})
target_precompile_headers(pumice PRIVATE ${PUMICE_STANDARD_HEADERS})
export_only(pumice ${PUMICE_OWN_SYMBOLS})

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
list(FILTER cli_sources EXCLUDE REGEX "/main\\.cpp$")
# For tests and fuzzers too. Each program names the libpumice that it goes with.
add_library(pumice_cli STATIC ${cli_sources})
target_include_directories(pumice_cli PRIVATE include src)
target_link_libraries(pumice_cli PRIVATE nlohmann_json::nlohmann_json ZLIB::ZLIB)
add_executable(pumice-run src/cli/main.cpp)
target_link_libraries(pumice-run PRIVATE pumice_cli pumice CLI11::CLI11)

if(PUMICE_RUNTIME_WHEEL OR (PUMICE_TESTS AND PUMICE_PYTHON))
  include(cmake/Runtime.cmake)
endif()
include(cmake/Install.cmake)

if(PUMICE_TORCH)
  include(cmake/Adapter.cmake)
endif()

include(cmake/ExecuTorch.cmake)

if(PUMICE_TESTS)
  add_subdirectory(tests)
endif()
if(PUMICE_FUZZERS)
  add_subdirectory(tests/fuzz)
endif()
