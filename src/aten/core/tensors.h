// From ATen's tensors and scalars to the views and scalars of `ops`.
#pragma once

#include <ATen/core/Tensor.h>

#include <optional>

#include "ops/core/view.h"

namespace pumice::aten {

using at::IntArrayRef;
using at::Tensor;

// For a type that shaders do not compute in, such as a quantized one, the first gives nothing and
// the second throws Unsupported.
std::optional<DType> find_dtype(at::ScalarType type);
DType dtype_of(at::ScalarType type);
at::ScalarType scalar_type_of(DType dtype);

Scalar scalar_of(const at::Scalar& scalar);
ops::Dims dims_of(IntArrayRef values);

// These throw PyTorch's mixed-device error for a tensor that is not on a Vulkan device. A view is
// of what is stored: a kernel that PyTorch hands lazy conjugates or negations must see to those.
gpu::Device& gpu_of(const Tensor& tensor);
gpu::Pointer pointer_of(const Tensor& tensor);
ops::View view_of(const Tensor& tensor);

// Empty for an absent or undefined tensor.
std::optional<ops::View> view_of(const std::optional<Tensor>& tensor);

// Like at::empty and at::empty_strided, without a trip through the dispatcher.
Tensor empty(IntArrayRef sizes, const at::TensorOptions& options);
Tensor empty_strided(IntArrayRef sizes, IntArrayRef strides, const at::TensorOptions& options);

// Makes an out= argument fit a result, as PyTorch's own kernels do: a wrong dtype or device is an
// error, and a tensor that has to be resized takes on the result's layout. `strides` may be empty.
void prepare_out(const Tensor& out, IntArrayRef sizes, IntArrayRef strides,
                 const at::TensorOptions& options);

[[noreturn]] void fail_mixed_devices(c10::Device first, c10::Device second);

}  // namespace pumice::aten
