// Allocation, resizing and views: the operators that touch no element.
#include <ATen/Context.h>
#include <ATen/EmptyTensor.h>
#include <ATen/native/Resize.h>
#include <ATen/native/ResizeCommon.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/is_set_to_native.h>
#include <ATen/ops/set_native.h>
#include <ATen/ops/unfold_native.h>
#include <ATen/ops/view_as_complex_native.h>
#include <ATen/ops/view_as_real_native.h>
#include <ATen/ops/view_native.h>
#include <torch/library.h>

#include "aten/core/allocators.h"
#include "aten/core/tensors.h"

namespace pumice::aten {
namespace {

at::TensorOptions checked_options(std::optional<at::ScalarType> dtype,
                                  std::optional<at::Layout> layout,
                                  std::optional<at::Device> device, std::optional<bool> pinned) {
  TORCH_CHECK(layout.value_or(at::kStrided) == at::kStrided, "Vulkan tensors must be strided");
  TORCH_CHECK(!pinned.value_or(false), "Only dense CPU tensors can be pinned");
  return at::TensorOptions().dtype(dtype).device(device.value_or(c10::DeviceType::PrivateUse1));
}

// Deterministic mode fills new memory with NaN, or the largest integer, so that reading it
// uninitialised gives the same result every time.
bool fills_fresh_memory() {
  const at::Context& context = at::globalContext();
  return context.deterministicAlgorithms() && context.deterministicFillUninitializedMemory();
}

Tensor fill_if_deterministic(Tensor tensor) {
  if (fills_fresh_memory()) at::native::fill_empty_deterministic_(tensor);
  return tensor;
}

Tensor new_tensor(IntArrayRef sizes, std::optional<at::ScalarType> dtype,
                  std::optional<at::Layout> layout, std::optional<at::Device> device,
                  std::optional<bool> pinned, std::optional<at::MemoryFormat> format) {
  return fill_if_deterministic(
      empty(sizes, checked_options(dtype, layout, device, pinned).memory_format(format)));
}

Tensor new_strided_tensor(IntArrayRef sizes, IntArrayRef strides,
                          std::optional<at::ScalarType> dtype, std::optional<at::Layout> layout,
                          std::optional<at::Device> device, std::optional<bool> pinned) {
  return fill_if_deterministic(
      empty_strided(sizes, strides, checked_options(dtype, layout, device, pinned)));
}

// The storage grows first, so that a tensor is unchanged if memory runs out.
void reshape_in_storage(const Tensor& self, IntArrayRef sizes, IntArrayRef strides) {
  at::detail::check_size_nonnegative(sizes);
  const size_t offset = self.storage_offset();
  const size_t bytes =
      strides.empty() ? at::detail::computeStorageNbytesContiguous(sizes, self.itemsize(), offset)
                      : at::detail::computeStorageNbytes(sizes, strides, self.itemsize(), offset);
  if (c10::multiply_integers(sizes) > 0 && bytes > self.storage().nbytes()) {
    resize_storage(*self.storage().unsafeGetStorageImpl(), bytes);
  }
  if (strides.empty()) {
    self.unsafeGetTensorImpl()->set_sizes_contiguous(sizes);
  } else {
    self.unsafeGetTensorImpl()->set_sizes_and_strides(sizes, strides);
  }
}

const Tensor& resize_(const Tensor& self, IntArrayRef sizes,
                      std::optional<at::MemoryFormat> format) {
  TORCH_CHECK(format != at::MemoryFormat::Preserve, "Unsupported memory format Preserve");
  const auto old_bytes = static_cast<int64_t>(self.storage().nbytes());
  reshape_in_storage(self, sizes, self.sizes() == sizes ? self.strides() : IntArrayRef());
  if (format) self.unsafeGetTensorImpl()->empty_tensor_restride(*format);
  if (fills_fresh_memory()) at::native::fill_resize_deterministic_(self, old_bytes);
  return self;
}

Tensor& set_storage_(Tensor& self, at::Storage storage, int64_t offset, IntArrayRef sizes,
                     IntArrayRef strides) {
  at::native::checkSetStorage(self, std::move(storage), offset, sizes, strides);
  self.unsafeGetTensorImpl()->set_storage_offset(offset);
  reshape_in_storage(self, sizes, strides);
  return self;
}

Tensor& set_empty_(Tensor& self) {
  return set_storage_(self, empty({0}, self.options()).storage(), 0, {0}, {});
}

// Nothing to record: a device has only one stream, so memory is never in use on another.
void record_stream(Tensor& /*self*/, at::Stream /*stream*/) {}

bool is_dense_on_vulkan_or_cpu(const Tensor& tensor) {
  return tensor.key_set().has(c10::DispatchKey::Dense) &&
         (tensor.is_cpu() || tensor.is_privateuseone());
}

// PyTorch asks this before `self.data = from`, and knows only its own devices. On a no, Module.to
// makes new parameters, which unties shared weights and leaves an optimizer holding the old ones.
bool can_take_data(const Tensor& self, const Tensor& from) {
  return (is_dense_on_vulkan_or_cpu(self) && is_dense_on_vulkan_or_cpu(from)) ||
         self.unsafeGetTensorImpl()->has_compatible_shallow_copy_type(from.key_set());
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1, library) {
  library.impl("_has_compatible_shallow_copy_type", can_take_data);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("empty.memory_format", new_tensor);
  library.impl("empty_strided", new_strided_tensor);
  library.impl("resize_", resize_);
  library.impl("set_", set_empty_);
  library.impl("set_.source_Storage", at::native::set_);
  library.impl("set_.source_Storage_storage_offset", set_storage_);
  library.impl("set_.source_Tensor", at::native::set_tensor_);
  library.impl("_has_compatible_shallow_copy_type", can_take_data);
  library.impl("is_set_to", at::native::is_set_to);
  library.impl("record_stream", record_stream);

  library.impl("_reshape_alias", at::native::_reshape_alias);
  library.impl("as_strided", at::native::as_strided_tensorimpl);
  library.impl("unfold", at::native::unfold);
  library.impl("view", at::native::view);
  library.impl("view_as_complex", at::native::view_as_complex);
  library.impl("view_as_real", at::native::view_as_real);
}

}  // namespace pumice::aten
