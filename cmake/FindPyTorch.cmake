# Defines pumice_libtorch: PyTorch's headers and its CPU libraries. PyTorch's own CMake package is
# not used, because that of a CUDA wheel demands a CUDA toolkit.
set(PUMICE_TORCH_DIR "$ENV{PUMICE_TORCH_DIR}" CACHE PATH
    "An unpacked LibTorch or torch package; by default Python's")

# Sets `folder` to that of a package of Python's, or to nothing.
function(find_python_package name folder)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  # -E looks past pip's build isolation, to the packages that Pumice will run with.
  foreach(flags IN ITEMS "-E" "")
    execute_process(
      COMMAND ${Python_EXECUTABLE} ${flags} -c
              "import importlib.util as u; print(*u.find_spec('${name}').submodule_search_locations)"
      OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    if(found)
      break()
    endif()
  endforeach()
  set(${folder} "${found}" PARENT_SCOPE)
endfunction()

if(NOT PUMICE_TORCH_DIR)
  find_python_package(torch PUMICE_TORCH_DIR)
  if(NOT PUMICE_TORCH_DIR)
    message(FATAL_ERROR "Pumice is built for the PyTorch that it will run with: install torch first")
  endif()
endif()

# conda keeps the headers in the environment's include folder, beside the real libraries.
find_library(TORCH_CPU_LIBRARY torch_cpu PATHS ${PUMICE_TORCH_DIR}/lib NO_DEFAULT_PATH REQUIRED)
file(REAL_PATH ${TORCH_CPU_LIBRARY} torch_cpu_library)
cmake_path(GET torch_cpu_library PARENT_PATH torch_library_dir)
find_library(C10_LIBRARY c10 PATHS ${torch_library_dir} NO_DEFAULT_PATH REQUIRED)
find_path(TORCH_INCLUDE_DIR ATen/ATen.h PATHS ${PUMICE_TORCH_DIR}/include ${torch_library_dir}/../include
          NO_DEFAULT_PATH REQUIRED)

add_library(pumice_libtorch INTERFACE)
target_include_directories(pumice_libtorch SYSTEM INTERFACE ${TORCH_INCLUDE_DIR}
                           ${TORCH_INCLUDE_DIR}/torch/csrc/api/include)
target_compile_definitions(pumice_libtorch INTERFACE AT_PER_OPERATOR_HEADERS)
target_link_libraries(pumice_libtorch INTERFACE ${torch_cpu_library} ${C10_LIBRARY})

# A PyTorch built without torch.distributed still has its headers, so only linking tells.
include(CheckCXXSourceCompiles)
block()
  set(CMAKE_REQUIRED_LIBRARIES ${torch_cpu_library})
  if(CMAKE_SYSTEM_NAME STREQUAL Linux)
    set(CMAKE_REQUIRED_LINK_OPTIONS LINKER:--allow-shlib-undefined)
  endif()
  check_cxx_source_compiles(
    "namespace c10d { enum class OpType : unsigned char; bool isP2POp(OpType, bool); }
     int main() { return c10d::isP2POp({}, false); }"
    PUMICE_TORCH_IS_DISTRIBUTED)
endblock()

# The adapter works with this minor version only; the Python package checks that before loading it.
file(STRINGS ${TORCH_INCLUDE_DIR}/torch/headeronly/version.h torch_version REGEX "VERSION_M[A-Z]+ [0-9]+")
string(REGEX MATCHALL "[0-9]+" torch_version "${torch_version}")
list(JOIN torch_version . PUMICE_TORCH_VERSION)
