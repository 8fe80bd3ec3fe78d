// im2col (unfold) and col2im (fold).
#include "ops/data_movement/im2col/im2col.h"

#include <ATen/native/im2col_shape_check.h>

#include "aten/core/structured.h"
#include "aten/kernels/image/pooling.h"

namespace pumice::aten {
namespace {

void check_pair(const char* name, IntArrayRef values) {
  TORCH_CHECK(values.size() == 2, "It is expected ", name, " equals to 2, but got size ",
              values.size());
}

void check_windows(IntArrayRef size, IntArrayRef dilation, IntArrayRef padding,
                   IntArrayRef stride) {
  check_pair("kernel_size", size);
  check_pair("dilation", dilation);
  check_pair("padding", padding);
  check_pair("stride", stride);
}

struct Im2col : at::impl::MetaBase {
  void meta(const Tensor& self, IntArrayRef size, IntArrayRef dilation, IntArrayRef padding,
            IntArrayRef stride) {
    check_windows(size, dilation, padding, stride);
    at::native::im2col_shape_check(self, Tensor(), size[0], size[1], dilation[0], dilation[1],
                                   padding[0], padding[1], stride[0], stride[1]);
    const auto windows_along = [&](int dim) {
      const int64_t extent = (size[dim] - 1) * dilation[dim] + 1;
      return (self.size(dim - 2) + 2 * padding[dim] - extent) / stride[dim] + 1;
    };
    at::DimVector sizes(self.sizes().slice(0, self.dim() - 2));
    sizes.back() *= size[0] * size[1];
    sizes.push_back(windows_along(0) * windows_along(1));
    set_output_raw_strided(0, sizes, {}, self.options());
  }
};

struct Col2im : at::impl::MetaBase {
  void meta(const Tensor& self, IntArrayRef sides, IntArrayRef size, IntArrayRef dilation,
            IntArrayRef padding, IntArrayRef stride) {
    check_pair("output_size", sides);
    check_windows(size, dilation, padding, stride);
    at::native::col2im_shape_check(self, Tensor(), sides[0], sides[1], size[0], size[1],
                                   dilation[0], dilation[1], padding[0], padding[1], stride[0],
                                   stride[1]);
    at::DimVector sizes(self.sizes().slice(0, self.dim() - 1));
    sizes.back() /= size[0] * size[1];
    sizes.append(sides.begin(), sides.end());
    set_output_raw_strided(0, sizes, {}, self.options());
  }
};

ops::View with_batch(const Tensor& tensor, int rank) {
  return tensor.dim() == rank ? view_of(tensor) : view_of(tensor).unsqueezed(0);
}

void im2col(const Tensor& self, IntArrayRef size, IntArrayRef dilation, IntArrayRef padding,
            IntArrayRef stride, const Tensor& out) {
  ops::im2col(gpu_of(self), with_batch(self, 4), sliding(2, size, stride, padding, dilation),
              with_batch(out, 3));
}

void col2im(const Tensor& self, IntArrayRef /*sides*/, IntArrayRef size, IntArrayRef dilation,
            IntArrayRef padding, IntArrayRef stride, const Tensor& out) {
  ops::col2im(gpu_of(self), with_batch(self, 3), sliding(2, size, stride, padding, dilation),
              with_batch(out, 4));
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_structured<Im2col>(library, {"im2col", "im2col.out"}, im2col);
  add_structured<Col2im>(library, {"col2im", "col2im.out"}, col2im);
}

}  // namespace pumice::aten
