# Builds the ExecuTorch back end where that package is found: in CMAKE_PREFIX_PATH, or in Python's.
if(PUMICE_PYTHON AND NOT executorch_ROOT)
  find_python_package(executorch executorch_ROOT)
endif()
find_package(executorch 1.5 CONFIG QUIET)

if(TARGET executorch::runtime)
  add_library(pumice_executorch SHARED src/executorch/backend.cpp)
  target_link_libraries(pumice_executorch PRIVATE pumice executorch::runtime)
  export_only(pumice_executorch ${PUMICE_OWN_SYMBOLS})
  # Loading the library is what registers the back end, so a linker must not drop it as unused.
  target_link_options(pumice_executorch INTERFACE $<$<PLATFORM_ID:Linux>:LINKER:--no-as-needed>)
  set_target_properties(pumice_executorch PROPERTIES EXPORT_NAME executorch)
  install(TARGETS pumice_executorch EXPORT pumice)
endif()
