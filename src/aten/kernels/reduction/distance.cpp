// cdist and pdist, with their gradients.
#include "ops/reduction/distance/distance.h"

#include <ATen/ExpandUtils.h>

#include "aten/core/kernel.h"

namespace pumice::aten {
namespace {

using ops::Pairs;

// Checks two batches of points, and broadcasts them.
class PointPairs {
 public:
  PointPairs(const Tensor& x1, const Tensor& x2, double power) : power_(power) {
    TORCH_CHECK(x1.dim() >= 2, "cdist only supports at least 2D tensors, X1 got: ", x1.dim(), "D");
    TORCH_CHECK(x2.dim() >= 2, "cdist only supports at least 2D tensors, X2 got: ", x2.dim(), "D");
    TORCH_CHECK(x1.size(-1) == x2.size(-1),
                "X1 and X2 must have the same number of columns. X1: ", x1.size(-1),
                " X2: ", x2.size(-1));
    TORCH_CHECK(x1.is_floating_point(),
                "cdist only supports floating-point dtypes, X1 got: ", x1.scalar_type());
    TORCH_CHECK(x2.scalar_type() == x1.scalar_type(), "expected scalar type ", x1.scalar_type(),
                " but found ", x2.scalar_type());
    TORCH_CHECK(power >= 0, "cdist only supports non-negative p values");
    batches_ = at::infer_size_dimvector(x1.sizes().slice(0, x1.dim() - 2),
                                        x2.sizes().slice(0, x2.dim() - 2));
    first_ = flattened(x1);
    second_ = flattened(x2);
  }

  at::DimVector batched(int64_t rows, int64_t columns) const {
    at::DimVector sizes = batches_;
    sizes.append({rows, columns});
    return sizes;
  }

  ops::Distances of(Pairs pairs) const {
    return {pairs, power_, view_of(first_), view_of(second_)};
  }

 private:
  Tensor flattened(const Tensor& points) const {
    const int64_t rows = points.size(-2);
    const int64_t columns = points.size(-1);
    return points.expand(batched(rows, columns))
        .reshape({c10::multiply_integers(batches_), rows, columns});
  }

  double power_;
  at::DimVector batches_;
  Tensor first_;
  Tensor second_;
};

Tensor run_forward(const ops::Distances& of, IntArrayRef sizes, const Tensor& like) {
  Tensor out = empty(sizes, like.options());
  ops::distances(gpu_of(out), of, view_of(out));
  return out;
}

// `pairs` is the sizes of the distances, and `sizes` those of the points.
Tensor run_backward(const ops::Distances& of, IntArrayRef pairs, const Tensor& result,
                    const Tensor& gradient, IntArrayRef sizes, const Tensor& like) {
  for (const Tensor& each : {result, gradient}) {
    TORCH_CHECK(each.numel() == c10::multiply_integers(pairs) && each.dtype() == like.dtype(),
                "expected distances and their gradient to be ", like.scalar_type(), pairs,
                " but got ", each.scalar_type(), each.sizes());
  }
  const Tensor dense_result = result.contiguous();
  const Tensor dense_gradient = gradient.contiguous();
  Tensor out = empty(sizes, like.options());
  ops::distances_backward(gpu_of(out), of, view_of(dense_result), view_of(dense_gradient),
                          view_of(out));
  return out;
}

// The mode is about a shortcut through matmul, which at::cdist has already taken or declined.
Tensor cdist(const Tensor& x1, const Tensor& x2, double power, std::optional<int64_t> mode) {
  TORCH_CHECK(mode.value_or(0) >= 0 && mode.value_or(0) <= 2,
              "possible modes: 0, 1, 2, but was: ", *mode);
  const PointPairs points(x1, x2, power);
  return run_forward(points.of(Pairs::kAll), points.batched(x1.size(-2), x2.size(-2)), x1);
}

Tensor cdist_backward(const Tensor& gradient, const Tensor& x1, const Tensor& x2, double power,
                      const Tensor& result) {
  const PointPairs points(x1, x2, power);
  return run_backward(points.of(Pairs::kAll), points.batched(x1.size(-2), x2.size(-2)), result,
                      gradient, points.batched(x1.size(-2), x1.size(-1)), x1);
}

int64_t pairs_among(const Tensor& points) {
  TORCH_CHECK(points.dim() == 2, "pdist only supports 2D tensors, got: ", points.dim(), "D");
  return points.size(0) * (points.size(0) - 1) / 2;
}

Tensor pdist(const Tensor& self, double power) {
  const int64_t pairs = pairs_among(self);
  const PointPairs points(self, self, power);
  return run_forward(points.of(Pairs::kTriangle), pairs, self);
}

Tensor pdist_backward(const Tensor& gradient, const Tensor& self, double power,
                      const Tensor& result) {
  const int64_t pairs = pairs_among(self);
  const PointPairs points(self, self, power);
  return run_backward(points.of(Pairs::kTriangle), pairs, result, gradient, self.sizes(), self);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_kernel(library, "_cdist_forward", cdist);
  add_kernel(library, "_cdist_backward", cdist_backward);
  add_kernel(library, "_pdist_forward", pdist);
  add_kernel(library, "_pdist_backward", pdist_backward);
}

}  // namespace pumice::aten
