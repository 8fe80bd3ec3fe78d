# Windows looks for DLLs beside the program.
if(NOT WIN32)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()

add_subdirectory(simulator)

file(GLOB core_tests CONFIGURE_DEPENDS cpp/*.cpp)
add_executable(pumice_tests ${core_tests})
target_link_libraries(pumice_tests PRIVATE pumice_cli pumice::pumice pumice_simulator
                      GTest::gtest_main)
target_precompile_headers(pumice_tests PRIVATE ${PUMICE_STANDARD_HEADERS} <gtest/gtest.h>)
target_compile_definitions(pumice_tests PRIVATE ARCHIVES="${CMAKE_CURRENT_SOURCE_DIR}/archives")

add_executable(pumice_own_allocator_test cpp/own_allocator/main.cpp)
target_link_libraries(pumice_own_allocator_test PRIVATE pumice::pumice pumice_vulkan_headers)
set_target_properties(pumice_own_allocator_test PROPERTIES ENABLE_EXPORTS ON)

if(PUMICE_TORCH)
  add_executable(pumice_libtorch_tests libtorch/device_test.cpp)
  target_link_libraries(pumice_libtorch_tests PRIVATE pumice::torch GTest::gtest_main)

  add_executable(libtorch_example ${PROJECT_SOURCE_DIR}/examples/libtorch/main.cpp)
  target_link_libraries(libtorch_example PRIVATE pumice::torch)
endif()
