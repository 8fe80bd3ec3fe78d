// Max unpooling and fractional max pooling. Their indices do not follow fixed windows, so unpooling
// and the fractional backward pass scatter instead of gathering.
#include <ATen/Context.h>
#include <ATen/native/FractionalMaxPooling.h>
#include <ATen/ops/fractional_max_pool2d_backward_meta.h>
#include <ATen/ops/fractional_max_pool2d_meta.h>
#include <ATen/ops/fractional_max_pool3d_meta.h>

#include "aten/core/structured.h"
#include "ops/image/pooling/pooling.h"

namespace pumice::aten {
namespace {

enum class Repeats : uint8_t { kReplace, kAdd };

// Zeroes `out`, and scatters `values` to the flat `indices` into its last `rank` dimensions.
void scatter(int rank, const Tensor& values, const Tensor& indices, Repeats repeats,
             const Tensor& out) {
  const Tensor whole = out.is_contiguous() ? out : empty(out.sizes(), out.options());
  const Tensor planes = whole.zero_().flatten(-rank);
  if (repeats == Repeats::kAdd) {
    planes.scatter_add_(-1, indices.flatten(-rank), values.flatten(-rank));
  } else {
    planes.scatter_(-1, indices.flatten(-rank), values.flatten(-rank));
  }
  if (!whole.is_same(out)) out.copy_(whole);
}

void check_indices(const Tensor& values, const Tensor& indices) {
  TORCH_CHECK(indices.scalar_type() == at::kLong,
              "elements in indices should be type int64 but got: ", indices.scalar_type());
  TORCH_CHECK(values.sizes() == indices.sizes(),
              "Expected shape of indices to be: ", values.sizes(), " but got: ", indices.sizes());
}

at::DimVector unpooled_sizes(int rank, const Tensor& self, const Tensor& indices,
                             IntArrayRef sides) {
  TORCH_CHECK(self.dim() == rank + 1 || self.dim() == rank + 2, "Input to max_unpooling", rank,
              "d should be a ", rank + 1, "d or ", rank + 2, "d Tensor, but got a tensor with ",
              self.dim(), " dimensions.");
  TORCH_CHECK(std::ssize(sides) == rank, "There should be exactly ",
              rank == 2 ? "two elements (height, width)" : "three elements (depth, height, width)",
              " in output_size, but got ", sides.size(), " elements.");
  check_indices(self, indices);
  for (int64_t dim = 1; dim < self.dim(); ++dim) {
    TORCH_CHECK(self.size(dim) > 0, "max_unpooling", rank,
                "d(): Expected input to have non-zero size for non-batch dimensions, but got ",
                self.sizes(), " with dimension ", dim, " being empty.");
  }
  // Repeated indices with different values race.
  at::globalContext().alertNotDeterministic(rank == 2 ? "max_unpooling2d_forward_out"
                                                      : "max_unpooling3d_forward_out");
  at::DimVector sizes(self.sizes());
  std::ranges::copy(sides, sizes.end() - rank);
  return sizes;
}

struct MaxUnpool2d : at::impl::MetaBase {
  void meta(const Tensor& self, const Tensor& indices, IntArrayRef sides) {
    set_output_raw_strided(0, unpooled_sizes(2, self, indices, sides), {},
                           self.options().memory_format(self.suggest_memory_format()));
  }
};

struct MaxUnpool3d : at::impl::MetaBase {
  void meta(const Tensor& self, const Tensor& indices, IntArrayRef sides, IntArrayRef stride,
            IntArrayRef padding) {
    TORCH_CHECK(stride.size() == 3 && padding.size() == 3,
                "There should be exactly three elements (depth, height, width) in stride and "
                "padding, but got ",
                stride, " and ", padding);
    TORCH_CHECK(std::ranges::min(stride) > 0,
                "strides should be greater than zero, but got stride: ", stride);
    set_output_raw_strided(0, unpooled_sizes(3, self, indices, sides), {}, self.options());
  }
};

void max_unpool2d(const Tensor& self, const Tensor& indices, IntArrayRef /*sides*/,
                  const Tensor& out) {
  scatter(2, self, indices, Repeats::kReplace, out);
}

void max_unpool3d(const Tensor& self, const Tensor& indices, IntArrayRef /*sides*/,
                  IntArrayRef /*stride*/, IntArrayRef /*padding*/, const Tensor& out) {
  scatter(3, self, indices, Repeats::kReplace, out);
}

template <int kRank>
void fractional_max_pool(const Tensor& self, IntArrayRef size, IntArrayRef /*sides*/,
                         const Tensor& samples, const Tensor& out, const Tensor& indices) {
  at::native::fractional_max_pool_check_shape<kRank>(self, samples);
  TORCH_CHECK(std::ranges::min(size) > 0, "kernel size should be greater than zero, but got ",
              size);
  const auto with_batch = [](const Tensor& tensor) {
    return tensor.dim() == kRank + 2 ? view_of(tensor) : view_of(tensor).unsqueezed(0);
  };
  ops::fractional_max_pool(gpu_of(self), with_batch(self), dims_of(size), view_of(samples),
                           with_batch(out), with_batch(indices));
}

struct FractionalMaxPool3dBackward : at::impl::MetaBase {
  void meta(const Tensor& grad, const Tensor& self, IntArrayRef /*size*/, IntArrayRef sides,
            const Tensor& /*indices*/) {
    TORCH_CHECK(grad.dim() > 3 && grad.sizes().slice(grad.dim() - 3) == sides,
                "fractional_max_pool3d_backward(): gradOutput sizes unexpected");
    set_output_raw_strided(0, self.sizes(), {}, self.options());
  }
};

template <int kRank>
void fractional_max_pool_backward(const Tensor& grad, const Tensor& /*self*/, IntArrayRef /*size*/,
                                  IntArrayRef /*sides*/, const Tensor& indices,
                                  const Tensor& grad_input) {
  check_indices(grad, indices);
  scatter(kRank, grad, indices, Repeats::kAdd, grad_input);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  using namespace at::meta;
  add_structured<MaxUnpool2d>(library, {"max_unpool2d", "max_unpool2d.out"}, max_unpool2d);
  add_structured<MaxUnpool3d>(library, {"max_unpool3d", "max_unpool3d.out"}, max_unpool3d);
  add_structured<structured_fractional_max_pool2d, 2>(
      library, {"fractional_max_pool2d", "fractional_max_pool2d.output"}, fractional_max_pool<2>);
  add_structured<structured_fractional_max_pool3d, 2>(
      library, {"fractional_max_pool3d", "fractional_max_pool3d.output"}, fractional_max_pool<3>);
  add_structured<structured_fractional_max_pool2d_backward>(
      library, {"fractional_max_pool2d_backward", "fractional_max_pool2d_backward.grad_input"},
      fractional_max_pool_backward<2>);
  add_structured<FractionalMaxPool3dBackward>(
      library, {"fractional_max_pool3d_backward", "fractional_max_pool3d_backward.grad_input"},
      fractional_max_pool_backward<3>);
}

}  // namespace pumice::aten
