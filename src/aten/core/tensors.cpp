#include "aten/core/tensors.h"

#include <ATen/EmptyTensor.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/native/Resize.h>
#include <c10/core/DeviceGuard.h>

#include "aten/core/allocators.h"
#include "aten/core/devices.h"

namespace pumice::aten {
namespace {

constexpr c10::DispatchKeySet kKeys(c10::DispatchKey::PrivateUse1);

// In the order of DType.
constexpr std::array<at::ScalarType, kDTypes.size()> kScalarTypes{at::kBool,
                                                                  at::kByte,
                                                                  at::kChar,
                                                                  at::kUInt16,
                                                                  at::kShort,
                                                                  at::kUInt32,
                                                                  at::kInt,
                                                                  at::kUInt64,
                                                                  at::kLong,
                                                                  at::kFloat8_e4m3fn,
                                                                  at::kFloat8_e4m3fnuz,
                                                                  at::kFloat8_e5m2,
                                                                  at::kFloat8_e5m2fnuz,
                                                                  at::kFloat8_e8m0fnu,
                                                                  at::kHalf,
                                                                  at::kBFloat16,
                                                                  at::kFloat,
                                                                  at::kDouble,
                                                                  at::kComplexHalf,
                                                                  at::kComplexFloat,
                                                                  at::kComplexDouble};

// The inverse of kScalarTypes.
constexpr auto kDTypesByScalarType = [] {
  std::array<std::optional<DType>, static_cast<size_t>(at::ScalarType::NumOptions)> dtypes;
  for (size_t i = 0; i < kScalarTypes.size(); ++i) {
    dtypes[static_cast<size_t>(kScalarTypes[i])] = static_cast<DType>(i);
  }
  return dtypes;
}();

void require_vulkan(const Tensor& tensor) {
  if (tensor.is_privateuseone()) return;
  fail_mixed_devices(
      {c10::DeviceType::PrivateUse1, static_cast<c10::DeviceIndex>(current_device_index())},
      tensor.device());
}

}  // namespace

std::optional<DType> find_dtype(at::ScalarType type) {
  return kDTypesByScalarType.at(static_cast<size_t>(type));
}

DType dtype_of(at::ScalarType type) {
  const std::optional<DType> dtype = find_dtype(type);
  if (!dtype) fail<Unsupported>("shaders do not compute in ", type);
  return *dtype;
}

at::ScalarType scalar_type_of(DType dtype) { return kScalarTypes[static_cast<size_t>(dtype)]; }

Scalar scalar_of(const at::Scalar& scalar) {
  if (scalar.isComplex()) {
    const c10::complex<double> number = scalar.toComplexDouble();
    return Scalar::complex(number.real(), number.imag());
  }
  if (scalar.isFloatingPoint()) return scalar.toDouble();
  if (scalar.type() == at::kUInt64) return static_cast<int64_t>(scalar.toUInt64());
  return scalar.toLong();
}

ops::Dims dims_of(IntArrayRef values) { return std::span(values.data(), values.size()); }

gpu::Device& gpu_of(const Tensor& tensor) {
  require_vulkan(tensor);
  return device_at(tensor.device().index());
}

gpu::Pointer pointer_of(const Tensor& tensor) {
  require_vulkan(tensor);
  // Shrinking a storage is how programs free a tensor's memory and keep its shape.
  TORCH_CHECK(tensor.numel() == 0 || tensor.storage().data() != nullptr,
              "The tensor has a non-zero number of elements, but its data is not allocated");
  return gpu::Pointer::from_bits(reinterpret_cast<uintptr_t>(tensor.const_data_ptr()));
}

ops::View view_of(const Tensor& tensor) {
  return {pointer_of(tensor), dtype_of(tensor.scalar_type()), dims_of(tensor.sizes()),
          dims_of(tensor.strides())};
}

std::optional<ops::View> view_of(const std::optional<Tensor>& tensor) {
  if (!tensor || !tensor->defined()) return std::nullopt;
  return view_of(*tensor);
}

Tensor empty(IntArrayRef sizes, const at::TensorOptions& options) {
  const c10::DeviceGuard guard(options.device());
  return at::detail::empty_generic(sizes, device_allocator(), kKeys, options.dtype().toScalarType(),
                                   options.memory_format_opt());
}

Tensor empty_strided(IntArrayRef sizes, IntArrayRef strides, const at::TensorOptions& options) {
  const c10::DeviceGuard guard(options.device());
  return at::detail::empty_strided_generic(sizes, strides, device_allocator(), kKeys,
                                           options.dtype().toScalarType());
}

void prepare_out(const Tensor& out, IntArrayRef sizes, IntArrayRef strides,
                 const at::TensorOptions& options) {
  TORCH_CHECK(out.dtype() == options.dtype(), "Expected out tensor to have dtype ", options.dtype(),
              ", but got ", out.dtype(), " instead");
  TORCH_CHECK(out.device() == options.device(), "Expected out tensor to have device ",
              options.device(), ", but got ", out.device(), " instead");
  if (!at::native::resize_output(out, sizes)) return at::assert_no_internal_overlap(out);
  if (!strides.empty()) {
    out.as_strided_(sizes, strides);
  } else if (const std::optional<at::MemoryFormat> format = options.memory_format_opt()) {
    out.unsafeGetTensorImpl()->empty_tensor_restride(*format);
  }
}

void fail_mixed_devices(c10::Device first, c10::Device second) {
  TORCH_CHECK(false,
              "Expected all tensors to be on the same device, but found at least two devices, ",
              first, " and ", second, "!");
}

}  // namespace pumice::aten
