# For a build by Clang with -fsanitize=fuzzer-no-link among its flags, as `./dev fuzz` makes.
foreach(reader IN ITEMS archive expression npy)
  add_executable(${reader}_fuzzer ${reader}_fuzzer.cpp)
  target_link_libraries(${reader}_fuzzer PRIVATE pumice -fsanitize=fuzzer)
endforeach()
target_sources(npy_fuzzer PRIVATE ${PROJECT_SOURCE_DIR}/src/cli/npy.cpp
                                  ${PROJECT_SOURCE_DIR}/src/cli/array.cpp)
