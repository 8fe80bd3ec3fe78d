# The PyTorch adapter and the Python extension over it. Each serves one minor version of PyTorch, so
# the Python package keeps them in a folder named for it, and a wheel may hold several.
include(cmake/FindPyTorch.cmake)

if(PUMICE_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
endif()

function(add_adapter torch_folder)
  find_pytorch(${torch_folder})
  set(folder pumice/torch-${torch_version})
  # Of the targets' names, not the files'.
  set(suffix "")
  if(SKBUILD)
    string(MAKE_C_IDENTIFIER _${torch_version} suffix)
    list(APPEND CMAKE_INSTALL_RPATH ${CMAKE_INSTALL_RPATH}/..)
  endif()
  if(PUMICE_PYTHON)
    set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/site/${folder}$<0:>)
    set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
  endif()

  set(libtorch pumice_libtorch${suffix})
  add_library(${libtorch} INTERFACE)
  target_include_directories(${libtorch} SYSTEM INTERFACE ${torch_include_dir}
                             ${torch_include_dir}/torch/csrc/api/include)
  target_compile_definitions(${libtorch} INTERFACE AT_PER_OPERATOR_HEADERS)
  target_link_libraries(${libtorch} INTERFACE ${torch_libraries})

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/aten/*.cpp)
  if(NOT torch_is_distributed)
    list(FILTER sources EXCLUDE REGEX "/collectives\\.cpp$")
  endif()
  set(adapter pumice_torch${suffix})
  add_library(${adapter} SHARED ${sources})
  add_library(pumice::torch${suffix} ALIAS ${adapter})
  set_target_properties(${adapter} PROPERTIES OUTPUT_NAME pumice_torch
                        DEFINE_SYMBOL pumice_torch_EXPORTS
                        ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/torch-${torch_version})
  target_link_libraries(${adapter} PUBLIC pumice ${libtorch})
  target_precompile_headers(${adapter} PRIVATE ${PUMICE_STANDARD_HEADERS} ${PUMICE_ATEN_HEADERS})
  export_only(${adapter} ${PUMICE_OWN_SYMBOLS})
  # Loading the library is what registers the device, so a linker must not drop it as unused.
  target_link_options(${adapter} INTERFACE $<$<PLATFORM_ID:Linux>:LINKER:--no-as-needed>)
  if(MSVC)
    # pumice::libtorch::device_count()
    target_link_options(${adapter} INTERFACE /INCLUDE:?device_count@libtorch@pumice@@YAHXZ)
  endif()
  if(SKBUILD)
    install(TARGETS ${adapter} LIBRARY DESTINATION ${folder} RUNTIME DESTINATION ${folder}
            ARCHIVE DESTINATION ${folder})
  else()
    install(TARGETS ${adapter})
  endif()

  if(PUMICE_PYTHON)
    set(extension _C${suffix})
    pybind11_add_module(${extension} NO_EXTRAS src/python/module.cpp src/python/signals.cpp)
    set_target_properties(${extension} PROPERTIES OUTPUT_NAME _C
                          ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/torch-${torch_version})
    target_link_libraries(${extension} PRIVATE ${adapter})
    export_only(${extension} PyInit__C)
    install(TARGETS ${extension} LIBRARY DESTINATION ${folder})
  endif()
endfunction()

list(LENGTH PUMICE_TORCH_DIR torch_count)
if(torch_count GREATER 1 AND NOT SKBUILD)
  message(FATAL_ERROR "Only a wheel is built for several PyTorchs, and PUMICE_TORCH_DIR names ${torch_count}")
endif()
foreach(torch_folder IN LISTS PUMICE_TORCH_DIR)
  add_adapter(${torch_folder})
endforeach()
