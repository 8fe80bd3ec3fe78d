# Each compiler's flags, for Pumice's own targets.
if(MSVC)
  # Sources are UTF-8, and standard C++. Sizes narrow to a shader's 32 bits all over (4244, 4267).
  add_compile_options(/utf-8 /bigobj /EHsc /permissive- /Zc:__cplusplus /Zc:inline /W3 /wd4244
                      /wd4267 $<$<CXX_COMPILER_ID:MSVC>:/Zc:preprocessor>)
  add_compile_definitions(_CRT_SECURE_NO_WARNINGS)
  if(CMAKE_GENERATOR MATCHES "Visual Studio")
    add_compile_options(/MP)  # it would compile a target's files one at a time
  endif()
else()
  # Vulkan's structures are filled in by naming only the fields that matter.
  add_compile_options(-Wall -Wextra -Wno-missing-field-initializers
                      $<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>)
endif()

if(WIN32)
  add_compile_definitions(NOMINMAX)
  # Every thread of a program gets the stack that it would have on Linux, and not 1 or 2 MiB.
  set(stack $<IF:$<BOOL:${MSVC}>,/STACK:8388608,LINKER:--stack=8388608>)
  add_link_options($<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:${stack}>)
endif()

if(MINGW)
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wa,-mbig-obj>)
  # pumice.dll, as MSVC names it and as other languages look for it.
  set(CMAKE_SHARED_LIBRARY_PREFIX "")
  # Windows has none of MinGW's own DLLs, so they go beside the programs.
  include(GNUInstallDirs)
  cmake_path(GET CMAKE_CXX_COMPILER PARENT_PATH compiler_folder)
  foreach(folder IN LISTS CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES compiler_folder)
    file(GLOB found ${folder}/libstdc++-6.dll ${folder}/libgcc_s_*.dll ${folder}/libwinpthread-1.dll)
    file(COPY ${found} DESTINATION ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
    install(PROGRAMS ${found} TYPE BIN)
  endforeach()
endif()
