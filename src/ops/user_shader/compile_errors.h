// Tells what the compiler has against a user's kernel, in terms of the user's own source.
#pragma once

#include "gpu/base/error.h"
#include "ops/user_shader/library.h"

namespace pumice::ops {

// Throws the first of glslang's errors in `error`, with its line. Returns if it has none.
void throw_at_user_line(const UserKernel& kernel, const Error& error);

template <class Compile>
void with_user_lines(const UserKernel& kernel, Compile compile) {
  try {
    compile();
  } catch (const Error& error) {
    throw_at_user_line(kernel, error);
    throw;
  }
}

}  // namespace pumice::ops
