# Finds PyTorch's headers and its CPU libraries. PyTorch's own CMake package is not used, because
# that of a CUDA wheel demands a CUDA toolkit.
include(CheckCXXSourceCompiles)

set(PUMICE_TORCH_DIR "$ENV{PUMICE_TORCH_DIR}" CACHE PATH
    "An unpacked LibTorch or torch package, or for a wheel a list of them; by default Python's")

# Sets `folder` to that of a package of Python's, or to nothing.
function(find_python_package name folder)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  # -E looks past pip's build isolation, to the packages that Pumice will run with.
  foreach(flags IN ITEMS "-E" "")
    execute_process(
      COMMAND ${Python_EXECUTABLE} ${flags} -X utf8 -c
              "import importlib.util as u; print(*u.find_spec('${name}').submodule_search_locations)"
      OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET ENCODING UTF8)
    if(found)
      break()
    endif()
  endforeach()
  cmake_path(SET found "${found}")  # with forward slashes
  set(${folder} "${found}" PARENT_SCOPE)
endfunction()

if(MINGW)
  message(FATAL_ERROR "MinGW cannot link to PyTorch, which has MSVC's ABI: use MSVC, or build only "
                      "the runtime with -DPUMICE_TORCH=OFF")
endif()

if(NOT PUMICE_TORCH_DIR)
  find_python_package(torch PUMICE_TORCH_DIR)
  if(NOT PUMICE_TORCH_DIR)
    message(FATAL_ERROR "Pumice is built for the PyTorch that it will run with: install torch first")
  endif()
endif()

# Sets torch_include_dir, torch_libraries, torch_version (as 2.11) and torch_is_distributed.
function(find_pytorch folder)
  # conda keeps the headers in the environment's include folder, beside the real libraries.
  find_library(TORCH_CPU_LIBRARY torch_cpu PATHS ${folder}/lib NO_DEFAULT_PATH NO_CACHE REQUIRED)
  file(REAL_PATH ${TORCH_CPU_LIBRARY} cpu_library)
  cmake_path(GET cpu_library PARENT_PATH library_dir)
  find_library(C10_LIBRARY c10 PATHS ${library_dir} NO_DEFAULT_PATH NO_CACHE REQUIRED)
  find_path(TORCH_INCLUDE_DIR ATen/ATen.h PATHS ${folder}/include ${library_dir}/../include
            NO_DEFAULT_PATH NO_CACHE REQUIRED)
  set(torch_include_dir ${TORCH_INCLUDE_DIR})
  set(torch_libraries ${cpu_library} ${C10_LIBRARY})

  file(STRINGS ${torch_include_dir}/torch/headeronly/version.h lines REGEX "VERSION_M[A-Z]+ [0-9]+")
  string(REGEX MATCHALL "[0-9]+" numbers "${lines}")
  list(JOIN numbers . torch_version)

  # A PyTorch built without torch.distributed still has its headers, so only linking tells.
  string(MAKE_C_IDENTIFIER PUMICE_TORCH_${torch_version}_IS_DISTRIBUTED result)
  set(CMAKE_REQUIRED_LIBRARIES ${cpu_library})
  if(CMAKE_SYSTEM_NAME STREQUAL Linux)
    # As the adapter is linked. A program would also have to satisfy all that PyTorch imports.
    set(CMAKE_REQUIRED_FLAGS -fPIC)
    set(CMAKE_REQUIRED_LINK_OPTIONS -shared LINKER:--no-undefined,--allow-shlib-undefined)
  endif()
  check_cxx_source_compiles(
    "namespace c10d { enum class OpType : unsigned char; bool isP2POp(OpType, bool); }
     int main() { return c10d::isP2POp({}, false); }"
    ${result})
  set(torch_is_distributed ${${result}})
  return(PROPAGATE torch_include_dir torch_libraries torch_version torch_is_distributed)
endfunction()
