#include "aten/core/structured.h"

#include <ATen/MemoryOverlap.h>

namespace pumice::aten::structured {

void set_output(Form form, Tensor& output, IntArrayRef sizes, IntArrayRef strides,
                const at::TensorOptions& options) {
  if (form == Form::kOut) return prepare_out(output, sizes, strides, options);
  if (form == Form::kFunctional) {
    if (!options.device().is_privateuseone()) {
      fail_mixed_devices(options.device(), c10::DeviceType::PrivateUse1);
    }
    output = strides.empty() ? empty(sizes, options) : empty_strided(sizes, strides, options);
    return;
  }
  TORCH_CHECK(output.dtype() == options.dtype(), "Bad in-place call: input tensor dtype ",
              output.dtype(), " and output tensor dtype ", options.dtype(), " should match");
  TORCH_CHECK(output.sizes() == sizes, "Bad in-place call: input tensor size ", output.sizes(),
              " and output tensor size ", sizes, " should match");
  at::assert_no_internal_overlap(output);
}

}  // namespace pumice::aten::structured
