if(WIN32)
  add_library(pumice_simulator STATIC absent.cpp)
  target_include_directories(pumice_simulator INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/..)
  return()
endif()

add_library(pumice_simulator SHARED disguise.cpp faults.cpp layer.cpp memory.cpp profiles.cpp
                                    shaders.cpp stand_in.cpp stand_in_pipelines.cpp)
target_include_directories(pumice_simulator INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_compile_definitions(pumice_simulator PRIVATE VK_NO_PROTOTYPES)
target_link_libraries(pumice_simulator PRIVATE pumice_vulkan_headers Threads::Threads)
set_target_properties(pumice_simulator PROPERTIES LIBRARY_OUTPUT_DIRECTORY
                      ${PROJECT_BINARY_DIR}/simulator)
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/simulator/layer.json INPUT layer.json)
