# The library and the program of the pumice_runtime wheel: the same objects, linked under another
# name, so that one process can hold them and another release of libpumice.
function(link_again target original)
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:${original}>)
  get_target_property(libraries ${original} LINK_LIBRARIES)
  list(TRANSFORM libraries REPLACE "^pumice$" pumice_runtime)
  target_link_libraries(${target} PRIVATE ${libraries})
  set(folder ${PROJECT_BINARY_DIR}/site/pumice_runtime$<0:>)
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX LIBRARY_OUTPUT_DIRECTORY ${folder}
                                             RUNTIME_OUTPUT_DIRECTORY ${folder})
endfunction()

add_library(pumice_runtime SHARED)
link_again(pumice_runtime pumice)

# Only the C API, and what pumice-run calls. The inner namespaces have inline variables, which
# glibc would merge with libpumice's however the two were loaded.
set(runtime_symbols pumice_* _ZTIN6pumice* _ZTSN6pumice*)
foreach(name 6Device 6Tensor 5Model 9Signature 10dtype_name 11dtype_bytes 6system)
  list(APPEND runtime_symbols _ZN6pumice${name}* _ZNK6pumice${name}*)
endforeach()
export_only(pumice_runtime ${runtime_symbols})
# Its own calls of those must not reach a libpumice that was loaded globally.
target_link_options(pumice_runtime PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:-Bsymbolic>)

add_executable(pumice_runtime-run)
link_again(pumice_runtime-run pumice-run)
set_target_properties(pumice_runtime-run PROPERTIES OUTPUT_NAME pumice-run)
