# For a build by Clang with -fsanitize=fuzzer-no-link among its flags, as `./dev fuzz` makes.
foreach(reader IN ITEMS archive expression npy npz safetensors)
  add_executable(${reader}_fuzzer ${reader}_fuzzer.cpp)
  target_link_libraries(${reader}_fuzzer PRIVATE pumice_cli pumice -fsanitize=fuzzer)
  set_target_properties(${reader}_fuzzer PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                        ${CMAKE_CURRENT_BINARY_DIR})
endforeach()
