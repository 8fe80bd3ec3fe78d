# clang-cl and lld-link, which take MSVC's options and have its ABI. There is no C or C++ library to
# link, so what they make cannot run; symbols.py looks at what is left unresolved.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES LLVM_FOLDER)
set(CMAKE_CXX_COMPILER ${LLVM_FOLDER}/clang-cl)
set(CMAKE_CXX_COMPILER_TARGET x86_64-pc-windows-msvc)
set(CMAKE_CXX_FLAGS_INIT -fms-compatibility-version=19.44)
set(CMAKE_LINKER ${LLVM_FOLDER}/lld-link CACHE FILEPATH "")
set(CMAKE_AR ${LLVM_FOLDER}/llvm-lib-22 CACHE FILEPATH "")
set(CMAKE_NM ${LLVM_FOLDER}/llvm-nm-22 CACHE FILEPATH "")
set(CMAKE_RC_COMPILER ${LLVM_FOLDER}/llvm-rc-22)
set(CMAKE_CXX_STANDARD_LIBRARIES "" CACHE STRING "")
