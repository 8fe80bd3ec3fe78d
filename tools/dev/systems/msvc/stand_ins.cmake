# Included after project(): MinGW's headers stand in for Microsoft's.
execute_process(COMMAND x86_64-w64-mingw32-g++-posix -print-file-name=include/c++
                OUTPUT_VARIABLE libstdcxx OUTPUT_STRIP_TRAILING_WHITESPACE)
add_compile_options(
  -fno-ms-compatibility -fgnuc-version=12 -U_MSC_VER -U_MSC_FULL_VER -D__MINGW32__ -D__MINGW64__
  -D__MSVCRT__ -D_UCRT
  -D_GLIBCXX_USE_CXX11_ABI=0  # std::string is then mangled as Microsoft's is
  -imsvc${libstdcxx} -imsvc${libstdcxx}/x86_64-w64-mingw32 -imsvc${libstdcxx}/backward
  -imsvc/usr/x86_64-w64-mingw32/include /FI${CMAKE_CURRENT_LIST_DIR}/prelude.h
  -Wno-deprecated-declarations  # libstdc++ calls its own
  /Zc:threadSafeInit-  # which needs a thread-local variable of Microsoft's C library
  # Clang's extensions that MSVC refuses, and options that it would not know.
  -Werror=c99-designator -Werror=reorder-init-list -Werror=vla -Werror=gnu -Werror=unknown-argument)
# zlib's headers are there too, and must not bring it ahead of libstdc++'s.
list(APPEND CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES /usr/x86_64-w64-mingw32/include)

# Only glslang's headers are needed.
file(WRITE ${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/glslang-config.cmake "")
file(WRITE ${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/glslang-config-version.cmake
     "set(PACKAGE_VERSION_COMPATIBLE TRUE)")
foreach(name IN ITEMS glslang glslang-default-resource-limits)
  add_library(glslang::${name} INTERFACE IMPORTED)
  target_include_directories(glslang::${name} INTERFACE ${CMAKE_PREFIX_PATH}/include)
endforeach()
