// Reads MinGW's headers as GCC would, so that everything after them can be read as MSVC would.
#pragma once
#pragma clang system_header

#include <bits/c++config.h>
#undef _GLIBCXX_USE_FLOAT128
#include <bits/stdc++.h>
#define _MM3DNOW_H_INCLUDED  // it only warns that it is deprecated
#include <intrin.h>

#undef __GNUC__
#define _MSC_VER 1944
#define __INTRIN_H  // Clang's own would now clash with MinGW's
using std::isnan;

// The linker can leave anything unresolved but a thread-local variable.
namespace std {
__declspec(selectany) __thread void* __once_callable;
__declspec(selectany) __thread void (*__once_call)();
}  // namespace std
