// Runs a kernel that a user has written.
#pragma once

#include <optional>
#include <vector>

#include "ops/core/view.h"
#include "ops/user_shader/library.h"

namespace pumice::ops {

// Each list is in the order of the kernel's parameters. A T is among the reals, unless the first
// tensor holds integers, and takes two of them if that is complex.
struct ShaderArguments {
  std::vector<View> written;
  std::vector<View> read;
  std::vector<Scalar> integers;
  std::vector<Scalar> reals;
  int64_t threads = 0;
  std::optional<int64_t> group_size;
};

// The kernel sees each tensor in row-major order, and what it reads as that was before the call.
// Unlike other operators this waits for the compiler, so that an error reaches its own call.
void run_user_kernel(Device& device, const UserKernel& kernel, const ShaderArguments& arguments);

// Throws what run_user_kernel() would on any device, and needs none. Of the tensors it reads only
// the dtypes and ranks.
void check_user_kernel(const UserKernel& kernel, const ShaderArguments& arguments);

}  // namespace pumice::ops
